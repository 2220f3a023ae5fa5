"""CPDAGs with background knowledge (Meek, 1995).

An edge is compelled if it has the same direction in every Markov-equivalent DAG that meets the user's constraints,
and reversible otherwise. Meek's rules are implemented here because pgmpy's equivalence classes take no constraints,
and its third rule orients edges that are reversible.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import combinations
from types import EllipsisType
from typing import NamedTuple, TypeAlias

import numpy as np

from bayeswork.core.errors import BayesworkError, ModelError, check_count
from bayeswork.core.labels import Labels, Name, Names, format_list
from bayeswork.network.model import Model, find_reachable
from bayeswork.network.nodes import Node

Arc: TypeAlias = tuple[int, int]  # a directed edge, as the positions of its parent and its child
Edges: TypeAlias = Iterable[tuple[Name, Name]]
Tiers: TypeAlias = Iterable[Iterable[Name] | Name | EllipsisType]
Support: TypeAlias = Mapping[Arc, float]  # the fraction of CPDAGs with each arc; a reversible edge gives half each way

# The share of an edge's support that settles its direction, as when half the CPDAGs compel it and the rest leave it
# reversible. More leaves more edges reversible, and less compels some by chance.
_MIN_CONFIDENCE = 0.75


class Constraints(NamedTuple):
    """Background knowledge about a graph. `allowed[parent, child]` says whether it may have that arc."""

    allowed: np.ndarray
    required: frozenset[Arc]
    max_parents: int

    @classmethod
    def from_options(
        cls,
        names: Sequence[Name],
        required: Edges | None = None,
        forbidden: Edges | None = None,
        tiers: Tiers | None = None,
        max_parents: int | None = None,
    ) -> "Constraints":
        """Read the options of `learn`, and raise an error if no DAG satisfies them."""
        labels = Names(names, "a column to be learnt")
        if max_parents is None:
            max_parents = len(names)
        check_count(max_parents, "max_parents", minimum=0)
        ranks = _read_tiers(tiers, labels)
        backwards = ranks[:, None] > ranks
        allowed = ~backwards & ~np.eye(len(names), dtype=bool)
        for arc in read_arcs(forbidden, labels):
            allowed[arc] = False
        arcs = sorted(set(read_arcs(required, labels)))
        if arcs:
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

    def forbids_reversal(self, arc: Arc) -> bool:
        return not self.allowed[arc[::-1]]

    def allows_more_than(self, arcs: Iterable[Arc]) -> bool:
        """Return whether two variables that the arcs do not join may be joined, without a cycle of required arcs."""
        absent = self.allowed.copy()
        for parent, child in arcs:
            absent[parent, child] = absent[child, parent] = False
        required = list_parents(self.required, len(absent))
        return any(
            not find_reachable(required, [parent]).issuperset(np.flatnonzero(children).tolist())
            for parent, children in enumerate(absent)
        )


def read_arcs(edges: Edges | None, names: Labels) -> list[Arc]:
    """Convert pairs of names to pairs of positions."""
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


def list_parents(arcs: Iterable[Arc], n_variables: int) -> list[list[int]]:
    parent_lists: list[list[int]] = [[] for _ in range(n_variables)]
    for parent, child in dict.fromkeys(arcs):
        parent_lists[child].append(parent)
    return parent_lists


def _check_required(arcs: list[Arc], names: Sequence[Name], max_parents: int) -> None:
    """Refuse required arcs that form a cycle, which `Model` detects, or that exceed `max_parents`."""
    families = zip(names, list_parents(arcs, len(names)), strict=True)
    for node in Model(Node(name, parents=[names[p] for p in parents]) for name, parents in families).nodes:
        if len(node.parents) > max_parents:
            raise ModelError(
                f"{node.name} may have {max_parents} parents, but {format_list(node.parents)} are required"
            )


def _read_tiers(tiers: Tiers | None, names: Labels) -> np.ndarray:
    """Return the rank of each variable's tier. A variable in no tier has NaN, which is neither earlier nor later."""
    ranks = np.full(len(names.labels), np.nan)
    if tiers is None:
        return ranks
    example = 'such as [["age", "sex"], ..., ["income"]], where ... is all the other columns'
    if isinstance(tiers, str | set | frozenset | dict) or not isinstance(tiers, Iterable):
        raise BayesworkError(f"Give tiers as a list from the earliest to the latest, {example}")
    tiers = list(tiers)
    if len(tiers) == 1 or sum(tier is ... for tier in tiers) > 1:
        raise BayesworkError(f"Give two tiers or more, {example}")
    default_rank = np.nan
    for rank, tier in enumerate(tiers):
        if tier is ...:
            default_rank = rank
            continue
        members: Iterable[Hashable] = [tier] if isinstance(tier, str) or not isinstance(tier, Iterable) else tier
        for variable in map(names.position, members):
            if ranks[variable] < rank:
                raise BayesworkError(f"{names.labels[variable]} is in two tiers")
            ranks[variable] = rank
    return np.where(np.isnan(ranks), default_rank, ranks)


class CPDAG(NamedTuple):
    """A CPDAG, held as the arcs of one of its DAGs and those of them that are not known to be compelled."""

    arcs: list[Arc]
    reversible: set[Arc]

    @property
    def compelled(self) -> set[Arc]:
        return set(self.arcs) - self.reversible

    @property
    def support(self) -> Support:
        halves = {arc: 0.5 for edge in sorted(self.reversible) for arc in (edge, edge[::-1])}
        return dict.fromkeys(self.arcs, 1.0) | halves


def to_cpdag(arcs: list[Arc], constraints: Constraints, arbitrary: Collection[Arc] = ()) -> CPDAG:
    """Orient the constrained arcs and the v-structures of a DAG, and then apply Meek's rules.

    The data did not choose the directions of the `arbitrary` arcs, so only a constraint can compel one of those.
    """
    pdag = _PDAG(arcs)
    parent_lists = defaultdict(list)
    for parent, child in arcs:
        if constraints.forbids_reversal((parent, child)):
            pdag.orient(parent, child)
        if (parent, child) not in arbitrary:
            parent_lists[child].append(parent)
    for child, parents in parent_lists.items():
        for first, second in combinations(parents, 2):
            if second not in pdag.adjacent[first]:
                pdag.orient(first, child)
                pdag.orient(second, child)
    pdag.apply_meek_rules(arc for arc in arcs if arc not in arbitrary)
    return CPDAG(arcs, {(parent, child) for parent, child in arcs if parent not in pdag.parents[child]})


def extend_to_dag(support: Support, constraints: Constraints) -> CPDAG:
    """Orient the edges into a DAG that meets the constraints and, where it can, follows the greater support.

    Like Dor and Tarsi's algorithm this removes one sink at a time, but a consistent extension may not exist, so it
    takes the least costly sink. Forbidden arcs are dropped, and so are the least supported beyond `max_parents`.
    """
    support = _apply_constraints(support, constraints)
    adjacent = _PDAG(support).adjacent
    arcs = []

    def rank_sink(sink: int) -> tuple[float, ...]:
        """Return the costs of pointing all the variable's edges at it, the most serious first."""
        others = adjacent[sink]
        n_required_reversed = sum((sink, other) in constraints.required for other in others)
        n_dropped = sum(not constraints.allowed[other, sink] for other in others)
        n_dropped += max(0, len(others) - constraints.max_parents)
        n_confident_reversed = sum(_is_confident(support, (sink, other)) for other in others)
        uncertain = [other for other in others if not _is_confident(support, (other, sink))]
        n_new_v_structures = sum(len(others - adjacent[other] - {other}) for other in uncertain)
        support_lost = sum(max(0, support.get((sink, other), 0) - support.get((other, sink), 0)) for other in others)
        return n_required_reversed, n_dropped, n_confident_reversed, n_new_v_structures, support_lost

    while adjacent:
        sink = min(sorted(adjacent, reverse=True), key=rank_sink)
        incoming = [(other, sink) for other in sorted(adjacent[sink]) if constraints.allowed[other, sink]]
        incoming.sort(key=lambda arc: (arc not in constraints.required, -_sum_directions(support, arc)))
        arcs += incoming[: constraints.max_parents]
        for other in adjacent.pop(sink):
            adjacent[other].remove(sink)
    return to_cpdag(sorted(arcs), constraints, {arc for arc in arcs if not _is_confident(support, arc)})


def _apply_constraints(support: Support, constraints: Constraints) -> Support:
    """Drop the forbidden edges, add the required, and give an edge's whole support to a direction that is implied."""
    edges = [arc for arc in support if constraints.allowed[arc] or constraints.allowed[arc[::-1]]]
    totals = {arc: _sum_directions(support, edge) for edge in edges for arc in (edge, edge[::-1])}
    totals |= {arc: 1.0 for edge in sorted(constraints.required) for arc in (edge, edge[::-1])}
    pdag = _PDAG(totals)
    for arc in totals:
        if constraints.forbids_reversal(arc) or (constraints.allowed[arc] and _is_confident(support, arc)):
            pdag.orient(*arc)
    pdag.apply_meek_rules(totals)
    result = {}
    for (parent, child), total in totals.items():
        if parent in pdag.parents[child]:
            result[parent, child] = total
        elif child not in pdag.parents[parent]:
            result[parent, child] = support.get((parent, child), 0)
    return result


def _sum_directions(support: Support, arc: Arc) -> float:
    return support.get(arc, 0) + support.get(arc[::-1], 0)


def _is_confident(support: Support, arc: Arc) -> bool:
    return arc in support and support[arc] >= _MIN_CONFIDENCE * _sum_directions(support, arc)


class _PDAG:
    """A partially directed graph, whose edges start undirected."""

    def __init__(self, edges: Iterable[Arc]):
        self.adjacent: defaultdict[int, set[int]] = defaultdict(set)
        self.parents: defaultdict[int, set[int]] = defaultdict(set)
        for first, second in edges:
            self.adjacent[first].add(second)
            self.adjacent[second].add(first)

    def orient(self, parent: int, child: int) -> None:
        self.parents[child].add(parent)

    def apply_meek_rules(self, candidates: Iterable[Arc]) -> None:
        """Orient each candidate arc that the rules imply, until none is left."""
        candidates, changed = list(candidates), True
        while changed:
            changed = False
            for parent, child in candidates:
                is_undirected = parent not in self.parents[child] and child not in self.parents[parent]
                if is_undirected and self._is_implied(parent, child):
                    self.orient(parent, child)
                    changed = True

    def _is_implied(self, tail: int, head: int) -> bool:
        """Test Meek's rules 1 to 4 in turn: would head → tail force a new v-structure or a cycle?"""
        if self.parents[tail] - self.adjacent[head]:
            return True
        between = sorted(self.parents[head] & self.adjacent[tail])
        if any(tail in self.parents[other] for other in between):
            return True
        undirected = {other for other in self.adjacent[tail] - self.parents[tail] if tail not in self.parents[other]}
        pairs = combinations(undirected.intersection(between), 2)
        if any(second not in self.adjacent[first] for first, second in pairs):
            return True
        return any((self.parents[other] & undirected) - self.adjacent[head] - {head} for other in between)
