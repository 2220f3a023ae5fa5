"""From a table as it was typed to a checked array."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from bayeswork.model.errors import ModelError, TooLargeError, UnknownNameError
from bayeswork.model.labels import Labels
from bayeswork.model.nodes import Node
from bayeswork.model.numbers import as_number

ROW_TOLERANCE = 0.001
MOST_ENTRIES = 50_000_000
MOST_PARENTS = 40


def check_table_size(name: object, shape: Sequence[int]) -> None:
    """Refuse a table that is too large to hold, before it is built."""
    if len(shape) - 1 > MOST_PARENTS:
        raise TooLargeError(f"The table of {name} has {len(shape) - 1} parents; the limit is {MOST_PARENTS}")
    if math.prod(shape) > MOST_ENTRIES:
        raise TooLargeError(
            f"The table of {name} has {len(shape) - 1} parents and {math.prod(shape):,} entries; "
            f"the limit is {MOST_ENTRIES:,} entries"
        )


def typed_entries(node: Node, states: Sequence[Labels]) -> np.ndarray:
    """The node's entries, not yet rescaled. `states` has each parent's states, then the node's own."""
    shape = tuple(len(axis.labels) for axis in states)
    check_table_size(node.name, shape)
    if isinstance(node.table, np.ndarray):
        if node.table.shape != shape:
            raise ModelError(f"The table of {node.name} has shape {node.table.shape}, but needs {shape}")
        if node.table.dtype.kind in "fiu":
            return np.ascontiguousarray(node.table, dtype=float)
        return np.array([as_number(entry, str(node.name)) for entry in node.table.flat]).reshape(shape)
    rows = _rows_by_position(node, states)
    positions = []
    for position in np.ndindex(shape[:-1]):
        if position not in rows:
            raise ModelError(f"The table has no row for {_row_name(node, states, position)}")
        positions.append(position)
    return np.array([rows[position] for position in positions]).reshape(shape)


def probabilities(node: Node, states: Sequence[Labels], entries: np.ndarray) -> np.ndarray:
    """The entries as floats, each row checked and rescaled to sum to 1."""
    in_range = (entries >= 0) & (entries <= 1 + ROW_TOLERANCE)
    if not in_range.all():
        position = tuple(np.argwhere(~in_range)[0])
        row = _row_name(node, states, position[:-1])
        raise ModelError(f"{row} holds {entries[position]}, which is not a probability")
    table = entries.astype(float)
    sums = table.sum(axis=-1, keepdims=True)
    off = np.abs(sums - 1) > ROW_TOLERANCE + 1e-12
    if off.any():
        position = tuple(np.argwhere(off)[0])
        raise ModelError(f"{_row_name(node, states, position[:-1])} sums to {sums[position]:.6g}, not 1")
    table /= sums
    table.flags.writeable = False
    return table


def _row_name(node: Node, states: Sequence[Labels], position: Sequence[int]) -> str:
    pairs = zip(node.parents, states, position, strict=False)
    given = ", ".join(f"{parent}={axis.labels[code]}" for parent, axis, code in pairs)
    return f"{node.name} given {given}" if given else str(node.name)


def _rows_by_position(node: Node, states: Sequence[Labels]) -> dict[tuple[int, ...], list[Any]]:
    if not node.parents:
        return {(): _row(node.table, states[-1], str(node.name))}
    if not isinstance(node.table, Mapping):
        key = tuple(axis.labels[0] for axis in states[:-1])
        example = f"{{{key if len(key) > 1 else key[0]!r}: [...], ...}}"
        raise ModelError(f"{node.name} has parents, so its table maps their states to rows: {example}")
    rows = {}
    for key, row in node.table.items():
        values = key if isinstance(key, tuple) else (key,)
        if len(values) != len(node.parents):
            raise ModelError(f"Row {key!r} of {node.name} must name a state of each of {list(node.parents)}")
        try:
            position = tuple(map(Labels.position, states, values))
        except UnknownNameError as error:
            raise ModelError(f"In the table of {node.name}, {error}") from None
        place = _row_name(node, states, position)
        if position in rows:
            raise ModelError(f"The table has two rows for {place}")
        rows[position] = _row(row, states[-1], place)
    return rows


def _row(row: Any, states: Labels, place: str) -> list[Any]:
    n_states = len(states.labels)
    if hasattr(row, "items"):
        by_position = {states.find(state): entry for state, entry in row.items()}
        if len(row) != n_states or by_position.keys() != set(range(n_states)):
            raise ModelError(f"{place} must give a probability for each of {list(states.labels)}")
        row = [by_position[position] for position in range(n_states)]
    is_list = isinstance(row, Iterable) and not isinstance(row, str | Set)
    entries = [as_number(entry, place) for entry in (row if is_list else [row])]
    if len(entries) == 1 and n_states == 2:
        first = entries[0]
        # In decimal, so that 0.7 leaves 0.3 and not 0.30000000000000004.
        entries.append(1 - first if isinstance(first, Fraction) else float(1 - Decimal(repr(first))))
    if len(entries) != n_states:
        raise ModelError(f"{place} has {len(entries)} probabilities for {n_states} states")
    return entries
