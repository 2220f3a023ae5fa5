"""How well a variable's parents account for it in complete rows of codes."""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from bayeswork.core.labels import Labels
from bayeswork.inference.execution import flat_position
from bayeswork.learning.dataset import Coded
from bayeswork.learning.hill_climbing import Parents

ScoreName: TypeAlias = Literal["blend", "bic", "aic", "bdeu", "k2"]
Sizes: TypeAlias = np.ndarray | float

SCORES = Labels(["blend", "bic", "aic", "bdeu", "k2"], "a score")
_BDEU_SIZE = 10
_USUAL_NEIGHBOURS = 2
_LEAST_EDGE_COST = 1.5
_ENOUGH = 0.8  # with this share of a column observed, a score's own penalty keeps chance edges out
_ENTRIES_PER_CASE = 10
_SMALL_TABLE, _LARGE_TABLE = 1000, 1_000_000
_SMALL_PRODUCT = 3000  # entries for each variable, beyond which counting them one by one is quicker
_MOST_MARKS = 50_000_000
_EXACT_IN_FLOAT32 = 2**24


class TableScore:
    """A family's score from its table of counts. No family may have a table far larger than the data.

    "blend" is the log-likelihood less half of each of three penalties: that of Silander's quotient normalised
    maximum likelihood (qNML), the number of parameters, and the number of them that some case bears on. So a table
    with many empty cells costs less than under BIC. Each edge also pays for being one of many candidates.

    Where only a share of a column was `observed` and the rest drawn, chance patterns look stronger than they are,
    so that column's parameters cost more in proportion.
    """

    def __init__(self, name: str, rows: Coded, sizes: Sequence[int], observed: np.ndarray):
        self._name, self._rows, self._sizes = name, rows, sizes
        self._n_cases = rows.n_cases
        self._weights = rows.row_weights.astype(np.float32 if self._n_cases < _EXACT_IN_FLOAT32 else float)
        self._log_n = math.log(max(self._n_cases, 2))
        self._most_entries = min(max(_ENTRIES_PER_CASE * self._n_cases, _SMALL_TABLE), _LARGE_TABLE)
        self._widths = np.array(sizes)
        self._starts = np.cumsum(self._widths) - self._widths
        self._width_by_state = np.repeat(self._widths, self._widths)
        self._mean_width = sum(sizes) / len(sizes)
        self._charged = 1 + (self._widths - 1) * np.maximum(1, _ENOUGH / observed)
        self._any_drawn = bool((observed < _ENOUGH).any())
        self._edge_cost = max(_LEAST_EDGE_COST, math.log(len(sizes) / _USUAL_NEIGHBOURS)) if name == "blend" else 0
        self._penalty, self._penalties = cache(self._table_cost), cache(self._table_costs)

    def of(self, child: int, parents: Parents) -> float:
        n_rows, size = math.prod(self._sizes[parent] for parent in parents), self._sizes[child]
        if n_rows * size > max(self._most_entries, size):
            return -np.inf
        cells = flat_position([*sorted(parents), child], self._sizes, self._rows.columns)
        counts = np.bincount(cells, self._rows.weights, n_rows * size).reshape(n_rows, size)
        value = self._fit(counts, n_rows).sum() - self._penalty(n_rows, size) - self._edge_cost * len(parents)
        return float(value - self._surcharge(child, parents, n_rows, 1))

    def with_each(self, child: int, parents: Parents) -> np.ndarray:
        n_rows, size = math.prod(self._sizes[parent] for parent in parents), self._sizes[child]
        n_cells, n_states = n_rows * size, self._starts[-1] + self._sizes[-1]
        if len(self._weights) * n_states > _MOST_MARKS or n_cells * self._mean_width > _SMALL_PRODUCT:
            return self._one_by_one(child, parents, n_rows)
        cells = flat_position([*sorted(parents), child], self._sizes, self._rows.columns)
        # One product counts the family against every state of every variable.
        pointers = np.arange(len(cells) + 1, dtype=np.int32)
        members = sparse.csc_array((self._weights, cells.astype(np.int32), pointers), (n_cells, len(cells)))
        counts = (members @ self._marks).astype(float).reshape(n_rows, size, n_states)
        fits = np.add.reduceat(self._fit(counts, n_rows * self._width_by_state).sum(axis=0), self._starts)
        values = fits - self._penalties(n_rows, size) - self._edge_cost * (len(parents) + 1)
        return values - self._surcharge(child, parents, n_rows * self._widths, self._charged)

    def _one_by_one(self, child: int, parents: Parents, n_rows: int) -> np.ndarray:
        """For large tables: only the parents for which a perfect fit could pay are counted."""
        values = np.full(len(self._sizes), -np.inf)
        for other in np.flatnonzero(-self._penalties(n_rows, self._sizes[child]) > self.of(child, parents)).tolist():
            if other != child:
                values[other] = self.of(child, parents | {other})
        return values

    @cached_property
    def _marks(self) -> np.ndarray:
        """For each row, a 1 at each variable's state, with the states of all the variables side by side."""
        marks = np.zeros((len(self._rows.columns[0]), self._widths.sum()), self._weights.dtype)
        for variable, codes in self._rows.columns.items():
            marks[np.arange(len(codes)), self._starts[variable] + codes] = 1
        return marks

    def _fit(self, counts: np.ndarray, n_rows: Sizes) -> np.ndarray:
        """The log-likelihood, or marginal likelihood, of each row of a table. The child's axis is the second."""
        totals, size = counts.sum(axis=1), counts.shape[1]
        if self._name in ("bdeu", "k2"):
            prior = _BDEU_SIZE / (n_rows * size) if self._name == "bdeu" else 1
            return _log_rising(prior, counts).sum(axis=1) - _log_rising(prior * size, totals)
        if self._name == "blend":
            return _less_occupied(counts).sum(axis=1) - _less_occupied(totals)
        return _n_log_n(counts).sum(axis=1) - _n_log_n(totals)

    def _table_cost(self, n_rows: Sizes, size: int) -> Sizes:
        """What the score charges for a table of so many rows and columns."""
        if self._name == "blend":
            qnml = _regret(n_rows * size, self._n_cases) - _regret(n_rows, self._n_cases)
            return (qnml + n_rows * (size - 1)) / 2
        if self._name == "bic":
            return n_rows * (size - 1) * self._log_n / 2
        if self._name == "aic":
            return n_rows * (size - 1)
        return 0

    def _table_costs(self, n_rows: int, size: int) -> np.ndarray:
        """The same with each variable as one more parent."""
        fitting = n_rows * self._widths * size <= self._most_entries
        return np.where(fitting, self._table_cost(n_rows * self._widths, size), np.inf)

    def _surcharge(self, child: int, parents: Parents, n_rows: Sizes, newcomer: Sizes) -> Sizes:
        """What drawn cells add to a table's cost. `newcomer` is the charged size of a parent that is on trial."""
        if not self._any_drawn:
            return 0
        charged = newcomer * self._charged[sorted(parents)].prod() * (self._charged[child] - 1)
        return (charged - n_rows * (self._sizes[child] - 1)) * self._log_n / 2


def _n_log_n(counts: np.ndarray) -> np.ndarray:
    return counts * np.log(counts + 1e-300)  # several times as fast as scipy's xlogy


def _less_occupied(counts: np.ndarray) -> np.ndarray:
    return _n_log_n(counts) - np.minimum(counts, 1) / 2


def _log_rising(prior: Sizes, counts: np.ndarray) -> np.ndarray:
    return gammaln(prior + counts) - gammaln(prior)


def _regret(n_cells: Sizes, n_cases: float) -> Sizes:
    """The log of how many ways so many cells can fit so many cases, by Szpankowski and Weinberger's formula."""
    ratio = n_cells / n_cases
    root = 0.5 + 0.5 * (1 + 4 / ratio) ** 0.5
    return n_cases * (np.log(ratio) + (ratio + 2) * np.log(root) - 1 / root) - 0.5 * np.log(root + 2 / ratio)
