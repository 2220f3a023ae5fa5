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

from bayeswork.core.codes import MISSING, CodedColumns, enumerate_codes, factorise_rows
from bayeswork.core.errors import TooLargeError
from bayeswork.inference.elimination import BATCH_AXIS, Factor, Plan, Scope
from bayeswork.inference.execution import Execution, accumulate_counts, load_leaves, ravel_codes
from bayeswork.inference.semirings import FLOATS, FRACTIONS, LOGS, Semiring, logarithm
from bayeswork.network.engine import load_log_leaves
from bayeswork.network.model import Model
from bayeswork.temporal.emissions import GaussianEmissions
from bayeswork.temporal.equations import Families
from bayeswork.temporal.forward_backward import IndexedTables, Layout, iter_batches
from bayeswork.temporal.series import Sequences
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


class SliceFactor:
    """The product of the CPTs of some `variables`, reduced to `scope` once for each distinct row of evidence.

    A distinct row is a pattern. `patterns` gives each row's, as an index below `n_patterns`. The variables outside
    the scope are summed out or, with `maximise`, maximised out.
    """

    def __init__(
        self, model: Model, variables: Iterable[int], scope: Scope, evidence: SliceEvidence, maximise: bool = False
    ):
        self.model, self.variables, self.scope, self._maximise = model, sorted(variables), scope, maximise
        members = {*scope, *(member for variable in self.variables for member in model.families[variable])}
        observed = sorted(members & evidence.columns.keys())
        self.is_constant, self._complete = not (self.variables or observed), evidence.complete & members
        self._eliminated = tuple(sorted(members - self._complete - set(scope)))
        self.patterns, self.n_patterns = np.zeros(evidence.n_rows, np.intp), 1
        self._columns: CodedColumns = {}
        if observed:
            self.patterns, self.n_patterns = factorise_rows((evidence.columns[v] for v in observed), evidence.n_rows)
            representatives = np.zeros(self.n_patterns, np.intp)
            representatives[self.patterns] = np.arange(evidence.n_rows)
            self._columns = {variable: evidence.columns[variable][representatives] for variable in observed}

    @cached_property
    def plan(self) -> Plan:
        return self.make_plan()

    @property
    def memory(self) -> int:
        return self.plan.memory + self.plan.product_memory

    def make_plan(self, extra: Scope = ()) -> Plan:
        """Plan to eliminate every variable but the scope and the `extra` ones."""
        model = self.model
        factors = [Factor(model.families[variable], model.cpts[variable]) for variable in self.variables]
        covered = {member for factor in factors for member in factor.scope}
        factors += [Factor((v,), np.ones(model.sizes[v], int)) for v in self.scope if v not in covered]
        weighted = self._columns.keys() - self._complete  # a missing value needs a vector of ones, not a code
        keep, maximised = self.scope + extra, self._eliminated if self._maximise else ()
        return Plan(factors, model.sizes, keep, self._complete, weighted, rows=self.n_patterns, maximised=maximised)

    def evaluate(self, cpts: Sequence[np.ndarray], plan: Plan | None = None) -> np.ndarray:
        """Return the factor, of shape (n_joint_states, n_patterns): in Fractions if the CPTs are, or else in logs."""
        batches = [_read_result(execution) for _, execution in self._run_batches(plan or self.plan, cpts)]
        return np.concatenate(batches, axis=-1).reshape(-1, self.n_patterns)

    def add_counts(self, cpts: Sequence[np.ndarray], expected: np.ndarray, counts: list[np.ndarray]) -> None:
        """Add to each CPT's `counts` the expected counts implied by those of the factor's entries, `expected`.

        For a CPT entry θ and a factor entry f, the count is Σ expected(f) × (θ / f) × ∂f/∂θ.
        """
        expected = expected.reshape(*(self.model.sizes[variable] for variable in self.scope), self.n_patterns)
        for batch, execution in self._run_batches(self.plan, cpts):
            log_ratios = logarithm(expected[..., batch]) - np.nan_to_num(_read_result(execution), neginf=0)
            gradients = execution.gradients(range(len(self.variables)), log_ratios)
            codes = {variable: self._columns[variable][batch] for variable in self._complete}
            for slot, variable in enumerate(self.variables):
                increment = execution.semiring.decode(execution.semiring.times(execution.values[slot], gradients[slot]))
                if BATCH_AXIS in self.plan.scopes[slot]:
                    accumulate_counts(counts[variable], self.model.families[variable], codes, increment)
                else:
                    counts[variable] += increment

    def _run_batches(self, plan: Plan, cpts: Sequence[np.ndarray]) -> Iterator[tuple[slice, Execution]]:
        tables = [cpts[variable] for variable in self.variables]
        semiring = _choose_semiring(tables, is_exact=cpts[0].dtype == object)
        if semiring is FLOATS and not self.model.log_cpts.keys().isdisjoint(self.variables):
            semiring = LOGS
        tables += plan.tables[len(tables) :]
        for batch in iter_batches(self.n_patterns, max(plan.product_sizes, default=1) // _BATCH_MULTIPLE + 1):
            codes = {variable: self._columns[variable][batch] for variable in self._complete}
            indicators = {v: _to_indicators(self._columns[v][batch], self.model.sizes[v]) for v in plan.weighted}
            leaves = load_leaves(plan, codes, indicators, batch.stop - batch.start, tables)
            leaves[-1] = leaves[-1].astype(int)  # the factor of ones, which as floats would turn Fractions into floats
            leaves = [leaf.astype(cpts[0].dtype, copy=False) for leaf in leaves]
            logs = (
                load_log_leaves(self.model, plan, codes, batch.stop - batch.start, tables) if semiring is LOGS else {}
            )
            yield batch, Execution(plan, leaves, semiring, logs)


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

    The interface has `n_states` joint states, those of its `variables`. `gaussians` gives the densities of numbers.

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
        observed = sequences.mark_observed()
        relevant = slices.ancestors([*observed, *targets, *include])
        numbers, targets = relevant.intersection(slices.numeric), tuple(v for v in targets if v not in slices.numeric)
        relevant = (set(range(n)) if maximise else relevant).difference(slices.numeric)
        columns = {variable: codes for variable, codes in sequences.columns.items() if variable in observed}
        complete = {variable for variable in columns if observed[variable].all()} - {*targets, *include}
        # The densities are added to the factors over the interface, so it must hold their hidden parents.
        switches = {parent % n for parent in slices.find_discrete_parents(numbers)}
        include = (*include, *(switches - complete))
        hidden = set(slices.lagged_parents(relevant)) - complete
        in_transition = _find_coupled({n + v for v in hidden}, complete | hidden | set(include), relevant, model)
        self.variables = tuple(sorted({*hidden, *include, *(in_transition & set(targets))}))
        self.n_states = model.size(self.variables)
        self.check_memory(8 * _PEAK_COPIES * self.n_states**2)

        first_rows = {variable: codes[sequences.starts] for variable, codes in columns.items()}
        first_evidence = SliceEvidence(first_rows, len(sequences.starts), frozenset(complete))
        # Rolling gives a sequence's first row a predecessor from another sequence, but its factors are never read.
        lagged = complete.intersection([*slices.interface, *switches])
        columns |= {n + variable: np.roll(columns[variable], 1) for variable in lagged}
        known = frozenset(complete | {n + variable for variable in lagged & complete})
        evidence, previous = SliceEvidence(columns, n_rows, known), tuple(n + v for v in self.variables)
        self.initial = SliceFactor(slices.initial, relevant, self.variables, first_evidence, maximise)
        eliminated = in_transition - set(self.variables)
        coupled = evidence._replace(columns={v: c for v, c in columns.items() if v in known or v in eliminated})
        self.transition = SliceFactor(model, in_transition, previous + self.variables, coupled, maximise)
        self.emission = SliceFactor(model, relevant - in_transition, self.variables, evidence, maximise)
        self.layout, self.gaussians = Layout(sequences.lengths, self.n_states), None
        if numbers:
            self.gaussians = GaussianEmissions(slices, sequences, numbers, {v: columns[v] for v in known})
        n_matrices = n_rows if self.gaussians and self.gaussians.looks_back else self.transition.n_patterns
        self.check_memory(8 * _PEAK_COPIES * self.n_states * (self.n_states * n_matrices + n_rows))
        self.check_memory(max(factor.memory for factor in (self.initial, self.transition, self.emission)))

    def count_unobserved_states(self) -> float:
        """Return how many joint states the interface's unobserved variables have in a row, on average."""
        sizes, columns = self.slices.two_slice.sizes, self.sequences.columns
        widths = np.ones(len(self.sequences.labels))
        for variable in self.variables:
            widths *= np.where(columns.get(variable, MISSING) == MISSING, sizes[variable], 1)
        return float(widths.mean())

    def check_memory(self, n_bytes: float) -> None:
        check_interface_memory(self.slices, self.variables, n_bytes, self.memory_limit)

    def evaluate(self, initial_cpts: Sequence[np.ndarray], later_cpts: Sequence[np.ndarray]) -> HMMFactors:
        """Return each row's transition matrix and emission vector under these CPTs, without the numbers."""
        transitions = self.transition.evaluate(later_cpts).reshape(self.n_states, self.n_states, -1)
        initial, emissions = self.initial.evaluate(initial_cpts), self.emission.evaluate(later_cpts)
        return IndexedTables(transitions, self.transition.patterns), self.index_by_row(initial, emissions)

    def evaluate_network(self) -> HMMFactors:
        """Return each row's transition matrix and emission vector under the network's own parameters."""
        slices = self.slices
        return self.add_numbers(self.evaluate(slices.initial.cpts, slices.two_slice.cpts), slices.families)

    @cached_property
    def configurations(self) -> np.ndarray:
        """The configuration of the numbers' hidden parents for each pair of states, the earlier on the first axis."""
        assert self.gaussians is not None
        model, n = self.slices.two_slice, self.slices.n
        codes = enumerate_codes(self.variables, model.sizes)
        earlier, later = np.indices((self.n_states if self.gaussians.looks_back else 1, self.n_states))
        pairs = {v: column[later] for v, column in codes.items()}
        pairs |= {n + v: column[earlier] for v, column in codes.items()}
        return np.broadcast_to(ravel_codes(self.gaussians.hidden, model.sizes, pairs), later.shape)

    @property
    def _states_are_configurations(self) -> bool:
        return self.gaussians is not None and self.gaussians.hidden == self.variables

    def compute_log_densities(self, families: tuple[Families, Families]) -> tuple[np.ndarray | None, np.ndarray]:
        """Return what the numbers add to each row's transition matrix, if anything, and to its emission vector."""
        assert self.gaussians is not None
        logs, starts = self.gaussians.compute_log_densities(families), self.sequences.starts
        if not self.gaussians.looks_back:
            return None, logs if self._states_are_configurations else logs[self.configurations[0]]
        emissions = np.zeros((self.n_states, logs.shape[1]))
        emissions[:, starts] = logs[:, starts][self.configurations[0]]
        return logs[self.configurations], emissions

    def add_numbers(self, factors: HMMFactors, families: tuple[Families, Families]) -> HMMFactors:
        """Add the log densities of the numbers, after which each row has tables of its own."""
        if self.gaussians is None:
            return factors
        (transitions, emissions), (for_transitions, for_emissions) = factors, self.compute_log_densities(families)
        if for_transitions is not None:
            transitions = IndexedTables(for_transitions + transitions.take(slice(None)))
        for_emissions[:, self.emitting_rows] += emissions.take(self.emitting_rows)
        return transitions, IndexedTables(for_emissions)

    @property
    def emitting_rows(self) -> np.ndarray | slice:
        """The rows whose emission vectors hold a CPT or evidence. With numbers alone, these are the first rows."""
        return self.sequences.starts if self.emission.is_constant else slice(None)

    def sum_by_configuration(self, pairs: np.ndarray, states: np.ndarray) -> np.ndarray:
        """Return each row's posterior over configurations, from those over its state and, if needed, its pair."""
        assert self.gaussians is not None
        if self._states_are_configurations:
            return states
        members = self.configurations == np.arange(self.gaussians.n_configurations)[:, None, None]
        if not self.gaussians.looks_back:
            return members[:, 0].astype(float) @ states
        weights, starts = np.tensordot(members.astype(float), pairs), self.sequences.starts
        weights[:, starts] = members[:, 0].astype(float) @ states[:, starts]
        return weights

    def index_by_row(self, initial: np.ndarray, emissions: np.ndarray) -> IndexedTables:
        """Give each sequence's first row its pattern's `initial` table, and every other row its emission table."""
        indices = self.emission.patterns + self.initial.n_patterns
        indices[self.sequences.starts] = self.initial.patterns
        return IndexedTables(np.concatenate([initial, emissions], axis=-1), indices)


def check_interface_memory(slices: Slices, variables: Scope, n_bytes: float, limit: float) -> None:
    """Raise TooLargeError, naming the interface `variables`, if `n_bytes` exceeds the limit."""
    if n_bytes > limit:
        names, n_states = slices.format_names(variables) or "nothing", slices.two_slice.size(variables)
        raise TooLargeError(
            f"This needs {Decimal(n_bytes) / 10**6:,.4g} MB, and the network's memory_limit is {limit / 1e6:,.4g} MB. "
            f"{Decimal(n_states):,.7g} joint states link one step to the next: those of {names}. "
            '`unroll` may answer for a short series, and filter with method="particle" for any'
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
