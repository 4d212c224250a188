"""The one way in for text. Commands, hooks, importers, nodes and edited files all come here."""

from collections.abc import Mapping
from typing import Any

from tiermem.errors import InputError
from tiermem.lifecycle import fields
from tiermem.records import Memory, Scope
from tiermem.text import json_text, secrets, wrappers
from tiermem.text.quoting import split_private, without_own_block

OWN_BLOCK = "A context block from this memory was left out."
PRIVATE = "The text inside <private> was left out."
UNCLOSED = "A <private> tag is not closed, so all that follows it was left out."
WRAPPED = "What a host or another agent put around the text was left out."
INLINE_FILE = "An inline image or file was left out."
MASKED = "A secret was masked before saving. Use --keep-secrets to keep it as typed."

BULK = "Most of a very long paste was left out."
_TEXT_FIELDS = ("content", "metadata", "source", "tags", "entities", "speaker")
_PIECE = fields.MAX_TEXT_BYTES // 4  # characters that are sure to fit in one memory
_QUERY_END = 4000  # characters


class Intake:
    """Cleans text, and keeps in `notices` what it has taken out, for the user to be told."""

    def __init__(self, keep_secrets: bool = False) -> None:
        self._keep_secrets = keep_secrets
        self.notices: dict[str, None] = {}
        self.private: list[str] = []  # the passages that it has hidden
        self.secrets: list[str] = []  # the values that it has masked

    def text(self, text: str, role: object = None) -> str:
        """`role` is its writer's. Only the user's own <private> tag hides anything."""
        return self._masked(self._unwrapped(text, role))

    def _unwrapped(self, text: str, role: object) -> str:
        if len(text) > json_text.LARGEST:
            raise InputError("The text is over the limit of 1 MB. Split it.")
        text = self._noted(OWN_BLOCK, text, without_own_block(text))
        if str(role).strip().lower() != "assistant":
            before, (public, hidden) = text, split_private(text)
            text = self._noted(PRIVATE, text, public)
            self.private += hidden
            if hidden and before.endswith(hidden[-1]) and hidden[-1]:
                self.notices[UNCLOSED] = None
        text = self._noted(WRAPPED, text, wrappers.without_wrappers(text))
        return self._noted(INLINE_FILE, text, wrappers.without_inline_files(text))

    def _masked(self, text: str) -> str:
        spans = [] if self._keep_secrets else secrets.spans(text)
        self.secrets += [text[start:end] for start, end in spans if text[start:end] != secrets.MASK]
        return self._noted(MASKED, text, secrets.masked(text, spans))

    def query(self, text: str) -> str:
        """The start and the end of a text that is searched for. Of a huge one, only the start."""
        said = self._unwrapped(text if len(text) <= _PIECE else text[:_QUERY_END], None)
        if len(said) > 2 * _QUERY_END:
            said = f"{said[:_QUERY_END]}\n{said[-_QUERY_END:]}"
        return self._masked(said).strip()

    def turn(self, text: str, role: object = None, *, is_live: bool = False) -> list[str]:
        """What to keep of a host's turn: nothing, its text, or the pieces of a very long one.

        With `is_live` a caller is waiting, so a very long turn is shortened instead of split.
        """
        said = self._unwrapped(text, role)
        if is_live and len(said) > _PIECE:
            from tiermem.text import bulk

            said = self._noted(BULK, said, bulk.shortened(said))
        said = self._masked(said).strip()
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
            cleaned[name] = self._value(record.get(name)) if name != "content" else None
        role = "assistant" if record.get("kind") == "summary" else record.get("role")
        content = record.get("content")
        cleaned["content"] = content = (
            self.text(content, role) if isinstance(content, str) else content
        )
        if isinstance(content, str) and content != record["content"] and not content.strip():
            return None
        return building.build(cleaned, scope, now)

    def finds_secret(self, memory: Memory) -> bool:
        self.text(memory.content, "assistant" if memory.kind == "summary" else memory.role)
        self._value([getattr(memory, name) for name in _TEXT_FIELDS if name != "content"])
        return MASKED in self.notices

    def _value(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {self._value(key): self._value(item, str(key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._value(item) for item in value]
        if not isinstance(value, str):
            return value
        if name and not self._keep_secrets and secrets.is_secret_field(name, value):
            return self._noted(MASKED, value, secrets.MASK)
        return self.text(value)

    def _noted(self, notice: str, before: str, after: str) -> str:
        if after != before:
            self.notices[notice] = None
        return after
