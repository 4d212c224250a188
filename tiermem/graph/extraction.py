"""The people, places, products, identifiers and key terms in a text, found without an LLM."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from tiermem import lexicon
from tiermem.store.concepts import Mention, concept_key
from tiermem.text import dictionary
from tiermem.text.sentences import sentences
from tiermem.text.terms import HAN, STOP_WORDS, is_han

_READ, _MOST = 20_000, 16  # characters of one memory, and concepts kept of it
_RANK = {"person": 0, "place": 0, "name": 0, "identifier": 0, "term": 1}
_WORD = re.compile(r"[^\W_]+(?:[-_./'’][^\W_]+)*(?:\+\+|#)?|[^\s\w]")
_GREETING = f"(?i:{lexicon.pattern('greeting').pattern})"
_CODE = re.compile(
    r"(?=.*[A-Za-z])(?!\d+[a-z]{1,3}$)(?:.*[\d_+#]|.*[a-z][A-Z]|[A-Z]{3,}s?$|.{2,}\.\w\w)"
)
_HAN_KINDS = {"nr": "person", "nrfg": "person", "nrt": "name", "ns": "place", "nt": "name"}
_HAN_KINDS |= {"nz": "name", "n": "term", "vn": "deed"}  # a deed counts only within a longer name
_VAGUE = frozenset(lexicon.words("vague_nouns").split())


def extract(text: str, is_known: Callable[[str], bool] = lambda _: False) -> list[Mention]:
    """Names first. `is_known` tells the keys of concepts that the user has already."""
    found: dict[str, Mention] = {}
    for sentence in sentences(text[:_READ]):
        latin, has_han = re.subn(f"[{HAN}]+", " , ", unicodedata.normalize("NFC", sentence))
        named = list(_english(latin, bool(has_han)))
        for name, kind in [*named, *(_chinese(sentence, is_known) if has_han else [])]:
            if 2 <= len(name) <= 60:
                found.setdefault(concept_key(name), Mention(concept_key(name), name, kind))
    return sorted(found.values(), key=lambda mention: _RANK[mention.kind])[:_MOST]


def without_address(text: str, listeners: Iterable[str]) -> str:
    """The text less the names by which it greets or calls on its listeners, as in "Wow, Mel!"."""
    names = {name.split()[0] for name in listeners}
    called = {name[:size] for name in names for size in range(min(3, len(name)), len(name) + 1)}
    text = re.sub(rf"({_GREETING})[A-Z]\w+(?=\s*(?:[,.!?–—-]|$))", r"\1", text[:_READ])
    if not called:
        return text
    either = "|".join(map(re.escape, sorted(called)))
    text = re.sub(rf"(^|[,.!?，。！？] ?|{_GREETING})(?:{either})\b(?!['’]| [a-z])", r"\1", text)
    return re.sub(rf"\b(?:{either})(?=!)", "", text)


def is_used_as_name(name: str, text: str) -> bool:
    """For one that is a common word too: "Will called", and not "Will it work" or "we will"."""
    for sentence in (sentence for sentence in sentences(text) if name in sentence):
        words = [re.sub("['’]s$", "", word) for word in _WORD.findall(sentence)]
        opens_as_verb = words[1:] and dictionary.part_of_speech(words[1]) in (
            "DT",
            "PRP",
            "PRP$",
            "EX",
        )
        if name in words[bool(opens_as_verb) :]:
            return True
    return False


def _english(sentence: str, foreign: bool) -> Iterator[tuple[str, str]]:
    words = [re.sub("['’]s$", "", word) for word in _WORD.findall(sentence)]
    tags = [dictionary.likely_tag(word, is_first=not place) for place, word in enumerate(words)]

    def kind_of(position: int) -> str | None:
        word, tag = words[position], tags[position]
        lower = word.lower().replace("’", "'")
        if lower in STOP_WORDS or "'" in lower or {lower, lower.removesuffix("s")} & _VAGUE:
            return None
        if _CODE.match(word):
            return "identifier"
        if word[0].isupper() and word.isalpha():
            starts = position == 0 or not (
                words[position - 1][0].isalnum() or foreign or words[position - 1] == ","
            )
            if not (starts and dictionary.part_of_speech(word)):
                return "name" if not starts or tag.startswith("NN") else None
            tag = dictionary.part_of_speech(word)
        follows_subject = position > 0 and tags[position - 1] in ("PRP", "TO", "MD")
        return "term" if tag.startswith("NN") and len(word) > 2 and not follows_subject else None

    for kind, group in groupby(range(len(words)), kind_of):
        run = list(group)
        if kind == "term":
            # "pottery class" is one thing, but a word after a plural is mostly a verb.
            plural = next((n for n, i in enumerate(run) if tags[i] == "NNS"), len(run) - 1)
            *before, last = (words[i].lower() for i in run[: plural + 1][-2:])
            is_plural = tags[run[plural]] == "NNS" and last[-1] == "s"
            yield " ".join([*before, dictionary.singular(last) if is_plural else last]), kind
        elif kind == "name" and (run[1:] or dictionary.part_of_speech(words[run[0]]) != "JJ"):
            yield " ".join(words[i] for i in run[:4]), kind
        elif kind == "identifier":
            yield from ((words[i], kind) for i in run)


def _chinese(sentence: str, is_known: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """A run of nouns is one concept: 金融 科技 论坛 is an event, not three subjects."""
    import rjieba  # its dictionary takes 30 MB

    sentence = lexicon.pattern("spoken").sub("，", sentence)
    tagged = [(w, _HAN_KINDS.get(tag) if is_han(w) else None) for w, tag in rjieba.tag(sentence)]
    for word, kind in tagged:  # but a place counts also as part of a longer name
        if kind == "place" and word not in _VAGUE:
            yield re.sub("(?<=..)[省市]$", "", word), kind
        if kind in ("place", "name") and word[3:] and rjieba.tag(word[:2]) == [(word[:2], "ns")]:
            yield word[:2], "place"
    for is_noun, group in groupby(tagged, lambda pair: pair[1] is not None):
        run = list(group) if is_noun else []
        while run and (run[-1][0] in _VAGUE or run[-1][0] in "们时"):
            run.pop()
        while run and (run[0][0] in _VAGUE or len(run[0][0]) == 1):
            run.pop(0)
        if len(name := "".join(word for word, _ in run)) > 12:
            yield from ((w, kind) for w, kind in run if w not in _VAGUE and kind in _RANK and kind)
        elif len(run) > 1:
            yield name, "name" if len(name) > 4 or run[0][1] not in ("term", "deed") else "term"
        elif run and run[0][1] not in ("deed", "place") and not re.fullmatch(r"(.)\1.", name):
            # The segmenter may give a name's third character to the next word.
            longer = sentence[(start := sentence.find(name)) : start + 3]
            cut_short = run[0][1] == "person" and len(name) == 2 and is_known(longer)
            yield longer if cut_short else name, run[0][1] or "term"
