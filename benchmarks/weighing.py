"""What the fitting scripts share: a query's candidates with their features, and models' cards."""

import json
import sys
from functools import cache
from pathlib import Path

from tiermem import fitted
from tiermem.folder.config import Config
from tiermem.folder.layout import Folder
from tiermem.index.follower import Follower
from tiermem.models import downloads
from tiermem.models.calibration import Calibration
from tiermem.models.embedders import local_embedder
from tiermem.models.vectors import blend
from tiermem.recall import search
from tiermem.recall.rarity import Rarity
from tiermem.recall.request import Finding
from tiermem.recall.retrieve import Meaning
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
        self._rarity, self._index = Rarity(), Follower()
        self._calibration = Calibration(**self.store.meta.get("calibration"))

    def _meaning(self, passages: dict[str, float]):
        vector = blend(embedder().embed(list(passages)), passages.values())
        nearest = self._index.nearest(self.store, "", vector)
        return lambda: Meaning(vector, self._calibration, nearest)

    def pool(self, finding: Finding):
        return search.retrieve(self.store, self._rarity, finding, self._meaning)

    def measure(self, finding: Finding):
        """The candidates and the table of their features. None if there is no candidate."""
        pool = self.pool(finding)
        if not pool.candidates or pool.query.only_time:
            return None
        matches, table = search.measure(pool, finding)
        return matches.memories, table
