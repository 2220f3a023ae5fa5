"""A checked set of nodes, numbered for the code that works on arrays."""

import graphlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.model.entries import probabilities, typed_entries
from bayeswork.model.errors import BayesworkError, ModelError, UnknownNameError
from bayeswork.model.labels import Labels, Names, listed
from bayeswork.model.nodes import Node, bin_of
from bayeswork.model.numbers import as_fraction


class Model:
    """Nodes that form a valid network. A variable is its node's position; a state's position is its code.

    A table has an axis for each variable of the node's family: its parents in order, then itself.
    """

    def __init__(self, nodes: Iterable[Node]):
        self.nodes = tuple(nodes) if isinstance(nodes, Iterable) else ()
        if not self.nodes or not all(isinstance(node, Node) for node in self.nodes):
            raise ModelError("A network needs a list of one or more Nodes")
        self.names = tuple(node.name for node in self.nodes)
        name, times = Counter(map(str, self.names)).most_common(1)[0]
        if times > 1:
            raise ModelError(f"{times} nodes are named {name}")
        self.variables = Names(self.names, "a variable")
        self.states = tuple(Labels(node.states, f"a state of {node.name}") for node in self.nodes)
        self.sizes = tuple(len(node.states) for node in self.nodes)
        self.parents = tuple(map(self._parents_of, self.nodes))
        self.families = tuple((*parents, variable) for variable, parents in enumerate(self.parents))
        self.order = self._parents_first()
        self.entries: dict[int, np.ndarray] = {}  # as typed; holds Fractions where they were
        self._indexes: dict[int, pd.Index] = {}
        self._tables: list[np.ndarray] = []
        for variable, node in enumerate(self.nodes):
            if node.table is not None:
                self.require_states(self.families[variable])
                states = [self.states[member] for member in self.families[variable]]
                self.entries[variable] = typed_entries(node, states)
                self._tables.append(probabilities(node, states, self.entries[variable]))

    def _parents_of(self, node: Node) -> tuple[int, ...]:
        try:
            parents = tuple(map(self.variables.position, node.parents))
        except UnknownNameError as error:
            raise ModelError(f"Among the parents of {node.name}, {error}") from None
        if len(set(parents)) < len(parents):
            raise ModelError(f"{node.name} lists a parent twice")
        return parents

    def _parents_first(self) -> tuple[int, ...]:
        try:
            return tuple(graphlib.TopologicalSorter(dict(enumerate(self.parents))).static_order())
        except graphlib.CycleError as error:
            cycle = " → ".join(str(self.names[variable]) for variable in error.args[1])
            raise ModelError(f"The edges form a cycle: {cycle}") from None

    def require_states(self, variables: Iterable[int]) -> None:
        """Refuse to go on unless each of the variables has states."""
        if bare := [self.names[variable] for variable in variables if not self.sizes[variable]]:
            raise ModelError(f"No states are given for {listed(bare)}")

    @property
    def has_tables(self) -> bool:
        return len(self._tables) == len(self.nodes)

    @property
    def tables(self) -> list[np.ndarray]:
        """Each variable's read-only float table."""
        if not self.has_tables:
            bare = listed(node.name for node in self.nodes if node.table is None)
            raise ModelError(f"This network answers graph questions only: there is no table for {bare}")
        return self._tables

    def exact_table(self, variable: int) -> np.ndarray:
        """The variable's table in Fractions."""
        shape = self.tables[variable].shape
        table = np.array([as_fraction(entry) for entry in self.entries[variable].flat]).reshape(shape)
        return table / table.sum(axis=-1, keepdims=True)

    @cached_property
    def children(self) -> tuple[list[int], ...]:
        children: tuple[list[int], ...] = tuple([] for _ in self.nodes)
        for child, parents in enumerate(self.parents):
            for parent in parents:
                children[parent].append(child)
        return children

    @cached_property
    def findings(self) -> dict[tuple[Any, Any], tuple[int, int]]:
        """The (variable, code) of each (name, state) as the nodes spell them."""
        return {(n.name, state): (v, code) for v, n in enumerate(self.nodes) for code, state in enumerate(n.states)}

    @cached_property
    def with_zeros(self) -> set[int]:
        return {variable for variable, table in enumerate(self.tables) if not table.all()}

    def index(self, variables: Sequence[int]) -> pd.Index:
        """The states of a variable, or every combination for several, as a pandas index."""
        if len(variables) > 1:
            return pd.MultiIndex.from_product([self.index([variable]) for variable in variables])
        [variable] = variables
        if variable not in self._indexes:
            self._indexes[variable] = pd.Index(self.nodes[variable].states, name=self.names[variable])
        return self._indexes[variable].view()

    def distribution(self, variables: Sequence[int], probabilities: np.ndarray) -> pd.Series:
        """An array with an axis for each variable, labelled by their states."""
        return pd.Series(probabilities.ravel(), self.index(variables), name="probability", copy=False)

    @cached_property
    def all_states(self) -> pd.MultiIndex:
        """Every (variable, state)."""
        every = [state for node in self.nodes for state in node.states]
        # An index cannot tell True from 1, so where a network has both, both are shown as 1.
        states = pd.Index(dict.fromkeys(sorted(every, key=lambda state: isinstance(state, bool))), dtype=object)
        codes = list(map({state: code for code, state in enumerate(states)}.__getitem__, every))
        owners = np.repeat(np.arange(len(self.nodes)), self.sizes)
        return pd.MultiIndex([self.names, states], [owners, codes], names=["variable", "state"])

    def size(self, variables: Iterable[int]) -> int:
        """The number of combinations of the variables' states."""
        return math.prod(map(self.sizes.__getitem__, variables))

    def ancestors(self, variables: Iterable[int]) -> set[int]:
        """The variables and all their ancestors."""
        found = set(variables)
        waiting = list(found)
        for variable in waiting:
            for parent in self.parents[variable]:
                if parent not in found:
                    found.add(parent)
                    waiting.append(parent)
        return found

    def positions(self, names: Any) -> tuple[int, ...]:
        """The variables that one name, or a collection of names, refers to."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            return (self.variables.position(names),)
        positions = map(self.variables.position, names)
        return tuple(sorted(positions) if isinstance(names, set | frozenset) else dict.fromkeys(positions))

    def targets(self, names: Any) -> tuple[int, ...]:
        """As `positions`, where a question needs at least one."""
        if not (targets := self.positions(names)):
            raise BayesworkError("Name at least one variable to ask about")
        return targets

    def code(self, variable: int, value: Any) -> int:
        """The code of the state that the value names or, for a binned number, falls in."""
        code = self.states[variable].find(value)
        if code is not None:
            return code
        cuts = self.nodes[variable].cuts
        if cuts is not None and (code := bin_of(value, cuts)) is not None:
            return code
        raise self.states[variable].unknown(value)
