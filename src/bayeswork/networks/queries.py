"""Answers for one set of findings."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeswork.inference import estimation
from bayeswork.model.evidence import Given, read_event
from bayeswork.model.labels import Labels, Name, State
from bayeswork.networks.core import NetworkCore, Variables

if TYPE_CHECKING:
    pass

_ENGINES = Labels(["bayeswork", "pgmpy"], "an engine")


class Queries(NetworkCore):
    """One group of the methods of `Network`."""

    def query(self, target: Variables, given: Given = None, *, engine: str = "bayeswork") -> pd.Series:
        """The distribution of a variable, or the joint of a list. `engine="pgmpy"` hands the call to pgmpy."""
        targets, evidence = self._model.targets(target), self._evidence(given)
        if _ENGINES.match(engine) == "pgmpy":
            from bayeswork import pgmpy_adapter

            posterior = pgmpy_adapter.guarded_posterior(self._engine, targets, evidence)
        else:
            posterior = self._engine.posterior(targets, evidence)
        return self._model.distribution(targets, posterior)

    def marginals(self, given: Given = None) -> pd.Series:
        """The distribution of every variable, by (variable, state)."""
        beliefs = np.concatenate(self._engine.marginals(self._evidence(given)))
        return pd.Series(beliefs, self._model.all_states.view(), name="probability", copy=False)

    def probability(self, event: Given, given: Given = None) -> float:
        """The probability that each variable of `{variable: state}` has its state."""
        return self._engine.probability(read_event(self._model, event), self._evidence(given))

    def most_likely(self, given: Given = None, variables: Variables | None = None) -> dict[Name, State]:
        """The most probable states of `variables` together, by default of all that are unobserved."""
        model, evidence = self._model, self._evidence(given)
        unobserved = tuple(variable for variable in range(len(model.nodes)) if variable not in evidence.hard)
        codes = self._engine.most_likely(unobserved if variables is None else model.positions(variables), evidence)
        return {model.names[variable]: model.nodes[variable].states[code] for variable, code in codes.items()}

    def estimate(
        self,
        target: Variables,
        given: Given = None,
        method: str = "likelihood-weighting",
        samples: int = 10_000,
        seed: Any = None,
    ) -> pd.DataFrame:
        """The target's `probability` and its `stderr` by "likelihood-weighting", "rejection" or "gibbs"."""
        targets, evidence = self._model.targets(target), self._evidence(given)
        return estimation.estimate(self._engine, targets, evidence, method, samples, seed)
