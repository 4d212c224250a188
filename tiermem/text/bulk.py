"""Cutting a huge paste down to size, and keeping what was typed before, within and after it."""

import re
from collections import Counter
from itertools import islice

from tiermem.text.prose import prose

_END = 50_000  # characters that are kept of the start, of the middle, and of the end
_LINES = 400_000  # that are looked at in the middle
_LINE = re.compile(r"(?m)^.{4,2000}$")
_DIGITS = str.maketrans("123456789", "0" * 9)


def shortened(text: str) -> str:
    """Keep the start, the end and any typed lines between, with a marker for what was cut."""
    head_end = text.rfind("\n", _END // 2, _END) + 1 or _END
    tail_start = text.find("\n", -_END, -_END // 2) + 1 or len(text) - _END
    typed = _typed_lines(text, head_end, tail_start)
    note = f"[{tail_start - head_end - len(typed):,} characters of a paste left out]"
    return "\n".join(filter(None, [text[:head_end].rstrip(), note, typed, text[tail_start:]]))


def _typed_lines(text: str, start: int, end: int) -> str:
    """Pick out the lines that were probably typed by hand.

    The lines of a log or a table start alike, so a line with a unique start counts as typed.
    """
    lines = [match[0] for match in islice(_LINE.finditer(text, start, end), _LINES)]
    openings = [line[:8].translate(_DIGITS) for line in lines]
    counts = Counter(openings)
    unusual = (line for line, opening in zip(lines, openings, strict=True) if counts[opening] == 1)
    has_words = (line for line in unusual if " " in line.strip() or not line.isascii())
    return prose("\n".join(islice(has_words, 2000)))[:_END]
