"""The overlap (positivity) check of an effect: finding the cases that have no counterparts, and describing them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from bayeswork.core.labels import format_list
from bayeswork.learning.additive import Cases, Condition, compute_required_evidence, cross_fit, list_branches

MIN_PROPENSITY = 0.01  # lower accepts thinner overlap, and lets one case weigh more
MAX_SHARE_OUTSIDE = 0.05  # higher answers more often, and leaves more cases to extrapolation

_MAX_TREE_ROWS = 50_000  # more rows are thinned; a larger sample places the edge of a group more exactly, and slowly
_MIN_CATEGORY_EVIDENCE = (
    7.0  # in nats; lower finds smaller categories that lack a treatment, and more that do so by luck
)
_MARGIN = 4.5  # in nats, on the evidence for a gap; lower finds smaller gaps, and refuses more often by luck


class Variable(NamedTuple):
    """A column as floats, with NaN for a missing value. They are codes if it has `states`, and seconds for dates."""

    name: Any
    values: np.ndarray
    states: Sequence[Any] = ()
    is_date: bool = False


def find_unmatched(
    cases: Cases, has_value: np.ndarray, propensity: np.ndarray, limit: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a mask of the rows whose chance of having the value is below `limit`.

    Shrinkage and smooth curves keep a fitted chance away from 0. So the mask also covers groups in which no case has
    the value, where that is not luck: categories, branches of a tree, and one end of a linear score.
    """
    unmatched = propensity < limit
    surprises = -cases.counts * np.log1p(-np.average(has_value, weights=cases.counts))  # if a row lacks the value
    for column in np.flatnonzero(cases.n_categories):
        codes = cases.values[:, column].astype(int)
        is_empty = np.bincount(codes, has_value) == 0
        unmatched |= (is_empty & (np.bincount(codes, surprises) > _MIN_CATEGORY_EVIDENCE))[codes]
    groups = [*_grow_tree(cases.values, has_value, cases.counts), *_cut_linear_score(cases, has_value, propensity)]
    for path, rows in groups:
        is_large = np.average(rows & ~unmatched, weights=cases.counts) > MAX_SHARE_OUTSIDE / 5
        if not is_large or has_value[rows].any():
            continue
        required, overall = compute_required_evidence(path, cases.values.shape[1]) + _MARGIN, surprises[rows].sum()
        if overall > required:
            surprise = _extrapolate_surprise(cases, has_value, rows, rng)
            if surprise * min(1, surprise / overall) ** 2 > required:  # a falling trend may well fall further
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
    centred = _standardise(values)  # a tree works in single precision
    thinned = slice(None, None, 1 + len(values) // _MAX_TREE_ROWS)
    tree = DecisionTreeClassifier(criterion="entropy", max_depth=3, random_state=0)
    return list(list_branches(centred, tree.fit(centred[thinned], target[thinned], sample_weight=counts[thinned])))


def _extrapolate_surprise(cases: Cases, has_value: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> float:
    """Return -ln of the chance that the rows all lack the value, by a curved or a straight trend in the other rows."""
    values = _standardise(cases.values)
    curved = cross_fit(cases, has_value.astype(float), ~rows, True, rng)[rows]
    line = LinearRegression().fit(values[~rows], has_value[~rows], sample_weight=cases.counts[~rows])
    trends = np.clip([curved, line.predict(values[rows])], 0, 1 - MIN_PROPENSITY)
    return (-np.log1p(-trends) @ cases.counts[rows]).min()


def _cut_linear_score(
    cases: Cases, has_value: np.ndarray, propensity: np.ndarray
) -> list[tuple[tuple[Condition, ...], np.ndarray]]:
    """Return the rows below every case with the value, on the straight score that best marks the lowest chances."""
    values = _standardise(cases.values)
    is_low = propensity < np.quantile(propensity, 0.1)
    if not is_low.any() or not values.size:
        return []
    scores = LinearRegression().fit(values, ~is_low, sample_weight=cases.counts).predict(values)
    edge = scores[has_value].min()
    return [((Condition(0, edge, False),), scores < edge)]


def _standardise(values: np.ndarray) -> np.ndarray:
    centred = values - np.median(values, axis=0)
    return centred / np.abs(centred).mean(axis=0).clip(1e-300)


def _describe_condition(variable: Variable, values: np.ndarray, condition: Condition) -> str:
    if variable.states:
        return f"{variable.name}={format_list(variable.states[code] for code in np.unique(values).astype(int))}"
    edge = values.min() if condition.is_above else values.max()
    text = str(pd.Timestamp(edge, unit="s").date()) if variable.is_date else f"{edge:,.6g}"
    return f"{variable.name} {'≥' if condition.is_above else '≤'} {text}"
