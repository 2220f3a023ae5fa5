"""pgmpy's hill climbing, with a faster score and choice of move. pgmpy takes two seconds to import."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import xlogy

from bayeswork.inference.run import flat_position
from bayeswork.model.evidence import Columns

with warnings.catch_warnings(action="ignore"):  # pgmpy imports modules that it has deprecated
    from pgmpy.base import DAG
    from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch
    from pgmpy.structure_score import BaseStructureScore

Edge = tuple[int, int]

_ENOUGH = 0.8  # with this share observed, BIC's own penalty keeps chance edges out


class BIC(BaseStructureScore):
    """The BIC of complete rows of codes, counted with `bincount`.

    Where only a share of a column was `observed` and the rest drawn, chance patterns look stronger than they
    are, so that column's parameters cost more in proportion.
    """

    def __init__(self, columns: Columns, sizes: Sequence[int], observed: Sequence[float]):
        self.columns, self.sizes = columns, sizes
        self._costs = [1 + (size - 1) * max(1, _ENOUGH / share) for size, share in zip(sizes, observed, strict=True)]
        self._price = math.log(len(columns[0])) / 2
        self._sums: dict[frozenset[int], float] = {frozenset(): float(xlogy(len(columns[0]), len(columns[0])))}
        self.gains = cache(self._gains)

    def _keep(self, variables: frozenset[int], counts: np.ndarray) -> None:
        self._sums[variables] = float(xlogy(counts, counts).sum())

    def _sum(self, variables: frozenset[int]) -> float:
        """The sum of n log n over the variables' table of counts."""
        if variables not in self._sums:
            self._keep(variables, np.bincount(flat_position(sorted(variables), self.sizes, self.columns)))
        return self._sums[variables]

    def _penalty(self, variable: int, parents: Iterable[int]) -> float:
        return self._price * (self._costs[variable] - 1) * math.prod(self._costs[p] for p in sorted(parents))

    def local_score(self, variable: int, parents: Iterable[int]) -> float:
        parents = frozenset(parents)
        return self._sum(parents | {variable}) - self._sum(parents) - self._penalty(variable, parents)

    def _gains(self, variable: int, parents: frozenset[int]) -> np.ndarray:
        """What the variable's score gains if each other one joins or leaves its parents."""
        now, penalty, size = self.local_score(variable, parents), self._penalty(variable, parents), self.sizes[variable]
        family = flat_position([*sorted(parents), variable], self.sizes, self.columns)
        n_cells = size * math.prod(self.sizes[parent] for parent in parents)
        scaled = cache(lambda n_states: family * n_states)
        gains = np.full(len(self.sizes), -np.inf)
        for other, n_states in enumerate(self.sizes):
            if other in parents:
                gains[other] = self.local_score(variable, parents - {other}) - now
            # Not counted if even a perfect fit could not pay for the larger table.
            elif other != variable and penalty * self._costs[other] < -now:
                above = parents | {other}
                if (whole := above | {variable}) not in self._sums:
                    counts = np.bincount(scaled(n_states) + self.columns[other], minlength=n_cells * n_states)
                    self._keep(whole, counts)
                    if above not in self._sums:
                        self._keep(above, counts.reshape(-1, size, n_states).sum(axis=1))
                gains[other] = self._sums[whole] - self._sum(above) - penalty * self._costs[other] - now
        return gains


class _Climb(HillClimbSearch):
    def _legal_operations_dag(
        self, model: Any, scoring_method: BIC, max_indegree: float, forbidden_edges: Any, required_edges: Any, **_: Any
    ) -> Iterator[tuple[tuple[str, Edge], float]]:
        """The best legal move alone. pgmpy's own version searches for a cycle behind every move at every step."""
        parents = [frozenset(model.predecessors(variable)) for variable in self.variables_]
        gains = np.column_stack([scoring_method.gains(*family) for family in enumerate(parents)])
        linked = nx.to_numpy_array(model, self.variables_, bool, weight=None)
        gains[~linked & (linked.sum(axis=0) >= max_indegree)] = -np.inf
        for edge in (*forbidden_edges, *required_edges):
            gains[edge] = -np.inf
        # Rounded, so that moves of equal worth are taken in the columns' order on any machine.
        moves = np.stack([np.where(linked.T, -np.inf, gains), np.where(linked, gains + gains.T, -np.inf)]).round(6)
        while moves.max() > 0:
            flip, parent, child = move = tuple(map(int, np.unravel_index(moves.argmax(), moves.shape)))
            if flip:
                kind, cycle = "flip", not parents[child].isdisjoint(nx.descendants(model, parent))
            else:
                kind, cycle = ("-", False) if linked[parent, child] else ("+", nx.has_path(model, child, parent))
            if not cycle:
                yield (kind, (parent, child)), moves[move]
                return
            moves[move] = -np.inf


def climb(score: BIC, start: Iterable[Edge], required: Any, forbidden: Any, max_parents: int | None) -> list[Edge]:
    """The edges at which adding, removing or reversing one no longer raises the score."""
    variables, graph = range(len(score.sizes)), DAG()
    graph.add_nodes_from(variables)
    graph.add_edges_from(list(start))
    knowledge = ExpertKnowledge(set(forbidden), set(required))
    search = _Climb(score, graph, 0, max_parents, knowledge, return_type="dag", show_progress=False)
    # The score holds the rows; pgmpy would only test each cell for being hashable.
    return sorted(search.fit(pd.DataFrame(0, range(2), variables)).causal_graph_.edges)
