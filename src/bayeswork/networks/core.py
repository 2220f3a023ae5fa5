"""A network's nodes and engine, on which each group of its methods builds."""

from collections.abc import Iterable
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

from bayeswork.inference import graph
from bayeswork.inference.engine import DEFAULT_MEMORY_LIMIT, Engine
from bayeswork.model.editing import replaced
from bayeswork.model.errors import BayesworkError, ModelError
from bayeswork.model.evidence import Evidence, Given, read_evidence
from bayeswork.model.joint import nodes_of_joint
from bayeswork.model.labels import Name, Names, State, counted, listed
from bayeswork.model.model import Model
from bayeswork.model.nodes import AnyNode, Decision, Utility
from bayeswork.model.provenance import Provenance
from bayeswork.questions.identification import check_forceable

if TYPE_CHECKING:
    from bayeswork.networks.static import Network
    from bayeswork.pgmpy_adapter import DiscreteBayesianNetwork

Variables = Name | Iterable[Name]


class NetworkCore:
    """The methods of `Network` that build, describe and convert it."""

    def __init__(
        self,
        nodes: Iterable[AnyNode],
        *,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        provenance: Provenance | None = None,
    ):
        self._model = Model(nodes, provenance)
        self._engine = Engine(self._model)
        self.memory_limit = memory_limit

    def __repr__(self) -> str:
        sizes = f"{counted(len(self.variables), 'variable')} and {counted(len(self.edges), 'edge')}"
        return f"<Network of {sizes}: {listed(self.variables)}>"

    def _evidence(self, given: Given) -> Evidence:
        return read_evidence(self._model, given)

    def _with_nodes(self, nodes: Iterable[AnyNode], provenance: Provenance | None = None) -> "Network":
        """A network derived from this one. By default it keeps what still holds of this one's provenance."""
        from bayeswork.networks.static import Network

        nodes = list(nodes)
        kept = self._model.provenance.within(nodes) if provenance is None else provenance
        return Network(nodes, memory_limit=self.memory_limit, provenance=kept)

    def _node(self, name: Name) -> AnyNode:
        if self._model.utilities:
            nodes = self._model.all_nodes
            return nodes[Names([node.name for node in nodes], "a variable or a utility").position(name)]
        return self._model.nodes[self._model.variables.position(name)]

    @property
    def memory_limit(self) -> float:
        """The most bytes that one answer may need. It can be set.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("traffic").network
        >>> net.memory_limit = 8e9
        """
        return self._engine.memory_limit

    @memory_limit.setter
    def memory_limit(self, limit: float) -> None:
        if not (isinstance(limit, Real) and limit > 0):
            raise BayesworkError(f"memory_limit is a number of bytes, such as 8e9, not {limit!r}")
        self._engine.memory_limit = limit

    @property
    def nodes(self) -> list[AnyNode]:
        """The nodes, in the order given.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.nodes[0].name
        'Burglary'
        """
        return list(self._model.all_nodes)

    @property
    def variables(self) -> list[Name]:
        """The names of the chance variables and decisions, in the order given.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.variables
        ['Burglary', 'Earthquake', 'Alarm', 'JohnCalls', 'MaryCalls']
        """
        return list(self._model.names)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """Each (parent, child), with the edges into decisions and utilities.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.edges[0]
        ('Burglary', 'Alarm')
        """
        return list(self._model.edges)

    @property
    def n_parameters(self) -> int:
        """The number of probabilities in the full tables that can be chosen freely.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.n_parameters
        10
        """
        return graph.n_parameters(self._model)

    def states(self, variable: Name) -> list[State]:
        """A variable's states, or a decision's options.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list, in the order given

        Raises
        ------
        UnknownNameError
            If there is no such variable.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.states("Alarm")
        ['yes', 'no']
        """
        return list(self._model.nodes[self._model.variables.position(variable)].states)

    def parents(self, variable: Name) -> list[Name]:
        """A node's parents, or what a decision sees.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list, in the order given

        Raises
        ------
        UnknownNameError
            If there is no such node.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.parents("Alarm")
        ['Burglary', 'Earthquake']
        """
        return list(map(self._model.variables.match, self._node(variable).parents))

    def table(self, variable: Name) -> pd.DataFrame:
        """A copy of a node's whole table, which can be edited and given to a new node.

        Parameters
        ----------
        variable : name

        Returns
        -------
        DataFrame
            A row for each combination of the parents' states. A column for each state, or one named "utility".

        Raises
        ------
        ModelError
            For a decision, or a network with no tables.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.table("JohnCalls")
        JohnCalls   yes    no
        Alarm
        yes        0.90  0.10
        no         0.05  0.95
        """
        model, node = self._model, self._node(variable)
        if isinstance(node, Decision):
            raise ModelError(f"{node.name} is a decision, so it has no table; `solve` gives its policy")
        rows = model.index(model.positions(node.parents)) if node.parents else None
        if isinstance(node, Utility):
            return pd.DataFrame({"utility": model.values_of(node).flatten()}, rows)
        position = model.variables.position(node.name)
        entries = model.tables[position].reshape(-1, model.sizes[position])
        return pd.DataFrame(entries, rows, model.index([position]), copy=True)

    def replace(self, *nodes: AnyNode) -> "Network":
        """A network with some nodes replaced or added. This one stays as it is.

        Parameters
        ----------
        *nodes : Node, Decision or Utility
            Each takes the place of the node of the same name, or else is added. A binned variable keeps its cuts
            if its states are the same and no others are given.

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            If the result is not valid, as when a child has no row for a new state, or a decision takes the place of
            a variable that `do` could not force.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> table = net.table("JohnCalls")
        >>> table.loc["yes"] = [0.5, 0.5]
        >>> net.replace(bw.Node("JohnCalls", ["yes", "no"], table)).ask("P(JohnCalls=yes | Alarm=yes)")
        0.5
        """
        names = [node.name for node in nodes if isinstance(node, AnyNode)]
        edited = replaced(self._model, nodes)
        chosen = [self._model.variables.find(node.name) for node in nodes if isinstance(node, Decision)]
        check_forceable(self._model, [variable for variable in chosen if variable is not None])
        provenance = self._model.provenance.within(edited)
        return self._with_nodes(edited, provenance._replace(forced=[n for n in provenance.forced if n not in names]))

    @classmethod
    def from_joint(cls, table: pd.Series) -> "Network":
        """A network with a given joint distribution.

        Each variable's parents are the earlier ones on which it depends. A joint table says nothing of causes,
        so every edge is unsettled.

        Parameters
        ----------
        table : Series
            Probabilities, on an index with a named level for each variable. A combination left out has 0.

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            If a row is repeated, or the table does not sum to 1.

        Examples
        --------
        >>> import bayeswork as bw
        >>> import pandas as pd
        >>> index = pd.MultiIndex.from_product([["yes", "no"], ["yes", "no"]], names=["Rain", "Late"])
        >>> bw.Network.from_joint(pd.Series([0.2, 0.1, 0.2, 0.5], index)).ask("P(Rain=yes | Late=yes)")
        0.5
        """
        from bayeswork.networks.static import Network

        nodes = nodes_of_joint(table)
        return Network(nodes, provenance=Provenance.unsettling(nodes))

    @classmethod
    def from_pgmpy(cls, model: "DiscreteBayesianNetwork") -> "Network":
        """A network with the graph and tables of a pgmpy model.

        Parameters
        ----------
        model : pgmpy.models.DiscreteBayesianNetwork

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            For another kind of model, or a table that does not fit the graph.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.Network.from_pgmpy(bw.example("burglary").network.to_pgmpy()).n_parameters
        10
        """
        from bayeswork.networks.static import Network
        from bayeswork.pgmpy_adapter.conversion import from_pgmpy

        return Network(from_pgmpy(model))

    def to_pgmpy(self) -> "DiscreteBayesianNetwork":
        """A new pgmpy model of this network. Changing it leaves the network alone.

        Returns
        -------
        pgmpy.models.DiscreteBayesianNetwork

        Raises
        ------
        ModelError
            If the network has decisions, which pgmpy lacks.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.to_pgmpy().check_model()
        True
        """
        from bayeswork.pgmpy_adapter.conversion import to_pgmpy

        if self._model.decisions:
            raise ModelError("pgmpy has no decisions; convert `solve().network`, which has their policies as tables")
        return to_pgmpy(self._model, self._model.names)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the network to a file, whole or not at all.

        Parameters
        ----------
        path : path
            Its suffix names the format: .toml, which holds everything, .bif, .net or .xdsl. Add .gz for gzip.

        Raises
        ------
        FormatError
            If the format cannot hold the network.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.save("burglary.toml")
        """
        from bayeswork.io.network_files import write_network

        write_network(self._model, path)
