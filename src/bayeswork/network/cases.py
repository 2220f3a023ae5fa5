"""A table of cases, read against a model's names and states.

From codes back to cells: filled-in blanks, and the numbers that states stand for.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.codes import CodedColumns
from bayeswork.core.errors import BayesworkError, ModelError, UnknownNameError
from bayeswork.core.labels import Labels, Name, find_close_matches, format_list, normalise_name, split_name
from bayeswork.core.numbers import read_decimal
from bayeswork.network.model import Model
from bayeswork.network.nodes import Decision, Node
from bayeswork.tables.columns import (
    Column,
    Unknown,
    check_any_known,
    extract_columns,
    map_collecting_errors,
    select_columns,
)
from bayeswork.tables.partitions import Frame, as_dataframe, defer_check, is_partitioned, map_rows

_WAYS_WITH_UNKNOWN = Labels(["error", "blank"], "a way to treat unknown values")
_SHORTEST_PART = 3  # nearly every name holds an "a"


class Expected(NamedTuple):
    """What a model expects in a column."""

    states: Labels
    cuts: Sequence[float] | None = None


def match_columns(model: Model, cases: pd.DataFrame, ignore: Hashable | Iterable[Hashable] = None) -> dict[int, int]:
    """The position of the column that names each variable, for those that have one."""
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
    ignore: Hashable | Iterable[Hashable] = None,
    unknown: Unknown = "error",
    whole: bool = True,
) -> CodedColumns:
    """The codes of each column that names a variable, other than the variables to `skip` and columns to `ignore`.

    Unless the cases are `whole`, they are a partition, which cannot show that a column does not fit.
    """
    unknown = _WAYS_WITH_UNKNOWN.match(unknown)
    positions = {v: position for v, position in match_columns(model, cases, ignore).items() if v not in skip}
    absent = [variable for variable in range(len(model.names)) if variable not in skip and variable not in positions]
    unused, columns = _Unused(model, cases, ignore), cases.columns.tolist()

    def codes(variable: int) -> np.ndarray | None:
        if variable not in positions:
            unused.check_namesakes(variable)
            return None
        name, states, cuts = columns[positions[variable]], model.states[variable], model.nodes[variable].cuts
        column = Column(cases[name], name)
        if unknown == "blank" and whole:
            check_any_known(name, column.count_unless_known(states, cuts), states, cuts)
        return column.codes(states, cuts, unknown, advice='; with unknown="blank" it counts as unobserved')

    variables = [*positions, *absent]
    found = zip(variables, map_collecting_errors(codes, variables), strict=True)
    if not positions:
        names = format_list(model.names[variable] for variable in absent)
        raise UnknownNameError(f"No column ({format_list(cases.columns)}) names a variable to observe ({names})")
    return {variable: own for variable, own in found if own is not None}


def map_cases(
    answer: Callable[[CodedColumns, pd.DataFrame], Any],
    model: Model,
    cases: Frame,
    skip: Collection[int],
    ignore: Hashable | Iterable[Hashable],
    unknown: Unknown,
) -> Any:
    """The `answer` to the cases, from their codes and themselves. It is lazy for Dask, and otherwise the same."""
    table = as_dataframe(cases)
    whole, check = not is_partitioned(table), None
    if not whole and _WAYS_WITH_UNKNOWN.match(unknown) == "blank":
        read = {table.columns[place]: v for v, place in match_columns(model, table, ignore).items() if v not in skip}
        check = fit_check(table, {name: Expected(model.states[v], model.nodes[v].cuts) for name, v in read.items()})
    return map_rows(lambda part: answer(read_cases(model, part, skip, ignore, unknown, whole), part), table, check)


def fit_check(table: Any, expected: Mapping[Hashable, Expected]) -> Any:
    """`check_fit` on whole columns of a Dask table, for `map_rows`."""

    def summary(part: pd.DataFrame) -> dict[Hashable, Counter]:
        columns = extract_columns(part, expected)
        return {column.name: Counter(column.count_unless_known(*expected[column.name])) for column in columns}

    def check(parts: list[dict[Hashable, Counter]]) -> None:
        map_collecting_errors(
            lambda name: check_any_known(name, sum((part[name] for part in parts), Counter()), *expected[name]),
            expected,
        )

    return defer_check(table, summary, check) if expected else None


def check_unused(model: Model, frame: pd.DataFrame, variables: Iterable[int]) -> None:
    """Refuse a column that names no variable, if it holds the states of one of these, which have no column."""
    map_collecting_errors(_Unused(model, frame, None).check_all, variables)


class _Unused:
    """The columns that name no variable. One of them may be a variable's column under another name."""

    def __init__(self, model: Model, frame: pd.DataFrame, ignore: Hashable | Iterable[Hashable]):
        self.model, self.frame = model, frame
        ignored = select_columns(ignore, frame.columns)
        self.readings = {
            position: normalise_name(name)
            for position, name in enumerate(frame.columns.tolist())
            if name not in ignored and model.variables.find(name) is None
        }

    def check_namesakes(self, variable: int) -> None:
        name, binned = self.model.names[variable], self.model.nodes[variable].cuts is not None
        for column in map(self._column, self._resembling(name)):
            if (binned and column.is_numeric) or column.matches_states(self.model.states[variable]):
                raise _renamed(name, column.name)

    def check_all(self, variable: int) -> None:
        self.check_namesakes(variable)
        for column in map(self._column, self.readings):
            if column.matches_states(self.model.states[variable]):
                raise _renamed(self.model.names[variable], column.name)

    def _column(self, position: int) -> Column:
        return Column(self.frame.iloc[:, position], self.frame.columns[position])

    def _resembling(self, name: Name) -> list[int]:
        """The columns whose name holds this one, is held by it, or differs by a small typo."""
        if not self.readings:
            return []
        own = normalise_name(name)
        typos = find_close_matches(own, self.readings.values())
        return [
            position
            for position, other in self.readings.items()
            if other in typos
            or (own in other and _is_part(own, self.frame.columns[position]))
            or (other in own and _is_part(other, name))
        ]


def _is_part(letters: str, name: Hashable) -> bool:
    """Whether letters that the name holds are more than chance: several, or a word of it."""
    return len(letters) >= _SHORTEST_PART or letters in split_name(name)


def _renamed(variable: Name, column: Hashable) -> UnknownNameError:
    return UnknownNameError(
        f"No column is named {variable}, but {column} holds its values: "
        f"rename {column}, or leave it out with ignore=[{column!r}]"
    )


def state_numbers(node: Node | Decision) -> np.ndarray:
    """The number that each state stands for: itself, or what is typical of its bin."""
    if node.typical is not None:
        return np.array(node.typical, dtype=float)
    if node.cuts is not None:
        raise ModelError(
            f"The bins of {node.name} have no typical numbers: give them as typical=[...] in its Node, "
            "or learn the network again"
        )
    if all(isinstance(state, int) for state in node.states):
        return np.array(node.states)
    numbers = [read_decimal(str(state)) for state in node.states]
    if None in numbers:
        raise ModelError(f"The states of {node.name} ({format_list(node.states)}) are not numbers")
    return np.array(numbers, dtype=float)


def filled(cells: pd.Series, blank: np.ndarray, node: Node | Decision, codes: np.ndarray) -> pd.Series:
    """The column with the state of each row's code in its blanks.

    The type that comes out follows from the column's type and the node, as Dask needs, and not from the cells.
    """
    states = Labels(node.states, "a state")
    is_numeric = pd.api.types.is_any_real_numeric_dtype(cells.dtype)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iub" and not blank.any():  # these hold no gap
        return cells
    fillers = pd.Index(node.states)
    if node.typical is not None and (is_numeric or not Column(cells, cells.name).matches_states(states)):
        fillers = pd.Index(node.typical, dtype=float)

    if isinstance(cells.dtype, pd.CategoricalDtype):
        own = {states.find(level): level for level in cells.cat.categories}
        fillers = pd.Index([own.get(code, filler) for code, filler in enumerate(fillers)])
        cells = cells.cat.add_categories(fillers.difference(cells.cat.categories, sort=False))
        return cells.mask(blank, fillers.to_numpy(dtype=object)[codes])
    if is_numeric and fillers.dtype.kind in "if":
        if cells.dtype.kind != "f":
            cells = cells.astype(float if fillers.dtype.kind == "f" else "Int64")
        return cells.mask(blank, pd.array(fillers[codes].to_numpy(), cells.dtype))
    if isinstance(cells.dtype, pd.StringDtype) and (node.cuts is not None or fillers.inferred_type == "string"):
        return cells.mask(blank, fillers.astype(str)[codes].to_numpy())
    if node.cuts is None:
        return pd.Series(fillers[codes], cells.index)
    return cells.astype(object).mask(blank, fillers.to_numpy(dtype=object)[codes]).infer_objects()
