"""Credentials that show by their own shape, or by their place in a URL, a header or a command."""

import json
import os
import re
from collections.abc import Iterator
from functools import cache

from tiermem.system import files

# Beside gitleaks' shapes: those that it lacks, or knows only at one length or near a name.
_TOKENS = r"""(?x:
    sk-(?=[\w.-]{0,200}(?:[A-Za-z0-9]{16}|\d[A-Za-z]{1,9}\d))[\w-]{8}(?=[\w.-]{8})
  | (?:whsec|dckr_pat|sbp|ntn)_[\w-]{16}
  | (?:gh[pousr]|github_pat|hf|npm|gsk|r8)_(?=\w{0,100}[A-Z0-9])\w{20}
  | (?:xox[abeprs]-|xai-|tvly-|nvapi-|GOCSPX-|SG\.|ya29\.|hvs\.)(?=[\w-]{0,100}[A-Z0-9])[\w-]{20}
  | (?:LTAI|AKID)[A-Za-z0-9]{16}
  | [0-9a-f]{32}\.[A-Za-z0-9]{16}\b
  | (?:bot)?\d{8,10}:AA[\w-]{30}
  | [MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27}
  | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8}
)"""
_PRIVATE_KEY = r"""(?x)
    -----BEGIN[A-Z0-9 ]{0,30}PRIVATE\ KEY[A-Z ]{0,10}-----
    (?: (?s:(?:(?!-----).){0,20000}+) -----END[A-Z0-9 ]{0,50}-----
      | (?:\s*+[A-Za-z0-9+/=]{16,}+)*+ )
"""

# Pairs of (substring, pattern). The pattern is tried only if the text contains the substring.
# The last group that matched is the secret.
_LITERAL = r"(?![$<{*%\[]|your|xxx|password\b|pass@|[^!-~]|\.\.\.)"
_PLACES = (
    ("://", rf"://[^\s/:@]{{0,100}}:{_LITERAL}([^\s/]{{1,200}})@(?=[\w\[])"),
    (
        "hooks",
        r"hooks\.slack\.com/services/([\w/]{20,})|discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})",
    ),
    ("/bot/", r"(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/([\w-]{20,})"),
    (
        "authorization",
        r"authorization[\"']?\]? ?[:=] ?[\"']?(?:basic|bearer|token|bot|apikey|negotiate|ntlm) +"
        rf"{_LITERAL}(?!(?:token|header|auth|scheme|credential|and\b|or\b|is\b)[a-z]*\b)"
        r"([\w.~+/:-]{4,}+=*)",
    ),
    (
        "authorization",
        r"authorization[\"']?\]? ?[:=] ?[\"']?(?=[\w.~+/-]{0,100}\d)([\w.~+/-]{16,}+=*)(?! \w+=)",
    ),
    ("bearer", r"\bbearer (?=[\w.~+/-]{0,100}\d)([\w.~+/-]{16,}+=*)"),
    (
        "cookie",
        rf"\bcookie: ?(?:[\w.-]{{1,60}}=[^\s;]{{0,7}}; ?){{0,9}}[\w.-]{{1,60}}={_LITERAL}"
        r"([^\s;\"']{8,}+(?:; ?[\w.-]+=[^\s;\"']*+)*+)",
    ),
    (
        "curl",
        rf"\bcurl\b[^\n]{{0,300}}? (?:-u|--user)[ =]?[\"']?[^\s:]{{0,100}}:{_LITERAL}([^\s\"']++)",
    ),
    ("mysql", rf"\bmysql\w*\b[^\n]{{0,200}}? (?-i:-p)[\"']?{_LITERAL}([^\s\"']++)"),
    (
        " -",
        rf"\b(?:redis-cli\b[^\n]{{0,100}}? -a|sqlcmd\b[^\n]{{0,100}}? (?-i:-P)) "
        rf"[\"']?{_LITERAL}([^\s\"']++)",
    ),
    ("@tcp", rf"\w:{_LITERAL}([^\s:@/]{{1,200}})@tcp\("),
    (" -p", rf"\b(?:sshpass|docker login\b[^\n]{{0,100}}?) -p ?[\"']?{_LITERAL}([^\s\"']++)"),
    ("identified", rf"\bidentified (?:with \w+ )?by '{_LITERAL}([^'\n]{{1,200}})'"),
    ("</", rf"<(?:password|passwd|secret|token|api_?key)>{_LITERAL}([^<\s]{{1,500}})</"),
)


@cache
def _shapes() -> list[tuple[str, str]]:
    """Each pattern with a word that a text must have for it. Only then is it compiled."""
    card = json.loads(files.read_text(os.path.join(os.path.dirname(__file__), "token_shapes.json")))
    return [(word, s["pattern"]) for s in card["shapes"].values() for word in s["keywords"]]


def token_pattern(shape: str) -> str:
    """A token goes on to the end of its word. It may stand right after a Chinese character."""
    return rf"(?a)(?<![A-Za-z0-9])(?:{shape})[\w-]*+(?:\.[\w-]++)*+"


def find(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each."""
    long_words = " ".join(re.findall(r"(?a)[\w.~+/:=|-]{18,}", text)).lower()
    shapes = [_TOKENS, *(s for word, s in _shapes() if word in long_words)] if long_words else []
    for shape in dict.fromkeys(shapes):
        for match in re.finditer(token_pattern(shape), text):
            if len(set(match[0][-12:])) > 1:  # and not xxxxxxxx
                yield match.span()
    for match in re.finditer(_PRIVATE_KEY, text) if "-----BEGIN" in text else ():
        yield match.span()
    lowered = text.lower()
    for place in (pattern for piece, pattern in _PLACES if piece in lowered):
        for match in re.finditer(place, text, re.ASCII | re.IGNORECASE):
            yield match.span(match.lastindex or 0)
