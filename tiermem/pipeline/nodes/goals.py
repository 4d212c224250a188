"""The node that proposes goals and reflections from recent summaries while the user is idle."""

from tiermem.notes.typed import find_quote
from tiermem.notes.writing import json_object, objects
from tiermem.pipeline.node import Agent, FileDescriptor, FileUpdate, Updates
from tiermem.pipeline.nodes.routers import positive
from tiermem.text.quoting import quote

_ASK = """\
From the summaries above, list at most three things worth bringing up later: a "goal" is a task or \
question left open, and a "reflection" is a pattern worth knowing. Use the summaries' language. \
Reply with JSON alone:
{"items": [{"kind": "goal or reflection", "text": "...", "quote": "exact words of a summary"}]}"""


class GoalGenerator(Agent):
    """Proposes open follow-ups and reflections from summaries that it has not seen yet."""

    produces = (FileDescriptor("writes/goal_*.json"),)

    def interval(self) -> float:
        return positive(self, "quiet_minutes", 120) * 60

    async def execute(self) -> Updates:
        path = f"state/{self.id}/seen.json"
        seen: list[str] = next((document.body for document in self.read(path)), [])
        talking = self.memory.list(
            1, type=("short", "archive"), since=int(self.run.now - self.interval())
        )
        latest = [m for m in self.memory.list(10, kind="summary") if m.scope == self.memory.scope]
        fresh = [summary for summary in latest if summary.id not in seen]
        if talking or not fresh or not self.can_think:
            return []
        lines = "\n".join(f"{summary.day} {quote(summary.content[:2000])}" for summary in fresh)
        reply = json_object(await self.think(f"<summaries>\n{lines}\n</summaries>\n\n{_ASK}"))
        updates = [FileUpdate(path, [summary.id for summary in latest])]
        for number, item in enumerate(objects(reply.get("items"), "kind", "text", "quote")[:3]):
            source = next((s for s in fresh if find_quote(item["quote"], s.content)), None)
            if source and item["kind"] in ("goal", "reflection") and item["text"].strip():
                note = {"content": item["text"], "type": "medium", "kind": item["kind"]}
                note |= {"tags": source.tags, "source": self.id}
                updates.append(self.output(note, 0, f"{source.id}-{number}", [source.id]))
        return updates
