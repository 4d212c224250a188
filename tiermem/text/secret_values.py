"""Values that a text gives for a password, a secret, a token or a key, in code or in a sentence.

A name is judged by its words. The vaguer the name, the more its value must look like a secret: any
word can be a password, but `key=name` and "the secret is patience" give none away.
"""

import re
from collections.abc import Iterator
from typing import Literal

_Kind = Literal["password", "credential", "vague"]

# An identifier that may name a secret. "--- PASS" opens a line of a test report.
_NAME = re.compile(
    r"(?ai)(?<![\w.-])(?<!--- )[\w.-]{0,80}?(?:pass|pw|psw|psk|secret|token|key|credential)"
    r"(?:\.?[\w-]){0,60}+|(?P<password>密[码碼]|口令|授[权權][码碼])|[密秘私金][钥鑰]|令牌"
)
# Words of a name. Some are glued to another, as in PGPASSWORD and apikey.
_PASSWORD = re.compile(r"\w*pass(?:word|wd|phrase|code)|pass|pwd|psw|pw|psk")
_KEY = re.compile(r"\w*(?:token|secret)|(?:api|app|access|secret|private|master)?key|credentials?")
_FOR_ACCESS = """api access secret private license licence encryption signing master auth app bot
    account client refresh session bearer jwt webhook subscription recovery deploy""".split()
_FOR_DATA = "primary foreign sort cache partition storage query object max bos eos pad".split()
_NOT_SECRET = ("public key", "publishable key", "idempotency key", "page token", "boarding pass")
_PROPERTIES = """file path dir url uri endpoint name id env var count len length size type limit
    budget ttl expiry time timeout field header prefix policy min max hash enabled stdin reset
    required usage column expires expiration""".split()

# What stands between a name and its value.
_ASSIGNS = re.compile(
    r"""(?: ?[(（][^)）\n]{1,20}[)）]| for [\w .-]{1,30}(?=:))?\\?["'`*]{0,2}\]?[ \t]*+"""
    r"""(?:: ?str(?:ing)? ?=|:=|=>|=(?!=)|[:：＝](?:\*\*)?|(?<=[A-Z]["']),(?= ?["'])|\s*+value:)"""
)
_SAYS = re.compile(
    r"(?i)(?: (?:for|to|of|on|at|in)(?: [^\s,;]{1,60}){1,5}?)?"
    r"(?:(?: is| was| has been)? (?:changed|set|reset|updated) to|['’]s"
    r"| (?:is|was|will be|should be)(?: now| still| just| actually)?:?) "
    r"| ?(?:现在|現在|已经?|就|还|也|[应應][该該]|默[认認])?"
    r"(?:[改换換设設重][置定]?[成为為]了?|是|为|為)[:：]?"
)
_SENTENCE = re.compile(r"(?:(?![.?!] )[^\n。？！]){0,60}")
_LINK = re.compile(
    r"""(?i)\b(?:is|was|are|be|to|and|use|try)\b|[:：]\n*|[是为為成用]|, (?!")| [/=-]>? """
    r"| (?=\w{16})"  # a long word needs no link
)
_VALUE_FIRST = re.compile(
    r"(?ai)(?<![!-~])([!-~]{4,200}+)(?: ?就?是[^，。\s]{0,6}密[码碼]"
    r"| (?:is|as) (?:my|the|our) (?:[\w-]+ ){0,2}(?:password|passphrase|api key)(?= for\b|[.,!]|$))"
)

_LONG = 200  # a longer value is judged by its start, which keeps the time linear
# A bare value stops at the next parameter of a URL or a connection string.
_BARE_CHARACTER = r'(?:(?![&;,][A-Za-z_]{2,30}=|","|\\n)[!-~\u00c0-\u024f])'
_BARE = re.compile(_BARE_CHARACTER + "++")
_VALUE = re.compile(
    r"""[ \t]*+(?:'([^'\n]{1,500})'|\\"([^"\\\n]{1,500})\\"|"((?:[^"\\\n]|\\.){1,500})"""
    r'"|`([^`\n]{1,500})`|[“「‘【]([^”」’】\n]{1,200})[”」’】]|\*\*([^\s*]{1,200})\*\*'
    r"|(?!\d{1,5}[- ]?(?:(?:char|character|digit|bit|byte|day)s?\b|[位个個天]))"  # a length
    rf"[\"']?(?P<bare>{_BARE_CHARACTER}{{1,{_LONG}}}|[一-鿿]{{2,12}}))"
)
_WORD = re.compile(r"[A-Za-z][a-z'/-]+!?|[A-Z]+|[一-鿿]+")
_CLAUSE = re.compile(
    r"(?a)[\w'!-]++(?: (?!(?:and|but|so|if|for|now|btw|by|on|in|please)\b)[\w'!-]++){0,11}"
    r"|[一-鿿]{2,12}[!-~]{0,40}(?=[，。；！\s]|$)"
)

# What stands where a secret could, and is none.
_PLACEHOLDER = re.compile(
    r"(?i:\$[a-z_]+|\$[{(].*|%\w+%|%[s(].*|\{.*\}|<.*>|(?:\{\{?|<|\[)[a-z_. -]*\]?"
    r"|[*x.…•_-]+|your[ _-].*)|[A-Z]+(?:_[A-Z]+)+|.*(?i: password|password |密[码碼]).*|Password"
)
_CODE = re.compile(
    r"[A-Za-z_.]+\d{0,2}[(\[](?:|[\"'A-Za-z_)$].*|\d\d?[)\]].*)"
    r"|(?:self|this|config|settings|process|os|env|args|req|request|form|user|data)\.[A-Za-z_.]+!?"
    r"|(?:[A-Za-z_.]*\.|[a-z_]*_|[a-z.]+(?=[A-Z]))?(?i:password|token|secret|key)"
    r"|[~.]*(?:/[a-z_.-][\w.-]{0,20})+/?|https?://.*|\.\w+"
    r"|(?i:[bs]crypt|argon2\w*|pbkdf2\w*|(?:sha|aes|rsa|md|base|oauth)-?\d*)(?:-\w+)?"
)
_COMMIT_OR_LABEL = re.compile(r"[0-9a-f]{7,12}|[0-9a-f]{40}|(?:[a-z]+|[A-Z]+)(?:[-.][a-z]*+\d*+)++")
_REMARKS = """wrong right correct incorrect valid invalid empty blank null nil none undefined true
    false yes no not never still too very also just only a an the my your our this that it in on at
    for from with to of as if what same different new old long short weak strong secure insecure
    good bad fine ok set unset reset sent shown hidden lost gone unknown here there below above
    optional mandatory random default plaintext str string text int number bool boolean bytes any
    await lambda function must is stale include omit same-origin read write safe unsafe simple easy
    hard complex unique public private plain clear important necessary temporary forgotten stolen
    broken required taken given written kept done ready dead live secret present absent similar
    identical out over one something nothing varchar""".split()
_REMARK_PARTS = re.compile(
    r"(?:ed|ing|ly|[ai]ble|ive|ous|ful|less)$|'"
    r"|明文|加密|默[认認]|[随隨][机機]|正[确確]|生日|手[机機]|[过過]期|安全|重要"
    r"|[的了已吗嗎呢吧啥哪几幾个個不没沒在错錯对對空我你这這那很太多什怎否用要会會能和或必字样樣]"
)
_FIGURES_OF_SPEECH = ("财富", "財富", "流量", "成功", "成功的", "幸福", "幸福的")


def find(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each value."""
    start = end = 0
    for name in _NAME.finditer(text):
        if not start <= name.start() < end and (kind := _kind(text, name)):
            for start, end in _values(text, name.end(), kind):
                yield start, end
    for match in _VALUE_FIRST.finditer(text):
        if _has_password_looks(match[1]) and not _CODE.fullmatch(match[1]):
            yield match.span(1)


def _kind(text: str, name: re.Match[str]) -> _Kind | None:
    before = text[max(0, name.start() - 20) : name.start()]
    if not name[0].isascii():
        is_password = name["password"] and not before.endswith(_FIGURES_OF_SPEECH)
        return "password" if is_password else "credential"
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[0])]
    nouns = [i for i, word in enumerate(words) if _PASSWORD.fullmatch(word) or _KEY.fullmatch(word)]
    if not nouns:
        return None
    noun, *after = words[nouns[-1] :]
    qualifier = words[nouns[-1] - 1] if nouns[-1] else before.lower().rstrip(" ").split(" ")[-1]
    if f"{qualifier} {noun}" in _NOT_SECRET or any(word in _PROPERTIES for word in after):
        return None
    # PASSWORD_MINIO holds a password, but passwordInput and password.error are about one.
    if name[0] == "pass" or (after and not re.search("[_-]", name[0])):
        return "vague"
    if any(map(_PASSWORD.fullmatch, words)):
        return "password"
    is_vague = noun == "key" or name[0].lower() in ("token", "secret")
    is_for_access = name[0].isupper() or qualifier in _FOR_ACCESS or not is_vague
    return "credential" if is_for_access and qualifier not in _FOR_DATA else "vague"


def _values(text: str, start: int, kind: _Kind) -> Iterator[tuple[int, int]]:
    """The value given right after a name, and those that the rest of its sentence leads to."""
    sentence = _SENTENCE.match(text, start)
    link = _ASSIGNS.match(text, start) or _SAYS.match(text, start)
    is_flag = re.search(r"--[\w-]+$", text[max(0, start - 40) : start])
    given_by = link[0] if link else "=" if is_flag else ""
    value_start = link.end() if link else start + 3 if text.startswith(" to ", start) else start
    if span := _value(text, value_start, kind, given_by):
        yield span
    if sentence and kind != "vague":
        for link in _LINK.finditer(text, span[1] if span else start, sentence.end() + 1):
            span = _value(text, link.end(), kind, "")
            if span and not _COMMIT_OR_LABEL.fullmatch(text, *span):
                yield span


def _value(text: str, start: int, kind: _Kind, given_by: str) -> tuple[int, int] | None:
    """`given_by` is the sign or verb that ties the value to its name, if one does."""
    match = _VALUE.match(text, start)
    if not match:
        return None
    start, end = match.span(match.lastindex or 0)
    value, is_bare = text[start:end], match.lastgroup == "bare"
    if is_bare:
        value = value.rstrip(".,;:?)]}\"'`")
    is_code = is_bare and (_CODE.fullmatch(value) or _CODE.fullmatch(match["bare"]))
    if is_code or _PLACEHOLDER.fullmatch(value) or len(value) < 3:
        return None
    if kind == "vague":
        is_secret = _is_random(value)
    elif not given_by:
        is_secret = _has_password_looks(value)
    elif is_bare and "=" not in given_by and _WORD.fullmatch(value):
        return _plain_words(text, start) if kind == "password" or ":" in given_by else None
    else:
        is_secret = value.lower() not in _REMARKS
    if is_secret and is_bare and end - start == _LONG and (rest := _BARE.match(text, start)):
        value = rest[0]
    return (start, start + len(value)) if is_secret else None


def _plain_words(text: str, start: int) -> tuple[int, int] | None:
    """A password of ordinary words: one that ends its clause, or a phrase of three or more."""
    clause = _CLAUSE.match(text, start, start + _LONG)
    words = clause[0].lower().split() if clause else []
    judged = words[1:] if len(words) > 3 and words[0] == "correct" else words
    is_remark = any(word.rstrip("!") in _REMARKS or _REMARK_PARTS.search(word) for word in judged)
    return clause.span() if clause and len(words) != 2 and not is_remark else None


def _has_password_looks(value: str) -> bool:
    """Enough for a value that only stands near a name: it has a digit, and is no address."""
    has_digits = re.search(r"[A-Za-z].*\d|\d.*[A-Za-z]|^\d+$", value[:_LONG])
    return len(value) >= 6 and bool(has_digits) and not re.search(r"^@|^:?//|://| ", value)


def _is_random(value: str) -> bool:
    """Letters and digits are mixed as they are in no name, version or ticket number."""
    changes = len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]|[!@#$%^&*]\w", value))
    has_long_run = re.search(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{9}", value[:_LONG])
    return " " not in value and len(value) >= 8 and (changes >= 2 or has_long_run is not None)
