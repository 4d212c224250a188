"""An XLM-RoBERTa sentence encoder in numpy, with CLS pooling."""

import json
import mmap
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from tiermem.models import pieces
from tiermem.models.vectors import Vectors, unit

_START, _PAD, _END, _UNKNOWN = range(4)
_BATCH_TOKENS = 768  # keeps a batch's activations in the processor's cache


class Encoder:
    """Reads a model folder's config.json, model.safetensors and sentencepiece.bpe.model."""

    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, "config.json"), encoding="utf-8") as file:
            self._shape = json.load(file)
        stored = _map_weights(os.path.join(folder, "model.safetensors"))
        # Nine tenths of the file. It stays mapped, so only the rows in use take memory.
        self._words = stored.pop("embeddings.word_embeddings.weight")
        self._weights = {name: _widen(tensor) for name, tensor in stored.items()}
        for name, tensor in self._weights.items():
            if name.startswith("encoder") and tensor.ndim == 2:
                self._weights[name] = np.ascontiguousarray(tensor.T)
        self._pieces = pieces.load(folder)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """One unit vector for each text. Tokens past the model's length are ignored."""
        longest = self._shape["max_position_embeddings"] - 4
        # The model's ids are sentencepiece's shifted by one, with a different id for unknown.
        tokens = [
            [_START, *(i + 1 if i else _UNKNOWN for i in self._pieces.encode(text)[:longest]), _END]
            for text in texts
        ]
        vectors = np.empty((len(texts), self._shape["hidden_size"]), np.float32)
        order = sorted(range(len(texts)), key=lambda i: -len(tokens[i]))
        while order:
            size = max(1, _BATCH_TOKENS // len(tokens[order[0]]))
            batch, order = order[:size], order[size:]
            vectors[batch] = self._forward([tokens[i] for i in batch])
        return unit(vectors)

    def _forward(self, tokens: list[list[int]]) -> Vectors:
        length = len(tokens[0])
        ids = np.array([row + [_PAD] * (length - len(row)) for row in tokens])
        padding = np.where(ids == _PAD, np.float32(-1e9), np.float32(0))[:, None, None, :]
        state = _widen(self._words[ids])
        state += self._weights["embeddings.position_embeddings.weight"][2 : length + 2]
        state += self._weights["embeddings.token_type_embeddings.weight"][0]
        state = self._normalise(state, "embeddings.LayerNorm")
        layers = self._shape["num_hidden_layers"]
        for number in range(layers):
            name = f"encoder.layer.{number}"
            # Only the first token is pooled, so the last layer need not compute the others.
            wanted = state[:, :1] if number == layers - 1 else state
            mixed = self._attend(wanted, state, padding, f"{name}.attention.self")
            state = self._add(wanted, mixed, f"{name}.attention.output")
            inner = _gelu(self._dense(state, f"{name}.intermediate.dense"))
            state = self._add(state, inner, f"{name}.output")
        return state[:, 0]

    def _attend(self, wanted: Vectors, state: Vectors, padding: Vectors, name: str) -> Vectors:
        def heads(source: Vectors, role: str) -> Vectors:
            split = (*source.shape[:2], self._shape["num_attention_heads"], -1)
            return self._dense(source, f"{name}.{role}").reshape(split).transpose(0, 2, 1, 3)

        query = heads(wanted, "query")
        scores = (query * query.shape[-1] ** -0.5) @ heads(state, "key").transpose(0, 1, 3, 2)
        scores += padding
        scores -= scores.max(-1, keepdims=True)
        np.exp(scores, out=scores)
        mixed: Vectors = scores @ heads(state, "value") / scores.sum(-1, keepdims=True)
        return mixed.transpose(0, 2, 1, 3).reshape(wanted.shape)

    def _dense(self, state: Vectors, name: str) -> Vectors:
        result: Vectors = state.reshape(-1, state.shape[-1]) @ self._weights[f"{name}.weight"]
        result += self._weights[f"{name}.bias"]
        return result.reshape(*state.shape[:-1], -1)

    def _add(self, state: Vectors, change: Vectors, name: str) -> Vectors:
        return self._normalise(state + self._dense(change, f"{name}.dense"), f"{name}.LayerNorm")

    def _normalise(self, state: Vectors, name: str) -> Vectors:
        state -= state.mean(-1, keepdims=True)
        state /= np.sqrt((state * state).mean(-1, keepdims=True) + self._shape["layer_norm_eps"])
        state *= self._weights[f"{name}.weight"]
        state += self._weights[f"{name}.bias"]
        return state


def _gelu(values: Vectors) -> Vectors:
    """The tanh form, as numpy has no erf. Written in place: it is a fifth of the running time."""
    result = values * values
    result *= 0.0356774081
    result += 0.7978845608
    result *= values
    np.tanh(result, out=result)
    result += 1
    result *= values
    result *= 0.5
    return result


def _map_weights(path: str) -> dict[str, Any]:
    """The tensors as raw 16-bit words. The safetensors package cannot give numpy bfloat16."""
    with open(path, "rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if hasattr(mmap, "MADV_RANDOM"):
        data.madvise(mmap.MADV_RANDOM)
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.ndarray(entry["shape"], "<u2", data, start + entry["data_offsets"][0])
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "BF16"
    }


def _widen(bfloat16: Any) -> Vectors:
    widened: Vectors = (bfloat16.astype(np.uint32) << 16).view(np.float32)
    return widened
