"""Rules that turn a message into a fact with no LLM, and the node that learns new ones."""

import re
from datetime import date

from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, FileUpdate, Router, Updates
from tiermem.pipeline.nodes.distilling import ask_for_json
from tiermem.records import DISTILLED, Json, derived_id, project_tags
from tiermem.text import cues
from tiermem.text.dates import with_dates
from tiermem.text.quoting import quote
from tiermem.text.sentences import is_question, sentences
from tiermem.text.terms import content_terms, fold, is_chinese, is_han

_READ = 20_000


class Reflex(Router):
    """Makes a fact of a request to remember, and of what `patterns` or a learned rule matches."""

    guards = (FilePattern("messages/*.json"),)
    produces = (FileDescriptor("actions/reflex_*.json"),)

    def prepare(self) -> None:
        try:
            patterns = self.config.get("patterns", ())
            self._patterns = [re.compile(pattern, re.IGNORECASE) for pattern in patterns]
        except re.error as error:
            raise ValueError(f"config.patterns: {error}") from None

    async def execute(self) -> Updates:
        if not self.run.has_tier("long"):
            return []
        message, facts = self.input.body, list[tuple[str, str]]()
        openings = tuple(rule.body["opening"] for rule in self.read("rules/*.json"))
        text = re.sub(r"(?s)```.*?```", "", message["content"][:_READ])
        for sentence in map(str.strip, sentences(re.sub(r"([:：])\s*\n\s*", r"\1 ", text))):
            if is_question(sentence):
                continue
            if request := cues.to_remember(sentence):
                facts.append((request, "reflex"))
            elif match := next(filter(None, (p.match(sentence) for p in self._patterns)), None):
                facts.append((match[match.lastindex or 0].strip(), "reflex"))
            elif opening(sentence) in openings:
                facts.append((sentence, DISTILLED))
        return [
            self.output(_action(message, fact, source), 0, f"{self.name}-{number}", [message["id"]])
            for number, (fact, source) in enumerate(facts[:20], 1)
            if content_terms(fact)
        ]


def _action(message: Json, fact: str, source: str) -> Json:
    arguments = {name: message[name] for name in ("timestamp", "session", "speaker")}
    # The user's own words stay as they are: "Yesterday" may be a song.
    dated = with_dates(fact, date.fromisoformat(message["day"])) != fact
    note = f"（{message['day']} 所说）" if is_chinese(fact) else f" (said on {message['day']})"
    arguments["content"] = fact + note * dated
    arguments["tags"] = project_tags(message["tags"])
    return {"command": "add", "arguments": arguments | {"type": "long", "source": source}}


def opening(sentence: str) -> str:
    """Its first three characters in Chinese, or words in English."""
    folded = fold(sentence).strip()
    return folded[:3] if is_han(folded) else " ".join(folded.split()[:3])


class ReflexLearner(Agent):
    """Makes a rule of a way to start a sentence that has given a fact `times` times."""

    guards = (FilePattern("outcomes/*.json"),)
    produces = (FileDescriptor("rules/*.json"),)

    async def execute(self) -> Updates:
        outcome = self.input.body
        words = outcome.get("arguments", {}).get("metadata", {}).get("quote")
        if not (outcome.get("ok") and words and self.can_think):
            return []
        id = derived_id(opening(words))[:8]
        path = f"state/{self.id}/{id}.json"
        quotes: list[str] = next((document.body["quotes"] for document in self.read(path)), [])
        times = self.config.get("times", 3)
        if len(quotes) >= times:  # decided once, so a rule that was deleted stays deleted
            return []
        updates = [FileUpdate(path, {"quotes": (quotes := [*quotes, words])})]
        if len(quotes) == times:
            prompt = (
                "<examples>\n"
                + "\n".join(map(quote, quotes))
                + "\n</examples>\n\nWould nearly every "
                f"statement that starts with {quote(opening(words))} be a lasting fact about the "
                'user? Reply with JSON alone: {"always": true or false}'
            )
            if (await ask_for_json(self, prompt)).get("always") is True:
                updates.append(self.output({"opening": opening(words)}, name=id))
        return updates
