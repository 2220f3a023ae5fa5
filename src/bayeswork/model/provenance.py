"""What a network remembers of how its graph was found."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from bayeswork.model.errors import ModelError, UnknownNameError
from bayeswork.model.labels import Labels, Name, Names
from bayeswork.model.nodes import AnyNode, Node

Edge: TypeAlias = tuple[Name, Name]


class EdgeStrength(NamedTuple):
    """The share of resampled searches that joined two variables, and the share of those that ran this way."""

    parent: Name
    child: Name
    strength: float
    direction: float


class Provenance(NamedTuple):
    """`unsettled` edges have a direction that neither the data nor the user settled. No case observed the `hidden`
    variables. `strengths` come from resampled searches. An intervention set the `forced` variables.
    """

    unsettled: Sequence[Edge] = ()
    hidden: Sequence[Name] = ()
    strengths: Sequence[EdgeStrength] = ()
    forced: Sequence[Name] = ()

    @classmethod
    def unsettling(cls, nodes: Iterable[AnyNode], hidden: Sequence[Name] = ()) -> "Provenance":
        """The provenance of a graph in which no direction means anything."""
        return cls([(parent, node.name) for node in nodes if isinstance(node, Node) for parent in node.parents], hidden)

    def matched(self, variables: Labels, edges: Iterable[Edge]) -> "Provenance":
        """The same with each name as the network spells it, or an error if it does not fit the network."""
        match = variables.match
        try:
            unsettled = tuple((match(parent), match(child)) for parent, child in self.unsettled)
            hidden, forced = tuple(map(match, self.hidden)), tuple(map(match, self.forced))
            strengths = tuple(
                EdgeStrength(match(parent), match(child), float(strength), float(direction))
                for parent, child, strength, direction in self.strengths
            )
        except UnknownNameError as error:
            raise ModelError(f"In the record of how the network was learnt, {error}") from None
        if strays := sorted(set(unsettled).difference(edges), key=str):
            raise ModelError(f"{strays[0][0]} → {strays[0][1]} is listed as unsettled, but is not an edge")
        return Provenance(unsettled, hidden, strengths, forced)

    def within(self, nodes: Iterable[AnyNode]) -> "Provenance":
        """What still holds for a graph of these nodes."""
        parents = {node.name: Names(node.parents, "a parent") for node in nodes}
        kept = [(a, b) for a, b in self.unsettled if b in parents and parents[b].find(a) is not None]
        return self._replace(unsettled=tuple(kept))
