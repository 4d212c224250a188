"""Why a candidate was shown or dropped."""

from tiermem.recall import gate, rank
from tiermem.recall.features import Table
from tiermem.records import Json

CANDIDATES = 20  # the best ranked, which are explained whether shown or not
_MAIN = 4  # features


def signals(features: Table, mode: str, row: int) -> Json:
    """The score, with the features that add most to it and to the gate's log-odds.

    Gate contributions are relative to the mean over candidates of the same type (fact or message),
    because much of the gate's sum is the same for all of them.
    """
    ranking = {name: values[row] for name, values in rank.contributions(features).items()}
    alike = features["is_fact"] == features["is_fact"][row]
    gating = {
        name: values[row] - values[alike].mean() * (alike.sum() > 1)
        for name, values in gate.contributions(features, mode).items()
    }
    score = round(float(features["score"][row]), 2)
    return {"score": score, "ranking": _main(ranking), "gate": _main(gating)}


def _main(parts: dict[str, float]) -> dict[str, float]:
    names = sorted(parts.keys() - {"bias"}, key=lambda name: (-abs(parts[name]), name))[:_MAIN]
    return {name: round(float(parts[name]), 2) for name in names if abs(parts[name]) >= 0.005}
