"""The node that runs MemoryManager's commands and checks what came of them."""

from tiermem.errors import PipelineError
from tiermem.notes import writing
from tiermem.notes.checking import UnfoundedError
from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, FileUpdate, Memories, Updates
from tiermem.records import Json, Memory

COMMANDS = ("add", "update", "share", "consolidate", "prune", "note")


class Executor(Agent):
    """Takes {command, arguments}. The outcome is checked in the store, which needs no LLM."""

    guards = (FilePattern("actions/*.json"),)
    produces = (FileDescriptor("outcomes/*.json"),)
    thinks = False

    async def execute(self) -> Updates:
        if self.input.body.get("command") not in COMMANDS:
            raise PipelineError(f"an action's command must be one of {', '.join(COMMANDS)}")
        return [self._carry_out]

    def _carry_out(self, memory: Memories) -> list[FileUpdate]:
        command, arguments = self.input.body["command"], dict(self.input.body.get("arguments", {}))
        outcome: Json = {"command": command, "arguments": arguments, "ok": True}
        if command == "note":
            try:
                writing.carry_out(self.run.writer, memory.scope, arguments, self.input.sources)
            except UnfoundedError as reason:
                writer, path = self.run.writer, self.input.path
                log = writer.store.documents.log
                log(memory.scope, self.run.now, self.id, path, "refused", str(reason))
                outcome["ok"] = False
            return [self.output(outcome)]
        if command == "add":
            arguments.setdefault("sources", self.input.sources)
        result = getattr(memory, command)(**arguments)
        if isinstance(result, Memory):
            if memory.get(result.id).state != "active":
                raise PipelineError(f"{command} did not leave {result.id} current")
            outcome["id"] = result.id
        return [self.output(outcome)]
