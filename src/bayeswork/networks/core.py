"""A network's nodes and engine, on which each group of its methods builds."""

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayeswork.inference import graph
from bayeswork.inference.engine import DEFAULT_MEMORY_LIMIT, Engine
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import Evidence, Given, read_evidence
from bayeswork.model.labels import Name, State, listed
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node

if TYPE_CHECKING:
    pass

Variables = Name | Iterable[Name]


class NetworkCore:
    """One group of the methods of `Network`."""

    def __init__(self, nodes: Iterable[Node], *, memory_limit: float = DEFAULT_MEMORY_LIMIT):
        self._model = Model(nodes)
        self._engine = Engine(self._model)
        self.memory_limit = memory_limit

    def __repr__(self) -> str:
        return f"<Network of {len(self.nodes)} variables and {len(self.edges)} edges: {listed(self.variables)}>"

    def _evidence(self, given: Given) -> Evidence:
        return read_evidence(self._model, given)

    @property
    def memory_limit(self) -> float:
        """The most bytes that one answer may need."""
        return self._engine.memory_limit

    @memory_limit.setter
    def memory_limit(self, limit: float) -> None:
        if not (isinstance(limit, int | float | np.integer) and limit > 0):
            raise BayesworkError(f"memory_limit is a number of bytes, such as 8e9, not {limit!r}")
        self._engine.memory_limit = limit

    @property
    def nodes(self) -> list[Node]:
        """The nodes as they were given, from which to build a changed network."""
        return list(self._model.nodes)

    @property
    def variables(self) -> list[Name]:
        """The names, in the order given."""
        return list(self._model.names)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """Each (parent, child)."""
        return [(parent, child) for child in self._model.names for parent in self.parents(child)]

    @property
    def n_parameters(self) -> int:
        """The number of table entries that can be chosen freely."""
        return graph.n_parameters(self._model)

    def states(self, variable: Name) -> list[State]:
        """The variable's states, in the order given."""
        return list(self._model.nodes[self._model.variables.position(variable)].states)

    def parents(self, variable: Name) -> list[Name]:
        """The variable's parents, in the order given."""
        return [self._model.names[p] for p in self._model.parents[self._model.variables.position(variable)]]

    def table(self, variable: Name) -> pd.DataFrame:
        """The variable's table: a row for each combination of its parents' states, a column for each state."""
        model, position = self._model, self._model.variables.position(variable)
        rows = model.index(model.parents[position]) if model.parents[position] else None
        entries = model.tables[position].reshape(-1, model.sizes[position])
        return pd.DataFrame(entries, rows, model.index([position]), copy=True)

    @classmethod
    def from_pgmpy(cls, model: Any) -> Self:
        """A network with the graph and tables of a pgmpy `DiscreteBayesianNetwork`."""
        from bayeswork import pgmpy_adapter

        return cls(pgmpy_adapter.from_pgmpy(model))

    def to_pgmpy(self) -> Any:
        """A new pgmpy `DiscreteBayesianNetwork`; changing it leaves this network alone."""
        from bayeswork import pgmpy_adapter

        return pgmpy_adapter.to_pgmpy(self._model)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the network in the format that the suffix names: .toml, .bif, .net or .xdsl."""
        from bayeswork.io.network_files import write_network

        write_network(self._model, path)

    def _with_nodes(self, nodes: Iterable[Node]) -> Self:
        from bayeswork.networks.static import Network

        return Network(nodes, memory_limit=self.memory_limit)  # type: ignore[return-value]
