"""What a hook does with a turn, whichever host it comes from."""

import json
import os
import re
import time
from contextlib import suppress

from tiermem import files
from tiermem.errors import InputError
from tiermem.folder import Folder
from tiermem.lifecycle.fields import MAX_TEXT_BYTES
from tiermem.manager import MemoryManager
from tiermem.records import DAY, DEFAULT, PROJECT_TAG, Json, derived_id
from tiermem.text.turns import spoken

_PIECE = MAX_TEXT_BYTES // 4  # characters that are sure to fit in one memory
_REMEMBERED_IDS = 300
_KEPT_DAYS = 30


def field(event: Json, name: str) -> str:
    if not isinstance(value := event.get(name), str):
        raise InputError(f"The event has no {name}.")
    return value


class Turns:
    """One session's turns, and what the host's own conversation shows of memory already."""

    def __init__(
        self, host: str, path: str, named_dir: str | None, options: dict[str, str]
    ) -> None:
        self._host, self._named_dir, self.options = host, named_dir, options
        self.folder = Folder(path)

    def open(self, session: str, project: str | None = None, **scope: str) -> None:
        options: Json = self.options | scope
        self._memory = MemoryManager(self._named_dir, notify=lambda _: None, **options)
        self._session, self._project = session or DEFAULT, project
        name = derived_id(self._host, *self._memory.scope, session)
        self._path = self.folder.runtime(os.path.join("sessions", name))
        self._shown: Json = {}
        with suppress(OSError, ValueError):
            self._shown = json.loads(files.read_text(self._path))

    @property
    def has_begun(self) -> bool:
        """Whether the session has had its opening block since it started or was compacted."""
        return bool(self._shown.get("begun"))

    def record(self, role: str, text: str, turn: str | None = None) -> None:
        said = spoken(text)
        tags = [PROJECT_TAG + self._project] if self._project else []
        for start in range(0, len(said), _PIECE):
            if (piece := said[start : start + _PIECE]).strip():
                key = turn and f"{turn}/{start}"
                source = f"{self._host} hook"
                self._memory.record_turn(piece, role, self._session, key, tags=tags, source=source)

    def start_over(self, since: float | None = None) -> None:
        """The host's conversation now shows only what is said from this time on."""
        self._save({"since": time.time() if since is None else since})
        for entry in os.scandir(os.path.dirname(self._path)):
            with suppress(OSError):
                if time.time() - entry.stat().st_mtime > _KEPT_DAYS * DAY:
                    os.unlink(entry.path)

    def block(self, prompt: str | None, *, opening: bool, lasting: bool, limit: int = 10**9) -> str:
        """`lasting` says that the host keeps a block in its conversation for later turns."""
        query = spoken(prompt or "")[-_PIECE:]
        if not opening and not re.search(r"\w", query):
            return ""
        shown, budget = self._shown.get("ids", []), None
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
        files.make_folder(os.path.dirname(self._path))
        files.write_text(self._path, json.dumps(shown))
