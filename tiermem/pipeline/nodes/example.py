"""A small Agent to copy from."""

from tiermem.pipeline import Agent, FileDescriptor, FilePattern, FileUpdate
from tiermem.text.quoting import quote


class Example(Agent):
    """Gives each stretch of conversation a title, and stores that as a note."""

    def __init__(self, node_id: str) -> None:
        super().__init__(node_id)
        self.guards = [FilePattern("stretches/*.json")]
        self.produces = [FileDescriptor("writes/title_*.json")]

    async def execute(self) -> list[FileUpdate]:
        if not self.can_think:
            return []
        stretch = self.input.body
        opening = "\n".join(quote(message["content"][:300]) for message in stretch["messages"][:10])
        title = await self.think(f"{opening}\n\nGive this conversation a title, in its language.")
        note = {"content": title, "type": "medium", "kind": "title", "tags": stretch["tags"]}
        return [self.output(note)]
