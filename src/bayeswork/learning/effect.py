"""The average treatment effect, by cross-fitted augmented inverse probability weighting (AIPW).

The estimate is doubly robust: its bias is the product of the errors of the propensity model and the outcome model.
"""

import math
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format
from scipy.special import ndtri, stdtrit

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError, TooLargeError, check_count
from bayeswork.core.labels import Labels, Name, Names, State, escape_controls, format_list, pluralise
from bayeswork.gaussian.network import MixedNetwork
from bayeswork.kinds.base import BaseNetwork
from bayeswork.learning.additive import Cases, cross_fit
from bayeswork.learning.dataset import TrainingData, Weights
from bayeswork.learning.overlap import Variable, check_overlap, weigh_complete_cases
from bayeswork.network.network import Network, get_model
from bayeswork.render.picture import BLUE, ORANGE, Picture, build_picture, draw_bar, draw_card, escape_label
from bayeswork.tables.columns import Column, extract_columns, map_collecting_errors, select_columns
from bayeswork.tables.encoder import Encoder, IntegerStatistics, sort_values
from bayeswork.tables.partitions import Frame, Partitions

_MIN_GROUP_CASES = 5  # fewer would answer for smaller groups, with an interval that rests on their normality
_MAX_CATEGORIES, _MAX_CONFOUNDERS = 3_000, 500  # in all; time grows with the cube of their number
_UNDERSMOOTHING = 10  # widens the outcome model's priors; more removes the bias of shrinkage, and adds variance
_MIN_MANY_CATEGORIES = 10  # fewer would fit a trend to the treated shares of too few categories
_MAX_IMBALANCE = 1.5  # in standard deviations; balancing a larger one removes more bias, and widens the interval fast
_SHARE_PSEUDO_COUNTS = 6  # shrink the treated share of a category; more suit categories that differ less
_QUANTILE = 0.975  # the upper end of a 95% interval
_DATE_FORMAT = re.compile(r"%Y\W?%[mbB]|.*%[mbB].*%Y")  # has a month and a full year, and is not year, day, month
_N_GUESSED_DATES = 20  # whose formats are tried on a column; more find a rarer format, and slow every text column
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
        """Draw the overlap: how many cases of each group have each propensity, or fitted chance of being treated.

        Returns
        -------
        Picture
            A band that holds cases of one group and few of the other is where the estimate is least sure.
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
        How many cases each row stands for.
    categorical : name or list of names, optional
        Confounders whose numbers are codes of categories.
    seed : int, optional
        Picks the rows that the models are fitted to, if over 60,000 differ. Results repeat without it.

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
    columns, counts = _read_columns(TrainingData(data, weights, None, None), treatment, outcome, adjust)
    as_categories = select_columns(categorical, [column.name for column in columns])
    arm, response, *confounders = variables = [
        _encode_treatment(columns[0], treated),
        _encode_outcome(columns[1], event),
        *map_collecting_errors(lambda column: _encode_confounder(column, column.name in as_categories), columns[2:]),
    ]
    _check_size(confounders)
    values, counts = _merge_duplicates(variables, counts)
    is_complete = ~np.isnan(values).any(axis=1)
    notes = [] if is_complete.all() else [_describe_missing(variables, values, counts)]
    _check_group_sizes(arm, values[is_complete, 0], counts[is_complete], notes)
    scales = weigh_complete_cases(variables, values, counts, rng)
    sizes = [len(variable.states) for variable in confounders]
    cases = Cases(values[:, 2:], sizes, counts, scales).select(is_complete)
    is_treated, outcomes = values[is_complete, 0] == 1, values[is_complete, 1]

    propensity = cross_fit(cases, is_treated.astype(float), np.ones(len(outcomes), bool), True, rng)
    limit = check_overlap(cases, confounders, arm, is_treated, propensity, rng)
    clipped, is_binary = propensity.clip(limit, 1 - limit), bool(response.states)
    first, second = (
        _estimate_mean(cases, outcomes, rows, chances, is_binary, rng)
        for rows, chances in ((~is_treated, 1 - clipped), (is_treated, clipped))
    )
    label = f"P({response.name}={response.states[1]})" if is_binary else f"the mean of {response.name}"
    return Effect(
        estimate=second.mean - first.mean,
        interval=(_find_newcombe_interval if is_binary else _find_t_interval)(first, second, cases.counts),
        crude=_compute_crude_difference(values, counts),
        means=pd.Series([first.mean, second.mean], pd.Index(arm.states, name=arm.name), name=label),
        adjusted=[variable.name for variable in confounders],
        n_cases=float(cases.counts.sum()),
        overlap=_tabulate_overlap(propensity, is_treated, cases.counts, arm),
        notes=notes,
    )


def find_confounders(network: BaseNetwork, treatment: Name, outcome: Name) -> list[Name]:
    """Return the network's adjustment set. A network with numbers offers it through its graph."""
    graph = network.graph if isinstance(network, MixedNetwork) else network
    if isinstance(graph, Network):  # its bins do not matter, since the estimate reads the numbers themselves
        graph = Network(graph.nodes, provenance=get_model(graph).provenance._replace(binned=()))
    return cast("Network", graph).adjustment_set(treatment, outcome)  # any other kind refuses by name


# Reading the columns


def _read_columns(
    data: TrainingData, treatment: Name, outcome: Name, adjust: Name | Iterable[Name] | BaseNetwork
) -> tuple[list[Column], np.ndarray]:
    """Return the columns of the treatment, the outcome and the confounders, and the number of cases in each row."""
    headers = Names(data.columns, "a column")
    names = map_collecting_errors(headers.match, [treatment, outcome])
    if names[0] == names[1]:
        raise BayesworkError(f"{names[0]} cannot be both the treatment and the outcome")
    if isinstance(adjust, BaseNetwork):
        adjust = find_confounders(adjust, treatment, outcome)
    elif adjust is None:
        raise BayesworkError("List the confounders in adjust, or give [] if the treatment was randomised")
    confounders = select_columns(adjust, data.columns)
    for name, role in zip(names, ("treatment", "outcome"), strict=True):
        if name in confounders:
            raise BayesworkError(f"{name} is the {role}, so do not adjust for it")
    names += [name for name in dict.fromkeys(data.columns) if name in confounders]
    frames, weights = zip(*data.partitions.gather(lambda part: (part.frame[names], part.weights)), strict=True)
    frame = pd.concat(frames)
    counts = np.ones(len(frame)) if weights[0] is None else np.concatenate(weights)
    return extract_columns(frame, names, counts), counts


def _encode_column(column: Column, is_categorical: bool) -> Variable:
    """Encode numbers as they are, and anything else as the codes of its sorted values."""
    name = column.name
    categorical, continuous = ([name], []) if is_categorical else ([], [name] if column.is_numeric else [])
    encoder = Encoder.fit(Partitions([[column]]), categorical, continuous=continuous)
    statistics = encoder.statistics[name]
    if name in encoder.numeric:
        return Variable(name, column.numbers())
    if name not in encoder.states or not column.counts():
        raise BayesworkError(f"Column {name} has no values")
    labels = encoder.states[name]
    codes = column.codes(labels)
    used = [labels.labels[code] for code in np.unique(codes) if code != MISSING]
    states = used if statistics.is_ordered else sort_values(used)
    positions = {state: position for position, state in enumerate(states)}
    return Variable(name, np.array([*(positions.get(state, np.nan) for state in labels.labels), np.nan])[codes], states)


def _encode_confounder(column: Column, is_categorical: bool) -> Variable:
    if not is_categorical and (seconds := _read_times(column)) is not None:
        return Variable(column.name, seconds, is_date=not column.cell_type.startswith("timedelta"))
    variable = _encode_column(column, is_categorical)
    if not variable.states:
        observed = variable.values[~np.isnan(variable.values)]
        integers = IntegerStatistics.from_numbers(observed, column.cell_type)
        if integers and integers.are_ids(column.name, len(observed)):
            raise BayesworkError(
                f"Column {column.name} has a different number in each row, as an id has: do not adjust for it. "
                "If it is a measure, give it as floats under a name that is no id's"
            )
    return variable


def _read_times(column: Column) -> np.ndarray | None:
    """Return durations, dates or dates written as text in seconds. Return None for any other column."""
    cells, second = column.series, pd.Timedelta(seconds=1)
    if column.cell_type.startswith("timedelta"):
        return (pd.to_timedelta(cells) / second).to_numpy(float, na_value=np.nan)
    if column.cell_type in ("date", "datetime", "datetime64"):
        times = pd.to_datetime(cells, utc=True)
    elif column.cell_type == "string" and (dates := _parse_dates(column)) is not None:
        times = dates.reindex(cells)
    else:
        return None
    return ((times - pd.Timestamp(0, tz="UTC")) / second).to_numpy(float, na_value=np.nan)


def _parse_dates(column: Column) -> pd.Series | None:
    """Return the date of each distinct text, by the one format that fits them all. Return None for other text."""
    texts = pd.Index(sorted(column.counts()), dtype=object).to_series()
    sample = texts.iloc[:: 1 + len(texts) // _N_GUESSED_DATES]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that a text defies `dayfirst`
        guesses = {guess_datetime_format(text, dayfirst) for text in sample for dayfirst in (False, True)}
    formats = sorted(filter(_DATE_FORMAT.match, filter(None, guesses)))
    if not formats:
        return None
    readings = [pd.to_datetime(texts, utc=True, format=form, errors="coerce") for form in [*formats, "ISO8601"]]
    dates = max(readings, key=pd.Series.count)
    if dates.count() <= len(texts) / 2:
        return None
    if dates.hasnans:
        problem = f"{dates.isna().idxmax()!r} is no date like the others"
    elif any(not other.hasnans and (other != dates).any() for other in readings):
        problem = "each could start with the day or with the month"
    else:
        return dates
    raise BayesworkError(
        f"Column {column.name} holds dates, but {problem}: write them as in 2024-01-31, or mark the column categorical"
    )


def _choose_state(variable: Variable, chosen: State | None) -> Variable:
    """Recode a categorical variable as 1 for the chosen state, by default its last, and 0 for the others."""
    states = list(variable.states)
    code = len(states) - 1 if chosen is None else Labels(states, f"a value of {variable.name}").position(chosen)
    values = np.where(np.isnan(variable.values), np.nan, variable.values == code)
    state = states.pop(code)
    return Variable(variable.name, values, [states[0], state])


def _encode_treatment(column: Column, treated: State | None) -> Variable:
    variable = _encode_column(column, _has_two_numbers(column))
    if len(variable.states) != 2:
        found = variable.states or [f"{number:g}" for number in np.unique(variable.values[~np.isnan(variable.values)])]
        raise BayesworkError(
            f"A treatment needs two values, but {column.name} has {len(found):,} ({format_list(found)}): "
            "give the rows of two groups, or derive a column that tells two apart"
        )
    return _choose_state(variable, treated)


def _encode_outcome(column: Column, event: State | None) -> Variable:
    variable = _encode_column(column, _has_two_numbers(column) or (column.is_numeric and event is not None))
    if np.nanmin(variable.values) == np.nanmax(variable.values):
        raise BayesworkError(f"The outcome {column.name} never varies")
    if len(variable.states) > 2 and event is None:
        raise BayesworkError(
            f"The outcome {column.name} has {len(variable.states):,} values ({format_list(variable.states)}): "
            f"choose one, as with event={str(variable.states[-1])!r}, or give numbers"
        )
    return _choose_state(variable, event) if variable.states else variable


def _has_two_numbers(column: Column) -> bool:
    return column.is_numeric and pd.Series(column.numbers()).nunique() == 2


def _check_size(confounders: Sequence[Variable]) -> None:
    if len(confounders) > _MAX_CONFOUNDERS:
        raise TooLargeError(f"There are {len(confounders):,} confounders, and the limit is {_MAX_CONFOUNDERS}")
    if (n_categories := sum(len(variable.states) for variable in confounders)) > _MAX_CATEGORIES:
        largest = max(confounders, key=lambda variable: len(variable.states))
        raise TooLargeError(
            f"The confounders have {n_categories:,} categories, and the limit is {_MAX_CATEGORIES:,}: "
            f"group those of {largest.name}"
        )


def _merge_duplicates(variables: Sequence[Variable], counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows and their counts, sorted so that nothing depends on the order or grouping of rows."""
    values = np.column_stack([variable.values for variable in variables]) + 0.0  # adding 0 turns -0 into 0
    values[np.isnan(values)] = np.nan  # one bit pattern
    keys = values.view(f"V{values.shape[1] * values.itemsize}").ravel()
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return values[first], np.bincount(groups, counts)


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


# The estimate and its interval


class _Mean(NamedTuple):
    """The mean outcome if every case were in one group."""

    mean: float
    influence: np.ndarray  # how far one case of each row moves it
    variance: float
    effective_size: float  # Kish's, of the group's weights


def _estimate_mean(
    cases: Cases, outcomes: np.ndarray, rows: np.ndarray, chances: np.ndarray, is_binary: bool, rng: np.random.Generator
) -> _Mean:
    summaries = _summarise_thin_categories(cases, rows)
    extended = cases._replace(
        values=np.hstack([cases.values, summaries]), n_categories=[*cases.n_categories, *[0] * summaries.shape[1]]
    )
    predictions = cross_fit(extended, outcomes, rows, is_binary, rng, _UNDERSMOOTHING)
    shares = cases.scales / cases.weights.sum()
    inverse = rows * shares / chances
    inverse /= cases.counts @ inverse  # Hájek's normalisation
    inverse = _calibrate_weights(inverse, shares, summaries, cases.counts)
    residuals = outcomes - predictions
    plug_in, correction = cases.counts @ (shares * predictions), cases.counts @ (inverse * residuals)
    influence = shares * (predictions - plug_in) + inverse * (residuals - correction)
    mean, variance = plug_in + correction, cases.counts @ influence**2
    if is_binary:  # the few cases of great weight may happen to have no events, so the model's variance is a floor
        expected = (shares * (predictions - plug_in)) ** 2 + inverse**2 * predictions * (1 - predictions)
        mean, variance = mean.clip(0, 1), max(variance, cases.counts @ expected)
    return _Mean(float(mean), influence, variance, 1 / (cases.counts @ inverse**2))


def _summarise_thin_categories(cases: Cases, rows: np.ndarray) -> np.ndarray:
    """Return the group's share of each row's category, for each confounder with many categories, some of one group.

    Shrinkage leaves part of the confounding of a small category. That part follows its share (Mundlak, 1978), so the
    outcome model takes the share as a column, and the weights balance it.
    """
    excess = cases.counts * (rows - np.average(rows, weights=cases.counts))
    summaries = [np.empty((len(rows), 0))]
    for column in np.flatnonzero(np.greater_equal(cases.n_categories, _MIN_MANY_CATEGORIES)):
        codes = cases.values[:, column].astype(int)
        shares = (np.bincount(codes, excess) / (np.bincount(codes, cases.counts) + _SHARE_PSEUDO_COUNTS))[codes]
        mean = np.average(shares[rows], weights=cases.counts[rows])
        sd = np.sqrt(np.average((shares[rows] - mean) ** 2, weights=cases.counts[rows]))
        is_within_reach = abs(np.average(shares, weights=cases.counts) - mean) < _MAX_IMBALANCE * sd
        if is_within_reach and len(np.setxor1d(codes[rows], codes[~rows])):
            summaries.append(shares)
    return np.column_stack(summaries)


def _calibrate_weights(weights: np.ndarray, target: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Tilt `weights` linearly, so that they give each column of `values` the mean that the `target` weights give it."""
    centred = values - (counts * weights) @ values
    covariance = (centred.T * counts * weights) @ centred
    return weights * (1 + centred @ np.linalg.pinv(covariance) @ ((counts * target) @ centred))


def _find_t_interval(untreated: _Mean, treated: _Mean, counts: np.ndarray) -> tuple[float, float]:
    """Return Welch's interval, with its skewed side lengthened by the Cornish-Fisher expansion."""
    estimate, influence = treated.mean - untreated.mean, treated.influence - untreated.influence
    error = math.sqrt(counts @ influence**2)
    if not error:
        return estimate, estimate
    total = untreated.variance + treated.variance
    freedom = 1 / sum(
        (group.variance / total) ** 2 / max(group.effective_size - 1, 1) for group in (untreated, treated)
    )
    quantile = stdtrit(freedom, _QUANTILE)
    shift = counts @ (influence / error) ** 3 * (2 * quantile**2 + 1) / 6
    return float(estimate - error * (quantile - min(shift, 0))), float(estimate + error * (quantile + max(shift, 0)))


def _find_newcombe_interval(untreated: _Mean, treated: _Mean, counts: np.ndarray) -> tuple[float, float]:
    """Return Newcombe's combination of two Wilson intervals, which holds for rare events, and even for none."""
    z_squared = ndtri(_QUANTILE) ** 2

    def find_margins(group: _Mean) -> np.ndarray:
        """Solve d² = z² variance(mean + d), where the variance changes with the mean as a binomial's does."""
        scale = z_squared / group.effective_size
        half_slope = scale * (0.5 - group.mean)
        root = math.sqrt(half_slope**2 + (1 + scale) * z_squared * group.variance)
        return np.minimum(np.array([root - half_slope, root + half_slope]) / (1 + scale), [group.mean, 1 - group.mean])

    spread = math.sqrt(untreated.variance * treated.variance)
    correlation = counts @ (untreated.influence * treated.influence) / spread if spread else 0
    first, second = find_margins(treated), find_margins(untreated)[::-1]
    below, above = np.sqrt((first**2 + second**2 - 2 * correlation * first * second).clip(0))
    estimate = treated.mean - untreated.mean
    return float(estimate - below), float(estimate + above)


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
