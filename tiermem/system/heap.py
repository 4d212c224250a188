"""The process's own memory."""

import ctypes
import sys


def return_unused_memory() -> None:
    """Give freed heap memory back to the system. glibc keeps much of it after a model loads."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
