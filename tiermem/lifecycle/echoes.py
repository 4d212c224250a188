"""Finding copies of forgotten text, in replies that repeat it and in other memories."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import islice

from tiermem.records import Filter, Memory, Scope
from tiermem.store.tables import Store
from tiermem.text import excision, phrases
from tiermem.text.sentences import is_question, sentences
from tiermem.text.terms import content_terms, is_word

_SEARCHED = 200  # keyword matches that are read for one text
_RAREST = 20  # words
_READ = 20_000  # characters of a text
_NAMED = 30  # for each forgotten memory, at most this many remaining copies are reported
_SENTENCES = 50  # of a forgotten text, that are compared with its reply one by one


def matching(store: Store, scope: Scope, wanted: Filter, text: str) -> list[Memory]:
    """The best matches of the text's rarest words."""
    counts = store.keywords.counts(scope.user, content_terms(text[:_READ])[:200])
    rarest = sorted(filter(counts.get, counts), key=counts.__getitem__)[:_RAREST]
    weights = dict.fromkeys(rarest, 1.0)
    return store.memories.by_seqs(store.keywords.matching(scope, wanted, weights, _SEARCHED))


def _sharing_words(store: Store, prompts: Sequence[Memory], words: str) -> list[Memory]:
    """The messages of the prompts' session, in any version, that share the most terms with `words`.

    Does not use keyword search, which would scan all other sessions too.
    """
    first = prompts[0]
    seqs = store.messages.all_versions(first.scope, first.session)
    wanted, held = set(content_terms(words[:_READ])), store.keywords.of(first.user, seqs)
    shared = {seq: len(wanted.intersection(terms)) for seq, terms in held.items()}
    best = sorted(filter(shared.get, shared), key=shared.__getitem__, reverse=True)
    return store.memories.by_seqs(best[: _SEARCHED + len(prompts)])


def replies(store: Store, messages: Sequence[Memory]) -> list[Memory]:
    around = store.messages.neighbours([message.seq for message in messages])
    following = store.memories.by_seqs([row[2] for row in around.values() if row[2]])
    return [message for message in following if message.role == "assistant"]


def in_session(
    store: Store, prompts: Sequence[Memory], words: str, changed: dict[int, str]
) -> Iterator[tuple[Memory, str, set[str]]]:
    """Find the replies that repeat `words`, which are being removed from these prompts.

    The prompts are all from one session. Yields each reply, its remaining text, and the phrases
    that must not appear in it. `changed` maps the seq of each trimmed message to its new text,
    which may be empty.

    A prompt's direct reply loses every repetition; later replies lose only quotations, numbers and
    codes. Phrases that another message introduced to the session are kept.
    """
    first, direct = prompts[0], replies(store, prompts)
    found = {m.seq: m for m in direct + _sharing_words(store, prompts, words)}
    left = [m._replace(content=changed.get(seq, m.content)) for seq, m in found.items() if m.role]
    later = [m for m in left if m.content and m.role == "assistant" and _is_after(m, first)]
    if not later:
        return
    statements = [said for said in sentences(words[:_READ]) if not is_question(said)]
    exact = phrases.runs("".join(statements)) | phrases.codes(words[:_READ])
    hidden = exact | phrases.names(words[:_READ])
    for other in (
        message for message in left if message not in later and message.state == "active"
    ):
        hidden -= {place.phrase for place in phrases.among(other.content[:_READ], hidden)}
    for reply in later:
        rest, is_direct = reply.content, found[reply.seq] in direct or reply.state != "active"
        for statement in statements[:_SENTENCES] if is_direct else ():
            rest = excision.without_echo(rest, statement)
        rest = phrases.without(rest, phrases.among(rest, hidden if is_direct else hidden & exact))
        if rest != reply.content:
            yield found[reply.seq], rest, hidden


def still_on_it(store: Store, prompt: Memory) -> list[Memory]:
    """Its reply, if that has any of its words."""
    words = set(filter(is_word, excision.telling_terms(prompt.content[:_READ])))
    found = replies(store, [prompt]) if prompt.role else []
    return [reply for reply in found if words.intersection(content_terms(reply.content[:_READ]))]


def _is_after(message: Memory, other: Memory) -> bool:
    """Whether `message` comes after `other` in the conversation.

    An old version with the same timestamp counts as later, since editing `other` may have given
    that a higher seq.
    """
    is_earlier_version = message.state != "active" and message.at == other.at
    return is_earlier_version or (message.at, message.seq) > (other.at, other.seq)


def elsewhere(store: Store, forgotten: Sequence[Memory], gone: Collection[int]) -> Iterator[Memory]:
    """The owner's current memories that quote one of these, or have its numbers, codes or names."""
    searches = []  # the phrases of each, and the memories that may have them
    for memory in forgotten:
        text = memory.content[:2000]
        found = matching(store, memory.scope, Filter(shared=False), text)
        if others := [other for other in found if other.seq not in gone]:
            searches.append(
                (phrases.runs(text) | phrases.codes(text) | phrases.names(text), others)
            )
    find = phrases.finder({phrase for known, _ in searches for phrase in known})

    @cache  # the searches for one topic return many of the same memories
    def phrases_in(text: str) -> set[str]:
        return {place.phrase for place in find(text[:_READ])}

    for known, others in searches:
        yield from islice((other for other in others if known & phrases_in(other.content)), _NAMED)
