"""The node that writes a stretch of conversation into the medium tier."""

from collections.abc import Sequence

from tiermem import lexicon
from tiermem.errors import RefusedError, TooLongError
from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, Updates
from tiermem.pipeline.nodes import extractive
from tiermem.records import Json
from tiermem.text import tokens
from tiermem.text.quoting import quote
from tiermem.text.secrets import mask
from tiermem.text.sentences import parts

_PIECE = 600  # characters in one line of a prompt


class Summariser(Agent):
    """Summarises a stretch of conversation.

    A batched stretch is skipped until the planner sends it back, usually with its summary written.
    """

    guards = (FilePattern("stretches/*.json"), FilePattern("planned/*.json"))
    produces = (FileDescriptor("writes/summary_*.json"),)

    async def execute(self) -> Updates:
        stretch = self.input.body
        messages = stretch["messages"]
        if stretch.get("batched"):
            return []
        if stretch.get("summary"):
            content = stretch["summary"]
        elif self.can_think:
            content = await self._by_model(messages)
        else:
            content = extractive.summarise(messages)
        fields = {name: stretch[name] for name in ("session", "timestamp", "tags")}
        fields |= {"content": content, "type": "medium", "kind": "summary", "source": "summary"}
        metadata = {"method": "model" if self.can_think else "extractive"}
        metadata |= {"open": stretch["open"]} if "open" in stretch else {}
        return [self.output(fields | {"metadata": metadata})]

    async def _by_model(self, messages: Sequence[Json]) -> str:
        said = [m for m in messages if m["role"] == "user"] or messages
        language = lexicon.of_text(" ".join(message["content"][:500] for message in said))
        pieces = (
            f"{message['day']} {quote(message['who'])[1:-1]}: {quote(piece)}"
            for message in messages
            for piece in parts(mask(message["content"]), _PIECE)
        )
        summaries = await self._in_halves(list(pieces), language["summary"]["instruction"])
        return "\n".join(dict.fromkeys(summaries))

    async def _in_halves(self, lines: list[str], instruction: str) -> list[str]:
        """Small models follow an instruction better when it comes after the transcript."""
        count = tokens.load() if tokens.is_downloaded() else tokens.estimate
        text = "\n".join(["<conversation>", *lines, "</conversation>"])
        try:
            if len(lines) > 1 and count(text) > self.part_tokens:
                raise TooLongError
            return [_checked(await self.think(f"{text}\n\n{instruction}"), text, instruction)]
        except TooLongError:
            if not (middle := len(lines) // 2):
                raise
            first = await self._in_halves(lines[:middle], instruction)
            return first + await self._in_halves(lines[middle:], instruction)


def _checked(reply: str, transcript: str, instruction: str) -> str:
    copied = sum(line in reply for line in transcript.splitlines()[1:-1])
    if "<conversation>" in reply or instruction[:14] in reply or copied:
        raise RefusedError("the model echoed its prompt")
    return reply
