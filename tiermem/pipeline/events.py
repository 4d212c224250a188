"""The documents with which work starts: new messages, stretches, dropped files and the clock."""

import os
import time
from collections.abc import Sequence

from tiermem.folder.layout import INBOX
from tiermem.lifecycle import stretches
from tiermem.lifecycle.writer import Writer
from tiermem.pipeline.bus import Bus
from tiermem.pipeline.topology import Spec
from tiermem.records import Json, Memory, Owed, Scope, derived_id, new_id, project_tags
from tiermem.store.documents import Document
from tiermem.store.jobs import ANNOUNCE
from tiermem.system import files

_UNFINISHED = (".tmp", ".part", ".crdownload", ".swp", "~")


def _message(memory: Memory) -> Json:
    shown = ("id", "content", "role", "speaker", "session", "timestamp", "day", "tags")
    who = memory.who or "note"
    return {name: getattr(memory, name) for name in shown} | {"who": who}


def announce_messages(writer: Writer, bus: Bus, holder: str) -> bool:
    store = writer.store
    if not store.jobs.has_ready(ANNOUNCE, 0):
        return False
    with writer.transaction():
        jobs = store.jobs.claim(ANNOUNCE, holder, 0, 200)
        for memory in store.memories.by_seqs([job.memory or 0 for job in jobs]):
            if bus.is_watched(path := f"messages/{memory.id}.json") and memory.state == "active":
                bus.publish(Document(path, _message(memory), memory.scope, (memory.id,)))
        for job in jobs:
            store.jobs.finish(job)
    return True


def publish_stretch(writer: Writer, bus: Bus, messages: Sequence[Memory]) -> None:
    last = messages[-1]
    projects = {tag for message in messages for tag in project_tags(message.tags)}
    body = {
        "session": last.session,
        "timestamp": last.timestamp,
        "tags": sorted(projects),
        "messages": [_message(m) | {"again": m.owed == Owed.REDO} for m in messages],
    }
    if bus.is_watched(path := f"stretches/{new_id()}.json"):
        bus.publish(Document(path, body, last.scope, tuple(m.id for m in messages)))
    writer.store.memories.change([m.seq for m in messages], owed=Owed.QUEUED)


def cut_stretches(writer: Writer, bus: Bus) -> bool:
    def due() -> list[list[Memory]]:
        found = stretches.due(writer.store, writer.config, writer.clock())
        return [stretch for _, stretch in zip(range(20), found, strict=False)]

    if not writer.config["medium_term.enabled"] or not due():
        return False
    with writer.transaction():
        for stretch in due():
            publish_stretch(writer, bus, stretch)
    return True


def take_inbox(writer: Writer, bus: Bus, settled: float) -> bool:
    """Turn one file that has lain still for `settled` seconds into an event, and move it aside."""
    folder, meta = writer.config.folder, writer.store.meta
    if not folder.has_inbox() or not bus.is_watched("inbox/event_0.json"):
        return False
    for entry in sorted(os.scandir(folder.file(INBOX)), key=lambda found: found.name):
        waiting = entry.is_file(follow_symlinks=False) and not entry.name.startswith(".")
        if not waiting or entry.name.endswith(_UNFINISHED):
            continue
        if settled and time.time() - entry.stat().st_ctime < settled:
            continue
        mark = derived_id(entry.name, files.signature(entry.path))
        with writer.transaction():
            # Recorded with the event, so a kill before the move does not repeat the event.
            last, id = meta.get(meta.local("inbox"), ["", ""])
            if last != mark or os.path.exists(folder.file(INBOX, "taken", id, entry.name)):
                meta.set(meta.local("inbox"), [mark, id := new_id()])
                body = {"name": entry.name, "file": folder.file(INBOX, "taken", id, entry.name)}
                bus.publish(Document(f"inbox/event_{id}.json", body, Scope()), here=True)
        folder.make(folder.file(INBOX, "taken", id))
        os.rename(entry.path, folder.file(INBOX, "taken", id, entry.name))
        return True
    return False


def strike_clocks(writer: Writer, bus: Bus, specs: Sequence[Spec]) -> bool:
    """However many intervals were missed, a node gets one input for each partition."""
    meta, now, struck = writer.store.meta, writer.clock(), False
    for spec in specs:
        key = f"clock.{spec.id}"
        last = meta.get(key)
        if spec.interval is None or (last is not None and 0 <= now - last < spec.interval):
            continue
        with writer.transaction():
            if meta.get(key) == last:
                meta.set(key, now)
                for scope in writer.store.memories.scopes() if last is not None else ():
                    bus.publish(Document(f"clock/{spec.id}.json", {"at": now}, scope))
                struck = True
    return struck
