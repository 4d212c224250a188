"""Whom a text is about, besides its speaker."""

import re
from collections.abc import Iterable

from tiermem.text.terms import content_terms, fold, terms

# Each relation with its English words and its Chinese ones. Longer words go before their parts.
_RELATIONS = {
    "grandmother": ("grandmother grandma granny", "奶奶|外婆|姥姥|祖母"),
    "grandfather": ("grandfather grandpa grandad", "爷爷|外公|姥爷|祖父"),
    "grandchild": ("grandson granddaughter grandchild grandchildren", "外?孙[子女]|外孙"),
    "in-law": ("mother-in-law father-in-law", "婆婆|公公|岳[父母]|丈母娘|女婿|儿媳|嫂子|姐夫"),
    "cousin": ("cousin", "[表堂][哥姐弟妹]"),
    "aunt or uncle": ("aunt auntie uncle", "阿姨|姨妈|[小大]姨|姑[姑妈]|叔叔|舅[舅妈]|伯[伯父]"),
    "niece or nephew": ("niece nephew", "侄[子女]|外甥"),
    "mother": ("mother mom mum", "母亲|妈"),
    "father": ("father dad", "父亲|爸"),
    "partner": (
        "wife husband partner spouse girlfriend boyfriend",
        "老[婆公伴]|妻子|丈夫|爱人|太太|媳妇|[男女]朋?友",
    ),
    "daughter": ("daughter", "女儿|闺女"),
    "son": ("son", "儿子"),
    "sister": ("sister", "姐|妹"),
    "brother": ("brother", "哥|弟"),
    "friend": ("friend", "朋友|闺蜜"),
    "colleague": ("colleague coworker teammate", "同事|同学"),
    "boss": ("boss supervisor", "老板|领导|上司|导师"),
    "neighbour": ("neighbour neighbor roommate flatmate landlord", "邻居|室友|房东"),
    "dog": ("dog puppy", "狗"),
    "cat": ("cat kitten", "猫"),
}
_NAMES = list(_RELATIONS)
_ENGLISH = {
    word + ending: name
    for name, (words, _) in _RELATIONS.items()
    for word in words.split()
    for ending in ("", "s")
}
_CHINESE = "|".join(f"({words})" for _, words in _RELATIONS.values())

# A text that names a relation has one of these terms.
_TERMS = frozenset(terms(" ".join([*_ENGLISH, *re.findall(r"\w", _CHINESE)]))) - {"in"}


def may_name_relation(text_terms: Iterable[str]) -> bool:
    """Much quicker than `relations`."""
    return not _TERMS.isdisjoint(text_terms)


def _found(text: str) -> dict[str, str]:
    """Each word with its relation."""
    text = fold(text)
    words = re.findall("[a-z]+(?:-in-law)?", text)
    found = {word: _ENGLISH[word] for word in words if word in _ENGLISH}
    for match in () if text.isascii() else re.finditer(_CHINESE, text):
        found[match[0]] = _NAMES[(match.lastindex or 1) - 1]
    return found


def relation_words(text: str) -> list[str]:
    return list(_found(text))


def relations(text: str) -> set[str]:
    """Such as "mother", whether the text says mum or 妈妈."""
    return set(_found(text).values())


def names(text: str) -> list[str]:
    """What may be people's names. A hook waits for this, so the English tagger is not loaded."""
    if text.isascii():
        found = re.findall(
            r"(?<!^)(?<![.!?] )\b[A-Z][a-z]+\b|^[A-Z][a-z]+(?='s| (?:is|has|was) )", text
        )
        return [name for name in found if content_terms(name) and not name.endswith("day")]
    import rjieba

    return [word for word, tag in rjieba.tag(text) if tag.startswith("nr") and len(word) > 1]
