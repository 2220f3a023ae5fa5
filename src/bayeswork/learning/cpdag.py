"""What a user says of a graph before it is searched for.

Which directions in a graph are settled, and a graph from directions that are only preferred.

Meek's rules are our own: pgmpy's third rule settles edges that are open, and its classes take no constraints.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from types import EllipsisType
from typing import NamedTuple, TypeAlias

import numpy as np

from bayeswork.core.errors import BayesworkError, ModelError, check_count
from bayeswork.core.labels import Labels, Name, Names, listed
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node

Arc: TypeAlias = tuple[int, int]  # an edge, as the positions of its parent and its child
Edges: TypeAlias = Iterable[tuple[Name, Name]]
Tiers: TypeAlias = Iterable[Iterable[Name] | Name | EllipsisType]


class Constraints(NamedTuple):
    """`allowed[parent, child]` says whether that edge may be drawn."""

    allowed: np.ndarray
    required: frozenset[Arc]
    max_parents: int

    @classmethod
    def none(cls, n_variables: int) -> "Constraints":
        return cls(~np.eye(n_variables, dtype=bool), frozenset(), n_variables)

    @classmethod
    def read(
        cls,
        names: Sequence[Name],
        required: Edges | None = None,
        forbidden: Edges | None = None,
        tiers: Tiers | None = None,
        max_parents: int | None = None,
    ) -> "Constraints":
        """The constraints that `learn`'s options put on these variables, or an error if no graph can meet them."""
        labels = Names(names, "a column to be learnt")
        if max_parents is None:
            max_parents = len(names)
        check_count(max_parents, "max_parents", least=0)
        rank = _ranks(tiers, labels)
        backwards = rank[:, None] > rank
        allowed = ~backwards & ~np.eye(len(names), dtype=bool)
        for arc in read_arcs(forbidden, labels):
            allowed[arc] = False
        arcs = sorted(set(read_arcs(required, labels)))
        _check_required(arcs, names, max_parents)
        for parent, child in arcs:
            edge = f"The edge {names[parent]} → {names[child]}"
            if backwards[parent, child]:
                raise ModelError(f"{edge} is required, but runs from a later tier to an earlier")
            if not allowed[parent, child]:
                raise ModelError(f"{edge} is both required and forbidden")
            allowed[child, parent] = False
        return cls(allowed, frozenset(arcs), max_parents)

    @property
    def allows_edges(self) -> bool:
        return self.max_parents > 0 and bool(self.allowed.any())

    def fixes(self, arc: Arc) -> bool:
        """Whether the edge could not have been drawn the other way."""
        return not self.allowed[arc[::-1]]


def read_arcs(edges: Edges | None, names: Labels) -> list[Arc]:
    """Pairs of names as pairs of positions."""
    if edges is None:
        return []
    if not isinstance(edges, Iterable):
        raise ModelError(f"Give edges as a list of (parent, child), not as a {type(edges).__name__}")
    arcs = []
    for pair in sorted(edges, key=str) if isinstance(edges, set | frozenset) else edges:
        if isinstance(pair, str) or not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
            raise ModelError(f"Give edges as a list of (parent, child), which {pair!r} is not")
        arcs.append((names.position(pair[0]), names.position(pair[1])))
    return arcs


def parents_of(arcs: Iterable[Arc], n_variables: int) -> list[list[int]]:
    parents: list[list[int]] = [[] for _ in range(n_variables)]
    for parent, child in dict.fromkeys(arcs):
        parents[child].append(parent)
    return parents


def _check_required(arcs: list[Arc], names: Sequence[Name], max_parents: int) -> None:
    if not arcs:
        return
    parents = parents_of(arcs, len(names))
    graph = Model(Node(name, parents=[names[p] for p in own]) for name, own in zip(names, parents, strict=True))
    for node in graph.nodes:
        if len(node.parents) > max_parents:
            raise ModelError(f"{node.name} may have {max_parents} parents, but {listed(node.parents)} are required")


def _ranks(tiers: Tiers | None, names: Labels) -> np.ndarray:
    """Each variable's tier. One that is in none has NaN, which is neither earlier nor later than any."""
    rank = np.full(len(names.labels), np.nan)
    if tiers is None:
        return rank
    example = 'such as [["age", "sex"], ..., ["income"]], where ... is all the other columns'
    if isinstance(tiers, str | set | frozenset | dict) or not isinstance(tiers, Iterable):
        raise BayesworkError(f"Give tiers as a list from the earliest to the latest, {example}")
    tiers = list(tiers)
    if len(tiers) == 1 or sum(tier is ... for tier in tiers) > 1:
        raise BayesworkError(f"Give two tiers or more, {example}")
    others = np.nan
    for place, tier in enumerate(tiers):
        if tier is ...:
            others = place
            continue
        members: Iterable[Hashable] = [tier] if isinstance(tier, str) or not isinstance(tier, Iterable) else tier
        for variable in map(names.position, members):
            if rank[variable] < place:
                raise BayesworkError(f"{names.labels[variable]} is in two tiers")
            rank[variable] = place
    return np.where(np.isnan(rank), others, rank)


_FIRM = 0.75  # the share that an edge has if half the graphs settle it this way and the rest leave it open


class FoundGraph(NamedTuple):
    """A graph's edges, and those of them that might as well run the other way."""

    arcs: list[Arc]
    unsettled: set[Arc]

    @property
    def settled(self) -> set[Arc]:
        return set(self.arcs) - self.unsettled

    def shares(self) -> dict[Arc, float]:
        """1 for each settled edge, and a half for each direction of the others."""
        halves = {way: 0.5 for arc in sorted(self.unsettled) for way in (arc, arc[::-1])}
        return dict.fromkeys(self.arcs, 1.0) | halves


def classified(arcs: list[Arc], constraints: Constraints, doubtful: Collection[Arc] = ()) -> FoundGraph:
    """The graph, with an edge settled if all equivalent graphs that keep to the constraints agree on it.

    Nothing is concluded from the `doubtful` edges, whose directions the data did not choose.
    """
    pattern = _Pattern(arcs)
    parents = defaultdict(list)
    for parent, child in arcs:
        if constraints.fixes((parent, child)):
            pattern.settle(parent, child)
        if (parent, child) not in doubtful:
            parents[child].append(parent)
    for child, own in parents.items():
        for first, second in combinations(own, 2):
            if second not in pattern.linked[first]:
                pattern.settle(first, child)
                pattern.settle(second, child)
    pattern.propagate(arc for arc in arcs if arc not in doubtful)
    return FoundGraph(arcs, {(parent, child) for parent, child in arcs if parent not in pattern.parents[child]})


def oriented(shares: Mapping[Arc, float], constraints: Constraints) -> FoundGraph:
    """A graph over the pairs that have `shares`, keeping to the constraints and, where it can, to the larger share.

    It is built from the last variable back, each time taking the one whose edges can best all point at it. Where
    `max_parents` or the constraints leave no room, the edges with the smallest shares are dropped.
    """
    shares = _constrained(shares, constraints)
    linked = _Pattern(shares).linked
    arcs = []

    def harm(last: int) -> tuple[float, ...]:
        others = linked[last]
        against_required = sum((last, other) in constraints.required for other in others)
        dropped = sum(not constraints.allowed[other, last] for other in others)
        dropped += max(0, len(others) - constraints.max_parents)
        against_firm = sum(_is_firm(shares, (last, other)) for other in others)
        share_lost = sum(max(0, shares.get((last, other), 0) - shares.get((other, last), 0)) for other in others)
        return against_required, dropped, against_firm, _new_colliders(last, linked, shares), share_lost

    while linked:
        last = min(sorted(linked, reverse=True), key=harm)
        offered = [(other, last) for other in sorted(linked[last]) if constraints.allowed[other, last]]
        offered.sort(key=lambda arc: (arc not in constraints.required, -_total(shares, arc)))
        arcs += offered[: constraints.max_parents]
        for other in linked.pop(last):
            linked[other].remove(last)
    return classified(sorted(arcs), constraints, {arc for arc in arcs if not _is_firm(shares, arc)})


def _constrained(shares: Mapping[Arc, float], constraints: Constraints) -> dict[Arc, float]:
    """The shares, with the whole of a pair's share given to a direction that the constraints fix or imply."""
    kept = {arc: _total(shares, arc) for arc in shares if constraints.allowed[arc] or constraints.allowed[arc[::-1]]}
    totals = {way: total for arc, total in kept.items() for way in (arc, arc[::-1])}
    totals |= {way: 1.0 for arc in sorted(constraints.required) for way in (arc, arc[::-1])}
    pattern = _Pattern(totals)
    for arc in totals:
        if constraints.fixes(arc) or (constraints.allowed[arc] and _is_firm(shares, arc)):
            pattern.settle(*arc)
    pattern.propagate(totals)
    result = {}
    for (parent, child), total in totals.items():
        if parent in pattern.parents[child]:
            result[parent, child] = total
        elif child not in pattern.parents[parent]:
            result[parent, child] = shares.get((parent, child), 0)
    return result


def _total(shares: Mapping[Arc, float], arc: Arc) -> float:
    return shares.get(arc, 0) + shares.get(arc[::-1], 0)


def _is_firm(shares: Mapping[Arc, float], arc: Arc) -> bool:
    return arc in shares and shares[arc] >= _FIRM * _total(shares, arc)


def _new_colliders(last: int, linked: Mapping[int, set[int]], shares: Mapping[Arc, float]) -> int:
    """How many pairs of unlinked variables would meet at this one by an edge that is not firm."""
    loose = [other for other in linked[last] if not _is_firm(shares, (other, last))]
    return sum(len(linked[last] - linked[other] - {other}) for other in loose)


class _Pattern:
    """A graph in which only some edges have a direction."""

    def __init__(self, pairs: Iterable[Arc]):
        self.linked: defaultdict[int, set[int]] = defaultdict(set)
        self.parents: defaultdict[int, set[int]] = defaultdict(set)
        for first, second in pairs:
            self.linked[first].add(second)
            self.linked[second].add(first)

    def settle(self, parent: int, child: int) -> None:
        self.parents[child].add(parent)

    def propagate(self, candidates: Iterable[Arc]) -> None:
        """Settle each of these directions that follows from the settled ones."""
        candidates, changed = list(candidates), True
        while changed:
            changed = False
            for parent, child in candidates:
                is_open = parent not in self.parents[child] and child not in self.parents[parent]
                if is_open and self._follows(parent, child):
                    self.settle(parent, child)
                    changed = True

    def _follows(self, tail: int, head: int) -> bool:
        """Meek's four rules: the other direction would make a new collider or a cycle."""
        if self.parents[tail] - self.linked[head]:
            return True
        beside = sorted(self.parents[head] & self.linked[tail])
        if any(tail in self.parents[other] for other in beside):
            return True
        open_to_tail = {other for other in self.linked[tail] - self.parents[tail] if tail not in self.parents[other]}
        pairs = combinations(open_to_tail.intersection(beside), 2)
        if any(second not in self.linked[first] for first, second in pairs):
            return True
        return any((self.parents[other] & open_to_tail) - self.linked[head] - {head} for other in beside)
