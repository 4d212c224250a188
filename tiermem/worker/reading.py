"""Reading each new memory once: for its statements, its dates, and what it makes outdated."""

import re
import time
from collections.abc import Sequence
from datetime import date

import numpy as np

from tiermem.errors import RefusedError
from tiermem.index.follower import Follower
from tiermem.lifecycle import building, sameness
from tiermem.lifecycle.writer import Writer
from tiermem.models.calibration import Loaded
from tiermem.models.vectors import Vectors, from_blobs, unit
from tiermem.records import (
    DISTILLED,
    LABELS,
    STATEMENT,
    Json,
    Memory,
    derived_id,
    project_tags,
)
from tiermem.statements import changes, picking
from tiermem.statements.classifier import Verdict, judge
from tiermem.store.jobs import FRESH, IMPORTED, READ, UPGRADED, Job
from tiermem.text import cues, excision
from tiermem.text.dates import named_days
from tiermem.worker.linking import Said, link

_BATCH = 16
_BULK = 1000  # behind a longer backlog, only what tells of a change is compared with the rest
_RECURS = re.compile(
    r"(?i)\bevery\b|from now on|\b(?:mon|tues|wednes|thurs|fri|satur|sun)days|每|以后"
)
_DOCUMENTS = (".md", ".markdown", ".txt")


def _is_own_turn(memory: Memory) -> bool:
    """Not a line of a document, nor of a chat between named people."""
    is_document = (memory.source or "").lower().endswith(_DOCUMENTS)
    return memory.is_message and memory.role == "user" and not memory.speaker and not is_document


def _about(text: str, day: str) -> Json:
    """The first days that it names, counted from when it was said."""
    if _RECURS.search(text[:600]):
        return {}
    spans = named_days(text[:600], date.fromisoformat(day), ahead=True)[0]
    if not (spans := [span for span in spans if (span.end - span.start).days <= 31]):
        return {}
    last = max(spans)  # "moved from the 3rd to the 10th"
    return {"about_from": last.start.isoformat(), "about_until": last.end.isoformat()}


class Reader:
    def __init__(self, writer: Writer, loaded: Loaded, follower: Follower) -> None:
        self._writer, self._store = writer, writer.store
        self._loaded, self._follower = loaded, follower
        self._vectors: dict[str, Vectors] = {}
        self._verdicts: dict[str, Verdict] = {}

    def step(self, holder: str, backlog: int) -> bool:
        """Read a batch, of no lower urgency than `backlog`. False if there was none."""
        store = self._store
        if not store.jobs.has_ready(READ, time.time(), backlog):
            return False
        jobs = store.jobs.claim(READ, holder, time.time(), _BATCH, backlog)
        memories = {m.seq: m for m in store.memories.by_seqs([job.memory or 0 for job in jobs])}
        active = [memory for memory in memories.values() if memory.state == "active"]
        found = {m.seq: picking.candidates(m.content) for m in active if _is_own_turn(m)}
        facts = [m for m in active if m.role is None and m.kind != "summary"]
        self._recall_vectors(active)
        self._judge(
            [s.text for own in found.values() for s in own] + [m.content[:500] for m in facts]
        )
        unsure = (
            s for own in found.values() for s in own if 0.03 < self._verdicts[s.text].chance < 0.95
        )
        news = {seq: self._news(memories[seq], own) for seq, own in found.items()}
        clauses = [clause for sentence in unsure for clause in sentence.clauses]
        self._judge([text for texts in news.values() for text in texts] + clauses)
        said: list[Said] = []
        with self._writer.transaction():
            if any(job.backlog == UPGRADED for job in jobs):
                store.concepts.key_again()
            for job in jobs:
                if not store.jobs.finish(job):
                    continue
                memory = memories[job.memory or 0]
                if job.backlog == UPGRADED:
                    self._writer.index_again(memory)
                if memory.seq in found:
                    kept = self._keep_statements(memory, found[memory.seq], job)
                    rest = [t for t in news[memory.seq] if t not in (k.side.text for k in kept)]
                    said += [*kept, *(self._said(memory, text) for text in rest)]
                elif memory in facts:
                    said.append(self._label(memory, job))
            is_bulk = all(job.backlog != FRESH for job in jobs) and store.jobs.count(READ) > _BULK
            for item in said:
                if not is_bulk or picking.tells_of_change(item.side.text, item.side.verdict):
                    link(store, self._loaded, self._follower, item)
        return True

    def _recall_vectors(self, memories: Sequence[Memory]) -> None:
        """A short text's vector is stored already."""
        texts = {
            m.seq: m.content for m in memories if len(m.content.encode()) <= 500 and not m.speaker
        }
        for row in self._store.vectors.of(list(texts)):
            self._vectors[texts[row.memory]] = from_blobs([row.vector])[0]

    def _judge(self, texts: Sequence[str]) -> None:
        if not (texts := list(dict.fromkeys(texts))):
            return
        if fresh := [text for text in texts if text not in self._vectors]:
            try:
                made = self._loaded.embedder.embed(fresh)
            except RefusedError:  # by an endpoint, with which the wording decides anyway
                made = np.zeros((len(fresh), len(self._loaded.calibration.probe)), np.float32)
            self._vectors.update(zip(fresh, made, strict=True))
        is_default = self._loaded.calibration.is_default
        vectors = np.array([self._vectors[text] for text in texts]) if is_default else None
        self._verdicts.update(zip(texts, judge(texts, vectors), strict=True))

    def _said(self, memory: Memory, text: str) -> Said:
        return Said(memory, changes.Side(text, self._verdicts[text]), self._vectors[text])

    def _news(self, message: Memory, found: list[picking.Sentence]) -> list[str]:
        news = picking.news(found, self._verdicts)
        if news and message.content in self._vectors and message.content not in news:
            news.append(message.content)  # one sentence may name the thing, and the next change it
        return news

    def _label(self, fact: Memory, job: Job) -> Said:
        text = fact.content[:500]
        verdict = self._verdicts[text]
        label = fact.kind if fact.kind in LABELS else verdict.label
        is_habit = text.lower().startswith(("the user", "user", "用户")) and fact.kind != "rule"
        if label == "rule" and is_habit and not cues.has("standing", text):
            label = "preference"
        changed: Json = {"label": label} | _about(text, fact.day)
        is_drawn = fact.source in ("reflex", DISTILLED) and job.backlog == FRESH
        if is_drawn and picking.holds_everywhere(fact.metadata.get("quote") or text, label):
            changed["tags"] = tuple(tag for tag in fact.tags if tag not in project_tags(fact.tags))
        return self._said(self._writer.change(fact, **changed), text)

    def _keep_statements(
        self, message: Memory, found: list[picking.Sentence], job: Job
    ) -> list[Said]:
        store = self._store
        if job.backlog != IMPORTED:  # the reflex node sees to all other requests
            found = [sentence for sentence in found if not sentence.is_request]
        drawn = [m for m in store.memories.by_sources([message.id]) if m.kind != "summary"]
        known = [m.metadata.get("quote") or m.content for m in drawn if m.state == "active"]
        said = []
        for picked in picking.pick(message.content, found, self._verdicts):
            if not any(excision.overlap(words, picked.text) for words in known):
                said += self._keep(message, picked, job)
        noted = _about(message.content, message.day) if len(message.content) < 400 else {}
        if (
            not said
            and not drawn
            and (label := picking.aside(message.content, found, self._verdicts))
        ):
            noted["label"] = label
        if noted:
            store.memories.change([message.seq], **noted)
        return said

    def _keep(self, message: Memory, picked: picking.Picked, job: Job) -> list[Said]:
        text, (label, chance, _) = picked
        id = derived_id(message.id, STATEMENT, text)
        record: Json = {
            "id": id,
            "content": text,
            "type": "long",
            "kind": label,
            "source": STATEMENT,
        }
        record |= {
            "sources": [message.id],
            "session": message.session,
            "timestamp": message.timestamp,
        }
        record |= {
            "importance": round(0.7 + chance / 10, 3),
            "stability": 365,
            "metadata": message.metadata,
            "valid_until": message.valid_until,
        }
        record["tags"] = [] if picking.holds_everywhere(text, label) else project_tags(message.tags)
        statement = building.build(record, message.scope, self._writer.clock())
        statement = statement._replace(
            day=message.day, stated_at=message.stated_at, label=label, **_about(text, message.day)
        )
        store = self._store
        if store.memories.is_taken(id) or (
            job.backlog != FRESH and sameness.was_forgotten(store, statement)
        ):
            return []
        if text not in self._vectors:  # two sentences that were joined
            parts = [vector for part, vector in self._vectors.items() if part in text]
            self._vectors[text] = unit(np.mean(parts, axis=0))
        self._verdicts.setdefault(text, picked.verdict)
        if known := sameness.known_fact(store, statement):
            statement = self._writer.change(
                known, stated_at=max(known.stated_at, message.stated_at)
            )
        else:
            statement = self._writer.insert_statement(statement, self._vectors[text].tobytes())
        return [self._said(statement, text)]
