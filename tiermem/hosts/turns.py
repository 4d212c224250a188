"""What a hook does with a turn, whichever host it comes from."""

import json
import os
import re
import time
from contextlib import suppress
from typing import Any

from tiermem.errors import InputError
from tiermem.folder.layout import Folder
from tiermem.lifecycle.intake import MASKED, Intake
from tiermem.manager import MemoryManager
from tiermem.records import DAY, DEFAULT, PROJECT_TAG, Json, derived_id
from tiermem.system import files
from tiermem.system.threads import Task
from tiermem.text.secrets import fingerprints, mask_echoes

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
        shape = {
            "since": int | float,
            "begun": bool,
            "ids": list,
            "scheduled": list,
            "secrets": list,
        }
        self._shown = files.read_state(self._path, **shape)

    @property
    def has_begun(self) -> bool:
        """Whether the session has had its opening block since it started or was compacted."""
        return bool(self._shown.get("begun"))

    def record(self, role: str, text: str, turn: str | None = None) -> None:
        if role == "user" and derived_id(text.strip()) in self._shown.get("scheduled", []):
            return
        secrets = self._shown.get("secrets", [])
        if role != "user" and (safe := mask_echoes(text, secrets)) != text:
            text = safe
            self._notify(MASKED)
        if (fresh := fingerprints(text) if role == "user" else []) != secrets:
            self._save(secrets=fresh)
        tags = [PROJECT_TAG + self._project] if self._project else []
        given: Json = {"tags": tags, "source": f"{self._host} hook", "patience": self._patience}
        self._memory.record_turn(text, role, self._session, turn, **given)

    def expect_scheduled(self, prompts: list[str]) -> None:
        """These come from a timer. One that has just come unannounced is taken back."""
        known, hashes = self._shown.get("scheduled", []), [derived_id(p.strip()) for p in prompts]
        if hashes == known:
            return
        self._save(scheduled=hashes)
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
        self._save(since=time.time() if since is None else since, begun=False, ids=[])
        for entry in os.scandir(os.path.dirname(self._path)):
            with suppress(OSError):
                if time.time() - entry.stat().st_mtime > _KEPT_DAYS * DAY:
                    os.unlink(entry.path)

    def answer(self, prompt: str, turn: str | None, *, record: bool, **showing: Any) -> str:
        """The block for a prompt. The store's code loads while the worker searches."""
        recalling = Task(lambda: self.block(prompt, **showing))
        if record:
            import tiermem.lifecycle.turns  # noqa: F401

            # Stored after the search as a rule, so that its own words never weigh on that.
            recalling.wait(self._patience)
            self.record("user", prompt, turn)
        return recalling.result()

    def block(self, prompt: str, *, opening: bool, lasting: bool, longest: int = 10**9) -> str:
        """`lasting` says that the host keeps a block in its conversation for later turns."""
        query = "".join(Intake().turn(prompt)[-1:])
        if not opening and not re.search(r"\w", query):
            return ""
        shown = [id for id in self._shown.get("ids", []) if isinstance(id, str)]
        block = self._memory.context(
            query or None,
            session=self._session,
            project=self._project,
            opening=opening,
            shown_since=int(self._shown.get("since", 0)),
            shown=shown,
            longest=longest,
        )
        if opening or (lasting and block["ids"]):
            ids = (shown + block["ids"])[-_REMEMBERED_IDS:] if lasting else []
            self._save(begun=opening or self.has_begun, ids=ids)
        return str(block["text"])

    def _save(self, **changes: Any) -> None:
        self._shown.update(changes)
        self.folder.make(os.path.dirname(self._path))
        files.write_text(self._path, json.dumps(self._shown), durable=False)
