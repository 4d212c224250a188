"""What a message says in words, apart from its code, logs and pasted matter."""

import re

from tiermem.text.sentences import sentences
from tiermem.text.terms import each_content_term, fold, is_word, terms

_FENCED = re.compile(r"(?s)(```|~~~|\"\"\").*?(?:\1|\Z)")
_NOT_PROSE = re.compile(
    r"\s*(?:[>|│$#/]{1,3}(?: |$)|at \S+.*[:(]\d+|File \"|Traceback |Caused by|[\w.]+(?:Error"
    r"|Exception)\b:"
    r"|\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d|(?:INFO|WARN|ERROR|DEBUG|FAIL|panic:|npm ERR)\b"
    r"|(?:def|class|import|const|let|func|return) .*[=(:;]|[-=*_|: ]{3,}$)|.*[;{}]\s*$"
    r"| {4,}[^\s*\d-]|\t"
)
_MARKUP = re.compile(r"(?m)^\s*(?:#{1,6}|[-*+•]|\d{1,2}[.)、]) +|\*\*")
_FILLER = frozenset(
    terms(
        """ok okay k yes yeah yep yup nope sure fine good great nice cool perfect awesome thanks
        thank thx ty cheers hi hello hey morning evening night bye go ahead continue proceed keep
        going carry done right correct exactly agreed sounds looks lgtm works worked got noted
        understood welcome glad help anything else try again fix let's it's that's one next now
        today lol haha hmm oh ah wow sorry alright lovely brilliant much lot see later retry undo
        first second"""
    )
)
_HAN_FILLER = re.compile(
    "你好|您好|早上好|晚上好|下午好|晚安|早安|在吗|谢谢|多谢|感谢|辛苦|好的|可以|没问题|继续|接着|收到|明白"
    "|知道|不错|不客气|再见|拜拜|就这样|先这样|开始|[好行嗯哦哈对早啦嘞滴呗改做来去]"
)
_DENIAL = re.compile(
    r"\b(?:i|we) (?:do not|don't|didn't|can't|cannot|couldn't|could not|have no|haven't"
    r"|am not able to"
    r"|'m not able to|was unable to)(?: \w+){0,3} (?:record|memory|information|info|recall|remember"
    r"|know"
    r"|access|details|anything|mention|notes?)\b|\bno (?:record|memory|information) (?:of|about"
    r"|on)\b|\byou (?:haven't|have not|didn't|never) (?:told|tell|mention|share)"
    r"|\bnothing (?:is )?(?:stored|saved)"
    r"|\bi (?:don't|do not) have (?:your|that)\b|\bi can(?:'t|not) find (?:your|any)\b"
    r"|没有?[^。，]{0,16}(?:记录|记忆|印象)|我?不(?:记得|知道|清楚)你|你还?(?:没有?|从未)(?:跟我|和我)?(?:告诉|提|说)"
)


def prose(text: str) -> str:
    """Its lines of ordinary writing, without Markdown's marks."""
    if "\n" in text or "`" in text:
        text = _FENCED.sub("\n", text)
    lines = (_MARKUP.sub("", line) for line in text.splitlines() if not _NOT_PROSE.match(line))
    return "\n".join(line.strip() for line in lines if line.strip())


def prose_sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in sentences(prose(text)) if sentence.strip()]


def is_filler(text: str) -> bool:
    """Whether it only greets, agrees or urges on, as "ok", "go ahead" and 你好 do."""
    if len(text) > 80:
        return False
    said = set()
    for term in each_content_term(_HAN_FILLER.sub(" ", fold(text))):
        if is_word(term) and term not in _FILLER:
            return False
        said.add(term)
    return len(said) < 6 and sum(not is_word(term) for term in said) <= 1


def is_denial(reply: str) -> bool:
    """Whether an assistant's reply opens by saying that it does not know."""
    return len(reply) < 700 and _DENIAL.search(fold(reply[:200])) is not None
