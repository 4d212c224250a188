"""Fit the models of recall/threads.py and topics.py, on half of data/topics.jsonl."""

import argparse
import time
from itertools import pairwise
from pathlib import Path

from harness import DATA, imported, read_lines
from sklearn.linear_model import LogisticRegression
from topics import sample
from weighing import OWN_DATA, Weigher, write_card

from tiermem.recall import threads, topics
from tiermem.recall.request import Search
from tiermem.recall.search import Finding
from tiermem.records import Filter, Scope


def fitted(rows: list[tuple[dict[str, float], bool]]) -> dict[str, float]:
    inputs, labels = zip(*rows, strict=True)
    model = LogisticRegression(C=10).fit([list(row.values()) for row in inputs], labels)
    weights = dict(zip(inputs[0], model.coef_[0], strict=True)) | {"bias": model.intercept_[0]}
    return {name: round(float(weight), 1) for name, weight in weights.items()}


def topic_of(run: threads.Run) -> int | None:
    return run.messages[0].metadata["topic"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="reuse imported stores from here")
    args = parser.parse_args()
    people, steps, judged = read_lines(DATA / "topics.jsonl"), [], []
    for person in people[: len(people) // 2]:
        with imported(sample(person), args) as memory:
            memory.stop_worker()
            weigher = Weigher(memory.dir)
            for number, name in enumerate(person["topics"]):
                pool = weigher.pool(
                    Finding(Search(name, Filter(), topics.NEAREST, 0), Scope(), time.time())
                )
                topic = topics.Topic(weigher.store, Scope(), Filter(), pool)
                found = topic.named()[1]
                for _ in range(2):
                    others = [run for run in topic.others(found) if run.messages[0].role]
                    judged += [
                        (topic.inputs(run, found), topic_of(run) == number) for run in others
                    ]
                    right = [run for run in others if topic_of(run) == number]
                    found += sorted(right, key=lambda r: -topic.inputs(r, [])["alike"])[:1]
            walker = threads.Threads(weigher.store, pool)
            for session in memory.sessions():
                turns = [m for m in memory.conversation(session["name"]) if m.role == "user"]
                for first, second in pairwise(map(walker.exchange, turns)):
                    if (topic_of(first), topic_of(second)) != (None, None):
                        is_same = topic_of(first) == topic_of(second)
                        steps.append((walker.inputs(first, second), is_same))
    about = "The log-odds that an exchange carries on from the one before."
    write_card("threads", about, [OWN_DATA], weights=fitted(steps))
    about = "The log-odds that a thread is on a topic, given the threads of the last fit."
    write_card("topics", about, [OWN_DATA], weights=fitted(judged))


if __name__ == "__main__":
    main()
