"""Moving one commit's JSON views into place, without overwriting what a person has just saved."""

import os
from collections.abc import Iterator

from tiermem.folder.layout import Folder
from tiermem.store.views import View, Views
from tiermem.system import files


class Publication:
    def __init__(self, folder: Folder, views: Views) -> None:
        self._folder, self._views = folder, views
        self._drafts: dict[View, str] = {}
        self.seen: dict[View, str] = {}  # each file's signature before the commit read it
        self.displaced: list[tuple[View, str]] = []  # files saved since then, and where they are

    def is_edited(self, view: View) -> bool:
        """Whether there is a file that someone else has written or changed."""
        self.seen[view] = files.signature(self._views.path(view))
        return self.seen[view] not in ("", self._views.published(view))

    def new_draft(self, view: View) -> str:
        self._drafts[view] = self._folder.runtime(f"draft-{len(self._drafts)}")
        return self._drafts[view]

    def publish(self) -> Iterator[str]:
        """Yields a notice for each file that could not be written."""
        for view, draft in self._drafts.items():
            path = self._views.path(view)
            try:
                self._exchange(draft, path)
                if files.signature(draft) not in ("", self.seen[view]):
                    os.rename(draft, aside := files.unused_name(f"{path}.edited"))
                    self.displaced.append((view, aside))
            except OSError as error:
                yield f"Saved, but {path} could not be brought up to date: {error}."

    def _exchange(self, draft: str, path: str) -> None:
        """Either may be missing: a view may be new, and an empty day has no file."""
        if os.path.exists(draft) and os.path.exists(path):
            files.swap(draft, path)
        elif os.path.exists(draft):
            self._folder.make(os.path.dirname(path))
            os.rename(draft, path)
        elif os.path.exists(path):
            os.rename(path, draft)

    def discard(self) -> None:
        for draft in self._drafts.values():
            files.remove(draft)
