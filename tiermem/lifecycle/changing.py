"""An owner's changes to a memory: its fields, its text, and who may see it."""

from collections.abc import Sequence

from tiermem.errors import InputError
from tiermem.lifecycle import building, fields, rewording
from tiermem.lifecycle.adding import refuse_if_withheld
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.retention import first_stability
from tiermem.lifecycle.withheld import Withheld
from tiermem.lifecycle.writer import Writer
from tiermem.records import (
    BY_AGENT,
    BY_MODEL,
    BY_USER,
    ONLY_THERE,
    PRIVACIES,
    PROJECT_TAG,
    STATEMENT,
    Json,
    Memory,
    SummaryState,
    new_id,
)

_CHANGEABLE = (
    "content",
    "type",
    "importance",
    "kind",
    "tags",
    "entities",
    "emotions",
    "metadata",
    "expires",
    "project",
)


def update(
    writer: Writer, memory: Memory, given: Json, keep_secrets: bool, by_agent: bool
) -> Memory:
    if not given:
        raise InputError(f"Say what to change: {', '.join(_CHANGEABLE)}.")
    if memory.state != "active":
        raise InputError(f"{memory.id[:8]} is {memory.state}, so it cannot be changed.")
    intake = Intake(keep_secrets)
    checked = intake.memory(
        {"content": "-", "role": memory.role} | given, memory.scope, writer.clock()
    )
    if not checked:
        raise InputError(f"Nothing is left of the new text. {' '.join(intake.notices)}")
    writer.tell(intake.notices)
    if by_agent:
        refuse_if_withheld(writer, checked)
    Withheld(writer.config.folder, memory.scope, memory.session).add(intake.private, intake.secrets)
    if intake.private or intake.secrets:
        writer.notify("Its earlier text stays in `history`. `forget` erases every version.")
    names = ("valid_until" if name == "expires" else name for name in given)
    changes = {name: getattr(checked, name) for name in names}
    content = changes.pop("content", memory.content)
    if changes.get("type", memory.type) != memory.type:
        writer.config.require_tier(checked.type)
        # Or else `consolidate` would move it straight back.
        changes = {"importance": building.IMPORTANCE[checked.type], "rehearsals": 0} | changes
        changes["demoted"] = int(changes["importance"] > 0.5 and checked.type == "archive")
    elif changes.get("importance") == 1 and "type" not in given:
        changes["type"] = "core"
    if "importance" in changes:
        earned = max(0, memory.stability - first_stability(memory.importance))
        changes["stability"] = first_stability(changes["importance"]) + earned
    is_reworded = content != memory.content
    was_rule = memory.label == "rule"
    if by_agent and (is_reworded if was_rule else changes.get("kind") == "rule"):
        raise InputError(
            "A rule needs the user's words. Use `add --kind rule --supersedes ID --quote WORDS`."
        )
    if by_agent and (is_reworded or changes.get("type") == "core") and not memory.role:
        changes["source"] = BY_AGENT
    elif not by_agent and memory.source in (BY_USER, BY_AGENT, BY_MODEL, STATEMENT):
        changes["source"] = None  # the user's own now, which no model may change unasked
    changed = _edit(writer, memory, **changes)
    for same in _in_the_same_words(writer, changed) if "expires" in given else ():
        _keep_out_of_summaries(writer, writer.change(same, valid_until=changed.valid_until))
    if "expires" in given:
        changed = _keep_out_of_summaries(writer, changed)
    if not is_reworded:
        return changed
    if changed.sources:  # the words that it was drawn from no longer stand behind it
        changed = changed._replace(
            metadata={k: v for k, v in changed.metadata.items() if k != "quote"}
        )
    return writer.revise(changed, content)


def moved(memory: Memory, project: str | None, given: Json) -> Json:
    """The changes, with the tags that put the memory in that project or, with none, everywhere."""
    tags = fields.names(given.get("tags", memory.tags), "tags")
    kept = [tag for tag in tags if tag != ONLY_THERE and not tag.startswith(PROJECT_TAG)]
    is_core = given.get("type", memory.type) == "core"
    place = [PROJECT_TAG + project, *[ONLY_THERE] * is_core] if project else []
    return given | {"tags": [*kept, *place]}


def _keep_out_of_summaries(writer: Writer, memory: Memory) -> Memory:
    """A summary would outlast a message that expires."""
    if not (memory.role and memory.expires):
        return memory
    writer.carry_out(rewording.plan(writer.store, memory, memory.content)._replace(outdated=()))
    writer.store.memories.change([memory.seq], owed=SummaryState.NOTHING)
    return memory._replace(owed=SummaryState.NOTHING)


def _in_the_same_words(writer: Writer, memory: Memory) -> list[Memory]:
    """The memories that should share this memory's expiry.

    They are the facts derived from it alone, and its first source if that is at most twice as long.
    """
    memories = writer.store.memories
    found = [
        m for m in memories.by_sources([memory.id]) if m.kind != "summary" and not m.sources[1:]
    ]
    found += [
        m for m in memories.by_ids(memory.sources[:1]) if len(m.content) <= 2 * len(memory.content)
    ]
    return [m for m in found if (m.state, m.scope) == ("active", memory.scope)]


def share(
    writer: Writer, memory: Memory, to: str | Sequence[str], privacy: str | None, revoke: bool
) -> Memory:
    agents = fields.names(to, "the agent to share with")
    level = privacy and fields.choice(privacy, "privacy", PRIVACIES)
    if revoke:
        if agents and memory.privacy == "public" and not level:
            raise InputError(
                f"{memory.id[:8]} is public, so all agents would still see it. Leave out --to."
            )
        left = tuple(name for name in memory.shared_with if agents and name not in agents)
    elif not agents and not level:
        raise InputError("Say with whom: --to AGENT, or --privacy public.")
    elif level == "private" and agents:
        raise InputError("A private memory is shared with nobody. Leave out --to or --privacy.")
    else:
        left = tuple(dict.fromkeys(memory.shared_with + agents))
        level = level or ("public" if memory.privacy == "public" else None)
    level = level or ("restricted" if left else "private")
    source = None if memory.source == STATEMENT else memory.source  # sharing confirms it
    return _edit(writer, memory, privacy=level, shared_with=left, source=source)


def _edit(writer: Writer, memory: Memory, **changes: object) -> Memory:
    writer.store.meta.set("edit", new_id())  # an open page learns of it from the `revision`
    return writer.change(memory, changed_at=writer.clock(), **changes)
