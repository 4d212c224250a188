"""The one search path."""

from collections.abc import Sequence

import numpy as np

from tiermem import lexicon
from tiermem.lifecycle.sameness import identity
from tiermem.recall import dating, explain, features, gate, rank
from tiermem.recall.features import Matches, Table
from tiermem.recall.passages import excerpt
from tiermem.recall.query import as_query, parse, with_referent
from tiermem.recall.rarity import Rarity
from tiermem.recall.replacements import annotated, successors
from tiermem.recall.request import NOTE, PROMPT, SEARCH, Search, SearchCall, decided
from tiermem.recall.retrieve import EmbedQuery, Pool
from tiermem.records import BY_MODEL, STATEMENT, Memory
from tiermem.store.tables import Store
from tiermem.text import times
from tiermem.text.excision import telling_terms
from tiermem.text.people import names, relations
from tiermem.text.sentences import question_share
from tiermem.text.terms import content_terms, is_pair, terms

_POOL, _POOL_FOR_FEW = 64, 48  # candidates by meaning, and half as many by keywords
_FEW = 3  # results
_WITH_NEIGHBOURS = 20
_JUST_NOW = 600.0  # seconds
_ALIKE = 0.75  # a similarity of two memories
_AS_SHORT = 1.7  # show the message instead of a note copied from it, up to this length ratio
_SHORT_ANSWER = 80  # characters


def search(store: Store, rarity: Rarity, call: SearchCall, embed_query: EmbedQuery) -> list[Memory]:
    """The results in order. If they are to be explained, the dropped candidates follow them."""
    request = call.search
    # 1. Retrieve candidates, by meaning and by keywords. A bare date lists its days.
    pool = retrieve(store, rarity, call, embed_query)
    if pool.query.only_time and (listed := _from_named_days(store, pool, call)):
        return [decided(m, True, "of the days named") if request.explain else m for m in listed]
    ranked: list[Memory] = []
    results: list[Memory] = []
    if pool.candidates:
        # 2. Measure and rank them.
        matches, table = measure(pool, call)
        # 3. The gate says which are worth showing.
        ranked = _with_relevance(matches, table, call)
        ranked = dating.for_days(ranked, pool.query, times.local(call.now).date())
        results = _distinct([m for m in ranked if (m.relevance or 0) >= request.min_relevance])
        # 4. Add each result's companions: what has replaced it, and the short answer to it.
        results = _with_companions(store, matches, call, results[: request.top_k], ranked)
    if not call.admits:
        results = _with_echoes(results, pool, call)
    results = _with_excerpts(results[: request.top_k], pool)
    # 5. Attach successors to replaced results. In a context block, skip those that are results.
    if call.admits:
        later = successors(store, call.scope, request.wanted, results)
        shown = {memory.seq for memory in results}
        results = [
            memory._replace(later=tuple(m for m in later.get(memory.seq, ()) if m.seq not in shown))
            for memory in results
        ]
    else:
        results = annotated(store, call.scope, results, request.wanted)
    return _explained(results, ranked, request) if request.explain else results


def retrieve(store: Store, rarity: Rarity, call: SearchCall, embed_query: EmbedQuery) -> Pool:
    request = call.search
    query = parse(with_referent(request.text, call.recent), times.local(call.now).date())
    pool = Pool(store, rarity, call.scope, request, query, call.admits)
    pool.said.update(*store.keywords.of(call.scope.user, [m.seq for m in call.recent]).values())
    size = _POOL_FOR_FEW if request.top_k <= _FEW else max(_POOL, 2 * request.top_k)
    pool.gather(size, embed_query)
    return pool


def measure(pool: Pool, call: SearchCall) -> tuple[Matches, Table]:
    """Widen a pool that is not empty by what lies around its best matches, and score it."""
    first = Matches(pool)
    leads = features.links(first)
    seeds = first.best(min(_WITH_NEIGHBOURS, 2 * call.search.top_k))
    pool.add(seq for seed, _ in seeds for seq in seed.neighbours)
    # What tells of a change to an answer may share nothing with the query: "we dropped Stripe".
    stated = [seed.memory for seed, _ in seeds[:_FEW] if _is_short_statement(seed.memory)]
    pool.count(named := terms(" ".join(name for m in stated for name in names(m.content))))
    pool.add(pool.matching(dict.fromkeys(named, 1.0), _FEW) if named else ())
    matches = Matches(pool)
    table = features.for_ranking(matches, leads, call.now)
    table["score"] = rank.scores(table)
    return matches, table | features.for_gate(matches, table)


def _with_relevance(matches: Matches, table: Table, call: SearchCall) -> list[Memory]:
    """In the order of their scores.

    A search always returns a memory that has all of its words. If it returns a message, it returns
    the best-ranked candidate too, as a message passes partly on the strength of that one.

    If a prompt asks a question and one old message passes the prompt's gate, then all messages that
    no note has overtaken go by the search's gate, as the answer may be in the one after it.
    """
    mode, is_message = call.mode, table["is_fact"] == 0
    levels, modes = gate.relevances(table, mode), np.full(len(is_message), mode)
    is_asking = mode == PROMPT and matches.pool.query.is_question
    if is_asking and any(levels[is_message] >= gate.PASS):
        is_current = is_message & (table["overtaken"] == 0)
        levels = np.where(is_current, gate.relevances(table, SEARCH), levels)
        modes[is_current] = SEARCH
    if mode == PROMPT:
        as_note = gate.relevances(table, NOTE) * table["is_note"]
        levels, modes = np.maximum(levels, as_note), np.where(as_note > levels, NOTE, modes)
    else:
        is_best = (table["score"] == table["score"].max()) * any(levels[is_message] >= gate.PASS)
        levels = np.maximum(levels, gate.PASS * np.maximum(table["has_all_words"], is_best))
    ranked = []
    for row in np.argsort(-table["score"], kind="stable"):
        signals = explain.signals(table, modes[row], row) if call.search.explain else None
        level = int(1000 * levels[row] + 1e-6) / 1000
        ranked.append(matches.memories[row]._replace(relevance=level, explanation=signals))
    return ranked


def _distinct(ranked: Sequence[Memory]) -> list[Memory]:
    """Of a message and a note made from it, the better ranked is kept.

    A note that only copies most of its message is shown as that message.
    """
    messages = {memory.id: memory for memory in ranked if memory.is_message}
    found: dict[str, Memory] = {}
    noted: set[str] = set()
    for memory in ranked:
        sources = [messages[id] for id in memory.sources if id in messages]
        if sources and memory.metadata.get("method") == "extractive":
            continue
        for message in (source for source in sources if memory.content in source.content):
            if message.id in found or len(message.content) < _AS_SHORT * len(memory.content):
                memory = message._replace(relevance=memory.relevance)
        if memory.id not in noted:
            found.setdefault(memory.id, memory)
        noted.update(memory.sources if memory.kind != "summary" else ())
    return list(found.values())


def _with_companions(
    store: Store, matches: Matches, call: SearchCall, results: list[Memory], ranked: list[Memory]
) -> list[Memory]:
    """What has replaced a result, or may tell what became of it, goes before it.

    A question is followed by its short answer. Nothing is hidden.
    """
    replaced = successors(store, call.scope, call.search.wanted, results)
    query = matches.pool.query
    values = [term for term in matches.terms if not term.isalpha()]
    ordered: dict[int, Memory] = {}
    for place, memory in enumerate(results):
        later = replaced.get(memory.seq, [])
        if not later and place < _FEW:  # further down, a guess would only push out better results
            later = _later_alike(matches, memory, ranked)
        has_value = any(value in memory.content for value in values)
        is_asked_for = query.spans or has_value or memory.content == query.text
        group = [*([] if is_asked_for else later), memory, *_short_answer(matches, memory)]
        if len(ordered.keys() | {other.seq for other in group}) > call.search.top_k:
            group = [memory]
        for other in group:
            level = max(other.relevance or 0, memory.relevance or 0)
            ordered.setdefault(other.seq, other._replace(relevance=level))
    return list(ordered.values())


def _later_alike(matches: Matches, memory: Memory, ranked: Sequence[Memory]) -> list[Memory]:
    """The latest short statement by the same speaker that may take its place.

    What a model has read for notes is left to the model, which replaces a note that has changed.
    """
    if not _is_short_statement(memory):
        return []
    for other in sorted(ranked, key=lambda m: (m.stated_at, m.seq), reverse=True):
        if (other.stated_at, other.seq) <= (memory.stated_at, memory.seq):
            break
        is_same_talk = other.is_message and other.stated_at < memory.stated_at + _JUST_NOW
        is_rival = other.speaker == memory.speaker and memory.id not in other.sources
        is_rival = is_rival and not (other.noted and memory.source == BY_MODEL)
        is_rival = is_rival and not is_same_talk and _is_short_statement(other)
        if is_rival and _may_follow(matches, memory, other):
            return [other]
    return []


def _may_follow(matches: Matches, memory: Memory, later: Memory) -> bool:
    """Whether `later` may update `memory`: it reports a change, or gives a similar answer.

    If it has only some of the query's words, it is about something else, such as another server's
    port.
    """
    asked = matches.terms.keys() & set(telling_terms(memory.content))
    answer = set(terms(" ".join(names(memory.content)))) - asked | set(filter(is_pair, asked))
    said, is_news = set(terms(later.content)), lexicon.has("change", later.content)
    if relations(later.content) != relations(memory.content):
        return False
    if is_news and answer & said:
        return True
    likeness = matches.likeness(memory, later)
    if asked & said:
        is_request = later.is_message and (
            memory.label == "rule" or lexicon.has("order", later.content)
        )
        return asked <= said and likeness >= _ALIKE and not is_request
    return is_news and likeness >= features.RELATED and (later.relevance or 0) >= gate.PASS / 2


def _is_short_statement(memory: Memory) -> bool:
    is_short = len(memory.content) < 300 and memory.kind != "summary"
    return is_short and memory.role != "assistant" and question_share(memory.content) < 0.5


def _short_answer(matches: Matches, memory: Memory) -> list[Memory]:
    if memory.role != "assistant" or not memory.content.rstrip().endswith(("?", "？")):
        return []
    return [
        candidate.memory
        for candidate in matches.candidates
        if candidate.neighbours[1] == memory.seq
        and candidate.memory.role == "user"
        and len(candidate.memory.content) <= _SHORT_ANSWER
        and len(content_terms(candidate.memory.content)) <= 3
    ]


def _with_echoes(results: list[Memory], pool: Pool, call: SearchCall) -> list[Memory]:
    """Place the messages that say just what the query says.

    A statement is the best result there can be. A question is no answer to itself: it comes last,
    and not at all if it has only just been asked.
    """
    echoes = [m._replace(relevance=1.0) for m in sorted(pool.echoes, key=lambda m: -m.at)]
    if pool.query.is_question:
        return results + [m for m in echoes if abs(call.now - m.stated_at) >= _JUST_NOW]
    return echoes[:1] + results + echoes[1:]


def _with_excerpts(results: Sequence[Memory], pool: Pool) -> list[Memory]:
    nearest_part = {candidate.memory.seq: candidate.part for candidate in pool.candidates}
    weights = {term: pool.idf(term) for term in pool.query.weights}
    return [
        memory._replace(excerpt=excerpt(memory, weights, nearest_part.get(memory.seq, 0)))
        for memory in results
    ]


def _explained(results: list[Memory], ranked: list[Memory], request: Search) -> list[Memory]:
    by_key = {memory.seq: memory for memory in ranked}
    passing = [m for m in ranked if (m.relevance or 0) >= request.min_relevance]
    distinct = _distinct(passing)
    explained = []
    for memory in results:
        own = by_key.pop(memory.seq, memory._replace(relevance=0))
        reason = (
            "passed the gate" if own in passing else "goes with another result, or is the query"
        )
        explained.append(decided(memory._replace(explanation=own.explanation), True, reason))
    for memory in list(by_key.values())[: explain.CANDIDATES]:
        reason = f"its relevance is under {request.min_relevance:g}"
        if memory in passing:
            reason = "others rank higher" if memory in distinct else "another result says the same"
        explained.append(decided(memory, False, reason))
    return explained


def _from_named_days(store: Store, pool: Pool, call: SearchCall) -> list[Memory]:
    """For "what did we talk about yesterday": that time's summaries, facts and fullest messages."""
    request, level = call.search, 0.85
    asked = as_query(request.text)
    # A date in the text ("the launch is on 2 May") answers a bare date too.
    found = pool.about_named_days(50)
    worded = [c.memory for c in pool.candidates if asked in as_query(c.memory.content)]
    found += dating.for_days(worded, pool.query, times.local(call.now).date())
    found.sort(key=lambda memory: memory.is_message)
    for wanted in pool.dated():
        stated = tuple(t for t in wanted.types if t not in ("short", "archive"))
        dated = store.memories.find(call.scope, wanted, 300)
        if stated:
            dated += store.memories.find(call.scope, wanted._replace(types=stated), 100)
        found += sorted(dated, key=_fullness, reverse=True)
        if dated:
            break
    distinct: dict[object, Memory] = {}
    noted = {id for memory in found if memory.label for id in memory.sources}
    replaced = successors(store, call.scope, request.wanted, found)
    for memory in found:
        asks = memory.is_message and question_share(memory.content) > 0.9 and memory.about_from
        is_repeat = memory.id in noted or (memory.source == STATEMENT and not memory.label)
        is_admitted = not call.admits or call.admits(memory)
        if is_admitted and as_query(memory.content) != asked and not asks and not is_repeat:
            later = replaced.get(memory.seq) or dating.changes_to(store, request.wanted, memory)
            result = memory._replace(relevance=level, later=tuple(later))
            distinct.setdefault(identity(memory)._replace(session=None), result)
    return list(distinct.values())[: request.top_k] if level >= request.min_relevance else []


def _fullness(memory: Memory) -> tuple[object, ...]:
    telling = min(memory.tokens, 60) * (1 - question_share(memory.content))
    return memory.kind == "summary", not memory.is_message, memory.role != "assistant", telling
