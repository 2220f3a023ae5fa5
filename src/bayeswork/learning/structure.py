"""Structure learning from discrete or Gaussian data, with structural EM for missing values and bootstrap averaging.

A learner runs hill climbing, a tree algorithm, or pgmpy's PC or GES, and returns a CPDAG. Constraints are applied to
pgmpy's result: its GES takes none, and its PC honours some but mishandles others, even reversing a required edge.

Bootstrap averaging follows Friedman, Goldszmidt and Wyner (1999): the strength of an edge is the fraction of resamples
whose CPDAG has it, in either direction. A resample adds its own noise to the sample's, so a chance pattern can win a
majority. The average may therefore join only variables that a search of the whole data set connects by some path.
"""

import warnings
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations
from typing import ClassVar, Generic, TypeVar

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError
from bayeswork.core.labels import Name, format_list
from bayeswork.core.pgmpy_api import GES, PC, BaseStructureScore
from bayeswork.gaussian.fitting import GaussianData, estimate_moments
from bayeswork.inference.em import StoppingRule
from bayeswork.inference.semirings import normalise_rows
from bayeswork.learning.classifier_structures import learn_chow_liu, learn_tan, measure_dependence, select_target_arcs
from bayeswork.learning.cpdag import CPDAG, Arc, Constraints, Support, extend_to_dag, list_parents, to_cpdag
from bayeswork.learning.dataset import DiscreteData
from bayeswork.learning.hill_climbing import hill_climb
from bayeswork.learning.scores import MIN_EXTRA_CASES, DiscreteScore, FamilyScore, GaussianScore
from bayeswork.network.model import EdgeStrength

Data = TypeVar("Data", DiscreteData, GaussianData)

_SIGNIFICANCE_LEVEL = 0.01  # of PC's tests: higher keeps more weak edges, and more false ones
_MAX_PC_CELLS = 100_000_000  # once each row is repeated by its weight: more admits larger data, but takes memory
_COLLINEARITY_TOLERANCE = 1e-5  # less misses a rounded copy in other units, and more mistakes a close fit for one
# In structural EM, more searches, sweeps or steps model the missing values better, and take longer.
_N_IMPUTATION_SEARCHES = 2
_N_GIBBS_SWEEPS = 10
_MAX_GAUSSIAN_SEARCHES = 10
_GAUSSIAN_STOPPING = StoppingRule(max_iter=20, tolerance=1e-3)
_GIBBS_PSEUDO_COUNT = 0.1  # keeps every state possible; more would weaken the dependences
_MAX_IMPUTED_ROWS = 200_000  # beyond it cases share a draw, which saves time but invites chance patterns

_STRENGTH_THRESHOLD = 0.5  # a majority: higher loses weak edges, and lower admits chance ones
_PROGRESS_BAR_WIDTH = 20


@dataclass(frozen=True)
class StructureLearner(ABC, Generic[Data]):
    """A method of structure learning with its settings, which can be run on the data or on any resample."""

    n_restarts: ClassVar[int]

    method: str
    names: Sequence[Name]
    constraints: Constraints
    score_name: str
    random: np.random.Generator

    def learn(self, data: Data) -> CPDAG:
        if not self.constraints.allows_edges:
            return CPDAG([], set())
        arcs, reversible = self._search(data)
        # Two columns that determine each other are interchangeable, so the data cannot orient their edge.
        compelled = [arc for arc in arcs if arc not in reversible and not self.constraints.forbids_reversal(arc)]
        copies = {(a, b) for a, b in compelled if self._determines(data, b, a) and self._determines(data, a, b)}
        return CPDAG(arcs, reversible | copies)

    def explain_empty(self, data: Data) -> str:
        """Say why a single search found no edge."""
        if len(self.names) == 1:
            return "there is only one column"
        if not self.constraints.allows_edges:
            return "tiers, forbidden or max_parents rule out every edge"
        return self._explain_independence(data)

    @abstractmethod
    def _search(self, data: Data) -> CPDAG: ...

    @abstractmethod
    def _determines(self, data: Data, first: int, second: int) -> bool:
        """Return whether the second variable is a function of the first."""

    @abstractmethod
    def _explain_independence(self, data: Data) -> str: ...

    def _run_hill_climbing(
        self, score: FamilyScore, constraints: Constraints, target_constraints: Constraints | None = None
    ) -> CPDAG:
        """Run hill climbing, under `target_constraints` if there are any.

        Those and `max_parents` orient edges for reasons that are not causal, so an arc is compelled only if a search
        without them agrees.
        """
        unrestricted = self._climb_unrestricted(score, constraints)
        max_in_degree = max(map(len, list_parents(unrestricted.arcs, len(self.names))))
        if target_constraints is None and max_in_degree <= constraints.max_parents:
            return unrestricted
        arcs = hill_climb(score, target_constraints or constraints, self.random, self.n_restarts)
        return to_cpdag(arcs, self.constraints, arbitrary=set(arcs) - unrestricted.compelled)

    def _climb_unrestricted(self, score: FamilyScore, constraints: Constraints) -> CPDAG:
        constraints = constraints._replace(max_parents=len(self.names))
        return to_cpdag(hill_climb(score, constraints, self.random, self.n_restarts), self.constraints)

    def _run_ges(self, frame: pd.DataFrame, score: FamilyScore) -> CPDAG:
        return extend_to_dag(_fit_pgmpy(GES(_PgmpyScore(frame, score)), frame), self.constraints)

    def _run_pc(self, data: Data, frame: pd.DataFrame, ci_test: str, score: FamilyScore) -> CPDAG:
        """Run PC-stable. pgmpy takes no weights, so each row is repeated."""
        if (data.row_weights % 1).any():
            raise BayesworkError("PC tests counts of rows, so its weights must be whole numbers")
        if data.row_weights.sum() * len(frame.columns) > _MAX_PC_CELLS:
            raise TooLargeError(f"PC takes at most {_MAX_PC_CELLS:,} cells, counting each row by its weight")
        # Given its source, a derived column is independent of everything, and PC would drop the edges of both.
        tested, support = list(frame.columns), dict[Arc, float]()
        for source, derived in permutations(frame.columns, 2):
            if source in tested and derived in tested and self._determines(data, source, derived):
                tested.remove(derived)
                support[source, derived] = support[derived, source] = 0.5
        if len(tested) > 1:
            repeated = frame[tested].loc[frame.index.repeat(data.row_weights.astype(int))]
            # Unless the test is named, pgmpy treats state codes as Gaussian numbers.
            pc = PC(variant="stable", ci_test=ci_test, significance_level=_SIGNIFICANCE_LEVEL, show_progress=False)
            support |= _fit_pgmpy(pc, repeated.reset_index(drop=True))
        cpdag = extend_to_dag(support, self.constraints)
        # PC mistakes a chain with weakly dependent ends for a v-structure, so hill climbing must confirm a direction.
        confirmed = cpdag.compelled & self._climb_unrestricted(score, self.constraints).compelled
        return to_cpdag(cpdag.arcs, self.constraints, arbitrary=set(cpdag.arcs) - confirmed)


class _PgmpyScore(BaseStructureScore):
    """A `FamilyScore` with pgmpy's interface."""

    def __init__(self, frame: pd.DataFrame, score: FamilyScore):
        super().__init__(frame)
        self._family_score = cache(score.score_family)

    def local_score(self, variable: int, parents: tuple[int, ...]) -> float:
        return self._family_score(variable, frozenset(parents))


def _fit_pgmpy(search: PC | GES, frame: pd.DataFrame) -> Support:
    """Run a search on columns named by position. Its PDAG holds an undirected edge as an arc each way."""
    with warnings.catch_warnings(action="ignore"):
        pdag = search.fit(frame).causal_graph_
    return {(int(a), int(b)): 0.5 if pdag.has_edge(b, a) else 1.0 for a, b in sorted(pdag.edges)}


@dataclass(frozen=True)
class DiscreteLearner(StructureLearner[DiscreteData]):
    """A learner for discrete data. Scores must compare graphs on the same rows, so missing values are imputed."""

    n_restarts = 0  # on discrete data they cost time, and rarely correct an edge

    sizes: Sequence[int]
    target: int | None

    def __post_init__(self) -> None:
        if self.method not in ("tree", "tan"):
            return
        for child, parents in enumerate(list_parents(sorted(self.constraints.required), len(self.names))):
            required = [self.names[p] for p in parents if self.method == "tree" or p != self.target]
            if len(required) > 1:
                raise ModelError(
                    f"A tree allows {self.names[child]} only one parent, but {format_list(required)} are required"
                )
        if self.method == "tan":
            n_forbidden = np.count_nonzero(~self.constraints.allowed[self.target])  # one is the target itself
            if n_forbidden > 1 or self.constraints.max_parents == 0:
                raise ModelError(
                    'structure="tan" has an edge from the target to every other column, which tiers, required, '
                    "forbidden or max_parents rule out: search with structure=None instead"
                )

    def _search(self, data: DiscreteData) -> CPDAG:
        if self.method in ("tree", "tan"):
            if self.method == "tan" and self.target is not None:
                arcs = learn_tan(data, self.sizes, self.constraints, self.target)
            else:
                arcs = learn_chow_liu(data, self.sizes, self.constraints)
            return to_cpdag(arcs, self.constraints, arbitrary=set(arcs))
        observed_fractions = np.ones(len(self.sizes))
        if data.mark_incomplete().any():
            # A resample may have no value at all in a column.
            n_observed = [max(data.tabulate([v], self.sizes).sum(), data.row_weights.min()) for v in data.columns]
            observed_fractions = np.array(n_observed) / data.n_cases
            data = self._impute(data, observed_fractions)
        score = DiscreteScore(self.score_name, data, self.sizes, observed_fractions)
        if self.method in ("pc", "ges"):
            return self._run_pgmpy(data, score)
        if self.target is None:
            return self._run_hill_climbing(score, self.constraints)
        target_constraints = select_target_arcs(data, self.sizes, self.constraints, self.target)
        return self._run_hill_climbing(score, self.constraints, target_constraints)

    def _run_pgmpy(self, data: DiscreteData, score: DiscreteScore) -> CPDAG:
        # PC would link a constant column to every other.
        varying = pd.DataFrame({v: codes for v, codes in data.columns.items() if codes.min() < codes.max()})
        if len(varying.columns) < 2:
            return extend_to_dag({}, self.constraints)
        if self.method == "ges":
            return self._run_ges(varying, score)
        return self._run_pc(data, varying, "chi_square", score)

    def _impute(self, data: DiscreteData, observed_fractions: np.ndarray) -> DiscreteData:
        """Run stochastic structural EM: draw from the marginals, then a Chow-Liu tree, then each searched graph."""
        imputed = _expand_incomplete_rows(data)
        missing = {
            v: np.flatnonzero(codes == MISSING) for v, codes in imputed.columns.items() if (codes == MISSING).any()
        }
        for variable, rows in missing.items():
            marginal = normalise_rows(data.tabulate([variable], self.sizes))
            imputed.columns[variable][rows] = self.random.choice(len(marginal), len(rows), p=marginal)
        self._redraw(imputed, missing, learn_chow_liu(data, self.sizes, Constraints.from_options(self.names)))
        for _ in range(_N_IMPUTATION_SEARCHES):
            score = DiscreteScore(self.score_name, imputed, self.sizes, observed_fractions)
            self._redraw(imputed, missing, hill_climb(score, self.constraints, self.random, self.n_restarts))
        return imputed

    def _redraw(self, data: DiscreteData, missing: CodedColumns, arcs: list[Arc]) -> None:
        """Run stochastic EM in place, alternating an M-step with a Gibbs sweep over the missing values."""
        families = [(*parents, child) for child, parents in enumerate(list_parents(arcs, len(self.sizes)))]
        families_with = {variable: [family for family in families if variable in family] for variable in missing}
        for _ in range(_N_GIBBS_SWEEPS):
            log_cpts = {f: np.log(normalise_rows(data.tabulate(f, self.sizes) + _GIBBS_PSEUDO_COUNT)) for f in families}
            for variable, rows in missing.items():
                states = np.arange(self.sizes[variable])[:, None]
                logits = self.random.gumbel(size=(len(states), len(rows)))  # the Gumbel-max trick
                for family in families_with[variable]:
                    cells = (states if member == variable else data.columns[member][rows] for member in family)
                    logits += log_cpts[family][tuple(cells)]
                data.columns[variable][rows] = logits.argmax(axis=0)

    def _determines(self, data: DiscreteData, first: int, second: int) -> bool:
        return bool(np.count_nonzero(data.tabulate([first, second], self.sizes), axis=1).max() <= 1)

    def _explain_independence(self, data: DiscreteData) -> str:
        allowed = self.constraints.allowed
        pairs = [pair for pair in combinations(range(len(self.sizes)), 2) if allowed[pair] or allowed[pair[::-1]]]
        p_values = {}
        for first, second in pairs:
            if degrees_of_freedom := (self.sizes[first] - 1) * (self.sizes[second] - 1):
                g_statistic = max(0, 2 * measure_dependence(data, self.sizes, (first, second)))
                p_values[first, second] = chdtrc(degrees_of_freedom, g_statistic)
        if not p_values:
            return "no two columns that may be joined both vary"
        first, second = closest = min(p_values, key=p_values.__getitem__)
        return (
            f"in {data.n_cases:,.10g} rows, no two columns are related strongly enough to justify an edge. "
            f"{self.names[first]} and {self.names[second]} come closest (p = {p_values[closest]:.2g} by the G-test, "
            f"the least of {len(p_values):,}). More rows, fewer bins or states, or the score aic would show weaker "
            "links"
        )


def _expand_incomplete_rows(data: DiscreteData) -> DiscreteData:
    """Return a copy with a row for each incomplete case, since one draw for many cases would look like a pattern."""
    weights = np.where(data.mark_incomplete(), data.row_weights, 0)
    cases_per_copy = max(1, weights.sum() / _MAX_IMPUTED_ROWS)
    n_copies = np.maximum(1, np.ceil(weights / cases_per_copy)).astype(int)
    return DiscreteData(data.columns, data.row_weights / n_copies).select(np.repeat(np.arange(len(n_copies)), n_copies))


class GaussianLearner(StructureLearner[GaussianData]):
    """A learner for Gaussian data. Structural EM alternates expected moments and a search, until a graph recurs."""

    n_restarts = 4  # each costs a few sweeps, and may escape from a poor local optimum

    def _search(self, data: GaussianData) -> CPDAG:
        if self.method == "pc" and data.has_missing:
            raise BayesworkError("PC cannot handle missing values in numeric columns: use the default search")
        pair_counts = data.count_pairs()
        visited: list[list[Arc]] = [[]]
        moments = None
        for _ in range(_MAX_GAUSSIAN_SEARCHES if data.has_missing else 1):
            parent_lists = list_parents(visited[-1], len(self.names))
            moments = estimate_moments(data, parent_lists, _GAUSSIAN_STOPPING, start=moments).moments
            score = GaussianScore(self.score_name, moments, data.n_cases, pair_counts.diagonal())
            cpdag = self._run_method(data, score, pair_counts)
            if set(cpdag.arcs) in map(set, visited):
                break
            visited.append(cpdag.arcs)
        return cpdag

    def _run_method(self, data: GaussianData, score: GaussianScore, pair_counts: np.ndarray) -> CPDAG:
        if self.method == "pc":
            return self._run_pc(data, pd.DataFrame(data.values), "pearsonr", score)
        if self.method == "ges":
            return self._run_ges(pd.DataFrame(score.moments.root), score)
        allowed = self.constraints.allowed & (pair_counts >= 1 + MIN_EXTRA_CASES)
        return self._run_hill_climbing(score, self.constraints._replace(allowed=allowed))

    def _determines(self, data: GaussianData, first: int, second: int) -> bool:
        pair = data.values[:, [first, second]]
        pair = pair[~np.isnan(pair).any(axis=1)]
        if len(pair) <= MIN_EXTRA_CASES:
            return False
        return np.linalg.matrix_rank(pair - pair.mean(axis=0), rtol=_COLLINEARITY_TOLERANCE) == 1

    def _explain_independence(self, data: GaussianData) -> str:
        return (
            f"in {data.n_cases:,.10g} rows, no two columns lie near enough to a straight line to justify an edge. "
            'More rows would show weaker links, and kind="discrete" curved ones'
        )


def average_structures(
    learner: StructureLearner[Data], data: Data, n_resamples: int, progress: Callable[[str], object]
) -> tuple[CPDAG, list[EdgeStrength]]:
    """Return the averaged graph, and the strength of each edge that any resample has, strongest first."""
    connected = nx.utils.UnionFind()
    for arc in learner.learn(data).arcs:
        connected.union(*arc)
    votes: defaultdict[Arc, float] = defaultdict(float)
    n_cases = data.n_cases
    for n_done in range(1, n_resamples + 1):
        weights = learner.random.multinomial(max(1, round(n_cases)), data.row_weights / n_cases)
        for arc, vote in learner.learn(data.reweight(weights.astype(float))).support.items():
            votes[arc] += vote
        bar = ("█" * (_PROGRESS_BAR_WIDTH * n_done // n_resamples)).ljust(_PROGRESS_BAR_WIDTH, "░")
        progress(f"Resampling {bar} {n_done} of {n_resamples}")

    edges = sorted({(min(arc), max(arc)) for arc in votes})
    totals = {edge: votes[edge] + votes[edge[::-1]] for edge in edges}
    majority = [edge for edge in edges if totals[edge] > _STRENGTH_THRESHOLD * n_resamples]
    kept = [(first, second) for first, second in majority if connected[first] == connected[second]]
    support = {arc: votes[arc] / n_resamples for edge in kept for arc in (edge, edge[::-1])}
    cpdag = extend_to_dag(support, learner.constraints)
    names, strengths = learner.names, []
    for edge in sorted(edges, key=totals.__getitem__, reverse=True):
        # An edge is listed in the direction that the graph gives it, or else in its commoner one.
        parent, child = max(edge, edge[::-1], key=lambda arc: (arc in cpdag.arcs, votes[arc]))
        direction = votes[parent, child] / totals[edge]
        strengths.append(EdgeStrength(names[parent], names[child], totals[edge] / n_resamples, direction))
    return cpdag, strengths
