"""Publishes the documents that start pipeline work: messages, stretches, batches, files, timers.

A stretch is a run of one session's messages that gets one summary. A batch is the stretches that
the LLM reads in one call.
"""

import os
import time
from collections.abc import Sequence
from itertools import islice

from tiermem.errors import ConfigError
from tiermem.folder.config import Config
from tiermem.folder.layout import INBOX
from tiermem.lifecycle.writer import Writer
from tiermem.notes import batching, evidence
from tiermem.pipeline import topology
from tiermem.pipeline.bus import Bus
from tiermem.pipeline.topology import Spec
from tiermem.records import Json, Memory, Scope, SummaryState, derived_id, new_id, project_tags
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


def stretch_body(messages: Sequence[Memory]) -> Json:
    projects = {tag for message in messages for tag in project_tags(message.tags)}
    return {
        "session": messages[-1].session,
        "timestamp": messages[-1].timestamp,
        "tags": sorted(projects),
        "messages": [_message(message) for message in messages],
    }


def publish_stretch(writer: Writer, bus: Bus, messages: Sequence[Memory], batched: bool) -> None:
    if bus.is_watched(path := f"stretches/{new_id()}.json"):
        body = stretch_body(messages) | {"batched": batched}
        bus.publish(Document(path, body, messages[0].scope, tuple(m.id for m in messages)))
    writer.store.memories.change([m.seq for m in messages], owed=SummaryState.QUEUED)


def publish_batch(writer: Writer, bus: Bus, batch: batching.Batch) -> None:
    """Its stretches that have no summary yet get theirs from the same call."""
    parts = [
        {"ids": [message.id for message in stretch], "asked": stretch[0].owed == SummaryState.NOW}
        for stretch in batch
    ]
    read = (memory for s in batch for memory in [*s, *evidence.failures_in(writer.store, s)])
    ids = tuple(dict.fromkeys(memory.id for memory in read))
    bus.publish(Document(f"readings/{new_id()}.json", {"stretches": parts}, batch[0][0].scope, ids))
    for stretch in batch:
        if stretch[0].owed != SummaryState.NOTHING:
            publish_stretch(writer, bus, stretch, batched=True)


def writes_notes(config: Config, bus: Bus) -> bool:
    """Whether there is a model for that, and the planner is enabled."""
    has_tiers = config["medium_term.enabled"] and config["long_term.enabled"]
    return bool(config.wants_llm() and has_tiers and bus.is_watched("readings/0.json"))


def cut_stretches(writer: Writer, bus: Bus) -> bool:
    store, config, has_model = writer.store, writer.config, writes_notes(writer.config, bus)

    def due() -> list[batching.Batch]:
        return list(islice(batching.due(store, config, writer.clock(), has_model=has_model), 20))

    if not config["medium_term.enabled"] or not due():
        return False
    with writer.transaction():
        for batch in due():
            if has_model and batch[0][0].owed in batching.FOR_NOTES:
                batching.count_call(store, batch)
                publish_batch(writer, bus, batch)
            else:
                for stretch in batch:
                    publish_stretch(writer, bus, stretch, batched=False)
    return True


def ask_for_notes(writer: Writer, scope: Scope, dry_run: bool) -> Json:
    """Hand all of the scope's unread talk to the model. Returns the `turns` and the `calls`."""
    bus = Bus(writer.store, topology.load(writer.config.folder), writer.clock())
    if not dry_run and not writes_notes(writer.config, bus):
        raise ConfigError(
            "Notes need an LLM (`init --llm NAME`), the medium and long tiers, and the planner."
        )
    with writer.transaction():
        batches = batching.backlog(writer.store, writer.config, scope)
        for batch in () if dry_run else batches:
            publish_batch(writer, bus, batch)
    typed = (
        message.is_user_written for batch in batches for stretch in batch for message in stretch
    )
    calls = (batching.calls_for(batch, writer.config) for batch in batches)
    return {"turns": sum(typed), "calls": sum(calls)}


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


def publish_clock_ticks(writer: Writer, bus: Bus, specs: Sequence[Spec]) -> bool:
    """Publish a `clock/` document for each node whose interval has passed.

    A node gets one for each scope (agent and user), however many intervals were missed.
    """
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
