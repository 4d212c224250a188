"""Making one project of two."""

from tiermem.errors import InputError, NotFoundError
from tiermem.folder.projects import Project, note_merger
from tiermem.lifecycle.writer import Writer
from tiermem.records import EVERY_VERSION, PROJECT_TAG, Memory, Scope, project_of


def merge(writer: Writer, scope: Scope, merged: Project, into: Project) -> int:
    """Returns how many memories have moved."""

    def own(project: Project) -> list[Memory]:
        wanted = EVERY_VERSION._replace(project=project.names, only_project=True, shared=False)
        found = writer.store.memories.find(scope, wanted)
        if not found and not project.path:
            raise NotFoundError(f"No project is called {project.name!r}. `projects` lists them.")
        return found

    moving, staying = own(merged), own(into)
    name = into.name if into.path else project_of(staying[0].tags) or into.name
    old = {*filter(None, (project_of(memory.tags) for memory in moving))}
    old |= {merged.name} if merged.path else set()
    if old == {name}:
        raise InputError(f"Both are the project {name} already.")
    moving = [memory for memory in moving if project_of(memory.tags) != name]
    for memory in moving:
        others = (tag for tag in memory.tags if not tag.startswith(PROJECT_TAG))
        writer.change(memory, tags=(*others, PROJECT_TAG + name), changed_at=writer.clock())
    note_merger(writer.config.folder, sorted(old), name)
    return len(moving)
