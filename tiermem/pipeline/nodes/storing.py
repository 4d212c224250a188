"""The node that writes to the store."""

from tiermem.pipeline.node import FilePattern, Memories, Router, Updates


class MemoryNode(Router):
    """Stores a document that holds `add`'s arguments, and imports a file from the inbox."""

    guards = (FilePattern("writes/*.json"),)

    async def execute(self) -> Updates:
        if self.input.path.startswith("inbox/"):
            # Not an Action: it may be long, and importing again adds nothing.
            self.memory.import_files([self.input.body["file"]], type=self.config.get("type"))
            return []
        return [self._store]

    def _store(self, memory: Memories) -> None:
        memory.add(**{"sources": self.input.sources} | self.input.body)
