"""The word lists, which are data: one TOML file for each language.

A cue is a turn of phrase, given as regular expressions for folded text (see `terms.fold`).
"""

import os
import re
import tomllib
from functools import cache
from typing import Any

from tiermem.text.terms import fold, is_chinese

LANGUAGES = ("en", "zh")


@cache
def of_language(language: str) -> dict[str, Any]:
    with open(os.path.join(os.path.dirname(__file__), f"{language}.toml"), "rb") as file:
        return tomllib.load(file)


def of_text(text: str) -> dict[str, Any]:
    """The lexicon of the language that the text is mostly in."""
    return of_language("zh" if is_chinese(text) else "en")


def entries(section: str, name: str) -> list[Any]:
    """A list's entries in all languages, English first."""
    return [
        entry for language in LANGUAGES for entry in of_language(language)[section].get(name, ())
    ]


@cache
def pattern(cue: str) -> re.Pattern[str]:
    """Matches the cue in any language. Word boundaries are those of ASCII."""
    return re.compile("|".join(entries("cues", cue)), re.ASCII)


def has(cue: str, text: str) -> bool:
    return pattern(cue).search(fold(text)) is not None


def numbers_spelled_in(folded: str) -> set[str]:
    """The small numbers that a text has as words, in digits."""
    spellings = (of_language(language)["words"]["numbers"].split() for language in LANGUAGES)
    return {
        str(n) for names in spellings for n, name in enumerate(names) if re.search(name, folded)
    }


def words(name: str) -> str:
    """A plain list of all languages, separated by spaces."""
    return " ".join(of_language(language)["words"].get(name, "") for language in LANGUAGES)
