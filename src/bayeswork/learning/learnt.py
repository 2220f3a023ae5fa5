"""The network that `learn` returns."""

import numpy as np

from bayeswork.inference.em import Estimate
from bayeswork.model.errors import ModelError
from bayeswork.model.labels import listed
from bayeswork.model.nodes import Node
from bayeswork.model.provenance import Provenance
from bayeswork.networks.static import Network


class LearntNetwork(Network):
    """A network with the record of its fit.

    Attributes
    ----------
    objective : list of float
        The log-likelihood plus the smoothing's log prior after each step of EM. Counting takes one step.
    converged : bool
        False if EM was stopped by `max_iter` or `steps` while it was still gaining.
    why_empty : str or None
        The reason, if a search found no edge.
    """

    def __init__(self, nodes: list[Node], provenance: Provenance, estimate: Estimate, why_empty: str | None = None):
        super().__init__(nodes, provenance=provenance)
        self.objective, self.converged, self.why_empty = estimate.objective, estimate.converged, why_empty
        for variable, counts in enumerate(estimate.counts):
            if not (totals := counts.sum(axis=-1)).all():
                self._refuse_undefined(variable, totals == 0)

    def __repr__(self) -> str:
        return super().__repr__() + fit_remarks(self.converged, self.why_empty)

    def _refuse_undefined(self, variable: int, unseen: np.ndarray) -> None:
        """With no smoothing, a row of a table that no case reaches is 0/0. That matters if it can occur."""
        model, parents = self._model, self._model.parents[variable]
        possible = np.argwhere(unseen & (self._engine.posterior(parents, self._evidence(None)) > 0))
        if len(possible):
            findings = zip((model.nodes[parent] for parent in parents), possible[0], strict=True)
            given = listed(f"{node.name}={node.states[code]}" for node, code in findings)
            raise ModelError(
                f"No row has {given}, so the table of {model.names[variable]} is undefined there without smoothing; "
                "smoothing=1e-9 makes such rows uniform and leaves the others as counted"
            )


def fit_remarks(converged: bool, why_empty: str | None) -> str:
    """What the `repr` of a learnt network adds."""
    text = ""
    if not converged:
        text += " (EM has not converged)"
    if why_empty:
        text += f" (no edges: {why_empty})"
    return text
