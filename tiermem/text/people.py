"""Whom a text is about, besides its speaker."""

import re
from collections.abc import Iterable

from tiermem.text.terms import content_terms, fold, terms

# Each relation with its English words and its Chinese ones. Longer words go before their parts.
_RELATIONS = {
    "grandmother": ("grandmother grandma granny", "奶奶 外婆 姥姥 祖母"),
    "grandfather": ("grandfather grandpa grandad", "爷爷 外公 姥爷 祖父"),
    "grandchild": (
        "grandson granddaughter grandchild grandchildren",
        "外孙子 外孙女 外孙 孙子 孙女",
    ),
    "in-law": ("mother-in-law father-in-law", "婆婆 公公 岳父 岳母 丈母娘 女婿 儿媳 嫂子 姐夫"),
    "cousin": ("cousin", "表哥 表姐 表弟 表妹 堂哥 堂姐 堂弟 堂妹"),
    "aunt or uncle": (
        "aunt auntie uncle",
        "阿姨 姨妈 小姨 大姨 姑姑 姑妈 叔叔 舅舅 舅妈 伯伯 伯父",
    ),
    "niece or nephew": ("niece nephew", "侄子 侄女 外甥"),
    "mother": ("mother mom mum", "母亲 妈"),
    "father": ("father dad", "父亲 爸"),
    "partner": (
        "wife husband partner spouse girlfriend boyfriend",
        "老婆 老公 老伴 妻子 丈夫 爱人 太太 媳妇 男朋友 女朋友 男友 女友",
    ),
    "daughter": ("daughter", "女儿 闺女"),
    "son": ("son", "儿子"),
    "sister": ("sister", "姐 妹"),
    "brother": ("brother", "哥 弟"),
    "friend": ("friend", "朋友 闺蜜"),
    "colleague": ("colleague coworker teammate", "同事 同学"),
    "boss": ("boss supervisor", "老板 领导 上司 导师"),
    "neighbour": ("neighbour neighbor roommate flatmate landlord", "邻居 室友 房东"),
    "dog": ("dog puppy", "狗"),
    "cat": ("cat kitten", "猫"),
}
_ENGLISH = {
    word + ending: name
    for name, (words, _) in _RELATIONS.items()
    for word in words.split()
    for ending in ("", "s")
}
_CHINESE = {word: name for name, (_, words) in _RELATIONS.items() for word in words.split()}
_ENGLISH_WORD = re.compile("[a-z]+(?:-in-law)?")
_CHINESE_WORD = re.compile("|".join(_CHINESE))

# A text that names a relation has one of these terms.
_TERMS = frozenset([*terms(" ".join(_ENGLISH)), *(word[:2] for word in _CHINESE)]) - {"in", "law"}


def may_name_relation(text_terms: Iterable[str]) -> bool:
    """Much quicker than `relations`."""
    return not _TERMS.isdisjoint(text_terms)


def _found(text: str) -> dict[str, str]:
    """Each word with its relation."""
    text = fold(text)
    found = {word: _ENGLISH[word] for word in _ENGLISH_WORD.findall(text) if word in _ENGLISH}
    return found | {word: _CHINESE[word] for word in _CHINESE_WORD.findall(text)}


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
