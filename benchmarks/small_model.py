"""Have a real LLM summarise and distil some sessions, and print all that it wrote for reading.

It takes the longest English sessions of each person, through the real pipeline.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from harness import scratch_store, weeks

from tiermem import TiermemError
from tiermem.records import DISTILLED
from tiermem.text.terms import is_chinese


def english_sessions(events: list[dict]) -> list[list[dict]]:
    sessions = defaultdict(list)
    for event in events:
        if event["event"] == "turn":
            sessions[event["session"], event["time"][:10]].append(event)
    found = [[t for t in turns if not is_chinese(t["prompt"])] for turns in sessions.values()]
    return sorted(found, key=lambda turns: -len(turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="as for sessions.py")
    parser.add_argument("--url", required=True, help="an OpenAI-compatible endpoint")
    parser.add_argument("--model", required=True)
    parser.add_argument("--skip", type=int, default=0, help="so many of the longest")
    parser.add_argument("--count", type=int, default=10)
    args = parser.parse_args()
    sessions = [
        turns for events in weeks(args.folders).values() for turns in english_sessions(events)
    ]
    settings = f"  llm: {{base_url: {json.dumps(args.url)}, timeout: 600}}\n"
    settings += (
        f"  medium_term: {{summary_model: {json.dumps(args.model)}, quiet_minutes: 999999999}}\n"
    )
    for turns in sorted(sessions, key=len, reverse=True)[args.skip : args.skip + args.count]:
        print(f"\n## {turns[0]['session']}")
        with scratch_store(settings=settings) as memory:
            for turn in turns:
                for role, key in (("user", "prompt"), ("assistant", "reply")):
                    memory.add(turn[key], role=role, timestamp=turn["time"])
                    print(f"  {role}: {' '.join(turn[key].split())[:200]}")
            try:
                memory.summary(), memory.sync()
            except TiermemError as error:
                print("FAILED:", error)
            for made in memory.list(999, type=("medium", "long"))[::-1]:
                if made.kind == "summary" or made.source == DISTILLED:
                    print(
                        f"{'SUMMARY' if made.kind == 'summary' else 'FACT'}: {made.content}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
