"""What a network's graph says."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from bayeswork.inference import graph
from bayeswork.model.labels import Name
from bayeswork.networks.core import NetworkCore, Variables

if TYPE_CHECKING:
    pass


class GraphQuestions(NetworkCore):
    """One group of the methods of `Network`."""

    def independent(self, x: Variables, y: Variables, given: Variables = ()) -> bool:
        """Whether the graph guarantees that `x` and `y` are independent once `given` are observed."""
        return graph.independent(self._model, x, y, given)

    def markov_blanket(self, variable: Name) -> list[Name]:
        """The variable's parents, children and children's other parents."""
        return graph.markov_blanket(self._model, self._model.variables.position(variable))

    def independencies(self) -> list[graph.Independence]:
        """The local Markov statements: each variable, its non-descendants, and its parents."""
        return graph.local_independencies(self._model)

    def reorder(self, order: Sequence[Name]) -> Self:
        """The same distribution, built by adding the variables in another order."""
        return self._with_nodes(graph.reordered(self._engine, order))
