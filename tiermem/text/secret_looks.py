"""How much a value looks like a secret by itself, whatever stands around it."""

import re
from enum import IntEnum
from functools import lru_cache


class Looks(IntEnum):
    NONE = 0  # a placeholder, code, a path, or the name of an algorithm
    WORD = 1
    LABEL = 2  # as hosts, branches and tickets are named
    LIKELY = 3  # letters with digits, or digits alone
    MIXED = 4  # letters and digits alternate in a way that few identifiers do
    RANDOM = 5  # too random to be an identifier


_PLACEHOLDER = re.compile(
    r"(?i:\$[a-z_]+|\$[{(_].*|\(.*|%\w+%|%[s(].*"
    r"|\{[^}]*+\}.*|<[^>]*+>.*|(?>.*?\{\w{1,40}\}).*|.*\*\*\*|(?:\{\{?|<|\[)[a-z_. -]*\]?"
    r"|(?:[a-z]{1,8}[_-]){0,2}[*x.…•_-]*|your[ _-].*|true|false|null|nil|none|undefined|yes|no)"
    r"|[A-Z]++(?:_[A-Z]++)++|(?>.*?(?i: password|password |密[码碼钥鑰])).*|Password"
)
_NO_SECRET = re.compile(
    r"[~.]*+(?:/[a-z_.-][\w.-]{0,20})+/?|[a-z]+:/.*|\.\w+|[~^]?v?\d+(?:\.\d+){2,3}"
    r"|(?i:[bs]crypt|argon2\w*|pbkdf2\w*|(?:\w+-)?(?:sha|aes|rsa|md|base|oauth)-?\d*)(?:-\w+)?"
    r"|[A-Za-z_.]++\d{0,2}[(\[](?:|[\"'A-Za-z_)$].*|\d{1,3}(?:[)\]].*)?)"
    r"|(?:[A-Za-z_.]*\.|[a-z_]*_|[a-z.]+(?=[A-Z]))?(?i:password|passwd|pwd|token|secret|key)"
    r"|(?:self|this|config|settings|process|os|env|args|req|request|form|user|data)\.[A-Za-z_.]+!?"
    r"|str|string|String|bool|boolean|int|number|bytes|any|await|lambda|function|same-origin"
)
_CODE = re.compile(
    r"[&*!]\[?\w+|[A-Za-z_]++(?:(?:\.|::|->)[A-Za-z_]++)++|(?:[A-Z][a-z]++){2,}(?:<.*)?"
)
_WORD = re.compile(r"[A-Za-z][a-z'/-]+!?|[A-Z]+|[一-鿿]+")
_LABEL = re.compile(r"(?:[a-z]++|[A-Z]++)\d*+(?:[-./_][a-z]*+\d*+)++")


@lru_cache(1024)
def looks(value: str, *, may_be_code: bool) -> Looks:
    value = value[:200]
    if len(value) < 3 or _PLACEHOLDER.fullmatch(value) or _NO_SECRET.fullmatch(value):
        return Looks.NONE
    if may_be_code and _CODE.fullmatch(value):
        return Looks.NONE
    if _WORD.fullmatch(value):
        return Looks.WORD
    has_both = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    if (
        len(value) < 6
        or re.search(r"^@|^:?//|://| |@\w+\.\w", value)
        or not (has_both or value.isdigit())
    ):
        return Looks.LABEL
    if _LABEL.fullmatch(value):
        return Looks.LABEL
    changes = len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])", value))
    has_sign = re.search(r"\w[!@#$%^&*]", value)
    if len(value) >= 8 and (has_sign or (len(value) >= 16 and changes >= 6)):
        return Looks.RANDOM
    return Looks.MIXED if len(value) >= 8 and changes >= 2 else Looks.LIKELY


def is_strong_password(word: str) -> bool:
    """With both cases, a digit and a sign. An issue's number and a package's version are none."""
    has_all = all(
        re.search(sort, word) for sort in ("[a-z]", "[A-Z]", r"\d", r"\w[!#$%&*?@^]\w|\w!$")
    )
    return (
        has_all
        and word[0].isalpha()
        and not re.fullmatch(r"[\w-]+[#@]\d{1,3}|.{0,40}%[\dA-F]{2}.*", word)
    )
