"""The overlap (positivity) check of an effect: finding the cases that have no counterparts, and describing them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from bayeswork.core.labels import Name, format_list
from bayeswork.learning.additive import Cases, Condition, list_branches

MIN_PROPENSITY = 0.01  # lower accepts thinner overlap, and lets one case weigh more
MAX_SHARE_OUTSIDE = 0.05  # higher answers more often, and leaves more cases to extrapolation

_MAX_TREE_ROWS = 50_000  # more rows are thinned; a larger sample places the edge of a group more exactly, and slowly
# The next four trade gaps that are missed against groups that lack a treatment by luck.
_MAX_CATEGORY_CHANCE = 1e-3
_MAX_BRANCH_CHANCE = 1e-5  # stricter, since a tree tries many thresholds
_MIN_BRANCH_EXPECTED = 6
_MIN_BRANCH_SHARE = 0.25


class Variable(NamedTuple):
    """A column as floats, with NaN for a missing value. They are codes if it has `states`, and seconds for dates."""

    name: Name
    values: np.ndarray
    states: Sequence[Any] = ()
    is_date: bool = False


def find_unmatched(cases: Cases, has_value: np.ndarray, propensity: np.ndarray, limit: float) -> np.ndarray:
    """Return a mask of the rows whose chance of having the value is below `limit`.

    Shrinkage keeps a fitted chance away from 0 in a small sample. So these also include any category, or branch of a
    tree, in which no case has the value, and which is too large for that to be luck.
    """
    unmatched = propensity < limit
    log_chances = cases.counts * np.log1p(-np.average(has_value, weights=cases.counts))
    for column in np.flatnonzero(cases.n_categories):
        codes = cases.values[:, column].astype(int)
        is_empty = np.bincount(codes, has_value) == 0
        unmatched |= (is_empty & (np.bincount(codes, log_chances) < np.log(_MAX_CATEGORY_CHANCE)))[codes]
    for _, rows in _grow_tree(cases.values, has_value, cases.counts):
        if not has_value[rows].any() and log_chances[rows].sum() < np.log(_MAX_BRANCH_CHANCE):
            is_abrupt = cases.counts[rows] @ propensity[rows] >= _MIN_BRANCH_EXPECTED
            if is_abrupt or np.average(rows, weights=cases.counts) >= _MIN_BRANCH_SHARE:
                unmatched |= rows
    return unmatched


def describe_rows(cases: Cases, variables: Sequence[Variable], marked: np.ndarray) -> str:
    """Describe the marked rows by the branch of a tree that matches them best, as in "age above 70 and sex=f"."""
    values = cases.values.copy()
    for column in np.flatnonzero(cases.n_categories):  # so that a threshold can pick out any set of categories
        codes = values[:, column].astype(int)
        values[:, column] = np.bincount(codes, cases.counts * marked)[codes] / np.bincount(codes, cases.counts)[codes]

    def score_match(branch: tuple[Any, np.ndarray]) -> float:
        path, rows = branch
        jaccard = cases.counts[rows & marked].sum() / cases.counts[rows | marked].sum()
        return jaccard - 0.05 * len(path)  # a second condition must earn its place

    if not (branches := _grow_tree(values, marked, cases.counts)):
        return "any values"
    path, rows = max(branches, key=score_match)
    phrases = [_describe_condition(variables[step.column], cases.values[rows, step.column], step) for step in path]
    return " and ".join(dict.fromkeys(phrases))


def _grow_tree(
    values: np.ndarray, target: np.ndarray, counts: np.ndarray
) -> list[tuple[tuple[Condition, ...], np.ndarray]]:
    if not values.size:
        return []
    centred = values - np.median(values, axis=0)  # a tree works in single precision
    centred /= np.abs(centred).mean(axis=0).clip(1e-300)
    thinned = slice(None, None, 1 + len(values) // _MAX_TREE_ROWS)
    tree = DecisionTreeClassifier(criterion="entropy", max_depth=2, random_state=0)
    return list(list_branches(centred, tree.fit(centred[thinned], target[thinned], sample_weight=counts[thinned])))


def _describe_condition(variable: Variable, values: np.ndarray, condition: Condition) -> str:
    if variable.states:
        return f"{variable.name}={format_list(variable.states[code] for code in np.unique(values).astype(int))}"
    edge = values.min() if condition.is_above else values.max()
    text = str(pd.Timestamp(edge, unit="s").date()) if variable.is_date else f"{edge:,.6g}"
    return f"{variable.name} {'≥' if condition.is_above else '≤'} {text}"
