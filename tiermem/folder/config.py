"""The settings in force: the packaged defaults, overridden key by key by the folder's file."""

import json
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tiermem.errors import ConfigError
from tiermem.folder.endpoint import PROGRAMS, ZHIPU_KEYS, Endpoint
from tiermem.folder.layout import CONFIG, RUNTIME, TOPOLOGY, Folder
from tiermem.records import TIERS, Json
from tiermem.system import files

_NEEDS_TRUST = ("llm.", "embedding.", "storage.", "medium_term.summary_model")
_USED = "settings-used"  # in RUNTIME, once the folder's endpoints or nodes have been in force


class Config:
    """Settings by dotted name, as in `config["short_term.window_size"]`."""

    def __init__(self, folder: Folder, environ: Mapping[str, str] = os.environ) -> None:
        self.folder = folder
        self.environ = environ
        self.stamp = _stamp(folder)
        self._defaults, self._own = _read(folder, self.stamp)
        self.ignored = [key for key in self._own if key.startswith(_NEEDS_TRUST)]
        if not self.ignored or folder.is_trusted():
            self.ignored = []
        elif self._own.get("storage.backend") == "postgres":
            raise ConfigError(
                f"{folder.file(CONFIG)} names a database server. If you trust this folder, "
                f"run `init --dir {folder.path}` once."
            )
        for key in self.ignored:
            del self._own[key]

    def note_use(self) -> None:
        """Record that the folder's own endpoints or nodes have been in use.

        From then on, if a key or trust is missing, work waits instead of falling back to a
        lower-quality method.
        """
        mark, has_nodes = self.folder.runtime(_USED), os.path.exists(self.folder.file(TOPOLOGY))
        if not os.path.exists(mark):
            with suppress(OSError, ConfigError):
                if (
                    self.llm()
                    or self["embedding.base_url"]
                    or (has_nodes and self.folder.is_trusted())
                ):
                    files.create(mark).close()

    def has_lost_trust(self) -> bool:
        """Whether settings that were once in force here are now ignored, as after a move."""
        return os.path.exists(self.folder.runtime(_USED)) and not self.folder.is_trusted()

    def distrust(self) -> str:
        return (
            f"The endpoints and nodes set in {self.folder.path} are ignored, as it may come from "
            f"someone else. To trust it, run `init --dir {self.folder.path}`"
        )

    def llm_awaits(self) -> str | None:
        """Why work must wait for the LLM (a missing key or lost trust), or None if it need not."""
        if any(key.startswith(("llm.base_url", "medium_term.")) for key in self.ignored):
            return self.distrust() if self.has_lost_trust() else None
        named = self.named_llm()
        # A model's name alone, as in a copy of the defaults, does not yet ask for an LLM.
        is_wanted = "llm.base_url" in self._own or os.path.exists(self.folder.runtime(_USED))
        if named and named.lacks_key and is_wanted:
            return f"{named.key_name} is not set, and {named!r} needs it"
        return None

    def __getitem__(self, key: str) -> Any:
        return self._own.get(key, self._defaults[key])

    def refreshed(self) -> "Config":
        """This config, or a new one if a file has changed."""
        stamp = _stamp(self.folder)
        if stamp == self.stamp:
            return self
        if not stamp[1] and not os.path.isdir(self.folder.file(RUNTIME)):  # no call for defaults
            raise ConfigError(f"{self.folder.path} has been moved or removed.")
        return Config(self.folder, self.environ)

    def enabled_tiers(self) -> tuple[str, ...]:
        return tuple(t for t in TIERS if t in ("core", "archive") or self[f"{t}_term.enabled"])

    def require_tier(self, tier: str) -> None:
        if tier not in self.enabled_tiers():
            raise ConfigError(
                f"The {tier} tier is disabled: memory.{tier}_term.enabled is false in "
                f"{self.folder.file(CONFIG)}. Enable it, or use another tier."
            )

    def named_llm(self) -> Endpoint | None:
        """The LLM that the folder's own config names, whether or not its key is there."""
        if "medium_term.summary_model" not in self._own and "llm.base_url" not in self._own:
            return None
        url, name = self.expanded("llm.base_url"), self._own.get("llm.api_key_env")
        names = [name] if name else []
        if url.rstrip("/") == self._defaults["llm.base_url"] and name in (None, *ZHIPU_KEYS):
            names += ZHIPU_KEYS
        key = next(filter(None, map(self.environ.get, names)), None)
        model, extra = self["medium_term.summary_model"], json.dumps(self["llm.extra_body"] or {})
        if url in PROGRAMS:
            usual = "haiku" if url == "claude-code" else ""  # the others know their own
            model, names = self._own.get("medium_term.summary_model", usual), []
        return Endpoint(url, model, names[0] if names else None, key, self["llm.timeout"], extra)

    def llm(self) -> Endpoint | None:
        named = self.named_llm()
        return None if named is None or named.lacks_key else named

    def wants_llm(self) -> bool:
        """Whether there is an LLM, or work is to wait for one."""
        return bool(self.llm() or self.llm_awaits())

    def embedding_endpoint(self) -> Endpoint | None:
        if not self["embedding.base_url"]:
            return None
        url, name = self.expanded("embedding.base_url"), self["embedding.api_key_env"]
        key = self.environ.get(name) if name else None
        return Endpoint(url, self["embedding.model"], name, key, self["embedding.timeout"])

    def expanded(self, key: str) -> str:
        return self.expand(self[key] or "", f"memory.{key}")

    def expand(self, text: str, what: str) -> str:
        """The text with each ${NAME} replaced from the environment."""

        def variable(match: re.Match[str]) -> str:
            if match[1] not in self.environ:
                raise ConfigError(f"{what} uses ${{{match[1]}}}, which is not set.")
            value = self.environ[match[1]]
            before, after = match.string[: match.start()], match.string[match.end() :]
            if "://" in before and "@" in after:  # a URL's user or password
                from urllib.parse import quote

                return quote(value, safe="")
            return value

        return re.sub(r"\$\{(\w+)\}", variable, text)


def _stamp(folder: Folder) -> list[str]:
    return [files.signature(path) for path in (files.packaged(CONFIG), folder.file(CONFIG))]


def _read(folder: Folder, stamp: list[str]) -> tuple[Json, Json]:
    """Both files, checked. They are cached as JSON: PyYAML would add a third to an `add`."""
    cache = folder.runtime("config.json")
    with suppress(OSError, ValueError):
        check, _, body = files.read_text(cache).partition("\n")
        if check == _check(stamp, body):
            defaults, own = json.loads(body)
            return defaults, own
    from tiermem.folder import config_file

    defaults = config_file.read_defaults()
    own = config_file.read(folder.file(CONFIG), defaults) if stamp[1] else {}
    with suppress(OSError):
        body = json.dumps([defaults, own])
        files.write_text(cache, f"{_check(stamp, body)}\n{body}")
    return defaults, own


def _check(stamp: list[str], body: str) -> str:
    return str(zlib.crc32(f"{stamp}{body}".encode()))
