"""The overlap (positivity) check of an effect, and the inverse probability weights of complete cases.

Both need every kind of case to have a positive probability: of each treatment, or of being complete. Otherwise the
error describes the cases at fault, by a branch of a decision tree.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from bayeswork.core.errors import ModelError
from bayeswork.core.labels import format_list, pluralise
from bayeswork.learning.additive import Condition, WeightedRows, compute_required_evidence, cross_fit, list_branches

_MIN_PROPENSITY = 0.01  # lower accepts thinner overlap, and lets one case weigh more
_MAX_SHARE_OUTSIDE = 0.05  # higher answers more often, and leaves more cases to extrapolation
_MAX_TREE_ROWS = 50_000  # more rows are thinned; a larger sample places the edge of a group more exactly, and slowly
_SIGNIFICANCE_LEVEL = 0.001  # for a category that lacks a treatment; higher finds smaller ones, and more by chance
_MAX_SHARE_ALONE = 0.3  # of cases alone in their category; higher answers more often, with too narrow an interval
_MARGIN = 4.5  # in nats, on the evidence for a gap; lower finds smaller gaps, and refuses more often by chance


class Variable(NamedTuple):
    """A column as floats, with NaN for a missing value. They are codes if it has `states`, and seconds for dates."""

    name: Any
    values: np.ndarray
    states: Sequence[Any] = ()
    is_date: bool = False


def weigh_complete_cases(
    variables: Sequence[Variable], values: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the inverse of each row's chance of being complete.

    The chance is a product over the columns, fullest first, of the chance that each is observed given the earlier
    ones, the outcome included. Making "missing" a value of a confounder would instead leave part of its confounding.
    """
    is_missing, scales, rows = np.isnan(values), np.ones(len(values)), np.arange(len(values))
    order = list(np.argsort(counts @ is_missing, kind="stable"))
    for position, column in enumerate(order):
        is_observed, earlier = ~is_missing[rows, column], order[:position]
        if earlier and not is_observed.all():
            sizes = [len(variables[other].states) for other in earlier]
            cases = WeightedRows(values[rows][:, earlier], sizes, counts[rows], scales[rows])
            chances = cross_fit(cases, is_observed.astype(float), np.ones(len(rows), bool), True, rng)
            unmatched = _find_unmatched(cases, is_observed, chances, _MIN_PROPENSITY, rng)
            if np.average(unmatched, weights=cases.weights) > _MAX_SHARE_OUTSIDE:
                group = _describe_rows(cases, [variables[other] for other in earlier], unmatched)
                raise ModelError(
                    f"{variables[column].name} is missing in almost every case with {group}, so no complete case can "
                    "stand for those. If a missing value has a meaning such as 0 or none, fill it in"
                )
            scales[rows] /= chances.clip(_MIN_PROPENSITY)
        rows = rows[is_observed]
    return scales


def check_overlap(
    cases: WeightedRows,
    confounders: Sequence[Variable],
    arm: Variable,
    is_treated: np.ndarray,
    propensity: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Refuse if too many cases have no counterparts in the other group. Return the limit to clip propensities at."""
    for column in np.flatnonzero(cases.n_categories).tolist():
        sizes = np.bincount(cases.values[:, column].astype(int), cases.counts)
        if (alone := sizes[sizes <= 1].sum() / sizes.sum()) > _MAX_SHARE_ALONE:
            raise ModelError(
                f"{confounders[column].name} has too many categories to adjust for: {alone:.0%} of the cases are alone "
                "in their category. Merge them into fewer, or give numbers"
            )
    share = np.average(is_treated, weights=cases.weights)
    limit = min(_MIN_PROPENSITY, share / 3, (1 - share) / 3)  # or a trial that treats 1% at random would be refused
    unmatched = [
        _find_unmatched(cases, ~is_treated, 1 - propensity, limit, rng),
        _find_unmatched(cases, is_treated, propensity, limit, rng),
    ]
    outside = np.average(unmatched[0] | unmatched[1], weights=cases.weights)
    if outside <= _MAX_SHARE_OUTSIDE:
        return limit
    groups = [
        f"{pluralise(round(cases.counts[rows].sum()), 'case')}, "
        f"typically with {_describe_rows(cases, confounders, rows)}, have almost no chance of {arm.name}={state}."
        for state, rows in zip(arm.states, unmatched, strict=True)
        if np.average(rows, weights=cases.weights) > _MAX_SHARE_OUTSIDE / 5
    ]
    raise ModelError(
        f"The groups do not overlap: {outside:.1%} of the cases have a propensity outside {limit:.2g} to "
        f"{1 - limit:.4g}, so the data cannot show what {arm.name} would do to them. {' '.join(groups)} "
        "Keep only the kinds of case that occur in both groups, and ask for the effect on those"
    )


def _find_unmatched(
    cases: WeightedRows, has_value: np.ndarray, propensity: np.ndarray, limit: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a mask of the rows whose chance of having the value is below `limit`.

    Shrinkage and smooth curves keep a fitted chance away from 0. So the mask also covers groups in which no case has
    the value, where that is significant: categories, branches of a tree, and one end of a linear score.
    """
    unmatched = propensity < limit
    for column in np.flatnonzero(cases.n_categories):
        unmatched |= _find_empty_categories(cases.values[:, column], has_value, cases.counts)
    surprisals = -cases.counts * np.log1p(-np.average(has_value, weights=cases.counts))  # if a row lacks the value
    groups = [*_grow_tree(cases.values, has_value, cases.counts), *_cut_linear_score(cases, has_value, propensity)]
    for path, rows in groups:
        is_large = np.average(rows & ~unmatched, weights=cases.counts) > _MAX_SHARE_OUTSIDE / 5
        if not is_large or has_value[rows].any():
            continue
        required, overall = compute_required_evidence(path, cases.values.shape[1]) + _MARGIN, surprisals[rows].sum()
        if overall > required:
            surprisal = _extrapolate_surprisal(cases, has_value, rows, rng)
            if surprisal * min(1, surprisal / overall) ** 2 > required:  # a falling trend may well fall further
                unmatched |= rows
    return unmatched


def _find_empty_categories(codes: np.ndarray, has_value: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Mask the rows whose category never has the value, if that is significant at the other categories' rates."""
    codes = codes.astype(int)
    sizes, hits = np.bincount(codes, counts), np.bincount(codes, counts * has_value)
    rates = hits[hits > 0] / sizes[hits > 0]
    p_values = np.average((1 - rates) ** sizes[:, None], axis=1, weights=sizes[hits > 0])
    return ((hits == 0) & (p_values < _SIGNIFICANCE_LEVEL))[codes]


def _describe_rows(cases: WeightedRows, variables: Sequence[Variable], marked: np.ndarray) -> str:
    """Describe the marked rows by the branch of a tree that matches them best, as in "age ≥ 70 and sex=f"."""
    values = cases.values.copy()
    for column in np.flatnonzero(cases.n_categories):  # so that a threshold can pick out any set of categories
        codes = values[:, column].astype(int)
        values[:, column] = np.bincount(codes, cases.counts * marked)[codes] / np.bincount(codes, cases.counts)[codes]

    def score_match(branch: tuple[Any, np.ndarray]) -> float:
        path, rows = branch
        jaccard = cases.counts[rows & marked].sum() / cases.counts[rows | marked].sum()
        return jaccard - 0.05 * len(path)  # a penalty that keeps the description short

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


def _extrapolate_surprisal(
    cases: WeightedRows, has_value: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> float:
    """Return -ln of the chance that the rows all lack the value, by a curved or a linear fit to the other rows."""
    values = _standardise(cases.values)
    curved = cross_fit(cases, has_value.astype(float), ~rows, True, rng)[rows]
    line = LinearRegression().fit(values[~rows], has_value[~rows], sample_weight=cases.counts[~rows])
    trends = np.clip([curved, line.predict(values[rows])], 0, 1 - _MIN_PROPENSITY)
    return (-np.log1p(-trends) @ cases.counts[rows]).min()


def _cut_linear_score(
    cases: WeightedRows, has_value: np.ndarray, propensity: np.ndarray
) -> list[tuple[tuple[Condition, ...], np.ndarray]]:
    """Return the rows below every case with the value, on the linear score that best predicts a low propensity."""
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
