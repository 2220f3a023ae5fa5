"""The nodes of a network that has a given joint table."""

import math
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.model.entries import ROW_TOLERANCE, check_table_size
from bayeswork.model.errors import ModelError
from bayeswork.model.labels import listed
from bayeswork.model.nodes import Node
from bayeswork.model.numbers import as_fraction, as_number

# A table short enough to have been typed is divided exactly, so that solutions in fractions stay simple.
_MOST_EXACT_ENTRIES = 4096


def nodes_of_joint(table: pd.Series) -> list[Node]:
    """The chain rule in the order of the index, each variable keeping only the parents that it depends on."""
    if not isinstance(table, pd.Series) or None in table.index.names:
        raise ModelError("Give a joint table as a Series whose index has a named level for each variable")
    names = list(table.index.names)
    codes, levels = zip(*(pd.factorize(table.index.get_level_values(n)) for n in range(len(names))), strict=True)
    shape = [len(level) for level in levels]
    check_table_size("the joint distribution", shape)
    if table.index.has_duplicates:
        raise ModelError(f"The joint table has two rows for {table.index[table.index.duplicated()][0]}")
    if blank := [name for name, column in zip(names, codes, strict=True) if (column < 0).any()]:
        raise ModelError(f"A row of the joint table has no state for {listed(blank)}")
    entries = _entries(table, exact=math.prod(shape) <= _MOST_EXACT_ENTRIES)
    joint = np.full(shape, entries[0] * 0)  # a combination that is left out cannot happen
    joint[codes] = entries
    nodes = []
    for variable, name in enumerate(names):
        parents, rows = _conditional(joint.sum(axis=tuple(range(variable + 1, len(names)))))
        nodes.append(Node(name, levels[variable].tolist(), rows, [names[parent] for parent in parents]))
    return nodes


def _entries(table: pd.Series, exact: bool) -> np.ndarray:
    numbers: list[Any] = [as_number(entry, "The joint table") for entry in table]
    if wrong := [number for number in numbers if not 0 <= number < np.inf]:
        raise ModelError(f"The joint table holds {wrong[0]}, which is not a probability")
    if abs(sum(numbers) - 1) > ROW_TOLERANCE + 1e-12:
        raise ModelError(f"The joint table sums to {float(sum(numbers)):.6g}, not 1")
    return np.array(list(map(as_fraction if exact else float, numbers)))


def _conditional(joint: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The axes on which the last one depends, and its table given those."""
    parents = list(range(joint.ndim - 1))
    for parent in parents.copy():
        without = joint.sum(axis=parents.index(parent), keepdims=True)
        if_independent = _rows(without) * joint.sum(axis=-1, keepdims=True)
        if np.allclose(if_independent.astype(float), joint.astype(float), rtol=1e-13, atol=0):
            joint = without.squeeze(parents.index(parent))
            parents.remove(parent)
    return parents, _rows(joint)


def _rows(joint: np.ndarray) -> np.ndarray:
    # Any row will do for parents' states that never occur together.
    filled = np.where(joint.any(axis=-1, keepdims=True), joint, joint + 1)
    return filled / filled.sum(axis=-1, keepdims=True)
