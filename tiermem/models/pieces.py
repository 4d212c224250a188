"""The embedder's vocabulary. Loading it takes longer than all else in a worker's start."""

import os
import threading
from functools import lru_cache
from typing import Any

from tiermem.folder.config import Config
from tiermem.models import downloads

_LOADING = threading.Lock()


@lru_cache(1)
def _load(folder: str) -> Any:
    import sentencepiece

    model = os.path.join(folder, "sentencepiece.bpe.model")
    return sentencepiece.SentencePieceProcessor(model_file=model)


def load(folder: str) -> Any:
    with _LOADING:
        return _load(folder)


def preload(config: Config) -> None:
    is_local = config["long_term.enabled"] and not config["embedding.base_url"]
    if is_local and (folder := downloads.model_folder(config["embedding.model"])):
        load(folder)
