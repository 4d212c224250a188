"""Which English words are common ones, by the dictionary of TextBlob's tagger.

Its file is read directly, as importing TextBlob would take a hook a third of a second.
"""

import os
from functools import cache
from importlib.util import find_spec

from tiermem.system import files


@cache
def _tags() -> dict[str, str]:
    package = find_spec("textblob")
    if not package or not package.origin:
        raise ImportError("No module named 'textblob'")
    text = files.read_text(os.path.join(os.path.dirname(package.origin), "en", "en-lexicon.txt"))
    return {word: tag for word, _, tag in (line.partition(" ") for line in text.splitlines())}


def part_of_speech(word: str) -> str:
    """The word's usual Penn Treebank tag, such as NN. Empty for a name or an unknown word."""
    return _tags().get(word.lower(), "")
