"""The program's entry. A hook is sent its own way before anything that could fail is loaded."""

import gc
import os
import sys


def main() -> int:
    gc.set_threshold(100_000)  # most commands end before a collection could be of any use
    gc.enable()
    arguments = sys.argv[1:]
    if "hook" in arguments and not {"-h", "--help"} & set(arguments):
        from tiermem.hosts import hook

        if hook.words(arguments)[0][:1] == ["hook"]:
            hook.run(arguments)
    from tiermem.cli.main import main

    status = main()
    if status == 0:  # all is written and closed, and taking the interpreter apart is slow
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
    return status


if __name__ == "__main__":
    sys.exit(main())
