"""Rules that turn a message into a fact with no LLM, and the node that learns new ones."""

import re

from tiermem.notes.typed import typed_text
from tiermem.notes.writing import json_object
from tiermem.pipeline.node import Agent, FileDescriptor, FilePattern, FileUpdate, Router, Updates
from tiermem.records import BY_MODEL, BY_USER, derived_id
from tiermem.text.quoting import quote
from tiermem.text.sentences import is_question, sentences
from tiermem.text.terms import fold, is_han


class Reflex(Router):
    """Makes a fact of each sentence that one of `patterns` or a learned rule matches."""

    guards = (FilePattern("messages/*.json"),)
    produces = (FileDescriptor("actions/reflex_*.json"),)

    def prepare(self) -> None:
        try:
            patterns = self.config.get("patterns", ())
            self._patterns = [re.compile(pattern, re.IGNORECASE) for pattern in patterns]
        except re.error as error:
            raise ValueError(f"config.patterns: {error}") from None

    async def execute(self) -> Updates:
        openings = [rule.body["opening"] for rule in self.read("rules/*.json")]
        if not (self._patterns or openings) or not self.run.writer.config["long_term.enabled"]:
            return []
        message, facts = self.input.body, []
        for sentence in map(str.strip, sentences(typed_text(message["content"]))):
            match = next(
                filter(None, (pattern.match(sentence) for pattern in self._patterns)), None
            )
            if (match or opening(sentence) in openings) and not is_question(sentence):
                text = match[match.lastindex or 0].strip() if match else sentence
                facts.append({"text": text, "quote": text, "by": BY_USER if match else BY_MODEL})
        change = {"change": "write", "kind": "fact", "message": message["id"]}
        actions = ({"command": "note", "arguments": change | fact} for fact in facts[:20])
        return [
            self.output(action, 0, f"{self.name}-{number}", [message["id"]])
            for number, action in enumerate(actions, 1)
        ]


def opening(sentence: str) -> str:
    """Its first three characters in Chinese, or words in English."""
    folded = fold(sentence).strip()
    return folded[:3] if is_han(folded) else " ".join(folded.split()[:3])


class ReflexLearner(Agent):
    """Learns a rule from a sentence opening that has led to a fact `times` times."""

    guards = (FilePattern("outcomes/*.json"),)
    produces = (FileDescriptor("rules/*.json"),)

    async def execute(self) -> Updates:
        outcome = self.input.body
        change = outcome.get("arguments", {})
        words = change.get("quote") if change.get("kind") == "fact" and "by" not in change else None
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
            if json_object(await self.think(prompt)).get("always") is True:
                updates.append(self.output({"opening": opening(words)}, name=id))
        return updates
