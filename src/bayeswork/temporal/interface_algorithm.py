"""Reducing each step of a series, by the engine's plans, to factors over what crosses between steps.

What crosses is each variable that the next step looks back at, unless the series gives it in every row.
Steps with the same findings share their factors.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from bayeswork.core.codes import BLANK, Columns
from bayeswork.core.errors import TooLargeError
from bayeswork.core.labels import listed
from bayeswork.inference.elimination import ROW, Factor, Plan, Scope
from bayeswork.inference.execution import Run, add_by_observed, load_leaves
from bayeswork.inference.semirings import FLOATS, FRACTIONS, LOGS, Arithmetic, logarithm
from bayeswork.network.model import Model
from bayeswork.temporal.forward_backward import Lookup, batches
from bayeswork.temporal.series import Sequences, distinct_rows
from bayeswork.temporal.slices import Slices

_SMALLEST_PRODUCT = 1e-250
_COPIES = 7  # of each row's message, and of each matrix, that are held at once
_FEWEST_ROWS_IN_A_RUN = 16  # times what fits the cache, since starting a plan's steps costs more than a miss


class StepFindings(NamedTuple):
    """Codes for some rows. The `full` variables have no blanks."""

    columns: Columns
    n_rows: int
    full: frozenset[int]


class Plans(NamedTuple):
    opening: Plan
    move: Plan
    weight: Plan


class StepPart:
    """The tables of some `variables`, reduced to a factor over `keep` for each distinct row of the findings."""

    def __init__(self, model: Model, variables: Iterable[int], keep: Scope, findings: StepFindings):
        self.model, self.variables, self.keep = model, sorted(variables), keep
        members = {*keep, *(member for variable in self.variables for member in model.families[variable])}
        seen = sorted(members & findings.columns.keys())
        self._observed = findings.full & members
        self._inner = tuple(sorted(members - self._observed - set(keep)))
        self.which, self.count = np.zeros(findings.n_rows, np.intp), 1
        if seen:
            self.which, self.count = distinct_rows([findings.columns[variable] for variable in seen])
        examples = np.zeros(self.count, np.intp)
        examples[self.which] = np.arange(findings.n_rows)
        self._columns = {variable: findings.columns[variable][examples] for variable in seen}

    def plan(self, extra: Scope = (), best: bool = False) -> Plan:
        """`extra` variables are kept too. For the `best` case, the others are maximised over and not summed."""
        model = self.model
        factors = [Factor(model.families[variable], model.tables[variable]) for variable in self.variables]
        held = {member for factor in factors for member in factor.scope}
        factors += [Factor((v,), np.ones(model.sizes[v], int)) for v in self.keep if v not in held]
        weighted, last = self._columns.keys() - self._observed, self._inner if best else ()
        return Plan(factors, model.sizes, self.keep + extra, self._observed, weighted, rows=self.count, last=last)

    def _runs(self, plan: Plan, tables: Sequence[np.ndarray]) -> Iterator[tuple[slice, Run]]:
        own = [tables[variable] for variable in self.variables]
        arithmetic = _arithmetic_for(own, is_exact=tables[0].dtype == object)
        own += plan.tables[len(own) :]
        for rows in batches(self.count, max(plan.products, default=1) // _FEWEST_ROWS_IN_A_RUN + 1):
            codes = {variable: self._columns[variable][rows] for variable in self._observed}
            weights = {v: _allowed(self._columns[v][rows], self.model.sizes[v]) for v in plan.weighted}
            leaves = load_leaves(plan, codes, weights, rows.stop - rows.start, own)
            leaves[-1] = leaves[-1].astype(int)  # the factor of ones, which as floats would spoil Fractions
            yield rows, Run(plan, [leaf.astype(tables[0].dtype, copy=False) for leaf in leaves], arithmetic)

    def reduced(self, plan: Plan, tables: Sequence[np.ndarray]) -> np.ndarray:
        """A row for each combination of the kept variables' states, and a column for each distinct finding.

        It holds logarithms, unless the tables are in Fractions.
        """
        pieces = [_result(run) for _, run in self._runs(plan, tables)]
        return np.concatenate(pieces, axis=-1).reshape(-1, self.count)

    def add_counts(
        self, plan: Plan, tables: Sequence[np.ndarray], expected: np.ndarray, counts: list[np.ndarray]
    ) -> None:
        """Share out how often each entry of the reduced factor is `expected` among the entries of its tables."""
        expected = expected.reshape(*(self.model.sizes[variable] for variable in self.keep), self.count)
        for rows, run in self._runs(plan, tables):
            shares = logarithm(expected[..., rows]) - np.nan_to_num(_result(run), neginf=0)
            gradients = run.gradients(range(len(self.variables)), shares)
            codes = {variable: self._columns[variable][rows] for variable in self._observed}
            for slot, variable in enumerate(self.variables):
                belief = run.arithmetic.decode(run.arithmetic.times(run.values[slot], gradients[slot]))
                if ROW in plan.scopes[slot]:
                    add_by_observed(counts[variable], self.model.families[variable], codes, belief)
                else:
                    counts[variable] += belief


def _arithmetic_for(tables: list[np.ndarray], is_exact: bool) -> Arithmetic:
    """Floats, if no product of an entry from each table can underflow."""
    if is_exact:
        return FRACTIONS
    smallest = math.prod(float(table.min(where=table > 0, initial=1)) for table in tables)
    return FLOATS if smallest > _SMALLEST_PRODUCT else LOGS


def _result(run: Run) -> np.ndarray:
    return logarithm(run.values[-1]) if run.arithmetic is FLOATS else run.values[-1]


def _allowed(codes: np.ndarray, size: int) -> np.ndarray:
    return ((codes == np.arange(size)[:, None]) | (codes == BLANK)).astype(int)


class Crossing:
    """A series as three parts: the `opening` step, each later step's `move` from the one before, and its `weight`.

    `variables` are those that cross, which have `size` states together. The `kept` ones always cross, and the
    `targets` either cross or lie within the weight. What leads to no finding or target is left out, except for the
    `best` path, in which every variable is maximised over.
    """

    def __init__(self, slices: Slices, sequences: Sequences, targets: Scope = (), kept: Scope = (), best: bool = False):
        self.slices, self.sequences, self.best = slices, sequences, best
        later, n, n_rows = slices.later, slices.n, len(sequences.labels)
        columns = {v: codes for v, codes in sequences.columns.items() if codes.max() > BLANK}
        full = {variable for variable, codes in columns.items() if codes.min() > BLANK} - {*targets, *kept}
        needed = set(range(n)) if best else slices.ancestors([*columns, *targets, *kept])
        carried = set(slices.carried_to(needed)) - full
        moving = _tied_to({n + variable for variable in carried}, full | carried | set(kept), needed, slices.later)
        self.variables = tuple(sorted({*carried, *kept, *(moving & set(targets))}))
        self.size = later.size(self.variables)
        first = StepFindings(
            {v: codes[sequences.starts] for v, codes in columns.items()}, len(sequences.starts), frozenset(full)
        )
        self.opening = StepPart(slices.opening, needed, self.variables, first)

        # A sequence's first row gets the last of another as its row before. Nothing reads the factors for it.
        columns |= {n + variable: np.roll(columns[variable], 1) for variable in full.intersection(slices.carried)}
        known = frozenset(full | {variable for variable in columns if variable >= n})
        inner = moving - set(self.variables)
        in_move = {variable: codes for variable, codes in columns.items() if variable in known or variable in inner}
        both = (*(n + variable for variable in self.variables), *self.variables)
        self.move = StepPart(later, moving, both, StepFindings(in_move, n_rows, known))
        self.weight = StepPart(later, needed - moving, self.variables, StepFindings(columns, n_rows, known))

    def plans(self, memory_limit: float) -> Plans:
        """The plans of the opening, the move and the weight, if they and a pass along the series fit in memory."""
        needed = 8 * _COPIES * self.size * (self.size * self.move.count + len(self.sequences.labels))
        self.check_memory(needed, memory_limit)
        plans = Plans(*(part.plan(best=self.best) for part in (self.opening, self.move, self.weight)))
        self.check_memory(max(plan.memory + plan.joined_memory for plan in plans), memory_limit)
        return plans

    def check_memory(self, needed: float, limit: float) -> None:
        check_crossing(self.slices, self.variables, needed, limit)

    def factors(
        self, plans: Plans, opening: Sequence[np.ndarray], later: Sequence[np.ndarray]
    ) -> tuple[Lookup, Lookup]:
        """The matrix into each row, and its vector, under these tables."""
        moves = self.move.reduced(plans.move, later).reshape(self.size, self.size, -1)
        weights = self.by_row(self.opening.reduced(plans.opening, opening), self.weight.reduced(plans.weight, later))
        return Lookup(moves, self.move.which), weights

    def by_row(self, openings: np.ndarray, weights: np.ndarray) -> Lookup:
        """The opening's factor for each first row, and the weight's for the others."""
        which = self.weight.which + self.opening.count
        which[self.sequences.starts] = self.opening.which
        return Lookup(np.concatenate([openings, weights], axis=-1), which)


def check_crossing(slices: Slices, variables: Scope, needed: float, limit: float) -> None:
    """Refuse work that needs more bytes than the limit, and say what crosses between steps."""
    if needed > limit:
        names = listed(slices.nodes[variable].name for variable in variables) or "nothing"
        raise TooLargeError(
            f"This needs {Decimal(needed) / 10**6:,.4g} MB, and the network's memory_limit is {limit / 1e6:,.4g} MB. "
            f"{Decimal(slices.later.size(variables)):,.7g} states cross between steps: those of {names}"
        )


def _tied_to(earlier: set[int], barriers: set[int], needed: set[int], model: Model) -> set[int]:
    """The needed variables whose tables hold an `earlier` one, or share with such a table what is no barrier."""
    tied, reached, waiting = set[int](), set(earlier), list(earlier)
    for member in waiting:
        for variable in needed.intersection([member, *model.children[member]]) - tied:
            tied.add(variable)
            fresh = needed.intersection(model.families[variable]) - barriers - reached
            reached |= fresh
            waiting += fresh
    return tied
