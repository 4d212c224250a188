"""What a message says in words, apart from its code, logs and pasted matter."""

import re

from tiermem import lexicon
from tiermem.text.sentences import sentences
from tiermem.text.terms import content_terms, fold, is_word, terms

_FENCED = re.compile(r"(?s)(```|~~~|\"\"\").*?(?:\1|\Z)")
_NOT_PROSE = re.compile(
    r"\s*+(?:[>|│$#/]{1,3}(?: |$)|at \S.*?[:(]\d|File \"|Traceback |Caused by"
    r"|[\w.]+(?:Error|Exception)\b:"
    r"|\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d|(?:INFO|WARN|ERROR|DEBUG|FAIL|panic:|npm ERR)\b"
    r"|(?:def|class|import|const|let|func|return) .*[=(:;]|[-=*_|: ]{3,}+$)|.*[;{}]\s*+$"
    r"| {4,}+[^\s*\d-]|\t"
)
_MARKUP = re.compile(r"^\s*+(?:#{1,6}|[-*+•]|\d{1,2}[.)、]) +|\*\*")
_FILLER = frozenset(terms(lexicon.words("filler")))


def prose(text: str) -> str:
    """Its lines of ordinary writing, without Markdown's marks."""
    if "\n" in text or "`" in text:
        text = _FENCED.sub("\n", text)
    lines = (_MARKUP.sub("", line) for line in text.splitlines() if not _NOT_PROSE.match(line))
    return "\n".join(line.strip() for line in lines if line.strip())


def prose_sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in sentences(prose(text)) if sentence.strip()]


def shortened(text: str, size: int) -> str:
    """Truncate to `size` bytes, plus an ellipsis.

    The same number of bytes is about the same number of tokens in English and in Chinese.
    """
    data = text.encode()
    return text if len(data) <= size else data[:size].decode(errors="ignore").rstrip() + "…"


def is_filler(text: str) -> bool:
    """Whether it only greets, agrees or urges on, as "ok", "go ahead" and 你好 do."""
    if len(text) > 80:
        return False
    said = content_terms(lexicon.pattern("filler").sub(" ", fold(text)))
    if any(is_word(term) and term not in _FILLER for term in said):
        return False
    return len(said) < 6 and sum(not is_word(term) for term in said) <= 1


def is_denial(reply: str) -> bool:
    """Whether an assistant's reply opens by saying that it does not know."""
    return len(reply) < 700 and lexicon.has("denial", reply[:200])
