"""Bayes ball: an open path between two sets of variables, or what blocks each path."""

from itertools import islice, pairwise

import networkx as nx

from bayeswork.explain import Formula, Step, Table, Working
from bayeswork.explain.methods.question import in_prose
from bayeswork.explain.pictures import draw_paths
from bayeswork.inference.graph import digraph
from bayeswork.inference.plan import Scope
from bayeswork.model.labels import listed
from bayeswork.model.model import Model

_MOST_PATHS = 20
_START, _END = -1, -2
_RULES = (
    "A chain (→ M →) or a fork (← M →) stops the ball if its middle is observed. A collider (→ M ←) stops it "
    "unless its middle, or a descendant of its middle, is observed."
)


class _Ball:
    def __init__(self, model: Model, given: Scope):
        self.model, self.given, self.above_given = model, set(given), model.ancestors(given)

    def kind(self, before: int, middle: int, after: int) -> str:
        return ("fork", "chain", "collider")[sum(end in self.model.parents[middle] for end in (before, after))]

    def passes(self, middle: int, is_collider: bool) -> bool:
        return middle in self.above_given if is_collider else middle not in self.given

    def open_path(self, x: Scope, y: Scope) -> list[int] | None:
        """A shortest open path, searched over (variable, whether the ball came down an arrow to it)."""
        came_from: dict[tuple[int, bool], tuple[int, bool] | None] = {(start, False): None for start in x}
        waiting = list(came_from)
        for place in waiting:
            variable, came_down = place
            if variable in y:
                trail = [place]
                while previous := came_from[trail[-1]]:
                    trail.append(previous)
                return [variable for variable, _ in reversed(trail)]
            moves = [(parent, False) for parent in self.model.parents[variable] if self.passes(variable, came_down)]
            moves += [(child, True) for child in self.model.children[variable] if self.passes(variable, False)]
            for move in moves:
                if move not in came_from and move[0] not in x:
                    came_from[move] = place
                    waiting.append(move)
        return None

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

    def reason(self, middle: int, kind: str) -> str:
        name = self.model.names[middle]
        if middle in self.given:
            return f"{name} is observed"
        if kind != "collider":
            return f"{name} is not observed"
        if middle not in self.above_given:
            return f"neither {name} nor a descendant is observed"
        seen = min(self.given & nx.descendants(digraph(self.model), middle))
        return f"its descendant {self.model.names[seen]} is observed"

    def triples(self, path: list[int]) -> list[tuple[list[int], str, bool]]:
        """Each three variables in a row, their kind, and whether the ball passes."""
        triples = [path[start : start + 3] for start in range(len(path) - 2)]
        kinds = [self.kind(*triple) for triple in triples]
        return [(t, kind, self.passes(t[1], kind == "collider")) for t, kind in zip(triples, kinds, strict=True)]


def explain_independence(model: Model, x: Scope, y: Scope, given: Scope) -> Working:
    """Whether `given` d-separates `x` from `y`, and why. The result is True or False."""
    ball = _Ball(model, given)
    first, second, observed = (listed(model.names[variable] for variable in part) for part in (x, y, given))
    title = f"Bayes ball: is {first} ⊥ {second}{f' | {observed}' * bool(given)}?"
    first, second, observed = (in_prose(model.names[variable] for variable in part) for part in (x, y, given))
    condition = f" given {observed}" if given else ""
    text = f"Observed: {observed or 'nothing'}. Roll a ball from {first} towards {second}, along or against the arrows."
    if path := ball.open_path(x, y):
        rows = [[ball.written(triple), kind, ball.reason(triple[1], kind)] for triple, kind, _ in ball.triples(path)]
        tables = [Table(["Triple", "Kind", "Open because"], rows)] if rows else []
        about = "The ball passes every triple on this path." if rows else "Nothing can block a direct edge."
        paths = Step(
            "Find an open path", about, [ball.written(path)], tables, draw_paths(model, x + y, given, [path], [])
        )
        verdict = f"One open path is enough: the graph does not make {first} independent of {second}{condition}."
    else:
        found = ball.paths(x, y, _MOST_PATHS + 1)
        shown = found[:_MOST_PATHS]
        blocks = [next((t[1], kind) for t, kind, passes in ball.triples(each) if not passes) for each in shown]
        rows = [
            [ball.written(each), f"{kind} at {model.names[middle]}", ball.reason(middle, kind)]
            for each, (middle, kind) in zip(shown, blocks, strict=True)
        ]
        about = "One triple that stops the ball blocks a path." if found else "No path joins them."
        about += f" Only the {_MOST_PATHS} shortest paths are shown; the others are blocked too." * (found != shown)
        tables = [Table(["Path", "Blocked by", "Because"], rows)] if rows else []
        figure = draw_paths(model, x + y, given, shown, [middle for middle, _ in blocks])
        paths = Step("Try every path", about, (), tables, figure)
        verdict = f"No path is open, so the graph makes {first} independent of {second}{condition}."
    steps = [Step("Set out the rules", f"{text} {_RULES}"), paths, Step("Conclude", verdict)]
    return Working(title, steps, path is None)
