"""Worked solutions and pictures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from bayeswork.inference import graph
from bayeswork.model.evidence import Given
from bayeswork.model.labels import Name
from bayeswork.networks.core import NetworkCore, Variables

if TYPE_CHECKING:
    from bayeswork.explain import Working
    from bayeswork.explain.pictures import Picture


class Showing(NetworkCore):
    """One group of the methods of `Network`."""

    def explain(
        self,
        target: Variables,
        given: Given = None,
        method: str = "elimination",
        order: Sequence[Name] | None = None,
        exact: bool = False,
        *,
        clusters: Any = None,
        messages: Any = None,
    ) -> "Working":
        """The worked solution of `query`, by "elimination", "enumeration", "bayes" or "junction-tree".

        A variable named in `order` is eliminated in view, even if barren or observed. `clusters` and
        `messages` make the junction tree follow a text's own. `exact` works in fractions.
        """
        from bayeswork.explain.methods import explain

        targets, evidence = self._model.targets(target), self._evidence(given)
        return explain(self._engine, targets, evidence, method, order, exact, clusters, messages)

    def explain_independence(self, x: Variables, y: Variables, given: Variables = ()) -> "Working":
        """Bayes ball for `independent`: an open path, or what blocks each one."""
        from bayeswork.explain.methods import explain_independence

        return explain_independence(self._model, *graph.three_sets(self._model, x, y, given))

    def draw(self, given: Given = None) -> "Picture":
        """The graph with a belief bar per state. It shows in a notebook, and `.save(path)` writes it."""
        from bayeswork.explain.pictures import draw_network

        evidence = self._evidence(given)
        beliefs = self._engine.marginals(evidence) if self._model.has_tables else None
        return draw_network(self._model, evidence, beliefs)
