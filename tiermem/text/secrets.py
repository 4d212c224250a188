"""Masking credentials: tokens of a known shape, and any value given for a password or a key."""

import re

MASK = "[secret removed]"

# Most texts hold none of these, which spares an `add` the time to compile the patterns.
_HINTS = """pass pasw pw psw psk secret token key auth cred cookie bearer curl mysql docker sqlcmd
    redis-cli identified :// -----begin 密码 密碼 口令 授权码 授權碼 钥 鑰 令牌
    phrase mnemonic seed 助记词""".split()
_ODD_WORD = r"(?a)[\w.~+/-]{19}|\w[!#$%&*?@^]\w|\d\w{0,20}!"


def spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each secret."""
    lowered = text.lower()
    if not any(hint in lowered for hint in _HINTS) and not re.search(_ODD_WORD, text):
        return []
    from tiermem.text import secret_names, secret_shapes

    return sorted([*secret_shapes.find(text), *secret_names.find(text)])


def mask(text: str) -> str:
    """The text with each secret replaced whole. Masking it again changes nothing."""
    return masked(text, spans(text))


def masked(text: str, places: list[tuple[int, int]]) -> str:
    """The places are in order, and may overlap."""
    pieces, position = [], 0
    for start, end in places:
        if start >= position and not text.startswith(MASK, start):
            pieces += [text[position:start], MASK]
            position = end
        elif start < position:
            position = max(position, end)
    return "".join([*pieces, text[position:]])


def is_secret_answer(question: str, answer: str) -> bool:
    """For one word that answers "What is the password?"."""
    lead = f"{question.strip()[-100:]}\n"
    is_one_word = len(answer) < 200 and " " not in answer and "\n" not in answer
    return is_one_word and (len(lead), len(lead + answer)) in spans(lead + answer)


def is_secret_field(name: str, value: str) -> bool:
    """For a value in a JSON object, whose name may say that it is a secret."""
    lead = f'"{name[-80:]}": "'
    return mask(lead + value[:200].replace('"', "'") + '"').startswith(lead + MASK + '"')
