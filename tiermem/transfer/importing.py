"""Importing files: checking them, and storing what is new."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tiermem.errors import InputError, TiermemError
from tiermem.lifecycle import building, fields, sameness
from tiermem.lifecycle.intake import MASKED, Intake
from tiermem.lifecycle.withheld import Withheld
from tiermem.lifecycle.writer import Writer
from tiermem.records import (
    DEFAULT,
    FACT_TIERS,
    PROJECT_TAG,
    Filter,
    Json,
    Memory,
    Progress,
    Scope,
    SummaryState,
    derived_id,
    item_id,
    project_of,
)
from tiermem.text.quoting import without_own_block
from tiermem.transfer.chats import Chats
from tiermem.transfer.edited_notes import EditedNotes
from tiermem.transfer.following import StoreSync, catch_up
from tiermem.transfer.readers import folders, formats, markdown
from tiermem.transfer.readers.items import Item, OtherStore, Skipped
from tiermem.transfer.recorded import Recorded

_BATCH = 500  # other writers get their turn between batches
_LARGE = 200_000  # bytes of text, beyond which an import starts no summaries by itself
_HELD = 50_000_000  # bytes of text cached between the checking pass and the writing pass
_REORDERED = 64  # a smaller import is indexed in one batch, so its jobs need no reordering
_STORED, _FORGOTTEN = "already stored", "forgotten earlier"
_NOTHING_LEFT = "nothing left of its text"


class Options(NamedTuple):
    agent: str | None  # if given, all goes to it; else a line may name its own
    user: str | None
    type: str | None
    keep_secrets: bool
    summarise: bool
    dry_run: bool
    follows_edits: bool = True  # not in the inbox, where another file may come under the same name
    project: str | None = None  # for imported memories that have no project
    erase: bool = False  # also erase what the exporting store has forgotten


class Entry(NamedTuple):
    """An item of a file, cleaned."""

    path: str
    item: Item
    memories: list[Memory]  # as a rule one. A very long turn makes several
    intake: Intake  # has what was taken out


class Import:
    """Checks all the files, and only then writes. What does not fit in memory is read twice."""

    def __init__(self, writer: Writer, paths: Sequence[str], options: Options, progress: Progress):
        self._writer, self._options, self._progress = writer, options, progress
        expanded = [folders.expand(path) for path in paths]
        self._paths = [found for chosen, _ in expanded for found in chosen]
        self._passed_over = sum(number for _, number in expanded)
        self._recorded = Recorded(writer)
        self._skipped: Counter[str] = Counter()
        self._owners: Counter[Scope] = Counter()
        self._cleaned: Counter[str] = Counter()
        self._chats = Chats(writer.store)
        self._settled: dict[object, str] = {}  # why a repeat within this import is skipped
        self._has_turns = False
        self._others = StoreSync(writer, options.agent, options.user)
        self._now = writer.clock()

    def run(self) -> Json:
        total = size = held = 0
        lines: dict[str, list[Memory]] = {
            path: [] for path in self._paths if self._is_followed(path)
        }
        checked: list[Entry] = []
        for entry in self._read("Checking"):
            path, item, memories, _ = entry
            total += len(memories)
            size += sum(len(memory.content.encode()) for memory in memories if memory.is_message)
            self._has_turns |= item.is_turn and bool(memories)
            for memory in memories if item.unnamed else ():
                self._chats.note(path, memory)
            lines.get(path, []).extend(memories)
            if (held := held + len(str(item.record))) < _HELD:
                checked.append(entry)
        scope = Scope(self._options.agent or DEFAULT, self._options.user or DEFAULT)
        notes = self._edited_notes(scope, lines)
        owed = SummaryState.HELD if size > _LARGE else SummaryState.IMPORTED
        owed = SummaryState.NOW if self._options.summarise else owed
        self._chats.tell_apart()
        imported, pending = 0, self._counted(checked) if held < _HELD else self._read("Importing")
        while batch := list(islice(pending, _BATCH)):
            try:
                with self._writer.transaction():
                    imported += sum(self._store_entry(entry, owed) for entry in batch)
            except TiermemError as error:
                hint = f" {imported:,} of {total:,} were imported; run it again for the rest."
                raise type(error)(f"{error}{hint if imported else ''}") from error
        retired = sum(len(file.dropped()) for file in notes)
        if not self._options.dry_run:
            with self._writer.transaction():
                for file in notes:
                    file.follow()
                if imported > _REORDERED:
                    self._writer.store.jobs.put_newest_first()
        self._report(scope, imported, owed)
        counts = {"imported": imported, "retired": retired, "skipped": self._skipped.total()}
        erasures = self._others.finish(erase=self._options.erase, dry_run=self._options.dry_run)
        return counts | {"reasons": dict(self._skipped)} | erasures

    def _edited_notes(self, scope: Scope, lines: dict[str, list[Memory]]) -> list[EditedNotes]:
        stored: dict[str, list[Memory]] = {os.path.basename(path): [] for path in lines}
        for memory in self._writer.store.memories.from_files(scope, list(stored)):
            stored[memory.session].append(memory)
        return [
            EditedNotes(self._writer, path, found, stored[os.path.basename(path)])
            for path, found in lines.items()
        ]

    def _is_followed(self, path: str) -> bool:
        return self._options.follows_edits and markdown.is_kept_up(path)

    def _report(self, scope: Scope, imported: int, owed: int) -> None:
        notify = self._writer.notify
        if masked := self._cleaned.pop(MASKED, 0):
            notify(f"Masked secrets in {masked:,}; --keep-secrets keeps them.")
        for notice, number in self._cleaned.items():
            notify(f"{notice.rstrip('.')}, in {number:,}.")
        del self._owners[scope]
        for (agent, user), number in self._owners.most_common(10):
            notify(f"{number:,} belong to --agent {agent} --user {user}.")
        if imported and self._has_turns:
            notify("Run `notes` to have an LLM take notes on these. It shows the cost first.")
        if owed == SummaryState.HELD and imported:
            notify("An import this large is summarised only when you run `summary`.")
            notify("Keyword search works now. Semantic indexing runs newest first; see `status`.")

    def _counted(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        for number, entry in enumerate(entries):
            if number % 200 == 0:
                self._progress("Importing", number, len(entries))
            yield entry

    def _store_entry(self, entry: Entry, owed: int) -> int:
        """Returns how many of its memories were new."""
        path, item, memories, intake = entry
        folder, stored = self._writer.config.folder, 0
        if not self._options.dry_run and (intake.private or intake.secrets):
            session = fields.name(item.record.get("session") or DEFAULT, "session")
            withheld = Withheld(folder, self._scopes(item.record)[1], session)
            withheld.add(intake.private, intake.secrets)
        for memory in memories:
            withheld = Withheld(folder, memory.scope, memory.session)
            placed = self._chats.placed(path, memory) if item.unnamed else memory
            stored += self._store(placed, item, owed, withheld)
        return stored

    def _store(self, memory: Memory, item: Item, owed: int, withheld: Withheld) -> bool:
        has_id = building.is_id(item.record.get("id"))
        holder = next(iter(self._writer.store.memories.by_ids([memory.id])), None)
        if holder and holder.scope != memory.scope:
            memory = _moved(memory)
        elif holder and has_id and catch_up(self._writer, holder, memory, self._options.dry_run):
            return True
        is_fact = memory.type in FACT_TIERS and not has_id
        key = (memory.scope, sameness.identity(memory)) if is_fact else memory.id
        reason = self._settled.get(key) or self._known(memory, item)
        is_spoken = memory.role or memory.is_failure
        if not reason and is_spoken and not has_id and not self._options.keep_secrets:
            cleaned = withheld.cleaned(
                memory, self._writer.store, lambda n: self._cleaned.update([n])
            )
            if cleaned != memory:  # and a hook may have stored it so
                reason = self._known(cleaned, item) if cleaned else _NOTHING_LEFT
                memory = cleaned or memory
        if is_fact or self._options.dry_run:  # a dry run stores nothing, so track repeats here
            self._settled[key] = reason or _STORED
        if reason:
            self._skipped[reason] += 1
            if reason == _FORGOTTEN and has_id and not self._options.dry_run:
                self._others.tell_in_return(memory)
            return False
        self._owners[memory.scope] += 1
        if not self._options.dry_run:
            waits = memory.is_message and memory.state == "active" and not memory.expires
            done = item.record.get("summarised") is True
            memory = memory._replace(noted=int(item.record.get("noted") is True))
            memory = memory._replace(owed=owed if waits and not done else SummaryState.NOTHING)
            self._writer.insert(memory, backlog=True)
        return True

    def _known(self, memory: Memory, item: Item) -> str | None:
        """Why it is not to be stored, if the store has it or has had it."""
        store, original = self._writer.store, str(item.record.get("id"))
        fate = self._recorded.fate(memory, item.record) if item.hooked else None
        if fate == "paused":
            return "said while memory was paused"
        if fate == "stored" or store.memories.by_ids([memory.id]):
            return _STORED
        if not building.is_id(original) and sameness.known_fact(store, memory):
            return _STORED
        if building.is_id(original) and original != memory.id:
            seqs = [known.seq for known in store.memories.by_ids([original])]
            if store.memories.among(memory.scope, Filter(), seqs):  # another agent shares it
                return _STORED
        is_forgotten = store.memories.is_forgotten
        if is_forgotten(memory.id) or (memory.kind == "summary" and self._outlives_source(memory)):
            return _FORGOTTEN
        by_words = item.hooked or memory.role is None  # another "ok" in a chat is another message
        return _FORGOTTEN if by_words and sameness.was_forgotten(store, memory) else None

    def _outlives_source(self, summary: Memory) -> bool:
        return any(map(self._writer.store.memories.is_forgotten, summary.sources))

    def _read(self, task: str) -> Iterator[Entry]:
        self._skipped = +Counter({"a file that is no conversation": self._passed_over})
        self._cleaned.clear()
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
                        if isinstance(item, OtherStore):
                            self._others.read(item.told)
                            continue
                        where = f", {item.where}"
                        entry, where = Entry(path, item, *self._memories(item, repeats)), ""
                        if entry.memories or entry.intake.private or entry.intake.secrets:
                            yield entry
                except TiermemError as error:
                    outcome = " Nothing was imported." if task == "Checking" else ""
                    raise InputError(f"{path}{where}: {error}{outcome}") from None
            done += os.path.getsize(path)

    def _memories(self, item: Item, repeats: Counter[str]) -> tuple[list[Memory], Intake]:
        intake = Intake(self._options.keep_secrets or item.record.get("keep_secrets") is True)
        if item.is_turn:
            said, role = item.record["content"], item.record["role"]
            pieces = enumerate(intake.turn(said, role, is_live=item.hooked))
            parts = [
                item._replace(record=item.record | {"content": p}, key=(item.key, n))
                for n, p in pieces
            ]
        else:
            parts = [item]
        memories = list(filter(None, (self._memory(part, intake, repeats) for part in parts)))
        if memories:
            self._cleaned.update(intake.notices.keys())
        else:
            self._skipped["no text" if item.is_turn else _NOTHING_LEFT] += 1
        return memories, intake

    def _scopes(self, record: Json) -> tuple[Scope, Scope]:
        """The owner that it names, and the one that it goes to."""
        written = Scope(*(fields.name(_or(record.get(f), DEFAULT), f) for f in Scope._fields))
        return written, Scope(
            self._options.agent or written.agent, self._options.user or written.user
        )

    def _memory(self, item: Item, intake: Intake, repeats: Counter[str]) -> Memory | None:
        record, options = dict(item.record), self._options
        written, scope = self._scopes(record)
        if not record.get("type") and (options.type or record.get("importance") in (None, "")):
            record["type"] = options.type
        has_id = building.is_id(record.get("id"))
        if not has_id and (foreign := record.pop("id", None)) is not None:
            record["metadata"] = {"id": foreign} | fields.mapping(
                record.get("metadata") or {}, "metadata"
            )
        if not (memory := intake.memory(record, scope, self._now)):
            return None
        self._writer.config.require_tier(memory.type)
        if options.project and not project_of(memory.tags):
            memory = memory._replace(tags=(*memory.tags, PROJECT_TAG + options.project))
        if has_id:
            return memory if scope == written else _moved(memory)
        # From the text as written, so that an id stays the same whatever is masked in it. Not from
        # the offset: a time without one may be read in another zone next time.
        text = without_own_block(fields.storable(record["content"]))
        when = record.get("timestamp") and memory.timestamp[:19]
        said = (
            text,
            when,
            memory.session,
            memory.role,
            memory.speaker,
            record.get("metadata") or {},
        )
        key = said if item.key is None else item.key
        repeats[item_id(scope, key)] += 1
        id = item_id(scope, key, repeats[item_id(scope, key)])
        return memory._replace(id=id, chain=id)


def _or(value: object, default: str) -> object:
    return default if value is None else value


def _moved(memory: Memory) -> Memory:
    """A copy for another owner, under ids that are the same each time."""
    id, chain, *sources = (
        derived_id(*memory.scope, old) for old in (memory.id, memory.chain, *memory.sources)
    )
    return memory._replace(id=id, chain=chain, sources=tuple(sources))
