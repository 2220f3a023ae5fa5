"""Variable elimination over the unrolled steps of a series, for an interface too wide for forward-backward.

Each unobserved cell of the series is a variable, so the cost follows the missing values. The work is done in
logarithms, in which no length underflows.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import TooLargeError
from bayeswork.inference.elimination import Factor, Plan, Scope
from bayeswork.inference.execution import Execution
from bayeswork.inference.semirings import LOGS, logarithm, normalise_rows
from bayeswork.temporal.emissions import GaussianEmissions
from bayeswork.temporal.equations import Families
from bayeswork.temporal.series import Sequences, split_rows
from bayeswork.temporal.slices import Slices

_FACTOR_BYTES = 3000  # of the Python objects for one factor and its step in a plan
_N_TRIAL_ROWS = 40  # planned first, to refuse a hopeless series quickly: more catch more, and delay every answer
_MAX_MESSAGE = 256  # entries in a filter's message: more shorten the past that it carries, and are slower to use
_N_CACHED_PLANS = 256  # more spare a filter some planning, and hold more memory


class _CellFactor(NamedTuple):
    """A factor over cells, in logs. Variable v in row r is cell r × n + v. A cell's own CPT has it as `child`."""

    cells: Scope
    logs: np.ndarray
    child: int | None = None


class _Placement(NamedTuple):
    """The `rows` in which the same members of a family are `missing`."""

    rows: np.ndarray
    missing: Scope
    axes: list[int]  # of a table with a first axis over rows: that one, the observed members, and then the missing
    codes: list[np.ndarray]  # of the observed members

    def locate(self, table: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """Return a view of a table for each row, or of one for all, and the index of the entries that the rows use."""
        return table.transpose(self.axes), (self.rows % len(table), *self.codes)


class UnrolledSeries:
    """A series as one network, whose factors are its CPTs and densities reduced by each row's evidence.

    `targets` and `maximise` are as for `Interface`.
    """

    def __init__(
        self, slices: Slices, sequences: Sequences, memory_limit: float, targets: Scope = (), maximise: bool = False
    ):
        self.slices, self.sequences, self.memory_limit, self.maximise = slices, sequences, memory_limit, maximise
        n, self._n_rows = slices.n, len(sequences.labels)
        self._check_memory(_FACTOR_BYTES * self._n_rows)
        relevant = slices.ancestors([*sequences.mark_observed(), *targets])
        numbers = relevant.intersection(slices.numeric)
        self._variables = (set(range(n)) if maximise else relevant).difference(slices.numeric)
        self._codes = np.full((2 * n, self._n_rows), MISSING)
        for variable, codes in sequences.columns.items():
            self._codes[variable] = codes
        self._codes[n:] = np.roll(self._codes[:n], 1, axis=1)
        self._codes[n:, sequences.starts] = 0  # nothing in a first row depends on these
        self._check_memory(_FACTOR_BYTES * (self._n_rows + (self._codes[list(self._variables)] == MISSING).sum()))
        known = {member: codes for member, codes in enumerate(self._codes) if (codes != MISSING).all()}
        self.gaussians = GaussianEmissions(slices, sequences, numbers, known) if numbers else None
        # The posterior of a number follows from that of its hidden parents.
        self._parents = self.gaussians.hidden if self.gaussians else ()
        self._targets = self._parents if numbers.intersection(targets) else targets
        later = np.delete(np.arange(self._n_rows), sequences.starts)
        self._cpt_placements = [
            (is_later, variable, placement)
            for is_later, (model, rows) in enumerate([(slices.initial, sequences.starts), (slices.two_slice, later)])
            for variable in filter(self._variables.__contains__, model.order)
            for placement in self._place(model.families[variable], rows)
        ]
        self._get_plan = lru_cache(_N_CACHED_PLANS)(self._make_plan)
        self.load((slices.initial.cpts, slices.two_slice.cpts), slices.families)

    def _check_memory(self, n_bytes: float) -> None:
        if n_bytes > self.memory_limit:
            raise self._make_size_error()

    def _make_size_error(self) -> TooLargeError:
        columns = self.sequences.columns
        wide = [v for v in self.slices.interface if v not in columns or (columns[v] == MISSING).any()]
        return TooLargeError(
            f"This needs more than the network's memory_limit of {self.memory_limit / 1e6:,.4g} MB. For "
            f"{self._n_rows:,} steps, too many joint states link one step to the next: those of "
            f'{self.slices.format_names(wide) or "nothing"}. Use fewer steps, or filter with method="particle"'
        )

    def _place(self, family: Scope, rows: np.ndarray | None = None) -> list[_Placement]:
        """Divide the rows, by default all, by which members of a family they leave missing."""
        rows, placements = np.arange(self._n_rows) if rows is None else rows, []
        codes = self._codes[list(family)][:, rows]
        for group in split_rows([0 * rows, *(codes == MISSING)]):
            seen = [axis for axis in range(len(family)) if codes[axis, group[0]] != MISSING]
            missing = tuple(sorted(member for axis, member in enumerate(family) if axis not in seen))
            axes = [0, *(axis + 1 for axis in [*seen, *map(family.index, missing)])]
            placements.append(_Placement(rows[group], missing, axes, [codes[axis, group] for axis in seen]))
        return placements

    def _list_cells(self, members: Scope, rows: np.ndarray) -> list[Scope]:
        n = self.slices.n
        offsets = np.array([member if member < n else member - 2 * n for member in members], int)
        return list(map(tuple, (n * rows[:, None] + offsets).tolist()))

    def _get_shape(self, members: Iterable[int]) -> Scope:
        """Return the numbers of states of some members of a slice, or of some cells."""
        return tuple(self.slices.two_slice.sizes[member % self.slices.n] for member in members)

    def load(self, cpts: Sequence[Sequence[np.ndarray]], families: tuple[Families, Families]) -> None:
        """Build each row's factors, parents first, from the parameters of the initial slice and of later ones."""
        self._factors: list[list[_CellFactor]] = [[] for _ in range(self._n_rows)]
        # Likelihoods over the same cells are added up, which shortens the plan. Each posterior that is wanted has one.
        likelihoods: list[dict[Scope, np.ndarray]] = [{} for _ in range(self._n_rows)]
        terms = []
        for is_later, variable, placement in self._cpt_placements:
            model, cpt = self.slices.two_slice if is_later else self.slices.initial, cpts[is_later][variable]
            has_underflowed = variable in model.log_cpts and cpt is model.cpts[variable]
            terms.append((variable, placement, (model.log_cpts[variable] if has_underflowed else logarithm(cpt))[None]))
        terms += [(-1, place, np.zeros((1, *self._get_shape(self._targets)))) for place in self._place(self._targets)]
        if self.gaussians:
            densities = self.gaussians.compute_log_densities(families).T.reshape(-1, *self._get_shape(self._parents))
            terms += [(-1, placement, densities) for placement in self._place(self._parents)]
        for variable, placement, table in terms:
            view, index = placement.locate(table)
            scopes = self._list_cells(placement.missing, placement.rows)
            for row, cells, logs in zip(placement.rows.tolist(), scopes, view[index], strict=True):
                if variable in placement.missing:
                    self._factors[row].append(_CellFactor(cells, logs, row * self.slices.n + variable))
                else:
                    likelihoods[row][cells] = likelihoods[row].get(cells, 0) + logs
        for factors, own in zip(self._factors, likelihoods, strict=True):
            factors += map(_CellFactor, own, own.values())

    def _make_plan(self, scopes: tuple[Scope, ...], sizes: Scope, keep: Scope) -> Plan:
        factors = [Factor(scope, np.empty(0)) for scope in scopes]
        variables = tuple(range(len(sizes)))
        # A greedy order can miss what the order of time finds, as across a long gap.
        for order in ((), tuple(variable for variable in variables if variable not in keep)):
            with suppress(TooLargeError):
                plan = Plan(factors, sizes, keep, maximised=variables if self.maximise else (), order=order)
                if plan.memory + plan.product_memory <= self.memory_limit:
                    return plan
        raise self._make_size_error()

    def _plan(self, factors: list[_CellFactor], keep: Scope = ()) -> tuple[Plan, list[int]]:
        """Return a plan, and the cell that each of its variables stands for. Steps that are alike share a plan."""
        numbers: dict[int, int] = defaultdict(count().__next__)
        scopes = tuple(tuple(map(numbers.__getitem__, factor.cells)) for factor in factors)
        return self._get_plan(scopes, self._get_shape(numbers), tuple(map(numbers.__getitem__, keep))), list(numbers)

    def _eliminate(self, factors: list[_CellFactor], keep: Scope = ()) -> Execution:
        leaves = dict(enumerate(factor.logs for factor in factors))
        return Execution(self._plan(factors, keep)[0], [1.0] * len(factors), LOGS, leaves)

    def _list_factors(self, n_rows: int, prune: bool = True) -> list[_CellFactor]:
        factors = list(chain.from_iterable(self._factors[:n_rows]))
        return _prune_barren(factors) if prune else factors

    def _eliminate_all(self, prune: bool) -> tuple[list[_CellFactor], Execution]:
        """Eliminate every cell, and refuse impossible evidence."""
        self._plan(self._list_factors(_N_TRIAL_ROWS, prune))
        factors = self._list_factors(self._n_rows, prune)
        execution = self._eliminate(factors)
        if not execution.is_possible:
            raise self.sequences.make_impossible_error(self.slices, self._find_impossible_row())
        return factors, execution

    def _find_impossible_row(self) -> int:
        def is_impossible(row: int) -> bool:
            return not self._eliminate(self._list_factors(row + 1)).is_possible

        return bisect_left(range(self._n_rows), True, key=is_impossible)

    def _compute_beliefs(self, prune: bool) -> tuple[dict[Scope, np.ndarray], float]:
        """Return the posterior over the cells of each factor, and the log-likelihood."""
        factors, execution = self._eliminate_all(prune)
        slots = {factor.cells: slot for slot, factor in enumerate(factors)}
        beliefs = execution.beliefs([(slot, execution.plan.scopes[slot]) for slot in slots.values()])
        return dict(zip(slots, beliefs, strict=True)), float(execution.log_total)

    def _list_missing_cells(self, members: Scope) -> list[Scope]:
        """Return, for each row, the cells of those members that it leaves missing."""
        by_row: dict[int, Scope] = {}
        for rows, missing, _, _ in self._place(members):
            by_row.update(zip(rows.tolist(), self._list_cells(missing, rows), strict=True))
        return [by_row[row] for row in range(self._n_rows)]

    def _tabulate(self, members: Scope, posteriors: list[np.ndarray]) -> np.ndarray:
        """Return the members' posterior, of shape (n_joint_states, n_rows), from each row's over its missing ones."""
        self._check_memory(16 * self._n_rows * math.prod(self._get_shape(members)))
        table = np.zeros((self._n_rows, *self._get_shape(members)))
        for placement in self._place(members):
            view, index = placement.locate(table)
            view[index] = [posteriors[row] for row in placement.rows]
        return normalise_rows(table.reshape(self._n_rows, -1)).T

    def log_likelihood(self) -> float:
        return float(self._eliminate_all(prune=True)[1].log_total)

    def smooth(self) -> np.ndarray:
        """Return the posterior of the targets, or of a number's hidden parents: shape (n_joint_states, n_rows)."""
        beliefs, _ = self._compute_beliefs(prune=True)
        return self._tabulate(self._targets, [beliefs[cells] for cells in self._list_missing_cells(self._targets)])

    def filter(self) -> np.ndarray:
        """Return the same given the rows so far, by eliminating each row with what is left of those before it."""
        n, wanted = self.slices.n, self._list_missing_cells(self._targets)
        self._plan(self._list_factors(_N_TRIAL_ROWS))
        posteriors, starts, past = [], set(self.sequences.starts.tolist()), list[_CellFactor]()
        crossing = {*self.slices.interface, *(parent - n for parent in self._parents if parent >= n)}
        for row, own in enumerate(self._factors):
            factors = own if row in starts else past + own
            execution = self._eliminate(_prune_barren(factors), wanted[row])
            if not execution.is_possible:
                raise self.sequences.make_impossible_error(self.slices, row)
            posteriors.append(execution.posterior())
            interface = {row * n + variable for variable in crossing}
            past = self._sum_out_past(factors, interface, max(_MAX_MESSAGE, *execution.plan.factor_sizes))
        return self._tabulate(self._targets, posteriors)

    def _sum_out_past(self, factors: list[_CellFactor], interface: set[int], max_size: int) -> list[_CellFactor]:
        """Reduce each connected set of factors to a message over its `interface` cells, unless that is too large."""
        components, parts, result = DisjointSet(chain.from_iterable(f.cells for f in factors)), defaultdict(list), []
        for factor in factors:
            for cell in factor.cells[1:]:
                components.merge(factor.cells[0], cell)
        for factor in factors:
            if factor.cells:
                parts[components[factor.cells[0]]].append(factor)
        for root, part in parts.items():
            keep = tuple(sorted(interface & components.subset(root)))
            if math.prod(self._get_shape(keep)) > max_size:
                result += part
            elif keep:
                execution = self._eliminate(part, keep)
                result.append(_CellFactor(keep, execution.values[-1] - execution.total))
        return result

    def find_most_likely(self) -> CodedColumns:
        """Return the codes of every discrete variable on the most probable path."""
        factors, execution = self._eliminate_all(prune=False)
        cells, codes = self._plan(factors)[1], self._codes[: self.slices.n].T.copy()
        for variable, code in execution.trace_back().items():
            codes.flat[cells[variable]] = code
        return dict(enumerate(codes.T.clip(0)))

    def add_counts(self, counts: Sequence[Sequence[np.ndarray]]) -> tuple[np.ndarray, float]:
        """Add the expected counts to those of the initial slice and of later ones.

        Return each row's posterior over the numbers' hidden parents, and the log-likelihood.
        """
        beliefs, log_likelihood = self._compute_beliefs(prune=False)
        for is_later, variable, placement in self._cpt_placements:
            view, index = placement.locate(counts[is_later][variable][None])
            np.add.at(view, index, np.array([beliefs[c] for c in self._list_cells(placement.missing, placement.rows)]))
        posteriors = [beliefs[cells] for cells in self._list_missing_cells(self._parents)]
        return self._tabulate(self._parents, posteriors), log_likelihood


def _prune_barren(factors: list[_CellFactor]) -> list[_CellFactor]:
    """Drop the CPTs of cells on which no other factor depends, since they sum to 1."""
    needed, kept = set[int | None]([None]), []
    for factor in reversed(factors):
        if factor.child in needed:
            kept.append(factor)
            needed.update(factor.cells)
    return kept[::-1]
