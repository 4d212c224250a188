"""The fitted models. Each has a card, NAME.json: its inputs, its data and its command.

A linear model's weights stand in its card. `make fit` makes them all again.
"""

import json
import os
from functools import cache
from typing import Any

FOLDER = os.path.dirname(__file__)


@cache
def weights(model: str) -> dict[str, Any]:
    with open(os.path.join(FOLDER, f"{model}.json"), encoding="utf-8") as file:
        return dict(json.load(file)["weights"])
