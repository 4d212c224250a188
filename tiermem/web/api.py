"""The JSON API: a thin front on MemoryManager."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from tiermem.errors import NotFoundError
from tiermem.manager import MemoryManager
from tiermem.records import Json, Memory, Notify
from tiermem.text.terms import highlighted

Tier = Literal["short", "medium", "long", "core", "archive"]
Privacy = Literal["private", "restricted", "public"]
OpenMemory = Callable[[Notify], MemoryManager]

_PREVIEW = 500
_SOURCES_SHOWN = 50


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Filters(_Strict):
    type: Tier | None = None
    tags: str | None = Field(None, description="With commas; all must be present")
    session: str | None = None
    kind: str | None = None
    since: str | None = None
    until: str | None = None
    shared: bool = False
    token: str | None = Field(None, exclude=True, description="In place of the header")


class Listing(Filters):
    trash: bool = False
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0)


class Search(Filters):
    q: str = Field(serialization_alias="query")
    top_k: int = Field(20, ge=1, le=200)
    min_relevance: float | None = Field(None, ge=0, le=1)
    as_of: str | None = None


class Change(_Strict):
    content: str | None = None
    type: Tier | None = None
    importance: float | None = Field(None, ge=0, le=1)
    kind: str | None = None
    tags: list[str] | None = None
    entities: list[str] | None = None


class Addition(Change):
    content: str
    role: str | None = None
    session: str | None = None
    supersedes: str | None = None


class Sharing(_Strict):
    to: list[str] = []
    privacy: Privacy | None = None
    revoke: bool = False


def _whole(memory: Memory) -> Json:
    curve = ("day", "at", "stability", "recalled_at", "valid_from")
    return memory.to_json() | {name: getattr(memory, name) for name in curve}


def _listed(memory: Memory, query: str = "") -> Json:
    """`content` is cut short here, and `pieces` is that text with the query's matches marked."""
    text = memory.excerpt or memory.content[:_PREVIEW]
    cut = {"content": text, "truncated": text != memory.content, "sources": []}
    return _whole(memory) | cut | {"pieces": highlighted(text, query) if query else [(text, False)]}


def router(open_memory: OpenMemory) -> APIRouter:
    api = APIRouter(prefix="/api")

    def answer(action: Callable[[MemoryManager], Any]) -> Any:
        """Requests run on threads, so each has its own manager. Notices join the result."""
        notices: list[str] = []
        with open_memory(notices.append) as memory:
            result = action(memory)
        return (_whole(result) if isinstance(result, Memory) else result) | {"notices": notices}

    @api.get("/status")
    def status() -> Any:
        """Counts, backlog and health, as `status --json` gives them."""
        return answer(lambda memory: memory.status())

    @api.get("/search")
    def search(wanted: Annotated[Search, Query()]) -> Any:
        """The best matches, with highlights."""
        options = wanted.model_dump(by_alias=True)
        return answer(
            lambda m: {"results": [_listed(hit, wanted.q) for hit in m.search(**options)]}
        )

    @api.get("/memories")
    def list_memories(wanted: Annotated[Listing, Query()]) -> Any:
        """Newest first."""
        return answer(lambda m: {"results": [_listed(x) for x in m.list(**wanted.model_dump())]})

    @api.get("/days")
    def days() -> Any:
        """How many memories each local date has, the latest first."""
        return answer(lambda memory: {"days": memory.days()})

    @api.post("/memories", status_code=201)
    def add(addition: Addition) -> Any:
        return answer(lambda memory: memory.add(**addition.model_dump()) or {"id": None})

    @api.get("/memories/{id}")
    def get(id: str) -> Any:
        """One memory in full, with its `history` and the memories that it was `made_from`."""

        def opened(memory: MemoryManager) -> Json:
            found, sources = memory.get(id), []
            for source in found.sources[:_SOURCES_SHOWN]:
                with suppress(NotFoundError):
                    sources.append(memory.get(source))
            history = [_listed(version) for version in memory.history(found.id)]
            made_from = [_listed(source) for source in sorted(sources, key=lambda m: (m.at, m.seq))]
            return _whole(found) | {"history": history, "made_from": made_from}

        return answer(opened)

    @api.patch("/memories/{id}")
    def update(id: str, change: Change) -> Any:
        return answer(lambda memory: memory.update(id, **change.model_dump()))

    @api.delete("/memories/{id}")
    def forget(id: str) -> Any:
        """Erase a memory for good."""
        return answer(lambda memory: {"forgotten": memory.forget(id)})

    @api.post("/memories/{id}/share")
    def share(id: str, sharing: Sharing) -> Any:
        return answer(lambda memory: memory.share(id, **sharing.model_dump()))

    @api.post("/memories/{id}/restore")
    def restore(id: str) -> Any:
        """Bring a memory back from the trash."""
        return answer(lambda memory: memory.restore(id)[0])

    @api.get("/concepts")
    def top_concepts(limit: int = 30) -> Any:
        return answer(lambda memory: {"concepts": memory.concepts.top(limit)})

    @api.get("/concepts/show")
    def show_concept(name: str, depth: int = 1) -> Any:
        """A concept with its network and memories."""
        return answer(lambda memory: memory.concepts.show(name, depth))

    @api.get("/concepts/path")
    def concept_path(a: str, b: str) -> Any:
        return answer(lambda memory: memory.concepts.path(a, b))

    return api
