"""Ordering the candidates."""

import re

import numpy as np

from tiermem.lifecycle.retention import retention
from tiermem.recall.signals import Direct, Values
from tiermem.text.terms import content_terms

# Fitted by benchmarks/fit_weights.py and rounded. docs/search.md says what each one means.
WEIGHTS = {
    "meaning": 0.7,
    "keywords": 0.9,
    "keywords_nearby": 3.0,
    "bland": -0.3,
    "speaker": 1.1,
    "first_speaker": 0.9,
    "named_day": 2.9,
    "week_after": 1.5,
    "tells_when": 0.9,
    "question": -1.4,
    "first_person": 0.6,
    "length": 0.1,
    "opens_session": 1.0,
    "follows_match": 1.0,
    "answers_match": 0.4,
    "precedes_match": 0.2,
    "two_from_match": 0.2,
    "session_match": 1.3,
    "linked": 1.3,
    "restates_match": -0.6,
    "fact": 3.0,
    "note": 1.5,
}
_RETENTION = 0.03  # enough to settle a near-tie
_SIGNALS_CHANGE = re.compile(
    r"(?i)\b(?:now|no longer|anymore|instead|moved|changed|switched|updated|renamed|replaced)\b"
    r"|现在|如今|不再|[改换搬迁变][成为到用了去]"
)
_COMPARED = 12


def scores(direct: Direct, signals: dict[str, Values], now: float) -> Values:
    total: Values = np.array([_RETENTION * retention(memory, now) for memory in direct.memories])
    for name, weight in WEIGHTS.items():
        total += weight * signals[name]
    _put_newer_facts_first(direct, total)
    return total


def _put_newer_facts_first(direct: Direct, total: Values) -> None:
    memories = direct.memories
    facts = [
        int(i)
        for i in np.argsort(-total)[:_COMPARED]
        if not memories[i].is_message and memories[i].kind != "summary"
    ]
    facts.sort(key=lambda i: (memories[i].stated_at, memories[i].seq))
    for position, newer in enumerate(facts):
        for older in facts[:position]:
            if total[newer] <= total[older] and _updates(direct, older, newer):
                total[newer] = total[older] + 0.01


def _updates(direct: Direct, older: int, newer: int) -> bool:
    """Whether the newer fact is on the older one's subject, and answers the query about as well."""
    old_text, new_text = (direct.memories[i].content[:500] for i in (older, newer))
    old, new = content_terms(old_text), content_terms(new_text)
    shared = set(old) & set(new)
    behind = direct.similarity[older] - direct.similarity[newer]
    alike = len(shared) / max(len(old), len(new), 1) + 0.4
    if direct.pool.meaning and direct.embedded[older] and direct.embedded[newer]:
        cosine = direct.vectors[[older]].astype(np.float32) @ direct.vectors[newer]
        alike = float(direct.pool.meaning.calibration.scaled(cosine)[0])
    if _SIGNALS_CHANGE.search(new_text) and alike > 0.7 and behind < 0.3:
        # Another subject, as in "Production now runs on 443", misses a term of the query.
        subject = direct.holds[older] & np.array([term in old[:1] for term in direct.terms], bool)
        return bool(direct.holds[newer][subject].all()) and (old[:1] == new[:1] or behind < 0.2)
    covers = direct.coverage[newer] >= direct.coverage[older] - 1e-9
    return bool(covers and alike > 0.85 and behind < 0.15 and old[:1] == new[:1])
