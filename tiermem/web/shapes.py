"""What the API's requests may hold, and memories as its answers give them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from tiermem.records import Json, Memory
from tiermem.text.terms import highlighted

Tier = Literal["short", "medium", "long", "core", "archive"]
Privacy = Literal["private", "restricted", "public"]

_PREVIEW = 500  # characters
_LEAD = 80  # of them before the first match


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Dates(_Strict):
    since: str | None = None
    until: str | None = None
    token: str | None = Field(None, exclude=True, description="In place of the header")


class Page(Dates):
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0)


class Sessions(Page):
    project: str | None = None


class Conversation(Page):
    session: str


class Learned(_Strict):
    project: str | None = None
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0)
    token: str | None = Field(None, exclude=True, description="In place of the header")


class Filters(Dates):
    type: Tier | None = None
    tags: str | None = Field(None, description="With commas; all must be present")
    session: str | None = None
    kind: str | None = None
    project: str | None = None
    shared: bool = False
    privacy: str | None = Field(None, description="With commas; any may be present")


class Listing(Filters, Page):
    trash: bool = False
    containing: str | None = None


class Search(Filters):
    q: str = Field(serialization_alias="query")
    top_k: int = Field(20, ge=1, le=200)
    min_relevance: float | None = Field(None, ge=0, le=1)
    as_of: str | None = None
    all: bool = False


class Change(_Strict):
    content: str | None = None
    type: Tier | None = None
    importance: float | None = Field(None, ge=0, le=1)
    kind: str | None = None
    tags: list[str] | None = None
    entities: list[str] | None = None
    expires: str | None = None
    project: str | None = None
    everywhere: bool = False


class Addition(Change):
    content: str
    role: str | None = None
    session: str | None = None
    supersedes: str | None = None
    from_message: str | None = None


class Readers(_Strict):
    to: list[str] = []
    privacy: Privacy | None = None


class Sharing(Readers):
    revoke: bool = False


class Ids(_Strict):
    ids: list[str] = []


class Selection(Ids):
    about: str | None = None
    session: str | None = None
    project: str | None = None
    since: str | None = None
    until: str | None = None


class Session(_Strict):
    session: str


class Place(_Strict):
    project: str | None = Field(None, description="None is everywhere")


def whole(memory: Memory) -> Json:
    curve = ("day", "at", "stability", "recalled_at", "valid_from")
    others = {name: [listed(m) for m in getattr(memory, name)] for name in ("later", "notes")}
    return memory.to_json() | {name: getattr(memory, name) for name in (*curve, "label")} | others


def listed(memory: Memory, query: str = "", size: int = _PREVIEW) -> Json:
    """`content` is cut short here, and `pieces` is that text with the query's matches marked.

    It begins just before the first match, at the character that `start` counts.
    """
    text = memory.excerpt or memory.content[: 4 * size]
    pieces = highlighted(text, query) if query else [(text, False)]
    lead, is_hit = pieces[0]
    if len(pieces) > 1 and not is_hit and (len(lead) > 2 * _LEAD or lead.count("\n") > 2):
        text = text[len(lead) - len(" ".join(lead[-_LEAD:].split("\n")[-2:])) :]
    text = text[:size]
    return whole(memory) | {
        "content": text,
        "truncated": text != memory.content,
        "start": max(0, memory.content.find(text)),
        "sources": list(memory.sources[:1]),
        "pieces": highlighted(text, query) if query else [(text, False)],
    }
