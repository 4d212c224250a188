"""Ordering the candidates."""

import re

import numpy as np

from tiermem.lifecycle.retention import retention
from tiermem.recall.signals import Matches, Values
from tiermem.text.terms import content_terms, is_word

# Fitted by benchmarks/fit_weights.py and rounded. docs/search.md says what each one means.
WEIGHTS = {
    "meaning": 0.7,
    "keywords": 1.2,
    "keywords_nearby": 2.9,
    "bland": -0.5,
    "speaker": 1.5,
    "first_speaker": 1.1,
    "named_day": 3.0,
    "week_after": 1.5,
    "tells_when": 1.2,
    "question": -1.6,
    "first_person": 0.8,
    "opens_session": 1.0,
    "follows_match": 1.2,
    "answers_match": 0.6,
    "near_match": 0.2,
    "session_match": 1.5,
    "linked": 0.2,
    "completes_match": 1.1,
    "identifier": 5.0,
    "fact": 3.5,
    "note": 2.0,
}
_RETENTION = 0.03  # enough to settle a near-tie
_SIGNALS_CHANGE = re.compile(
    r"(?i)\b(?:now|no longer|anymore|instead|moved|changed|switched|updated|renamed|replaced)\b"
    r"|现在|如今|不再|[改换搬迁变][成为到用了去]"
)
_COMPARED = 12


def scores(matches: Matches, signals: dict[str, Values], now: float) -> Values:
    total: Values = np.array([_RETENTION * retention(memory, now) for memory in matches.memories])
    for name, weight in WEIGHTS.items():
        total += weight * signals[name]
    _put_newer_facts_first(matches, total)
    return total


def _put_newer_facts_first(matches: Matches, total: Values) -> None:
    memories = matches.memories
    facts = [
        int(i)
        for i in np.argsort(-total)[:_COMPARED]
        if not memories[i].is_message and memories[i].kind != "summary"
    ]
    facts.sort(key=lambda i: (memories[i].stated_at, memories[i].seq))
    for position, newer in enumerate(facts):
        for older in facts[:position]:
            if total[newer] <= total[older] and _updates(matches, older, newer):
                total[newer] = total[older] + 0.01


def _subject_terms(text: str) -> list[str]:
    return [term for term in content_terms(text[:500]) if is_word(term)]


def _updates(matches: Matches, older: int, newer: int) -> bool:
    """Whether the newer fact is on the older one's subject, and answers the query about as well."""
    old, new = (_subject_terms(matches.memories[i].content) for i in (older, newer))
    overlap = len(set(old) & set(new)) / max(len(old), len(new), 1)
    behind = matches.similarity[older] - matches.similarity[newer]
    # "Production now runs on 443" starts otherwise than "Staging runs on 8443".
    leads_alike = bool(old) and old[0] in new[:3]
    lacks = zip(matches.terms, matches.holds[older] & ~matches.holds[newer], strict=True)
    if any(lacking and not term.isalpha() for term, lacking in lacks):
        return False  # the query asks for the old value itself
    if _SIGNALS_CHANGE.search(matches.memories[newer].content[:500]):
        alike = overlap + 0.4
        if matches.pool.meaning and matches.embedded[older] and matches.embedded[newer]:
            cosine = matches.vectors[[older]] @ matches.vectors[newer]
            alike = float(matches.pool.meaning.calibration.scaled(cosine)[0])
        if alike > 0.68 and behind < 0.36 and (leads_alike or overlap == 0):
            return True
    covers = matches.coverage[newer] >= matches.coverage[older] - 1e-9
    close = behind < (0.2 if matches.coverage[older] > 0.5 else 0.1)
    return bool(leads_alike and overlap >= 0.5 and covers and close)
