"""The one way in for text. Commands, hooks, importers, nodes and edited files all come here."""

from collections.abc import Mapping
from typing import Any

from tiermem.errors import InputError
from tiermem.lifecycle import fields
from tiermem.records import Memory, Scope
from tiermem.text import json_text, wrappers
from tiermem.text.quoting import without_own_block, without_private
from tiermem.text.secrets import mask, mask_field

OWN_BLOCK = "A context block from this memory was left out."
PRIVATE = "The text inside <private> was left out."
WRAPPED = "What a host or another agent put around the text was left out."
INLINE_FILE = "An inline image or file was left out."
MASKED = "A secret was masked before saving. Use --keep-secrets to keep it as typed."

_STEPS = (
    (OWN_BLOCK, without_own_block),
    (PRIVATE, without_private),
    (WRAPPED, wrappers.without_wrappers),
    (INLINE_FILE, wrappers.without_inline_files),
)
_TEXT_FIELDS = ("content", "metadata", "source", "tags", "entities", "speaker")
_PIECE = fields.MAX_TEXT_BYTES // 4  # characters that are sure to fit in one memory


class Intake:
    """Cleans text, and keeps in `notices` what it has taken out, for the user to be told."""

    def __init__(self, keep_secrets: bool = False) -> None:
        self._keep_secrets = keep_secrets
        self.notices: dict[str, None] = {}

    def text(self, text: str, name: str = "") -> str:
        """`name` is that of the JSON field which holds the text, if one does."""
        if len(text) > json_text.LARGEST:
            raise InputError("The text is over the limit of 1 MB. Split it.")
        for notice, step in _STEPS:
            text = self._noted(notice, text, step(text))
        if self._keep_secrets:
            return text
        return self._noted(MASKED, text, mask_field(name, text) if name else mask(text))

    def turn(self, text: str) -> list[str]:
        """What to keep of a host's turn: nothing, its text, or the pieces of a very long one."""
        said = self.text(text).strip()
        if wrappers.is_automatic(said):
            return []
        if len(said) <= _PIECE:
            return [said] if said else []
        from tiermem.text.sentences import parts

        return [piece for piece in parts(said, _PIECE) if piece.strip()]

    def memory(self, record: Mapping[str, Any], scope: Scope, now: float) -> Memory | None:
        """A checked memory, or None if nothing is left of its text."""
        from tiermem.lifecycle import building  # a query does without it

        cleaned = dict(record)
        for name in _TEXT_FIELDS:
            if json_text.is_deeper(record.get(name), fields.DEEPEST):
                raise InputError(f"{name} is nested deeper than the limit of {fields.DEEPEST}.")
            cleaned[name] = self._value(record.get(name))
        content = cleaned["content"]
        if isinstance(content, str) and content != record["content"] and not content.strip():
            return None
        return building.build(cleaned, scope, now)

    def _value(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {self._value(key): self._value(item, str(key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._value(item) for item in value]
        return self.text(value, name) if isinstance(value, str) else value

    def _noted(self, notice: str, before: str, after: str) -> str:
        if after != before:
            self.notices[notice] = None
        return after


def holds_secret(memory: Memory) -> bool:
    intake = Intake()
    intake.memory({name: getattr(memory, name) for name in _TEXT_FIELDS}, memory.scope, memory.at)
    return MASKED in intake.notices
