#!/usr/bin/env python3
"""The top-level memory_manager.py, at the path where skills keep their scripts."""

import os

os.environ["MEMORY_MANAGER_SKILL"] = "1"  # commands then default to the repository's project
__file__ = os.path.join(os.path.dirname(os.path.realpath(__file__)), "..", "memory_manager.py")
with open(__file__, "rb") as launcher:
    source = launcher.read()
exec(compile(source, __file__, "exec"))
