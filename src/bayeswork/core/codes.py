"""Integer codes of states, missing values, and the bin edges of discretised variables.

A state's code is its position among the variable's states, and a missing value has the code MISSING. A discretised
variable has one state for each bin. Bins are closed on the left, so a number on an edge is in the bin above it.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.errors import ModelError
from bayeswork.core.labels import Name, State
from bayeswork.core.numbers import read_decimal

MISSING = -1  # as in pandas.factorize

Given: TypeAlias = Mapping[Any, Any] | None  # evidence as the user passes it to `given`
CodedColumns: TypeAlias = dict[int, np.ndarray]  # for each observed variable, its state's code in each row


def make_indicator(size: int, code: int | list[int]) -> np.ndarray:
    """Return a vector that is 1 at the given code or codes, and 0 elsewhere."""
    indicator = np.zeros(size)
    indicator[code] = 1
    return indicator


def choose_code_dtype(n_states: int) -> np.dtype:
    """Return the smallest integer dtype that holds MISSING and the code of every state."""
    return np.min_scalar_type(-n_states - 1)


def enumerate_codes(variables: Sequence[int], sizes: Sequence[int]) -> CodedColumns:
    """Return columns with a row for each joint state of the variables, in C order. `sizes` is indexed by variable."""
    grid = np.indices([sizes[variable] for variable in variables])
    return {variable: codes.ravel() for variable, codes in zip(variables, grid, strict=True)}


def factorise_rows(columns: Iterable[np.ndarray], n_rows: int) -> tuple[np.ndarray, int]:
    """Like `pandas.factorize` for rows of codes: return an id for each row, and the number of distinct rows."""
    ids, n_distinct = np.zeros(n_rows, np.intp), min(n_rows, 1)
    for codes in columns if n_rows > 1 else ():
        # Append the code to the id as one more digit, with MISSING as the digit 0. Then close the gaps between ids.
        radix = int(codes.max()) + 2
        ids *= radix
        ids += codes
        ids -= MISSING
        if n_distinct * radix > n_rows:
            ids, uniques = pd.factorize(ids)
            n_distinct = len(uniques)
        else:  # counting is quicker than hashing
            ranks = (np.bincount(ids) > 0).cumsum() - 1
            ids, n_distinct = ranks.take(ids, out=ids, mode="clip"), int(ranks[-1]) + 1
    return ids, n_distinct


def is_missing(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def to_finite_number(value: Any) -> float | None:
    """Convert a number or its text to a finite float. Return None for anything else, including a boolean."""
    if isinstance(value, str | np.floating):  # through text, so that a float32 0.7 does not become 0.69999999
        value = read_decimal(str(value))
    if isinstance(value, bool | np.bool_):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def find_bin(value: object, edges: Sequence[float]) -> int | None:
    """Return the index of the value's bin, or None if the value is not a finite number."""
    number = to_finite_number(value)
    return None if number is None else bisect_right(edges, number)


def validate_bin_edges(values: object, name: Name, states: Sequence[State]) -> tuple[float, ...]:
    """Return a node's `cuts` as floats. They must increase strictly and give one bin for each state."""
    edges = _to_finite_numbers(values)
    if edges is None or any(low >= high for low, high in pairwise(edges)):
        raise ModelError(f"The cuts of {name} must be a list of increasing, finite bin edges, not {values!r}")
    if len(edges) != len(states) - 1:
        raise ModelError(f"{name} has {len(states)} states, so it needs {len(states) - 1} cuts, not {len(edges)}")
    for code, state in enumerate(states):
        if find_bin(state, edges) not in (None, code):
            raise ModelError(f"The state {state} of {name} is also a number in another of its bins; name it in words")
    return edges


def validate_typical_values(values: object, name: Name, edges: Sequence[float] | None) -> tuple[float, ...]:
    """Return a node's `typical` values as floats. Each represents one bin, and must lie inside it."""
    if edges is None:
        raise ModelError(f"{name} has typical numbers, but no cuts")
    typical = _to_finite_numbers(values)
    if typical is None or [find_bin(number, edges) for number in typical] != list(range(len(edges) + 1)):
        raise ModelError(f"{name} needs one typical number inside each of its bins, not {values!r}")
    return typical


def _to_finite_numbers(values: object) -> tuple[float, ...] | None:
    if not isinstance(values, Iterable):
        return None
    numbers: list[Any] = [to_finite_number(value) if isinstance(value, Real) else None for value in values]
    return None if None in numbers else tuple(numbers)
