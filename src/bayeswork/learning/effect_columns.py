"""Reading the treatment, the outcome and the confounders of an effect from a data set, as numbers or category codes."""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import Labels, Name, Names, State, format_list
from bayeswork.gaussian.network import MixedNetwork
from bayeswork.kinds.base import BaseNetwork
from bayeswork.learning.dataset import TrainingData, refuse_ids
from bayeswork.learning.overlap import Variable
from bayeswork.network.network import Network, get_model
from bayeswork.tables.columns import Column, extract_columns, map_collecting_errors, select_columns
from bayeswork.tables.dates import is_full_date, parse_dates
from bayeswork.tables.encoder import Encoder, sort_values
from bayeswork.tables.partitions import Partitions

_MAX_CATEGORIES, _MAX_CONFOUNDERS = 3_000, 500  # in all; time grows with the cube of their number
_N_SAMPLED_TEXTS = 20  # that are tested for a date; more find one among other texts, and slow every text column


def read_variables(
    data: TrainingData,
    treatment: Name,
    outcome: Name,
    adjust: Name | Iterable[Name] | BaseNetwork,
    treated: State | None,
    event: State | None,
    categorical: Name | Iterable[Name] | None,
) -> tuple[list[Variable], np.ndarray]:
    """Return the treatment, the outcome and the confounders in that order, and the number of cases in each row."""
    columns, counts = _read_columns(data, treatment, outcome, adjust)
    as_categories = select_columns(categorical, [column.name for column in columns])
    variables = [_encode_treatment(columns[0], treated), _encode_outcome(columns[1], event)]
    confounders = map_collecting_errors(
        lambda column: _encode_confounder(column, column.name in as_categories), columns[2:]
    )
    _check_size(confounders)
    return variables + confounders, counts


def find_confounders(network: BaseNetwork, treatment: Name, outcome: Name) -> list[Name]:
    """Return the network's adjustment set. A network with numbers offers it through its graph."""
    graph = network.graph if isinstance(network, MixedNetwork) else network
    if isinstance(graph, Network):  # its bins do not matter, since the estimate reads the numbers themselves
        graph = Network(graph.nodes, provenance=get_model(graph).provenance._replace(binned=()))
    return cast("Network", graph).adjustment_set(treatment, outcome)  # any other kind refuses by name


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
        refuse_ids(column, variable.values[~np.isnan(variable.values)], "do not adjust for it")
    return variable


def _read_times(column: Column) -> np.ndarray | None:
    """Return durations, dates or dates written as text in seconds. Return None for any other column."""
    cells, second = column.series, pd.Timedelta(seconds=1)
    if column.cell_type.startswith("timedelta"):
        return (pd.to_timedelta(cells) / second).to_numpy(float, na_value=np.nan)
    if column.cell_type in ("date", "datetime", "datetime64"):
        times = pd.to_datetime(cells, utc=True).dt.tz_localize(None)
    elif column.cell_type == "string" and (dates := _parse_dates(column)) is not None:
        times = dates.reindex(cells)
    else:
        return None
    return ((times - pd.Timestamp(0)) / second).to_numpy(float, na_value=np.nan)


def _parse_dates(column: Column) -> pd.Series | None:
    """Return the date of each distinct text, or None unless most of them are dates."""
    texts = pd.Index(sorted(column.counts()), dtype=object).to_series()
    example = next(filter(is_full_date, texts.iloc[:: 1 + len(texts) // _N_SAMPLED_TEXTS]), None)
    readings = [] if example is None else parse_dates(texts, example)
    if not readings or readings[0].notna().sum() <= len(texts) / 2:
        return None
    dates = pd.Series(readings[0], texts.index)
    if dates.hasnans:
        problem = f"{dates.isna().idxmax()!r} is not a date like the others"
    elif not readings[0].equals(readings[-1]):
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
            "keep the rows of two groups, or derive a column with two values"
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
