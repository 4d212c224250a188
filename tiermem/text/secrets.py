"""Masking credentials: tokens of a known shape, and any value given for a password or a key."""

import re
import zlib

MASK = "[secret removed]"

# Most texts hold none of these, which spares an `add` the time to compile the patterns.
_HINTS = """pass pw psw psk secret token key auth credential cookie bearer curl mysql docker
    identified :// -----begin 密码 密碼 口令 授权码 授權碼 钥 鑰 令牌""".split()


def _spans(text: str) -> list[tuple[int, int]]:
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS) and not re.search(r"(?a)[\w.~+/-]{19}", text):
        return []
    from tiermem.text import secret_shapes, secret_values

    return sorted([*secret_shapes.find(text), *secret_values.find(text)])


def mask(text: str) -> str:
    """The text with each secret replaced whole. Masking it again changes nothing."""
    pieces, position = [], 0
    for start, end in _spans(text):
        if start >= position and not text.startswith(MASK, start):
            pieces += [text[position:start], MASK]
            position = end
        elif start < position:
            position = max(position, end)
    return "".join([*pieces, text[position:]])


def mask_field(name: str, value: str) -> str:
    """For a value in a JSON object, whose name may say that it is a secret."""
    lead = f'"{name[-80:]}": "'
    is_secret = mask(lead + value[:200].replace('"', "'") + '"').startswith(lead + MASK + '"')
    return MASK if is_secret else mask(value)


def _fingerprint(word: str) -> str:
    return f"{len(word)}-{zlib.crc32(word.encode(errors='replace')) & 0xFFFF}"


def fingerprints(prompt: str) -> list[str]:
    """Enough to know its secrets again in the reply, and too little to guess one from."""
    return [_fingerprint(prompt[start:end]) for start, end in _spans(prompt) if end - start >= 6]


def mask_echoes(reply: str, known: list[str]) -> str:
    """A reply may repeat a password without calling it one."""

    def masked(match: re.Match[str]) -> str:
        for word in (match[0], match[0].lstrip("*([").rstrip("*)].,;:?"), match[0].rstrip("!")):
            if _fingerprint(word) in known:
                return match[0].replace(word, MASK)
        return match[0]

    return re.sub(r"[!#-&(-_a-~]{6,}", masked, reply) if known else reply
