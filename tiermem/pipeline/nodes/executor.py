"""The node that runs MemoryManager's commands and checks what came of them."""

from tiermem.errors import NotFoundError, PipelineError
from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, FileUpdate, Memories, Updates
from tiermem.records import DISTILLED, Json, Memory, project_tags
from tiermem.text import times

COMMANDS = ("add", "update", "share", "consolidate", "prune")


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
        if command == "add":
            arguments.setdefault("sources", self.input.sources)
            if not _permit_replacing(memory, arguments):
                return [self.output(outcome | {"ok": False})]
        result = getattr(memory, command)(**arguments)
        if isinstance(result, Memory):
            if memory.get(result.id).state != "active":
                raise PipelineError(f"{command} did not leave {result.id} current")
            outcome["id"] = result.id
        return [self.output(outcome)]


def _permit_replacing(memory: Memories, arguments: Json) -> bool:
    """Drop a `supersedes` that is not allowed. False if a later fact has overtaken this one.

    Only a distilled fact may be replaced. Beside one that a user stated, the new fact is added.
    """
    if not arguments.get("supersedes"):
        return True
    try:
        old = memory.history(arguments.pop("supersedes"))[-1]
    except NotFoundError:
        return True
    projects = [set(project_tags(tags)) for tags in (old.tags, arguments.get("tags", ()))]
    replaceable = (old.source, old.state, old.scope) == (DISTILLED, "active", memory.scope)
    if replaceable and old.type != "core" and projects[0] == projects[1]:
        if "timestamp" in arguments and times.parse(arguments["timestamp"]).timestamp() < old.at:
            return False
        arguments["supersedes"] = old.id
    return True
