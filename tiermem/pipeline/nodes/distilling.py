"""From conversation to lasting facts: the planner proposes them, and the expander places each."""

import json
import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from tiermem.lifecycle.building import build
from tiermem.lifecycle.sameness import identity, wording
from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, Updates
from tiermem.pipeline.nodes.grounding import is_supported, likeliest_quote, quoted_in
from tiermem.pipeline.nodes.summariser import in_parts
from tiermem.records import DISTILLED, FACT_TIERS, PROJECT_TAG, STATEMENT, Json, project_tags
from tiermem.statements.classifier import judge
from tiermem.statements.picking import is_passing
from tiermem.text.dates import with_dates
from tiermem.text.quoting import quote

_PLAN = (
    "List the lasting facts that the user states above, at most eight: who they are, and their "
    "preferences, rules and decisions. Leave out questions, requests, errors and small talk. If in "
    "doubt, leave it out. Write each fact as one short, self-contained sentence in the language of "
    "its message, keeping to the user's own words, and copy those words exactly as its quote. "
    'Reply with JSON alone:\n{"facts": [{"fact": "...", "quote": "..."}]}'
)
_EXPAND = (
    'How does the new fact relate to the stored ones? "skip": a stored fact already says it. '
    '"supersede": it makes one stored fact untrue, as a new address does an old one; give that '
    'fact\'s number. "add": anything else, also a like fact about another person. '
    'Reply with JSON alone:\n{"action": "add, supersede or skip", "number": 1}'
)
_MOST_FACTS = 20
_LEAST_CHANCE = 0.3  # below what a statement needs, as the model has vouched for it


async def ask_for_json(agent: Agent, prompt: str) -> Json:
    """The object in a finished reply. If it has none, asking again seldom helps: it is empty."""
    reply = await agent.think(prompt)
    try:
        return dict(json.JSONDecoder().raw_decode(reply, reply.index("{"))[0])
    except (ValueError, RecursionError):
        return {}


def objects(value: Any, *keys: str) -> list[Json]:
    """Those items of a model's list that have text under each of the keys."""
    items = (item for item in value if isinstance(item, dict)) if isinstance(value, list) else ()
    return [item for item in items if all(isinstance(item.get(key), str) for key in keys)]


class Planner(Agent):
    """Which lasting facts does this stretch of conversation hold?"""

    guards = (FilePattern("stretches/*.json"),)
    produces = (FileDescriptor("plans/*.json"),)

    async def execute(self) -> Updates:
        # A message that is summarised again has been read, and its facts may have been forgotten.
        # The assistant's words give no fact, and a small model takes them for the user's.
        said = self.input.body["messages"]
        messages = [m for m in said if m["role"] == "user" and not m["again"]]
        if not (self.can_think and messages and self.run.has_tier("long")):
            return []
        facts: dict[tuple[int, str], Json] = {}
        texts = [message["content"] for message in messages]
        for reply in await in_parts(self._plan, messages, self.part_tokens):
            for proposed in objects(reply.get("facts"), "fact", "quote")[:_MOST_FACTS]:
                fact = proposed["fact"].strip()
                found = _grounded(fact, proposed["quote"], messages)
                if not found and any(quoted_in(proposed["quote"], text) for text in texts):
                    found = _grounded(fact, likeliest_quote(fact, texts), messages)
                if found and _may_last(fact, texts):
                    facts[found[0], wording(found[1]["content"])] = found[1]
        ordered = [facts[key] for key in sorted(facts, key=lambda key: key[0])]
        sources = [id for fact in ordered for id in fact["sources"]]
        return [self.output({"facts": ordered}, sources=sources)] if ordered else []

    async def _plan(self, conversation: str) -> Json:
        return await ask_for_json(self, f"{conversation}\n\n{_PLAN}")


def _may_last(fact: str, said: Sequence[str]) -> bool:
    """A small model copies out "Commit this" and "looks good" too."""
    is_copied = any(quoted_in(fact, text) for text in said)
    return not is_passing(fact) and (
        not is_copied or judge([fact], None)[0].chance >= _LEAST_CHANCE
    )


def _grounded(fact: str, words: str, messages: Sequence[Json]) -> tuple[int, Json] | None:
    """The position of the user's message that supports the fact, and the fact's fields."""
    for position, message in reversed(list(enumerate(messages))):
        if not (sentence := quoted_in(words, message["content"])):
            continue
        day = date.fromisoformat(message["day"])
        if is_passing(sentence) and not re.search("[,，;；]", sentence):
            continue  # a bare order, whatever fact the model makes of it
        if is_supported(fact, words, f"{message['who']} {sentence}", with_dates(sentence, day)):
            return position, {
                "content": with_dates(fact, day),
                "timestamp": message["timestamp"],
                "session": message["session"],
                "speaker": message["speaker"],
                "tags": project_tags(message["tags"]),
                "sources": [message["id"]],
                "source": DISTILLED,
                "type": "long",
                "metadata": {"quote": words},
            }
    return None


class Expander(Agent):
    """Against similar stored facts: add, supersede or skip."""

    guards = (FilePattern("facts/*.json"),)
    produces = (FileDescriptor("decisions/*.json"),)

    async def execute(self) -> Updates:
        fact = self.input.body
        project = next((tag.removeprefix(PROJECT_TAG) for tag in fact.get("tags", ())), "")
        similar = self.memory.search(
            fact["content"], 8, min_relevance=0.55, type=FACT_TIERS, project=project
        )
        similar = [known for known in similar if known.source != STATEMENT]  # it refines those
        action = "add"
        new = identity(build(fact, self.memory.scope, self.run.now))
        if new in map(identity, similar):
            action = "skip"
        elif similar:
            stored = "\n".join(
                f"{n}. {quote(known.content[:500])}" for n, known in enumerate(similar, 1)
            )
            prompt = (
                f"<stored>\n{stored}\n</stored>\n<new>{quote(fact['content'])}</new>\n\n{_EXPAND}"
            )
            reply = await ask_for_json(self, prompt)
            action, number = str(reply.get("action")).lower(), str(reply.get("number"))
            numbered = {str(n): known for n, known in enumerate(similar, 1)}
            if action == "supersede" and number in numbered:
                fact = fact | {"supersedes": numbered[number].id}
            elif action != "add":
                action = "skip"
        return [self.output({"action": action, "command": "add", "arguments": fact})]
