"""A summary without a model: the conversation's most informative sentences, as they were said."""

import math
from collections import Counter
from collections.abc import Sequence

from tiermem import lexicon
from tiermem.records import Json
from tiermem.text.prose import is_denial, is_filler, prose_sentences
from tiermem.text.sentences import is_question, parts
from tiermem.text.terms import content_terms, is_word

_LONGEST = 400  # characters in one sentence
_PARTS = ("asked", "done", "decided", "said", "open")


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
    words = [set(filter(is_word, content_terms(text))) for _, text, _ in lines]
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
    wording = lexicon.of_text("".join(text for _, text, _ in picked))["summary"]
    written = [wording["heading"]]
    for part in _PARTS:
        if own := [f"- {who}: {text}" for who, text, found in picked if found == part]:
            written += [wording["titles"][part], *own]
    return "\n".join(written)


def _part(role: str, sentence: str) -> str:
    if is_question(sentence):
        return "asked" if role == "user" else "said"
    if lexicon.has("open", sentence):
        return "open"
    if role != "user":
        return "done" if lexicon.has("done", sentence) else "said"
    if lexicon.has("decided", sentence):
        return "decided"
    return "asked" if lexicon.has("order", sentence) else "said"


def _weight(who: str, text: str) -> float:
    """People's statements about themselves last longer than questions and replies."""
    weight = 0.3 if is_question(text) else 1.0
    if who == "assistant":
        return 0.6 * weight
    return 1.5 * weight if lexicon.has("first_person", text) else weight
