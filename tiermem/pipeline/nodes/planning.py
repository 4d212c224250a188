"""The background model reads a batch of talk and makes a plan, which is expanded into writes."""

from collections.abc import Sequence

from tiermem.errors import RefusedError, TooLongError
from tiermem.notes import evidence, writing
from tiermem.notes.batching import SUBSTANCE
from tiermem.pipeline.events import stretch_body
from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, FileUpdate, Updates
from tiermem.records import STATEMENT, Json, Memory, SummaryState
from tiermem.text.prose import is_filler


def _is_small_talk(message: Memory) -> bool:
    """Three words of the user's may be a statement, however common each is: "I work nights"."""
    is_long = message.role == "user" and len(message.content.split()) > 2
    return not is_long and is_filler(message.content)


class Planner(Agent):
    """One call gives the changes to the notes, and each stretch's summary and open work."""

    guards = (FilePattern("readings/*.json"),)
    produces = (FileDescriptor("plans/*.json"),)

    async def execute(self) -> Updates:
        self._plan: Json = {"changes": [], "read": [], "stretches": self.input.body["stretches"]}
        memories = self.run.writer.store.memories
        turns = evidence.turns([memories.by_ids(s["ids"]) for s in self._plan["stretches"]])
        records = [memory for memory in memories.by_ids(self.input.sources) if memory.is_failure]
        turns = evidence.with_failures(turns, records)
        said = [message for turn in turns for message in turn.messages]
        if not records and all(map(_is_small_talk, said)):
            self._plan["read"] = [message.id for message in said]
        elif self.can_think:
            await self._read(turns)
        return [self.output(self._plan)]

    async def _read(self, turns: Sequence[evidence.Turn]) -> None:
        """Have the LLM read the turns, and add its results to the plan.

        Turns that are too long for one prompt are split in half. A bad reply leaves them unread.
        """
        store, said = self.run.writer.store, [m for turn in turns for m in turn.messages]
        held = evidence.notes(store, said, self.run.now)
        try:
            if len(turns) > 1 and evidence.size(said) > self.part_tokens:
                raise TooLongError
            reply = writing.json_object(await self.think(writing.prompt(store, held, turns)))
        except TooLongError:
            if middle := len(turns) // 2:
                await self._read(turns[:middle])
                await self._read(turns[middle:])
            return
        except RefusedError:
            return
        self._plan["changes"] += writing.changes(reply, held, turns)
        self._plan["read"] += [m.id for m in said if isinstance(reply.get("notes"), list)]
        told = {str(s.get("session")): s for s in writing.objects(reply.get("sessions"), "summary")}
        for number in dict.fromkeys(turn.stretch for turn in turns):
            if about := told.get(str(number + 1)):
                stretch, still_open = self._plan["stretches"][number], about.get("open")
                stretch["summary"] = f"{stretch.get('summary', '')}\n{about['summary']}".strip()
                stretch["open"] = still_open.strip() if isinstance(still_open, str) else ""


class Expander(Agent):
    """Makes an action of each change in a plan, and passes each stretch on for its summary."""

    guards = (FilePattern("plans/*.json"),)
    produces = (FileDescriptor("actions/*.json"), FileDescriptor("planned/*.json"))
    thinks = False

    async def execute(self) -> Updates:
        return [lambda _: self._expand(self.input.body)]

    def _expand(self, plan: Json) -> list[FileUpdate]:
        writer, memories = self.run.writer, self.run.writer.store.memories
        memories.change([message.seq for message in memories.by_ids(plan["read"])], noted=1)
        for drawn in memories.by_sources(plan["read"]):
            if (drawn.source, drawn.label, drawn.state) == (STATEMENT, None, "active"):
                writer.change(drawn, state="superseded", valid_until=self.run.now)
        updates = [
            self.output({"command": "note", "arguments": change}, 0, f"{self.name}-{number}")
            for number, change in enumerate(plan["changes"])
        ]
        least = min(SUBSTANCE, writer.config["medium_term.summary_threshold"])
        for number, stretch in enumerate(plan["stretches"]):
            messages = [m for m in memories.by_ids(stretch["ids"]) if m.owed == SummaryState.QUEUED]
            is_slight = sum(message.tokens for message in messages) < least
            if is_slight and not stretch.get("summary") and not stretch["asked"]:
                memories.change(
                    [m.seq for m in messages], owed=SummaryState.IMPORTED
                )  # worth no call
            elif messages:
                body = stretch_body(messages) | stretch
                updates.append(self.output(body, 1, f"{self.name}-{number}", stretch["ids"]))
        return updates
