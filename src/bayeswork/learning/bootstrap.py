"""Bootstrap averaging of structures (Friedman, Goldszmidt and Wyner, 1999).

The strength of an edge is the fraction of resamples whose CPDAG has it, in either direction.
"""

from collections import defaultdict
from collections.abc import Callable

from bayeswork.learning.cpdag import CPDAG, Arc, extend_to_dag
from bayeswork.learning.structure import Data, StructureLearner
from bayeswork.network.model import EdgeStrength

_STRENGTH_THRESHOLD = 0.5  # a majority: higher loses weak edges, and lower admits chance ones
_PROGRESS_BAR_WIDTH = 20


def average_structures(
    learner: StructureLearner[Data], data: Data, n_resamples: int, progress: Callable[[str], object]
) -> tuple[CPDAG, list[EdgeStrength]]:
    """Return the graph of the edges in most resamples, and the strength of each edge in any, strongest first."""
    votes = _count_votes(learner, data, n_resamples, progress)
    edges = sorted({(min(arc), max(arc)) for arc in votes})
    totals = {edge: votes[edge] + votes[edge[::-1]] for edge in edges}
    majority = [edge for edge in edges if totals[edge] > _STRENGTH_THRESHOLD * n_resamples]
    support = {arc: votes[arc] / n_resamples for edge in majority for arc in (edge, edge[::-1])}
    cpdag = extend_to_dag(support, learner.constraints)
    names, strengths = learner.names, []
    for edge in sorted(edges, key=totals.__getitem__, reverse=True):
        # An edge is listed in the direction that the graph gives it, or else in its commoner one.
        parent, child = max(edge, edge[::-1], key=lambda arc: (arc in cpdag.arcs, votes[arc]))
        direction = votes[parent, child] / totals[edge]
        strengths.append(EdgeStrength(names[parent], names[child], totals[edge] / n_resamples, direction))
    return cpdag, strengths


def _count_votes(
    learner: StructureLearner[Data], data: Data, n_resamples: int, progress: Callable[[str], object]
) -> defaultdict[Arc, float]:
    """Sum the support for each arc over the resamples, each of which has as many cases as the data."""
    votes: defaultdict[Arc, float] = defaultdict(float)
    n_cases = data.n_cases
    for n_done in range(1, n_resamples + 1):
        weights = learner.random.multinomial(max(1, round(n_cases)), data.row_weights / n_cases)
        for arc, vote in learner.learn(data.reweight(weights.astype(float))).support.items():
            votes[arc] += vote
        bar = ("█" * (_PROGRESS_BAR_WIDTH * n_done // n_resamples)).ljust(_PROGRESS_BAR_WIDTH, "░")
        progress(f"Resampling {bar} {n_done} of {n_resamples}")
    return votes
