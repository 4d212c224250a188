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
_JOINED_TOKENS = 96  # so few, as in a query, share one row and need no padding


class Encoder:
    """Reads a model folder's config.json, model.safetensors and sentencepiece.bpe.model."""

    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, "config.json"), encoding="utf-8") as file:
            self._shape = json.load(file)
        stored = _map_weights(os.path.join(folder, "model.safetensors"))
        # Nine tenths of the file. It stays mapped, so only the rows in use take memory.
        self._words = stored.pop("embeddings.word_embeddings.weight")
        self._weights = {name: _widen(_laid_out(name, tensor)) for name, tensor in stored.items()}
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
            if sum(len(tokens[i]) for i in order) <= _JOINED_TOKENS:
                batch, order = order, []
                rows = [[tokens[i] for i in batch]]
            else:
                size = max(1, _BATCH_TOKENS // len(tokens[order[0]]))
                batch, order = order[:size], order[size:]
                rows = [[tokens[i]] for i in batch]
            vectors[batch] = self._forward(rows)
        return unit(vectors)

    def _forward(self, rows: list[list[list[int]]]) -> Vectors:
        """A row may hold several texts, each of which sees only itself. The longest is first."""
        length = sum(map(len, rows[0]))
        ids, places, texts = np.full((3, len(rows), length), _PAD)
        for number, row in enumerate(rows):
            used = slice(sum(map(len, row)))
            ids[number, used] = np.concatenate(row)
            places[number, used] = np.concatenate([np.arange(2, len(text) + 2) for text in row])
            texts[number, used] = np.repeat(np.arange(2, len(row) + 2), [len(text) for text in row])
        starts = np.flatnonzero(places[0] == 2)
        apart = np.where(texts[:, None, :, None] == texts[:, None, None, :], 0, -1e9).astype(
            np.float32
        )
        state = _widen(self._words[ids])
        state += self._weights["embeddings.position_embeddings.weight"][places]
        state += self._weights["embeddings.token_type_embeddings.weight"][0]
        state = self._normalise(state, "embeddings.LayerNorm")
        layers = self._shape["num_hidden_layers"]
        for number in range(layers):
            name = f"encoder.layer.{number}"
            # Only the first token is pooled, so the last layer need not compute the others.
            wanted = state
            if number == layers - 1:
                wanted, apart = state[:, starts], apart[:, :, starts]
            mixed = self._attend(wanted, state, apart, f"{name}.attention.self")
            state = self._add(wanted, mixed, f"{name}.attention.output")
            inner = _gelu(self._dense(state, f"{name}.intermediate.dense"))
            state = self._add(state, inner, f"{name}.output")
        return state.reshape(-1, state.shape[-1])

    def _attend(self, wanted: Vectors, state: Vectors, apart: Vectors, name: str) -> Vectors:
        def heads(source: Vectors, role: str) -> Vectors:
            split = (*source.shape[:2], self._shape["num_attention_heads"], -1)
            return self._dense(source, f"{name}.{role}").reshape(split).transpose(0, 2, 1, 3)

        query = heads(wanted, "query")
        scores = (query * query.shape[-1] ** -0.5) @ heads(state, "key").transpose(0, 1, 3, 2)
        scores += apart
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


def _laid_out(name: str, tensor: Any) -> Any:
    """A layer's matrix has a row for each input, which is quicker to multiply a few tokens by."""
    return np.ascontiguousarray(tensor.T) if name.startswith("encoder.") else tensor


def _widen(bfloat16: Any) -> Vectors:
    widened: Vectors = np.left_shift(bfloat16, 16, dtype=np.uint32).view(np.float32)
    return widened
