"""The program's entry. A hook is sent its own way before anything that could fail is loaded."""

import sys


def main() -> int:
    arguments = sys.argv[1:]
    if "hook" in arguments and not {"-h", "--help"} & set(arguments):
        from tiermem.hosts import hook

        if hook.words(arguments)[0][:1] == ["hook"]:
            hook.run(arguments)
    from tiermem.cli.main import main

    return main()


if __name__ == "__main__":
    sys.exit(main())
