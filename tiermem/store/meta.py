"""Small named JSON values."""

import json
from typing import Any

from tiermem.store.database import Database


class Meta:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, key: str, default: Any = None) -> Any:
        text = self._db.value("SELECT value FROM meta WHERE key = ?", [key])
        return default if text is None else json.loads(text)

    def set(self, key: str, value: Any) -> None:
        self._db.execute("DELETE FROM meta WHERE key = ?", [key])
        if value is not None:
            self._db.execute("INSERT INTO meta VALUES (?, ?)", [key, json.dumps(value)])

    def local(self, key: str) -> str:
        """The name for a value that each folder on a shared database keeps for itself."""
        return f"{key}@{self._db.place}"
