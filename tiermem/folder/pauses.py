"""Where a user has switched memory off. A plain file, which a hook reads without the store.

A pause that has ended is kept, so that importing a host's transcripts leaves out what it covered.
"""

import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from tiermem.errors import StoreError
from tiermem.folder.layout import Folder
from tiermem.folder.projects import Project, label
from tiermem.records import derived_id
from tiermem.system import files


class Pause(NamedTuple):
    project: str | None  # as the user knows it. None is everywhere
    names: Sequence[str]  # all that the project's memories may be tagged with
    since: float
    until: float | None = None
    path: str | None = None  # of the project's folder, with all that lies inside

    def covers(self, project: Project | None) -> bool:
        return self.project is None or (project is not None and self.is_of(project))

    def is_of(self, project: Project) -> bool:
        if self.path and project.path and f"{project.path}{os.sep}".startswith(self.path + os.sep):
            return True
        return project.name == self.project or not set(self.names).isdisjoint(project.names)


class Pauses:
    def __init__(self, folder: Folder, user: str) -> None:
        self._folder, self._user = folder, user
        self._path = folder.runtime(f"pauses-{derived_id(user)}.json")

    def all(self) -> list[Pause]:
        if not os.path.exists(self._path):
            return []
        try:
            return [Pause(*entry) for entry in json.loads(files.read_text(self._path))]
        except (ValueError, TypeError):  # taking that for "none" would record what is private
            raise StoreError(f"{self._path} is damaged. Remove it, and `pause` again.") from None

    def note_session(self, session: str) -> None:
        """Record that a pause covered this session.

        Its worktree may be gone by the time its transcript is imported.
        """
        if not self.has_covered(session):
            self._folder.make(os.path.dirname(self._mark(session)))
            files.write_text(self._mark(session), "")

    def has_covered(self, session: str) -> bool:
        return os.path.exists(self._mark(session))

    def _mark(self, session: str) -> str:
        return self._folder.runtime(os.path.join("paused", derived_id(self._user, session)))

    def open(self) -> list[Pause]:
        return [pause for pause in self.all() if pause.until is None]

    def begin(self, project: Project | None, now: float) -> None:
        """Call it under the write lock, as `end` too."""
        new = Pause(None, (), now)
        if project:  # another folder may have the same plain name
            names = (project.names[:-1] if project.path else ()) or project.names
            new = Pause(label(project.name, self._folder), names, now, path=project.path)
        if not any((p.project, [*p.names]) == (new.project, [*new.names]) for p in self.open()):
            files.write_text(self._path, json.dumps([*self.all(), new]))

    def end(self, project: Project | None, now: float) -> bool:
        """Whether there was such a pause."""

        def is_meant(pause: Pause) -> bool:
            is_same = pause.is_of(project) if project else pause.project is None
            return is_same and pause.until is None

        before = self.all()
        after = [pause._replace(until=now) if is_meant(pause) else pause for pause in before]
        if after != before:
            files.write_text(self._path, json.dumps(after))
        return after != before
