"""Structure and parameter learning for Gaussian and mixed networks.

A mixed network's structure is found by hill climbing on the conditional Gaussian score, inside structural EM.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, Name
from bayeswork.gaussian.fitting import GaussianData, check_enough_cases, fit_gaussian
from bayeswork.gaussian.inference import MAX_COMPONENTS
from bayeswork.gaussian.model import Cases, GaussianModel, check_variable_count
from bayeswork.gaussian.network import MixedNetwork
from bayeswork.inference.em import StoppingRule
from bayeswork.learning.cpdag import CPDAG, Arc, Constraints, Edges, to_cpdag
from bayeswork.learning.dataset import TrainingData, assign_parents
from bayeswork.learning.hill_climbing import hill_climb
from bayeswork.learning.learnt import LearntGaussianNetwork, LearntMixedNetwork, copy_provenance
from bayeswork.learning.mixed_parameters import ROUGH_STOPPING, MixedEstimator
from bayeswork.learning.options import GAUSSIAN_METHODS, SearchOptions
from bayeswork.learning.scores import MIN_EXTRA_CASES, MixedScore
from bayeswork.learning.structure import StructureLearner
from bayeswork.network.model import Model, Provenance
from bayeswork.network.network import Network
from bayeswork.network.nodes import AnyNode, Node
from bayeswork.network.plates import LEARNING_ADVICE, refuse_plates
from bayeswork.smoothing import CPTSmoothing, PseudoCounts

_METHODS = Labels(["hill-climbing"], "a structure search for mixed networks")
_N_IMPUTATIONS = 3  # in structural EM: more model the missing values better, and each takes a search
# The log-likelihood for each case that a discrete parent may add and still be dropped: 0.05 is about 10% of a variance.
# More lets a network answer with less evidence, and makes its answers worse.
_MAX_DROPPED_GAIN = 0.05


def learn_gaussian(
    training: TrainingData,
    structure: Edges | Network | MixedNetwork | str,
    options: SearchOptions,
    stopping: StoppingRule,
    random: np.random.Generator,
    progress: Callable[[str], object],
) -> LearntGaussianNetwork:
    """Learn a network of numbers alone, for which one covariance matrix serves every family and every search."""
    _check_in_memory(training, "Gaussian")
    method, provenance, why_empty = None, Provenance(), None
    if isinstance(structure, str):
        method = GAUSSIAN_METHODS.match(structure)
        options.check(method, training, None)
        nodes = training.match_edges([])
    elif isinstance(structure, Network | MixedNetwork):
        refuse_plates(structure.nodes, LEARNING_ADVICE)
        nodes = [Node(name, parents=structure.parents(name)) for name in structure.variables]
        provenance = copy_provenance(structure)
    else:
        nodes = training.match_edges(structure)
    check_variable_count(len(nodes))
    data, scaling = training.encode_numbers([node.name for node in nodes])
    if method is None:
        options.check_unused()
    else:
        arcs, provenance, why_empty = options.search_gaussian(method, nodes, data, random, progress)
        nodes = assign_parents(nodes, arcs)
    gaussian_nodes, estimate = fit_gaussian(Model(nodes), data, scaling, stopping, progress)
    return LearntGaussianNetwork(gaussian_nodes, provenance, estimate, why_empty)


def learn_mixed(
    training: TrainingData,
    structure: Edges | Network | MixedNetwork | str | None,
    options: SearchOptions,
    smoothing: CPTSmoothing,
    categorical: Name | Iterable[Name] | None,
    stopping: StoppingRule,
    random: np.random.Generator,
    progress: Callable[[str], object],
) -> LearntMixedNetwork:
    """Learn a mixed network. With no structure there is a search, unless hidden variables ask for latent classes."""
    _check_in_memory(training, "mixed")
    is_latent_class = structure is None and bool(training.hidden)
    method, provenance, why_empty = None, Provenance(), None
    given = GaussianModel(structure.nodes) if isinstance(structure, MixedNetwork) else None
    if isinstance(structure, Network | MixedNetwork):
        skeleton = structure.graph.nodes if isinstance(structure, MixedNetwork) else map(_drop_bins, structure.nodes)
        nodes, provenance = training.match_nodes(list(skeleton)), copy_provenance(structure)
    elif isinstance(structure, str | None):
        nodes = training.match_edges([])
        method = None if is_latent_class else _METHODS.match(structure or "hill-climbing")
    else:
        nodes = training.match_edges(structure)
    if method is None:
        options.check_unused()
    else:
        options.check(method, training, None)
    nodes, cases, weights = training.encode_mixed(
        nodes, categorical, given.graph.get_names(given.cpds) if given else ()
    )
    numbers = [variable for variable, node in enumerate(nodes) if not node.states]
    check_variable_count(len(numbers))
    pseudo_counts = PseudoCounts(smoothing, [node.name for node in nodes])
    if is_latent_class:
        arcs = [
            (hidden, column)
            for hidden in range(len(training.columns), len(nodes))
            for column in range(len(training.columns))
        ]
        nodes, provenance = assign_parents(nodes, [*arcs, *combinations(numbers, 2)]), Provenance(noncausal=True)
    elif method is not None:
        nodes, provenance, why_empty = _search(nodes, cases, weights, options, random, progress)

    graph = Model(nodes)
    slope_lists = [[numbers.index(p) for p in graph.parents[variable] if p in numbers] for variable in numbers]
    check_enough_cases(graph.get_names(numbers), slope_lists, GaussianData(cases.values[:, numbers], weights))
    estimator = MixedEstimator(graph, cases, weights, pseudo_counts, random, progress)
    estimate = estimator.fit(stopping, given=given)
    provenance = provenance._replace(hidden=graph.get_names(estimator.hidden))
    return LearntMixedNetwork(estimator.build_nodes(estimate), provenance, estimate, why_empty)


def _check_in_memory(training: TrainingData, kind: str) -> None:
    if training.partitions.lazy:
        raise BayesworkError(f"A {kind} network needs its data set in memory: call compute() on the Dask DataFrame")


def _drop_bins(node: AnyNode) -> AnyNode:
    """Return the node, as a number if it is binned."""
    return Node(node.name, parents=node.parents) if isinstance(node, Node) and node.cuts is not None else node


def _search(
    nodes: list[Node],
    cases: Cases,
    weights: np.ndarray,
    options: SearchOptions,
    random: np.random.Generator,
    progress: Callable[[str], object],
) -> tuple[list[Node], Provenance, str | None]:
    """Search for the graph. The model forces some directions, so only the constraints can settle one."""
    names, by_name = [node.name for node in nodes], {node.name: node for node in nodes}
    constraints, values = options.read_constraints(names), cases.values.copy()
    for variable, codes in cases.codes.items():
        values[:, variable] = np.where(codes == MISSING, np.nan, codes)
    ordered = Constraints.from_options(names, options.required, tiers=options.tiers).allowed
    needed = ordered & ~ordered.T & ~_mask_possible_arcs(nodes)
    if needed.any():
        number, category = (names[variable] for variable in np.argwhere(needed)[0])
        raise ModelError(
            f"The constraints put the number {number} before {category}, but a discrete variable can have only "
            'discrete parents. Leave one of them out of the constraints, or use kind="discrete", which bins numbers. '
            f"For the effect of {category}, use bw.effect"
        )

    def make_learner(
        method: str, names: list[Name], given: Constraints, score: str, random: np.random.Generator
    ) -> _MixedLearner:
        sorted_nodes = [by_name[name] for name in names]
        possible = given._replace(allowed=given.allowed & _mask_possible_arcs(sorted_nodes))
        return _MixedLearner(method, names, possible, score, random, sorted_nodes)

    data = GaussianData(values, weights).reweight(weights * ~np.isnan(values).all(axis=1))
    arcs, provenance, why_empty = options.search_gaussian("hill-climbing", nodes, data, random, progress, make_learner)
    reversible = to_cpdag(arcs, constraints, arbitrary=set(arcs)).reversible
    unsettled = [(names[parent], names[child]) for parent, child in arcs if (parent, child) in reversible]
    noncausal = bool(unsettled) or constraints.allows_more_than(arcs)
    return assign_parents(nodes, arcs), provenance._replace(unsettled=unsettled, noncausal=noncausal), why_empty


def _mask_possible_arcs(nodes: Sequence[Node]) -> np.ndarray:
    is_discrete = np.array([bool(node.states) for node in nodes])
    return is_discrete[:, None] | ~is_discrete


@dataclass(frozen=True)
class _MixedLearner(StructureLearner[GaussianData]):
    """A learner for numbers and state codes side by side. Missing values are drawn, as in stochastic structural EM."""

    n_restarts = 1

    nodes: Sequence[Node]

    def _search(self, data: GaussianData) -> CPDAG:
        sizes, arcs = [len(node.states) for node in self.nodes], list[Arc]()
        codes = {
            v: np.nan_to_num(data.values[:, v], nan=MISSING).astype(np.intp) for v, size in enumerate(sizes) if size
        }
        cases, weights = Cases(codes, np.where(sizes, np.nan, data.values)), data.row_weights
        # A resample may have no value at all in a column.
        pair_counts = data.count_pairs()
        fractions = np.maximum(pair_counts.diagonal(), weights.min()) / data.n_cases
        constraints = self.constraints._replace(allowed=self.constraints.allowed & (pair_counts > MIN_EXTRA_CASES))
        for _ in range(_N_IMPUTATIONS if data.has_missing else 1):
            complete = cases, weights
            if data.has_missing:
                graph = Model(assign_parents(self.nodes, arcs))
                estimator = MixedEstimator(graph, cases, weights, PseudoCounts(0.1, self.names), self.random)
                complete = estimator.impute(estimator.fit(ROUGH_STOPPING).model)
            score = MixedScore(self.score_name, *complete, sizes, fractions)
            arcs = self._limit_combinations(hill_climb(score, constraints, self.random, self.n_restarts), score, data)
        return to_cpdag(arcs, self.constraints, arbitrary=set(arcs))

    def _limit_combinations(self, arcs: list[Arc], score: MixedScore, data: GaussianData) -> list[Arc]:
        """Drop weak discrete parents of connected numbers, while they have too many combinations for `ask`.

        A strong parent stays, and a question that leaves too many unobserved is refused.
        """
        sizes = [len(node.states) for node in self.nodes]
        graph = nx.DiGraph(arcs)

        def measure_gain(parent: int, group: set[int]) -> float:
            children = sorted(group.intersection(graph[parent]))
            if any((parent, child) in self.constraints.required for child in children):
                return math.inf
            families = [(child, frozenset(graph.predecessors(child))) for child in children]
            return sum(
                score.score_family(v, parents) - score.score_family(v, parents - {parent}) for v, parents in families
            )

        for group in list(nx.weakly_connected_components(graph.subgraph(v for v in graph if not sizes[v]))):
            parents = {parent for child in group for parent in graph.predecessors(child) if sizes[parent]}
            gains = {parent: measure_gain(parent, group) for parent in sorted(parents)}
            weak = [parent for parent, gain in gains.items() if gain < _MAX_DROPPED_GAIN * data.n_cases]
            for parent in sorted(weak, key=lambda parent: gains[parent] / math.log(max(sizes[parent], 2))):
                if math.prod(sizes[member] for member in parents) > MAX_COMPONENTS:
                    parents.remove(parent)
                    graph.remove_edges_from((parent, child) for child in group)
        return [arc for arc in arcs if graph.has_edge(*arc)]

    def _determines(self, data: GaussianData, first: int, second: int) -> bool:
        return False  # this only unsettles an edge, and the data settle none here

    def _explain_independence(self, data: GaussianData) -> str:
        return (
            f"in {data.n_cases:,.10g} rows, no two columns are related strongly enough to justify an edge. "
            'More rows would show weaker links, and kind="discrete" nonlinear ones'
        )
