"""A week of sessions through Claude Code's hooks, with the replies that a real model gave."""

import json
from pathlib import Path

from hosts import claude, under

from tiermem.recall import render

WEEK = json.loads((Path(__file__).parent / "data/week.json").read_bytes())["sessions"]


def play(mm, name, turns):
    """Returns the brief and the blocks."""
    shown = [claude(mm, "SessionStart", name, source="startup")]
    for prompt, reply in turns:
        shown.append(claude(mm, "UserPromptSubmit", name, prompt=prompt))
        claude(mm, "Stop", name, last_assistant_message=reply)
    claude(mm, "SessionEnd", name, reason="other"), mm("sync"), mm("sync")
    return shown


def test_what_was_said_once_opens_the_later_sessions(warm, llm):
    replies = iter(session["reply"] for session in WEEK)
    llm.plan = lambda _: next(replies)
    shown = [play(warm, f"day{n}", session["turns"]) for n, session in enumerate(WEEK)]
    assert len(llm.requests) == len(WEEK)
    assert sum(bool(block) for _, *blocks in shown for block in blocks) <= 2
    rules = " ".join(under(shown[1][0], render.RULES)).lower()
    assert "postgres" in rules and "cents" in rules
    assert "5544" in shown[3][0]

    brief = claude(warm, "SessionStart", "monday", source="startup")
    rules = " ".join(under(brief, render.RULES))
    assert "CHANGES.md" in rules and "billing@" not in rules and "lint" not in rules
    (port,) = [fact for fact in under(brief, render.WORK) if "staging" in fact]
    assert "6432" in port and "POOL_SIZE=2" in under(brief, render.LESSONS)[0]
    assert "Open:" in under(brief, render.OPEN)[0]
    assert "cents" not in claude(warm, "SessionStart", "other", "/projects/blog", source="startup")
