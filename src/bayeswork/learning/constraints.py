"""What a user says of a graph before it is searched for."""

from collections.abc import Hashable, Iterable, Sequence
from types import EllipsisType
from typing import NamedTuple, TypeAlias

import numpy as np

from bayeswork.model.errors import BayesworkError, ModelError, check_count
from bayeswork.model.labels import Labels, Name, Names, listed
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node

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
