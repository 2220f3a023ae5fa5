"""A network over time as two ordinary models: its first step, and any later step beside the one before.

A network over time in TOML: [nodes.Rain] as in any network, and [start.Rain] for the first step.
"""

import re
from collections.abc import Iterable, Iterator, Set
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError, UnknownNameError, check_count
from bayeswork.core.files import checked
from bayeswork.core.labels import Name, Names, listed
from bayeswork.network.formats.toml import FORMAT, node_lines, read_nodes
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node, NoisyOr, checked_label

MOST_UNROLLED_NODES = 50_000

_BACK = "[t-1]"
_NUMBERED = re.compile(r"(?P<name>.+)\[(?P<step>-?[0-9]{1,18})\]", re.DOTALL)


class Previous(str):
    """A variable one step earlier, as a parent in a `TemporalNetwork`. It is the text "Rain[t-1]".

    Parameters
    ----------
    name : str or int
        The variable.

    Raises
    ------
    ModelError
        If the name is blank, or already looks back.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.Node("Rain", ["yes", "no"], {"yes": 0.7, "no": 0.3}, parents=[bw.Previous("Rain")]).parents
    ('Rain[t-1]',)
    """

    def __new__(cls, name: Name) -> Self:
        if str(checked_label(name, "A variable's name")).endswith(_BACK):
            raise ModelError(f"{name} already looks one step back. To look further, add a variable that copies it")
        return super().__new__(cls, f"{name}{_BACK}")

    def __getnewargs__(self) -> tuple[str]:
        return (self.removesuffix(_BACK),)


class Moment(NamedTuple):
    """A variable at a step, counted from 0."""

    variable: int
    step: int


class Slices:
    """The `opening` model has the n variables. The `later` one has them too, and then each one step earlier.

    `restarted` variables have a table of their own at the first step. `carried` ones are seen by the next step.
    """

    def __init__(self, nodes: Iterable[Node], start: Iterable[Node], first: int):
        check_count(first, "first", least=0)
        typed = chance_nodes(nodes, "nodes")
        self.first, self.n = int(first), len(typed)
        self.variables = Names([node.name for node in typed], "a variable")
        self.later = Model([*typed, *map(_a_step_earlier, typed)])
        self.nodes = chance_nodes(self.later.nodes[: self.n], "nodes")
        self.carried = self.carried_to(set(range(self.n)))
        starts = self._starts(chance_nodes(start, "start"))
        self.restarted = tuple(sorted(starts))
        try:
            self.opening = Model([starts.get(variable, node) for variable, node in enumerate(self.nodes)])
        except ModelError as error:
            raise ModelError(f"At the first step: {error}") from None
        self.start = chance_nodes([self.opening.nodes[variable] for variable in self.restarted], "start")

    def _starts(self, start: Iterable[Node]) -> dict[int, Node]:
        starts: dict[int, Node] = {}
        for node in start:
            if (variable := self.variables.find(node.name)) is None:
                raise ModelError(f"In start, {self.variables.unknown(node.name)}")
            own = self.nodes[variable]
            if variable in starts:
                raise ModelError(f"start has two tables for {own.name}")
            if node.states not in ((), own.states) or node.cuts not in (None, own.cuts):
                raise ModelError(f"In start, {own.name} needs the same states as later on: {listed(own.states)}")
            starts[variable] = node.changed(name=own.name, states=own.states, cuts=own.cuts, typical=own.typical)
        for variable, node in enumerate(self.nodes):
            if variable not in starts and max(self.later.families[variable]) >= self.n:
                raise ModelError(f"{node.name} looks one step back, so it needs a table for the first step in start")
        return starts

    def carried_to(self, variables: Set[int]) -> tuple[int, ...]:
        """The variables that any of these look back at."""
        return tuple(v for v in range(self.n) if not variables.isdisjoint(self.later.children[self.n + v]))

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """The variables, and all from which a path leads to one of them, over any number of steps."""
        found, grown = set[int](), set(variables)
        while grown != found:
            found = grown
            grown = self.opening.ancestors({variable % self.n for variable in self.later.ancestors(found)})
        return found

    def name_at(self, variable: int, step: int) -> str:
        return f"{self.nodes[variable].name}[{self.first + step}]"

    def variable_in(self, text: str) -> int | None:
        """The variable that "Rain" or "Rain[2]" is about."""
        if (variable := self.variables.find(text)) is not None:
            return variable
        numbered = _NUMBERED.fullmatch(text.strip())
        return self.variables.find(numbered["name"]) if numbered else None

    def moment(self, name: Name) -> Moment:
        """What a name such as "Rain[2]" refers to."""
        numbered = _NUMBERED.fullmatch(str(name).strip())
        if numbered is None:
            stem, _, subscript = str(name).rpartition("_")
            if self.variables.find(name) is None and self.variables.find(stem) is not None and subscript.isdigit():
                raise UnknownNameError(f"Write {name} as {stem}[{subscript}]: a step goes in square brackets")
            variable = self.variables.position(name)
            raise UnknownNameError(f"{name} needs the number of a step, as in {self.name_at(variable, 0)}")
        step = int(numbered["step"]) - self.first
        if step < 0:
            raise BayesworkError(f"There is no {name}: the first step is {self.first}, unless `first` says otherwise")
        return Moment(self.variables.position(numbered["name"]), step)

    def unrolled(self, steps: int) -> Iterator[Node]:
        """A node for each variable at each step."""
        check_count(steps, "steps")
        if steps * self.n > MOST_UNROLLED_NODES:
            raise TooLargeError(
                f"{steps:,} steps make {steps * self.n:,} nodes, and the limit is {MOST_UNROLLED_NODES:,}. "
                "filter, smooth and forecast take a series of any length"
            )
        return (self._node_at(variable, step) for step in range(steps) for variable in range(self.n))

    def _node_at(self, variable: int, step: int) -> Node:
        model = self.later if step else self.opening
        node = model.nodes[variable]
        names = {parent: self.name_at(parent % self.n, step - parent // self.n) for parent in model.parents[variable]}
        table: NoisyOr | np.ndarray | None = model.entries.get(variable)
        if isinstance(node.table, NoisyOr):  # its entries are rounded, which fractions would show
            state, causes, leak = node.table.state, node.table.causes.items(), node.table.leak
            table = NoisyOr(state, {names[model.variables.position(name)]: own for name, own in causes}, leak)
        name = self.name_at(variable, step)
        return Node(name, node.states, table, names.values(), node.cuts, typical=node.typical, learnt=node.learnt)


def chance_nodes(nodes: object, argument: str) -> tuple[Node, ...]:
    found = tuple(nodes) if isinstance(nodes, Iterable) else (nodes,)
    if not all(isinstance(node, Node) for node in found):
        raise ModelError(f"A TemporalNetwork's {argument} must be a list of Nodes, with no decisions or utilities")
    return found


def _a_step_earlier(node: Node) -> Node:
    """Its table is never used, since the step before supplies its probabilities."""
    if not node.states:
        raise ModelError(f"No states are given for {node.name}")
    return Node(Previous(node.name), node.states, np.full(len(node.states), 1 / len(node.states)), cuts=node.cuts)


class _TemporalKeys(msgspec.Struct):
    kind: str
    format: int = FORMAT
    first: int = 1
    nodes: dict[str, Any] = {}
    start: dict[str, Any] = {}


def read_temporal(document: dict[str, Any]) -> tuple[Iterable[Node], Iterable[Node], int]:
    """The nodes, the start and the first step's number."""
    keys = checked(document, _TemporalKeys, "a temporal network")
    return chance_nodes(read_nodes(keys.nodes), "nodes"), chance_nodes(read_nodes(keys.start), "start"), keys.first


def temporal_lines(slices: Slices) -> Iterator[str]:
    yield f"format = {FORMAT}"
    yield 'kind = "temporal"'
    yield f"first = {slices.first}"
    for node in slices.nodes:
        yield from node_lines(slices.later, node)
    for node in slices.start:
        yield from node_lines(slices.opening, node, "start")
