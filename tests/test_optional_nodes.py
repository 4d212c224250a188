"""The pipeline's nodes that are off by default, and that ask a model: reflexes and goals."""

import json
import re

from endpoint import writer
from support import read, texts


def test_a_reflex_is_learned_from_repeated_success_and_can_be_deleted(memory, mm, llm):
    (mm.dir / "topology.yaml").write_text("nodes: [{id: reflex_learner, enabled: true}]")
    quotes = [f"My favourite thing is {thing}" for thing in ("tea", "jazz", "chess")]
    notes = writer(*({"text": quote, "quote": quote} for quote in quotes))
    llm.plan = lambda prompt: '{"always": true}' if "<examples>" in prompt else notes(prompt)
    read(memory, *quotes)
    (rule,), asked = memory.nodes.rules(), len(llm.requests)
    memory.add("My favourite thing is rain"), memory.sync()
    assert memory.list(type="long")[0].content == "My favourite thing is rain"
    assert len(llm.requests) == asked
    assert mm("nodes", "rules", "--delete", rule["id"]) == {"rules": []}
    memory.add("My favourite thing is snow"), memory.sync()
    assert "snow" not in str(memory.list(type="long"))


def test_goals_are_proposed_in_a_quiet_spell_and_shown_in_context(memory, mm, llm, clock):
    nodes = [{"id": name, "enabled": True} for name in ("goal_generator", "example")]
    (mm.dir / "topology.yaml").write_text(json.dumps({"nodes": nodes}))
    llm.reply = lambda prompt: (
        "Passports" if "title" in prompt else "The passport is not renewed yet."
    )
    items = [
        {"kind": "goal", "text": "Ask about the passport", "quote": q}
        for q in ("not renewed", "made up")
    ]
    llm.plan = lambda _: json.dumps({"items": items})
    message = memory.add("I still have to renew my passport")
    read(memory)
    assert (memory.list(kind="goal"), texts(memory.list(kind="title"))) == ([], ["Passports"])
    for _ in range(2):
        clock.advance(days=0.2), memory.sync()
    assert len(re.findall('goal] "Ask about the passport', memory.context()["text"])) == 1
    memory.forget(message.id)
    assert memory.list() == []
