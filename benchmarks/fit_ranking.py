"""Fit the ranking's weights, and show how they carry over to a set that they were not fitted on.

The loss asks each piece of evidence to outscore all candidates that are none.
"""

import labelled
import numpy as np
from harness import parser_with_folders, personal_samples, samples, table
from labelled import Example
from scipy.optimize import minimize
from weighing import OWN_DATA, write_card

FITTED = """meaning keywords keywords_nearby bland speaker first_speaker named_day week_after
    tells_when question first_person opens_session follows_match answers_match near_match
    session_match completes_match answers by_assistant""".split()
# The sets have hardly any examples of these.
CHOSEN = {
    "identifier": 5,
    "fact": 3.5,
    "note": 2,
    "denial": -5,
    "is_the_query": 10,
    "retention": 0.03,
}
RIVALS = 4.5  # a piece of evidence need not outscore the rest together, but this share of them
PENALTY, OWN_WEIGHT = 0.001, 0.3
LICENCES = {
    "locomo": "LoCoMo (snap-research/locomo): CC BY-NC 4.0",
    "realtalk": "REALTALK (danny911kr/REALTALK): none stated",
    "memdaily": "MemDaily (nuster1128/MemSim): none stated",
    "beam": "BEAM (mohammadtavakoli78/BEAM): none stated",
    "prefeval": "PrefEval (amazon-science/PrefEval): CC BY-NC 4.0",
}


def columns(example: Example) -> tuple[np.ndarray, np.ndarray]:
    """The features that are fitted, and the part of the score that is not."""
    chosen = sum(weight * example.features[name] for name, weight in CHOSEN.items())
    return np.array([example.features[name] for name in FITTED]).T, chosen


def fit(families: list[list[Example]]) -> np.ndarray:
    """A large family counts for less than its size, and our own invented people for less again."""
    rows = [
        (example, len(family) ** -0.5 * (1 if example.family in LICENCES else OWN_WEIGHT))
        for family in families
        for example in family
    ]
    shape = len(rows), max(len(example.labels) for example, _ in rows)
    features, (fixed, evidence, others) = np.zeros((*shape, len(FITTED))), np.zeros((3, *shape))
    for row, (example, weight) in enumerate(rows):
        end = len(example.labels)
        features[row, :end], fixed[row, :end] = columns(example)
        evidence[row, :end] = (example.labels == 1) * weight / example.evidence
        others[row, :end] = example.labels == 0
    evidence /= evidence.sum()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(features @ weights + fixed)
        rest = (odds * others).sum(axis=1, keepdims=True) + 1e-9
        losing = evidence * rest / (rest + RIVALS * odds)
        slope = losing.sum(axis=1, keepdims=True) * odds * others / rest - losing
        value = (evidence * np.log1p(rest / RIVALS / odds)).sum() + PENALTY * weights @ weights / 2
        return value, np.tensordot(slope, features, 2) + PENALTY * weights

    return minimize(loss, np.zeros(len(FITTED)), jac=True, method="L-BFGS-B").x.round(1)


def recall(family: list[Example], weights: np.ndarray) -> float:
    shares = []
    for example in family:
        features, fixed = columns(example)
        ranked = example.labels[np.argsort(-(features @ weights + fixed))]
        shares.append(ranked[ranked != labelled.UNKNOWN][:10].sum() / example.evidence)
    return round(100 * float(np.mean(shares)), 1)


def main() -> None:
    args = parser_with_folders(__doc__).parse_args()
    own = [sample for sample, _ in labelled.own_talk()] + labelled.fitting(personal_samples())
    families: dict[str, list[Example]] = {}
    for sample in samples(args.folders) + own:
        answerable = sample._replace(questions=[q for q in sample.questions if q["evidence"]])
        families.setdefault(sample.family, []).extend(labelled.from_questions(answerable, args))
    weights = fit(list(families.values()))
    rows: list[list[object]] = [["set", "R@10", "fitted without this set"]]
    for name, family in families.items():
        rest = [other for other in families.values() if other is not family]
        rows.append([name, recall(family, weights), recall(family, fit(rest))])
    table(rows)
    write_card(
        "ranking",
        f"The order of a search: a weighted sum of features. Chosen by hand: {', '.join(CHOSEN)}.",
        [*(LICENCES.get(name, name) for name in families if name in LICENCES), OWN_DATA],
        weights=dict(zip(FITTED, weights.tolist(), strict=True)) | CHOSEN,
    )


if __name__ == "__main__":
    main()
