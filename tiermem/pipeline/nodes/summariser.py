"""The node that writes a stretch of conversation into the medium tier."""

from collections.abc import Awaitable, Callable, Iterator, Sequence

from tiermem.errors import RefusedError, TooLongError
from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, Updates
from tiermem.pipeline.nodes import extractive
from tiermem.records import Json
from tiermem.text import tokens
from tiermem.text.quoting import quote
from tiermem.text.secrets import mask
from tiermem.text.sentences import parts
from tiermem.text.terms import is_chinese

_ENGLISH = (
    "Summarise the conversation above in a few sentences, in the language it is written in: what "
    "was asked, done, decided and left open. Keep names, numbers, dates and preferences, and leave "
    "out code and logs. Where something was corrected, give only the outcome. Reply with the "
    "summary alone."
)
_CHINESE = (
    "请用中文写出以上对话的摘要，几句话即可：问了什么、做了什么、决定了什么、还有什么没做完。"
    "保留人名、数字、日期和偏好，不要抄代码和日志；中途改过的只写最后的结果。只输出摘要本身。"
)
_SMALLEST_PART = 40


def transcripts(messages: Sequence[Json], limit: int) -> Iterator[tuple[str, list[Json]]]:
    """Pieces of about `limit` tokens: each as quoted lines, and as messages. Long ones are cut."""
    count = tokens.load() if tokens.is_downloaded() else tokens.estimate
    lines: list[str] = []
    held: list[Json] = []
    used = 0
    for message in messages:
        for piece in parts(mask(message["content"]), limit, count):
            line = f"{message['day']} {quote(message['who'])[1:-1]}: {quote(piece)}"
            if lines and used + count(line) > limit:
                yield _conversation(lines), held
                lines, held, used = [], [], 0
            lines.append(line)
            held.append(message | {"content": piece})
            used += count(line)
    yield _conversation(lines), held


def _conversation(lines: Sequence[str]) -> str:
    return "\n".join(["<conversation>", *lines, "</conversation>"])


async def _in_parts(
    ask: Callable[[str], Awaitable[str]], messages: Sequence[Json], limit: int
) -> list[str]:
    """The answers for all of a conversation. Once a part proves too long, they get smaller."""
    answers: list[str] = []
    waiting = list(transcripts(messages, limit))
    while waiting:
        try:
            answers.append(await ask(waiting[0][0]))
            del waiting[0]
        except TooLongError:
            failed, rest = waiting[0][0], [m for _, held in waiting for m in held]
            while waiting[0][0] == failed:
                if (limit := limit // 2) < _SMALLEST_PART:
                    raise
                waiting = list(transcripts(rest, limit))
    return answers


class Summariser(Agent):
    """A stretch in a batch comes back from the planner, as a rule with its summary."""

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
            content = await self._by_model(messages, self.part_tokens)
        else:
            content = extractive.summarise(messages)
        fields = {name: stretch[name] for name in ("session", "timestamp", "tags")}
        fields |= {"content": content, "type": "medium", "kind": "summary", "source": "summary"}
        metadata = {"method": "model" if self.can_think else "extractive"}
        metadata |= {"open": stretch["open"]} if "open" in stretch else {}
        return [self.output(fields | {"metadata": metadata})]

    async def _by_model(self, messages: Sequence[Json], limit: int) -> str:
        said = [m for m in messages if m["role"] == "user"] or messages
        chinese = is_chinese(" ".join(message["content"][:500] for message in said))
        instruction = _CHINESE if chinese else _ENGLISH

        async def summarise(text: str) -> str:
            # Small models follow an instruction better when it comes after the transcript.
            return _checked(await self.think(f"{text}\n\n{instruction}"), text, instruction)

        return "\n".join(dict.fromkeys(await _in_parts(summarise, messages, limit)))


def _checked(reply: str, transcript: str, instruction: str) -> str:
    copied = sum(line in reply for line in transcript.splitlines()[1:-1])
    if "<conversation>" in reply or instruction[:14] in reply or copied:
        raise RefusedError("the model echoed its prompt")
    return reply
