"""An XLM-RoBERTa sentence encoder with CLS pooling, run by ONNX Runtime."""

import json
import mmap
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tiermem.models import pieces
from tiermem.models.layers import Layers
from tiermem.models.vectors import Vectors, unit

_START, _PAD, _END, _UNKNOWN = range(4)
_JOINED_TOKENS = 128  # short texts share a row; attention costs the square of its length


class Encoder:
    """Reads a model folder's config.json, model.safetensors and sentencepiece.bpe.model."""

    def __init__(self, folder: str, *, quantised: bool = False) -> None:
        """A `quantised` one multiplies in integers, which is quicker and a little less exact."""
        with open(os.path.join(folder, "config.json"), encoding="utf-8") as file:
            self._settings = json.load(file)
        path = os.path.join(folder, "model.safetensors")
        with open(path, "rb") as weights:
            self._file = mmap.mmap(weights.fileno(), 0, access=mmap.ACCESS_READ)
        self._advise("MADV_RANDOM")
        stored = _tensors(self._file)
        # Nine tenths of the file. Only the rows in use are read; the other tensors are copied.
        self._words = stored["embeddings.word_embeddings.weight"]
        self._places = _widen(stored["embeddings.position_embeddings.weight"])
        self._places += _widen(stored["embeddings.token_type_embeddings.weight"][0])
        layers = Layers(self._settings, lambda name: _widen(stored[name]), quantised)
        self._session = _session(layers)
        self._pieces = pieces.load(folder)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One unit vector for each text. Tokens past the model's length are ignored."""
        longest = self._settings["max_position_embeddings"] - 4
        rows: list[list[list[int]]] = []
        for text in texts:
            # The model's ids are sentencepiece's shifted by one, with a different id for unknown.
            ids = [i + 1 if i else _UNKNOWN for i in self._pieces.encode(text)[:longest]]
            if not rows or sum(map(len, rows[-1])) + len(ids) > _JOINED_TOKENS:
                rows.append([])
            rows[-1].append([_START, *ids, _END])
        none = np.empty((0, self._settings["hidden_size"]), np.float32)
        vectors = np.concatenate([none, *map(self._forward, rows)])
        # Release the file's pages: Linux may map megabytes around each row that was read.
        self._advise("MADV_DONTNEED")
        return unit(vectors)

    def _advise(self, advice: str) -> None:
        if hasattr(mmap, advice):  # not on Windows
            self._file.madvise(getattr(mmap, advice))

    def _forward(self, row: list[list[int]]) -> Vectors:
        places = np.concatenate([np.arange(len(text)) for text in row])
        owners = np.repeat(np.arange(len(row)), [len(text) for text in row])
        inputs = {
            "state": _widen(self._words[np.concatenate(row)]) + self._places[places + _PAD + 1],
            "apart": np.where(owners[:, None] == owners, np.float32(0), np.float32(-1e9)),
            "starts": np.flatnonzero(places == 0),
        }
        vectors: Vectors = self._session.run(None, inputs)[0]
        return vectors


def _session(layers: Layers) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and is read on import
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that had imported it already
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # its errors are raised, and need not be printed too
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # each row has its own size
    # Or else sums of integers overflow on a processor without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy
    weights = [wrap(tensor) for tensor in layers.weights.values()]
    options.add_external_initializers(list(layers.weights), weights)  # the session copies them
    return onnxruntime.InferenceSession(layers.compiled(), options, ["CPUExecutionProvider"])


def _tensors(data: mmap.mmap) -> dict[str, Any]:
    """The tensors as raw 16-bit words. The safetensors package cannot give numpy bfloat16."""
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.ndarray(entry["shape"], "<u2", data, start + entry["data_offsets"][0])
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "BF16"
    }


def _widen(bfloat16: Any) -> Vectors:
    widened: Vectors = np.left_shift(bfloat16, 16, dtype=np.uint32).view(np.float32)
    return widened
