"""A table of cases, read against a model's names and states."""

import difflib
from collections.abc import Collection, Hashable, Iterable

import numpy as np
import pandas as pd

from bayeswork.model.cells import Column, Unknown, chosen, each, named_columns, row_weights
from bayeswork.model.errors import BayesworkError, UnknownNameError
from bayeswork.model.evidence import Columns
from bayeswork.model.labels import Labels, listed, name_reading, name_words
from bayeswork.model.model import Model

__all__ = ["Column", "check_unused", "each", "match_columns", "named_columns", "read_cases", "row_weights"]

WAYS_WITH_UNKNOWN = Labels(["error", "blank"], "a way to treat unknown values")
_TYPO = 0.75  # difflib's ratio, which one wrong letter in four reaches
_SHORTEST_PART = 3  # nearly every name holds an "a"


def match_columns(model: Model, cases: pd.DataFrame, ignore: Hashable | Iterable[Hashable] = None) -> dict[int, int]:
    """The position of the column that names each variable, for those that have one."""
    ignored = chosen(ignore, cases.columns)
    positions: dict[int, int] = {}
    for position, column in enumerate(cases.columns):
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
) -> Columns:
    """The codes of each column that names a variable, other than the variables to `skip` and columns to `ignore`."""
    unknown = WAYS_WITH_UNKNOWN.match(unknown)
    positions = {v: position for v, position in match_columns(model, cases, ignore).items() if v not in skip}
    wanted = [variable for variable in range(len(model.names)) if variable not in skip]

    def codes(variable: int) -> np.ndarray | None:
        if variable not in positions:
            return _check_absent(model, variable, [c for c in unused if _resemble(c.name, model.names[variable])])
        series = cases.iloc[:, positions[variable]]
        column, states, cuts = Column(series, series.name), model.states[variable], model.nodes[variable].cuts
        if unknown == "blank":
            column.check_fits(states, cuts)
        return column.codes(states, cuts, unknown, advice='; with unknown="blank" it counts as unobserved')

    unused = _unused(model, cases, ignore) if len(positions) < len(wanted) else []
    found = dict(zip(wanted, each(codes, wanted), strict=True))
    if not positions:
        names = listed(model.names[variable] for variable in wanted)
        raise UnknownNameError(f"No column ({listed(cases.columns)}) names a variable to observe ({names})")
    return {variable: found[variable] for variable in positions}


def check_unused(model: Model, frame: pd.DataFrame, variables: Iterable[int]) -> None:
    """Refuse a column that names no variable, if it holds the states of one of these, which have no column."""
    unused = _unused(model, frame, None)
    each(lambda variable: _check_absent(model, variable, unused), variables)


def _unused(model: Model, frame: pd.DataFrame, ignore: Hashable | Iterable[Hashable]) -> list[Column]:
    ignored = chosen(ignore, frame.columns)
    return [
        Column(frame.iloc[:, position], name)
        for position, name in enumerate(frame.columns)
        if name not in ignored and model.variables.find(name) is None
    ]


def _check_absent(model: Model, variable: int, suspects: list[Column]) -> None:
    binned = model.nodes[variable].cuts is not None
    name = model.names[variable]
    for column in suspects:
        if column.holds(model.states[variable]) or (binned and column.is_numeric and _resemble(column.name, name)):
            raise UnknownNameError(
                f"No column is named {name}, but {column.name} holds its values: "
                f"rename {column.name}, or leave it out with ignore=[{column.name!r}]"
            )


def _resemble(first: Hashable, second: Hashable) -> bool:
    """Whether one name holds the other, or they differ by a small typo."""
    shorter, longer = sorted([name_reading(first), name_reading(second)], key=len)
    if len(shorter) < _SHORTEST_PART:
        return name_reading(second) in name_words(first) or name_reading(first) in name_words(second)
    return shorter in longer or bool(difflib.get_close_matches(shorter, [longer], 1, _TYPO))


def column_codes(model: Model, variable: int, column: pd.Series) -> np.ndarray:
    return Column(column, column.name).codes(model.states[variable], model.nodes[variable].cuts)
