"""Taking over the corrections and erasures of another store from its export."""

from tiermem.folder import projects
from tiermem.lifecycle import building, erasure, fields
from tiermem.lifecycle.writer import Writer
from tiermem.records import DEFAULT, Json, Memory, Scope, derived_id

_CHANGEABLE = """type kind importance stability demoted tags entities emotions metadata source
    privacy shared_with state valid_until changed_at""".split()
_CHANGEABLE_STATES = ("active", "trashed")  # a dismissal travels, and so does its undoing
_MOST_IDS = 10**7


def catch_up(writer: Writer, stored: Memory, other: Memory, dry_run: bool) -> bool:
    """Update a memory from its copy in another store. The later change wins.

    Returns False if the copy has no newer change.
    """
    if stored.state not in _CHANGEABLE_STATES:
        return False
    last_change = stored.changed_at or 0
    is_retired = other.state == "superseded" and (other.valid_until or 0) >= last_change
    is_rewritten = other.content != stored.content and other.valid_from > stored.valid_from
    is_changed = (other.changed_at or 0) > last_change and other.state in _CHANGEABLE_STATES
    if is_changed and not dry_run:
        stored = writer.change(stored, **{name: getattr(other, name) for name in _CHANGEABLE})
    if stored.state != "active":
        return is_changed
    if is_rewritten and not dry_run:
        stored = writer.revise(stored, other.content)
        stored = writer.change(stored, valid_from=other.valid_from, stated_at=other.stated_at)
    if is_retired and not dry_run:
        writer.change(stored, state="superseded", valid_until=other.valid_until, chain=other.chain)
    return is_retired or is_rewritten or is_changed


class StoreSync:
    """`agent` and `user` are those to whom the import goes, if it names any."""

    def __init__(self, writer: Writer, agent: str | None, user: str | None) -> None:
        self._writer, self._agent, self._user = writer, agent, user
        self._erased: dict[Scope, set[str]] = {}
        self._aliases: dict[str, tuple[str, ...]] = {}

    def read(self, told: Json) -> None:
        written = Scope(*(fields.name(told.get(name, DEFAULT), name) for name in Scope._fields))
        scope = Scope(self._agent or written.agent, self._user or written.user)
        ids = set(filter(building.is_id, fields.names(told.get("erased"), "erased", _MOST_IDS)))
        # A copy for another owner has other ids.
        ids = ids if scope == written else {derived_id(*scope, id) for id in ids}
        self._erased.setdefault(scope, set()).update(ids)
        for name, others in fields.mapping(told.get("project_names", {}), "project_names").items():
            self._aliases[name] = fields.names(others, "project_names", 10_000)

    def tell_in_return(self, memory: Memory) -> None:
        """Add an id to our erasure list, so that our next export tells the other store of it.

        This is for a note or turn that the other store has, and that was forgotten here before that
        list existed.
        """
        if not memory.sources and memory.state == "active":
            self._writer.store.memories.note_erasures(memory.scope, [memory.id])

    def finish(self, *, erase: bool, dry_run: bool) -> Json:
        """Apply the other store's erasures if `erase`, or else only preview them.

        Returns the preview as `erasures` and, if they were applied, the ids as `forgotten`.
        """
        writer, memories, preview = (
            self._writer,
            self._writer.store.memories,
            dict[str, list[Json]](),
        )
        for name, others in () if dry_run else self._aliases.items():
            projects.add_aliases(writer.config.folder, name, others)
        for scope, ids in self._erased.items():
            with writer.transaction():
                named = [memory for memory in memories.by_ids(list(ids)) if memory.scope == scope]
                plan = erasure.forgetting(writer.store, named, writer.clock())
                lists: Json = plan.to_json(scope) | {"related": []}
                for key, listed in lists.items() if named else ():
                    preview[key] = preview.get(key, []) + listed
                if not dry_run and (erase or not named):
                    writer.carry_out(plan)
                    memories.note_erasures(scope, list(ids))  # for a third store
        if preview and erase and not dry_run:
            return {"erasures": preview, "forgotten": [m["id"] for m in preview["erased"]]}
        return {"erasures": preview} if preview else {}
