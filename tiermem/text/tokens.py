"""Token counts in cl100k_base, and an estimate for when that vocabulary is not at hand."""

import os
import re
from collections.abc import Callable
from functools import cache

Count = Callable[[str], int]

_VOCABULARY = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"  # tiktoken's name for it in its cache
_SLICE = 20_000  # tiktoken's time grows with the square of an unbroken run


def estimate(text: str) -> int:
    """Errs high. Only runs of plain letters count for less than a token a byte."""
    words = re.findall(" ?[a-z]{2,}", text)
    return len(text.encode()) - sum(len(word) - (len(word) + 2) // 2 for word in words)


def fewest(text: str) -> int:
    """A low estimate of the token count for any model.

    It counts about one token per word or run of punctuation, and one per two Chinese characters.
    """
    pieces = len(re.findall(r"(?a)[A-Za-z]+|\d{1,3}|[!-/:-@\[-`{-~]+(?![A-Za-z])", text))
    return int(0.9 * pieces + 0.45 * len(re.findall("[\u3400-\u9fff]", text)))


def cache_home() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(home, "memory-manager")


def cache_folder() -> str:
    return os.environ.get("TIKTOKEN_CACHE_DIR") or os.path.join(cache_home(), "tiktoken")


def is_downloaded() -> bool:
    return os.path.exists(os.path.join(cache_folder(), _VOCABULARY))


@cache
def load() -> Count:
    """The exact count. Slow to load, and downloads the vocabulary if it is not there."""
    import tiktoken

    os.environ["TIKTOKEN_CACHE_DIR"] = cache_folder()
    encode = tiktoken.get_encoding("cl100k_base").encode_ordinary
    return lambda text: sum(len(encode(text[i : i + _SLICE])) for i in range(0, len(text), _SLICE))
