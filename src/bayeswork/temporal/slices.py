"""A dynamic Bayesian network as an initial slice and a two-slice network (2-TBN), with unrolling and its TOML form.

In TOML, [nodes.Rain] describes a variable as in any network, and [start.Rain] gives its CPT in the initial slice.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import cache
from typing import Any, NamedTuple, Self, cast

import msgspec
import numpy as np
import pandas as pd

from bayeswork.core.codes import CodedColumns
from bayeswork.core.errors import BayesworkError, ModelError, TooLargeError, UnknownNameError, check_count
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Name, Names, format_list
from bayeswork.gaussian.model import MixedNode, check_parent_kinds, list_parent_names, to_discrete_node
from bayeswork.gaussian.nodes import (
    GaussianNode,
    copy_gaussian_node,
    expand_node,
    format_gaussian_node,
    read_mixed_nodes,
)
from bayeswork.network.formats.toml import FORMAT, format_node
from bayeswork.network.model import Model, find_reachable
from bayeswork.network.nodes import Binomial, Node, NoisyOr, check_label, rename_parents
from bayeswork.network.plates import refuse_plates
from bayeswork.temporal.equations import Families, GaussianFamily

MAX_UNROLLED_NODES = 50_000  # a higher limit reaches later steps, but every node takes time and memory to build

_MOMENTS = pd.Index(["mean", "sd"])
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
            raise ModelError(f"{name} is already in the previous step. For a longer lag, add a variable that copies it")
        return super().__new__(cls, f"{name}{_LAG_SUFFIX}")

    def __getnewargs__(self) -> tuple[str]:
        return (self.removesuffix(_LAG_SUFFIX),)


class TimedVariable(NamedTuple):
    """A variable at a time step, which is counted from 0."""

    variable: int
    step: int


class Slices:
    """The two ordinary networks that define a dynamic one.

    In them, and in `nodes` and `start`, a Gaussian variable is a placeholder with one bin and no parents. `families`
    holds its equations, and `given_nodes` and `given_start` its node.

    Attributes
    ----------
    n : int
        The number of variables in a slice.
    initial : Model
        The initial slice.
    two_slice : Model
        Any later slice, as variables 0 to n - 1, and the slice before it, in which variable v is numbered n + v.
    interface : scope
        The variables that have a discrete child in the next slice.
    numeric : scope
        The Gaussian variables.
    families : pair of dicts
        Each Gaussian variable's family in the initial slice, and in later ones.
    start_variables : scope
        The variables that have a separate CPT in the initial slice. Their nodes are `start`.
    first : int
        The number that the first step has in names such as "Rain[1]".
    """

    def __init__(self, nodes: Iterable[MixedNode], start: Iterable[MixedNode], first: int):
        check_count(first, "first", minimum=0)
        given = _check_chance_nodes(nodes, "nodes")
        self.first, self.n = int(first), len(given)
        self.variables = Names([node.name for node in given], "a variable")
        self.numeric = tuple(variable for variable, node in enumerate(given) if isinstance(node, GaussianNode))
        starts = self._match_start_nodes(given, _check_chance_nodes(start, "start"))
        self.start_variables = tuple(sorted(starts))
        placeholders = list(map(to_discrete_node, given))
        lagged = list(map(_make_lagged_node, placeholders))
        self._check_graph([*given, *lagged])
        self.two_slice = Model([*placeholders, *lagged])
        self.nodes = cast(tuple[Node, ...], self.two_slice.nodes[: self.n])
        self.interface = self.lagged_parents(set(range(self.n)))
        later = self._expand_families(given, self.two_slice)
        for variable, node in enumerate(given):
            if variable not in starts and max(_list_parents(variable, self.two_slice, later), default=0) >= self.n:
                raise ModelError(f"{node.name} has a parent in the previous step, so it needs an initial CPT in start")
        self.given_nodes = [given[v] if v in self.numeric else node for v, node in enumerate(self.nodes)]
        first_nodes = [starts.get(variable, node) for variable, node in enumerate(self.given_nodes)]
        try:
            self._check_graph(first_nodes)
            self.initial = Model(map(to_discrete_node, first_nodes))
            self.families = self._expand_families(first_nodes, self.initial), later
        except ModelError as error:
            raise ModelError(f"At the first step: {error}") from None
        self.start = cast(tuple[Node, ...], tuple(self.initial.nodes[variable] for variable in self.start_variables))
        pairs = zip(self.start_variables, self.start, strict=True)
        self.given_start = [starts[variable] if variable in self.numeric else node for variable, node in pairs]

    def _match_start_nodes(self, nodes: Sequence[MixedNode], start: Iterable[MixedNode]) -> dict[int, MixedNode]:
        """Validate the initial slice's nodes, and return them by variable with their states filled in."""
        starts: dict[int, MixedNode] = {}
        for node in start:
            if (variable := self.variables.find(node.name)) is None:
                raise ModelError(f"In start, {self.variables.make_unknown_error(node.name)}")
            base = nodes[variable]
            if variable in starts:
                raise ModelError(f"start has two nodes for {base.name}")
            if isinstance(node, GaussianNode) and isinstance(base, GaussianNode):
                starts[variable] = node.changed(name=base.name)
            elif isinstance(node, GaussianNode) or isinstance(base, GaussianNode):
                raise ModelError(f"In start, {base.name} must be a {type(base).__name__}, as it is later on")
            elif node.states not in ((), base.states) or node.cuts not in (None, base.cuts):
                raise ModelError(f"In start, {base.name} needs the same states as later on: {format_list(base.states)}")
            else:
                starts[variable] = node.changed(
                    name=base.name, states=base.states, cuts=base.cuts, typical=base.typical
                )
        return starts

    def _check_graph(self, nodes: Sequence[MixedNode]) -> None:
        """Check the edges at Gaussian nodes, which their placeholders lack."""
        if not self.numeric:
            return
        graph = Model(Node(node.name, parents=list_parent_names(node)) for node in nodes)
        numeric = {variable: node for variable, node in enumerate(nodes) if variable % self.n in self.numeric}
        check_parent_kinds(graph, {variable: graph.positions(node.parents) for variable, node in numeric.items()})

    def _expand_families(self, nodes: Sequence[MixedNode], model: Model) -> Families:
        return {
            variable: GaussianFamily(
                expand_node(node, model),
                model.positions(node.parents),
                model.positions(node.discrete_parents),
            )
            for variable, node in enumerate(nodes)
            if isinstance(node, GaussianNode)
        }

    @property
    def is_linear_gaussian(self) -> bool:
        return len(self.numeric) == self.n

    def add_previous(self, codes: CodedColumns) -> CodedColumns:
        """Add each variable's codes at the step before. Those of a sequence's first row must not be read."""
        return codes | {self.n + variable: np.roll(column, 1) for variable, column in codes.items()}

    def get_families(self, is_initial: bool) -> Families:
        return self.families[0 if is_initial else 1]

    def find_lagged_numbers(self, variables: Iterable[int]) -> tuple[int, ...]:
        """Return the Gaussian variables of the previous slice that are parents of these Gaussian ones."""
        parents = {parent for variable in variables for parent in self.families[1][variable].parents}
        return tuple(sorted(parent - self.n for parent in parents if parent >= self.n))

    def find_discrete_parents(self, variables: Iterable[int]) -> tuple[int, ...]:
        """Return the discrete parents of the Gaussian ones among the variables, numbered as in `two_slice`."""
        families = [own[variable] for variable in variables if variable in self.numeric for own in self.families]
        return tuple(sorted({parent for family in families for parent in family.discrete_parents}))

    def read_targets(self, names: Any) -> tuple[int, ...]:
        """Return the variables of a posterior: discrete ones, or one number."""
        targets = self.initial.read_targets(names)
        if len(targets) > 1 and (numbers := [variable for variable in targets if variable in self.numeric]):
            raise BayesworkError(f"{self.nodes[numbers[0]].name} is continuous, so it must be the only target")
        return targets

    def label_posterior(self, targets: Sequence[int]) -> pd.Index:
        if targets[0] in self.numeric:
            return _MOMENTS.rename(self.nodes[targets[0]].name)
        return self.initial.make_index(targets)

    def tabulate_equation(self, variable: int, is_initial: bool) -> pd.DataFrame:
        """Return a number's intercept, slopes and sd for each combination of its discrete parents' states."""
        family, model = self.get_families(is_initial)[variable], self.two_slice
        intercepts, slopes, sds = family.cpd.tabulate()
        table = np.column_stack([intercepts.ravel(), slopes.reshape(sds.size, len(family.parents)), sds.ravel()])
        index = model.make_index(family.discrete_parents) if family.discrete_parents else None
        return pd.DataFrame(table, index, ["intercept", *model.get_names(family.parents), "sd"])

    def count_parameters(self) -> int:
        """Count the free parameters of every node, those of `start` included."""
        total = 0
        for model, families, variables in [
            (self.initial, self.families[0], self.start_variables),
            (self.two_slice, self.families[1], range(self.n)),
        ]:
            total += sum(model.size(model.parents[v]) * (model.sizes[v] - 1) for v in variables)
            total += sum(families[v].cpd.count_parameters() for v in variables if v in families)
        return total

    def lagged_parents(self, variables: Set[int]) -> tuple[int, ...]:
        """Return the variables of the previous slice that are parents of any of these."""
        return tuple(v for v in range(self.n) if not variables.isdisjoint(self.two_slice.children[self.n + v]))

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """Return the variables and their ancestors, over any number of slices."""
        slices = list(zip((self.initial, self.two_slice), self.families, strict=True))
        parents = [{p % self.n for own in slices for p in _list_parents(v, *own)} for v in range(self.n)]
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

    def unroll(self, steps: int) -> Iterator[Any]:
        """Return the nodes of the network unrolled over `steps` slices."""
        check_count(steps, "steps")
        if steps * self.n > MAX_UNROLLED_NODES:
            raise TooLargeError(
                f"{steps:,} steps make {steps * self.n:,} nodes, and the limit is {MAX_UNROLLED_NODES:,}. "
                "filter, smooth and forecast take a series of any length"
            )
        expand = cache(Model.expand_given_cpt)
        return (self._unroll_node(variable, step, expand) for step in range(steps) for variable in range(self.n))

    def _unroll_node(self, variable: int, step: int, expand: Callable[[Model, int], np.ndarray]) -> MixedNode:
        model, name = self.two_slice if step else self.initial, self.name_at(variable, step)
        parents = _list_parents(variable, model, self.get_families(is_initial=not step))
        names = {parent: self.name_at(parent % self.n, step - parent // self.n) for parent in parents}
        if variable in self.numeric:
            is_start = not step and variable in self.start_variables
            given = self.given_start[self.start_variables.index(variable)] if is_start else self.given_nodes[variable]
            return copy_gaussian_node(cast(GaussianNode, given), name, list(names.values()))
        node = model.nodes[variable]
        table: NoisyOr | np.ndarray | None = None if node.table is None else expand(model, variable)
        if isinstance(node.table, NoisyOr | Binomial):  # exact arithmetic would expose the rounded CPT
            table = rename_parents(node.table, {model.names[parent]: new for parent, new in names.items()})
        return Node(name, node.states, table, names.values(), node.cuts, typical=node.typical, learnt=node.learnt)


def _list_parents(variable: int, model: Model, families: Families) -> tuple[int, ...]:
    family = families.get(variable)
    return model.parents[variable] if family is None else family.discrete_parents + family.parents


def _check_chance_nodes(nodes: object, argument: str) -> tuple[MixedNode, ...]:
    """Return the nodes as a tuple, refusing decisions, utilities and anything else that is not a chance node."""
    items = tuple(nodes) if isinstance(nodes, Iterable) else (nodes,)
    if not all(isinstance(node, MixedNode) for node in items):
        raise ModelError(f"A TemporalNetwork's {argument} must be a list of Nodes, with no decisions or utilities")
    refuse_plates(items, "but in a TemporalNetwork brackets hold the step. Give each copy a node of its own")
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


def read_temporal(document: dict[str, Any]) -> tuple[list[MixedNode], list[MixedNode], int]:
    """Read a TOML document's nodes, its initial slice's nodes, and the number of its first step."""
    keys = validate_toml_table(document, _TemporalKeys, "a temporal network")
    return read_mixed_nodes(keys.nodes), read_mixed_nodes(keys.start), keys.first


def format_temporal(slices: Slices) -> Iterator[str]:
    """Yield the lines of the network's TOML file."""
    yield f"format = {FORMAT}"
    yield 'kind = "temporal"'
    yield f"first = {slices.first}"
    for section, model, nodes in [
        ("nodes", slices.two_slice, slices.given_nodes),
        ("start", slices.initial, slices.given_start),
    ]:
        for node in nodes:
            if isinstance(node, GaussianNode):
                yield from format_gaussian_node(node, section)
            else:
                yield from format_node(model, node, section)
