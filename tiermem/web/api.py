"""The JSON API: a thin front on MemoryManager."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, Query, Request

from tiermem.errors import NotFoundError, NotOwnerError
from tiermem.folder.layout import Folder
from tiermem.folder.projects import label
from tiermem.graph.network import Concepts
from tiermem.hosts import install
from tiermem.manager import MemoryManager
from tiermem.records import DEFAULT, PROJECT_TAG, Json, Memory, Scope
from tiermem.text.terms import highlighted
from tiermem.web import shapes
from tiermem.web.shapes import listed, whole

OpenMemory = Callable[..., MemoryManager]

_SOURCES_SHOWN = 50
_SAID = 4000  # characters shown of a message in its conversation
api = APIRouter(prefix="/api")


class ApiCall:
    """One request's manager, as requests run on threads. Its notices join the result."""

    def __init__(self, open_memory: OpenMemory, agent: str | None, user: str | None) -> None:
        self._notices: list[str] = []
        self.memory = open_memory(notify=self._notices.append)
        if agent is None and user is None:
            return
        with self.memory as usual:
            owner = Scope(unquote(agent or usual.scope.agent), unquote(user or usual.scope.user))
            if owner not in usual.owners():
                raise NotOwnerError("This server shows no memory of that agent and user.")
        self.memory = open_memory(notify=self._notices.append, agent=owner.agent, user=owner.user)

    def answer(self, result: Memory | Json) -> Json:
        return (whole(result) if isinstance(result, Memory) else result) | {
            "notices": self._notices
        }


def _asking(
    request: Request,
    memory_agent: Annotated[str | None, Header(description="Percent-encoded")] = None,
    memory_user: Annotated[str | None, Header(description="Percent-encoded")] = None,
) -> Iterator[ApiCall]:
    asking = ApiCall(request.app.state.open_memory, memory_agent, memory_user)
    with asking.memory:
        yield asking


Call = Annotated[ApiCall, Depends(_asking)]


@api.get("/status")
def status(call: Call, concepts: bool = True, project: str | None = None) -> Any:
    """As `status --json`, with the `command` that reaches this memory, and what is `listed`."""
    more = {"command": _command(call.memory), "listed": call.memory.counts(project)}
    return call.answer(call.memory.status(concepts=concepts) | more)


def _command(memory: MemoryManager) -> str:
    named = [(f"--{k}", name) for k, name in memory.scope._asdict().items() if name != DEFAULT]
    return install.typed_command(["--dir", memory.dir, *(word for pair in named for word in pair)])


@api.get("/owners")
def owners(request: Request) -> Any:
    """The agents and users whom the headers Memory-Agent and Memory-User may name."""
    call = ApiCall(request.app.state.open_memory, None, None)
    with call.memory:
        return call.answer({"owners": [owner._asdict() for owner in call.memory.owners()]})


@api.get("/projects")
def projects(call: Call) -> Any:
    """How many memories each has, and the `labels`: their names without a hash."""
    return call.answer({"projects": call.memory.projects(), "labels": _labels(call.memory)})


def _labels(memory: MemoryManager) -> dict[str, str]:
    return {name: label(name, Folder(memory.dir)) for name in memory.projects()}


def _filters(memory: MemoryManager, wanted: shapes.Filters) -> Json:
    """The page shows a project like a tag, so a tag that no memory has may be a project's name."""

    def stored(tag: str) -> str:
        if memory.list(1, tags=tag):
            return tag
        called = (name for name, shown in _labels(memory).items() if tag in (shown, f"in {shown}"))
        return next((PROJECT_TAG + name for name in called), tag)

    tags = [stored(tag.strip()) for tag in (wanted.tags or "").split(",") if tag.strip()]
    return wanted.model_dump(by_alias=True) | {"tags": tags}


@api.get("/profile")
def profile(call: Call, project: str | None = None, limit: int | None = None) -> Any:
    """What is held to be true of the user now, each with its `group`."""
    return call.answer({"results": [listed(held) for held in call.memory.profile(project, limit)]})


@api.get("/search")
def search(call: Call, wanted: Annotated[shapes.Search, Query()]) -> Any:
    """The best matches, with highlights."""
    found = call.memory.search(**_filters(call.memory, wanted))
    counts = {"more": found.more, "elsewhere": found.elsewhere}
    return call.answer({"results": [listed(hit, wanted.q) for hit in found]} | counts)


@api.get("/memories")
def list_memories(call: Call, wanted: Annotated[shapes.Listing, Query()]) -> Any:
    """Newest first."""
    found = call.memory.list(**_filters(call.memory, wanted))
    return call.answer({"results": [listed(memory, wanted.containing or "") for memory in found]})


@api.get("/learned")
def learned(call: Call, wanted: Annotated[shapes.Learned, Query()]) -> Any:
    """The notes, the last written first."""
    return call.answer({"results": call.memory.learned(**wanted.model_dump())})


@api.get("/shown")
def shown(call: Call, session: str) -> Any:
    """What hooks have given a session's agent."""
    return call.answer({"blocks": call.memory.shown(session)})


@api.get("/days")
def days(call: Call, project: str | None = None) -> Any:
    """How many memories each local date has, the latest first."""
    return call.answer({"days": call.memory.days(project)})


@api.get("/sessions")
def sessions(call: Call, wanted: Annotated[shapes.Sessions, Query()]) -> Any:
    """Conversations, the latest first."""
    return call.answer({"sessions": call.memory.sessions(**wanted.model_dump())})


@api.get("/conversation")
def conversation(call: Call, wanted: Annotated[shapes.Conversation, Query()]) -> Any:
    """A session's messages, oldest first."""
    said = call.memory.conversation(**wanted.model_dump(), exact=True)
    return call.answer({"messages": [listed(message, size=_SAID) for message in said]})


@api.post("/memories", status_code=201)
def add(call: Call, addition: shapes.Addition) -> Any:
    return call.answer(call.memory.add(**addition.model_dump()) or {"id": None})


@api.get("/memories/{id}")
def get(call: Call, id: str, around: int = 0, q: str = "") -> Any:
    """One memory in full, with its `history` and the memories that it was `made_from`."""
    found, sources = call.memory.get(id, around), []
    for source in found.sources[:_SOURCES_SHOWN]:
        with suppress(NotFoundError):
            sources.append(call.memory.get(source))
    others = {
        "history": call.memory.history(found.id),
        "made_from": sorted(sources, key=lambda source: (source.at, source.seq)),
        "before": found.before or (),
        "after": found.after or (),
    }
    shown = whole(found) | {key: [listed(m) for m in memories] for key, memories in others.items()}
    return call.answer(shown | ({"pieces": highlighted(found.content, q)} if q else {}))


@api.patch("/memories/{id}")
def update(call: Call, id: str, change: shapes.Change) -> Any:
    return call.answer(call.memory.update(id, **change.model_dump()))


@api.delete("/memories/{id}")
def forget(call: Call, id: str) -> Any:
    """Erase a memory for good."""
    return call.answer({"forgotten": call.memory.forget(id)})


@api.post("/forget/preview")
def preview_forget(call: Call, selection: shapes.Selection) -> Any:
    """What forgetting would do, and the `ids` that make it do that. Nothing changes."""
    conditions = selection.model_dump(exclude={"ids"})
    return call.answer(call.memory.preview_forget(*selection.ids, **conditions))


@api.post("/forget")
def forget_many(call: Call, named: shapes.Ids) -> Any:
    """Erase memories for good."""
    return call.answer({"forgotten": call.memory.forget(*named.ids)})


@api.post("/memories/{id}/share")
def share(call: Call, id: str, sharing: shapes.Sharing) -> Any:
    return call.answer(call.memory.share(id, **sharing.model_dump()))


@api.put("/memories/{id}/share")
def set_readers(call: Call, id: str, readers: shapes.Readers) -> Any:
    """Share it with these, and with no others."""
    with call.memory.transaction():
        changed = call.memory.share(id, revoke=True)
        if readers.to or readers.privacy == "public":
            changed = call.memory.share(id, **readers.model_dump())
    return call.answer(changed)


@api.post("/memories/{id}/dismiss")
def dismiss(call: Call, id: str) -> Any:
    """Put a note in the trash, and have it not written again."""
    return call.answer(call.memory.dismiss(id)[0])


@api.post("/summary")
def summary(call: Call, named: shapes.Session) -> Any:
    """Summarise what is waiting in a session."""
    return call.answer({"summaries": [listed(m) for m in call.memory.summary(named.session)]})


@api.post("/memories/{id}/restore")
def restore(call: Call, id: str) -> Any:
    """Bring a memory back from the trash."""
    return call.answer(call.memory.restore(id)[0])


@api.post("/pause")
def pause(call: Call, place: shapes.Place) -> Any:
    call.memory.pause(place.project)
    return call.answer({})


@api.post("/resume")
def resume(call: Call, place: shapes.Place) -> Any:
    return call.answer({"resumed": call.memory.resume(place.project)})


@api.post("/sync")
def sync(call: Call) -> Any:
    """Try all background work now, also what has failed, and wait for it."""
    pending = call.memory.sync()
    if (call.memory.status(concepts=False)["last_error"] or "").startswith("llm "):
        call.memory.try_llm()  # no work was left that would show whether it answers again
    return call.answer({"pending": pending})


def _graph(call: Call, project: str | None = None) -> Concepts:
    return call.memory.concepts_in(project)


Graph = Annotated[Concepts, Depends(_graph)]


@api.get("/concepts")
def top_concepts(call: Call, graph: Graph, limit: int = 30, containing: str = "") -> Any:
    return call.answer({"concepts": graph.top(limit, containing)})


@api.get("/concepts/show")
def show_concept(call: Call, graph: Graph, name: str, depth: int = 1) -> Any:
    """A concept with its network and latest memories."""
    return call.answer(graph.show(name, depth))


@api.get("/concepts/memories")
def concept_memories(call: Call, graph: Graph, name: str, limit: int = 20, offset: int = 0) -> Any:
    return call.answer({"results": graph.memories(name, limit, offset)})


@api.get("/concepts/path")
def concept_path(call: Call, graph: Graph, a: str, b: str) -> Any:
    return call.answer(graph.path(a, b))
