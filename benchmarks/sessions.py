"""Play weeks of one person's use through the installed Claude Code hooks, and score what they show.

Each file in a folder called `sessions` is one person. docs/benchmarks.md has the format.
"""

import argparse
import json
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import mean

import endpoints
from endpoints import Endpoint
from harness import has, percent, table, weeks
from host import download_models, scratch_host

from tiermem.text import tokens

Figures = dict[str, list[float]]

SHARES = ["needs", "rule", "fact", "current", "resume", "not misled", "quiet"]


@dataclass(frozen=True)
class Played:
    events: list[dict]
    blocks: list[str]  # one for each event
    memories: dict[str, dict]  # every version in the final store, by id


def play(events: list[dict], llm: Endpoint | None, deadline: float | None) -> Played:
    last_turns = {event["session"]: event for event in events if event["event"] == "turn"}
    hooks = {"hooks": {"deadline": deadline}} if deadline else {}
    blocks = []
    with endpoints.metered(llm) as (settings, _), scratch_host(hooks | settings) as host:
        for event in events:
            if event["event"] == "start":
                blocks.append(host.start(event))
                continue
            blocks.append(host.turn(event)[0])
            if event is last_turns[event["session"]]:
                host.end(event)
        records = [json.loads(line) for line in host.command("export").split("\n") if line]
    return Played(events, blocks, {record["id"]: record for record in records if "id" in record})


def notes_in(text: str, memories: dict[str, dict]) -> list[dict]:
    """The long-term memories with sources, among the lines `- [ID DATE ...] TEXT`."""
    short_ids = tuple(re.findall(r"(?m)^\s*- \[([0-9a-f]{4,})[ \]]", text))
    shown = (memory for id, memory in memories.items() if id.startswith(short_ids))
    return [memory for memory in shown if memory["type"] == "long" and memory["sources"]]


def how_met(pattern: str, seen: str, moment: str, memories: dict[str, dict]) -> dict:
    """`met` is "directly", "by a note" or None. A note comes with the source that matched."""
    if has(pattern, seen):
        return {"met": "directly"}
    for note in notes_in(seen, memories):
        for source in filter(None, map(memories.get, note["sources"])):
            # The store is read after the play, when a note may have gained sources.
            if _seconds(source["timestamp"]) < _seconds(moment) and has(pattern, source["content"]):
                return {"met": "by a note", "note": note["content"], "source": source["content"]}
    return {"met": None}


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def score(played: Played) -> tuple[Figures, list[dict]]:
    """The figures, and each need with how it was met."""
    figures: Figures = defaultdict(list)
    needs, count = [], tokens.load()
    seen, injected = "", 0
    for event, block in zip(played.events, played.blocks, strict=True):
        injected += count(block)
        if event["event"] == "start":
            seen = block
            continue
        seen += "\n" + block
        figures["tokens"].append(injected)
        injected = 0
        for need in event["needs"]:
            outcome = how_met(need["text"], seen, event["time"], played.memories)
            needs.append({"time": event["time"], "prompt": event["prompt"]} | need | outcome)
            for name in ("needs", need["kind"]):
                figures[name].append(outcome["met"] is not None)
        for pair in event["stale"]:
            misled = (
                has(pair["old"], text) and not has(pair["new"], text) for text in (block, seen)
            )
            figures["not misled"].append(not any(misled))
        figures["not misled"] += [not has(pattern, block) for pattern in event["never"]]
        if event["quiet"]:
            figures["quiet"].append(not block)
    return figures, needs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    endpoints.add_options(parser, "llm", "the LLM that writes the product's notes")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="people played at once")
    parser.add_argument(
        "--blocks", type=Path, metavar="FILE", help="write the blocks, and how each need was met"
    )
    parser.add_argument("--deadline", type=float, help="for a hook, on a machine that is busy")
    args = parser.parse_args()
    if not (people := weeks(args.folders)):
        parser.error("no folder called `sessions` with a NAME.jsonl was found")
    llms = endpoints.by_person(args, "llm", list(people))
    download_models()
    with ThreadPoolExecutor(args.jobs) as pool:
        plays = list(
            pool.map(lambda name: play(people[name], llms.get(name), args.deadline), people)
        )

    scores, details = {}, {}
    for name, played in zip(people, plays, strict=True):
        scores[name], needs = score(played)
        details[name] = {"blocks": played.blocks, "needs": needs}
    if args.blocks:
        args.blocks.write_text(json.dumps(details, ensure_ascii=False, indent=1), "utf-8")
    scores["all"] = {
        column: [value for figures in scores.values() for value in figures[column]]
        for column in [*SHARES, "tokens"]
    }
    rows = [["person", "turns", *SHARES, "tokens a turn"]]
    for name, figures in scores.items():
        shares = [percent(figures[column]) for column in SHARES]
        rows.append([name, len(figures["tokens"]), *shares, round(mean(figures["tokens"]))])
    table(rows)


if __name__ == "__main__":
    main()
