"""Import and export."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tiermem.errors import InputError, TiermemError
from tiermem.importers import formats
from tiermem.importers.items import Item, Skipped
from tiermem.lifecycle import adding, drafts, fields
from tiermem.lifecycle.writer import Writer
from tiermem.records import (
    DEFAULT,
    EXPORTED_FIELDS,
    Filter,
    Json,
    Memory,
    Owed,
    Progress,
    Scope,
    derived_id,
)
from tiermem.text.quoting import without_own_block

_BATCH = 500  # other writers get their turn between batches
_LARGE = 200_000  # bytes of text, beyond which an import starts no summaries by itself
_HOOK_DELAY = 3600.0


class Options(NamedTuple):
    agent: str | None  # if given, all goes to it; else a line may name its own
    user: str | None
    type: str | None
    keep_secrets: bool
    summarise: bool
    dry_run: bool


def exported(memory: Memory) -> Json:
    line = {name: getattr(memory, name) for name in EXPORTED_FIELDS}
    if memory.is_message:
        line["summarised"] = memory.owed == Owed.NOTHING
    if drafts.without_secrets(memory) != memory:
        line["keep_secrets"] = True
    return line


class Import:
    """Reads the files twice: once to check all of them, and then to write."""

    def __init__(self, writer: Writer, paths: Sequence[str], options: Options, progress: Progress):
        self._writer, self._options, self._progress = writer, options, progress
        self._paths = [found for path in paths for found in formats.expand(path)]
        self._skipped: Counter[str] = Counter()
        self._owners: Counter[Scope] = Counter()
        self._masked = 0
        self._now = writer.clock()

    def run(self) -> Json:
        total = size = 0
        for memory, _ in self._drafts("Checking"):
            total, size = total + 1, size + len(memory.content.encode()) * memory.is_message
        owed = (
            Owed.NOW if self._options.summarise else Owed.HELD if size > _LARGE else Owed.IMPORTED
        )
        self._skipped.clear()
        self._masked = imported = 0
        seen: set[object] = set()  # a dry run has no store to remember what came before
        pending = self._drafts("Importing")
        while batch := list(islice(pending, _BATCH)):
            try:
                with self._writer.transaction():
                    imported += sum(self._store(m, item, owed, seen) for m, item in batch)
            except TiermemError as error:
                hint = f" {imported:,} of {total:,} were imported; run it again for the rest."
                raise type(error)(f"{error}{hint if imported else ''}") from error
        if self._masked:
            self._writer.notify(f"Masked secrets in {self._masked:,}; --keep-secrets keeps them.")
        del self._owners[Scope(self._options.agent or DEFAULT, self._options.user or DEFAULT)]
        for (agent, user), number in self._owners.most_common(10):
            self._writer.notify(f"{number:,} belong to --agent {agent} --user {user}.")
        if owed == Owed.HELD and imported:
            self._writer.notify("An import this large is summarised only when you run `summary`.")
        skipped = self._skipped
        return {"imported": imported, "skipped": skipped.total(), "reasons": dict(skipped)}

    def _store(self, memory: Memory, item: Item, owed: int, seen: set[object]) -> bool:
        memories = self._writer.store.memories
        holder = next(iter(memories.by_ids([memory.id])), None)
        if holder and holder.scope != memory.scope:
            memory = _moved(memory)
        elif holder and drafts.is_id(item.record.get("id")) and self._corrects(holder, memory):
            return True
        identity: object = memory.id
        repeat = None
        if not drafts.is_id(item.record.get("id")) and memory.type in ("long", "core"):
            identity, repeat = (
                (memory.scope, memory.content),
                adding.same_fact(self._writer, memory),
            )
        if drafts.is_id(original := str(item.record.get("id"))) and original != memory.id:
            seqs = [known.seq for known in memories.by_ids([original])]
            repeat = next(iter(memories.among(memory.scope, Filter(), seqs)), None)  # it is shared
        if item.hooked:
            repeat = self._hooked(memory)
        if repeat or identity in seen or memories.is_taken(memory.id):
            forgotten = not (repeat or identity in seen or memories.by_ids([memory.id]))
            self._skipped["forgotten earlier" if forgotten else "already stored"] += 1
            return False
        self._owners[memory.scope] += 1
        if self._options.dry_run:
            seen.add(identity)
        else:
            waits = memory.is_message and memory.state == "active"
            done = item.record.get("summarised") is True
            self._writer.insert(memory._replace(owed=owed if waits and not done else Owed.NOTHING))
        return True

    def _corrects(self, stored: Memory, later: Memory) -> bool:
        """Carry over a correction that was made after an earlier export of the same memory."""
        retired = later.state == "superseded"
        rewritten = later.content != stored.content and later.valid_from > stored.valid_from
        if stored.state != "active" or not (retired or rewritten):
            return False
        if self._options.dry_run:
            return True
        if rewritten:
            stored = self._writer.revise(stored, later.content)
        if retired:
            self._writer.change(stored, state="superseded", valid_until=later.valid_until)
        return True

    def _hooked(self, memory: Memory) -> Memory | None:
        said = self._writer.store.messages.same_turn(memory, f"{memory.source} hook", _HOOK_DELAY)
        return next(iter(said), None)

    def _drafts(self, task: str) -> Iterator[tuple[Memory, Item]]:
        total, done = sum(map(os.path.getsize, self._paths)), 0
        for path in self._paths:
            repeats: Counter[str] = Counter()
            with open(path, "rb") as file:
                where = ""
                try:
                    for number, item in enumerate(formats.read(path, file, self._options.type)):
                        if number % 200 == 0:
                            self._progress(f"{task} (kB)", (done + file.tell()) >> 10, total >> 10)
                        if isinstance(item, Skipped):
                            self._skipped[item.reason] += 1
                            continue
                        where = f", {item.where}"
                        memory, where = self._draft(item, repeats), ""
                        if memory:
                            yield memory, item
                except TiermemError as error:
                    outcome = " Nothing was imported." if task == "Checking" else ""
                    raise InputError(f"{path}{where}: {error}{outcome}") from None
            done += os.path.getsize(path)

    def _draft(self, item: Item, repeats: Counter[str]) -> Memory | None:
        record, options = dict(item.record), self._options
        written = Scope(*(fields.name(_or(record.get(f), DEFAULT), f) for f in Scope._fields))
        scope = Scope(options.agent or written.agent, options.user or written.user)
        if not record.get("type") and (options.type or record.get("importance") in (None, "")):
            record["type"] = options.type
        content = without_own_block(fields.text(record.get("content")))
        if not content.strip():
            self._skipped["our own context block"] += 1
            return None
        record["content"] = content
        has_id = drafts.is_id(record.get("id"))
        if not has_id and (foreign := record.pop("id", None)) is not None:
            record["metadata"] = {"id": foreign} | fields.mapping(
                record.get("metadata") or {}, "metadata"
            )
        memory = drafts.draft(record, scope, self._now)
        self._writer.config.require_tier(memory.type)
        if not has_id:
            # Not the offset: a time without one may be read in another zone next time.
            when = record.get("timestamp") and memory.timestamp[:19]
            said = (content, when, memory.session, memory.role, memory.speaker, memory.metadata)
            identity = derived_id(*scope, said if item.key is None else item.key)
            repeats[identity] += 1
            id = derived_id(identity, repeats[identity])
            memory = memory._replace(id=id, chain=id)
        elif scope != written:
            memory = _moved(memory)
        if options.keep_secrets or record.get("keep_secrets") is True:
            return memory
        safe = drafts.without_secrets(memory)
        self._masked += safe != memory
        return safe


def _or(value: object, default: str) -> object:
    return default if value is None else value


def _moved(memory: Memory) -> Memory:
    """A copy for another owner, under ids that are the same each time."""
    id, chain, *sources = (
        derived_id(*memory.scope, old) for old in (memory.id, memory.chain, *memory.sources)
    )
    return memory._replace(id=id, chain=chain, sources=tuple(sources))
