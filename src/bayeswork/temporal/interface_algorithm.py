"""The interface algorithm (Murphy, 2002), which reduces a dynamic Bayesian network to a hidden Markov model.

The interface variables are those with a child in the next slice, and they d-separate the past from the future. A
variable that is observed in every row is left out of the interface, since it can be treated as evidence in both
slices. Variable elimination reduces each slice to a transition matrix and an emission vector over the joint states
of the interface. Rows with the same evidence share these factors.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import ImpossibleEvidenceError, TooLargeError
from bayeswork.core.labels import format_list
from bayeswork.inference.elimination import BATCH_AXIS, Factor, Plan, Scope
from bayeswork.inference.execution import Execution, accumulate_counts, load_leaves
from bayeswork.inference.semirings import FLOATS, FRACTIONS, LOGS, Semiring, logarithm
from bayeswork.network.model import Model
from bayeswork.temporal.forward_backward import IndexedTables, iter_batches
from bayeswork.temporal.series import Sequences, factorise_rows
from bayeswork.temporal.slices import Slices

HMMFactors = tuple[IndexedTables, IndexedTables]  # the transitions and the emissions

_MIN_FLOAT_PRODUCT = 1e-250  # a lower limit risks underflow; a higher one uses the slower logarithms more often
_PEAK_COPIES = 7  # of each row's message and of each transition matrix, held in memory at once
_BATCH_MULTIPLE = 16  # of the batch that fits the cache: larger batches start fewer steps, and miss the cache more


class SliceEvidence(NamedTuple):
    """The evidence on a slice in each of `n_rows` rows. The `complete` variables have no missing values."""

    columns: CodedColumns
    n_rows: int
    complete: frozenset[int]


class Plans(NamedTuple):
    """The elimination plans of an interface's three factors."""

    initial: Plan
    transition: Plan
    emission: Plan


class SliceFactor:
    """The product of the CPTs of some `variables`, reduced to `scope` once for each distinct row of evidence.

    A distinct row is a pattern. `patterns` gives each row's, as an index below `n_patterns`.
    """

    def __init__(self, model: Model, variables: Iterable[int], scope: Scope, evidence: SliceEvidence):
        self.model, self.variables, self.scope = model, sorted(variables), scope
        members = {*scope, *(member for variable in self.variables for member in model.families[variable])}
        observed = sorted(members & evidence.columns.keys())
        self._complete = evidence.complete & members
        self._eliminated = tuple(sorted(members - self._complete - set(scope)))
        self.patterns, self.n_patterns = np.zeros(evidence.n_rows, np.intp), 1
        if observed:
            self.patterns, self.n_patterns = factorise_rows([evidence.columns[variable] for variable in observed])
        representatives = np.zeros(self.n_patterns, np.intp)
        representatives[self.patterns] = np.arange(evidence.n_rows)
        self._columns = {variable: evidence.columns[variable][representatives] for variable in observed}

    def make_plan(self, extra: Scope = (), maximise: bool = False) -> Plan:
        """Plan to sum out, or to `maximise` out, every variable but the scope and the `extra` ones."""
        model = self.model
        factors = [Factor(model.families[variable], model.cpts[variable]) for variable in self.variables]
        covered = {member for factor in factors for member in factor.scope}
        factors += [Factor((v,), np.ones(model.sizes[v], int)) for v in self.scope if v not in covered]
        weighted = self._columns.keys() - self._complete  # a missing value needs a vector of ones, not a code
        keep, maximised = self.scope + extra, self._eliminated if maximise else ()
        return Plan(factors, model.sizes, keep, self._complete, weighted, rows=self.n_patterns, maximised=maximised)

    def evaluate(self, plan: Plan, cpts: Sequence[np.ndarray]) -> np.ndarray:
        """Return the factor, of shape (n_joint_states, n_patterns): in Fractions if the CPTs are, or else in logs."""
        batches = [_read_result(execution) for _, execution in self._run_batches(plan, cpts)]
        return np.concatenate(batches, axis=-1).reshape(-1, self.n_patterns)

    def add_counts(
        self, plan: Plan, cpts: Sequence[np.ndarray], expected: np.ndarray, counts: list[np.ndarray]
    ) -> None:
        """Add to each CPT's `counts` the expected counts implied by those of the factor's entries, `expected`.

        For a CPT entry θ and a factor entry f, the count is Σ expected(f) × (θ / f) × ∂f/∂θ.
        """
        expected = expected.reshape(*(self.model.sizes[variable] for variable in self.scope), self.n_patterns)
        for batch, execution in self._run_batches(plan, cpts):
            log_ratios = logarithm(expected[..., batch]) - np.nan_to_num(_read_result(execution), neginf=0)
            gradients = execution.gradients(range(len(self.variables)), log_ratios)
            codes = {variable: self._columns[variable][batch] for variable in self._complete}
            for slot, variable in enumerate(self.variables):
                increment = execution.semiring.decode(execution.semiring.times(execution.values[slot], gradients[slot]))
                if BATCH_AXIS in plan.scopes[slot]:
                    accumulate_counts(counts[variable], self.model.families[variable], codes, increment)
                else:
                    counts[variable] += increment

    def _run_batches(self, plan: Plan, cpts: Sequence[np.ndarray]) -> Iterator[tuple[slice, Execution]]:
        tables = [cpts[variable] for variable in self.variables]
        semiring = _choose_semiring(tables, is_exact=cpts[0].dtype == object)
        tables += plan.tables[len(tables) :]
        for batch in iter_batches(self.n_patterns, max(plan.product_sizes, default=1) // _BATCH_MULTIPLE + 1):
            codes = {variable: self._columns[variable][batch] for variable in self._complete}
            indicators = {v: _to_indicators(self._columns[v][batch], self.model.sizes[v]) for v in plan.weighted}
            leaves = load_leaves(plan, codes, indicators, batch.stop - batch.start, tables)
            leaves[-1] = leaves[-1].astype(int)  # the factor of ones, which as floats would turn Fractions into floats
            yield batch, Execution(plan, [leaf.astype(cpts[0].dtype, copy=False) for leaf in leaves], semiring)


def _choose_semiring(cpts: list[np.ndarray], is_exact: bool) -> Semiring:
    """Choose floats over logarithms if no product of one entry from each CPT can underflow."""
    if is_exact:
        return FRACTIONS
    smallest = math.prod(float(cpt.min(where=cpt > 0, initial=1)) for cpt in cpts)
    return FLOATS if smallest > _MIN_FLOAT_PRODUCT else LOGS


def _read_result(execution: Execution) -> np.ndarray:
    return logarithm(execution.values[-1]) if execution.semiring is FLOATS else execution.values[-1]


def _to_indicators(codes: np.ndarray, n_states: int) -> np.ndarray:
    """Return evidence indicators of shape (n_states, n_rows). A missing value allows every state."""
    return ((codes == np.arange(n_states)[:, None]) | (codes == MISSING)).astype(int)


class Interface:
    """The interface for a series, and the `initial`, `transition` and `emission` factors over it.

    The interface consists of `variables`, which have `n_states` joint states.

    Parameters
    ----------
    targets : scope
        Variables whose posterior is wanted. Each either joins the interface or lies within the emission factor.
    include : scope
        Variables that must join the interface.
    maximise : bool
        Maximise over the other variables, for Viterbi. Otherwise they are summed out, and barren ones are pruned.
    """

    def __init__(
        self,
        slices: Slices,
        sequences: Sequences,
        memory_limit: float,
        targets: Scope = (),
        include: Scope = (),
        maximise: bool = False,
    ):
        self.slices, self.sequences, self.memory_limit, self.maximise = slices, sequences, memory_limit, maximise
        model, n, n_rows = slices.two_slice, slices.n, len(sequences.labels)
        columns = {v: codes for v, codes in sequences.columns.items() if codes.max() > MISSING}
        complete = {variable for variable, codes in columns.items() if codes.min() > MISSING} - {*targets, *include}
        relevant = set(range(n)) if maximise else slices.ancestors([*columns, *targets, *include])
        hidden = set(slices.lagged_parents(relevant)) - complete
        in_transition = _find_coupled({n + v for v in hidden}, complete | hidden | set(include), relevant, model)
        self.variables = tuple(sorted({*hidden, *include, *(in_transition & set(targets))}))
        self.n_states = model.size(self.variables)

        first_rows = {variable: codes[sequences.starts] for variable, codes in columns.items()}
        first_evidence = SliceEvidence(first_rows, len(sequences.starts), frozenset(complete))
        self.initial = SliceFactor(slices.initial, relevant, self.variables, first_evidence)

        # Rolling gives a sequence's first row a predecessor from another sequence, but its factors are never read.
        columns |= {n + v: np.roll(columns[v], 1) for v in complete.intersection(slices.interface)}
        known = frozenset(complete | {variable for variable in columns if variable >= n})
        eliminated = in_transition - set(self.variables)
        transition_columns = {v: codes for v, codes in columns.items() if v in known or v in eliminated}
        pair = (*(n + variable for variable in self.variables), *self.variables)
        self.transition = SliceFactor(model, in_transition, pair, SliceEvidence(transition_columns, n_rows, known))
        in_emission = relevant - in_transition
        self.emission = SliceFactor(model, in_emission, self.variables, SliceEvidence(columns, n_rows, known))

    @cached_property
    def plans(self) -> Plans:
        """The plans of the three factors, which must fit in memory, as must the forward-backward messages."""
        n_entries = self.n_states * (self.n_states * self.transition.n_patterns + len(self.sequences.labels))
        self.check_memory(8 * _PEAK_COPIES * n_entries)
        factors = (self.initial, self.transition, self.emission)
        plans = Plans(*(factor.make_plan(maximise=self.maximise) for factor in factors))
        self.check_memory(max(plan.memory + plan.product_memory for plan in plans))
        return plans

    def check_memory(self, n_bytes: float) -> None:
        check_interface_memory(self.slices, self.variables, n_bytes, self.memory_limit)

    def evaluate(self, initial_cpts: Sequence[np.ndarray], later_cpts: Sequence[np.ndarray]) -> HMMFactors:
        """Return each row's transition matrix and emission vector under these CPTs."""
        plans = self.plans
        transitions = self.transition.evaluate(plans.transition, later_cpts).reshape(self.n_states, self.n_states, -1)
        initial = self.initial.evaluate(plans.initial, initial_cpts)
        emissions = self.emission.evaluate(plans.emission, later_cpts)
        return IndexedTables(transitions, self.transition.patterns), self.index_by_row(initial, emissions)

    def index_by_row(self, initial: np.ndarray, emissions: np.ndarray) -> IndexedTables:
        """Give each sequence's first row its pattern's `initial` table, and every other row its emission table."""
        indices = self.emission.patterns + self.initial.n_patterns
        indices[self.sequences.starts] = self.initial.patterns
        return IndexedTables(np.concatenate([initial, emissions], axis=-1), indices)

    def format_evidence(self, row: int) -> str:
        cells = [(self.slices.nodes[variable], codes[row]) for variable, codes in self.sequences.columns.items()]
        return format_list(f"{node.name}={node.states[code]}" for node, code in cells if code != MISSING)

    def make_impossible_error(self, row: int) -> ImpossibleEvidenceError:
        name, evidence = self.sequences.describe_row(row), self.format_evidence(row)
        where = "at the first step" if row in self.sequences.starts else "after the rows before it"
        return ImpossibleEvidenceError(f"{name}: {evidence} has probability 0 {where}")


def check_interface_memory(slices: Slices, variables: Scope, n_bytes: float, limit: float) -> None:
    """Raise TooLargeError, naming the interface `variables`, if `n_bytes` exceeds the limit."""
    if n_bytes > limit:
        names = slices.format_names(variables) or "nothing"
        raise TooLargeError(
            f"This needs {Decimal(n_bytes) / 10**6:,.4g} MB, and the network's memory_limit is {limit / 1e6:,.4g} MB. "
            f"{Decimal(slices.two_slice.size(variables)):,.7g} states cross between steps: those of {names}"
        )


def _find_coupled(previous: set[int], separators: set[int], relevant: set[int], model: Model) -> set[int]:
    """Return the `relevant` variables whose CPTs belong in the transition factor.

    These CPTs mention one of the `previous` slice's variables, or are connected to a CPT that does through
    variables that are not `separators`.
    """
    coupled, reached, queue = set[int](), set(previous), list(previous)
    for member in queue:
        for variable in relevant.intersection([member, *model.children[member]]) - coupled:
            coupled.add(variable)
            unvisited = relevant.intersection(model.families[variable]) - separators - reached
            reached |= unvisited
            queue += unvisited
    return coupled
