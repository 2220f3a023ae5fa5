"""The average treatment effect: the public function `effect`, and its result.

`effect_columns` reads the data set, `additive` fits the propensity and outcome models, `overlap` checks positivity,
and `aipw` gives the estimate and its interval.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from bayeswork.core.errors import BayesworkError, check_count
from bayeswork.core.labels import Name, State, format_list, pluralise
from bayeswork.core.terminal import escape_controls
from bayeswork.kinds.base import BaseNetwork
from bayeswork.learning.additive import WeightedRows, cross_fit
from bayeswork.learning.aipw import estimate_mean, find_newcombe_interval, find_t_interval
from bayeswork.learning.dataset import TrainingData, Weights, find_distinct_rows
from bayeswork.learning.effect_columns import read_variables
from bayeswork.learning.overlap import Variable, check_overlap, weigh_complete_cases
from bayeswork.render.picture import BLUE, ORANGE, Picture, build_picture, draw_bar, draw_card, escape_label
from bayeswork.tables.partitions import Frame

_MIN_GROUP_CASES = 5  # fewer would answer for smaller groups, with an interval that rests on their normality
_BAND_EDGES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 1)


@dataclass(frozen=True, eq=False)
class Effect:
    """An average treatment effect, as returned by `effect`. It prints as a few sentences, and has these attributes.

    Parameters
    ----------
    estimate : float
        The mean outcome if every case were treated, less the mean if none were. For an event, the means are its
        probabilities.
    interval : (float, float)
        The 95% confidence interval of the estimate.
    crude : float
        The same difference between the groups as they are, with no adjustment.
    means : Series
        The two adjusted means by the treatment's value, with the treated last.
    adjusted : list of names
        The columns that were adjusted for.
    n_cases : float
        The number of cases behind the estimate, which leaves out those with missing values.
    overlap : DataFrame
        The number of cases in each band of the propensity, with a column for each group.
    notes : list of str
        What was left out, if anything.
    """

    estimate: float
    interval: tuple[float, float]
    crude: float
    means: pd.Series
    adjusted: list[Name]
    n_cases: float
    overlap: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        low, high = self.interval
        error = max((high - low) / 4, 1e-6 * abs(self.estimate))  # an exact fit has only rounding error
        decimals = max(0, 1 - math.floor(math.log10(error or 1)))  # two digits of it

        def show(number: float) -> str:
            return f"{number:z,.{decimals}f}"

        untreated, treated = (f"{self.means.index.name}={value}" for value in self.means.index)
        change = f"{'lowers' if self.estimate < 0 else 'raises'} {self.means.name} by {show(abs(self.estimate))}"
        if low <= 0 <= high:
            change = f"changes {self.means.name} by {show(self.estimate)}"
        lines = [
            f"{treated}, against {untreated}, {change} (95% interval {show(low)} to {show(high)}).",
            *(["The interval includes 0, so there may be no effect."] if low <= 0 <= high else []),
            f"It would be {show(self.means.iloc[1])} if all had {treated}, "
            f"and {show(self.means.iloc[0])} if all had {untreated}.",
            f"The crude difference is {show(self.crude)}.",
            f"The estimate rests on {pluralise(round(self.n_cases), 'case')}, "
            f"adjusts for {format_list(self.adjusted) or 'nothing'}, and assumes no other confounder.",
            *self.notes,
        ]
        return "\n".join(map(escape_controls, lines))

    def draw(self) -> Picture:
        """Draw the overlap: a histogram of the propensity score, the fitted probability of treatment, in each group.

        Returns
        -------
        Picture
            The estimate is least certain where one group has many cases and the other has few.
        """
        groups = [f"{self.means.index.name}={value}" for value in self.means.index]
        shares = self.overlap / self.overlap.sum()
        lengths = shares / shares.max(axis=None)
        rows = [["<i>Propensity</i>", *(cell for group in groups for cell in (escape_label(group), "<i>cases</i>"))]]
        for band, counts in self.overlap.iterrows():
            rows.append([band])
            for length, count, colour in zip(lengths.loc[band], counts, (BLUE, ORANGE), strict=True):
                rows[-1] += [draw_bar(length, colour), f"{count:,.0f}"]
        key = [
            escape_label(f"The propensity is the fitted chance of {groups[1]}.", 70),
            "A bar is a share of its group.",
        ]
        return build_picture([draw_card("Overlap of the two groups", rows, BLUE, "")], [], key=key)


def effect(
    data: Frame,
    treatment: Name,
    outcome: Name,
    adjust: Name | Iterable[Name] | BaseNetwork,
    *,
    treated: State | None = None,
    event: State | None = None,
    weights: Weights = None,
    categorical: Name | Iterable[Name] | None = None,
    seed: int | None = None,
) -> Effect:
    """Estimate the average effect of a two-valued treatment on a number or an event, adjusting for confounders.

    The estimate is cross-fitted and doubly robust. Numbers stay numbers, and may act through curves, steps and
    interactions. A case with a missing value is left out, and similar cases are weighted up to stand for it.

    Parameters
    ----------
    data : pandas, Polars, Arrow or Dask DataFrame
        The columns that are named below are read into memory.
    treatment : name
        A column with two values.
    outcome : name
        A column of numbers, or one with two values.
    adjust : list of names, or a network
        The confounders: columns of numbers, text or dates that affect both, and that the treatment does not affect.
        Give `[]` for a randomised treatment. A network gives its `adjustment_set`.
    treated : state, optional
        The value that counts as treated. By default it is the second in sorted order.
    event : state, optional
        The outcome whose probability is compared. By default it is the second of two, in sorted order.
    weights : name or array, optional
        Frequency weights: how many cases each row stands for.
    categorical : name or list of names, optional
        Confounders whose numbers are codes of categories.
    seed : int, optional
        Seeds the sample that the models are fitted to if over 60,000 rows are distinct. Results repeat without it.

    Returns
    -------
    Effect
        With `estimate`, `interval`, `crude`, `means` and `draw()`.

    Raises
    ------
    ModelError
        If the groups do not overlap: over 5% of the cases have a propensity outside 0.01 to 0.99. The message
        describes those cases, which include any range or category that lacks one treatment beyond chance. If a group
        is under 3% of the cases, a third of its share takes the place of 0.01. Also raised if over 30% of the cases
        are alone in their category, or if one kind of case is almost never complete.
    TooLargeError
        If there are over 500 confounders, or over 3,000 categories in them.
    BayesworkError
        If a column is of the wrong kind, such as an id, or a group has fewer than 5 cases.

    Examples
    --------
    >>> import bayeswork as bw, pandas as pd
    >>> stones = pd.DataFrame({
    ...     "Size": ["small"] * 4 + ["large"] * 4,
    ...     "Surgery": ["open", "open", "keyhole", "keyhole"] * 2,
    ...     "Cured": ["yes", "no"] * 4,
    ...     "n": [81, 6, 234, 36, 192, 71, 55, 25],
    ... })
    >>> result = bw.effect(stones, "Surgery", "Cured", adjust=["Size"], weights="n")
    >>> round(result.crude, 3), round(result.estimate, 3)
    (-0.046, 0.054)
    """
    if seed is not None:
        check_count(seed, "seed", minimum=0)
    rng = np.random.default_rng(seed or 0)
    training = TrainingData(data, weights, None, None)
    variables, counts = read_variables(training, treatment, outcome, adjust, treated, event, categorical)
    arm, response, *confounders = variables
    values, counts = _merge_duplicates(variables, counts)
    is_complete = ~np.isnan(values).any(axis=1)
    notes = [] if is_complete.all() else [_describe_missing(variables, values, counts)]
    _check_group_sizes(arm, values[is_complete, 0], counts[is_complete], notes)
    scales = weigh_complete_cases(variables, values, counts, rng)
    sizes = [len(variable.states) for variable in confounders]
    cases = WeightedRows(values[:, 2:], sizes, counts, scales).select(is_complete)
    is_treated, outcomes = values[is_complete, 0] == 1, values[is_complete, 1]

    propensity = cross_fit(cases, is_treated.astype(float), np.ones(len(outcomes), bool), True, rng)
    limit = check_overlap(cases, confounders, arm, is_treated, propensity, rng)
    clipped, is_binary = propensity.clip(limit, 1 - limit), bool(response.states)
    control, exposed = (
        estimate_mean(cases, outcomes, rows, chances, is_binary, rng)
        for rows, chances in ((~is_treated, 1 - clipped), (is_treated, clipped))
    )
    label = f"P({response.name}={response.states[1]})" if is_binary else f"the mean of {response.name}"
    return Effect(
        estimate=exposed.mean - control.mean,
        interval=(find_newcombe_interval if is_binary else find_t_interval)(control, exposed, cases.counts),
        crude=_compute_crude_difference(values, counts),
        means=pd.Series([control.mean, exposed.mean], pd.Index(arm.states, name=arm.name), name=label),
        adjusted=[variable.name for variable in confounders],
        n_cases=float(cases.counts.sum()),
        overlap=_tabulate_overlap(propensity, is_treated, cases.counts, arm),
        notes=notes,
    )


def _merge_duplicates(variables: Sequence[Variable], counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows and their counts, sorted so that nothing depends on the order or grouping of rows."""
    values = np.column_stack([variable.values for variable in variables]) + 0.0  # adding 0 turns -0 into 0
    values[np.isnan(values)] = np.nan  # one bit pattern
    first, counts = find_distinct_rows(values, counts)
    return values[first], counts


def _describe_missing(variables: Sequence[Variable], values: np.ndarray, counts: np.ndarray) -> str:
    is_missing = np.isnan(values)
    columns = [f"{v.name} in {n:,.0f}" for v, n in zip(variables, counts @ is_missing, strict=True) if n]
    n_incomplete = counts @ is_missing.any(axis=1)
    return f"Missing values ({format_list(columns)}) leave out {n_incomplete:,.0f} of {counts.sum():,.0f} cases."


def _check_group_sizes(arm: Variable, codes: np.ndarray, counts: np.ndarray, notes: list[str]) -> None:
    for code, state in enumerate(arm.states):
        if (size := counts[codes == code].sum()) < _MIN_GROUP_CASES:
            problem = f"The group with {arm.name}={state} needs {_MIN_GROUP_CASES} cases or more, and has {size:.3g}."
            if (counts % 1).any():
                problem += " A weight is the number of cases that a row stands for."
            raise BayesworkError(" ".join([problem, *notes]))


def _compute_crude_difference(values: np.ndarray, counts: np.ndarray) -> float:
    groups = [(values[:, 0] == code) & ~np.isnan(values[:, 1]) for code in (0, 1)]
    untreated, treated = (np.average(values[rows, 1], weights=counts[rows]) for rows in groups)
    return float(treated - untreated)


def _tabulate_overlap(
    propensity: np.ndarray, is_treated: np.ndarray, counts: np.ndarray, arm: Variable
) -> pd.DataFrame:
    table = np.histogram2d(propensity, is_treated, [_BAND_EDGES, [0, 0.5, 1]], weights=counts)[0]
    bands = pd.Index([f"{low:.0%} to {high:.0%}" for low, high in pairwise(_BAND_EDGES)], name="propensity")
    occupied = np.flatnonzero(table.any(axis=1))
    return pd.DataFrame(table, bands, pd.Index(arm.states, name=arm.name)).iloc[occupied[0] : occupied[-1] + 1]
