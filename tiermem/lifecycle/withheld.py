"""The private or forgotten phrases of each session, recorded so that nothing later repeats them.

Only keyed hashes are stored, in a plain file, because hooks need it while the store is busy. The
key is kept outside the memory folder, so a copy of the folder cannot be used to test guesses.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from tiermem.folder.layout import WITHHELD, Folder, data_home
from tiermem.lifecycle.building import with_text
from tiermem.lifecycle.intake import MASKED
from tiermem.records import (
    COMPACTION,
    DAY,
    MESSAGE_TIERS,
    Filter,
    Memory,
    Notify,
    Scope,
    derived_id,
)
from tiermem.store.tables import Store
from tiermem.system import files
from tiermem.text import secrets

if TYPE_CHECKING:
    from tiermem.text.phrases import Found

LEFT_OUT = "What repeated private or forgotten words was left out."
_MOST = 100_000  # characters that are recorded of one private text, or of one forgetting
_SECRET, _WORDS, _FORGOTTEN = "secret", "words", "forgotten"  # the first word of a line
_COMPARED = 30  # stored messages that are read to tell whether a phrase is no secret


class Withheld:
    """One session's record. Without a session, those of all that the user has used lately."""

    def __init__(self, folder: Folder, scope: Scope, session: str | None) -> None:
        self._folder, self._scope, self._session = folder, scope, session
        self._directory = os.path.join(folder.runtime(WITHHELD), derived_id(scope.user))
        self._path = os.path.join(self._directory, derived_id(session))

    def add(self, passages: Sequence[str], values: Sequence[str] = ()) -> None:
        """Record private passages, and the values of secrets."""
        if not passages and not values:
            return
        from tiermem.text import phrases

        text = "\0".join(passages)[-_MOST:]
        words = phrases.codes(text).union(phrases.names(text), *map(phrases.runs, text.split("\0")))
        found = [(_WORDS, phrase) for phrase in words]
        found += [(_SECRET, phrase) for value in set(values) for phrase in phrases.of_secret(value)]
        self._append(f"{kind} {len(phrase)} {self._hash(phrase)}" for kind, phrase in found)

    def add_forgotten(self, passages: Sequence[str]) -> None:
        self.add(passages)
        self._append([_FORGOTTEN])

    def inherit(self, since: float) -> None:
        """For a fork, whose parent is one of the sessions that were in use since then."""
        self._append(self._lines_since(since))

    def cleaned(
        self, memory: Memory, store: Store | None = None, notify: Notify = lambda _: None
    ) -> Memory | None:
        """With withheld secrets masked, and without the sentences that repeat withheld words.

        A user may say their own words again. None if nothing is left, and for a host's summary
        of a session that has forgotten something, as it would tell of that in other words.
        """
        if not (lines := self._lines()):
            return memory
        if _FORGOTTEN in lines and memory.metadata.get("method") == COMPACTION:
            return None
        from tiermem.text import phrases

        text = memory.content
        found = self._find(text, lines, _SECRET, store)
        # After POSTGRES_PASSWORD=postgres, do not mask the POSTGRES in the variable's name.
        if found := [p for p in found if not (p.phrase.isalpha() and text.startswith("_", p.end))]:
            text = secrets.masked(text, [(place.start, place.end) for place in found])
            notify(MASKED)
        if not memory.is_user_written and (found := self._find(text, lines, _WORDS, store)):
            text = "" if memory.is_failure else phrases.without(text, found)
            notify(LEFT_OUT)
        return with_text(memory, text) if text else None

    def is_repeated_in(self, text: str, store: Store) -> bool:
        lines = self._lines()
        return any(self._find(text, lines, kind, store) for kind in (_SECRET, _WORDS) if lines)

    def _find(self, text: str, lines: set[str], kind: str, store: Store | None) -> list["Found"]:
        """Find the withheld phrases of this kind in `text`.

        Phrases that also occur in a stored message are skipped, as they were said openly too.
        """
        from tiermem.text import phrases
        from tiermem.text.terms import terms

        lengths = {int(line.split()[1]) for line in lines if line.startswith(kind)}
        if not lengths:
            return []
        is_withheld = cache(lambda phrase: f"{kind} {len(phrase)} {self._hash(phrase)}" in lines)
        found = list(phrases.find(text, lengths, is_withheld))
        hidden = {place.phrase for place in found}
        if found and store:
            words = terms(" ".join(text[place.start : place.end] for place in found[:100]))
            wanted = Filter(types=MESSAGE_TIERS, session=self._session, shared=False)
            seqs = store.keywords.matching(self._scope, wanted, dict.fromkeys(words, 1), _COMPARED)
            for said in store.memories.by_seqs(seqs):
                hidden -= {place.phrase for place in phrases.among(said.content[:20_000], hidden)}
        return [place for place in found if place.phrase in hidden]

    def _lines(self) -> set[str]:
        if self._session is None:
            return self._lines_since(time.time() - DAY)
        try:
            os.utime(self._path)  # the session is in use
        except FileNotFoundError:
            return set()
        return _read(self._path)

    def _lines_since(self, since: float) -> set[str]:
        entries = os.scandir(self._directory) if os.path.isdir(self._directory) else ()
        return {line for e in entries if e.stat().st_mtime >= since for line in _read(e.path)}

    def _append(self, lines: Iterable[str]) -> None:
        if fresh := sorted(set(lines) - self._lines()):
            self._folder.make(self._directory)
            with open(
                os.open(self._path, os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o600), "wb"
            ) as file:
                file.write("\n".join(["", *fresh]).encode())
                files.flush_to_disk(file)

    @cached_property
    def _hash(self) -> Callable[[str], str]:
        from hashlib import blake2b

        key = _key(self._folder)
        return lambda phrase: blake2b(
            phrase.encode(errors="replace"), key=key, digest_size=8
        ).hexdigest()


def _read(path: str) -> set[str]:
    """A kill may have cut a line short."""
    return {
        line
        for line in files.read_text(path).split("\n")
        if line.count(" ") == 2 or line == _FORGOTTEN
    }


def _key(folder: Folder) -> bytes:
    """It is kept in the folder only if the user's data folder cannot be written."""
    usual, spare = os.path.join(data_home(), "withheld.key"), folder.runtime("withheld.key")
    if key := files.read_start(spare) or files.read_start(usual):
        return key
    try:
        files.make_folder(data_home())
        return _new_key(usual)
    except OSError:
        return _new_key(spare)


def _new_key(path: str) -> bytes:
    """Create the key file and return the key. If another process just created it, return that."""
    if (descriptor := files.lock(path, wait=5)) is None:
        raise TimeoutError(f"{path} is locked")
    with open(descriptor, "r+b") as file:
        if not (key := file.read()):
            file.write(key := os.urandom(32))
            files.flush_to_disk(file)
        return key
