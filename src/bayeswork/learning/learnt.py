"""The networks that `learn` returns."""

import numpy as np

from bayeswork.core.errors import ModelError
from bayeswork.core.labels import listed
from bayeswork.gaussian.fitting import GaussianFit
from bayeswork.gaussian.model import GaussianNode
from bayeswork.gaussian.network import GaussianNetwork
from bayeswork.inference.em import Estimate
from bayeswork.network.model import EdgeStrength, Provenance
from bayeswork.network.network import Network
from bayeswork.network.nodes import Node


class _Learnt:
    """The record of a network's fit.

    Attributes
    ----------
    objective : list of float
        The log-likelihood plus the smoothing's log prior after each step of EM. Counting takes one step.
    converged : bool
        False if EM was stopped by `max_iter` or `steps` while it was still gaining.
    why_empty : str or None
        The reason, if a search found no edge.
    """

    objective: list[float]
    converged: bool
    why_empty: str | None

    def __repr__(self) -> str:
        text = super().__repr__()
        if not self.converged:
            text += " (EM has not converged)"
        if self.why_empty:
            text += f" (no edges: {self.why_empty})"
        return text


class LearntGaussianNetwork(_Learnt, GaussianNetwork):
    """A Gaussian network with the record of its fit."""

    def __init__(self, nodes: list[GaussianNode], provenance: Provenance, fit: GaussianFit, why_empty: str | None):
        super().__init__(nodes, provenance=provenance)
        self.objective, self.converged, self.why_empty = fit.objective, fit.converged, why_empty


class LearntNetwork(_Learnt, Network):
    """A discrete network with the record of its fit."""

    def __init__(self, nodes: list[Node], provenance: Provenance, estimate: Estimate, why_empty: str | None = None):
        super().__init__(nodes, provenance=provenance)
        self.objective, self.converged, self.why_empty = estimate.objective, estimate.converged, why_empty
        for variable, counts in enumerate(estimate.counts):
            if not (totals := counts.sum(axis=-1)).all():
                self._refuse_undefined(variable, totals == 0)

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


def provenance_of(network: Network | GaussianNetwork) -> Provenance:
    """What new tables or equations do not change: a direction that was open stays open."""
    strengths = [EdgeStrength(*row) for row in network.edge_strength.itertuples(index=False)]
    return Provenance(network.unsettled, strengths=strengths)
