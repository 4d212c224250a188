"""Looking into the pipeline, and mending it. `MemoryManager.nodes`."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from tiermem.errors import NotFoundError
from tiermem.folder.config_file import suggestion
from tiermem.folder.layout import TOPOLOGY
from tiermem.lifecycle import fields
from tiermem.lifecycle.writer import Writer
from tiermem.pipeline import topology
from tiermem.pipeline.node import matches
from tiermem.records import Json, Scope
from tiermem.store.jobs import WaitingJob
from tiermem.text import times


def _overlap(produced: str, watched: str) -> bool:
    return matches(watched, produced.replace("*", "x")) or matches(
        produced, watched.replace("*", "x")
    )


class Inspector:
    def __init__(
        self,
        borrow: Callable[[], AbstractContextManager[Writer]],
        scope: Scope,
        wake: Callable[[], None],
    ) -> None:
        self._borrow, self._scope, self._wake = borrow, scope, wake
        with borrow() as writer:
            folder = writer.config.folder
            if os.path.exists(folder.file(TOPOLOGY)) and not folder.is_trusted():
                writer.notify(f"{writer.config.distrust()}.")
        self._specs = topology.load(folder)
        self._enabled = [spec for spec in self._specs if spec.enabled]

    def list(self) -> Sequence[Json]:
        jobs = self._jobs(None)
        return [
            {
                "id": spec.id,
                "type": spec.type,
                "class": spec.factory and ("agent" if spec.is_agent else "router"),
                "enabled": spec.enabled,
                "watch": spec.watch,
                "emit": [descriptor.path for descriptor in spec.emit],
                "waiting": sum(job.node == spec.id and not job.parked for job in jobs),
                "parked": sum(job.node == spec.id and job.parked for job in jobs),
                "problem": spec.problem,
            }
            for spec in self._specs
        ]

    def _producers(self, pattern: str) -> Sequence[str | None]:
        """None stands for the store's own events."""
        outputs = [(spec.id, d.path) for spec in self._enabled for d in spec.emit]
        events = [(None, event) for event in topology.EVENTS]
        return [*dict.fromkeys(id for id, path in (*events, *outputs) if _overlap(path, pattern))]

    def check(self) -> Sequence[str]:
        """What is wrong with the enabled nodes."""
        ids, problems = {spec.id for spec in self._specs}, []
        for spec in self._enabled:
            if spec.problem:
                problems.append(f"{spec.id}: {spec.problem}")
            elif not spec.watch and spec.interval is None:
                problems.append(f"{spec.id}: watches nothing")
            problems += [
                f"{spec.id}: nobody produces {pattern}"
                for pattern in spec.watch
                if not self._producers(pattern)
            ]
            problems += [
                f"{spec.id}: {d.path} is {d.lock}, and there is no such node"
                for d in spec.emit
                if d.lock.startswith("locked_by_") and d.lock.removeprefix("locked_by_") not in ids
            ]
        return problems

    def graph(self) -> str:
        """The enabled nodes as a Mermaid flowchart. Agents have round corners."""
        names: dict[str | None, str] = {spec.id: f"n{n}" for n, spec in enumerate(self._enabled)}
        lines = ["flowchart LR", '  store[("store")]']
        for spec in self._enabled:
            shape = '("{}")' if spec.is_agent else '["{}"]'
            lines.append(f"  {names[spec.id]}{shape.format(spec.id)}")
        for spec in self._enabled:
            for pattern in spec.watch:
                label = "".join(c if c.isalnum() or c in "/._-" else f"#{ord(c)};" for c in pattern)
                sources = (names.get(id, "store") for id in self._producers(pattern))
                lines += [f'  {source} -->|"{label}"| {names[spec.id]}' for source in sources]
        return "\n".join(lines)

    def log(self, node: str | None = None, limit: int = 30) -> Sequence[Json]:
        """What the nodes did for this agent and user, oldest first."""
        most = int(fields.number(limit, "limit", 0, 1e9))
        with self._borrow() as writer:
            entries = writer.store.documents.read_log(self._scope, self._known(node), most)
        return [entry | {"at": times.stamp(entry["at"])} for entry in entries]

    def retry(self, node: str | None = None) -> int:
        """Try failed and parked jobs again now. Returns how many."""
        with self._borrow() as writer, writer.transaction():
            failed = [job.seq for job in self._jobs(node) if job.error]
            writer.store.jobs.retry(failed)
            writer.store.troubles.end_pause("llm")
        self._wake()
        return len(failed)

    def drop(self, node: str | None = None) -> int:
        """Give up parked jobs. Their messages stay stored."""
        with self._borrow() as writer, writer.transaction():
            parked = [job.seq for job in self._jobs(node) if job.parked]
            writer.store.documents.drop_jobs(parked)
        return len(parked)

    def rules(self, delete: str | None = None) -> Sequence[Json]:
        """The learned reflex rules, after deleting the one with the given id."""
        with self._borrow() as writer, writer.transaction():
            documents = writer.store.documents
            if delete is not None:
                if not (rule := documents.at_path(self._scope, f"rules/{delete}.json")):
                    raise NotFoundError(f"There is no rule {delete!r}. `nodes rules` lists them.")
                documents.delete(rule.seq)
            return [{"id": d.path[6:-5]} | d.body for d in documents.under(self._scope, "rules/")]

    def _known(self, node: str | None) -> str | None:
        ids = [spec.id for spec in self._specs]
        if node is not None and node not in ids:
            raise NotFoundError(f"There is no node {node!r}.{suggestion(str(node), ids)}")
        return node

    def _jobs(self, node: str | None) -> Sequence[WaitingJob]:
        chosen = self._known(node)
        with self._borrow() as writer:
            return [j for j in writer.store.jobs.waiting(self._scope) if chosen in (None, j.node)]
