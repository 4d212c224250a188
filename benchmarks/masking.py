"""How often masking misses a secret, and how often it destroys words that are none.

    python benchmarks/masking.py [REAL]

Each line of data/secrets/*.txt is a text, with its secrets between « and », and ⏎ for a line
break. REAL is a folder of real sessions whose secrets are gone, so whatever is masked in them is a
false alarm.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tiermem.text import secrets

DATA = Path(__file__).parent / "data" / "secrets"


def errors(marked: str) -> set[str]:
    """A secret is `missed` if a letter or digit of it stays. Any other that goes is `destroyed`."""
    pieces = re.split("[«»]", marked.replace("⏎", "\n"))
    text = "".join(pieces)
    is_secret = [bool(number % 2) for number, piece in enumerate(pieces) for _ in piece]
    masked = {at for start, end in secrets.spans(text) for at in range(start, end)}
    wrong = (
        at for at, char in enumerate(text) if char.isalnum() and is_secret[at] != (at in masked)
    )
    return {"missed" if is_secret[at] else "destroyed" for at in wrong}


def labelled(path: Path, verbose: bool) -> str:
    counts: Counter[tuple[bool, str]] = Counter()
    for line in path.read_text("utf-8").splitlines():
        found = errors(line)
        counts.update(("«" in line, name) for name in ("all", *found))
        if verbose and found:
            print(*sorted(found), line)
    return (
        f"| {path.stem} | {counts[True, 'missed']} of {counts[True, 'all']} "
        f"| {counts[True, 'destroyed']} of {counts[True, 'all']} "
        f"| {counts[False, 'destroyed']} of {counts[False, 'all']} |"
    )


def real_texts(folder: Path) -> Iterator[str]:
    for path in sorted(folder.glob("*.jsonl")):
        for event in map(json.loads, path.read_text("utf-8").splitlines()):
            yield from filter(None, (event.get("prompt"), event.get("reply")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", nargs="?", type=Path)
    parser.add_argument("--show", metavar="SET", help="print the errors in this set, or in: real")
    args = parser.parse_args()
    rows = [labelled(path, path.stem == args.show) for path in sorted(DATA.glob("*.txt"))]
    print("| Set | Secret missed | More than the secret masked | Harmless text masked |")
    print("|---|---|---|---|", *rows, sep="\n")
    if args.real:
        texts = list(real_texts(args.real))
        alarms = [(text, spans) for text in texts if (spans := secrets.spans(text))]
        for text, spans in alarms if args.show == "real" else ():
            for start, end in spans:
                print(repr(f"{text[max(0, start - 50) : start]}«{text[start:end]}»"))
        print(f"\nReal prompts and replies with a false alarm: {len(alarms)} of {len(texts):,}")


if __name__ == "__main__":
    main()
