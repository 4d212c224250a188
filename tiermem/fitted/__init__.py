"""The fitted models. Each has a card, NAME.json: its inputs, its data and its command.

A linear model's weights stand in its card. `make fit` makes them all again.
"""

import json
import os
from collections.abc import Mapping
from functools import cache
from typing import Any

FOLDER = os.path.dirname(__file__)


@cache
def weights(model: str) -> dict[str, Any]:
    with open(os.path.join(FOLDER, f"{model}.json"), encoding="utf-8") as file:
        return dict(json.load(file)["weights"])


def weigh(model: str, inputs: Mapping[str, float]) -> float:
    """The log-odds that a logistic model gives."""
    named = weights(model)
    return float(named["bias"] + sum(named[name] * value for name, value in inputs.items()))
