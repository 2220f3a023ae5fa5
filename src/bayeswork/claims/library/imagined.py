"""A model's `smoothing` key as imagined cases, for the library's side of a check.

The product's own `PseudoCounts` does the same job. It is not used here, or a fault in it would hide from a check.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeswork.model.labels import Labels, Name, Names
from bayeswork.model.numbers import as_number


def imagined_cases(smoothing: float | Mapping[str, Any], column: Name, states: Labels, n_rows: int) -> list[float]:
    """What a model's `smoothing` key adds to the count of each state, in a table of so many rows."""
    size = len(states.labels)
    if not isinstance(smoothing, Mapping):
        return [smoothing] * size
    if "bdeu" in smoothing:
        return [smoothing["bdeu"] / n_rows / size] * size
    shares = np.full(size, np.nan)
    for state, share in typed_shares(smoothing, column).items():
        shares[states.position(state)] = as_number(share, "p")
    left_out = np.isnan(shares)
    shares[left_out] = max(0, 1 - np.nansum(shares)) / max(1, left_out.sum())
    return list(smoothing["m"] * shares / shares.sum())


def typed_shares(smoothing: float | Mapping[str, Any], column: Name) -> Mapping[str, Any]:
    """The probabilities that an m-estimate gives to a column's values."""
    by_column = smoothing.get("p", {}) if isinstance(smoothing, Mapping) else {}
    position = Names(by_column, "a column").find(column)
    return {} if position is None else list(by_column.values())[position]
