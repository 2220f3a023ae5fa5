"""D-separation by the Bayes ball, with worked solutions that show an active path, or what blocks each path.

The ball passes straight through a collider with an observed descendant, as in Koller and Friedman's reachability
algorithm, where Shachter's would bounce off the descendant. Its route is therefore an active path.
"""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import networkx as nx

from bayeswork.core.labels import format_list
from bayeswork.inference.elimination import Scope
from bayeswork.network.explain.query import join_with_and
from bayeswork.network.graph import to_digraph
from bayeswork.network.model import Model
from bayeswork.network.pictures import draw_paths
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working

_MAX_PATHS = 20  # blocked paths to list; there can be exponentially many, and each takes a search
_SOURCE, _SINK = -1, -2  # extra nodes that turn a search between two sets into one between two nodes
_RULES = (
    "A chain (→ M →) or a fork (← M →) stops the ball if its middle is observed. A collider (→ M ←) stops it "
    "unless its middle, or a descendant of its middle, is observed."
)


class _Visit(NamedTuple):
    """The ball's arrival at a variable, from a parent or from a child."""

    variable: int
    from_parent: bool


class _Triple(NamedTuple):
    """Three consecutive variables of a path: a chain, a fork or a collider."""

    variables: list[int]
    middle: int
    kind: str
    is_active: bool


class _BayesBall:
    """The ball's rules in one graph with the `given` variables observed, and the steps that present them."""

    def __init__(self, model: Model, given: Scope):
        self.model, self.given, self.ancestors_of_given = model, set(given), model.ancestors(given)

    def is_active(self, middle: int, is_collider: bool) -> bool:
        return middle in self.ancestors_of_given if is_collider else middle not in self.given

    def iter_successors(self, visit: _Visit) -> Iterator[_Visit]:
        if self.is_active(visit.variable, is_collider=visit.from_parent):
            yield from (_Visit(parent, False) for parent in self.model.parents[visit.variable])
        if self.is_active(visit.variable, is_collider=False):
            yield from (_Visit(child, True) for child in self.model.children[visit.variable])

    def search(self, x: Scope) -> dict[_Visit, _Visit | None]:
        """Search breadth first from `x`. Return each visit, nearest first, with its predecessor."""
        predecessors: dict[_Visit, _Visit | None] = {_Visit(start, False): None for start in x}
        queue = list(predecessors)
        for visit in queue:
            for successor in self.iter_successors(visit):
                if successor not in predecessors and successor.variable not in x:
                    predecessors[successor] = visit
                    queue.append(successor)
        return predecessors

    def find_active_path(self, x: Scope, y: Scope) -> list[int]:
        """Return a shortest active path, or an empty list if there is none."""
        predecessors = self.search(x)
        visit = next((visit for visit in predecessors if visit.variable in y), None)
        path = []
        while visit:
            path.append(visit.variable)
            visit = predecessors[visit]
        return path[::-1]

    def find_shortest_paths(self, x: Scope, y: Scope, max_paths: int) -> list[list[int]]:
        """Return the shortest undirected paths from `x` to `y` that touch each set only at an end."""
        graph = nx.DiGraph([(_SOURCE, start) for start in x] + [(end, _SINK) for end in y])
        skeleton = to_digraph(self.model).to_undirected().to_directed().edges
        graph.add_edges_from((a, b) for a, b in skeleton if a not in y and b not in x)
        if not nx.has_path(graph, _SOURCE, _SINK):
            return []
        return [path[1:-1] for path in islice(nx.shortest_simple_paths(graph, _SOURCE, _SINK), max_paths)]

    def format_path(self, path: list[int]) -> Formula:
        names, parents = self.model.names, self.model.parents
        arrows = [f"{'→' if a in parents[b] else '←'} {names[b]}" for a, b in pairwise(path)]
        return Formula.joining(" ", [str(names[path[0]]), *arrows])

    def format_reason(self, triple: _Triple) -> str:
        middle, name = triple.middle, self.model.names[triple.middle]
        if middle in self.given:
            return f"{name} is observed"
        if triple.kind != "collider":
            return f"{name} is not observed"
        if middle not in self.ancestors_of_given:
            return f"neither {name} nor a descendant is observed"
        descendant = min(self.given & self.model.descendants([middle]))
        return f"its descendant {self.model.names[descendant]} is observed"

    def iter_triples(self, path: list[int]) -> Iterator[_Triple]:
        for before, middle, after in zip(path, path[1:], path[2:], strict=False):
            n_arrows_in = sum(end in self.model.parents[middle] for end in (before, after))
            kind = {0: "fork", 1: "chain", 2: "collider"}[n_arrows_in]
            yield _Triple([before, middle, after], middle, kind, self.is_active(middle, kind == "collider"))

    def explain_active_path(self, path: list[int], ends: Scope) -> Step:
        figure = draw_paths(self.model, ends, self.given, [path], [])
        rows = [
            [self.format_path(triple.variables), triple.kind, self.format_reason(triple)]
            for triple in self.iter_triples(path)
        ]
        if not rows:
            return Step("Find an open path", "Nothing can block a direct edge.", [self.format_path(path)], (), figure)
        text, table = "The ball passes every triple on this path.", Table(["Triple", "Kind", "Open because"], rows)
        return Step("Find an open path", text, [self.format_path(path)], [table], figure)

    def explain_blocked_paths(self, x: Scope, y: Scope) -> Step:
        shortest = self.find_shortest_paths(x, y, _MAX_PATHS + 1)
        paths = shortest[:_MAX_PATHS]
        blocks = [next(triple for triple in self.iter_triples(path) if not triple.is_active) for path in paths]
        figure = draw_paths(self.model, x + y, self.given, paths, [block.middle for block in blocks])
        if not paths:
            return Step("Try every path", "No path joins them.", figure=figure)
        rows = [
            [self.format_path(path), f"{block.kind} at {self.model.names[block.middle]}", self.format_reason(block)]
            for path, block in zip(paths, blocks, strict=True)
        ]
        text = "One triple that stops the ball blocks a path."
        if len(shortest) > _MAX_PATHS:
            text += f" Only the {_MAX_PATHS} shortest paths are shown; the others are blocked too."
        return Step("Try every path", text, (), [Table(["Path", "Blocked by", "Because"], rows)], figure)


def find_reachable(model: Model, x: Scope, given: Scope) -> set[int]:
    """Return the variables, outside `x` and `given`, that are d-connected to `x`."""
    return {visit.variable for visit in _BayesBall(model, given).search(x)}.difference(x, given)


def is_d_separated(model: Model, x: Scope, y: Scope, given: Scope) -> bool:
    return find_reachable(model, x, given).isdisjoint(y)


def explain_independence(model: Model, x: Scope, y: Scope, given: Scope) -> Working:
    """Work out whether `given` d-separates `x` from `y`. The result is True or False."""
    ball = _BayesBall(model, given)
    left, right, conditions = (format_list(model.get_names(part)) for part in (x, y, given))
    statement = f"{left} ⊥ {right} | {conditions}" if given else f"{left} ⊥ {right}"
    first, second, observed = (join_with_and(model.get_names(part)) for part in (x, y, given))
    condition = f" given {observed}" if given else ""
    text = f"Observed: {observed or 'nothing'}. Roll a ball from {first} towards {second}, along or against the arrows."
    if path := ball.find_active_path(x, y):
        paths_step = ball.explain_active_path(path, x + y)
        verdict = f"One open path is enough: the graph does not make {first} independent of {second}{condition}."
    else:
        paths_step = ball.explain_blocked_paths(x, y)
        verdict = f"No path is open, so the graph makes {first} independent of {second}{condition}."
    steps = [Step("Set out the rules", f"{text} {_RULES}"), paths_step, Step("Conclude", verdict)]
    answer = Step("Answer", f"{'No' if path else 'Yes'}. {verdict}")
    return Working(f"Bayes ball: is {statement}?", steps, not path, answer=answer)
