"""The concept graph as one caller sees it. `MemoryManager.concepts`."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import product

from tiermem.errors import InputError, NotFoundError
from tiermem.lifecycle import fields
from tiermem.lifecycle.intake import Intake
from tiermem.lifecycle.retention import with_retention
from tiermem.lifecycle.writer import Writer
from tiermem.records import DAY, Filter, Json, Memory, Scope
from tiermem.store.concepts import Link, concept_key
from tiermem.store.database import pages
from tiermem.store.jobs import CONCEPTS

_DIRECTED = ("causes", "part-of")
_SAID_NEAR = "same conversation"
_FADE = DAY  # activation falls to 1/e in this time
_RECALL, _SPREAD = 0.6, 0.5
_LONGEST_PATH = 6
_NEIGHBOURS = (12, 4, 2)  # shown for each concept, at each depth
_PAGE = 5000
_SAMPLE = 300  # a concept with more mentions is described and linked by its latest so many

Cooccurrence = tuple[str, str, int | Link]  # two concepts, and their shared memories or stated link


def weight(together: int, first: float, second: float) -> float:
    """Edge weight from 0 to 1. Low for a concept that is everywhere, or a single co-occurrence."""
    return round(together / math.sqrt(first * second) * together / (together + 1), 3)


class Concepts:
    def __init__(
        self,
        borrow: Callable[[], AbstractContextManager[Writer]],
        scope: Scope,
        catch_up: Callable[[], None],
        project: tuple[str, ...] | None = None,
    ) -> None:
        self._project = project
        self._borrow, self._scope, self._catch_up = borrow, scope, catch_up
        self._lock = threading.Lock()

    def top(self, limit: int = 20, containing: str = "") -> list[Json]:
        """By how often each is mentioned and how much that matters, names and active ones ahead."""
        with self._question():
            limit = fields.count(limit, "limit", 1000)
            part = concept_key(containing and fields.name(containing, "containing"))
            mentioned = [key for key, count in self._all_counts().items() if count and part in key]
            often = sorted(mentioned, key=lambda c: (-self._counts[c], c))[: 3 * limit]

            def score(key: str) -> float:
                concept = described[key]
                size = concept["count"] * (1 if key in self._terms else 2)
                return float(size * (0.5 + concept["importance"]) * (1 + concept["activation"]))

            others = [*self._stated_names, *list(self._recalled)[:limit]]
            described = self._describe([*often, *(key for key in others if part in key)])
            return [described[key] for key in sorted(described, key=score, reverse=True)[:limit]]

    def orphans(self, limit: int = 20) -> list[Json]:
        """Concepts with no association."""
        with self._question():
            _, lonely = self._concepts.lonely(self._scope)
            unlinked = [concept for concept in lonely if concept not in self._stated_names]
            return list(self._describe(unlinked[: fields.count(limit, "limit", 1000)]).values())

    def show(self, name: str, depth: int = 1) -> Json:
        """A `concept`, the `concepts` and `links` around it, and its latest `memories`."""
        with self._question():
            start = self._find(name)
            reached, frontier, edges = {start: 0}, [start], {}
            for level in range(fields.count(depth, "depth", len(_NEIGHBOURS))):
                taken: Counter[str] = Counter()
                found, frontier = self._weighed(self._meetings(frontier)), []
                found.sort(key=lambda e: (not e[2]["stated"], -e[2]["weight"], e[1]))
                for near, far, edge in found:
                    has_room = edge["stated"] or taken[near] < _NEIGHBOURS[level]
                    if has_room and reached.get(far, level) >= level:
                        taken[near] += 1
                        edges[frozenset((near, far)), edge["relation"]] = edge
                        if far not in reached:
                            reached[far] = level + 1
                            frontier.append(far)
            described = self._describe(reached)
            return {
                "concept": described[start],
                "concepts": [
                    described[concept] | {"depth": level} for concept, level in reached.items()
                ],
                "links": [self._named(edge, described) for edge in edges.values()],
                "memories": self._memories([start], 20),
            }

    def memories(self, name: str, limit: int = 20, offset: int = 0) -> list[Json]:
        """Those that mention a concept, the latest first."""
        with self._question():
            skipped = int(fields.number(offset, "offset", 0, 1e9))
            return self._memories([self._find(name)], fields.count(limit, "limit", 1000), skipped)

    def path(self, first: str, second: str) -> Json:
        """The strongest of the shortest chains: its `path` of names, and `steps` with memories.

        With no chain, two concepts are one step apart if one conversation has named both.
        """
        with self._question():
            start, goal = self._find(first), self._find(second)
            chain = self._strongest(start, goal)
            described = self._describe([start, goal, *(far for _, far, _ in chain)], active=False)
            steps = [
                self._named(edge, described) | {"memories": self._memories([a, b], 3)}
                for a, b, edge in chain
            ]
            if not chain and start != goal and (said := self._in_one_conversation(start, goal)):
                chain = [(start, goal, _as_edge(Link(start, goal, "", "", _SAID_NEAR, 0, 0)))]
                edge = self._named(chain[0][2], described) | {"stated": False}
                steps = [edge | {"memories": [memory.to_json() for memory in said]}]
            order = [start, *(far for _, far, _ in chain)] if chain or start == goal else []
            return {"path": [described[concept]["name"] for concept in order], "steps": steps}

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
        with self._question():
            source, target = (self._lookup(name) or concept_key(name) for name in names)
        if source == target:
            raise InputError("A concept cannot be linked to itself.")
        level = fields.number(weight, "weight")
        link = Link(source, target, names[0], names[1], relation, level, int(bool(directed)))
        with self._borrow() as writer, writer.transaction():
            if not remove:
                writer.store.concepts.link(self._scope, link)
            elif not writer.store.concepts.unlink(self._scope, link):
                raise NotFoundError(f"No link {relation!r} was stated between these two.")
        return _as_edge(link) | {"source": names[0], "target": names[1]}

    @contextmanager
    def _question(self) -> Iterator[None]:
        """Set up the caches for one query. They live on `self`, so queries run one at a time."""
        with self._borrow() as writer:
            jobs = writer.store.jobs
            if jobs.count(CONCEPTS) and not writer.store.db.depth:
                self._catch_up()
                if left := jobs.count(CONCEPTS):
                    writer.notify(
                        f"{left:,} memories are not in the graph yet. `sync` waits for them."
                    )
            with self._lock:
                self._writer, self._concepts = writer, writer.store.concepts.within(self._project)
                self._terms: set[str] = set()  # the described concepts that are common nouns
                self._counts: dict[str, int] = {}
                self._has_all_counts = False
                self._links = self._concepts.links(self._scope)
                self._stated_names: dict[str, str] = {}
                for link in self._links:
                    self._stated_names[link.source] = link.source_name
                    self._stated_names[link.target] = link.target_name
                self._recalled = self._direct_activation()
                yield

    def _count(self, concepts: Iterable[str]) -> None:
        missing = list(set(concepts) - self._counts.keys())
        self._counts |= dict.fromkeys(missing, 0)
        if len(missing) > _SAMPLE:
            self._all_counts()
        elif missing and not self._has_all_counts:
            self._counts |= self._concepts.counts(self._scope, missing)

    def _all_counts(self) -> dict[str, int]:
        if not self._has_all_counts:
            self._counts |= self._concepts.counts(self._scope)
            self._has_all_counts = True
        return self._counts

    def _batches(self, concepts: Sequence[str], most: float) -> Iterator[tuple[list[str], int]]:
        """Yield (concepts, the first memory seq whose mentions are read).

        A concept with more than `most` mentions comes alone, limited to its latest `most`.
        """
        self._count(concepts)
        rare = [concept for concept in concepts if self._counts[concept] <= most]
        yield from ((list(page), 0) for page in pages(rare, _PAGE))
        for concept in concepts:
            if self._counts[concept] > most:
                border = self._concepts.latest(self._scope, [concept], 1, int(most) - 1)
                yield [concept], min(border, default=0)

    def _lookup(self, name: str) -> str | None:
        key = concept_key(name)
        self._count(spellings := (key, key.removesuffix("s"), key.removesuffix("es")))
        return next((k for k in spellings if self._counts[k] or k in self._stated_names), None)

    def _find(self, name: str) -> str:
        if found := self._lookup(fields.name(name, "A concept")):
            return found
        counts, key = self._all_counts(), concept_key(name)
        similar = [c for c, count in counts.items() if count and (key in c or c in key)]
        similar.sort(key=lambda concept: -counts[concept])
        hint = f"Similar: {', '.join(similar[:5])}." if similar else "`concepts top` lists some."
        raise NotFoundError(f"There is no concept {name!r}. {hint}")

    def _meetings(self, concepts: Sequence[str], most: float = _SAMPLE) -> list[Cooccurrence]:
        """Each concept's neighbours, with the link stated or the number of shared memories."""
        found: list[Cooccurrence] = []
        for batch, start in self._batches(concepts, most):
            found += self._concepts.together(self._scope, batch, start)
        ends = set(concepts)
        for link in self._links:
            found += [(a, b, link) for a, b in (link[:2], link[1::-1]) if a in ends]
        return found

    def _weighed(
        self, meetings: list[Cooccurrence], most: float = _SAMPLE
    ) -> list[tuple[str, str, Json]]:
        self._count(concept for meeting in meetings for concept in meeting[:2])

        def edge(a: str, b: str, basis: int | Link) -> Json:
            if isinstance(basis, Link):
                return _as_edge(basis)
            read = min(1, most / self._counts[a])  # the share of its mentions
            level = weight(basis, self._counts[a] * read, max(basis, self._counts[b] * read))
            return _as_edge(Link(a, b, "", "", "related", level, 0)) | {"stated": False}

        return [(a, b, edge(a, b, basis)) for a, b, basis in meetings]

    def _strongest(self, start: str, goal: str) -> list[tuple[str, str, Json]]:
        """Searches from both ends, and weighs only the edges that lie on a shortest path."""
        seen, frontiers = ({start}, {goal}), [{start}, {goal}]
        layers: tuple[list[list[Cooccurrence]], ...] = ([], [])
        while not (middle := frontiers[0] & frontiers[1]):
            side = min((0, 1), key=lambda s: len(frontiers[s]))
            if not frontiers[side] or len(layers[0]) + len(layers[1]) >= _LONGEST_PATH:
                return []
            meetings = self._meetings(list(frontiers[side]), math.inf)
            layers[side].append([m for m in meetings if m[1] not in seen[side]])
            frontiers[side] = {far for _, far, _ in layers[side][-1]}
            seen[side].update(frontiers[side])
        for half in layers:
            needed = middle
            for layer in reversed(half):
                layer[:] = [meeting for meeting in layer if meeting[1] in needed]
                needed = {near for near, _, _ in layer}
        back = [[(far, near, basis) for near, far, basis in layer] for layer in reversed(layers[1])]
        best: dict[str, tuple[float, list[tuple[str, str, Json]]]] = {start: (1.0, [])}
        on_paths = [m for layer in layers[0] + back for m in sorted(layer, key=str)]
        for near, far, edge in self._weighed(on_paths, math.inf):
            if (strength := best[near][0] * max(edge["weight"], 1e-4)) > best.get(far, (0,))[0]:
                best[far] = (strength, [*best[near][1], (near, far, edge)])
        return best[goal][1]

    def _in_one_conversation(self, first: str, second: str) -> Sequence[Memory]:
        """The two messages that name them within the shortest time, in one session and day."""

        def messages(concept: str) -> list[Memory]:
            seqs = self._concepts.latest(self._scope, [concept], _SAMPLE)
            return [m for m in self._writer.store.memories.by_seqs(seqs) if m.role]

        pairs = [
            sorted(pair, key=lambda message: (message.at, message.seq))
            for pair in product(messages(first), messages(second))
            if len({(message.agent, message.session, message.day) for message in pair}) == 1
        ]
        return min(pairs, key=lambda pair: pair[1].at - pair[0].at, default=())

    def _direct_activation(self) -> dict[str, float]:
        """The activation that comes straight from recalled memories, highest first."""
        now, calm = self._writer.clock(), defaultdict[str, float](lambda: 1.0)
        for concept, at in self._concepts.recalled(self._scope, now - 7 * _FADE):
            calm[concept] *= 1 - _RECALL * math.exp(-max(0, now - at) / _FADE)
        return {concept: 1 - calm[concept] for concept in sorted(calm, key=calm.__getitem__)}

    def _activation(self, concepts: Sequence[str]) -> dict[str, float]:
        levels = dict(self._recalled)
        if levels:
            meetings = [m for m in self._meetings(list(concepts)) if m[1] in self._recalled]
            for near, far, edge in self._weighed(meetings):
                spread = _SPREAD * edge["weight"] * self._recalled[far]
                levels[near] = max(levels.get(near, 0), spread)
        return levels

    def _describe(self, concepts: Iterable[str], active: bool = True) -> dict[str, Json]:
        keys = list(dict.fromkeys(concepts))
        rows: dict[str, list[tuple[str, str, float]]] = defaultdict(list)
        for batch, start in self._batches(keys, _SAMPLE):
            for concept, name, kind, importance in self._concepts.mentions(
                self._scope, batch, start
            ):
                rows[concept].append((name, kind, importance))
        activation, described = self._activation(keys) if active else {}, {}
        for key in keys:
            seen = rows[key] or [(self._stated_names.get(key, key), "name", 0.5)]
            names, kinds, importances = zip(*seen, strict=True)
            if Counter(kinds).most_common(1)[0][0] == "term":
                self._terms.add(key)
            described[key] = {
                "name": Counter(names).most_common(1)[0][0],
                "count": self._counts[key],
                "importance": max(importances),
                "activation": round(activation.get(key, 0), 3),
            }
        return described

    def _named(self, edge: Json, described: dict[str, Json]) -> Json:
        return edge | {end: described[edge[end]]["name"] for end in ("source", "target")}

    def _memories(self, concepts: Sequence[str], limit: int, offset: int = 0) -> list[Json]:
        seqs = self._concepts.latest(self._scope, concepts, limit, offset)
        found = self._writer.store.memories.among(self._scope, Filter(), seqs)
        now = self._writer.clock()
        return [with_retention(memory, now).to_json() for memory in reversed(found)]


def _cleaned(name: str, field: str) -> str:
    return fields.name(Intake().text(fields.name(name, field)), field)


def _as_edge(link: Link) -> Json:
    ends = {"source": link.source, "target": link.target, "relation": link.relation}
    return ends | {"weight": link.weight, "directed": bool(link.directed), "stated": True}
