"""A summary without a model: the conversation's most informative sentences, as they were said."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from tiermem.records import Json
from tiermem.text import cues
from tiermem.text.prose import is_denial, is_filler, prose_sentences
from tiermem.text.sentences import is_question, parts
from tiermem.text.terms import content_terms, is_chinese, is_word

_LONGEST = 400  # characters in one sentence
_PARTS = {
    "asked": ("Asked:", "问了："),
    "done": ("Done:", "做了："),
    "decided": ("Decided:", "决定："),
    "said": ("Said:", "说到："),
    "open": ("Left open:", "未完："),
}
_ORDER = re.compile(
    r"(?i)(?:please |now |ok,? )*(?:add|fix|write|make|run|update|create|remove|delete|change|move"
    r"|set"
    r"|implement|refactor|check|find|help|show|give|explain|build|rename|plan|book)\b|帮我|给我|请|把|[加写改修查跑]"
)
_DONE = re.compile(
    r"^(?:I(?:'ve| have)? )?(?:\w+ed|[Dd]one|[Ww]rote|[Rr]an|[Mm]ade|[Ss]et|[Bb]uilt)\b|已|[好完]了"
)
_PERSONAL = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b|我|用户|\b[Uu]ser\b")
_ADDRESSES = re.compile(r"(?i)\byou(?:r|'re)?\b|[你您]")
_SPECIFIC = re.compile(
    r"\d|(?<=[a-z] )[A-Z][a-z]+|决定|计划|喜欢|记住|需要|必须"
    r"|\b(?:decid|plan|prefer|remember|must|start|yesterday|tomorrow|last|next|ago)"
)
_SMALL_TALK = frozenset(
    content_terms(
        "hey hi hello thanks thank wow yeah yes yep ok okay sure great good cool awesome amazing "
        "nice really glad sounds totally definitely oh bye haha lol it's that's see talk soon "
        "你好 好的 谢谢 嗯 哈哈 再见 收到"
    )
)


def summarise(messages: Sequence[Json]) -> str:
    """Takes objects with `who`, `role` and `content`. Each pick adds most that is new."""
    lines = [
        (message["who"], piece.strip(), _part(message["role"], piece))
        for message in messages
        if not is_filler(message["content"])
        and not (message["role"] == "assistant" and is_denial(message["content"]))
        for sentence in prose_sentences(message["content"])
        for piece in parts(sentence, _LONGEST)
        if piece.strip()
    ] or [(messages[0]["who"], messages[0]["content"].strip().splitlines()[0][:80], "said")]
    words = [set(filter(is_word, content_terms(text))) - _SMALL_TALK for _, text, _ in lines]
    spread = Counter(word for found in words for word in found)
    worth = {word: 1 + math.log(min(count, 4)) for word, count in spread.items()}
    weights = [_weight(who, text) / (len(text.encode()) + 40) ** 0.5 for who, text, _ in lines]
    chosen: list[int] = []
    # One of each part first, and then the best of any.
    for part in [*_PARTS, *[None] * min(9, max(3, len(lines) // 8))]:
        among = [n for n, line in enumerate(lines) if part in (None, line[2]) and n not in chosen]
        gains = {n: weights[n] * sum(worth[word] for word in words[n]) for n in among}
        if any(gains.values()):
            chosen.append(best := max(gains, key=gains.__getitem__))
            worth |= dict.fromkeys(words[best], 0.0)
    picked = [lines[number] for number in sorted(chosen or [0])]
    chinese = is_chinese("".join(text for _, text, _ in picked))
    written = ["摘录：" if chinese else "Extract:"]
    for part, titles in _PARTS.items():
        if own := [f"- {who}: {text}" for who, text, found in picked if found == part]:
            written += [titles[chinese], *own]
    return "\n".join(written)


def _part(role: str, sentence: str) -> str:
    if is_question(sentence):
        return "asked" if role == "user" else "said"
    if cues.has("open", sentence):
        return "open"
    if role == "user":
        return (
            "decided"
            if cues.has("decided", sentence)
            else "asked"
            if _ORDER.match(sentence)
            else "said"
        )
    return "done" if _DONE.search(sentence) else "said"


def _weight(who: str, text: str) -> float:
    """People's statements about themselves last longer than questions and replies."""
    weight = 0.3 if is_question(text) else 1.0
    weight *= 0.6 if who == "assistant" else 1.0
    weight *= 0.5 if _ADDRESSES.search(text) else 1.0
    weight *= 1.5 if _PERSONAL.search(text) else 1.0
    return weight * (1.5 if _SPECIFIC.search(text) else 1.0)
