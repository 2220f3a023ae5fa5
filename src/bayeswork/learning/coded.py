"""Rows as state codes, and their tables of counts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayeswork.inference.run import flat_position
from bayeswork.model.evidence import BLANK, Columns


class Coded(NamedTuple):
    """One partition of a table. A hidden variable has no column, and without `weights` each row counts once."""

    columns: Columns
    weights: np.ndarray | None = None

    @property
    def row_weights(self) -> np.ndarray:
        if self.weights is None:
            return np.ones(len(next(iter(self.columns.values()))))
        return self.weights

    @property
    def n_cases(self) -> float:
        return float(self.row_weights.sum())

    def with_blanks(self) -> np.ndarray:
        """Whether each row has a blank."""
        return np.logical_or.reduce([codes == BLANK for codes in self.columns.values()])

    def counts(self, variables: Sequence[int], sizes: Sequence[int]) -> np.ndarray:
        """The table of counts over the variables, from the rows that have them all."""
        shape = [sizes[variable] for variable in variables]
        if not self.columns.keys() >= set(variables):
            return np.zeros(shape)
        cells, size = flat_position(variables, sizes, self.columns), math.prod(shape)
        for variable in variables:
            if self.columns[variable].min(initial=0) == BLANK:
                cells[self.columns[variable] == BLANK] = size
        return np.bincount(cells, self.weights, size + 1)[:size].reshape(shape).astype(float)

    def where(self, rows: np.ndarray) -> "Coded":
        columns = {variable: codes[rows] for variable, codes in self.columns.items()}
        return Coded(columns, None if self.weights is None else self.weights[rows])

    def reweighted(self, weights: np.ndarray) -> "Coded":
        return Coded(self.columns, weights).where(weights > 0)

    def distinct(self) -> "Coded":
        """Each different row once, in a fixed order, weighted by how often it occurs."""
        rows = np.column_stack(list(self.columns.values()))
        keys = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        return Coded(self.where(first).columns, np.bincount(groups, self.weights, len(first)).astype(float))

    def split(self, pieces: np.ndarray) -> "Coded":
        """Each row as so many rows, which share its weight."""
        rows = np.repeat(np.arange(len(pieces)), pieces)
        return Coded(self.columns, self.row_weights / pieces).where(rows)
