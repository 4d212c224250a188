"""Masking credentials: tokens of a known shape, and any value given for a password or a key."""

import re

MASK = "[secret removed]"

# Most texts hold none of these, which spares an `add` the time to compile the patterns.
_HINTS = (
    *("pass", "pwd", "pw", "secret", "token", "key", "auth", "credential", "cookie", "bearer"),
    *("密码", "密碼", "口令", "密钥", "密鑰", "秘钥", "秘鑰", "私钥", "私鑰", "令牌"),
    *("授权码", "授權碼", "金鑰", "curl", "mysql", "identified", "://", "-----begin"),
)


def mask(text: str) -> str:
    """The text with each secret replaced whole. Masking it again changes nothing."""
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS) and not re.search(r"(?a)[\w.~+/-]{19}", text):
        return text
    from tiermem.text import secret_shapes, secret_values

    pieces, position = [], 0
    for start, end in sorted([*secret_shapes.find(text), *secret_values.find(text)]):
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
