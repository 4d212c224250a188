"""Play real people's sessions through the installed Claude Code hooks, and have a model judge them.

For each person, FOLDER has NAME.jsonl in the shape that sessions.py reads, where a turn also has
its number `n` and its `tools`. The model-labelled NAME.labels.json lists what should have been
remembered: its `kind`, its `text` and the `turns` that say it. The config is the default, but for
a long hook deadline and the LLM, if one is given.
"""

import argparse
import json
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import endpoints
import httpx
import judge
from endpoints import Endpoint
from harness import read_lines, table
from host import Host, download_models, scratch_host

from tiermem.text import tokens

SETTINGS = {"hooks": {"deadline": 25}}
JUDGED = [
    "deserved",
    "rules deserved",
    "told once",
    "lessons",
    "blocks that help",
    "fixes to the point",
]
FINAL_PAUSE = 7200  # seconds after the last turn, so that work which waits for a pause is done


def play_events(host: Host, events: list[dict]) -> list[dict]:
    """The events without their tool calls, and with what the model was shown."""
    last_of_session = {event["session"]: event for event in events}
    fixed = {"project": events[0]["project"], "source": "startup"}
    rows = []
    for event in events:
        row = {name: value for name, value in event.items() if name != "tools"}
        if event["event"] == "start":
            row["block"] = host.start(event | fixed)
        else:
            row["block"], row["after_tools"] = host.turn(event | fixed)
            if event is last_of_session[event["session"]]:
                host.end(event | fixed)
        rows.append(row)
    return rows


def play(file: Path, llm: Endpoint | None, keep: Path | None) -> dict:
    """The `name`, `rows`, final `profile` and `tokens` shown, and what the LLM was `sent`."""
    events = read_lines(file)
    with endpoints.metered(llm) as (settings, sent), scratch_host(SETTINGS | settings) as host:
        rows = play_events(host, events)
        host.set_clock(events[-1]["time"], FINAL_PAUSE)
        host.sync()
        profile = json.loads(host.command("profile", "--json"))["results"]
        if keep:
            host.stop_worker()
            shutil.copytree(host.memory, keep / file.stem)
    count = tokens.load()
    return {
        "name": file.stem,
        "rows": rows,
        "profile": [{"group": memory["group"], "text": memory["content"]} for memory in profile],
        "tokens": sum(count(row["block"] + row.get("after_tools", "")) for row in rows),
    } | ({"sent": dict(sent)} if llm else {})


def play_or_reuse(name: str, llm: Endpoint | None, args: argparse.Namespace) -> dict:
    saved = args.played / f"{name}.json" if args.played else None
    if saved and saved.exists():
        print(f"Reusing {saved}", file=sys.stderr)
        return json.loads(saved.read_text("utf-8"))
    person = play(args.folder / f"{name}.jsonl", llm, args.keep)
    if saved:
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(person), "utf-8")
    return person


def plain_counts(person: dict) -> Counter:
    """Those that need no judge."""
    turns = [row for row in person["rows"] if row["event"] == "turn"]
    counts = Counter(("quiet", not row["block"]) for row in turns)
    counts.update(turns=len(turns), notes=len(person["profile"]), tokens=person["tokens"])
    if sent := person.get("sent"):
        counts.update(llm_turns=len(turns), llm_calls=sent["calls"], llm_tokens=sent["tokens"])
    return counts


def judged_counts(person: dict, endpoint: Endpoint, folder: Path) -> Counter:
    labels = json.loads((folder / f"{person['name']}.labels.json").read_text("utf-8"))
    events = read_lines(folder / f"{person['name']}.jsonl")
    with ThreadPoolExecutor(4) as pool:
        asked = [
            pool.submit(judge.deserved, endpoint.complete, person["profile"]),
            pool.submit(judge.told, endpoint.complete, person["rows"], labels),
            pool.submit(judge.helpful, endpoint.complete, person["rows"]),
            pool.submit(judge.to_the_point, endpoint.complete, person["rows"], events),
        ]
    try:
        return sum((measure.result() for measure in asked), Counter())
    except (judge.VerdictError, httpx.HTTPError) as error:
        raise SystemExit(f"The judge of {person['name']} failed. {error}") from error


def figures(counts: Counter, is_judged: bool, has_llm: bool) -> dict[str, str]:
    def ratio(part: float, whole: float, digits: int) -> str:
        return f"{part / whole:.{digits}f}" if whole else "-"

    row = {
        name: ratio(100 * counts[name, True], counts[name, True] + counts[name, False], 1)
        for name in [*(JUDGED if is_judged else []), "quiet"]
    }
    row["notes kept"], row["blocks"] = str(counts["notes"]), str(counts["quiet", False])
    row["tokens a turn"] = ratio(counts["tokens"], counts["turns"], 0)
    if has_llm:
        row["writer calls a turn"] = ratio(counts["llm_calls"], counts["llm_turns"], 2)
        row["writer tokens a turn"] = ratio(counts["llm_tokens"], counts["llm_turns"], 0)
    return row


def parse_arguments() -> argparse.Namespace:
    """Whatever is missing or in the way is reported now, as playing takes minutes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all, alphabetically")
    endpoints.add_options(parser, "llm", "the LLM that writes the product's notes")
    endpoints.add_options(parser, "judge", "the judge")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="people played at once")
    parser.add_argument(
        "--played", type=Path, metavar="DIR", help="keep each result there, and reuse those it has"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy each memory folder there")
    args = parser.parse_intermixed_args()
    found = sorted(path.stem for path in args.folder.glob("*.jsonl"))
    args.names = list(dict.fromkeys(args.names)) or found
    if not args.names:
        parser.error(f"{args.folder} has no NAME.jsonl")
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    for name in args.names:
        if name not in found:
            parser.error(f"{args.folder} has no {name}.jsonl")
        if args.judge and not (args.folder / f"{name}.labels.json").exists():
            parser.error(f"{args.folder} has no {name}.labels.json")
        is_played = args.played and (args.played / f"{name}.json").exists()
        if args.keep and (args.keep / name).exists() and not is_played:
            parser.error(f"{args.keep / name} exists. Remove it, or give --keep another folder")
    return args


def main() -> None:
    args = parse_arguments()
    llms, judges = (endpoints.by_person(args, option, args.names) for option in ("llm", "judge"))
    download_models()
    with ThreadPoolExecutor(args.jobs) as pool:
        people = list(pool.map(lambda name: play_or_reuse(name, llms.get(name), args), args.names))

    def count(person: dict) -> Counter:
        endpoint = judges.get(person["name"])
        judged = judged_counts(person, endpoint, args.folder) if endpoint else Counter()
        return plain_counts(person) + judged

    with ThreadPoolExecutor(len(people)) as pool:
        counts = list(pool.map(count, people))
    has_llm = any("sent" in person for person in people)
    rows = [
        {"person": name} | figures(each, bool(judges), has_llm)
        for name, each in zip([*args.names, "all"], [*counts, sum(counts, Counter())], strict=True)
    ]
    table([list(rows[0]), *(list(row.values()) for row in rows)])


if __name__ == "__main__":
    main()
