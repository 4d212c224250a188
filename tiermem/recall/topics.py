"""All that is on a topic, for forgetting it.

A search wants the few best matches. This wants every one, with the turns that carry on about it
without naming it. So it takes whole threads: the runs of a conversation that stay on one subject.
"""

from collections.abc import Iterator

from tiermem.graph.extraction import extract, is_used_as_name
from tiermem.recall.features import Matches
from tiermem.recall.retrieve import Pool
from tiermem.recall.threads import Threads
from tiermem.records import Filter, Memory, Scope
from tiermem.store.database import pages
from tiermem.store.tables import Store
from tiermem.text.dictionary import part_of_speech
from tiermem.text.people import names
from tiermem.text.terms import content_terms, fold, is_pair, is_word

NEAREST = 50
_LIKELY, _WITH_NAME, _DOUBTFUL = 0.0, -3.5, -4.5  # the log-odds that a memory answers the topic
_BEHIND = 1.5  # a name match may trail the best logit by this; further back is another topic
_MOST_DOUBTFUL = 5  # threads


def find(
    store: Store, scope: Scope, wanted: Filter, pool: Pool
) -> tuple[list[Memory], list[Memory]]:
    """The memories that are on it, and those that may be. Each list is oldest first."""

    def admitted(seqs: set[int]) -> list[Memory]:
        return sorted(store.memories.among(scope, wanted, list(seqs)), key=lambda m: (m.at, m.seq))

    threads, its_names, ranked = Threads(store, pool.meaning), _names(pool), _ranked(pool)
    named = [*pool.echoes, *_with_all_words(store, scope, wanted, pool)]
    other_senses: list[Memory] = []
    for name in _words_as_names(pool.query.text, named):
        other_senses += [m for m in named if content_terms(name)]
        named = [memory for memory in named if is_used_as_name(name, memory.content)]
        # In a reply, "Will" may just be "Will do." So a reply counts only if its thread does, or if
        # the name occurs inside a sentence.
        unsure = [m for m in named if m.role == "assistant" and name not in names(m.content[:2000])]
        other_senses, named = other_senses + unsure, [m for m in named if m not in unsure]
        ranked = [pair for pair in ranked if name != pool.query.text.title()]
    # A reply or a summary may name it in passing, and so brings no thread along.
    own = (threads.of(m) for m in named if m.role != "assistant" and m.kind != "summary")
    found, doubtful = list({thread[0].seq: thread for thread in own}.values()), []
    for logit, memory in ranked:
        thread = threads.of(memory)
        if thread in found or thread in doubtful:
            continue
        has_name = any(name in fold(m.content) for m in thread for name in its_names)
        is_near_best = logit > max(_WITH_NAME, ranked[0][0] - _BEHIND)
        if logit > _LIKELY or (has_name and is_near_best):
            found.append(thread)
        else:
            doubtful.append(thread)
    said = [memory for thread in found for memory in thread]
    chosen = {m.seq for m in [*named, *said, *_recitals(pool, said, its_names)]}
    following = [threads.beside(thread, later=True) for thread in found[:_MOST_DOUBTFUL]]
    maybe = {m.seq for thread in doubtful[:_MOST_DOUBTFUL] + following for m in thread}
    maybe.update(memory.seq for memory in other_senses[-NEAREST:])
    return admitted(chosen), admitted(maybe - chosen)


def _ranked(pool: Pool) -> list[tuple[float, Memory]]:
    """The candidates that may answer the topic, with their log-odds. The best is first."""
    if not pool.candidates:
        return []
    matches = Matches(pool)
    pairs = zip(matches.answers.tolist(), matches.memories, strict=True)
    possible = [(logit, m) for logit, m in pairs if logit > _DOUBTFUL and m.kind != "summary"]
    return sorted(possible, key=lambda pair: -pair[0])


def _names(pool: Pool) -> set[str]:
    """The names in the topic. People type "marek" for Marek, so the candidates' spelling counts."""
    concepts = extract(f"on {pool.query.text}")  # so that its first word begins no sentence
    texts = (c.memory.content[:1000].encode("ascii", "ignore").decode() for c in pool.candidates)
    spelled = {name.lower() for text in texts for name in names(text)}
    typed = spelled.intersection(fold(pool.query.text).split())
    return typed | {concept.concept for concept in concepts if concept.kind != "term"}


def _words_as_names(topic: str, having_it: list[Memory]) -> Iterator[str]:
    """The topic's names that are common words too, such as Will and Mark."""
    words = topic.split() if content_terms(topic) else topic.title().split()
    for word in (word for word in words if word.istitle() and part_of_speech(word)):
        is_spelled_so = any(word in names(memory.content[:2000]) for memory in having_it)
        if is_spelled_so or not content_terms(topic):
            yield word


def _recitals(pool: Pool, found: list[Memory], its_names: set[str]) -> Iterator[Memory]:
    """Replies on other matters that repeat the user's rare words on this one."""
    said = " ".join(m.content[:1000] for m in found[:200] if m.role != "assistant")
    name_terms = set(content_terms(" ".join(its_names)))
    words = set(filter(is_word, content_terms(said))) - name_terms
    pool.count(words)
    rare = {word for word in words if pool.counts[word] <= 4 + pool.total / 200}
    pool.add(pool.matching(dict.fromkeys(sorted(rare), 1.0), NEAREST))
    for reply in (c for c in pool.candidates if c.memory.role == "assistant"):
        if len(rare & reply.terms.keys()) >= (2 if name_terms & reply.terms.keys() else 4):
            yield reply.memory


def _with_all_words(store: Store, scope: Scope, wanted: Filter, pool: Pool) -> Iterator[Memory]:
    """Every memory that has all of the query's words, with no limit.

    Chinese bigrams that no memory has are ignored, as they are seldom words.
    """
    words = {term for term in pool.query.weights if pool.counts[term] or not is_pair(term)}
    if not words or (any(map(is_pair, pool.query.weights)) and not any(map(is_pair, words))):
        return
    rarest = {min(words, key=pool.counts.__getitem__): 1.0}
    for seqs in pages(store.keywords.matching(scope, wanted, rarest, 2**31)):
        held = store.keywords.of(scope.user, seqs)
        yield from store.memories.by_seqs([seq for seq in seqs if words <= set(held[seq])])
