"""The model-judged measures of real.py.

Each measure puts at most one prompt to the judge. It returns counts under (measure, True) and
(measure, False), so that people can be added up.
"""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import mean

Judge = Callable[[str], str]  # from a prompt to the reply

KEPT = (
    "Above is what a memory tool holds to be true of one programmer and their project. Their "
    "coding agent is given it in later sessions, and follows the rules. Which items deserve that? "
    "One deserves it if a stranger would understand it alone, and it is plausibly a lasting rule, "
    "habit, fact or lesson. It does not if it is an order or a feature request for one task, a bug "
    "report, a question, a passing remark, pasted text, or a fragment. Reply with JSON alone, the "
    'numbers of those that deserve it: {"deserved": [1, 4]}'
)
TOLD = (
    "The lines above were shown to a coding agent. For each item, which lines would by themselves "
    "tell the agent what the item says, so that it could act on it unprompted? A line on the same "
    "subject that lacks the point does not count; for a lesson, the point is what works. Reply "
    "with JSON alone, each item's number with all such lines' numbers: "
    '{"1": [12, 40], "2": []}'
)
HELPS = (
    "Above are prompts to a coding agent, each with what a memory tool added from earlier "
    "sessions. For which would the addition help with that prompt: does it hold something that the "
    "agent needs and would not otherwise know? A similar earlier request, or old talk on the same "
    "subject, does not help by itself. Reply with JSON alone, the numbers of those that help: "
    '{"helps": [2, 3]}'
)
FITS = (
    "Above are the commands that failed in a coding agent's turns, each time with what a memory "
    "tool then showed from earlier sessions. For which is what was shown to the point: is it about "
    "the same cause as one of the failures, and would it help to get past that? Reply with JSON "
    'alone, the numbers of those that are: {"helps": [2, 3]}'
)
JUDGED_BLOCKS, JUDGED_FIXES = 20, 20  # for each person
ATTEMPTS = 3


class VerdictError(Exception):
    """The judge did not reply in the form that it was asked for."""


def deserved(judge: Judge, profile: list[dict]) -> Counter:
    """The profile's items, and its rules alone, that a stranger would understand and keep."""
    texts = sorted(
        f"[{item['group']}] {json.dumps(item['text'][:500], ensure_ascii=False)}"
        for item in profile
    )
    counts = Counter()
    if not texts:
        return counts
    good = _ask(judge, f"{_numbered(texts)}\n\n{KEPT}", ["deserved"], len(texts))["deserved"]
    for number, text in enumerate(texts, 1):
        counts["deserved", number in good] += 1
        if text.startswith("[rules]"):
            counts["rules deserved", number in good] += 1
    return counts


def told(judge: Judge, rows: list[dict], labels: list[dict]) -> Counter:
    """The repeats in a later session before which the model had been told, averaged by label.

    For a lesson, what was shown during the turn counts too: the command may only then have failed.
    """
    before, during, seen = {}, {}, defaultdict(set)
    for row in rows:
        before[row.get("n")] = set(seen[row["session"]])
        seen[row["session"]] |= {*_items(row["block"]), *_items(row.get("after_tools", ""))}
        during[row.get("n")] = set(seen[row["session"]])
    repeated = []  # a label, and the lines that had been shown at each of its repeats
    for label in labels:
        shown_at = during if label["kind"] == "lesson" else before
        if shown := [shown_at[turn] for turn in _repeats(label, rows)]:
            repeated.append((label, shown))

    lines = sorted({line for _, shown in repeated for at_repeat in shown for line in at_repeat})
    wanted = _numbered([f"[{label['kind']}] {label['text']}" for label, _ in repeated])
    prompt = f"<items>\n{wanted}\n</items>\n<lines>\n{_numbered(lines)}\n</lines>\n\n{TOLD}"
    keys = [str(number) for number in range(1, len(repeated) + 1)]
    verdicts = _ask(judge, prompt, keys, len(lines)) if lines else {}

    counts = Counter()
    for key, (label, shown) in zip(keys, repeated, strict=True):
        telling = {lines[number - 1] for number in verdicts.get(key, [])}
        share = mean(bool(telling & at_repeat) for at_repeat in shown)
        measure = "lessons" if label["kind"] == "lesson" else "told once"
        counts[measure, True] += share
        counts[measure, False] += 1 - share
    return counts


def helpful(judge: Judge, rows: list[dict]) -> Counter:
    """The blocks on a prompt that hold something needed, estimated from a sample of them."""
    texts = [
        f"PROMPT: {row['prompt'][:500]!r}\n   ADDED: " + "\n      ".join(_items(row["block"]))
        for row in rows
        if row["event"] == "turn" and row["block"]
    ]
    return _sampled(judge, "blocks that help", HELPS, texts, JUDGED_BLOCKS)


def to_the_point(judge: Judge, rows: list[dict], events: list[dict]) -> Counter:
    """The turns in which what was shown on a failure fits it, estimated from a sample of them."""

    def failed(event: dict) -> Iterator[str]:
        for tool in event["tools"]:
            if tool["failed"] and (command := tool["input"].get("command")):
                yield f"FAILED: {command[:300]!r} WITH: {tool['output'][-500:]!r}"

    texts = [
        "\n   ".join([*failed(event), *(f"SHOWN: {item}" for item in _items(row["after_tools"]))])
        for row, event in zip(rows, events, strict=True)
        if row.get("after_tools")
    ]
    return _sampled(judge, "fixes to the point", FITS, texts, JUDGED_FIXES)


def _sampled(judge: Judge, measure: str, question: str, texts: list[str], most: int) -> Counter:
    if not texts:
        return Counter()
    drawn = random.Random(0).sample(texts, min(most, len(texts)))
    good = _ask(judge, f"{_numbered(drawn)}\n\n{question}", ["helps"], len(drawn))["helps"]
    share = len(good) / len(drawn)
    return Counter(
        {(measure, True): share * len(texts), (measure, False): (1 - share) * len(texts)}
    )


def _ask(judge: Judge, prompt: str, keys: list[str], most: int) -> dict[str, set[int]]:
    """Numbers from 1 to `most` under each key. After any other reply, it asks again."""
    for _ in range(ATTEMPTS):
        reply = judge(prompt)
        with suppress(ValueError, KeyError, TypeError):
            given = json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]
            verdicts = {key: set(map(int, given[key])) for key in keys}
            if all(1 <= number <= most for numbers in verdicts.values() for number in numbers):
                return verdicts
    raise VerdictError(f"No verdict in {ATTEMPTS} replies. The last began: {reply[:200]!r}")


def _numbered(texts: list[str]) -> str:
    return "\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1))


def _items(block: str) -> list[str]:
    """Its list items, without the ids and dates in front, which differ from run to run."""
    lines = [line for line in block.split("\n") if line.startswith("- ")]
    return [re.sub(r"^- (\[[^\]]*\] )?", "", line)[:400] for line in lines]


def _repeats(label: dict, rows: list[dict]) -> Iterator[int]:
    """The label's first turn in each session that started after it had been said."""
    is_said, later_sessions = False, set()
    for row in rows:
        if row["event"] == "start" and is_said:
            later_sessions.add(row["session"])
        elif row.get("n") in label["turns"]:
            is_said = True
            if row["session"] in later_sessions:
                later_sessions.remove(row["session"])
                yield row["n"]
