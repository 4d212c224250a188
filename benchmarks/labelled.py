"""Labelled queries for fitting the ranking and the gate, with their candidates' features."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import DATA, Sample, has, imported, read_lines
from weighing import Weigher

from tiermem.recall.features import Table
from tiermem.recall.request import PROMPT, RECENT_MESSAGES, SEARCH, Search, SearchCall
from tiermem.records import PROJECT_TAG, Filter, Memory, Scope

UNKNOWN = -1  # as a label
DENIALS = ("I don't have any record of that.", "我没有这方面的记录。")


class Example(NamedTuple):
    """One query."""

    store: str
    family: str
    mode: str
    features: Table
    labels: np.ndarray  # for each candidate: 1 if it is worth showing, 0 if not, or UNKNOWN
    evidence: int  # how much there is, found or not
    refs: list[object]


def _example(
    sample: Sample, weigher: Weigher, call: SearchCall, label: Callable, evidence: int
) -> Iterator[Example]:
    if measured := weigher.measure(call):
        memories, features = measured
        labels = np.array([label(memory) for memory in memories], int)
        refs = [_ref(memory) for memory in memories]
        yield Example(sample.name, sample.family, call.mode, features, labels, evidence, refs)


def _ref(memory: Memory) -> object:
    return memory.metadata.get("ref")


def from_questions(sample: Sample, args: argparse.Namespace, mode=SEARCH) -> Iterator[Example]:
    """Only messages are named as evidence in talk, so its notes are left unlabelled."""
    with imported(sample, args) as memory:
        memory.stop_worker()
        weigher = Weigher(memory.dir)
        for asked in sample.questions:
            call = SearchCall(
                Search(asked["question"], Filter(), 10, 0), Scope(), time.time(), mode
            )

            def label(found: Memory, evidence=asked["evidence"]) -> int:
                is_unlabelled = found.sources or (evidence and str(_ref(found)).startswith("fact"))
                return UNKNOWN if is_unlabelled else _ref(found) in evidence

            yield from _example(sample, weigher, call, label, len(set(asked["evidence"])))


def fitting(personal: list[Sample]) -> list[Sample]:
    """The everyday stores are in no fit, so that they can be reported on."""
    return [sample for sample in personal if sample.family != "everyday"]


def _seconds(event: dict) -> float:
    return datetime.fromisoformat(event["time"]).timestamp()


def talk(name: str, events: list[dict], questions: list[dict]) -> Sample:
    """A person's sessions as a store. Turn 12's prompt has the ref 12u, and its reply 12a."""
    turns = [event for event in events if event["event"] == "turn"]
    records = [
        {
            "content": turn[field],
            "role": role,
            "session": turn["session"],
            "timestamp": _seconds(turn) + delay,
            "tags": [PROJECT_TAG + turn["project"]] if turn["project"] else [],
            "metadata": {"ref": f"{number}{role[0]}"},
        }
        for number, turn in enumerate(turns)
        for field, role, delay in (("prompt", "user", 0), ("reply", "assistant", 1))
        if turn[field].strip()
    ]
    return Sample(name, records, questions)


def own_talk() -> Iterator[tuple[Sample, list[dict]]]:
    """The invented people of data/sessions. Some of their questions were asked before, in vain."""
    for path in sorted((DATA / "sessions").glob("*.jsonl")):
        events, questions = read_lines(path), read_lines(DATA / "questions" / path.name)
        sample = talk(f"talk-{path.stem}", events, questions)
        for number, asked in enumerate(questions[::6]):
            denial = f"{DENIALS[not asked['question'].isascii()]} {asked['question'].rstrip('?？')}"
            sample.records.append({"content": denial, "role": "assistant", "session": f"d{number}"})
        yield sample, events


def first_turns(sample: Sample, events: list[dict], count: int) -> Sample:
    """The store as it was when it was new. Most of the person's questions have no answer yet."""
    turns = [event for event in events if event["event"] == "turn"][:count]
    early = talk(f"{sample.name}-{count}", turns, [])
    refs = {record["metadata"]["ref"] for record in early.records}
    for asked in sample.questions:
        early.questions.append(asked | {"evidence": sorted(refs.intersection(asked["evidence"]))})
    return early


def from_prompts(
    sample: Sample, events: list[dict], args: argparse.Namespace, labeller: Callable, types=()
) -> Iterator[Example]:
    """Each prompt as a hook sees it, against what was said before its session began.

    `labeller` takes a turn and its number, and gives the function that labels its candidates.
    """
    with imported(sample, args) as memory:
        memory.stop_worker()
        weigher, starts = Weigher(memory.dir), {}
        for number, turn in enumerate(event for event in events if event["event"] == "turn"):
            start = starts.setdefault(turn["session"], _seconds(turn) - 1)
            if not turn["prompt"].strip() or not (label := labeller(turn, number)):
                continue
            wanted = Filter(types, until=start, project=(turn["project"] or "none",))
            request = Search(turn["prompt"], wanted, 3, 0)
            earlier = Filter(session=turn["session"], until=_seconds(turn) - 0.5)
            recent = weigher.store.messages.ending(Scope(), earlier, RECENT_MESSAGES)
            call = SearchCall(request, Scope(), _seconds(turn), PROMPT, recent=recent)
            for example in _example(sample, weigher, call, label, 0):
                yield example._replace(evidence=int((example.labels > 0).any()))


def by_needs(turn: dict, _: int) -> Callable | None:
    """For an invented person's turn, which lists what it needs or says that it needs nothing."""
    needed = [need["text"] for need in turn["needs"] if need["kind"] != "resume"]
    doubtful = [need["text"] for need in turn["needs"]] + [pair["old"] for pair in turn["stale"]]

    def label(found: Memory) -> int:
        if any(has(pattern, found.content) for pattern in needed):
            return 1
        return UNKNOWN if any(has(pattern, found.content) for pattern in doubtful) else 0

    return label if needed or turn["quiet"] else None


def real_talk(folder: Path, name: str) -> tuple[Sample, list[dict]]:
    """With what should be remembered of the person as facts, each from its first turn."""
    events = read_lines(folder / f"{name}.jsonl")
    sample = talk(f"real-{name}", events, read_lines(DATA / "questions" / f"real-{name}.jsonl"))
    turns = {event["n"]: event for event in events if event["event"] == "turn"}
    for number, fact in enumerate(json.loads((folder / f"{name}.labels.json").read_bytes())):
        record = {"content": fact["text"], "type": "long", "metadata": {"ref": f"fact{number}"}}
        sample.records.append(record | {"timestamp": _seconds(turns[min(fact["turns"])])})
    return sample, events
