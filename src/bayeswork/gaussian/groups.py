"""Connected groups of Gaussian variables, which are jointly normal given their discrete parents."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Flag, auto
from typing import NamedTuple

import numpy as np

from bayeswork.core.codes import CodedColumns
from bayeswork.gaussian.arc_reversal import Equations, PatternBatch, ReversedEquations, batch_patterns, compute_sds
from bayeswork.gaussian.model import GaussianModel
from bayeswork.network.model import find_reachable

_MAX_CACHED = 32  # sets of groups: more spare building them again for another query, and each holds its slopes


class Need(Flag):
    """The parts of a `Conditional` that a caller needs, so that the others are not computed."""

    NOTHING = 0
    MOMENTS = auto()
    ROOTS = auto()
    DENSITIES = auto()


class Conditional(NamedTuple):
    """A group's distribution in each row, given the observed numbers and a state of each discrete parent."""

    means: np.ndarray  # (rows, members)
    sds: np.ndarray
    log_densities: np.ndarray  # of the observed numbers, or -inf where they are impossible
    n_exact: np.ndarray  # how many of those have no noise, and so a probability in place of a density
    roots: list[tuple[PatternBatch, np.ndarray]]  # of the missing numbers' covariance, for each pattern


class Group:
    """Numeric `members`, with all their numeric ancestors among them, and their discrete `parents`.

    Methods take `values` with a column for each member, and the `codes` of the parents with none missing.
    """

    def __init__(self, model: GaussianModel, members: Iterable[int]):
        self.members = sorted(members)
        self.columns = {variable: column for column, variable in enumerate(self.members)}
        self.parents = tuple(sorted({parent for v in self.members for parent in model.discrete_parents[v]}))
        self._cpds, self._discrete_parents = model.cpds, model.discrete_parents
        self._slope_columns = {v: [self.columns[parent] for parent in model.numeric_parents[v]] for v in self.members}
        self._by = {p for v in self.members for p in model.discrete_parents[v][: model.cpds[v].n_by]}
        # A shift is part of the intercept if its parent splits the rows anyway, and otherwise an input of its own.
        self._shifted = [v for v in self.members if not self._by.issuperset(model.discrete_parents[v])]
        self._varying = [v for v in self.members if not self._by.isdisjoint(model.discrete_parents[v])]
        order = np.array([self.columns[variable] for variable in model.graph.order if variable in self.columns])
        n, shifted = len(self.members), [self.columns[variable] for variable in self._shifted]
        self._equations = Equations(np.zeros(n), np.zeros((n, n)), np.zeros(n), order, shifted)
        for variable in self.members:
            self._fill_equation(self._equations, variable, 0)

    def _fill_equation(self, equations: Equations, variable: int, rows: np.ndarray | int) -> None:
        cpd, column = self._cpds[variable], self.columns[variable]
        equations.intercepts[..., column], equations.sds[..., column] = cpd.coefficients[rows, 0], cpd.sds[rows]
        equations.slopes[..., column, self._slope_columns[variable]] = cpd.coefficients[rows, 1:]

    def stack_codes(self, variable: int, codes: CodedColumns, n_rows: int) -> np.ndarray:
        """Return the codes of a member's discrete parents, with shape (rows, parents)."""
        parents = self._discrete_parents[variable]
        return np.array([codes[parent] for parent in parents], np.intp).reshape(len(parents), n_rows).T

    def reverse(self, values: np.ndarray, codes: CodedColumns) -> Iterator[tuple[PatternBatch, ReversedEquations]]:
        """Reverse the arcs, once for all the rows that have the same missing values and the same states of `by`."""
        if self._shifted:
            shifts = [self._cpds[v].sum_shifts(self.stack_codes(v, codes, len(values))) for v in self._shifted]
            values = np.column_stack([values, *shifts])
        values = np.ascontiguousarray(values)
        for batch in batch_patterns(values, self._equations.order, [codes[parent] for parent in sorted(self._by)]):
            equations, n_patterns = self._equations, len(batch.rows)
            if self._varying:
                intercepts, slopes, sds = (np.repeat([part], n_patterns, axis=0) for part in equations[:3])
                equations = equations._replace(intercepts=intercepts, slopes=slopes, sds=sds)
                first_codes = {parent: codes[parent][batch.rows[:, 0]] for parent in self.parents}
                for variable in self._varying:
                    cpd, stacked = self._cpds[variable], self.stack_codes(variable, first_codes, n_patterns)
                    self._fill_equation(equations, variable, cpd.find_rows(stacked))
                    if variable not in self._shifted:
                        equations.intercepts[:, self.columns[variable]] += cpd.sum_shifts(stacked)
            yield batch, ReversedEquations(equations, values, batch)

    def condition(self, values: np.ndarray, codes: CodedColumns, needs: Need) -> Conditional:
        """Condition each row, as far as is needed. Without densities, that of every possible row is given as 1."""
        means, sds = (values.copy(), np.zeros(values.shape)) if Need.MOMENTS in needs else (values, values)
        result = Conditional(means, sds, np.zeros(len(values)), np.zeros(len(values), int), [])
        for batch, equations in self.reverse(values, codes):
            if Need.MOMENTS in needs:
                cells = batch.rows[..., None], batch.hidden[:, None]
                means[cells], roots = equations.solve_posterior()
                sds[cells] = compute_sds(roots)[:, None]
                if Need.ROOTS in needs:
                    result.roots.append((batch, roots))
            if Need.DENSITIES in needs:
                result.log_densities[batch.rows] = equations.compute_log_densities()
                result.n_exact[batch.rows] = equations.count_exact()
            else:
                result.log_densities[batch.rows[equations.find_contradictions()]] = -np.inf
        return result

    def draw(self, values: np.ndarray, codes: CodedColumns, rng: np.random.Generator) -> np.ndarray:
        """Return the values, with those that are missing drawn from each row's posterior."""
        drawn, noise = values.copy(), rng.standard_normal(values.shape)
        for batch, equations in self.reverse(values, codes):
            cells = batch.rows[..., None], batch.hidden[:, None]
            means, roots = equations.solve_posterior()
            drawn[cells] = means + noise[cells] @ roots.swapaxes(1, 2)
        return drawn


def find_groups(model: GaussianModel, variables: Iterable[int]) -> Sequence[Group]:
    """Return the groups of these numeric variables and their numeric ancestors. Any others sum out.

    All the variables that no discrete one affects are one group, since they are conditioned only once.
    """
    key = frozenset(variables)
    if (groups := model.cache.get(key)) is not None:
        return groups
    remaining = find_reachable(model.numeric_parents, key)  # type: ignore[arg-type]
    neighbours = {variable: list(model.numeric_parents[variable]) for variable in remaining}
    for variable in remaining:
        for parent in model.numeric_parents[variable]:
            neighbours[parent].append(variable)
    groups = []
    for variable in sorted(remaining):
        if model.discrete_parents[variable] and variable in remaining:
            members = find_reachable(neighbours, [variable])  # type: ignore[arg-type]
            groups.append(Group(model, members))
            remaining -= members
    if remaining:
        groups.append(Group(model, remaining))
    if len(model.cache) >= _MAX_CACHED:
        model.cache.clear()
    model.cache[key] = groups
    return groups
