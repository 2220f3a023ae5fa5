"""The networks that `learn` returns, which carry the diagnostics of their fit, and their provenance."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bayeswork.core.errors import ModelError
from bayeswork.core.labels import Name, Names, format_list
from bayeswork.core.terminal import escape_controls
from bayeswork.gaussian.fitting import GaussianEstimate
from bayeswork.gaussian.model import MixedNode
from bayeswork.gaussian.network import GaussianNetwork, MixedNetwork
from bayeswork.inference.em import Estimate
from bayeswork.learning.mixed_parameters import MixedEstimate
from bayeswork.network.model import Provenance
from bayeswork.network.network import Network, get_model
from bayeswork.network.nodes import Node
from bayeswork.tables.encoder import Bins


class _FitDiagnostics:
    """The diagnostics of a learnt network.

    Attributes
    ----------
    objective : list of float
        The log-likelihood plus the log prior after each step of EM. Counting complete data is one step.
    converged : bool
        False if EM was stopped by `max_iter` or `steps` while the objective was still rising.
    why_empty : str or None
        The reason, if a search found no edge.
    """

    objective: list[float]
    converged: bool
    why_empty: str | None

    def __repr__(self) -> str:
        return f"{super().__repr__()} {self._describe_fit()}".rstrip()

    def _describe_fit(self) -> str:
        notes = [] if self.converged else ["(EM has not converged)"]
        if self.why_empty:
            notes.append(f"(no edges: {escape_controls(self.why_empty)})")
        return " ".join(notes)


class LearntMixedNetwork(_FitDiagnostics, MixedNetwork):
    """A mixed network with the diagnostics of its fit."""

    def __init__(
        self,
        nodes: Iterable[MixedNode],
        provenance: Provenance,
        fit: GaussianEstimate | MixedEstimate,
        why_empty: str | None,
    ):
        MixedNetwork.__init__(self, nodes, provenance=provenance)
        self.objective, self.converged, self.why_empty = fit.objective, fit.converged, why_empty


class LearntGaussianNetwork(LearntMixedNetwork, GaussianNetwork):
    """A Gaussian network with the diagnostics of its fit."""


class LearntNetwork(_FitDiagnostics, Network):
    """A discrete network with the diagnostics of its fit."""

    def __init__(self, nodes: list[Node], provenance: Provenance, estimate: Estimate, why_empty: str | None = None):
        super().__init__(nodes, provenance=provenance)
        self.objective, self.converged, self.why_empty = estimate.objective, estimate.converged, why_empty
        for variable, counts in enumerate(estimate.counts):
            if not (totals := counts.sum(axis=-1)).all():
                self._check_unseen_rows(variable, totals == 0)

    def _check_unseen_rows(self, variable: int, unseen: np.ndarray) -> None:
        """Refuse a CPT row that is 0/0 without smoothing, unless its parent configuration has probability 0."""
        model, parents = self._model, self._model.parents[variable]
        possible = np.argwhere(unseen & (self._engine.posterior(parents, self._read_evidence(None)) > 0))
        if len(possible):
            configuration = zip((model.nodes[parent] for parent in parents), possible[0], strict=True)
            given = format_list(f"{node.name}={node.states[code]}" for node, code in configuration)
            raise ModelError(
                f"No case has {given}, so the CPT of {model.names[variable]} is undefined there without smoothing; "
                "smoothing=1e-9 makes such rows uniform and leaves the others as counted"
            )


def copy_provenance(network: Network | MixedNetwork) -> Provenance:
    """Return what refitting the parameters leaves unchanged: all that is known of how the graph was chosen."""
    old = get_model(network if isinstance(network, Network) else network.graph).provenance
    return Provenance(old.unsettled, strengths=old.strengths, noncausal=old.noncausal)


def list_binned(nodes: Sequence[Node], structure: object, bins: Bins) -> list[Name]:
    """Return the variables whose bin edges `learn` chose, in this call or in the one that made the `structure`."""
    names = Names([node.name for node in nodes], "a variable")
    by_name = bins if isinstance(bins, Mapping) else dict.fromkeys(names.labels, bins)
    users = {names.find(name) for name, given in by_name.items() if isinstance(given, Iterable)}
    if isinstance(structure, Network):
        users |= {names.find(name) for name in structure.variables if structure.states(name)}
        users -= set(map(names.find, get_model(structure).provenance.binned))
    return [node.name for variable, node in enumerate(nodes) if node.cuts is not None and variable not in users]
