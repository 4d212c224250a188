"""Masking credentials that have a recognisable shape."""

import re

MASK = "[secret removed]"

# ASCII mode, so that a key right after a Chinese character still starts at a word boundary.
_SHAPES = r"""(?ax)
    -----BEGIN[A-Z0-9 ]{0,30}PRIVATE\ KEY[A-Z ]{0,10}-----
        (?: (?s:(?:(?!-----).){0,20000}+) -----END[A-Z0-9 ]{0,50}-----
          | (?:\s*+[A-Za-z0-9+/=]{16,}+)*+ )
  | (?<![A-Za-z0-9])(?:
        sk-(?=[\w-]{0,200}[A-Z0-9]|[\w-]{0,20}[a-z]{20})[\w-]{16,}
      | [sr]k_(?:live|test)_\w{16,}
      | (?:gh[pousr]|github_pat|hf|npm|gsk)_(?=\w{0,100}[A-Z0-9]|[a-z]{20})\w{20,}
      | (?:glpat|xox[abeprs]|xai)-(?=[\w-]{0,100}[A-Z0-9])[\w-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b
      | AIza[\w-]{35}
      | [0-9a-f]{32}\.[A-Za-z0-9]{16}\b
      | (?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}
    )
  | (?<=Bearer\ )(?=[\w.~+/-]{0,100}\d)[\w.~+/-]{20,}=*
"""
_ASSIGNED = (
    r"(?ai)((?:secret|token|password|passwd|api_?key|access_key)(?:_\w{1,30})?[\"']? ?[=:] ?[\"']?)"
    r"(?=[\w+/=.~-]{0,100}\d)[\w+/=.~-]{19,}"
)
_URL_PASSWORD = r"(://[^\s/:@]{0,100}:)(?![$<{*])[^\s/@]{1,200}(?=@)"


def mask(text: str) -> str:
    # Every shape holds a run of 19 such characters. Most texts have none, which spares an `add`
    # the time to compile the long pattern.
    if "-----BEGIN" in text or re.search(r"(?a)[\w.~+/-]{19}", text):
        text = re.sub(_ASSIGNED, rf"\1{MASK}", re.sub(_SHAPES, MASK, text))
    return re.sub(_URL_PASSWORD, rf"\1{MASK}", text) if "://" in text else text
