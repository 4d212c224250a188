"""The layers of an XLM-RoBERTa encoder, as an ONNX graph that holds no weights.

It takes the tokens of several texts in one row, as `state`. `apart` is added to the attention
scores, to keep each text to itself. It gives a vector for each of the tokens at `starts`.
"""

from collections.abc import Mapping, Sequence

from tiermem.models.cache import cached
from tiermem.records import Json
from tiermem.system.threads import IMPORTING


class Layers:
    def __init__(self, settings: Json, shapes: Mapping[str, Sequence[int]]) -> None:
        """Takes the model's config.json, and the shapes of its tensors."""
        self._settings, self._shapes = settings, shapes
        self._steps: list[str] = []  # in ONNX's text form
        self.weights: dict[str, str] = {}  # the tensor for each name that the graph uses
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
            f'float{list(self._shapes[tensor])} {name} = ["location": "given"]'
            for name, tensor in self.weights.items()
        )
        text = f"""<ir_version: 9, opset_import: ["": 20]>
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

    def _weighted(self, operator: str, state: str, name: str) -> str:
        own = {tensor.replace(".", "_"): tensor for tensor in (f"{name}.weight", f"{name}.bias")}
        self.weights |= own
        return self._step(operator, state, *own)

    def _dense(self, state: str, name: str) -> str:
        return self._weighted("Gemm <transB = 1>", state, name)

    def _normalise(self, state: str, name: str) -> str:
        epsilon = self._settings["layer_norm_eps"]
        return self._weighted(f"LayerNormalization <epsilon = {epsilon:e}>", state, name)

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
