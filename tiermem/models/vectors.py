"""The array type that embedders, indexes and the ranking share."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def blend(vectors: Vectors, weights: Iterable[float]) -> Vectors:
    return unit(np.fromiter(weights, np.float32) @ vectors)


def from_blobs(blobs: Sequence[bytes]) -> Vectors:
    """One row for each stored vector. There must be at least one."""
    return np.frombuffer(b"".join(blobs), np.float32).reshape(len(blobs), -1)
