"""Prediction, imputation and log-likelihood for a data set with a row for each case.

Columns are matched to variables by name, and encoded as state codes for batch inference. A Dask DataFrame is processed
lazily, a partition at a time.
"""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import BayesworkError, ModelError, UnknownNameError
from bayeswork.core.labels import Labels, Name, find_close_matches, format_list, normalise_name, split_name
from bayeswork.core.numbers import read_number
from bayeswork.inference.elimination import Scope
from bayeswork.network.batch import compute_log_likelihoods, compute_posteriors, impute_codes
from bayeswork.network.engine import Engine
from bayeswork.network.model import Model
from bayeswork.network.nodes import Variable
from bayeswork.tables.columns import (
    Coding,
    Column,
    Unknown,
    check_any_known,
    defer_coding_check,
    map_collecting_errors,
    select_columns,
)
from bayeswork.tables.partitions import Frame, as_dataframe, is_partitioned, map_rows

Ignored: TypeAlias = Hashable | Iterable[Hashable]  # no column, one or several

_UNKNOWN_OPTIONS = Labels(["error", "blank"], "a way to treat unknown values")
_MIN_SUBSTRING_LENGTH = 3  # a shorter name occurs inside others by chance; a higher limit would miss renamed columns


def predict_posteriors(engine: Engine, cases: Frame, targets: Scope, unknown: Unknown, ignore: Ignored) -> pd.DataFrame:
    def predict(columns: CodedColumns, part: pd.DataFrame) -> pd.DataFrame:
        return compute_posteriors(engine, columns, part.index, targets)

    return _map_cases(predict, engine.model, cases, targets, ignore, unknown)


def predict_states(engine: Engine, cases: Frame, targets: Scope, unknown: Unknown, ignore: Ignored) -> pd.Series:
    if len(targets) > 1:
        raise BayesworkError("predict takes one target; impute fills in several columns together")

    def predict(columns: CodedColumns, part: pd.DataFrame) -> pd.Series:
        posteriors = compute_posteriors(engine, columns, part.index, targets)
        states = posteriors.columns
        return pd.Series(states.take(posteriors.to_numpy().argmax(axis=1)), part.index, name=states.name)

    return _map_cases(predict, engine.model, cases, targets, ignore, unknown)


def impute_cases(engine: Engine, cases: Frame, unknown: Unknown, ignore: Ignored) -> pd.DataFrame:
    def impute(columns: CodedColumns, part: pd.DataFrame) -> pd.DataFrame:
        completed = columns | impute_codes(engine, columns, part.index)
        result = part.copy()
        for variable, position in match_columns(engine.model, part, ignore).items():
            missing, node = columns[variable] == MISSING, engine.model.nodes[variable]
            result.isetitem(position, fill_missing(part.iloc[:, position], missing, node, completed[variable]).array)
        return result

    return _map_cases(impute, engine.model, cases, (), ignore, unknown)


def score_cases(engine: Engine, cases: Frame, unknown: Unknown, ignore: Ignored) -> pd.Series:
    def score(columns: CodedColumns, part: pd.DataFrame) -> pd.Series:
        log_likelihoods = compute_log_likelihoods(engine, columns, part.index)
        return pd.Series(log_likelihoods, part.index, name="log_likelihood", copy=False)

    return _map_cases(score, engine.model, cases, (), ignore, unknown)


def _map_cases(
    function: Callable[[CodedColumns, pd.DataFrame], Any],
    model: Model,
    cases: Frame,
    skip: Collection[int],
    ignore: Ignored,
    unknown: Unknown,
) -> Any:
    """Call `function(codes, partition)` on each partition, lazily for Dask."""
    frame = as_dataframe(cases)
    is_whole, check = not is_partitioned(frame), defer_unknown_check(model, frame, skip, ignore, unknown)
    return map_rows(lambda part: function(read_cases(model, part, skip, ignore, unknown, is_whole), part), frame, check)


def defer_unknown_check(model: Model, frame: Any, skip: Collection[int], ignore: Ignored, unknown: Unknown) -> Any:
    """For Dask, return a check that each column has a known value in some partition, if unknown ones are missing."""
    if _UNKNOWN_OPTIONS.match(unknown) != "blank" or not is_partitioned(frame):
        return None
    codings = {
        frame.columns[position]: Coding(model.states[variable], model.nodes[variable].cuts)
        for variable, position in match_columns(model, frame, ignore).items()
        if variable not in skip
    }
    return defer_coding_check(frame, codings)


# Encoding


def match_columns(model: Model, cases: pd.DataFrame, ignore: Ignored = None) -> dict[int, int]:
    """Return the position of each variable's column, for the variables that have one."""
    ignored = select_columns(ignore, cases.columns)
    positions: dict[int, int] = {}
    for position, column in enumerate(cases.columns.tolist()):
        variable = model.variables.find(column)
        if variable is None or column in ignored:
            continue
        if positions.setdefault(variable, position) != position:
            first = cases.columns[positions[variable]]
            raise BayesworkError(f"Columns {first!r} and {column!r} both name {model.names[variable]}")
    return positions


def read_cases(
    model: Model,
    cases: pd.DataFrame,
    skip: Collection[int] = (),
    ignore: Ignored = None,
    unknown: Unknown = "error",
    is_whole: bool = True,
) -> CodedColumns:
    """Encode each column that names a variable, except for the variables to `skip` and the columns to `ignore`.

    A column with no known value is an error only if the data set `is_whole`, since a partition may chance to have none.
    """
    unknown = _UNKNOWN_OPTIONS.match(unknown)
    positions = {v: position for v, position in match_columns(model, cases, ignore).items() if v not in skip}
    absent = [variable for variable in range(len(model.names)) if variable not in skip and variable not in positions]
    unmatched, headers = _UnmatchedColumns(model, cases, ignore), cases.columns.tolist()

    def encode(variable: int) -> np.ndarray | None:
        if variable not in positions:
            unmatched.check_similar(variable)
            return None
        name, states, edges = headers[positions[variable]], model.states[variable], model.nodes[variable].cuts
        column = Column(cases[name], name)
        if unknown == "blank" and is_whole:
            check_any_known(name, column.count_unless_known(states, edges), states, edges)
        return column.codes(states, edges, unknown, advice='; with unknown="blank" it counts as unobserved')

    variables = [*positions, *absent]
    encoded = zip(variables, map_collecting_errors(encode, variables), strict=True)
    if not positions:
        names = model.format_names(absent)
        raise UnknownNameError(f"No column ({format_list(cases.columns)}) names a variable to observe ({names})")
    return {variable: codes for variable, codes in encoded if codes is not None}


def check_renamed_columns(model: Model, frame: pd.DataFrame, absent: Iterable[int]) -> None:
    """Raise if a column that names no variable holds the states of an `absent` one, which has no column."""
    map_collecting_errors(_UnmatchedColumns(model, frame, None).check_all, absent)


def check_similar_columns(model: Model, frame: pd.DataFrame, absent: Iterable[int], ignore: Ignored) -> None:
    """Raise as `check_renamed_columns` does, but only for a column whose name is like the variable's."""
    map_collecting_errors(_UnmatchedColumns(model, frame, ignore).check_similar, absent)


class _UnmatchedColumns:
    """The columns that name no variable, one of which may be a variable's column under another name."""

    def __init__(self, model: Model, frame: pd.DataFrame, ignore: Ignored):
        self.model, self.frame = model, frame
        ignored = select_columns(ignore, frame.columns)
        self.keys = {
            position: normalise_name(name)
            for position, name in enumerate(frame.columns.tolist())
            if name not in ignored and model.variables.find(name) is None
        }

    def check_similar(self, variable: int) -> None:
        """Raise if a column with a similar name holds the variable's values."""
        name, is_binned = self.model.names[variable], self.model.nodes[variable].cuts is not None
        for column in map(self._get_column, self._find_similar(name)):
            if (is_binned and column.is_numeric) or column.matches_states(self.model.states[variable]):
                raise _make_renamed_error(name, column.name)

    def check_all(self, variable: int) -> None:
        """Raise as `check_similar` does, or if a column with any other name holds the variable's states."""
        self.check_similar(variable)
        for column in map(self._get_column, self.keys):
            if column.matches_states(self.model.states[variable]):
                raise _make_renamed_error(self.model.names[variable], column.name)

    def _get_column(self, position: int) -> Column:
        return Column(self.frame.iloc[:, position], self.frame.columns[position])

    def _find_similar(self, name: Name) -> list[int]:
        """Return the columns whose name contains this one, is contained in it, or differs by a small typo."""
        if not self.keys:
            return []
        key = normalise_name(name)
        typos = find_close_matches(key, self.keys.values())
        return [
            position
            for position, other in self.keys.items()
            if other in typos
            or (key in other and _is_significant(key, self.frame.columns[position]))
            or (other in key and _is_significant(other, name))
        ]


def _is_significant(substring: str, name: Hashable) -> bool:
    return len(substring) >= _MIN_SUBSTRING_LENGTH or substring in split_name(name)


def _make_renamed_error(variable: Name, column: Hashable) -> UnknownNameError:
    return UnknownNameError(
        f"No column is named {variable}, but {column} holds its values: "
        f"rename {column}, or leave it out with ignore=[{column!r}]"
    )


# Decoding


def list_state_numbers(node: Variable) -> np.ndarray:
    """Return the number that each state stands for: itself, or its bin's typical value."""
    if node.typical is not None:
        return np.array(node.typical, dtype=float)
    if node.cuts is not None:
        raise ModelError(
            f"The bins of {node.name} have no typical numbers: give them as typical=[...] in its Node, "
            "or learn the network again"
        )
    if all(isinstance(state, int) for state in node.states):
        return np.array(node.states)
    numbers = [read_number(str(state)) for state in node.states]
    if None in numbers:
        raise ModelError(f"The states of {node.name} ({format_list(node.states)}) are not numbers")
    return np.array(numbers, dtype=float)


def decode_numbers(model: Model, samples: pd.DataFrame) -> None:
    """Replace the categorical columns of binned and numeric variables by numbers, in place."""
    nodes = [node for node in model.nodes if node.cuts is not None or set(map(type, node.states)) <= {int, float}]
    for node, numbers in zip(nodes, map_collecting_errors(list_state_numbers, nodes), strict=True):
        samples[node.name] = numbers[samples[node.name].cat.codes]


def fill_missing(column: pd.Series, missing: np.ndarray, node: Variable, codes: np.ndarray) -> pd.Series:
    """Return the column with each missing value replaced by the state with that row's code.

    The result's dtype depends on the column's dtype and on the node, not on the values, as Dask requires.
    """
    states = Labels(node.states, "a state")
    is_numeric = pd.api.types.is_any_real_numeric_dtype(column.dtype)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub" and not missing.any():  # these hold no NA
        return column
    values = pd.Index(node.states)
    if node.typical is not None and (is_numeric or not Column(column, column.name).matches_states(states)):
        values = pd.Index(node.typical, dtype=float)

    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(_fill_categorical(column.array, missing, states, values, codes), column.index)
    if is_numeric and values.dtype.kind in "if":
        if column.dtype.kind != "f":
            column = column.astype(float if values.dtype.kind == "f" else "Int64")
        return column.mask(missing, pd.array(values[codes].to_numpy(), column.dtype))
    if isinstance(column.dtype, pd.StringDtype) and (node.cuts is not None or values.inferred_type == "string"):
        return column.mask(missing, values.astype(str)[codes].to_numpy())
    if node.cuts is None:
        return pd.Series(values[codes], column.index)
    return column.astype(object).mask(missing, values.to_numpy(dtype=object)[codes]).infer_objects()


def _fill_categorical(
    column: pd.Categorical, missing: np.ndarray, states: Labels, values: pd.Index, codes: np.ndarray
) -> pd.Categorical:
    """Fill in each state as the categories spell it. One that they lack is added, as its entry in `values`."""
    spellings = {states.find(category): category for category in column.categories.tolist()}
    spelt = [spellings.get(code, value) for code, value in enumerate(values.tolist())]
    if added := [value for value in spelt if value not in column.categories]:
        column = column.add_categories(added)
    positions = np.array([column.categories.get_loc(value) for value in spelt])
    return pd.Categorical.from_codes(np.where(missing, positions[codes], column.codes), dtype=column.dtype)
