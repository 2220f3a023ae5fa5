"""What findings say of the other variables in a Gaussian network. pgmpy answers wherever it keeps its digits."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from bayeswork.inference import reversal
from bayeswork.model.errors import ImpossibleEvidenceError, ModelError
from bayeswork.model.gaussian import GaussianModel
from bayeswork.model.labels import listed

if TYPE_CHECKING:
    from bayeswork.pgmpy_adapter.linear_gaussian import Standardised

# pgmpy subtracts covariances, and so loses about as many of a float's 16 digits as this limit has.
_MOST_INFLATION = 1e5


class Belief(NamedTuple):
    """A joint normal distribution of every variable: `means + root @ noise`."""

    means: np.ndarray
    root: np.ndarray

    @property
    def sds(self) -> np.ndarray:
        return reversal.lengths(self.root)


class Conditioner:
    def __init__(self, model: GaussianModel):
        self.model = model

    def belief(self, findings: Mapping[int, float]) -> Belief:
        values = np.full((1, len(self.model.nodes)), np.nan)
        values[0, list(findings)] = list(findings.values())
        if not self._suits_pgmpy(values):
            return self._by_reversal(values)
        [means], root = self._standardised.conditioned(values)
        return Belief(means, root)

    def rows(self, values: np.ndarray, index: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the sd of every cell, given the other cells of its row."""
        if self._suits_pgmpy(values):
            means, root = self._standardised.conditioned(values)
            return means, np.broadcast_to(reversal.lengths(root), means.shape)
        means, sds, log_densities = reversal.completed(self.model.equations, values)
        if (impossible := np.isneginf(log_densities)).any():
            row = impossible.argmax()
            raise ImpossibleEvidenceError(f"Row {index[row]}: {self._impossible(values[row])}")
        return means, sds

    def _suits_pgmpy(self, values: np.ndarray) -> bool:
        """pgmpy takes one pattern of blanks at a time, needs something to predict, and cannot observe a constant."""
        blank, varies = np.isnan(values), self._prior.sds > 0
        if not len(values) or (blank != blank[0]).any():
            return False
        return bool(blank[0, varies].any() and blank[0, ~varies].all() and self._inflation < _MOST_INFLATION)

    @cached_property
    def _prior(self) -> Belief:
        with np.errstate(over="ignore", invalid="ignore"):
            prior = self._by_reversal(np.full((1, len(self.model.nodes)), np.nan))
            is_finite = np.isfinite(prior.means + prior.sds)
        if not is_finite.all():
            raise ModelError("The slopes make a mean or an sd too large for a float")
        return prior

    @cached_property
    def _inflation(self) -> float:
        """The sum, over the variables, of how many times less variance each has when all the others are known."""
        equations, sds = self.model.equations, self._prior.sds
        terms = (np.eye(len(sds)) - equations.slopes)[sds > 0] * sds
        with np.errstate(divide="ignore", over="ignore"):
            return float(((reversal.lengths(terms) / equations.sds[sds > 0]) ** 2).sum())

    @cached_property
    def _standardised(self) -> "Standardised":
        from bayeswork.pgmpy_adapter.linear_gaussian import Standardised

        return Standardised(self.model.equations, self._prior.means, self._prior.sds)

    def _by_reversal(self, values: np.ndarray) -> Belief:
        [patterns] = reversal.patterns_of(values, self.model.equations.order)
        found, [hidden] = reversal.conditionals(self.model.equations, values, patterns), patterns.hidden
        if np.isneginf(found.log_densities).any():
            raise ImpossibleEvidenceError(self._impossible(values[0]))
        means, root = values[0].copy(), np.zeros((values.size, len(hidden)))
        means[hidden], root[hidden] = found.means[0, 0], found.roots[0]
        return Belief(means, root)

    def _impossible(self, row: np.ndarray) -> str:
        seen = np.flatnonzero(~np.isnan(row))
        findings = listed(f"{self.model.graph.names[variable]}={row[variable]:.15g}" for variable in seen)
        return f"The evidence contradicts a variable that is forced or has an sd of 0: {findings}"
