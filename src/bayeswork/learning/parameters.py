"""Parameter learning for discrete networks: counting for complete data, EM for missing values and hidden variables."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, cast

import numpy as np

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import ImpossibleEvidenceError, ModelError
from bayeswork.inference.em import EM, Estimate, StoppingRule, Tables, m_step, score_counts
from bayeswork.inference.semirings import normalise_rows
from bayeswork.learning.dataset import DiscreteData
from bayeswork.network.batch import compute_expected_counts
from bayeswork.network.cpts import check_table_size
from bayeswork.network.engine import Engine
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node
from bayeswork.network.typed_rows import TypedRows, count_cases
from bayeswork.smoothing import PseudoCounts, has_thin_row
from bayeswork.tables.partitions import Partitions

# EM cannot move a probability off 0, so every start is smoothed. More escapes near-zeros sooner, but blurs the start.
_START_PSEUDO_COUNT = 0.5
_GUESS_SMOOTHING = 1e-3
_ALMOST_ZERO = 1e-40  # stands in for a typed 0, so that only a case with no other explanation is counted there
_N_RANDOM_STARTS = 5  # each costs a run of EM, and lowers the risk of a poor local optimum
_TIE_TOLERANCE = 0.1  # in log-likelihood: larger may keep a worse optimum, smaller may permute the hidden states


class _Partition(NamedTuple):
    complete_counts: Tables
    incomplete: DiscreteData


class _Statistics(NamedTuple):
    """A partition's counts. The available cases of a CPT are those that observe its whole family."""

    complete_counts: Tables
    available_counts: Tables
    n_incomplete: float
    observed: set[int]


class ParameterEstimator:
    """An estimator of a graph's CPTs, which maximises the log-likelihood plus the log prior of the pseudo-counts.

    `given` is a network on the same graph. What was typed in its CPTs is kept, by the rule of `TypedRows`.
    """

    def __init__(
        self,
        graph: Model,
        data: Partitions,
        smoothing: PseudoCounts,
        progress: Callable[[str], object],
        given: Model | None = None,
    ):
        self.graph, self._smoothing, self._progress = graph, smoothing, progress
        for node, family in zip(graph.nodes, graph.families, strict=True):
            check_table_size(node.name, [graph.sizes[member] for member in family])
        self._partitions = data.map(partial(_count_complete, graph)).persist()
        statistics = self._partitions.gather(partial(_summarise, graph))
        self._complete_counts = _add_counts(part.complete_counts for part in statistics)
        self._available_counts = _add_counts(part.available_counts for part in statistics)
        self._n_incomplete = sum(part.n_incomplete for part in statistics)
        self._n_cases = self._complete_counts[0].sum() + self._n_incomplete
        self._typed = _find_typed(given, self._available_counts) if given else {}

        observed = set().union(*(part.observed for part in statistics))
        ancestors = graph.ancestors(observed)
        self.hidden = sorted(ancestors - observed)
        self._barren = set(range(len(graph.nodes))) - ancestors
        if untyped := self._barren - self._typed.keys():
            raise ModelError(
                f"Nothing can be learnt about {graph.format_names(untyped)}: no case observes it or a descendant"
            )
        for variable, typed in self._typed.items():
            typed.zeros &= self._available_counts[variable] == 0  # a case overrules a typed 0
        self._pseudo_counts = self._allocate(self._available_counts)

    def fit(self, stopping: StoppingRule, random: np.random.Generator, guess: Tables | None) -> Estimate:
        """Return the best estimate. If a CPT has no available case, EM starts from `guess` and from random CPTs."""
        if not self._n_incomplete:
            counts = _add_counts([self._complete_counts, self._pseudo_counts])
            return Estimate(counts, [score_counts(counts, m_step(counts))], converged=True)
        try:
            return self._run_em(stopping, random, guess)
        except ImpossibleEvidenceError:
            self._release_contradicted_zeros()
            return self._run_em(stopping, random, guess)

    def _run_em(self, stopping: StoppingRule, random: np.random.Generator, guess: Tables | None) -> Estimate:
        is_regressed = self._smoothing.is_auto and any(map(has_thin_row, self._available_counts))
        if not is_regressed:
            return self._run_starts(stopping, random, guess)
        # The available cases are a biased sample if a value is missing at random but not completely so. Their prior
        # therefore acts no more strongly than Laplace's, until EM has given expected counts to learn it from again.
        self._pseudo_counts = [
            added / np.maximum(1, added.mean(axis=-1, keepdims=True)) for added in self._pseudo_counts
        ]
        first = self._run_starts(stopping, random, guess)
        triples = zip(first.counts, self._pseudo_counts, self._available_counts, strict=True)
        self._pseudo_counts = self._allocate(
            [(counts - added).clip(0) * (available.sum() / self._n_cases) for counts, added, available in triples]
        )
        return self._build_em().converge(first.tables, stopping)

    def _run_starts(self, stopping: StoppingRule, random: np.random.Generator, guess: Tables | None) -> Estimate:
        initial = self._make_start([counts + _START_PSEUDO_COUNT for counts in self._available_counts])
        starts = [initial]
        if uncounted := [
            v for v, counts in enumerate(self._available_counts) if not counts.any() and v not in self._barren
        ]:
            starts = [self._make_start(_randomise(initial, uncounted, random)) for _ in range(_N_RANDOM_STARTS)]
            if guess is not None:
                starts.insert(0, self._make_start([cpt + _GUESS_SMOOTHING for cpt in guess]))
        em = self._build_em()
        estimates = [em.converge(start, stopping) for start in starts]
        # Ties go to the first, since the guess says which hidden state has which name.
        threshold = max(estimate.objective[-1] for estimate in estimates) - _TIE_TOLERANCE
        return next(estimate for estimate in estimates if estimate.objective[-1] >= threshold)

    def iterate(self, start: Tables, n_steps: int) -> Estimate:
        """Take exactly `n_steps` steps of EM, without acceleration."""
        try:
            return self._build_em().iterate(start, n_steps)
        except ImpossibleEvidenceError:
            raise ImpossibleEvidenceError(
                "The network's CPTs give a row of the data probability 0, so EM cannot start from them; "
                "its log_likelihood(data) names the row"
            ) from None

    def build_nodes(self, estimate: Estimate) -> list[Node]:
        """Return the nodes with their CPTs, and with the sample size of each row of a CPT."""
        cpts = estimate.tables
        cases = self._count_informative(estimate.counts, cpts)
        return [self._build_node(v, estimate.counts[v], cpt, cases.get(v)) for v, cpt in enumerate(cpts)]

    def define_typed_rows(self, estimate: Estimate) -> Estimate:
        """Return the estimate with each typed row in place of a row of no counts, which would be 0/0."""
        counts = list(estimate.counts)
        for variable, typed in self._typed.items():
            is_empty = typed.rows & ~counts[variable].any(axis=-1)
            counts[variable] = np.where(is_empty[..., None], typed.cpt, counts[variable])
        return estimate._replace(counts=counts)

    def _build_node(self, variable: int, counts: np.ndarray, cpt: np.ndarray, cases: np.ndarray | None) -> Node:
        """Unless the family has a hidden variable, only available cases count. A row that stays typed has no count."""
        added = self._pseudo_counts[variable]
        is_observed = set(self.graph.families[variable]).isdisjoint(self.hidden)
        sizes = (self._available_counts[variable] + added if is_observed else counts).sum(axis=-1)
        node, is_learnt = cast(Node, self.graph.nodes[variable]), True
        if cases is not None:
            typed = self._typed[variable]
            untouched = typed.find_untouched(cases, added)
            if untouched.all() or variable in self._barren:
                return typed.node.changed(typical=node.typical)
            cpt, is_learnt = typed.merge(cpt, untouched)
            sizes, added = sizes * ~untouched, added * ~untouched[..., None]
            if not is_learnt:
                added = typed.mark_learnt_zeros(cpt, added)
        pseudo_counts = float(added.flat[0]) if (added == added.flat[0]).all() else added
        return node.changed(table=cpt, counts=sizes, pseudo_counts=pseudo_counts, learnt=is_learnt)

    def _allocate(self, counts: Tables) -> Tables:
        """Return the pseudo-counts that the smoothing gives CPTs with these counts."""
        pairs = zip(self.graph.nodes, counts, strict=True)
        added = [self._smoothing.for_counts(node.name, node.states, table) for node, table in pairs]
        for variable, typed in self._typed.items():
            added[variable] = typed.spare_zeros(added[variable]) * (variable not in self._barren)
        return added

    def _make_start(self, counts: Tables, zero: float = 0.0) -> Tables:
        """Normalise the counts into CPTs for EM to start from, with `zero` at each structural zero."""
        return m_step(
            [
                np.where(self._typed[v].zeros, zero, table) if v in self._typed else table
                for v, table in enumerate(counts)
            ]
        )

    def _release_contradicted_zeros(self) -> None:
        """Stop treating a typed 0 as structural if an incomplete case is impossible without it."""
        start = self._make_start([counts + _START_PSEUDO_COUNT for counts in self._available_counts], _ALMOST_ZERO)
        expected, _ = self._expect(start)
        for variable, typed in self._typed.items():
            typed.zeros &= expected[variable] < math.sqrt(_ALMOST_ZERO)
        self._pseudo_counts = self._allocate(self._available_counts)

    def _count_informative(self, counts: Tables, cpts: Tables) -> dict[int, np.ndarray]:
        """Return the expected cases of each typed row, among those that observe its variable or a descendant.

        They lie between its available cases and all its expected ones. An E-step is spent only if that leaves it open
        whether the row is touched, and otherwise the available cases stand in.
        """
        cases = {variable: self._available_counts[variable].sum(axis=-1) for variable in self._typed}
        if not self._n_incomplete:
            return cases
        for variable in self._typed.keys() - self._barren:
            added = self._pseudo_counts[variable]
            is_untouched = partial(self._typed[variable].find_untouched, pseudo_counts=added)
            all_cases = (counts[variable] - added).sum(axis=-1)
            if (is_untouched(cases[variable]) == is_untouched(all_cases)).all():
                continue
            descendants = self.graph.descendants([variable])
            if all(self._partitions.gather(partial(_is_always_observed, descendants))):
                cases[variable] = all_cases
            else:
                expected, _ = self._expect(cpts, descendants)
                cases[variable] = (self._complete_counts[variable] + expected[variable]).sum(axis=-1)
        return cases

    @cached_property
    def _engine(self) -> Engine:
        """One engine for every E-step, whose plans do not depend on the CPTs."""
        return Engine(self.graph.with_cpts(m_step(self._available_counts)))

    def _expect(self, cpts: Tables, observing: set[int] | None = None) -> tuple[Tables, float]:
        """Take the E-step over the incomplete cases, or over those that observe any of some variables."""
        by_partition = self._partitions.gather(partial(_expect_counts, self._engine, cpts, observing))
        counts, log_likelihoods = zip(*by_partition, strict=True)
        return _add_counts(counts), sum(log_likelihoods)

    def _build_em(self) -> EM:
        fixed_counts = _add_counts([self._complete_counts, self._pseudo_counts])
        return EM(self._expect, fixed_counts, self._n_cases, self._progress)


def _find_typed(given: Model, available_counts: Tables) -> dict[int, TypedRows]:
    """Return the typed CPTs that have something to keep: a zero, or a row that no available case touches."""
    typed = {}
    for variable, (node, counts) in enumerate(zip(given.nodes, available_counts, strict=True)):
        if not isinstance(node, Node) or node.table is None or node.learnt:
            continue
        cpt = given.cpts[variable] if given.has_cpts else normalise_rows(given.expand_given_cpt(variable).astype(float))
        if cpt.all() and counts.sum(axis=-1).min() >= 1:
            continue
        typed[variable] = TypedRows(node, cpt)
        if (cases := count_cases(node, cpt)) is not None:
            typed[variable].rows &= cases == 0  # a row that an earlier `learn` estimated is learnt afresh
    return typed


def _count_complete(graph: Model, data: DiscreteData) -> _Partition:
    """Reduce the complete cases to counts, so that EM visits only the distinct incomplete ones."""
    is_incomplete = data.mark_incomplete() | (len(data.columns) < len(graph.nodes))
    complete = data.select(~is_incomplete) if is_incomplete.any() else data
    return _Partition(_count_families(graph, complete), data.select(is_incomplete).merge_duplicates())


def _summarise(graph: Model, part: _Partition) -> _Statistics:
    available, n_incomplete = part.complete_counts, part.incomplete.n_cases
    if n_incomplete:
        available = _add_counts([available, _count_families(graph, part.incomplete)])
    observed = {v for v, codes in part.incomplete.columns.items() if available[v].any() or (codes != MISSING).any()}
    return _Statistics(part.complete_counts, available, n_incomplete, observed)


def _count_families(graph: Model, data: DiscreteData) -> Tables:
    return [data.tabulate(family, graph.sizes) for family in graph.families]


def _expect_counts(engine: Engine, cpts: Tables, observing: set[int] | None, part: _Partition) -> tuple[Tables, float]:
    columns, weights = part.incomplete.columns, part.incomplete.row_weights
    if observing is not None:  # the other cases stay, with no weight, so that the same plans serve
        weights = weights * _mark_observing(part.incomplete, observing)
    return compute_expected_counts(engine, columns, cpts, weights)


def _mark_observing(cases: DiscreteData, variables: set[int]) -> np.ndarray:
    """Return whether each case observes any of the variables."""
    return np.logical_or.reduce([cases.columns[v] != MISSING for v in variables & cases.columns.keys()])


def _is_always_observed(variables: set[int], part: _Partition) -> bool:
    return bool(_mark_observing(part.incomplete, variables).all())


def _add_counts(terms: Iterable[Tables]) -> Tables:
    return [sum(tables[1:], tables[0]) for tables in zip(*terms, strict=True)]


def _randomise(cpts: Tables, variables: Sequence[int], random: np.random.Generator) -> Tables:
    """Return the CPTs, with those of the variables drawn from a uniform Dirichlet distribution."""
    cpts = list(cpts)
    for variable in variables:
        cpts[variable] = normalise_rows(random.exponential(size=cpts[variable].shape))
    return cpts
