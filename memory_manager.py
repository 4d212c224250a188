#!/usr/bin/env python3
"""Run memory-manager from this checkout, in its .venv if this Python lacks the dependencies."""

import os
import sys
from importlib.machinery import PathFinder

ROOT = os.path.dirname(os.path.realpath(__file__))
NEEDED = ("sqlcipher3", "Stemmer", "yaml", "chromadb", "sentencepiece", "tiktoken", "openai")

if __name__ != "__main__":
    from tiermem import MemoryManager  # noqa: F401
elif sys.hexversion >= 0x030B0000 and all(map(PathFinder.find_spec, NEEDED)):
    sys.path.insert(0, ROOT)
    from tiermem.cli.main import main

    sys.exit(main())
else:
    venv = os.path.join(ROOT, ".venv")
    python = os.path.join(venv, "bin", "python")
    if os.path.exists(python) and os.path.realpath(sys.prefix) != os.path.realpath(venv):
        os.execv(python, [python, os.path.realpath(__file__), *sys.argv[1:]])
    sys.exit(f"error: memory-manager is not set up. Run: make -C {ROOT} install")
