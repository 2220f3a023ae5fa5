"""The default graph search: a climb that turns edges round and lets the variables near them choose parents again."""

import heapq
from functools import cache
from typing import Protocol, TypeAlias

import numpy as np

from bayeswork.learning.cpdag import Arc, Constraints, parents_of
from bayeswork.network.model import reached

Parents: TypeAlias = frozenset[int]

_IDLE_SWEEPS = 2
_DESCENT = 15  # what one move of an escape may lose: the cost of two or three edges
_LEVEL = 1e-6  # scores that differ by less are equal, whatever the machine's rounding


class FamilyScore(Protocol):
    """A graph's score is the sum of its families' scores. Higher is better."""

    def of(self, child: int, parents: Parents) -> float:
        """The score of one family."""

    def with_each(self, child: int, parents: Parents) -> np.ndarray:
        """The family's score with each variable as one more parent. It only ranks them, so it may be rough."""


def search(score: FamilyScore, constraints: Constraints, random: np.random.Generator, n_escapes: int) -> list[Arc]:
    """A graph whose score no change of one edge can raise, nor any of `_Climb`'s larger moves.

    Equivalent graphs score the same, and one may have a way up where another has none. So moves that leave the
    score level are kept too, until whole sweeps have gained nothing. Then come so many tries at a higher peak.
    """
    climb = _Climb(score, constraints)
    climb.add_greedily()
    idle = 0
    while idle < _IDLE_SWEEPS:
        idle = 0 if climb.sweep(random, least_gain=-_LEVEL) else idle + 1
    for _ in range(n_escapes):
        climb.escape(random)
    while climb.sweep(random, least_gain=_LEVEL):
        pass
    return climb.arcs()


class _Climb:
    """A graph that keeps to the constraints, and the moves on it."""

    def __init__(self, score: FamilyScore, constraints: Constraints):
        self._score, self._constraints = score, constraints
        self._value, self._wanted, self._pruned = cache(score.of), cache(self._rank), cache(self._prune)
        self._variables = range(len(constraints.allowed))
        self._required = [frozenset(own) for own in parents_of(constraints.required, len(self._variables))]
        self._parents: list[Parents] = [frozenset() for _ in self._variables]
        self._children: list[set[int]] = [set() for _ in self._variables]
        self._before: dict[int, Parents] = {}  # what the move under way has replaced
        for child, parents in enumerate(self._required):
            self._put(child, parents)

    def arcs(self) -> list[Arc]:
        return [(parent, child) for child in self._variables for parent in sorted(self._parents[child])]

    def add_greedily(self) -> None:
        """Add the edge that gains most, for as long as one gains."""
        offers: list[tuple[float, int, int]] = []

        def offer(child: int) -> None:
            parents = self._parents[child]
            if (parent := self._next_parent(child, parents, reached(self._children, [child]))) is not None:
                gain = self._value(child, parents | {parent}) - self._value(child, parents)
                heapq.heappush(offers, (-round(gain, 6), parent, child))

        for child in self._variables:
            offer(child)
        while offers:
            _, parent, child = heapq.heappop(offers)
            if parent not in reached(self._children, [child]):
                self._put(child, self._pruned(child, self._parents[child] | {parent}))
            offer(child)
        self._before.clear()

    def sweep(self, random: np.random.Generator, least_gain: float) -> bool:
        """Try every move once, keeping each that gains this much, and say whether the score rose."""
        gains = []
        arcs = self.arcs()
        for position in random.permutation(len(arcs)):
            self._turn(*arcs[position])
            gains.append(self._keep_if(least_gain))
        for move in (self._make_source, self._make_sink, self._choose_parents):
            for variable in self._variables:
                move(variable)
                gains.append(self._keep_if(least_gain))
        return max(gains) > _LEVEL

    def escape(self, random: np.random.Generator) -> None:
        """Sweep downhill, climb again, and go back if that ends lower."""
        start = list(self._parents)
        self.sweep(random, least_gain=-_DESCENT)
        while self.sweep(random, least_gain=-_LEVEL):
            pass
        self._before = dict(enumerate(start))
        self._keep_if(_LEVEL)

    def _turn(self, parent: int, child: int) -> None:
        """Reverse an edge, cutting any other path that would then close a cycle."""
        if parent in self._parents[child] and self._may_take(parent, child):
            cut = sorted(self._children[parent] & reached(self._parents, [child]))
            if self._cut(parent, cut):
                self._put(parent, self._parents[parent] | {child})
                self._choose_for([parent, *cut])

    def _make_source(self, variable: int) -> None:
        """Reverse all the edges into a variable."""
        parents = sorted(self._parents[variable])
        if len(parents) > 1 and all(self._may_take(parent, variable) for parent in parents):
            self._put(variable, frozenset())
            for parent in parents:
                self._put(parent, self._parents[parent] | {variable})
            self._choose_for([*parents, variable])

    def _make_sink(self, variable: int) -> None:
        """Cut all the edges out of a variable, and let it choose before its children do."""
        children = sorted(self._children[variable])
        if len(children) > 1 and self._cut(variable, children):
            self._choose_for([variable, *children])

    def _may_take(self, child: int, parent: int) -> bool:
        return self._constraints.allowed[parent, child] and len(self._parents[child]) < self._constraints.max_parents

    def _cut(self, parent: int, children: list[int]) -> bool:
        """Remove the edges to these children, unless one is required."""
        if any(parent in self._required[child] for child in children):
            return False
        for child in children:
            self._put(child, self._parents[child] - {parent})
        return True

    def _choose_for(self, variables: list[int]) -> None:
        for variable in variables:
            self._choose_parents(variable)

    def _choose_parents(self, child: int) -> None:
        """Drop the parents that do not pay and add those that do, without closing a cycle."""
        parents = self._pruned(child, self._parents[child])
        if self._wanted(child, parents):
            descendants = reached(self._children, [child])
            while (parent := self._next_parent(child, parents, descendants)) is not None:
                parents = self._pruned(child, parents | {parent})
        self._put(child, parents)

    def _next_parent(self, child: int, parents: Parents, descendants: set[int]) -> int | None:
        for parent in self._wanted(child, parents):
            if parent not in descendants and self._value(child, parents | {parent}) > self._value(child, parents):
                return parent
        return None

    def _rank(self, child: int, parents: Parents) -> list[int]:
        """The variables that would raise the family's score by joining it, best first."""
        if len(parents) >= self._constraints.max_parents or self._value(child, parents) == -np.inf:
            return []
        gains = (self._score.with_each(child, parents) - self._value(child, parents)).round(6)
        gaining = np.flatnonzero((gains > 0) & self._constraints.allowed[:, child])
        return [other for other in gaining[np.argsort(-gains[gaining], kind="stable")].tolist() if other not in parents]

    def _prune(self, child: int, parents: Parents) -> Parents:
        """The parents without those that cost more than they gain."""
        choices = [parents, *(parents - {parent} for parent in sorted(parents - self._required[child]))]
        best = max(choices, key=lambda choice: self._value(child, choice))
        return parents if best == parents else self._pruned(child, best)

    def _put(self, child: int, parents: Parents) -> None:
        old = self._parents[child]
        if parents == old:
            return
        self._before.setdefault(child, old)
        for parent in old:
            self._children[parent].remove(child)
        for parent in parents:
            self._children[parent].add(child)
        self._parents[child] = parents

    def _keep_if(self, least_gain: float) -> float:
        """End a move, undoing it if it gained too little, and give the gain that was kept."""
        gain = 0.0
        for child, old in self._before.items():
            gain += self._value(child, self._parents[child]) - self._value(child, old)
        if not gain >= least_gain:
            for child, old in self._before.items():
                self._put(child, old)
            gain = 0
        self._before.clear()
        return gain
