"""Distinctive phrases of a text, used to detect when another text repeats it.

A phrase is a run of words without stop words, stemmed and joined. So "91,500" is "91500", and
"I take lithium" is "you are taking lithium".
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple
from urllib.parse import quote

import Stemmer

from tiermem import lexicon
from tiermem.text.dictionary import part_of_speech
from tiermem.text.prose import is_filler
from tiermem.text.sentences import sentences
from tiermem.text.terms import HAN, STOP_HAN, STOP_WORDS, fold, is_han

_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]++(?:['’](?:m|re|ve|ll|d|s|t)\b)?")
_COMPOUND = re.compile(rf"[^\W_{HAN}]++(?:[-_.,/@:+][^\W_{HAN}]++)*+")  # 91,500 or a@b.org
_CLAUSE_END = re.compile("[,;:] |[，；：、]")
_CHINESE_CODE = (
    r"\d\d?月\d\d?|[一二两三四五六七八九十][一二两三四五六七八九十百千万]{1,12}[百千万亿]"
)
_RECENT_YEAR = r"20[1-4]\d"
_EVERYDAY = frozenset(lexicon.words("vague_nouns").split())  # such as Friday and August
_RUN, _CHINESE_RUN = 3, 5  # words, and characters, that make a quotation
_LONGEST = 80  # characters in a phrase
_START = 4  # length of the prefix by which most candidate phrases are ruled out early
_CAPITAL = "^"  # before a common word that is a name only with its capital, such as Rose


class Found(NamedTuple):
    start: int
    end: int
    phrase: str


def _words(text: str) -> list[Found]:
    stem = Stemmer.Stemmer("english", 0).stemWord

    @cache
    def plain(word: str) -> str:
        word = fold(word)
        is_stop_word = word in STOP_HAN or word.partition("'")[0] in STOP_WORDS
        return "" if is_stop_word else str(stem(word.removesuffix("'s")[:_LONGEST]))

    return [
        Found(*match.span(), word) for match in _WORD.finditer(text) if (word := plain(match[0]))
    ]


def _joined(words: Iterable[Found]) -> str:
    return "".join(word.phrase for word in words)


def runs(text: str) -> set[str]:
    """Each short run of a clause's words.

    A single word counts only if it is the whole text, or all that a clause says of the speaker.
    """
    parts = (part for whole in sentences(text) for part in _CLAUSE_END.split(whole))
    clauses = [(part, words) for part in parts if (words := _words(part))]
    found = set()
    for part, words in clauses:
        is_chinese = is_han(words[0].phrase)
        size = min(len(words), _CHINESE_RUN if is_chinese else _RUN)
        if size > 1 + is_chinese or (
            (len(clauses) == 1 or lexicon.has("is_or_has", part)) and not is_filler(part)
        ):
            found |= {_joined(words[at : at + size]) for at in range(len(words) - size + 1)}
    return _usable(found)


def codes(text: str) -> set[str]:
    """Numbers, addresses and words with digits, with each of their parts that is long enough."""
    found = {_joined(_words(spelled)) for spelled in re.findall(_CHINESE_CODE, text)}
    for compound in set(_COMPOUND.findall(text)):
        if re.search(r"[\d@]", compound):
            parts = _words(compound)
            found |= {word.phrase for word in parts if re.search(r"\d.{3}|.{3}\d", word.phrase)}
            found.add(_joined(parts))
    return _usable(phrase for phrase in found if not re.fullmatch(_RECENT_YEAR, phrase))


def _usable(found: Iterable[str]) -> set[str]:
    return {phrase for phrase in found if (1 if is_han(phrase) else 2) < len(phrase) <= _LONGEST}


def names(text: str) -> set[str]:
    """The words that no dictionary has, those that are spelled as names, and illnesses."""
    told = lexicon.pattern("diagnosis").finditer(fold(text))
    found = {_joined(_words(match[match.lastindex or 0])) for match in told}
    for sentence in sentences(text):
        for start, end, phrase in _words(sentence):
            word = re.split("['’]", sentence[start:end])[0]
            if len(word) < 3 or not word.isalpha() or word.lower() in _EVERYDAY:
                continue
            if not part_of_speech(word):
                found.add(phrase)
            elif word.istitle() and re.search(r"\w,? $", sentence[max(0, start - 3) : start]):
                found.add(_CAPITAL + phrase)
    if re.search(f"[{HAN}]", text):
        import rjieba

        tagged = (word for word, tag in rjieba.tag(text) if tag[:2] in ("nr", "ns", "nt", "nz"))
        for word in tagged:  # 林晓梅 is also called 晓梅, and 北京安定医院 is 安定医院
            short = word[1:] if len(word) == 3 else word[2:] if len(word) > 5 else ""
            found |= {_joined(_words(word)), _joined(_words(short))}
    return _usable(found)


def of_secret(secret: str) -> set[str]:
    """The phrases that identify a secret.

    They are the whole secret and its URL-encoded form (unless it is a short word), and each long
    part of it.
    """
    words = _words(secret)
    is_telling = len(secret.encode()) >= (6 if secret.isalpha() else 4)
    whole = [_joined(words), _joined(_words(quote(secret, errors="replace")))] * is_telling
    parts = (word.phrase for word in words if len(word.phrase) >= 12)
    return _usable([*whole, *parts])


def find(
    text: str,
    lengths: Collection[int],
    is_wanted: Callable[[str], bool],
    starts: Collection[str] | None = None,
) -> Iterator[Found]:
    """Each place at which the text has a wanted phrase.

    Those are of the given `lengths`. `starts`, if known, has the first letters of each.
    """
    words, longest = _words(text), max(lengths, default=0)
    for number, first in enumerate(words):
        if text[first.start].isupper() and is_wanted(_CAPITAL + first.phrase):
            yield first._replace(phrase=_CAPITAL + first.phrase)
        phrase = ""
        for word in words[number : number + longest]:
            phrase += word.phrase
            if len(phrase) > longest or (starts and phrase[:_START] not in starts):
                break
            if len(phrase) in lengths and is_wanted(phrase):
                yield Found(first.start, word.end, phrase)


def among(text: str, phrases: Collection[str]) -> list[Found]:
    """The places at which the text has one of these."""
    return finder(phrases)(text)


def finder(phrases: Collection[str]) -> Callable[[str], list[Found]]:
    """A function that finds these phrases in a text. Reuse it to search many texts."""
    starts = {phrase[:size] for phrase in phrases for size in range(1, _START + 1)}
    lengths = set(map(len, phrases))
    return lambda text: list(find(text, lengths, phrases.__contains__, starts))


def without(text: str, places: Iterable[Found]) -> str:
    """The text with "…" for the sentences in which those places lie. Empty if none is left."""
    waiting, kept, start = sorted(places, reverse=True), list[str](), 0
    reach = 0  # the end of the places that have begun
    for sentence in sentences(text):
        while waiting and waiting[-1].start < start + len(sentence):
            reach = max(reach, waiting.pop().end)
        if reach <= start:
            kept.append(sentence)
        else:
            if kept and kept[-1].strip() == "…":
                kept.pop()
            kept.append("…" + sentence[len(sentence.rstrip()) :])
        start += len(sentence)
    rest = "".join(kept)
    return rest if rest == text or _words(rest) else ""
