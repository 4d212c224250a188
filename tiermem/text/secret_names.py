"""Secrets that a text gives a name: a password, a token or a key. A name is judged by its words."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tiermem.text.dictionary import part_of_speech

if TYPE_CHECKING:
    from tiermem.text.secret_values import Kind

# An identifier that may name a secret.
_NAME = re.compile(
    r"(?ai)(?<![\w.-])[\w.-]{0,80}?(?:pas[sw]|pw|psw|psk|secret|token|key|cred)(?:\.?[\w-]){0,60}+"
    r"|(?P<password>密[码碼]|口令|授[权權][码碼])|[密秘私金][钥鑰]|令牌"
)
_NAME_HINTS = "pass pasw pw psw psk secret token key cred 密 口令 授 钥 鑰 令牌".split()
# Words of a name. Some are glued to another, as in PGPASSWORD, storepass and apikey.
_PASSWORD = re.compile(r"\w{0,40}pass?(?:word|wd|phrase|code)s?|pass|pwd|psw|pw|psk")
_KEY = re.compile(
    r"\w{0,40}(?:token|secret|pass)|(?:api|app|access|secret|private|master)?key|cred(?:ential)?s?"
)
_NAME_WORD = "[A-Z]{1,40}(?![a-z])|[A-Z]?[a-z]+"
_FOR_ACCESS = """api access secret private license licence encryption signing master auth app bot
    account client refresh session bearer jwt webhook subscription recovery deploy shared
    root admin user""".split()
_FOR_DATA = "primary foreign sort cache partition storage query object max bos eos pad".split()
_NOT_SECRET = ("public key", "publishable key", "idempotency key", "page token")
_PROPERTIES = frozenset(
    """file path dir url uri endpoint name id env var count len length size type limit
    budget ttl expiry time timeout field header prefix policy min max hash enabled stdin reset
    required usage column expire expires expiration fingerprint manager""".split()
)
_FIGURES_OF_SPEECH = ("财富", "財富", "流量", "成功", "成功的", "幸福", "幸福的")
_STRONG = re.compile(r"(?a)(?<![\w!#$%&*?@^.+-])[\w!#$%&*?@^-]{8,40}+(?![(\[=/]|\.\w)")
_SIGNING_IN = re.compile(r"passw|\b(?:log|sign)(?:ging|ing)? ?in|auth\b|connect|密[码碼]|登[录錄]")
_SEED_PHRASE = re.compile(
    r"(?:(?i:(?:seed|recovery|mnemonic) (?:phrase|words)|mnemonic)(?: is|:|=)|助记词[是：:])"
    r"\s{0,3}[\"']?([a-z]{3,8}(?: [a-z]{3,8}){11,23})\b"
)
_NEAR = 80  # characters


def find(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each value."""
    start = end = 0
    lowered = text.lower()  # looking for a literal in it is far quicker than any of the patterns
    for name in _NAME.finditer(text) if any(hint in lowered for hint in _NAME_HINTS) else ():
        if not start <= name.start() < end and (kind := _kind(text, name)):
            from tiermem.text import secret_values  # its patterns are slow to compile

            for start, end in secret_values.values(text, name, kind):
                yield start, (end := secret_values.whole(text, start, end))
    if any(hint in lowered for hint in ("seed ", "recovery ", "mnemonic", "助记词")):
        yield from (phrase.span(1) for phrase in _SEED_PHRASE.finditer(text))
    for word in _STRONG.finditer(text) if _SIGNING_IN.search(lowered) else ():
        from tiermem.text.secret_looks import is_strong_password

        near = text[max(0, word.start() - _NEAR) : word.end() + _NEAR]
        if _SIGNING_IN.search(near.lower()) and is_strong_password(word[0]):
            yield word.span()


def _kind(text: str, name: re.Match[str]) -> "Kind | None":
    before = text[max(0, name.start() - 20) : name.start()]
    if not name[0].isascii():
        is_password = name["password"] and not before.endswith(_FIGURES_OF_SPEECH)
        return "password" if is_password else "credential"
    words = [word.lower() for word in re.findall(_NAME_WORD, name[0])]
    nouns = [i for i, word in enumerate(words) if _PASSWORD.fullmatch(word) or _KEY.fullmatch(word)]
    if not nouns or before.endswith(("--- ", "<", "{")):  # a test report, a tag, a variable
        return None
    noun, *after = words[nouns[-1] :]
    qualifier = words[nouns[-1] - 1] if nouns[-1] else before.lower().rstrip(" ").split(" ")[-1]
    next_word = re.findall("^ ([a-z]+)", text[name.end() : name.end() + 20])
    if f"{qualifier} {noun}" in _NOT_SECRET or not _PROPERTIES.isdisjoint(after + next_word):
        return None
    if name[0] in ("pass", "Pass"):  # a boarding pass or a bus pass is a ticket
        is_ticket = qualifier not in _FOR_ACCESS and part_of_speech(qualifier) in ("NN", "VBG")
        return None if is_ticket else "credential" if before.endswith('"') else "vague"
    # PASSWORD_MINIO holds a password, but passwordInput and password.error are about one.
    if name[0] == "PASS" or (after and not re.search("[_-]", name[0])):
        return "vague"
    if any(map(_PASSWORD.fullmatch, words)):
        return "password"
    if after and "secret key" not in " ".join(words):  # TOKEN_ALGORITHM=HS256
        return "vague"
    is_vague = noun == "key" or noun.endswith("pass") or name[0].lower() in ("token", "secret")
    is_for_access = name[0].isupper() or qualifier in _FOR_ACCESS or not is_vague
    return "credential" if is_for_access and qualifier not in _FOR_DATA else "vague"
