"""What a hook does with a turn, whichever host it comes from."""

import json
import os
import re
import time
from contextlib import suppress
from typing import Any

from tiermem import files
from tiermem.errors import InputError
from tiermem.folder import Folder
from tiermem.lifecycle.intake import MASKED, Intake
from tiermem.manager import MemoryManager
from tiermem.records import DAY, DEFAULT, PROJECT_TAG, Json, derived_id

_REMEMBERED_IDS = 300
_KEPT_DAYS = 30
_MASKED = "memory-manager masked a secret in what it stored of this turn."


def field(event: Json, name: str, kind: type = str, default: Any = None) -> Any:
    """Without a default, the field must be there."""
    value = default if event.get(name) is None else event[name]
    if not isinstance(value, kind):
        raise InputError(f"The event has no {name}, or it is not of the usual type.")
    return value


class Turns:
    """One session's turns, and what the host's own conversation shows of memory already."""

    def __init__(
        self, host: str, path: str, named_dir: str | None, options: dict[str, str], patience: float
    ) -> None:
        self._host, self._named_dir, self.options = host, named_dir, options
        self._patience = patience
        self.folder = Folder(path)
        self.masked: list[str] = []  # for the user to be told

    def _notify(self, notice: str) -> None:
        if notice == MASKED:
            self.masked.append(_MASKED)

    def open(self, session: str, project: str | None = None, **scope: str) -> None:
        options: Json = self.options | scope
        self._memory = MemoryManager(self._named_dir, notify=self._notify, **options)
        self._session, self._project = session or DEFAULT, project
        name = derived_id(self._host, *self._memory.scope, session)
        self._path = self.folder.runtime(os.path.join("sessions", name))
        shape = {"since": int | float, "begun": bool, "ids": list, "scheduled": list}
        self._shown = files.read_state(self._path, **shape)

    @property
    def has_begun(self) -> bool:
        """Whether the session has had its opening block since it started or was compacted."""
        return bool(self._shown.get("begun"))

    def record(self, role: str, text: str, turn: str | None = None) -> None:
        if role == "user" and derived_id(text.strip()) in self._shown.get("scheduled", []):
            return
        tags = [PROJECT_TAG + self._project] if self._project else []
        given: Json = {"tags": tags, "source": f"{self._host} hook", "patience": self._patience}
        self._memory.record_turn(text, role, self._session, turn, **given)

    def expect_scheduled(self, prompts: list[str]) -> None:
        """These come from a timer. One that has just come unannounced is taken back."""
        known, hashes = self._shown.get("scheduled", []), [derived_id(p.strip()) for p in prompts]
        if hashes == known:
            return
        self._save(self._shown | {"scheduled": hashes})
        fresh = [
            Intake().turn(p) for p, hash in zip(prompts, hashes, strict=True) if hash not in known
        ]
        last = (
            self._memory.list(1, session=self._session, type=("short", "archive")) if fresh else []
        )
        if last and last[0].role == "user" and [last[0].content] in fresh:
            self._memory.forget(last[0].id)

    def start_over(self, since: float | None = None) -> None:
        """The host's conversation now shows only what is said from this time on."""
        scheduled = self._shown.get("scheduled", [])
        self._save({"since": time.time() if since is None else since, "scheduled": scheduled})
        for entry in os.scandir(os.path.dirname(self._path)):
            with suppress(OSError):
                if time.time() - entry.stat().st_mtime > _KEPT_DAYS * DAY:
                    os.unlink(entry.path)

    def block(self, prompt: str | None, *, opening: bool, lasting: bool, limit: int = 10**9) -> str:
        """`lasting` says that the host keeps a block in its conversation for later turns."""
        query = "".join(Intake().turn(prompt or "")[-1:])
        if not opening and not re.search(r"\w", query):
            return ""
        shown, budget = [str(id) for id in self._shown.get("ids", [])], None
        while True:
            block = self._memory.context(
                query or None,
                budget,
                session=self._session,
                opening=opening,
                shown_since=int(self._shown.get("since", 0)),
                shown=shown,
                project=self._project,
            )
            if len(block["text"].encode("utf-16-le")) <= 2 * limit:
                break
            budget = int(block["tokens"] * 0.8 * min(1, limit / len(block["text"])))
        if opening or (lasting and block["ids"]):
            ids = (shown + block["ids"])[-_REMEMBERED_IDS:] if lasting else []
            self._save(self._shown | {"begun": opening or self.has_begun, "ids": ids})
        return str(block["text"])

    def _save(self, shown: Json) -> None:
        self._shown = shown
        self.folder.make(os.path.dirname(self._path))
        files.write_text(self._path, json.dumps(shown))
