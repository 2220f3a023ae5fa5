"""Hill climbing over DAGs, the default structure search.

Changing one arc at a time stops at poor local optima. Each move here reverses or removes arcs, and then lets the
affected variables choose their parents again. Moves that leave the score unchanged are accepted too, because one DAG
may have an improving move that a Markov-equivalent DAG lacks.
"""

import heapq
from functools import cache

import numpy as np

from bayeswork.learning.cpdag import Arc, Constraints, list_parents
from bayeswork.learning.scores import FamilyScore, Parents
from bayeswork.network.model import find_reachable

_MAX_IDLE_SWEEPS = 2  # more sweeps without a gain explore more of a plateau, and take longer
_MAX_PERTURBATION_LOSS = 15  # of score, in each move of a restart: more escapes further, but is slower to repair
_TOLERANCE = 1e-6  # closer scores are equal, so that the result does not depend on the machine's rounding


def hill_climb(score: FamilyScore, constraints: Constraints, random: np.random.Generator, n_restarts: int) -> list[Arc]:
    """Return a DAG that no move or change of one arc improves, after `n_restarts` restarts from a perturbed optimum."""
    search = _LocalSearch(score, constraints)
    search.add_greedily()
    n_idle = 0
    while n_idle < _MAX_IDLE_SWEEPS:
        n_idle = 0 if search.sweep(random, min_gain=-_TOLERANCE) else n_idle + 1
    for _ in range(n_restarts):
        search.restart(random)
    while search.sweep(random, min_gain=_TOLERANCE):
        pass
    return search.arcs


class _LocalSearch:
    """A DAG that meets the constraints, and the moves that change it."""

    def __init__(self, score: FamilyScore, constraints: Constraints):
        self._score, self._constraints = score, constraints
        self._family_score = cache(score.score_family)
        self._candidates, self._pruned_parents = cache(self._rank_candidates), cache(self._prune_parents)
        self._variables = range(len(constraints.allowed))
        self._required = [frozenset(parents) for parents in list_parents(constraints.required, len(self._variables))]
        self._parents: list[Parents] = [frozenset() for _ in self._variables]
        self._children: list[set[int]] = [set() for _ in self._variables]
        self._undo_log: dict[int, Parents] = {}  # the parent sets that the current move has replaced
        for child, parents in enumerate(self._required):
            self._set_parents(child, parents)

    @property
    def arcs(self) -> list[Arc]:
        return [(parent, child) for child in self._variables for parent in sorted(self._parents[child])]

    def add_greedily(self) -> None:
        """Add the arc with the greatest gain, until none has a gain."""
        heap: list[tuple[float, int, int]] = []

        def push_best_arc(child: int) -> None:
            parents = self._parents[child]
            if (parent := self._find_parent(child, parents, find_reachable(self._children, [child]))) is not None:
                gain = self._family_score(child, parents | {parent}) - self._family_score(child, parents)
                heapq.heappush(heap, (-round(gain, 6), parent, child))

        for child in self._variables:
            push_best_arc(child)
        while heap:
            _, parent, child = heapq.heappop(heap)
            if parent not in find_reachable(self._children, [child]):
                self._set_parents(child, self._pruned_parents(child, self._parents[child] | {parent}))
            push_best_arc(child)
        self._undo_log.clear()

    def sweep(self, random: np.random.Generator, min_gain: float) -> bool:
        """Try every move once, accept each that gains `min_gain` or more, and return whether any raised the score."""
        gains = []
        arcs = self.arcs
        for position in random.permutation(len(arcs)):
            self._reverse_arc(*arcs[position])
            gains.append(self._accept_or_undo(min_gain))
        for move in (self._make_source, self._make_sink, self._choose_parents):
            for variable in self._variables:
                move(variable)
                gains.append(self._accept_or_undo(min_gain))
        return max(gains) > _TOLERANCE

    def restart(self, random: np.random.Generator) -> None:
        """Perturb the DAG with a downhill sweep, climb again, and keep the result only if it scores higher."""
        start = list(self._parents)
        self.sweep(random, min_gain=-_MAX_PERTURBATION_LOSS)
        while self.sweep(random, min_gain=-_TOLERANCE):
            pass
        self._undo_log = dict(enumerate(start))
        self._accept_or_undo(_TOLERANCE)

    def _reverse_arc(self, parent: int, child: int) -> None:
        """Reverse an arc, and cut every other path that would then close a cycle."""
        if parent in self._parents[child] and self._can_add_arc(child, parent):
            on_paths = sorted(self._children[parent] & find_reachable(self._parents, [child]))
            if self._remove_arcs(parent, on_paths):
                self._set_parents(parent, self._parents[parent] | {child})
                self._choose_parents(parent, *on_paths)

    def _make_source(self, variable: int) -> None:
        """Reverse all the arcs into a variable."""
        parents = sorted(self._parents[variable])
        if len(parents) > 1 and all(self._can_add_arc(variable, parent) for parent in parents):
            self._set_parents(variable, frozenset())
            for parent in parents:
                self._set_parents(parent, self._parents[parent] | {variable})
            self._choose_parents(*parents, variable)

    def _make_sink(self, variable: int) -> None:
        """Remove all the arcs out of a variable, and let it choose parents before its former children do."""
        children = sorted(self._children[variable])
        if len(children) > 1 and self._remove_arcs(variable, children):
            self._choose_parents(variable, *children)

    def _can_add_arc(self, parent: int, child: int) -> bool:
        return self._constraints.allowed[parent, child] and len(self._parents[child]) < self._constraints.max_parents

    def _remove_arcs(self, parent: int, children: list[int]) -> bool:
        """Remove the arcs to the children, or return False if one is required."""
        if any(parent in self._required[child] for child in children):
            return False
        for child in children:
            self._set_parents(child, self._parents[child] - {parent})
        return True

    def _choose_parents(self, *variables: int) -> None:
        """Choose each variable's parents in turn by stepwise selection, without closing a cycle."""
        for child in variables:
            parents = self._pruned_parents(child, self._parents[child])
            if self._candidates(child, parents):
                descendants = find_reachable(self._children, [child])
                while (parent := self._find_parent(child, parents, descendants)) is not None:
                    parents = self._pruned_parents(child, parents | {parent})
            self._set_parents(child, parents)

    def _find_parent(self, child: int, parents: Parents, descendants: set[int]) -> int | None:
        """Return the best candidate that closes no cycle and raises the exact score."""
        score = self._family_score
        for parent in self._candidates(child, parents):
            if parent not in descendants and score(child, parents | {parent}) > score(child, parents):
                return parent
        return None

    def _rank_candidates(self, child: int, parents: Parents) -> list[int]:
        """Return the variables that would raise the family's score as an extra parent, best first."""
        if len(parents) >= self._constraints.max_parents or self._family_score(child, parents) == -np.inf:
            return []
        gains = (self._score.score_candidates(child, parents) - self._family_score(child, parents)).round(6)
        gaining = np.flatnonzero((gains > 0) & self._constraints.allowed[:, child])
        return [other for other in gaining[np.argsort(-gains[gaining], kind="stable")].tolist() if other not in parents]

    def _prune_parents(self, child: int, parents: Parents) -> Parents:
        """Drop parents one at a time while that raises the family's score."""
        subsets = [parents, *(parents - {parent} for parent in sorted(parents - self._required[child]))]
        best = max(subsets, key=lambda subset: self._family_score(child, subset))
        return parents if best == parents else self._pruned_parents(child, best)

    def _set_parents(self, child: int, parents: Parents) -> None:
        old = self._parents[child]
        if parents == old:
            return
        self._undo_log.setdefault(child, old)
        for parent in old:
            self._children[parent].remove(child)
        for parent in parents:
            self._children[parent].add(child)
        self._parents[child] = parents

    def _accept_or_undo(self, min_gain: float) -> float:
        """Finish a move and return its gain, or undo it and return 0 if it gained less than `min_gain`."""
        gain = 0.0
        for child, old in self._undo_log.items():
            gain += self._family_score(child, self._parents[child]) - self._family_score(child, old)
        if not gain >= min_gain:  # also true of NaN, the difference of two infinite scores
            for child, old in self._undo_log.items():
                self._set_parents(child, old)
            gain = 0
        self._undo_log.clear()
        return gain
