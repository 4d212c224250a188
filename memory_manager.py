#!/usr/bin/env python3
"""Run memory-manager from this checkout, in its .venv or the plug-in's environment if need be."""

import gc
import os
import sys

ROOT = os.path.dirname(os.path.realpath(__file__))
NEEDED = ("sqlcipher3", "Stemmer", "yaml", "chromadb", "sentencepiece", "tiktoken", "openai")


def is_installed(package: str) -> bool:
    return any(finder.find_spec(package, None) for finder in sys.meta_path[::-1])


if __name__ != "__main__":
    from tiermem import MemoryManager  # noqa: F401
elif sys.hexversion >= 0x030B0000 and all(map(is_installed, NEEDED)):
    sys.path.insert(0, ROOT)
    # Many container images turn the bytecode cache off, which would double the time of each call.
    sys.dont_write_bytecode = False
    gc.disable()  # until `main` takes over: the imports leave nothing to collect
    from tiermem.__main__ import main

    sys.exit(main())
else:
    venv = os.path.join(ROOT, ".venv")
    python = os.path.join(venv, "Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if os.path.exists(python) and os.path.realpath(sys.prefix) != os.path.realpath(venv):
        command = [python, os.path.realpath(__file__), *sys.argv[1:]]
        if sys.platform == "win32":  # its execv returns at once, and splits arguments at spaces
            import subprocess

            sys.exit(subprocess.call(command))
        os.execv(python, command)
    sys.path.insert(0, ROOT)
    if os.path.exists(os.path.join(ROOT, "hooks", "plugin.py")):
        from hooks import plugin

        if plugin.is_ready() and os.path.realpath(sys.prefix) != os.path.realpath(
            plugin.environment()
        ):
            plugin.run_program(sys.argv[1:])
    if "hook" in sys.argv[1:4]:  # it must not fail the agent's turn, and tells `status` why
        try:
            from tiermem.hosts.hook import run

            run(sys.argv[1:])
        finally:
            os._exit(0)
    sys.exit(f"error: memory-manager is not set up. Run: make -C {ROOT} install")
