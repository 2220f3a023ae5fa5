"""Bayes ball: an open path between two sets of variables, or what blocks each path."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import networkx as nx

from bayeswork.core.labels import listed
from bayeswork.inference.elimination import Scope
from bayeswork.network.explain.query import in_prose
from bayeswork.network.graph import digraph
from bayeswork.network.model import Model
from bayeswork.network.pictures import draw_paths
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working

_MOST_PATHS = 20
_START, _END = -1, -2
_RULES = (
    "A chain (→ M →) or a fork (← M →) stops the ball if its middle is observed. A collider (→ M ←) stops it "
    "unless its middle, or a descendant of its middle, is observed."
)


class _Place(NamedTuple):
    """Where the ball is, and whether it came down an arrow to get there."""

    variable: int
    came_down: bool


class _Triple(NamedTuple):
    """Three variables in a row on a path."""

    variables: list[int]
    kind: str
    passes: bool

    @property
    def middle(self) -> int:
        return self.variables[1]


class _Ball:
    def __init__(self, model: Model, given: Scope):
        self.model, self.given, self.above_given = model, set(given), model.ancestors(given)

    def kind(self, before: int, middle: int, after: int) -> str:
        arrows_in = sum(end in self.model.parents[middle] for end in (before, after))
        return {0: "fork", 1: "chain", 2: "collider"}[arrows_in]

    def passes(self, middle: int, is_collider: bool) -> bool:
        return middle in self.above_given if is_collider else middle not in self.given

    def moves(self, place: _Place) -> Iterator[_Place]:
        if self.passes(place.variable, is_collider=place.came_down):
            yield from (_Place(parent, False) for parent in self.model.parents[place.variable])
        if self.passes(place.variable, is_collider=False):
            yield from (_Place(child, True) for child in self.model.children[place.variable])

    def roll(self, x: Scope) -> dict[_Place, _Place | None]:
        """Every place that the ball gets to from `x`, the nearest first, with the place that it came from."""
        came_from: dict[_Place, _Place | None] = {_Place(start, False): None for start in x}
        waiting = list(came_from)
        for place in waiting:
            for move in self.moves(place):
                if move not in came_from and move.variable not in x:
                    came_from[move] = place
                    waiting.append(move)
        return came_from

    def open_path(self, x: Scope, y: Scope) -> list[int]:
        """A shortest open path, or an empty one if there is none."""
        came_from = self.roll(x)
        place = next((place for place in came_from if place.variable in y), None)
        path = []
        while place:
            path.append(place.variable)
            place = came_from[place]
        return path[::-1]

    def paths(self, x: Scope, y: Scope, most: int) -> list[list[int]]:
        """The shortest paths from `x` to `y` that touch each only at an end, whatever the arrows."""
        graph = nx.DiGraph([(_START, start) for start in x] + [(end, _END) for end in y])
        both_ways = digraph(self.model).to_undirected().to_directed().edges
        graph.add_edges_from((a, b) for a, b in both_ways if a not in y and b not in x)
        if not nx.has_path(graph, _START, _END):
            return []
        return [path[1:-1] for path in islice(nx.shortest_simple_paths(graph, _START, _END), most)]

    def written(self, path: list[int]) -> Formula:
        names, parents = self.model.names, self.model.parents
        moves = [f"{'→' if a in parents[b] else '←'} {names[b]}" for a, b in pairwise(path)]
        return Formula.joining(" ", [str(names[path[0]]), *moves])

    def reason(self, triple: _Triple) -> str:
        middle, name = triple.middle, self.model.names[triple.middle]
        if middle in self.given:
            return f"{name} is observed"
        if triple.kind != "collider":
            return f"{name} is not observed"
        if middle not in self.above_given:
            return f"neither {name} nor a descendant is observed"
        seen = min(self.given & nx.descendants(digraph(self.model), middle))
        return f"its descendant {self.model.names[seen]} is observed"

    def triples(self, path: list[int]) -> Iterator[_Triple]:
        for start in range(len(path) - 2):
            variables = path[start : start + 3]
            kind = self.kind(*variables)
            yield _Triple(variables, kind, self.passes(variables[1], kind == "collider"))

    def open_step(self, path: list[int], ends: Scope) -> Step:
        figure = draw_paths(self.model, ends, self.given, [path], [])
        rows = [[self.written(triple.variables), triple.kind, self.reason(triple)] for triple in self.triples(path)]
        if not rows:
            return Step("Find an open path", "Nothing can block a direct edge.", [self.written(path)], (), figure)
        text, table = "The ball passes every triple on this path.", Table(["Triple", "Kind", "Open because"], rows)
        return Step("Find an open path", text, [self.written(path)], [table], figure)

    def blocked_step(self, x: Scope, y: Scope) -> Step:
        found = self.paths(x, y, _MOST_PATHS + 1)
        paths = found[:_MOST_PATHS]
        blocks = [next(triple for triple in self.triples(path) if not triple.passes) for path in paths]
        figure = draw_paths(self.model, x + y, self.given, paths, [block.middle for block in blocks])
        if not paths:
            return Step("Try every path", "No path joins them.", figure=figure)
        rows = [
            [self.written(path), f"{block.kind} at {self.model.names[block.middle]}", self.reason(block)]
            for path, block in zip(paths, blocks, strict=True)
        ]
        text = "One triple that stops the ball blocks a path."
        if len(found) > _MOST_PATHS:
            text += f" Only the {_MOST_PATHS} shortest paths are shown; the others are blocked too."
        return Step("Try every path", text, (), [Table(["Path", "Blocked by", "Because"], rows)], figure)


def reachable(model: Model, x: Scope, given: Scope) -> set[int]:
    """The variables, outside `x` and `given`, to which a path from `x` is open."""
    return {place.variable for place in _Ball(model, given).roll(x)}.difference(x, given)


def separated(model: Model, x: Scope, y: Scope, given: Scope) -> bool:
    """Whether `given` d-separates `x` from `y`."""
    return reachable(model, x, given).isdisjoint(y)


def explain_independence(model: Model, x: Scope, y: Scope, given: Scope) -> Working:
    """Whether `given` d-separates `x` from `y`, and why. The result is True or False."""
    ball = _Ball(model, given)
    left, right, behind_bar = (listed(model.names[variable] for variable in part) for part in (x, y, given))
    statement = f"{left} ⊥ {right} | {behind_bar}" if given else f"{left} ⊥ {right}"
    first, second, observed = (in_prose(model.names[variable] for variable in part) for part in (x, y, given))
    condition = f" given {observed}" if given else ""
    text = f"Observed: {observed or 'nothing'}. Roll a ball from {first} towards {second}, along or against the arrows."
    if path := ball.open_path(x, y):
        paths = ball.open_step(path, x + y)
        verdict = f"One open path is enough: the graph does not make {first} independent of {second}{condition}."
    else:
        paths = ball.blocked_step(x, y)
        verdict = f"No path is open, so the graph makes {first} independent of {second}{condition}."
    steps = [Step("Set out the rules", f"{text} {_RULES}"), paths, Step("Conclude", verdict)]
    return Working(f"Bayes ball: is {statement}?", steps, not path)
