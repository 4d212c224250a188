"""What `forget --about` would erase, on the conversations of data/topics.jsonl.

Each message is labelled with its topic. The thresholds were chosen on the first half of the people.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from harness import DATA, Sample, imported, percent, read_lines, table

from tiermem.records import DAY

START = 1772355600


def sample(person: dict) -> Sample:
    records = [
        {
            "content": text,
            "role": role,
            "session": f"s{day}",
            "timestamp": START + 2 * DAY * day + 45 * number,
            "metadata": {"topic": topic},
        }
        for day, session in enumerate(person["sessions"])
        for number, (role, text, topic) in enumerate(session)
    ]
    return Sample(f"topics-{person['name']}", records, [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="reuse imported stores from here")
    args = parser.parse_args()
    people = read_lines(DATA / "topics.jsonl")
    found, right = defaultdict(list), defaultdict(list)
    for position, person in enumerate(people):
        half = "tuned on" if position < len(people) / 2 else "unseen"
        with imported(sample(person), args) as memory:
            messages = [message for message in memory.list(10_000) if message.role]
            for number, topic in enumerate(person["topics"]):
                meant = {m.id for m in messages if m.metadata["topic"] == number}
                preview = memory.preview_forget(about=topic)
                erased = {m["id"] for m in preview["erased"] if m["role"]}
                ways = {
                    "search --top-k 20": {m.id for m in memory.search(topic, 20) if m.role},
                    "forget --about": erased,
                    "with those listed as related": erased | {m["id"] for m in preview["related"]},
                }
                for way, ids in ways.items():
                    found[half, way] += [id in ids for id in meant]
                    right[half, way] += [id in meant for id in ids]
    rows = [[*key, percent(found[key]), percent(right[key])] for key in found]
    table([["people", "by", "of a topic's messages, found", "of those found, on it"], *rows])


if __name__ == "__main__":
    main()
