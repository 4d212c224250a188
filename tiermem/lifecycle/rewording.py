"""What changes with a memory that is given a new text. Like `erasure`, it only makes a plan."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from tiermem.lifecycle import echoes, erasure
from tiermem.records import Memory
from tiermem.store.tables import Store
from tiermem.text import excision, phrases
from tiermem.text.sentences import sentences
from tiermem.text.terms import HAN, fold

_ALIKE = 0.6  # the share of characters that a corrected word or sentence has kept
_COMPARED = 100  # sentences, or changed words
_WORD = rf"[{HAN}]|[^\W_{HAN}]+"


def plan(store: Store, memory: Memory, content: str) -> erasure.Plan:
    """Plan a text change: erase its summaries, and retire the facts that it no longer states.

    If the change only fixes spelling, only those that contain an old spelling are affected.
    """
    misspelt = _misspelt(memory.content, content)

    def is_affected(made: Memory) -> bool:
        return misspelt is None or not misspelt.isdisjoint(re.findall(_WORD, fold(made.content)))

    derived = [
        m for m in erasure.made_from(store, memory.user, [], [memory.id])[0] if is_affected(m)
    ]
    outdated = [
        fact
        for fact in store.memories.by_sources([memory.id])
        if (fact.state, fact.scope) == ("active", memory.scope)
        and erasure.is_fact(fact)
        and is_affected(fact)
        and not erasure.was_rewritten(store, fact)
        and not erasure.still_says(content, fact)
        and not erasure.has_other_support(store, fact, [memory.id])
    ]
    return erasure.Plan(
        erased=derived,
        outdated=outdated,
        reworded=list(_without_echoes(store, memory, content)) if misspelt is None else (),
        void=[memory.id, *(made.id for made in derived)],
        resummarised=erasure.summarised(derived),
    )


def _is_like(first: str, second: str) -> bool:
    return SequenceMatcher(None, first[:500], second[:500], autojunk=False).ratio() >= _ALIKE


def _misspelt(old: str, new: str) -> set[str] | None:
    """The words that have been replaced by like ones. None if anything else has changed."""
    before, after = (re.findall(_WORD, fold(text)) for text in (old, new))
    if len(before) != len(after) or old == new:
        return None
    changed = {pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]}
    is_small = len(changed) <= _COMPARED and all(
        was.isalpha() and _is_like(was, now) and was not in now[1:] and now not in was[1:]
        for was, now in changed  # "able" and "unable" are two words
    )
    return {was for was, _ in changed} if is_small else None


def _without_echoes(store: Store, message: Memory, content: str) -> Iterator[tuple[Memory, str]]:
    """Its reply, less the echo of each sentence that was taken out, and not merely corrected."""
    before, after = (
        {said.strip() for said in sentences(text)} for text in (message.content, content)
    )
    added = sorted(after - before)[:_COMPARED]
    dropped = sorted(before - after)[:_COMPARED]
    removed = [said for said in dropped if not any(_is_like(said, other) for other in added)]
    for reply in echoes.replies(store, [message] if message.role == "user" else []):
        rest = reply.content
        for sentence in (said for said in removed if not excision.repeats(content, said)):
            rest = excision.without_echo(rest, sentence)
            own = phrases.codes(sentence) | phrases.names(sentence)
            own -= {place.phrase for place in phrases.among(content, own)}
            rest = phrases.without(rest, phrases.among(rest, own))
        if rest != reply.content:
            yield reply, rest
