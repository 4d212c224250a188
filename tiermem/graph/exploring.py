"""`MemoryManager.concepts`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from tiermem.errors import InputError, NotFoundError
from tiermem.graph.network import Network, as_edge
from tiermem.lifecycle import fields
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.writer import Writer
from tiermem.records import Json, Scope
from tiermem.store.concepts import Link, concept_key
from tiermem.store.jobs import CONCEPTS

_DIRECTED = ("causes", "part-of")


class Concepts:
    def __init__(
        self,
        borrow: Callable[[], AbstractContextManager[Writer]],
        scope: Scope,
        catch_up: Callable[[], None],
    ) -> None:
        self._borrow, self._scope, self._catch_up = borrow, scope, catch_up

    @contextmanager
    def _network(self) -> Iterator[Network]:
        with self._borrow() as writer:
            if writer.store.jobs.count(CONCEPTS) and not writer.store.db.depth:
                self._catch_up()
                if left := writer.store.jobs.count(CONCEPTS):
                    writer.notify(
                        f"{left:,} memories are not in the graph yet. `sync` waits for them."
                    )
            yield Network(writer, self._scope)

    def top(self, limit: int = 20, containing: str = "") -> list[Json]:
        """By how often each is mentioned and how much that matters, names and active ones ahead."""
        with self._network() as network:
            return network.top(limit, containing and fields.name(containing, "containing"))

    def orphans(self, limit: int = 20) -> list[Json]:
        """Concepts with no association."""
        with self._network() as network:
            return network.orphans(limit)

    def show(self, name: str, depth: int = 1) -> Json:
        """A `concept`, the `concepts` and `links` around it, and its latest `memories`."""
        with self._network() as network:
            return network.show(name, depth)

    def memories(self, name: str, limit: int = 20, offset: int = 0) -> list[Json]:
        """Those that mention a concept, the latest first."""
        with self._network() as network:
            return network.memories(name, limit, offset)

    def path(self, first: str, second: str) -> Json:
        """The strongest of the shortest chains: its `path` of names, and `steps` with memories."""
        with self._network() as network:
            return network.path(first, second)

    def link(
        self,
        first: str,
        second: str,
        relation: str = "related",
        weight: float = 0.8,
        directed: bool | None = None,
        remove: bool = False,
    ) -> Json:
        """State an association. `causes` and `part-of` point from the first to the second."""
        names = [_cleaned(name, "A concept") for name in (first, second)]
        relation = _cleaned(relation, "relation").lower()
        directed = relation in _DIRECTED if directed is None else directed
        with self._network() as network:
            source, target = (network.lookup(name) or concept_key(name) for name in names)
        if source == target:
            raise InputError("A concept cannot be linked to itself.")
        level = fields.number(weight, "weight")
        link = Link(source, target, names[0], names[1], relation, level, int(bool(directed)))
        with self._borrow() as writer, writer.transaction():
            if not remove:
                writer.store.concepts.link(self._scope, link)
            elif not writer.store.concepts.unlink(self._scope, link):
                raise NotFoundError(f"No link {relation!r} was stated between these two.")
        return as_edge(link) | {"source": names[0], "target": names[1]}


def _cleaned(name: str, field: str) -> str:
    return fields.name(Intake().text(fields.name(name, field)), field)
