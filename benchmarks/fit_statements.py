"""Fit the statement classifier and the model of changes on the examples in data/.

It prints how each does on the fifth of the examples that a fit has not seen, and writes the fit on
all of them into the package.
"""

from functools import cache

import numpy as np
import statement_examples as examples
from harness import table
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from weighing import embedder

from tiermem.records import LABELS
from tiermem.statements import changes, classifier
from tiermem.statements.classifier import Verdict

MEANING_SCALE = 1.3  # with more, the fit goes by a sentence's subject rather than by what it does
CHANGE_IN_TALK = 3  # the weight of one: missing it costs more than showing a line too many
OTHER_SORT = {changes.FACTS: 0.01, changes.TALK: 0.3}  # what the other sort's pairs count in a fit

Models = dict[str, LogisticRegression]  # by the wording alone, and by both that and the vector


def figures(found: np.ndarray, right: np.ndarray) -> list[str]:
    return [f"{100 * (found & right).sum() / total:.1f}" for total in (found.sum(), right.sum())]


@cache
def centre() -> np.ndarray:
    return embedder().embed([text for _, text in examples.STATEMENTS[::20]]).mean(0)


def inputs_of(texts: list[str]) -> dict[str, sparse.csr_matrix]:
    wording = sparse.lil_matrix((len(texts), classifier.BUCKETS))
    for row, text in enumerate(texts):
        inputs = classifier.wording_inputs(text)
        wording[row, list(inputs)] = list(inputs.values())
    meaning = MEANING_SCALE * (embedder().embed(texts) - centre())
    return {"wording": wording.tocsr(), "both": sparse.hstack([wording, meaning]).tocsr()}


def unseen_chances(model: LogisticRegression, inputs, classes, groups, **params) -> np.ndarray:
    return cross_val_predict(
        model,
        inputs,
        classes,
        groups=groups,
        cv=GroupKFold(5),
        method="predict_proba",
        params=params,
    )


def fit_labels() -> tuple[Models, dict[str, float]]:
    """With each example's chance of lasting, by a fit that has not seen it."""
    texts, labels, groups, weights = zip(*examples.labelled(), strict=True)
    classes = np.array([[*LABELS, "none"].index(label) for label in labels])
    models, report = {}, [["statements", "deserved, %", "caught, %", "of the right sort, %"]]
    for name, inputs in inputs_of(list(texts)).items():
        model = LogisticRegression(C=6, max_iter=300)
        chances = unseen_chances(model, inputs, classes, groups, sample_weight=np.array(weights))
        kept, lasting = 1 - chances[:, -1] >= classifier.LASTING, classes < len(LABELS)
        sorted_right = (chances[:, :-1].argmax(1) == classes)[kept & lasting].mean()
        report.append([name, *figures(kept, lasting), f"{100 * sorted_right:.1f}"])
        models[name] = model.fit(inputs, classes, weights)
    table(report)
    return models, dict(zip(texts, 1 - chances[:, -1], strict=True))


def fit_news() -> tuple[Models, dict[str, float]]:
    texts, is_news, groups, _ = zip(*examples.news(), strict=True)
    models = {}
    for name, inputs in inputs_of(list(texts)).items():
        model = LogisticRegression(C=6, max_iter=300, class_weight={True: 4, False: 1})
        models[name] = model.fit(inputs, is_news)
    chances = unseen_chances(model, inputs, np.array(is_news), groups)
    return models, dict(zip(texts, chances[:, 1], strict=True))


def save_classifier(*heads: Models) -> None:
    weights = {}
    for name in ("wording", "both"):
        fitted = np.vstack([head[name].coef_ for head in heads]).T
        weights[f"{name}.words"] = fitted[: classifier.BUCKETS]
        weights[f"{name}.bias"] = np.concatenate([head[name].intercept_ for head in heads])
    weights["both.meaning"] = MEANING_SCALE * fitted[classifier.BUCKETS :]
    weights["both.bias"] -= centre() @ weights["both.meaning"]
    np.savez_compressed(classifier.WEIGHTS, **{k: v.astype(np.float16) for k, v in weights.items()})


def change_inputs(
    pairs: list[examples.Change], lasting: dict[str, float], news: dict[str, float]
) -> list[dict[str, float]]:
    """The classifier is too sure of its own examples, so those take its unseen chances."""
    texts = sorted({text for pair in pairs for text in (pair.earlier, pair.later)})
    sides = {
        text: changes.Side(text, Verdict(label, lasting.get(text, chance), news.get(text, tells)))
        for text, (label, chance, tells) in zip(
            texts, classifier.judge(texts, embedder().embed(texts)), strict=True
        )
    }
    return [changes.inputs(sides[p.earlier], sides[p.later], p.closeness) for p in pairs]


def fit_changes(lasting: dict[str, float], news: dict[str, float]) -> None:
    """Facts that were set down on purpose differ from talk, and each gets its own weights."""
    weights, report = {}, [["changes", "right, %", "caught, %"]]
    everything = examples.pairs()
    named = change_inputs(everything, lasting, news)
    inputs = np.array([list(row.values()) for row in named], float)
    replaces = np.array([pair.replaces for pair in everything])
    are_facts = np.array([pair.are_facts for pair in everything])
    groups = [pair.group for pair in everything]
    usual = np.where(replaces & ~are_facts, CHANGE_IN_TALK, [pair.weight for pair in everything])
    is_whole = np.array([pair.weight == 1 for pair in everything])
    for sort, is_own in ((changes.FACTS, are_facts), (changes.TALK, ~are_facts)):
        counts, shown = usual * np.where(is_own, 1, OTHER_SORT[sort]), is_own & is_whole
        model = LogisticRegression(C=3, max_iter=500)
        chances = unseen_chances(model, inputs, replaces, groups, sample_weight=counts)[shown, 1]
        for name, bar in (("possible", changes.POSSIBLE[sort]), ("certain", changes.CERTAIN)):
            report.append([f"{sort}, {name}", *figures(chances >= bar, replaces[shown])])
        model.fit(inputs, replaces, counts)
        fitted = zip([*named[0], "bias"], [*model.coef_[0], *model.intercept_], strict=True)
        weights |= {f"{sort}.{name}": weight for name, weight in fitted}
    table(report)
    np.savez(changes.WEIGHTS, **weights)


def main() -> None:
    (labels, lasting), (news_models, news) = fit_labels(), fit_news()
    save_classifier(labels, news_models)
    fit_changes(lasting, news)


if __name__ == "__main__":
    main()
