"""What the fitting scripts share: a query's candidates with their features, and models' cards."""

import json
import sys
from functools import cache
from pathlib import Path

from tiermem import fitted
from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.index.search import VectorSearch
from tiermem.models import downloads
from tiermem.models.calibration import Calibration
from tiermem.models.embedders import local_embedder
from tiermem.models.vectors import blend
from tiermem.recall import search
from tiermem.recall.rarity import Rarity
from tiermem.recall.request import SearchCall
from tiermem.recall.retrieve import QueryEmbedding
from tiermem.store.tables import open_store

OWN_DATA = "benchmarks/data: this project's own, model-written and model-labelled"


@cache
def embedder():
    return local_embedder(downloads.model_folder(downloads.DEFAULT_MODEL) or downloads.model(print))


def write_card(model: str, about: str, data: list[str], **rest: object) -> None:
    """`data` has each source with its licence."""
    script = f"benchmarks/{Path(sys.argv[0]).name}"
    card = {"about": about, "command": f"make fit, which runs {script}", "data": data}
    text = json.dumps(card | rest, indent=2, ensure_ascii=False)
    Path(fitted.FOLDER, f"{model}.json").write_text(f"{text}\n", "utf-8")
    fitted.weights.cache_clear()


class Weigher:
    def __init__(self, folder: str) -> None:
        self.store = open_store(Config(Folder(folder)), None)
        self._rarity, self._index = Rarity(), VectorSearch()
        self._calibration = Calibration(**self.store.meta.get("calibration"))

    def _meaning(self, passages: dict[str, float]):
        vector = blend(embedder().embed(list(passages)), passages.values())
        nearest = self._index.nearest(self.store, "", vector)
        return lambda: QueryEmbedding(vector, self._calibration, nearest)

    def pool(self, call: SearchCall):
        return search.retrieve(self.store, self._rarity, call, self._meaning)

    def measure(self, call: SearchCall):
        """The candidates and the table of their features. None if there is no candidate."""
        pool = self.pool(call)
        if not pool.candidates or pool.query.only_time:
            return None
        matches, table = search.measure(pool, call)
        return matches.memories, table
