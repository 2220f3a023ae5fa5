"""Interventions, and how far the graph supports them."""

from typing import TYPE_CHECKING, Self

from bayeswork.inference import graph
from bayeswork.model.evidence import Given, read_event
from bayeswork.networks.core import NetworkCore

if TYPE_CHECKING:
    pass


class Causes(NetworkCore):
    """One group of the methods of `Network`."""

    def do(self, forced: Given) -> Self:
        """The network after an intervention that forces `{variable: state}`."""
        nodes = graph.intervened(
            self._model, {} if forced is None or not len(forced) else read_event(self._model, forced)
        )
        return self._with_nodes(nodes)
