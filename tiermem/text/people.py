"""Whom a text is about, besides its speaker."""

import re
from collections.abc import Iterable

from tiermem import lexicon
from tiermem.text.terms import content_terms, fold, terms

# Each word with the relation that it names.
_ENGLISH = {
    word + ending: relation
    for relation, words in lexicon.of_language("en")["relations"].items()
    for word in words.split()
    for ending in ("", "s")
}
_CHINESE = {
    word: relation
    for relation, words in lexicon.of_language("zh")["relations"].items()
    for word in words.split()
}
_ENGLISH_WORD = re.compile("[a-z]+(?:-in-law)?")
_CHINESE_WORD = re.compile("|".join(_CHINESE))

# A text that names a relation has one of these terms.
_TERMS = frozenset([*terms(" ".join(_ENGLISH)), *(word[:2] for word in _CHINESE)]) - {"in", "law"}


def may_name_relation(text_terms: Iterable[str]) -> bool:
    """Much quicker than `relations`."""
    return not _TERMS.isdisjoint(text_terms)


def relation_words(text: str) -> dict[str, str]:
    """Each word of the text that names a relation, with that relation."""
    text = fold(text)
    found = {word: _ENGLISH[word] for word in _ENGLISH_WORD.findall(text) if word in _ENGLISH}
    return found | {word: _CHINESE[word] for word in _CHINESE_WORD.findall(text)}


def relations(text: str) -> set[str]:
    """Such as "mother", whether the text says mum or 妈妈."""
    return set(relation_words(text).values())


def names(text: str) -> list[str]:
    """What may be people's names. A hook waits for this, so the English tagger is not loaded."""
    if text.isascii():
        found = re.findall(
            r"(?<!^)(?<![.!?] )\b[A-Z][a-z]+\b|^[A-Z][a-z]+(?='s| (?:is|has|was) )", text
        )
        return [name for name in found if content_terms(name) and not name.endswith("day")]
    import rjieba

    return [word for word, tag in rjieba.tag(text) if tag.startswith("nr") and len(word) > 1]
