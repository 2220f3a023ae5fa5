"""A dynamic Bayesian network as an initial slice and a two-slice network (2-TBN), with unrolling and its TOML form.

In TOML, [nodes.Rain] describes a variable as in any network, and [start.Rain] gives its CPT in the initial slice.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError, UnknownNameError, check_count
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Name, Names, format_list
from bayeswork.network.formats.toml import FORMAT, format_node, read_nodes
from bayeswork.network.model import Model, find_reachable
from bayeswork.network.nodes import Node, NoisyOr, check_label

MAX_UNROLLED_NODES = 50_000  # a higher limit reaches later steps, but every node takes time and memory to build

_LAG_SUFFIX = "[t-1]"
_TIMED_NAME = re.compile(r"(?P<name>.+)\[(?P<step>-?[0-9]{1,18})\]", re.DOTALL)


class Previous(str):
    """A variable in the previous time slice, for use as a parent in a `TemporalNetwork`.

    `Previous("Rain")` is the string "Rain[t-1]".

    Parameters
    ----------
    name : str or int

    Raises
    ------
    ModelError
        If the name is empty, or already refers to the previous slice.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.Node("Rain", ["yes", "no"], {"yes": 0.7, "no": 0.3}, parents=[bw.Previous("Rain")]).parents
    ('Rain[t-1]',)
    """

    def __new__(cls, name: Name) -> Self:
        if str(check_label(name, "A variable's name")).endswith(_LAG_SUFFIX):
            raise ModelError(f"{name} already looks one step back. To look further, add a variable that copies it")
        return super().__new__(cls, f"{name}{_LAG_SUFFIX}")

    def __getnewargs__(self) -> tuple[str]:
        return (self.removesuffix(_LAG_SUFFIX),)


class TimedVariable(NamedTuple):
    """A variable at a time step, which is counted from 0."""

    variable: int
    step: int


class Slices:
    """The two ordinary networks that define a dynamic one.

    Attributes
    ----------
    n : int
        The number of variables in a slice.
    initial : Model
        The initial slice.
    two_slice : Model
        Any later slice, as variables 0 to n - 1, and the slice before it, in which variable v is numbered n + v.
    interface : scope
        The variables that have a child in the next slice.
    start_variables : scope
        The variables that have a separate CPT in the initial slice. Their nodes are `start`.
    first : int
        The number that the first step has in names such as "Rain[1]".
    """

    def __init__(self, nodes: Iterable[Node], start: Iterable[Node], first: int):
        check_count(first, "first", minimum=0)
        given = _check_chance_nodes(nodes, "nodes")
        self.first, self.n = int(first), len(given)
        self.variables = Names([node.name for node in given], "a variable")
        self.two_slice = Model([*given, *map(_make_lagged_node, given)])
        self.nodes = _check_chance_nodes(self.two_slice.nodes[: self.n], "nodes")
        self.interface = self.lagged_parents(set(range(self.n)))
        starts = self._match_start_nodes(_check_chance_nodes(start, "start"))
        self.start_variables = tuple(sorted(starts))
        try:
            self.initial = Model([starts.get(variable, node) for variable, node in enumerate(self.nodes)])
        except ModelError as error:
            raise ModelError(f"At the first step: {error}") from None
        self.start = _check_chance_nodes([self.initial.nodes[variable] for variable in self.start_variables], "start")

    def _match_start_nodes(self, start: Iterable[Node]) -> dict[int, Node]:
        """Validate the initial slice's nodes, and return them by variable with their states filled in."""
        starts: dict[int, Node] = {}
        for node in start:
            if (variable := self.variables.find(node.name)) is None:
                raise ModelError(f"In start, {self.variables.make_unknown_error(node.name)}")
            base = self.nodes[variable]
            if variable in starts:
                raise ModelError(f"start has two tables for {base.name}")
            if node.states not in ((), base.states) or node.cuts not in (None, base.cuts):
                raise ModelError(f"In start, {base.name} needs the same states as later on: {format_list(base.states)}")
            starts[variable] = node.changed(name=base.name, states=base.states, cuts=base.cuts, typical=base.typical)
        for variable, node in enumerate(self.nodes):
            if variable not in starts and max(self.two_slice.families[variable]) >= self.n:
                raise ModelError(f"{node.name} looks one step back, so it needs a table for the first step in start")
        return starts

    def lagged_parents(self, variables: Set[int]) -> tuple[int, ...]:
        """Return the variables of the previous slice that are parents of any of these."""
        return tuple(v for v in range(self.n) if not variables.isdisjoint(self.two_slice.children[self.n + v]))

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """Return the variables and their ancestors, over any number of slices."""
        parents = [{p % self.n for p in self.two_slice.parents[v] + self.initial.parents[v]} for v in range(self.n)]
        return find_reachable(parents, variables)

    def format_names(self, variables: Iterable[int]) -> str:
        return format_list(self.initial.get_names(variables))

    def format_state(self, variables: Iterable[int], state: int) -> str:
        """Write a joint state of the variables, given by its flat index, as "Rain=yes & Wind=no"."""
        nodes = [self.nodes[variable] for variable in variables]
        codes = np.unravel_index(state, [len(node.states) for node in nodes])
        return " & ".join(f"{node.name}={node.states[code]}" for node, code in zip(nodes, codes, strict=True))

    def name_at(self, variable: int, step: int) -> str:
        return f"{self.nodes[variable].name}[{self.first + step}]"

    def find_variable(self, text: str) -> int | None:
        """Return the variable in a name such as "Rain" or "Rain[2]", or None if there is none."""
        if (variable := self.variables.find(text)) is not None:
            return variable
        match = _TIMED_NAME.fullmatch(text.strip())
        return self.variables.find(match["name"]) if match else None

    def parse_timed_name(self, name: Name) -> TimedVariable:
        """Return the variable and the step of a name such as "Rain[2]"."""
        match = _TIMED_NAME.fullmatch(str(name).strip())
        if match is None:
            stem, _, subscript = str(name).rpartition("_")
            if self.variables.find(name) is None and self.variables.find(stem) is not None and subscript.isdigit():
                raise UnknownNameError(f"Write {name} as {stem}[{subscript}]: a step goes in square brackets")
            variable = self.variables.position(name)
            raise UnknownNameError(f"{name} needs the number of a step, as in {self.name_at(variable, 0)}")
        step = int(match["step"]) - self.first
        if step < 0:
            raise BayesworkError(f"There is no {name}: the first step is {self.first}, unless `first` says otherwise")
        return TimedVariable(self.variables.position(match["name"]), step)

    def unroll(self, steps: int) -> Iterator[Node]:
        """Return the nodes of the network unrolled over `steps` slices."""
        check_count(steps, "steps")
        if steps * self.n > MAX_UNROLLED_NODES:
            raise TooLargeError(
                f"{steps:,} steps make {steps * self.n:,} nodes, and the limit is {MAX_UNROLLED_NODES:,}. "
                "filter, smooth and forecast take a series of any length"
            )
        expand = cache(Model.expand_given_cpt)
        return (self._unroll_node(variable, step, expand) for step in range(steps) for variable in range(self.n))

    def _unroll_node(self, variable: int, step: int, expand: Callable[[Model, int], np.ndarray]) -> Node:
        model = self.two_slice if step else self.initial
        node = model.nodes[variable]
        names = {parent: self.name_at(parent % self.n, step - parent // self.n) for parent in model.parents[variable]}
        table: NoisyOr | np.ndarray | None = None if node.table is None else expand(model, variable)
        if isinstance(node.table, NoisyOr):  # keep the parameters: exact arithmetic would expose the rounded CPT
            state, causes, leak = node.table.state, node.table.causes.items(), node.table.leak
            table = NoisyOr(state, {names[model.variables.position(name)]: strength for name, strength in causes}, leak)
        name = self.name_at(variable, step)
        return Node(name, node.states, table, names.values(), node.cuts, typical=node.typical, learnt=node.learnt)


def _check_chance_nodes(nodes: object, argument: str) -> tuple[Node, ...]:
    """Return the nodes as a tuple, refusing decisions, utilities and anything else that is not a Node."""
    items = tuple(nodes) if isinstance(nodes, Iterable) else (nodes,)
    if not all(isinstance(node, Node) for node in items):
        raise ModelError(f"A TemporalNetwork's {argument} must be a list of Nodes, with no decisions or utilities")
    return items


def _make_lagged_node(node: Node) -> Node:
    """Return the node's copy in the previous slice. Its CPT is a placeholder, which inference never reads."""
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
    """Read a TOML document's nodes, its initial slice's nodes, and the number of its first step."""
    keys = validate_toml_table(document, _TemporalKeys, "a temporal network")
    nodes = _check_chance_nodes(read_nodes(keys.nodes), "nodes")
    return nodes, _check_chance_nodes(read_nodes(keys.start), "start"), keys.first


def format_temporal(slices: Slices) -> Iterator[str]:
    """Yield the lines of the network's TOML file."""
    yield f"format = {FORMAT}"
    yield 'kind = "temporal"'
    yield f"first = {slices.first}"
    for node in slices.nodes:
        yield from format_node(slices.two_slice, node)
    for node in slices.start:
        yield from format_node(slices.initial, node, "start")
