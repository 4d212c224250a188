"""The values that a text gives for a secret's name, in code or in a sentence.

The vaguer the name, and the looser the value's tie to it, the more the value must look like a
secret: any word can be a password, but `key=name` gives none away.
"""

import re
from collections.abc import Iterator
from typing import Literal

from tiermem.text.dictionary import part_of_speech
from tiermem.text.secret_looks import Looks, looks

Kind = Literal["password", "credential", "vague"]
Span = tuple[int, int]

# What ties a value to its name: a sign, a verb right after it, or a word later in its sentence.
_ASSIGNS = re.compile(
    r"""(?: ?[(（][^)）\n]{1,20}[)）]| for [\w .-]{1,30}(?=:))?\\?["'`*]{0,2}\]?[ \t]{0,40}+"""
    r"""(?:: ?str(?:ing)? ?=|:=|=>|=(?!=)|(?:：|＝|:(?!:))(?:\*\*)?|(?<=[A-Z]["']),(?= ?["'])"""
    r"|\s{0,40}+value[:=])"
)
_SAYS = re.compile(
    r"(?i)(?: (?:for|to|of|on|at|in)(?: [^\s,;]{1,60}){1,5}?)?"
    r"(?:(?: is| was| has been)? (?:changed|set|reset|updated) to|['’]s"
    r"| (?:is|was|are|will be|should be)(?: now| still| just| actually)?:?) "
    r"| ?(?:现在|現在|已经?|就|还|也|[应應][该該]|默[认認])?"
    r"(?:[改换換设設重][置定]?[成为為]了?|是|为|為)[:：]?"
)
_SETS = re.compile(r"(?i)\b(?:set|reset|chang|updat)")
_LEADS_TO = re.compile(
    r"(?i)(?:\b(?:is|was|are|be|now|to|and|use|try|type|enter|it's)|[:,/=>-])\s{0,5}[\"'`]?$"
    r"|[是为為成用的了：，个個]\s*[“「]?$"
)
_CALLS_IT = re.compile(
    r"(?i)[\"'`”」]? ?(?:[就这這]?是|[这這][个個]|[当當作])[^，。]{0,12}$"
    r"| (?:is|as) (?:my|the|our) (?:[\w-]{1,30} ){0,2}$"
)
_SENTENCE = re.compile(r'(?:(?![.!] |",)[^\n。！]){0,60}\n{0,2}')

_LONG = 200  # a longer value is judged by its start, which keeps the time linear
# A bare value stops at the next parameter of a URL or a connection string.
_BARE_CHARACTER = r'(?:(?![&;,][A-Za-z_]{2,30}=|","|\\n|</)[!-~\u00c0-\u024f])'
_BARE = re.compile(_BARE_CHARACTER + "++")
_VALUE = re.compile(
    r"""[ \t]{0,40}+(?:'([^'\n]{1,500})'|\\"([^"\\\n]{1,500})\\"|"((?:[^"\\\n]|\\.){1,500})"""
    r'"|`([^`\n]{1,500})`|[“「‘【]([^”」’】\n]{1,200})[”」’】]|\*\*([^\s*]{1,200})\*\*'
    r"|(?!\d{1,5}[- ]?(?:(?:char|character|digit|bit|byte|day)s?\b|[位个個天]))"  # a length
    rf"(?:[\"']|\((?=[^\s)]{{1,40}}\)))?(?P<bare>{_BARE_CHARACTER}{{1,{_LONG}}}|[一-鿿]{{2,12}}))"
)
_WORD = re.compile("[!-~]+")
_OTHER = re.compile(
    r"(?=\d{0,40}[a-f])(?:[0-9a-f]{7,12}|[0-9a-f]{40})|-.*|[\w-]+=[^=].*"
)  # a commit, a flag, a setting
_CLAUSE = re.compile(
    r"(?a)[\w'!-]{1,40}+"
    r"(?: (?!(?:and|but|so|if|for|now|btw|by|on|in|please)\b)[\w'!-]{1,40}+){0,11}"
    r"|[一-鿿]{2,12}[!-~]{0,40}(?=[，。；！\s]|$)"
)
# What is said of a password, in words that the dictionary lacks or has as nouns.
_REMARK = re.compile(
    r"(?i)[\w-]{1,40}(?:ed|ly|[ai]ble|less)|reset|default|(?:plain|clear)?text|secret"
)
_CHINESE_REMARK = re.compile(
    r"明文|加密|默[认認]|[随隨][机機]|正[确確]|生日|手[机機]|[过過]期|安全|重要"
    r"|[的了已吗嗎呢吧啥哪几幾个個不没沒在错錯对對空我你这這那很太多什怎否用要会會能和或必字样樣]"
)


def values(text: str, name: re.Match[str], kind: Kind) -> Iterator[Span]:
    """The value that is tied to the name, and those in the rest of a sentence."""
    start, sign, given = name.end(), _ASSIGNS.match(text, name.end()), None
    if sign or name[0].startswith("--"):
        given = _given(text, sign.end() if sign else start, kind, sign[0] if sign else "=")
    elif verb := _SAYS.match(text, start):
        given = _given(text, verb.end(), kind, "")
    elif text.startswith(" to ", start) and _SETS.search(text[max(0, start - 50) : start]):
        given = _given(text, start + len(" to "), kind, "")
    if given:
        yield given
    if not (sign and "=" in sign[0]):
        yield from _in_sentence(text, name, given[1] if given else start, kind)


def whole(text: str, start: int, end: int) -> int:
    """The real end of a long value, of which only the first `_LONG` characters were examined."""
    rest = _BARE.match(text, start) if end - start >= _LONG else None
    return max(end, rest.end()) if rest else end


def _read(text: str, start: int) -> tuple[Span, str, bool] | None:
    """The value at that place, its text, and whether it stands without quotation marks."""
    if not (match := _VALUE.match(text, start)):
        return None
    start, value = match.start(match.lastindex or 0), match[match.lastindex or 0]
    is_bare = match.lastgroup == "bare"
    if is_bare and len(value) < _LONG:
        value = value.rstrip(".,;:?)]}\"'`")
    return (start, start + len(value)), value, is_bare


def _given(text: str, start: int, kind: Kind, sign: str) -> Span | None:
    """The value after a sign or, with none, after a verb."""
    if not (found := _read(text, start)):
        return None
    span, value, is_bare = found
    seen = looks(value, may_be_code=is_bare and sign not in ("=", ""))
    if seen == Looks.NONE or kind == "vague":
        return span if seen >= Looks.MIXED else None
    if is_bare and "=" not in sign and seen == Looks.WORD:
        return _plain_words(text, span[0]) if kind == "password" or ":" in sign else None
    return span


def _plain_words(text: str, start: int) -> Span | None:
    """The span of a password made of ordinary words, or None.

    Only nouns count: "swordfish" does, and "wrong" or "stored in it" does not.
    """
    if not (clause := _CLAUSE.match(text, start, start + _LONG)):
        return None
    if not clause[0].isascii():
        return None if _CHINESE_REMARK.search(clause[0]) else clause.span()
    words = clause[0].split()
    tags = [
        "'" if "'" in word else part_of_speech(word.rstrip("!").split("-")[-1]) for word in words
    ]
    if _REMARK.fullmatch(words[0]):
        return None
    if len(words) != 2 and set(tags[len(words) > 3 :]) <= {"", "NN", "NNS"}:
        return clause.span()
    is_made_up = not tags[0] and words[0].islower() and len(words[0]) > 10
    return (start, start + len(words[0])) if is_made_up else None


def _in_sentence(text: str, name: re.Match[str], start: int, kind: Kind) -> Iterator[Span]:
    """Words near the name that look like a secret, and that the sentence leads to or calls one."""
    sentence = _SENTENCE.match(text, start)
    after = _WORD.finditer(text, start, sentence.end() + 20 if sentence else start)
    before = _WORD.finditer(text, max(0, name.start() - 60), name.start())
    for word in [*before, *after]:
        if not re.search(r"[\d.]", word[0]) or not (found := _read(text, word.start())):
            continue
        (first, last), value, is_bare = found
        seen, gap = looks(value, may_be_code=is_bare and first > start), text[start : word.start()]
        least = Looks.MIXED if kind == "vague" else Looks.LIKELY
        if kind == "password" and first < name.start():
            least = Looks.LABEL  # "sunflower_1974 is my password" leaves no doubt
        if seen < least or _OTHER.fullmatch(value):
            continue
        if first < name.start():
            is_given = bool(_CALLS_IT.match(text, last, name.start()))
        elif "\n" in gap:  # alone on the next line
            is_given = (
                start == name.end()
                and not gap.strip(" \n:：是?？多少什么")
                and text[last : last + 1] in "\n"
            )
        else:
            is_led_to = not gap.strip() or bool(_LEADS_TO.search(gap))
            is_led_to |= kind == "password" and gap == " from "
            is_about_another = re.search("[A-Za-z]是", gap)  # 密码框的id是…
            is_given = not is_about_another and (is_led_to or seen == Looks.RANDOM)
            is_given &= kind != "vague" or seen == Looks.RANDOM or not gap.strip()
        if is_given:
            yield first, last
