"""Opens the database (the source of truth) and bundles its table classes as `Store`."""

from tiermem.errors import needing_extra
from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.store import schema
from tiermem.store.changes import Changes
from tiermem.store.concepts import Concepts
from tiermem.store.database import Database
from tiermem.store.documents import Documents
from tiermem.store.jobs import Jobs
from tiermem.store.keywords import Keywords
from tiermem.store.memories import Memories
from tiermem.store.messages import Messages
from tiermem.store.meta import Meta
from tiermem.store.sqlite import Sqlite
from tiermem.store.troubles import ServiceFailures
from tiermem.store.vectors import VectorTable
from tiermem.store.views import Views


class Store:
    """The tables, over one connection."""

    def __init__(self, db: Database, folder: Folder) -> None:
        schema.migrate(db)
        self.db = db
        self.meta = Meta(db)
        self.troubles = ServiceFailures(self.meta)
        self.memories = Memories(db)
        self.messages = Messages(db, self.memories)
        self.keywords = Keywords(db)
        self.vectors = VectorTable(db)
        self.concepts = Concepts(db)
        self.changes = Changes(db)
        self.jobs = Jobs(db)
        self.documents = Documents(db)
        self.views = Views(db, folder, self.memories)


def open_store(config: Config, key: str | None) -> Store:
    if config["storage.backend"] == "postgres":
        return open_server(config.folder, config.expanded("storage.url"))
    return Store(Sqlite(config.folder, key), config.folder)


def open_server(folder: Folder, url: str) -> Store:
    with needing_extra("postgres"):
        from tiermem.store.postgres import Postgres

    return Store(Postgres(folder, url), folder)
