"""The ranking and gate features of each candidate, as a table. docs/search.md explains each."""

import re
from datetime import date, timedelta
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tiermem import lexicon
from tiermem.lifecycle.retention import retention
from tiermem.models.vectors import Vectors
from tiermem.recall import answering
from tiermem.recall.retrieve import Candidate, Pool
from tiermem.records import BY_AGENT, BY_MODEL, FACT_TIERS, Memory
from tiermem.text.people import may_name_relation, names, relations
from tiermem.text.prose import is_denial, is_filler
from tiermem.text.terms import content_terms, fold, is_word, terms

Values = NDArray[np.float64]  # one for each candidate
Table = dict[str, Values]

_ORDINARY_RANK = 47  # the similarity at this rank stands for "no better than many others"
_SIMILARITY_STEP = 0.16
_OTHER_LANGUAGE = 0.05  # the same meaning scores about this much lower across languages
_LOGIT_OF_WORDS = 4  # for a memory with no vector yet that has all of the query's words
_MANY = 200  # memories
_ALL_BUT = 0.9  # a share
_UNRELATED, RELATED, _IDENTICAL = 0.2, 0.45, 2.0  # similarities
_FIRST_PERSON = frozenset(terms("I my me we our I'm I've 我"))
_CODE = re.compile(
    r"(?a)\b(?=[\w-]{0,40}\d\d|(?=\w{4})\w{0,40}\d)[A-Za-z][\w-]+|\b(?!19|20)\d{4}\b|\b\d{5,}\b"
)
_SEEDS, _LINK_TERMS = 3, 60


class Matches:
    """How each candidate matches the query by itself."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.candidates = pool, list(pool.candidates)
        self.memories = [candidate.memory for candidate in self.candidates]
        self.speakers = pool.query.speakers_named({m.speaker for m in self.memories if m.speaker})
        # A speaker's name says whose message to look for. In the text it is mostly a greeting.
        spoken_by = {term for speaker in self.speakers for term in terms(speaker)}
        weights = {t: w for t, w in pool.query.weights.items() if t not in spoken_by}
        self.terms = weights or pool.query.weights
        importance = np.array([weight * pool.worth(t) for t, weight in self.terms.items()])
        self.shares = importance / max(importance.sum(), 1e-9)
        counts = self._counts()
        self.holds = counts > 0
        lengths = np.array([c.terms.total() + 1 for c in self.candidates], float)
        damping = 1.2 * (0.6 + 0.4 * np.minimum(lengths, 300) / 30)
        self.keywords = (counts * 2.2 / (counts + damping[:, None])) @ self.shares
        self.coverage = self.holds @ self.shares
        self.foreign = np.array([c.is_chinese != pool.query.chinese for c in self.candidates])
        self.embedded = np.array([candidate.vector is not None for candidate in self.candidates])
        self.similarity = self._similarity()
        # No keyword can match in the other language, so closeness in meaning stands in for them.
        self.translated = self.foreign * np.clip((self.similarity - 0.3) / 0.5, 0, 1)
        ranked = np.sort(self.similarity)[::-1]
        ordinary = ranked[_ORDINARY_RANK] if len(ranked) > _ORDINARY_RANK else 0.3
        self.meaning = np.clip((self.similarity - ordinary) / _SIMILARITY_STEP, -1.5, 5)
        match = np.maximum(self.meaning + 1.5 * self.keywords / max(self.keywords.max(), 0.2), 0)
        self.match = match / max(match.max(), 1e-9)

    def _counts(self) -> Values:
        """How often each candidate has each term."""
        counts = np.zeros((len(self.candidates), len(self.terms)))
        columns = {term: column for column, term in enumerate(self.terms)}
        for row, candidate in enumerate(self.candidates):
            for term in candidate.terms.keys() & columns.keys():
                counts[row, columns[term]] = candidate.terms[term]
        return counts

    @cached_property
    def vectors(self) -> Vectors:
        meaning = self.pool.meaning
        blank = np.zeros(len(meaning.vector) if meaning else 1, np.float32)
        raw = np.array([blank if c.vector is None else c.vector for c in self.candidates])
        return meaning.calibration.damped(raw) if meaning else raw

    def likeness(self, first: Memory, second: Memory) -> float:
        """The similarity of two candidates to each other."""
        keys = [memory.seq for memory in self.memories]
        cosine = self.vectors[keys.index(first.seq)] @ self.vectors[keys.index(second.seq)]
        return float(self.pool.meaning.calibration.scaled(cosine)) if self.pool.meaning else 0

    def _similarity(self) -> Values:
        """On the calibrated scale. Keywords stand in for a vector that is not made yet."""
        guess: Values = 0.2 + 0.7 * self.coverage
        if not (meaning := self.pool.meaning):
            return guess
        scaled = meaning.calibration.scaled(
            self.vectors @ meaning.calibration.damped(meaning.vector)
        )
        scaled = np.minimum(scaled, _IDENTICAL)  # another embedder may go far beyond that
        return np.where(self.embedded, scaled + _OTHER_LANGUAGE * self.foreign, guess)

    @cached_property
    def answers(self) -> Values:
        """The log-odds that each answers the query."""
        by_words: Values = _LOGIT_OF_WORDS * (2 * self.coverage - 1)
        if not (meaning := self.pool.meaning):
            return by_words
        if meaning.calibration.is_default:
            question = meaning.calibration.damped(meaning.vector)
            logits = answering.logits(answering.fitted(), question, self.vectors)
        else:  # about what the network makes of a similarity, within the calibrated scale
            by_meaning = 14 * np.clip(self.similarity, 0, 1) - 10
            logits = np.maximum(by_meaning, by_words).astype(np.float32)
        return np.where(self.embedded, logits, by_words)

    @cached_property
    def by_named_speaker(self) -> Values:
        return np.array([memory.speaker in self.speakers for memory in self.memories], float)

    def on_named_days(self, first: int, last: int) -> Values:
        """1 for each candidate that was said in, or mentions, a date range of the query; else 0.

        `last` extends each range by that many days. If `first` is nonzero, only those extra days
        count, and only the day on which the candidate was said.
        """
        if not self.pool.query.spans:
            return np.zeros(len(self.memories))
        spans = [
            ((s.end if first else s.start).isoformat(), _later(s.end, last))
            for s in self.pool.query.spans
        ]

        def is_within(memory: Memory) -> bool:
            start, end = memory.about_from or "", memory.about_until or ""
            return any(
                a <= memory.day < b or (not first and a < end and start < b) for a, b in spans
            )

        return np.array([is_within(memory) for memory in self.memories], float)

    def best(self, count: int) -> list[tuple[Candidate, float]]:
        """The top `count` candidates by a preliminary score, each with its score over the best."""
        promise = self.match + 0.3 * self.by_named_speaker + 0.5 * self.on_named_days(0, 0) + 1e-9
        order = np.argsort(-promise)[:count]
        return [(self.candidates[i], promise[i] / promise[order[0]]) for i in order]


def _later(day: date, days: int) -> str:
    return (day + timedelta(days)).isoformat()


Link = tuple[Candidate, float, dict[str, float]]


def links(matches: Matches) -> list[Link]:
    """The best matches' rare terms that the query lacks.

    They lead to the second memory that a question may need: one memory names the cousin, and
    another says where that name works.
    """
    pool, asked = matches.pool, set(terms(matches.pool.query.text))

    def fresh_terms(seed: Candidate) -> list[str]:
        telling = content_terms(seed.memory.content[:1000])
        return [term for term in telling if term not in asked and is_word(term)][:_LINK_TERMS]

    seeds = [(seed, promise, fresh_terms(seed)) for seed, promise in matches.best(_SEEDS)]
    pool.count({term for _, _, fresh in seeds for term in fresh})
    return [
        (seed, promise**3, {term: pool.idf(term) for term in fresh if pool.counts[term] > 1})
        for seed, promise, fresh in seeds
    ]


def each(values: ArrayLike) -> Values:
    return np.array(values, float)


def for_ranking(matches: Matches, leads: list[Link], now: float) -> Table:
    candidates, memories, match = matches.candidates, matches.memories, matches.match
    place = {memory.seq: i for i, memory in enumerate(memories)}
    # A neighbour that is no candidate points at an extra last row of zeros.
    around = np.array([[place.get(seq or 0, -1) for seq in c.neighbours] for c in candidates])
    before = around[:, 1]

    def of(values: Values, rows: NDArray[np.int_]) -> Values:
        return np.concatenate([values, np.zeros_like(values[:1])])[rows]

    is_message = each([memory.is_message for memory in memories])
    sessions = [(m.agent, m.session) if m.is_message else m.seq for m in memories]
    session_best: dict[object, float] = {}
    for session, value in zip(sessions, match, strict=True):
        session_best[session] = max(value, session_best.get(session, 0))
    asking = each([candidate.asking for candidate in candidates])
    holds = matches.holds.astype(float)
    nearby = np.maximum(holds, of(holds, around).max(axis=1)) @ matches.shares
    central = matches.vectors @ matches.vectors[np.argsort(-matches.similarity)[:64]].mean(axis=0)
    # Codes such as ZX-4471 and ZX-4417 mean the same to an embedder.
    in_codes = set(terms(" ".join(_CODE.findall(matches.pool.query.focus))))
    codes = each([term in in_codes for term in matches.terms])
    denial = each([m.role == "assistant" and is_denial(m.content) for m in memories])
    first_named = matches.speakers[0] if matches.speakers else ""
    on_day, asks_when = matches.on_named_days(0, 0), matches.pool.query.asks_when
    return {
        "meaning": matches.meaning,
        "keywords": np.maximum(matches.keywords, matches.translated),
        "keywords_nearby": np.maximum(nearby, matches.translated),
        "bland": _per_step(matches, central - np.median(central)) * is_message,
        "speaker": np.maximum(matches.by_named_speaker, (1 - is_message) * bool(first_named)),
        "first_speaker": each([memory.speaker == first_named for memory in memories]),
        "named_day": on_day,
        "week_after": matches.on_named_days(1, 7) * (1 - on_day),
        "tells_when": each([asks_when and _tells_time(memory) for memory in memories]),
        "question": asking * is_message,
        "first_person": each([not _FIRST_PERSON.isdisjoint(c.terms) for c in candidates])
        * is_message,
        "opens_session": each([c.neighbours[1] is None for c in candidates]) * is_message * match,
        "follows_match": of(match, before),
        "answers_match": of(match * (asking > 0), before),
        "near_match": of(match, around[:, [0, 2, 3]]).max(axis=1),
        "session_match": each([session_best[session] for session in sessions]),
        "completes_match": _completing(matches, leads),
        "identifier": holds @ codes / max(codes.sum(), 1),
        "fact": each([memory.type in FACT_TIERS and not memory.is_said for memory in memories])
        * match**2,
        "note": each([m.type == "medium" and m.kind != "summary" for m in memories]) * match**2,
        "answers": matches.answers / 5,
        "by_assistant": each([memory.role == "assistant" for memory in memories]),
        "denial": np.maximum(denial, of(denial, around[:, 2]) * asking),
        "is_the_query": each([memory.content == matches.pool.query.text for memory in memories]),
        "retention": each([retention(memory, now) for memory in memories]),
    }


def for_gate(matches: Matches, ranking: Table) -> Table:
    """The gate's features: each candidate's score against the rest, its type, and the query's."""
    pool, memories, similarity = matches.pool, matches.memories, matches.similarity
    query, score, answers = pool.query, ranking["score"], ranking["answers"]
    known = matches.shares * each([pool.counts[term] > 0 for term in matches.terms])
    words = each([is_word(term) for term in matches.terms])
    rarity = each([pool.idf(term) for term in matches.terms]) * words / np.log(pool.total + 21)
    translated = matches.translated**2
    coverage = np.maximum(matches.coverage, translated)
    # Pad with the similarity of unrelated texts, so that a small store has a 13th best match too.
    rivals = np.sort(np.append(similarity, [_UNRELATED] * 13))[::-1]
    behind = np.minimum(score.max() - score, 10) / 5
    asked = relations(query.focus)
    told = [
        relations(c.memory.content[:300]) if may_name_relation(c.terms) else set()
        for c in matches.candidates
    ]
    lacks_person = each([bool(asked) and people.isdisjoint(asked) for people in told])
    in_names = set(filter(is_word, terms(" ".join(names(query.focus)))))
    has_name = matches.holds @ each([term in in_names for term in matches.terms]) > 0
    openings = [fold(memory.content[:200]) for memory in memories]

    def opens_with(cue: str) -> Values:
        return each([lexicon.pattern(cue).search(text) is not None for text in openings])

    is_prompt = each([memory.is_message and memory.role == "user" for memory in memories])
    length = np.log1p(words @ list(matches.terms.values()) / (1 + query.chinese))
    fewness = np.log(_MANY / min(pool.total, _MANY)) / 5
    is_order = opens_with("order") * is_prompt
    of_query = {
        "bias": 1,
        "best_score": score.max() / 5,
        "best_similarity": similarity.max(),
        "best_coverage": coverage.max(),
        "best_answers": answers.max(),
        "query_words": length,
        "query_asks": query.is_question,
        "query_personal": query.is_personal,
        "query_filler": is_filler(query.text),
        "query_unknown": 1 - max(known.sum(), translated.max()),
        "query_familiar": matches.shares @ each([term in pool.said for term in matches.terms]),
        "query_names": max(matches.by_named_speaker.max(), ranking["named_day"].max()),
        "words_among_few": length * fewness,
        "store_size": np.log(min(pool.total, _MANY)) / 5,
    } | {
        f"query_{cue}": lexicon.has(cue, query.text) for cue in ("advice", "looks_back", "failure")
    }
    return {name: np.full(len(memories), float(value)) for name, value in of_query.items()} | {
        "is_fact": each([not memory.role and memory.kind != "summary" for memory in memories]),
        "has_all_words": each(matches.coverage > 0.999) * (1 - ranking["denial"]),
        "score_behind": behind,
        "behind_among_few": behind * fewness,
        "similarity": similarity,
        "stands_out": similarity - rivals[12],
        "coverage": coverage,
        "rarest_word": np.maximum((matches.holds * rarity).max(axis=1, initial=0), translated),
        "lacks_code": (matches.coverage < 0.01) * ranking["identifier"].max(),
        "only_its_day": ranking["named_day"] * (of_query["query_unknown"] > _ALL_BUT),
        "lacks_name": each(~has_name) * has_name.any(),
        "lacks_person": lacks_person,
        "other_relative": lacks_person * each([bool(people) for people in told]),
        "is_note": each([memory.source in (BY_MODEL, BY_AGENT) for memory in memories]),
        "read_for_notes": each([m.noted for m in memories]) * (not of_query["query_looks_back"]),
        "overtaken": _overtaken(matches),
        "unasked_lesson": each([m.label == "lesson" for m in memories]) * (not query.is_question),
        "shared_words": np.sqrt(matches.holds @ rarity),
        "foreign": each(matches.foreign),
        "length": np.log([min(len(memory.content.encode()), 2000) for memory in memories]) / 5,
        "filler": each([is_filler(memory.content) for memory in memories]),
        "order": is_order,
        "earlier_request": np.maximum(is_order, is_prompt * ranking["question"])
        * (not of_query["query_looks_back"]),
        "liking": opens_with("liking") * (1 - ranking["by_assistant"]),
    }


def _overtaken(matches: Matches) -> Values:
    """1 for a message that a model has read, if there is a later note on its subject."""
    memories, meaning = matches.memories, matches.pool.meaning
    is_note, is_read = each([bool(m.label) for m in memories]), each([m.noted for m in memories])
    if not (meaning and is_note.any() and is_read.any()):
        return np.zeros(len(memories))
    times = each([memory.stated_at for memory in memories])
    is_related = meaning.calibration.scaled(matches.vectors @ matches.vectors.T) >= RELATED
    return each((is_related & (times > times[:, None])) @ is_note > 0) * is_read


def _tells_time(memory: Memory) -> bool:
    return lexicon.has("tells_time", memory.content[:1000])


def _per_step(matches: Matches, cosines: Values) -> Values:
    if not (meaning := matches.pool.meaning):
        return np.zeros(len(cosines))
    spread = meaning.calibration.related - meaning.calibration.unrelated
    steps: Values = cosines / spread / _SIMILARITY_STEP * matches.embedded
    return steps


def _completing(matches: Matches, leads: list[Link]) -> Values:
    """Second-hop score: how well each candidate complements one of the top matches.

    It is high if the candidate shares rare terms with that match, and has the query terms that the
    match lacks.
    """
    candidates = matches.candidates
    completing = np.zeros(len(candidates))
    for seed, promise, rarities in leads:
        position = next(number for number, c in enumerate(candidates) if c is seed)
        shared = np.array(
            [sum(map(rarities.__getitem__, rarities.keys() & c.terms.keys())) for c in candidates],
            float,
        )
        shared[position] = 0
        found = np.minimum(shared / (10 * max(sum(rarities.values()), 10)) ** 0.5, 1) * promise
        lacking = matches.shares * ~matches.holds[position] * matches.holds.any(axis=0)
        completing = np.maximum(
            completing, found * (matches.holds @ lacking) / max(lacking.sum(), 0.05)
        )
    return completing
