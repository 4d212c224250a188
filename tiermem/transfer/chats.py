"""Telling a later copy of a bare list of messages from another chat that starts the same way.

Such a list has no ids, so a message is known by its text and its chat's opening. Two chats with
one system prompt would then share every "ok".
"""

from tiermem.records import Memory, Scope, derived_id
from tiermem.store.tables import Store


class Chats:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._files: dict[str, tuple[Scope, str, list[str]]] = {}  # the session, and the ids
        self._marks: dict[str, tuple[str, str]] = {}  # what sets a file apart, and its session

    def note(self, path: str, memory: Memory) -> None:
        self._files.setdefault(path, (memory.scope, memory.session, []))[2].append(memory.id)

    def tell_apart(self) -> None:
        """Give new ids to each imported chat that only starts like a known one.

        Two chats count as different if each has messages that the other lacks.
        """
        memories = self._store.memories
        homes: dict[str, str] = {}  # the session that each id of this import goes to
        members: dict[str, set[str]] = {}
        for path, (scope, session, ids) in self._files.items():
            sessions = {m.session for m in memories.by_ids(ids)} | {
                homes[i] for i in ids if i in homes
            }
            known = set[str]()
            for name in sessions:
                known.update(self._store.messages.ids(scope, name), members.get(name, ()))
            fresh = [id for id in ids if id not in known and not memories.is_taken(id)]
            if fresh and known - set(ids):
                renamed = f"{session}-{fresh[0][:6]}" if session in sessions else session
                self._marks[path] = (fresh[0], renamed)
            else:
                homes |= dict.fromkeys(fresh, session)
                members.setdefault(session, set()).update(fresh)

    def placed(self, path: str, memory: Memory) -> Memory:
        if path not in self._marks:
            return memory
        mark, session = self._marks[path]
        id = derived_id(mark, memory.id)
        return memory._replace(id=id, chain=id, session=session)
