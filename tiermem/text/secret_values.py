"""Values that a text gives for a password, a secret, a token or a key, in code or in a sentence.

A name is found first, then what joins it to a value, and then the value is judged. The vaguer the
name, the more the value must look like a secret: any word can be a password, but `key=name` and
"the secret is patience" give none away.
"""

import re
from collections.abc import Iterator
from enum import Enum


class _Name(Enum):
    PASSWORD = 1
    CREDENTIAL = 2  # api_key, client_secret, "access token"
    VAGUE = 3  # key, token, secret


_NAMES = re.compile(
    r"(?P<password>pass(?:word|wd|phrase|code)|(?<![a-z])(?:pwd|psw|pw|psk)|(?<=[a-z0-9]_)pass"
    r"|密[码碼]|口令|授[权權][码碼])"
    r"|(?P<credential>(?:api|access|secret|private|licen[cs]e|encryption|signing|master|auth|app"
    r"|account|client|bot|refresh|session|bearer|jwt|webhook|subscription|recovery|deploy)"
    r"[ _.-]?(?:key|token|secret)|credentials?|[密秘私金][钥鑰]|令牌)"
    r"|secret|token|key|(?<![a-z])pass",
    re.IGNORECASE,
)
_SUFFIX = re.compile(r"(?a)(?:[_-][A-Za-z0-9]{1,20}){0,3}\d{0,2}(?![A-Za-z])")
# Such a name is about a secret, or about another sort of key or token.
_ABOUT = re.compile(
    r"(?i)[_-](?:file|path|dir|ur[li]|endpoint|name|id|env|var|count|len|size|type|limit|budget|ttl"
    r"|expir|time|field|header|prefix|policy|min|max|hash|reset|required|enabled|usage|column|stdin)"
)
_OTHER_SORT = re.compile(
    r"(?i)(?:primary|foreign|sort|cache|partition|public|publishable|unique|idempotency|object|row"
    r"|issue|project|hot|mon|tur|don|max|min|num|next|page|[bep]os|pad|unk|first|second"
    r"|storage|query|index|map|lookup|translation|routing|lock|group)[ _.-]?$"
)
_ASSIGNS = re.compile(
    r"""(?: ?[(（][^)）\n]{1,20}[)）]| for [\w .-]{1,30}(?=:))?\\?["'`*]{0,2}\]?[ \t]*"""
    r"(?::[ ]?(?:str|string) ?=|:=|=>|=(?!=)|[:：＝])(?:\*\*)?(?: ?\\(?=\"))?"
)
_SAYS = re.compile(
    r"(?i)(?: (?:for|to|of|on|at|in)(?: [^\s,;]{1,60}){1,5}?)?"
    r"(?:(?: (?:is|was|has been|will be|got))?(?: now)? (?:changed|set|reset|updated) to"
    r"| (?:is|was|will be|should be)(?: (?:now|still|just|actually))?|['’]s)[:：]?(?= )"
    r"| ?(?:现在|現在|已经|已經|已|就|还|還|也|都|默[认認]|[应應][该該]|我)?"
    r"(?:[改换換设設][置定]?[成为為]了?|重置[为為]|是|为|為)[:：]?"
)
_BESIDE = re.compile(r" to(?= )|(?= )|(?<=[^\x00-\x7f])")
_QUOTED = re.compile(
    r"""'([^'\n]{1,500})'|"((?:[^"\\\n]|\\.){1,500}?)(?:\\(?="[,}]))?"|`([^`\n]{1,500})`"""
    r"|[“「‘【]([^”」’】\n]{1,200})[”」’】]|\*\*([^\s*]{1,200})\*\*"
)
# The next parameter of a URL or a connection string is not part of a value.
_PART_OF_VALUE = r'(?:(?![&;,][A-Za-z_]{2,30}=|","|\\n)[!-~\u00c0-\u024f])'
_BARE, _REST = re.compile(_PART_OF_VALUE + "{1,100}"), re.compile(_PART_OF_VALUE + "*+")
_HAN_WORDS = re.compile(r"[\u4e00-\u9fff]{2,12}[!-~]*?(?=[，。；！\s]|$)")
_BEFORE_NAME = re.compile(
    r"(?ai)(?<![!-~])([!-~]{4,200}+)(?: ?就?是[^，。\s]{0,6}密[码碼]"
    r"| (?:is|as) (?:my|the|our) (?:[\w-]+ ){0,2}(?:password|passphrase|api key)(?= for\b|[.,!]|$))"
)
# It runs on into the next line after a colon, and into a `value:` there.
_SENTENCE = re.compile(r"(?:[:：]\s*\n|\n\s*value:|(?![.?!] )[^\n。？！]){0,60}")
_WORD = re.compile(r"(?a)(?<![\w!#$%^&*+/.@-])[A-Za-z0-9][\w!#$%^&*+/.@-]{6,}+(?![(=])")
_KNOWN_CODE = re.compile(
    r"[0-9a-f]{7,12}|[0-9a-f]{40}|.*(?:\.[a-z]{2,4}|(?i:sha|aes|rsa)\d+)(?:/.*)?"
)

_PLACEHOLDER = re.compile(
    r"(?i)\$[A-Z_]+|\$\{.*|\$\(.*|\$\d$|%\w+%|%s|%\(.*|\{.*\}|\{\{.*|\{[a-z_.]+|<.*>|<[a-z_-]+"
    r"|\[[a-z ]*\]?|.*removed\]|[*x.…•_-]+$|your[ _-].*"
)
_CODE = re.compile(
    r"(?:[a-z]+\d{1,2}\.)?[A-Za-z_.]+\d{0,2}[(\[](?:|[\"'A-Za-z_)$].*|\d\d?[)\]].*)"
    r"|(?:self|this|config|settings|process|os|env|args|req|request|form|user|data)\.[A-Za-z_.]+!?"
    r"|(?:[A-Za-z_]+\.)+[A-Za-z_]*(?i:pass|pwd|token|secret|key|value|data|text)[A-Za-z_]*!?"
    r"|[A-Z]+(?:_[A-Z]+)+|[a-z_]*(?i:password|passwd|token|secret|key)|\$[a-z_]+"
    r"|(?:~|\.{1,2})?(?:/[a-z_.-][\w.-]{0,20})+/?|https?://.*|\.\w+"
    r"|(?i:[bs]crypt|argon2\w*|pbkdf2\w*|(?:sha|aes|rsa|md|utf|base)-?\d*)"
)
# What people say of a password, and what code puts in the place of one.
_REMARKS = frozenset(
    """wrong right correct incorrect valid invalid empty blank null nil none undefined true false
    yes no not never still too very also just only now a an the my your our their his her its this
    that these those it in on at for from with without to of by as and or but if when what where
    which how so same different new old long short weak strong secure insecure safe unsafe good bad
    fine ok okay set unset reset sent shown hidden written kept lost forgotten stolen known unknown
    given taken broken gone out over here there below above inside under being about all always
    optional mandatory necessary important simple easy hard complex random unique public private
    plain plaintext clear case case-sensitive str string text int number bool boolean bytes any
    varchar await lambda function must should can will is are was one two some something nothing
    default temporary next last first part due like either both already again more less enter
    please use see try run done dead live ready secret similar identical present absent
    stale include omit same-origin read write""".split()
)
_REMARK_ENDINGS = ("ed", "ing", "ly", "able", "ible", "ive", "ous", "ful", "less")
_UNITS = re.compile(r"(?i) ?(?:char|digit|letter|byte|bit|word|day|hour|min|month|year|[位个個天])")
_HAN_REMARKS = re.compile(
    "[的了已吗嗎呢吧啥哪几幾个個不没沒在错錯对對空我你他她这這那很太多什怎否用要会會能和或]"
    "|明文|加密|必|默[认認]|[随隨][机機]|正[确確]|生日|手[机機]|一[样樣]|[过過]期|字|安全|重要"
)


def find(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each value."""
    position = 0
    while name := _NAMES.search(text, position):
        span = _value_after(text, name)
        position = span[1] if span else name.end()
        if span:
            yield span
        if name["password"] or name["credential"]:
            yield from _near(text, name)
    for match in _BEFORE_NAME.finditer(text):
        if _is_unusual(match[1]) and not _stands_in(match[1]):
            yield match.span(1)


def _near(text: str, name: re.Match[str]) -> Iterator[tuple[int, int]]:
    """What has all the looks of a password, in the rest of the sentence that names one."""
    suffix = _SUFFIX.match(text, name.end())
    if name[0].isascii() and (not suffix or _ABOUT.search(suffix[0])):
        return
    rest = _SENTENCE.match(text, name.end())
    for word in _WORD.finditer(text, name.end(), name.end() + 300):
        if not rest or word.start() >= rest.end():
            return
        value = word[0].rstrip(".")
        has_looks = re.search(r"[a-z].*[^-_.\d]\d{3,}!?$|\d.*[!#$%^&*]|[!#$%^&*].*\d", value)
        is_long = len(value) >= 16 and re.fullmatch(r"[A-Za-z0-9+/]+", value) and _is_random(value)
        if (has_looks or is_long) and not _stands_in(value) and not _KNOWN_CODE.fullmatch(value):
            yield word.start(), word.start() + len(value)


def _value_after(text: str, name: re.Match[str]) -> tuple[int, int] | None:
    before = text[max(0, name.start() - 40) : name.start()]
    suffix = _SUFFIX.match(text, name.end()) if name[0].isascii() else None
    if name[0].isascii() and (not suffix or _ABOUT.search(suffix[0])):
        return None
    kind = _kind(name, before)
    if kind is None:
        return None
    end = suffix.end() if suffix else name.end()
    is_flag = re.search(r"--[\w-]*$", before) is not None
    if joint := _ASSIGNS.match(text, end):
        return _value(text, joint.end(), kind, "=" if "=" in joint[0] else ":")
    if joint := _SAYS.match(text, end):
        return _value(text, joint.end(), kind, "is")
    if joint := _BESIDE.match(text, end):
        return _value(text, joint.end(), kind, "=" if is_flag else "beside")
    return None


def _kind(name: re.Match[str], before: str) -> _Name | None:
    if name["password"]:
        return _Name.PASSWORD
    if name["credential"]:
        return _Name.CREDENTIAL
    if _OTHER_SORT.search(before):
        return None
    is_variable = name[0].isupper() or (before.endswith(("_", "-")) and name[0].lower() != "key")
    return _Name.CREDENTIAL if is_variable else _Name.VAGUE


def _value(text: str, start: int, kind: _Name, joint: str) -> tuple[int, int] | None:
    while text[start : start + 1] in (" ", "\t"):
        start += 1
    if quoted := _QUOTED.match(text, start):
        value = quoted[quoted.lastindex or 0]
        if len(value) < 3 or _PLACEHOLDER.fullmatch(value) or value != value.strip():
            return None
        if kind is _Name.VAGUE:
            is_secret = _is_random(value)
        elif joint in ("=", ":"):
            is_label = re.search(r"(?i)(?: password|password |密[码碼])", value)  # in a form
            is_name = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+|Password|required", value)
            is_secret = not (is_label or is_name or value in _REMARKS)
        else:
            is_secret = not _stands_in(value) and (joint == "is" or _is_unusual(value))
        return quoted.span(quoted.lastindex or 0) if is_secret else None
    if bare := _BARE.match(text, start):
        span = _bare_value(text, bare, kind, joint)
        rest = _REST.match(text, bare.end()) if span else None  # only its start has been judged
        return (span[0], rest.end()) if span and rest and rest[0] else span
    words = _HAN_WORDS.match(text, start)
    if words and kind is _Name.PASSWORD and joint != "beside" and not _HAN_REMARKS.search(words[0]):
        return words.span()
    return None


def _bare_value(text: str, bare: re.Match[str], kind: _Name, joint: str) -> tuple[int, int] | None:
    is_code = _CODE.fullmatch(bare[0].rstrip(",;")) is not None
    value = bare[0].rstrip(".,;:?)]}\"'`").lstrip("\"'")
    start = text.find(value, bare.start())
    end = start + len(value)
    if len(value) < 3 or is_code or _stands_in(value) or _PLACEHOLDER.fullmatch(bare[0]):
        return None
    if value[0].isdigit() and len(value) < 6 and _UNITS.match(text, end):
        return None
    if kind is _Name.VAGUE:
        return (start, end) if _is_random(value) else None
    if joint == "beside":
        has_mix = len(value) >= 6 and re.search(r"\d", value) and _is_unusual(value)
        is_token = _is_random(value) or (len(value) >= 30 and _is_unusual(value))
        is_secret = has_mix if kind is _Name.PASSWORD else is_token
        return (start, end) if is_secret else None
    if _is_unusual(value):
        return start, end
    if joint == "=":
        return None if value.lower() in _REMARKS else (start, end)
    if kind is _Name.CREDENTIAL and joint == "is":
        return None
    return _plain_words(text, start, several=kind is _Name.PASSWORD)


def _plain_words(text: str, start: int, several: bool) -> tuple[int, int] | None:
    """A password of ordinary words: one that ends its clause, or a phrase of three or more."""
    clause = re.match(r"(?a)[\w'!-]+(?: [\w'!-]+){0,11}", text[start : start + 200])
    if not clause:
        return None
    phrase = re.split(r" (?:and|but|so|if|for|now|btw|by|on|in|please)\b", clause[0])[0]
    words = phrase.split()
    # "Correct" may open a phrase, but "correct now though" is a remark.
    judged = words[1:] if len(words) > 3 and words[0].lower() in ("correct", "long") else words
    if any(map(_is_remark, judged)) or len(words) == 2 or (len(words) > 2 and not several):
        return None
    return start, start + len(phrase)


def _is_remark(word: str) -> bool:
    last = word.lower().rstrip("!").rpartition("-")[2]
    return last in _REMARKS or last.endswith(_REMARK_ENDINGS) or "'" in last


def _stands_in(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value) or _CODE.fullmatch(value))


def _is_unusual(value: str) -> bool:
    """Not a word, as "hunter2" and "tRoub" are not."""
    if re.fullmatch(r"(?i)[\w-]+-(?:[a-z]+ed|only|sensitive)", value):
        return False
    return re.search(r"[^A-Za-z'!/-]|[a-z][A-Z]|!.", value) is not None and " " not in value


def _is_random(value: str) -> bool:
    """Letters and digits are mixed as they are in no name, version or ticket number."""
    changes = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]|[!@#$%^&*]\w", value))
    has_long_run = re.search(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{9}", value[:200])
    return " " not in value and len(value) >= 8 and (changes >= 2 or has_long_run is not None)
