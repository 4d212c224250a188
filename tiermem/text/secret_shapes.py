"""Credentials that show by their own shape, or by their place in a URL, a header or a command."""

import re
from collections.abc import Iterator

# ASCII mode, so that a key right after a Chinese character still starts at a word boundary.
_TOKENS = r"""(?ax)
    -----BEGIN[A-Z0-9 ]{0,30}PRIVATE\ KEY[A-Z ]{0,10}-----
        (?: (?s:(?:(?!-----).){0,20000}+) -----END[A-Z0-9 ]{0,50}-----
          | (?:\s*+[A-Za-z0-9+/=]{16,}+)*+ )
  | (?<![A-Za-z0-9])(?:
        sk-(?=[\w.-]{0,200}(?:[A-Za-z0-9]{16}|\d[A-Za-z]{1,9}\d))(?=[\w.-]{16})[\w-]++
      | (?:[sr]k_(?:live|test)|whsec|shp(?:at|ss|ca)|dop_v1|lin_api|dckr_pat|glsa|sbp|ntn)_
            [\w-]{16,}+
      | (?:gh[pousr]|github_pat|hf|npm|gsk|r8)_(?=\w{0,100}[A-Z0-9]|[a-z]{20})\w{20,}+
      | (?:glpat|xox[abeprs]|xapp|xai|pplx|tvly|nvapi|pypi|GOCSPX|AGE-SECRET-KEY)-
            (?=[\w-]{0,100}[A-Z0-9])[\w-]{20,}+
      | (?:SG|ya29|hvs)\.(?=[\w-]{0,100}[A-Z0-9])[\w-]{20,}+
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b
      | (?:LTAI|AKID)[A-Za-z0-9]{16,}+
      | AIza[\w-]{35}
      | dapi[0-9a-f]{32}
      | [0-9a-f]{32}\.[A-Za-z0-9]{16}\b
      | (?:bot)?\d{8,10}:AA[\w-]{30,}+
      | [MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}+
      | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}+
    )(?:\.[\w-]++)*+
"""
# In these, the last group that took part is the secret.
_LITERAL = r"(?![$<{*%\[]|your|xxx|\.\.\.)"
_PLACES = (
    rf"://[^\s/:@]{{0,100}}:{_LITERAL}([^\s/]{{1,200}})@(?=[\w\[])",
    r"hooks\.slack\.com/services/([\w/]{20,})|discord(?:app)?\.com/api/webhooks/\d+/([\w-]{20,})",
    r"(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/([\w-]{20,})",
    r"authorization[\"']?\]? ?[:=] ?[\"']?(?:basic|bearer|token|bot|apikey|negotiate|ntlm) +"
    rf"{_LITERAL}(?!(?:token|header|auth|scheme|credential|and\b|or\b|is\b)[a-z]*\b)"
    r"([\w.~+/:-]{4,}+=*)",
    r"authorization[\"']?\]? ?[:=] ?[\"']?(?=[\w.~+/-]{0,100}\d)([\w.~+/-]{16,}+=*)(?! \w+=)",
    r"\bbearer (?=[\w.~+/-]{0,100}\d)([\w.~+/-]{16,}+=*)",
    rf"\bcookie: ?[\w.-]{{1,60}}={_LITERAL}([^\s;\"']{{8,}}+(?:; ?[\w.-]+=[^\s;\"']*+)*+)",
    rf"\bcurl\b[^\n]{{0,300}}? (?:-u|--user)[ =]?[\"']?[^\s:]{{0,100}}:{_LITERAL}([^\s\"']++)",
    rf"\bmysql\w*\b[^\n]{{0,200}}? (?-i:-p)[\"']?{_LITERAL}([^\s\"']++)",
    rf"\b(?:sshpass|docker login\b[^\n]{{0,100}}?) -p ?[\"']?{_LITERAL}([^\s\"']++)",
    rf"\bidentified (?:with \w+ )?by '{_LITERAL}([^'\n]{{1,200}})'",
    rf"<(?:password|passwd|secret|token|api_?key)>{_LITERAL}([^<\s]{{1,500}})</",
)


def find(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each."""
    for match in re.finditer(_TOKENS, text):
        yield match.span()
    for match in re.finditer("|".join(_PLACES), text, re.ASCII | re.IGNORECASE):
        yield match.span(match.lastindex or 0)
