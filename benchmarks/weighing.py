"""A query's candidates and their signals, as a search has them before it ranks. For the fits."""

from functools import cache

from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.index.follower import Follower
from tiermem.models import downloads
from tiermem.models.calibration import Calibration
from tiermem.models.embedders import local_embedder
from tiermem.models.vectors import blend
from tiermem.recall.candidates import Meaning
from tiermem.recall.search import Finding, Searcher
from tiermem.store.tables import open_store


@cache
def embedder():
    return local_embedder(downloads.model_folder(downloads.DEFAULT_MODEL) or downloads.model(print))


class Weigher:
    def __init__(self, folder: str) -> None:
        self.store = open_store(Config(Folder(folder)), None)
        self._searcher, self._index = Searcher(), Follower()
        self._calibration = Calibration(**self.store.meta.get("calibration"))

    def _meaning(self, passages: dict[str, float]):
        vector = blend(embedder().embed(list(passages)), passages.values())
        nearest = self._index.nearest(self.store, "", vector)
        return lambda: Meaning(vector, self._calibration, nearest)

    def pool(self, search: Finding):
        return self._searcher.pool(self.store, search, self._meaning)

    def weigh(self, search: Finding):
        """None if there is no candidate."""
        pool = self.pool(search)
        return self._searcher.weigh(pool, search.top_k) if pool.candidates else None
