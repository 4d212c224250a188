"""The ranking: a weighted sum of named features. It gives the order, and nothing else."""

import numpy as np

from tiermem import fitted
from tiermem.recall.features import Table, Values


def contributions(features: Table) -> Table:
    return {name: weight * features[name] for name, weight in fitted.weights("ranking").items()}


def scores(features: Table) -> Values:
    total: Values = np.sum(list(contributions(features).values()), axis=0)
    return total
