"""Fit the statement classifier and the model of changes on the examples in data/.

It prints how each does on the fifth of the examples that a fit has not seen, and writes the fit on
all of them into the package.
"""

import os
import random

import numpy as np
from harness import DATA, table
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from tiermem.models import downloads
from tiermem.models.calibration import calibrate
from tiermem.models.embedders import local_embedder
from tiermem.records import LABELS
from tiermem.statements import changes, classifier

FOLDS = StratifiedKFold(5, shuffle=True, random_state=1)
MEANING_SCALE = 2.5  # lets the vector weigh as much as the wording under one penalty
EMBEDDER = local_embedder(downloads.model_folder(downloads.DEFAULT_MODEL) or downloads.model(print))


def rows(pattern: str) -> list[list[str]]:
    texts = (path.read_text("utf-8") for path in sorted(DATA.glob(pattern)))
    return [line.split("\t") for text in texts for line in text.splitlines()]


def figures(found: np.ndarray, right: np.ndarray) -> list[str]:
    return [f"{100 * (found & right).sum() / total:.1f}" for total in (found.sum(), right.sum())]


def fit_classifier() -> None:
    labels, sentences = zip(*rows("statements-*.tsv"), strict=True)
    classes = np.array([[*LABELS, "none"].index(label) for label in labels])
    wording = sparse.lil_matrix((len(sentences), classifier.BUCKETS))
    for row, sentence in enumerate(sentences):
        inputs = classifier.wording_inputs(sentence)
        wording[row, inputs] = len(inputs) ** -0.5
    vectors = EMBEDDER.embed(sentences)
    centre = vectors.mean(0)
    both = sparse.hstack([wording, MEANING_SCALE * (vectors - centre)]).tocsr()
    weights, report = {}, [["statements", "deserved, %", "caught, %", "of the right sort, %"]]
    for name, inputs in (("wording", wording.tocsr()), ("both", both)):
        model = LogisticRegression(C=6, max_iter=300)
        chances = cross_val_predict(model, inputs, classes, cv=FOLDS, method="predict_proba")
        kept, lasting = 1 - chances[:, -1] >= classifier.LASTING, classes < len(LABELS)
        sorted_right = (chances[:, :-1].argmax(1) == classes)[kept & lasting].mean()
        report.append([name, *figures(kept, lasting), f"{100 * sorted_right:.1f}"])
        fitted = model.fit(inputs, classes).coef_.T
        weights[f"{name}.words"], weights[f"{name}.bias"] = (
            fitted[: classifier.BUCKETS],
            model.intercept_,
        )
    weights["both.meaning"] = MEANING_SCALE * fitted[classifier.BUCKETS :]
    weights["both.bias"] = weights["both.bias"] - centre @ weights["both.meaning"]
    np.savez_compressed(classifier.WEIGHTS, **{k: v.astype(np.float16) for k, v in weights.items()})
    table(report)


def fit_changes() -> None:
    pairs, chance = rows("changes.tsv"), random.Random(1)
    # In a real store most pairs have nothing to do with each other.
    pairs += [
        ["apart", chance.choice(pairs)[1], chance.choice(pairs)[2]] for _ in range(len(pairs))
    ]
    calibration = calibrate("", EMBEDDER)
    earlier, later = (
        calibration.damped(EMBEDDER.embed([pair[n] for pair in pairs])) for n in (1, 2)
    )
    similarities = calibration.scaled((earlier * later).sum(1))
    named = [
        changes.inputs(*pair[1:], float(s)) for pair, s in zip(pairs, similarities, strict=True)
    ]
    inputs = np.array([list(row.values()) for row in named], float)
    replaces = np.array([pair[0] == "replaces" for pair in pairs])
    model = LogisticRegression(C=10, max_iter=500)
    chances = cross_val_predict(model, inputs, replaces, cv=FOLDS, method="predict_proba")[:, 1]
    bars = {"possible": changes.POSSIBLE, "certain": changes.CERTAIN}
    table(
        [
            ["changes", "right, %", "caught, %"],
            *([k, *figures(chances >= v, replaces)] for k, v in bars.items()),
        ]
    )
    model.fit(inputs, replaces)
    np.savez(
        changes.WEIGHTS,
        bias=model.intercept_[0],
        **dict(zip(named[0], model.coef_[0], strict=True)),
    )


if __name__ == "__main__":
    os.makedirs(os.path.dirname(classifier.WEIGHTS), exist_ok=True)
    fit_classifier()
    fit_changes()
