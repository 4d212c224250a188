"""The embedder's vocabulary.

Loading all 250,000 pieces would take longer than the rest of a worker's start. Text in Latin
letters, Chinese and symbols can only be cut into pieces of those, so a cached copy with just them
gives the same result. The whole is loaded when another script turns up.
"""

import os
import re
import threading
import unicodedata
from array import array
from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache
from typing import Any

from tiermem.folder.config import Config
from tiermem.models import downloads
from tiermem.models.cache import cached
from tiermem.system.threads import IMPORTING

_OTHER_SCRIPT = re.compile("[\u0100-\u1fff\u2c00-\u2fff\ua000-\ufdff]")
_LOADING = threading.Lock()


def _processor(model: bytes) -> Any:
    import sentencepiece

    return sentencepiece.SentencePieceProcessor(model_proto=model)


class Pieces:
    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, "sentencepiece.bpe.model")
        whole = self._read()
        common = cached("vocabulary", whole, lambda: _without_other_scripts(whole))
        end = 4 + 4 * array("I", common[:4])[0]
        self._ids, self._processor = array("I", common[4:end]), _processor(common[end:])

    def encode(self, text: str) -> Sequence[int]:
        if not text.isascii() and _OTHER_SCRIPT.search(unicodedata.normalize("NFKC", text)):
            return list(self._whole.encode(text))
        return [self._ids[id] for id in self._processor.encode(text)]

    @cached_property
    def _whole(self) -> Any:
        return _processor(self._read())

    def _read(self) -> bytes:
        with open(self._path, "rb") as file:
            return file.read()


def _without_other_scripts(whole: bytes) -> bytes:
    """The number of the common pieces, their ids in the whole, and a model of them alone."""
    with IMPORTING:
        from sentencepiece import sentencepiece_model_pb2

    model = sentencepiece_model_pb2.ModelProto.FromString(whole)  # type: ignore[attr-defined]
    kept = {id: p for id, p in enumerate(model.pieces) if not _OTHER_SCRIPT.search(p.piece)}
    del model.pieces[:]
    model.pieces.extend(kept.values())
    return array("I", [len(kept), *kept]).tobytes() + bytes(model.SerializeToString())


_load = lru_cache(1)(Pieces)


def load(folder: str) -> Pieces:
    """A copy, so that a whole vocabulary that it loads is freed with its encoder."""
    with _LOADING:
        return copy(_load(folder))


def preload(config: Config) -> None:
    is_local = config["long_term.enabled"] and not config["embedding.base_url"]
    if is_local and (folder := downloads.model_folder(config["embedding.model"])):
        load(folder)
