"""The layers of an XLM-RoBERTa encoder, as an ONNX graph that holds no weights.

It takes the tokens of several texts in one row, as `state`. `apart` is added to the attention
scores, to keep each text to itself. It gives a vector for each of the tokens at `starts`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tiermem.models.cache import cached
from tiermem.models.vectors import Vectors
from tiermem.records import Json
from tiermem.system.threads import IMPORTING

_TYPES = {"float32": "float", "int8": "int8"}
_LARGEST_INTEGER = 127


class Layers:
    def __init__(self, settings: Json, tensor: Callable[[str], Vectors], quantised: bool) -> None:
        """Takes the model's config.json, and what reads one of its tensors by name."""
        self._settings, self._tensor, self._is_quantised = settings, tensor, quantised
        self._steps: list[str] = []  # in ONNX's text form
        self.weights: dict[str, NDArray[Any]] = {}  # by the names that the graph uses
        state, apart = self._normalise("state", "embeddings.LayerNorm"), "apart"
        count = settings["num_hidden_layers"]
        for number in range(count):
            name, wanted = f"encoder.layer.{number}", state
            if number == count - 1:  # the other tokens are of no more use
                wanted = self._step("Gather", state, "starts")
                apart = self._step("Gather", apart, "starts")
            mixed = self._attend(wanted, state, apart, f"{name}.attention.self")
            state = self._add(wanted, mixed, f"{name}.attention.output")
            inner = self._dense(state, f"{name}.intermediate.dense")
            # The stored vectors were made with the tanh form.
            inner = self._step('Gelu <approximate = "tanh">', inner)
            state = self._add(state, inner, f"{name}.output")
        self._result = state

    def compiled(self) -> bytes:
        size = self._settings["hidden_size"]
        weights = ", ".join(
            f'{_TYPES[tensor.dtype.name]}{list(tensor.shape)} {name} = ["location": "given"]'
            for name, tensor in self.weights.items()
        )
        text = f"""<ir_version: 9, opset_import: ["": 20, "com.microsoft": 1]>
            encoder (float[tokens, {size}] state, float[tokens, tokens] apart, int64[texts] starts)
            => (float[texts, {size}] {self._result}) <{weights}> {{ {" ".join(self._steps)} }}"""

        def parse() -> bytes:
            with IMPORTING:
                from onnx.parser import parse_model  # as slow to load as the whole embedder

            return bytes(parse_model(text).SerializeToString())

        return cached("layers", text.encode(), parse)

    def _step(self, operator: str, *inputs: str) -> str:
        result = f"step{len(self._steps)}"
        self._steps.append(f"{result} = {operator} ({', '.join(inputs)})")
        return result

    def _weights(self, *tensors: NDArray[Any]) -> list[str]:
        named = {f"weight{len(self.weights) + n}": tensor for n, tensor in enumerate(tensors)}
        self.weights |= named
        return list(named)

    def _read(self, name: str) -> tuple[Vectors, Vectors]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _dense(self, state: str, name: str) -> str:
        weight, bias = self._read(name)
        if not self._is_quantised:
            return self._step("Gemm <transB = 1>", state, *self._weights(weight, bias))
        scales = np.abs(weight).max(axis=1, initial=1e-9) / np.float32(_LARGEST_INTEGER)
        integers = np.ascontiguousarray(np.rint(weight.T / scales), np.int8)
        # The operator has one scale for all tokens, and a few have far larger values than the rest.
        last_axis = self._step("Constant <value_ints = [1]>")
        sizes = self._step("ReduceMax", self._step("Abs", state), last_axis)
        even, given = self._step("Div", state, sizes), self._weights(integers, scales)
        product = self._step("com.microsoft.DynamicQuantizeMatMul", even, *given)
        return self._step("Add", self._step("Mul", product, sizes), *self._weights(bias))

    def _normalise(self, state: str, name: str) -> str:
        operator = f"LayerNormalization <epsilon = {self._settings['layer_norm_eps']:e}>"
        return self._step(operator, state, *self._weights(*self._read(name)))

    def _add(self, state: str, change: str, name: str) -> str:
        total = self._step("Add", state, self._dense(change, f"{name}.dense"))
        return self._normalise(total, f"{name}.LayerNorm")

    def _reshape(self, state: str, *shape: int) -> str:
        """A 0 keeps that axis as it is."""
        return self._step("Reshape", state, self._step(f"Constant <value_ints = {list(shape)}>"))

    def _attend(self, wanted: str, state: str, apart: str, name: str) -> str:
        size, heads = self._settings["hidden_size"], self._settings["num_attention_heads"]

        def by_head(source: str, role: str, order: list[int]) -> str:
            split = self._reshape(self._dense(source, f"{name}.{role}"), 0, heads, size // heads)
            return self._step(f"Transpose <perm = {order}>", split)

        scale = self._step(f"Constant <value_float = {(size // heads) ** -0.5}>")
        query = self._step("Mul", by_head(wanted, "query", [1, 0, 2]), scale)
        scores = self._step("MatMul", query, by_head(state, "key", [1, 2, 0]))
        shares = self._step("Softmax", self._step("Add", scores, apart))
        mixed = self._step("MatMul", shares, by_head(state, "value", [1, 0, 2]))
        return self._reshape(self._step("Transpose <perm = [1, 0, 2]>", mixed), 0, size)
