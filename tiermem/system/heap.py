"""The process's own memory."""

import ctypes
import sys


def return_unused_memory() -> None:
    """glibc keeps what has been freed, which is half of all that loading a model takes."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
