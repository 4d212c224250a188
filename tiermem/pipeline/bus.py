"""Writing documents under their locks, and handing them to the nodes that watch them."""

import json
from collections.abc import Sequence

from tiermem.errors import PipelineError
from tiermem.pipeline.node import FileUpdate, matches
from tiermem.pipeline.topology import Spec
from tiermem.records import Scope
from tiermem.store.documents import Document
from tiermem.store.tables import Store

_MAX_VISITS = 3
_MAX_BYTES = 16 * 2**20
_PLAIN = "write_overwrite"


class Bus:
    """Use it inside a transaction."""

    def __init__(self, store: Store, specs: Sequence[Spec], now: float) -> None:
        self._store, self._now = store, now
        self._specs = [spec for spec in specs if spec.enabled]

    def is_watched(self, path: str) -> bool:
        return any(spec.watches(path) for spec in self._specs)

    def publish(self, document: Document, delay: float = 0, *, here: bool = False) -> None:
        """Store a document, and queue a job for each node that watches its path.

        The version that it replaces is kept until that version's jobs are done.
        """
        if old := self._store.documents.at_path(document.scope, document.path):
            self._store.documents.retire(old.seq)
        seq = self._store.documents.insert(document._replace(at=self._now))
        for spec in self._specs:
            if spec.watches(document.path):
                self._store.jobs.deliver(spec.id, seq, delay and self._now + delay, here=here)

    def apply(self, spec: Spec, cause: Document, update: FileUpdate, read: Sequence[str]) -> None:
        """Carry out one update of a node, if its declarations and the locks allow it."""
        path, body, scope = update.path, update.body, cause.scope
        private = path.startswith((f"state/{spec.id}/", f"timers/{spec.id}/"))
        declared = any(matches(descriptor.path, path) for descriptor in spec.emit)
        if not (private or declared or (body is None and self._may_clear(spec, path))):
            raise PipelineError(f"{path} is not among what {spec.id} produces")
        old = self._store.documents.at_path(scope, path)
        locks = self._locks(path, old)
        for lock in locks:
            if lock.startswith("locked_by_") and lock != f"locked_by_{spec.id}":
                raise PipelineError(f"{path} is {lock}")
            if old and (lock == "read_only" or (lock == "append_only" and body is None)):
                raise PipelineError(f"{path} is {lock}")
        if body is None:
            if old:  # a timer is called off; other documents still reach their watchers
                (self._store.documents.delete if private else self._store.documents.retire)(old.seq)
            return
        sources = tuple(read if update.sources is None else update.sources)
        if "append_only" in locks:
            earlier = old.body if old and old.lock == "append_only" else [old.body] if old else []
            body, sources = [*earlier, body], (*(old.sources if old else ()), *sources)
        trail = f"{cause.trail} {spec.id}".strip()
        if not private and trail.split().count(spec.id) > _MAX_VISITS:
            raise PipelineError(f"a cycle was stopped: {trail.replace(' ', ' > ')}")
        if private and len(trail.split()) > 100:
            raise PipelineError(f"{spec.id} keeps setting timers for itself")
        if len(json.dumps(body)) > _MAX_BYTES:
            raise PipelineError(f"{path} is over the limit of 16 MB")
        lock = min(locks, default=_PLAIN)
        self.publish(Document(path, body, scope, sources, lock, trail), update.delay)

    def _may_clear(self, spec: Spec, path: str) -> bool:
        patterns = spec.config.get("clear", ())
        return spec.watches(path) or any(matches(pattern, path) for pattern in patterns)

    def _locks(self, path: str, old: Document | None) -> set[str]:
        """A lock that any node declares for a path binds them all."""
        locks = {d.lock for spec in self._specs for d in spec.emit if matches(d.path, path)}
        if path.startswith("state/"):
            locks.add(f"locked_by_{path.split('/')[1]}")
        return (locks | {old.lock} if old else locks) - {_PLAIN}

    def read(self, scope: Scope, pattern: str) -> list[Document]:
        found = self._store.documents.under(scope, pattern.partition("*")[0])
        return [document for document in found if matches(pattern, document.path)]
