"""What a network's graph says."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bayeswork.inference import graph
from bayeswork.model.errors import ModelError
from bayeswork.model.labels import Name
from bayeswork.model.nodes import AnyNode
from bayeswork.model.provenance import Provenance
from bayeswork.networks.core import NetworkCore, Variables

if TYPE_CHECKING:
    from bayeswork.networks.static import Network


class MarkovStatement(NamedTuple):
    """`variable` is independent of all of `others`, given `given`."""

    variable: Name
    others: tuple[Name, ...]
    given: tuple[Name, ...]

    def __repr__(self) -> str:
        statement = f"{self.variable} ⊥ {', '.join(map(str, self.others))}"
        return f"{statement} | {', '.join(map(str, self.given))}" if self.given else statement


class GraphQuestions(NetworkCore):
    """The methods of `Network` that read its graph alone."""

    def _names(self, variables: Iterable[int]) -> tuple[Name, ...]:
        return tuple(self._model.names[variable] for variable in variables)

    def independent(self, x: Variables, y: Variables, given: Variables = ()) -> bool:
        """Whether the graph guarantees that two sets of variables are independent.

        Parameters
        ----------
        x, y : name or list of names
        given : name or list of names
            The variables that are observed.

        Returns
        -------
        bool
            False means not guaranteed: particular tables may still make them independent.

        Raises
        ------
        BayesworkError
            If a name is unknown, or stands in two of the three parts.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.independent("Burglary", "Earthquake"), net.independent("Burglary", "Earthquake", given="Alarm")
        (True, False)
        """
        from bayeswork.pgmpy_adapter import separation

        return separation.independent(self._model, *graph.three_sets(self._model, x, y, given))

    def markov_blanket(self, variable: Name) -> list[Name]:
        """A variable's parents, its children and their other parents: given those, nothing else bears on it.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list of names, in the network's order

        Raises
        ------
        UnknownNameError
            If there is no such variable.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.markov_blanket("Burglary")
        ['Earthquake', 'Alarm']
        """
        from bayeswork.pgmpy_adapter import separation

        return list(self._names(separation.markov_blanket(self._model, self._model.variables.position(variable))))

    def independencies(self) -> list[MarkovStatement]:
        """The local Markov statements: given its parents, each variable is independent of its non-descendants.

        Returns
        -------
        list of (`variable`, `others`, `given`)
            Every other independence in the graph follows from these.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.independencies()[-1]
        MaryCalls ⊥ Burglary, Earthquake, JohnCalls | Alarm
        """
        from bayeswork.pgmpy_adapter import separation

        statements = []
        for variable, name in enumerate(self._model.names):
            if others := separation.independent_given_parents(self._model, variable):
                statements.append(
                    MarkovStatement(name, self._names(others), self._names(self._model.parents[variable]))
                )
        return statements

    def reorder(self, order: Sequence[Name]) -> "Network":
        """The same distribution, built by adding the variables in another order.

        Parameters
        ----------
        order : list of names
            Every variable. Each keeps as parents the earlier ones that the graph cannot do without.

        Returns
        -------
        Network

        Raises
        ------
        BayesworkError
            If the order leaves out a variable, or the network has decisions.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.reorder(["MaryCalls", "JohnCalls", "Alarm", "Burglary", "Earthquake"]).n_parameters
        13
        """
        if self._model.decisions:
            raise ModelError("A network with decisions cannot be reordered; reorder `solve().network`")
        utilities = [utility.node for utility in self._model.utilities]
        nodes: list[AnyNode] = [*graph.reordered(self._engine, order), *utilities]
        old = self._model.provenance
        return self._with_nodes(nodes, Provenance.unsettling(nodes, old.hidden) if old.unsettled else None)
