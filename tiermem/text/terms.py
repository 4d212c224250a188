"""Search terms. The keyword index and the ranking both take them from here.

Words are case-folded and stemmed. Chinese has no spaces, so it is indexed as single characters
and pairs, which finds more than a word segmenter does and needs no dictionary.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

import Stemmer

HAN = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(r"([^\W_]+(?:'[a-z]+)?(?:\+\+|#(?!\w))?)|((?:[^\w\s]|_)+)")
_LONGEST_WORD = 64

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but
    by can can't could did didn't do does doesn't doing don't during each for from had has have
    having he her here hers him his how i i'd i'll i'm i've if in into is isn't it its just me
    might more most much must my no nor not of off on once only or other our out over own please
    she should so some such than that the their them then there these they this those through to
    too under until up us very was wasn't we were what when where which while who whom whose why
    will with would you you're your yours""".split()
)
STOP_HAN = frozenset(
    "的了是在我你他她它们这那哪个吗呢啊呀吧嘛哦哎啥咋什么怎和与及就都也还很有着谁其之"
)
_QUESTION_HAN = "什么|怎么样|怎样|怎么|如何|多少|是否|来着|请问|一下"  # `add` never compiles it

# The stemmer handles endings only, and chat is told in the past tense.
_IRREGULAR = dict(
    pair.split(":")
    for pair in """ate:eat became:become began:begin bought:buy broke:break brought:bring
    built:build came:come caught:catch children:child chose:choose drank:drink drew:draw
    drove:drive fell:fall felt:feel flew:fly forgot:forget found:find gave:give given:give gone:go
    got:get grew:grow heard:hear held:hold kept:keep knew:know lost:lose made:make met:meet
    paid:pay ran:run rode:ride said:say sang:sing saw:see seen:see sent:send slept:sleep sold:sell
    spent:spend spoke:speak swam:swim taken:take taught:teach thought:think told:tell took:take
    went:go won:win wore:wear written:write wrote:write""".split()
)


@cache
def _han_run() -> re.Pattern[str]:
    """Slow to compile, so an English `add` never does."""
    return re.compile(f"([{HAN}]+)")


def fold(text: str) -> str:
    """Remove differences of letter case, character width, apostrophe and Chinese script."""
    if text.isascii():
        return text.lower()
    return simplified(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'"))


def simplified(text: str) -> str:
    """GB 2312 has the Simplified characters, so most texts are spared loading the converter."""
    han = "".join(_han_run().findall(text)) if not text.isascii() else ""
    if len(han.encode("gb2312", "ignore")) == 2 * len(han) and not re.search("[後乾麽]", han):
        return text
    return _han_run().sub(lambda run: _converter().convert(run[0]), text)


@cache
def _converter() -> Any:
    import opencc

    return opencc.OpenCC("t2s")


def is_han(text: str) -> bool:
    """Whether the text starts with a character of a script that is written without spaces."""
    return text >= "\u3040" and _han_run().match(text[:1]) is not None


def is_pair(term: str) -> bool:
    """Whether the term is two Chinese characters."""
    return len(term) > 1 and is_han(term)


def is_word(term: str) -> bool:
    """A single Chinese character says too little to count as one."""
    return len(term) > 1 or not is_han(term)


def is_chinese(text: str) -> bool:
    """Whether the text is mostly Chinese. A character carries about as much as three letters."""
    if text.isascii():
        return False
    han = sum(map(len, _han_run().findall(text)))
    return 3 * han > sum(map(str.isalpha, text)) - han


def terms(text: str) -> list[str]:
    """The terms under which a text is indexed, with repeats."""
    return [term for term, _ in _scan(fold(text))]


def index_terms(text: str) -> list[str]:
    """With the words inside a name such as QuotaExceededException."""
    joined = [word for word in re.findall("[A-Za-z]{6,64}", text) if not word[1:].islower()]
    inner = (re.findall("[A-Z]?[a-z]{3,}", word) for word in joined)
    return terms(" ".join([text, *(" ".join(words) for words in inner if len(words) > 1)]))


def query_terms(query: str) -> list[str]:
    """The distinct terms that tell what a query is about, or all of them if none does."""
    return content_terms(query) or list(dict.fromkeys(terms(query)))


def content_terms(text: str) -> list[str]:
    """The distinct terms of a text, less stop words and symbols."""
    scanned = _scan(re.sub(_QUESTION_HAN, " ", fold(text)))
    return list(dict.fromkeys(term for term, telling in scanned if telling))


def without_stop_words(text: str) -> str:
    """The text as a search box would get it: no question words, fillers or final mark."""

    def kept(word: re.Match[str]) -> str:
        stem = re.sub("['’]s$", "", word[0])
        return "" if fold(stem) in STOP_WORDS else stem

    bare = re.sub(r"[A-Za-z]+(?:['’][a-z]+)?", kept, re.sub(_QUESTION_HAN, "", text))
    return " ".join(bare.split()).rstrip("?？吗呢啊呀 ")


def _scan(text: str) -> Iterator[tuple[str, bool]]:
    stem = Stemmer.Stemmer("english", 0).stemWord  # not thread-safe, and cheap to make
    for position, run in enumerate([text] if text.isascii() else _han_run().split(text)):
        if position % 2:
            for start, char in enumerate(run):
                yield char, char not in STOP_HAN
                if len(pair := run[start : start + 2]) == 2:
                    yield pair, not STOP_HAN.issuperset(pair)
            continue
        for word, symbols in _TOKEN.findall(run):
            if word:
                word = _unaccented(word[:_LONGEST_WORD]).removesuffix("'s")
                yield stem(_IRREGULAR.get(word, word)).replace("'", ""), word not in STOP_WORDS
            elif symbols.isascii():
                if len(symbols) > 1:
                    yield "#" + symbols[:8].encode().hex(), False
            else:
                yield from ((s, True) for s in symbols if unicodedata.category(s) == "So")


def _unaccented(word: str) -> str:
    if word.isascii():
        return word
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


def highlighted(text: str, query: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it matches a term of the query."""
    wanted = set(query_terms(query))
    singles = not any(is_pair(term) for term in wanted)
    plain = simplified(text) if len(simplified(text)) == len(text) else text

    @cache
    def is_wanted(word: str) -> bool:
        return not wanted.isdisjoint(index_terms(word))

    def is_hit(match: re.Match[str]) -> bool:
        if not is_han(match[0]):
            return is_wanted(match[0])
        at = match.start()
        pairs = {plain[max(at - 1, 0) : at + 1], plain[at : at + 2]} - {plain[at]}
        return plain[at] in wanted if singles else not wanted.isdisjoint(pairs)

    tokens = re.finditer(rf"(?s)[{HAN}]|[^\W_{HAN}]+(?:\+\+|#)?|.", text)
    return [("".join(match[0] for match in run), hit) for hit, run in groupby(tokens, is_hit)]
