"""A table of cases, read against a model's names and states."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from bayeswork.model.errors import BayesworkError, UnknownNameError
from bayeswork.model.evidence import BLANK, Columns, code_type, is_blank
from bayeswork.model.labels import listed
from bayeswork.model.model import Model


def match_columns(model: Model, cases: pd.DataFrame) -> dict[int, int]:
    """The position of the column that names each variable, for those that have one."""
    if not isinstance(cases, pd.DataFrame):
        raise BayesworkError(f"Cases must be a DataFrame, not {type(cases).__name__}")
    positions: dict[int, int] = {}
    for position, column in enumerate(cases.columns):
        variable = model.variables.find(column)
        if variable is not None and positions.setdefault(variable, position) != position:
            first = cases.columns[positions[variable]]
            raise BayesworkError(f"Columns {first!r} and {column!r} both name {model.names[variable]}")
    return positions


def read_cases(model: Model, cases: pd.DataFrame, ignore: Collection[int] = ()) -> Columns:
    """The codes of each column that names a variable, other than the ignored variables."""
    positions = {v: position for v, position in match_columns(model, cases).items() if v not in ignore}
    if not positions:
        names = listed(name for variable, name in enumerate(model.names) if variable not in ignore)
        raise UnknownNameError(f"No column ({listed(cases.columns)}) names a variable to observe ({names})")
    return {v: column_codes(model, v, cases.iloc[:, position]) for v, position in positions.items()}


def column_codes(model: Model, variable: int, column: pd.Series) -> np.ndarray:
    """Each cell's state code, or BLANK. An unknown value is named by row and column."""
    dtype = code_type(model.sizes[variable])
    cuts = model.nodes[variable].cuts
    if cuts is not None and pd.api.types.is_any_real_numeric_dtype(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.isnan(numbers), BLANK, np.searchsorted(cuts, numbers, side="right")).astype(dtype)
    try:
        cells, values = pd.factorize(column)
    except TypeError:  # a cell holds a list or the like, which is named below
        cells, values = pd.factorize(column.map(str, na_action="ignore"))
    codes = np.full(len(values) + 1, BLANK, dtype)  # factorize marks a gap as -1, the spare last place
    for cell, value in enumerate(values):
        try:
            if not is_blank(value):
                codes[cell] = model.code(variable, value)
        except UnknownNameError as error:
            row = column.index[np.argmax(cells == cell)]
            raise UnknownNameError(f"Row {row}, column {column.name}: {error}") from None
    return codes[cells]
