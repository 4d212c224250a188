"""A summary without a model: the conversation's most informative sentences, as they were said."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from tiermem.records import Json
from tiermem.text.sentences import is_question, parts, sentences
from tiermem.text.terms import content_terms, is_chinese, is_word

_LONGEST = 400  # characters in one sentence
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
    """Takes objects with `who` and `content`. Each pick adds the most that is not yet covered."""
    lines = [
        (message["who"], piece.strip())
        for message in messages
        for sentence in sentences(message["content"])
        for piece in parts(sentence, _LONGEST)
        if piece.strip()
    ]
    words = [{t for t in content_terms(text) if is_word(t)} - _SMALL_TALK for _, text in lines]
    spread = Counter(word for found in words for word in found)
    worth = {word: 1 + math.log(min(count, 4)) for word, count in spread.items()}
    weights = [_weight(who, text) / (len(text.encode()) + 40) ** 0.5 for who, text in lines]
    chosen: list[int] = []
    for _ in range(min(12, max(5, len(lines) // 6))):
        gains = [weights[i] * sum(worth[w] for w in found) for i, found in enumerate(words)]
        best = max(range(len(lines)), key=gains.__getitem__)
        if gains[best] <= 0:
            break
        chosen.append(best)
        worth |= dict.fromkeys(words[best], 0.0)
    picked = [lines[i] for i in sorted(chosen or [0])]
    title = "摘录：" if is_chinese("".join(text for _, text in picked)) else "Extract:"
    return "\n".join([title, *(f"- {who}: {text}" for who, text in picked)])


def _weight(who: str, text: str) -> float:
    """People's statements about themselves last longer than questions and replies."""
    weight = 0.3 if is_question(text) else 1.0
    weight *= 0.6 if who == "assistant" else 1.0
    weight *= 0.5 if _ADDRESSES.search(text) else 1.0
    weight *= 1.5 if _PERSONAL.search(text) else 1.0
    return weight * (1.5 if _SPECIFIC.search(text) else 1.0)
