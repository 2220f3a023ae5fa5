"""Parameter learning for discrete networks: counting for complete data, EM for missing values and hidden variables."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import ImpossibleEvidenceError, ModelError
from bayeswork.core.labels import format_list
from bayeswork.inference.em import EM, Estimate, StoppingRule, Tables, m_step, score_counts
from bayeswork.inference.semirings import normalise_rows
from bayeswork.learning.dataset import DiscreteData
from bayeswork.network.batch import compute_expected_counts
from bayeswork.network.cpts import check_table_size
from bayeswork.network.engine import Engine
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node
from bayeswork.smoothing import PseudoCounts
from bayeswork.tables.partitions import Partitions

# EM cannot move a probability off 0, so every start is smoothed. More escapes near-zeros sooner, but blurs the start.
_START_PSEUDO_COUNT = 0.5
_GUESS_SMOOTHING = 1e-3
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
    """An estimator of a graph's CPTs, which maximises the log-likelihood plus the log prior of the pseudo-counts."""

    def __init__(self, graph: Model, data: Partitions, smoothing: PseudoCounts, progress: Callable[[str], object]):
        self.graph, self._progress = graph, progress
        self._pseudo_counts = []
        for node, family in zip(graph.nodes, graph.families, strict=True):
            check_table_size(node.name, [graph.sizes[member] for member in family])
            pseudo_counts = smoothing.allocate(node.name, node.states, graph.size(family[:-1]))
            self._pseudo_counts.append(np.array(pseudo_counts, float))
        self._partitions = data.map(partial(_count_complete, graph)).persist()
        statistics = self._partitions.gather(partial(_summarise, graph))
        complete_counts = _add_counts(part.complete_counts for part in statistics)
        self._fixed_counts = _add_counts([complete_counts, self._pseudo_counts])
        self._available_counts = _add_counts(part.available_counts for part in statistics)
        self._n_incomplete = sum(part.n_incomplete for part in statistics)
        self._n_cases = complete_counts[0].sum() + self._n_incomplete
        observed = set().union(*(part.observed for part in statistics))
        self.hidden = [variable for variable in range(len(graph.nodes)) if variable not in observed]
        ancestors = graph.ancestors(observed)
        if barren := [graph.names[variable] for variable in self.hidden if variable not in ancestors]:
            raise ModelError(
                f"Nothing can be learnt about {format_list(barren)}: no row has a value for it or below it"
            )

    def fit(self, stopping: StoppingRule, random: np.random.Generator, guess: Tables | None) -> Estimate:
        """Return the best estimate. If a CPT has no available case, EM starts from `guess` and from random CPTs."""
        if not self._n_incomplete:
            counts = self._fixed_counts
            return Estimate(counts, [score_counts(counts, m_step(counts))], converged=True)
        initial = m_step([counts + _START_PSEUDO_COUNT for counts in self._available_counts])
        starts = [initial]
        if uncounted := [variable for variable, counts in enumerate(self._available_counts) if not counts.any()]:
            starts = [_randomise(initial, uncounted, random) for _ in range(_N_RANDOM_STARTS)]
            if guess is not None:
                starts.insert(0, m_step([cpt + _GUESS_SMOOTHING for cpt in guess]))
        em = self._build_em(initial)
        estimates = [em.converge(start, stopping) for start in starts]
        # Ties go to the first, since the guess says which hidden state has which name.
        threshold = max(estimate.objective[-1] for estimate in estimates) - _TIE_TOLERANCE
        return next(estimate for estimate in estimates if estimate.objective[-1] >= threshold)

    def iterate(self, start: Tables, n_steps: int) -> Estimate:
        """Take exactly `n_steps` steps of EM, without acceleration."""
        try:
            return self._build_em(start).iterate(start, n_steps)
        except ImpossibleEvidenceError:
            raise ImpossibleEvidenceError(
                "The network's own tables give a row of the data probability 0, so EM cannot start from them; "
                "its log_likelihood(data) names the row"
            ) from None

    def build_nodes(self, estimate: Estimate) -> list[Node]:
        """Return the nodes with their CPTs, and with the sample size of each row of a CPT.

        Unless the family has a hidden variable, only available cases count: expected counts would make credible
        intervals too narrow.
        """
        nodes, available = [], _add_counts([self._available_counts, self._pseudo_counts])
        for variable, (node, cpt) in enumerate(zip(self.graph.nodes, estimate.tables, strict=True)):
            is_observed = set(self.graph.families[variable]).isdisjoint(self.hidden)
            counts = available[variable] if is_observed else estimate.counts[variable]
            nodes.append(node.changed(table=cpt, counts=counts.sum(axis=-1), learnt=True))
        return cast("list[Node]", nodes)

    def _build_em(self, start: Tables) -> EM:
        engine = Engine(self.graph.with_cpts(start))

        def e_step(cpts: Tables) -> tuple[Tables, float]:
            counts, log_likelihoods = zip(*self._partitions.gather(partial(_expect_counts, engine, cpts)), strict=True)
            return _add_counts(counts), sum(log_likelihoods)

        return EM(e_step, self._fixed_counts, self._n_cases, self._progress)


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


def _expect_counts(engine: Engine, cpts: Tables, part: _Partition) -> tuple[Tables, float]:
    return compute_expected_counts(engine, part.incomplete.columns, cpts, part.incomplete.row_weights)


def _add_counts(terms: Iterable[Tables]) -> Tables:
    return [sum(tables[1:], tables[0]) for tables in zip(*terms, strict=True)]


def _randomise(cpts: Tables, variables: Sequence[int], random: np.random.Generator) -> Tables:
    """Return the CPTs, with those of the variables drawn from a uniform Dirichlet distribution."""
    cpts = list(cpts)
    for variable in variables:
        cpts[variable] = normalise_rows(random.exponential(size=cpts[variable].shape))
    return cpts
