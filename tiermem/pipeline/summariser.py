"""The node that writes a stretch of conversation into the medium tier."""

from collections.abc import Iterator, Sequence

from tiermem.errors import RefusedError, TooLongError
from tiermem.lifecycle import extractive
from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, Updates
from tiermem.records import Json
from tiermem.text import tokens
from tiermem.text.quoting import quote
from tiermem.text.secrets import mask
from tiermem.text.sentences import parts
from tiermem.text.terms import is_chinese

_ENGLISH = (
    "Summarise the conversation above in a few sentences, in the language it is written in. Keep "
    "names, numbers, dates, preferences, decisions and open tasks. Reply with the summary alone."
)
_CHINESE = (
    "请用中文写出以上对话的摘要，几句话即可。"
    "保留人名、数字、日期、偏好、决定和待办事项。只输出摘要本身。"
)
_SMALLEST_PART = 500


def transcripts(messages: Sequence[Json], limit: int) -> Iterator[str]:
    """The messages as quoted lines, in pieces of about `limit` tokens. Long ones are cut."""
    count = tokens.load() if tokens.is_downloaded() else tokens.estimate
    lines: list[str] = []
    used = 0
    for message in messages:
        for piece in parts(mask(message["content"]), limit, count):
            line = f"{message['day']} {quote(message['who'])[1:-1]}: {quote(piece)}"
            if lines and used + count(line) > limit:
                yield "<conversation>\n" + "\n".join(lines) + "\n</conversation>"
                lines, used = [], 0
            lines.append(line)
            used += count(line)
    yield "<conversation>\n" + "\n".join(lines) + "\n</conversation>"


class Summariser(Agent):
    guards = (FilePattern("stretches/*.json"),)
    produces = (FileDescriptor("writes/summary_*.json"),)

    async def execute(self) -> Updates:
        stretch = self.input.body
        messages = stretch["messages"]
        if self.can_think:
            content = await self._by_model(messages, self.config.get("part_tokens", 6000))
        else:
            content = extractive.summarise(messages)
        fields = {name: stretch[name] for name in ("session", "timestamp", "tags")}
        fields |= {"content": content, "type": "medium", "kind": "summary", "source": "summary"}
        method = "model" if self.can_think else "extractive"
        return [self.output(fields | {"metadata": {"method": method}})]

    async def _by_model(self, messages: Sequence[Json], limit: int) -> str:
        said = [m for m in messages if m["role"] == "user"] or messages
        chinese = is_chinese(" ".join(message["content"][:500] for message in said))
        instruction = _CHINESE if chinese else _ENGLISH
        try:
            # Small models follow an instruction better when it comes after the transcript.
            replies = [
                _checked(await self.think(f"{text}\n\n{instruction}"), text, instruction)
                for text in transcripts(messages, limit)
            ]
        except TooLongError:
            if limit <= _SMALLEST_PART:
                raise
            return await self._by_model(messages, limit // 2)
        return "\n".join(dict.fromkeys(replies))


def _checked(reply: str, transcript: str, instruction: str) -> str:
    copied = sum(line in reply for line in transcript.splitlines()[1:-1])
    if "<conversation>" in reply or instruction[:14] in reply or copied:
        raise RefusedError("the model echoed its prompt")
    return reply
