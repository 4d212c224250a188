"""English words' parts of speech, by the dictionary of TextBlob's tagger.

Its file is read directly. Importing TextBlob would take a second, and 100 MB of memory.
"""

import os
import re
import sys
from functools import cache

from tiermem.system import files

_NOT_A_NOUN = r"-|\d|(?:ing|ly|ed|able|ible|al|ful|ive|less|tic|ous|ate|ify|i[sz]e)$"


@cache
def tags() -> dict[str, str]:
    """Each word's usual Penn Treebank tag, such as NN."""
    from importlib.util import find_spec

    package = find_spec("textblob")
    if not package or not package.origin:
        raise ImportError("No module named 'textblob'")
    text = files.read_text(os.path.join(os.path.dirname(package.origin), "en", "en-lexicon.txt"))
    pairs = (line.partition(" ") for line in text.splitlines())
    return {word: sys.intern(tag) for word, _, tag in pairs}


def part_of_speech(word: str) -> str:
    """In any letter case. Empty for a name or an unknown word."""
    return tags().get(word.lower(), "")


def likely_tag(word: str, *, is_first: bool) -> str:
    """An unknown word is a noun, unless it is formed like a verb or an adjective."""
    if tag := tags().get(word) or (is_first and part_of_speech(word)):
        return tag
    if word.istitle():
        return "NNP"
    if re.search(_NOT_A_NOUN, word):
        return ""
    return "NNS" if re.search("[^isu]s$", word) else "NN"


def singular(plural: str) -> str:
    """The word as it is, if its singular is not known."""
    forms = (re.sub("ies$", "y", plural), plural[:-1], re.sub("(?<=[hosxz])es$", "", plural))
    known = (form for form in forms if form != plural and form in tags())
    return next(known, plural[:-1] if len(plural) > 5 else plural)
