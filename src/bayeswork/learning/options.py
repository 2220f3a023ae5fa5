"""The options of structure learning: checking them, and running the search that they describe.

Variables are searched in order of name, and rows in order of value wherever a draw depends on them, so the result
does not depend on how the data set is ordered.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeswork.core.codes import MISSING
from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError, check_count
from bayeswork.core.labels import Labels, Name, Names, format_list
from bayeswork.gaussian.fitting import GaussianData
from bayeswork.learning.cpdag import Arc, Constraints, Edges, Tiers
from bayeswork.learning.dataset import DiscreteData, TrainingData
from bayeswork.learning.scores import DISCRETE_SCORES, GAUSSIAN_SCORES, ScoreName
from bayeswork.learning.structure import Data, DiscreteLearner, GaussianLearner, StructureLearner, average_structures
from bayeswork.network.model import Provenance
from bayeswork.network.nodes import Node

METHODS = Labels(["hill-climbing", "tree", "tan", "pc", "ges"], "a structure search")
GAUSSIAN_METHODS = Labels(["hill-climbing", "pc", "ges"], "a structure search for Gaussian networks")
_MAX_COLUMNS = 1000  # a search takes time and memory at least quadratic in the columns


class SearchResult(NamedTuple):
    arcs: list[Arc]
    provenance: Provenance
    why_empty: str | None


@dataclass(frozen=True)
class SearchOptions:
    """The options of `learn` that only structure learning uses."""

    required: Edges | None
    forbidden: Edges | None
    tiers: Tiers | None
    max_parents: int | None
    score: ScoreName | None
    resamples: int | None

    def check_unused(self) -> None:
        """Refuse these options beside a given structure."""
        if given := [name for name, value in vars(self).items() if value is not None and not _is_empty(value)]:
            raise BayesworkError(f"Search options ({format_list(given)}) cannot go with a given structure")

    def check(self, method: str, training: TrainingData, target: Name | None) -> None:
        """Raise the errors that can be detected before the data are encoded."""
        if training.hidden or training.partitions.lazy:
            raise BayesworkError("A search needs a data set in memory and no hidden variables: give the structure")
        if (n_columns := len(training.columns)) > _MAX_COLUMNS:
            raise TooLargeError(
                f"A search compares every pair of columns, so it takes at most {_MAX_COLUMNS:,}, not {n_columns:,}"
            )
        if method == "tan" and target is None:
            raise BayesworkError('structure="tan" needs a target, the column to predict')
        if self.score is not None and method not in ("hill-climbing", "ges"):
            raise BayesworkError(f'Only the default search and "ges" use a score, not "{method}"')
        if self.resamples is not None:
            check_count(self.resamples, "resamples", minimum=0)

    def search_discrete(
        self,
        method: str,
        nodes: Sequence[Node],
        data: DiscreteData,
        target: Name | None,
        random: np.random.Generator,
        progress: Callable[[str], object],
    ) -> SearchResult:
        if empty := [nodes[variable].name for variable, codes in data.columns.items() if (codes == MISSING).all()]:
            raise ModelError(
                f"There are no values for {format_list(empty)}, so a search cannot find its edges: leave it out"
            )
        order, names = _sort_by_name(nodes)
        sizes = [len(nodes[variable].states) for variable in order]
        data = data._replace(columns=dict(enumerate(data.columns[variable] for variable in order)))
        score = DISCRETE_SCORES.match("blend" if self.score is None else self.score)
        target_position = None if target is None else Names(names, "a column").position(target)
        learner = DiscreteLearner(method, names, self.read_constraints(names), score, random, sizes, target_position)
        return self._run(learner, data.merge_duplicates(), order, progress)

    def search_gaussian(
        self,
        method: str,
        nodes: Sequence[Node],
        data: GaussianData,
        random: np.random.Generator,
        progress: Callable[[str], object],
        make_learner: Callable[..., StructureLearner[GaussianData]] = GaussianLearner,
    ) -> SearchResult:
        order, names = _sort_by_name(nodes)
        data = data._replace(values=data.values[:, order])
        score = GAUSSIAN_SCORES.match("blend" if self.score is None else self.score)
        learner = make_learner(method, names, self.read_constraints(names), score, random)
        return self._run(learner, data.merge_duplicates() if self.resamples else data, order, progress)

    def read_constraints(self, names: Sequence[Name]) -> Constraints:
        return Constraints.from_options(names, self.required, self.forbidden, self.tiers, self.max_parents)

    def _run(
        self, learner: StructureLearner[Data], data: Data, order: Sequence[int], progress: Callable[[str], object]
    ) -> SearchResult:
        """Run one search or a bootstrap. `order` maps the learner's positions to the network's."""
        names = learner.names
        progress("Searching")
        if self.resamples:
            cpdag, strengths = average_structures(learner, data, self.resamples, progress)
        else:
            cpdag, strengths = learner.learn(data), []
        why_empty = None
        if not cpdag.arcs and strengths:
            first, second, strength, _ = strengths[0]
            why_empty = (
                "no pair is both joined in over half of the resamples and connected by a search of all the cases. "
                f"{first} and {second} are joined in {strength:.0%}"
            )
        elif not cpdag.arcs:
            why_empty = learner.explain_empty(data)
        arcs = sorted(cpdag.arcs, key=lambda arc: (order[arc[1]], order[arc[0]]))  # by child, as a network lists them
        unsettled = [(names[parent], names[child]) for parent, child in arcs if (parent, child) in cpdag.reversible]
        noncausal = bool(unsettled) or learner.constraints.allows_more_than(arcs)
        provenance = Provenance(unsettled, strengths=strengths, noncausal=noncausal)
        return SearchResult([(order[parent], order[child]) for parent, child in arcs], provenance, why_empty)


def _sort_by_name(nodes: Sequence[Node]) -> tuple[list[int], list[Name]]:
    order = sorted(range(len(nodes)), key=lambda variable: str(nodes[variable].name))
    return order, [nodes[variable].name for variable in order]


def _is_empty(value: object) -> bool:
    return isinstance(value, list | tuple | set) and not value
