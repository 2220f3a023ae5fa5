"""Additive smoothing of counts: Laplace's rule (add-α), the m-estimate and BDeu.

Take a CPT with q rows, one for each configuration of the parents, over a variable with k states. If a state was seen
n times among the N cases of a row, its probability is estimated as

    add-α         smoothing=α          (n + α) / (N + kα)          α = 1 is Laplace's rule, and α = 0 is no smoothing
    m-estimate    MEstimate(m, p)      (n + mp) / (N + m)          p is the state's prior probability, by default 1/k
    BDeu          BDeu(s)              (n + s/(qk)) / (N + s/q)    s is the equivalent sample size

Each is the posterior mean under a Dirichlet prior, so they differ only in the pseudo-counts that they add to n.
`PseudoCounts` computes these, as exact fractions, for naive Bayes and for networks alike.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.core.numbers import ROW_TOLERANCE, as_fraction, as_number


@dataclass(frozen=True)
class MEstimate:
    """The m-estimate, (count + m p) / (total + m), which shrinks each row of a CPT towards a prior `p`.

    Parameters
    ----------
    m : float
        The equivalent sample size: the sum of the pseudo-counts in each row.
    p : dict, optional
        The prior probabilities, as ``{column: {value: probability}}``. Values that are left out share the remaining
        probability equally, so the default is uniform.

    Raises
    ------
    BayesworkError
        If `m` is negative, or `p` has another form.

    Examples
    --------
    >>> import bayeswork as bw, pandas as pd
    >>> tosses = pd.DataFrame({"Coin": ["heads", "heads", "heads", "tails"]})
    >>> bw.learn(tosses, smoothing=bw.MEstimate(4, {"Coin": {"heads": 0.25}})).ask("P(Coin=heads)")
    0.5
    """

    m: float
    p: Mapping[Name, Mapping[State, float | Fraction | str]] | None = None

    def __post_init__(self) -> None:
        _as_non_negative(self.m, "m must be a number of 0 or more")
        by_column = {} if self.p is None else self.p
        if not hasattr(by_column, "items") or not all(hasattr(prior, "items") for _, prior in by_column.items()):
            raise BayesworkError(f"Give p as {{column: {{value: probability}}}}, not as {self.p!r}")


@dataclass(frozen=True)
class BDeu:
    """The Bayesian Dirichlet equivalent uniform prior, which spreads `size` pseudo-counts evenly over each CPT.

    Parameters
    ----------
    size : float
        The equivalent sample size. Each entry of a CPT with q rows and k states gets size / (q k).

    Raises
    ------
    BayesworkError
        If `size` is negative.

    Examples
    --------
    >>> import bayeswork as bw, pandas as pd
    >>> days = pd.DataFrame({"Rain": ["yes", "yes", "no"], "Late": ["yes", "yes", "no"]})
    >>> bw.learn(days, [("Rain", "Late")], bw.BDeu(4)).ask("P(Late=yes | Rain=yes)")
    0.75
    """

    size: float

    def __post_init__(self) -> None:
        _as_non_negative(self.size, "size must be a number of 0 or more")


Smoothing: TypeAlias = float | MEstimate | BDeu
CPTSmoothing: TypeAlias = Smoothing | Literal["auto"]


class PseudoCounts:
    """The pseudo-counts of a smoothing. An m-estimate's `p` may name only the given `columns`."""

    def __init__(self, smoothing: CPTSmoothing, columns: Iterable[Name]):
        self.is_auto = isinstance(smoothing, str) and smoothing == "auto"
        smoothing = 1 if self.is_auto else smoothing
        self._smoothing = smoothing
        self._priors: dict[Name, dict[State, float | Fraction | str]] = {}
        if isinstance(smoothing, MEstimate):
            strength = smoothing.m
            if smoothing.p is not None:
                names = Labels(columns, "a column that p can smooth")
                self._priors = {names.match(column): dict(prior.items()) for column, prior in smoothing.p.items()}
        elif isinstance(smoothing, BDeu):
            strength = smoothing.size
        else:
            strength = smoothing
        self._strength = _as_non_negative(strength, "smoothing must be a number of 0 or more, an MEstimate or a BDeu")

    def allocate(self, column: Name, states: Sequence[State], n_rows: int = 1) -> list[Fraction]:
        """Return the pseudo-count of each state, which is the same in each of the CPT's `n_rows` rows."""
        if isinstance(self._smoothing, MEstimate):
            return [self._strength * p for p in self._complete_prior(column, states)]
        if isinstance(self._smoothing, BDeu):
            return [self._strength / (n_rows * len(states)) for _ in states]
        return [self._strength] * len(states)

    def for_counts(self, column: Name, states: Sequence[State], counts: np.ndarray) -> np.ndarray:
        """Return the pseudo-count of each entry of a CPT that has these counts."""
        row = np.array(self.allocate(column, states, counts[..., 0].size), float)
        return np.broadcast_to(row, counts.shape)

    def find_unseen_states(self, column: Name, states: Sequence[State]) -> list[State]:
        """Return the values that an m-estimate's `p` names beyond the observed `states`.

        They count only if `p` also names every observed state. Otherwise a misspelling would pass for a new state.
        """
        labels = Labels(states, f"a value of {column}")
        codes = {value: labels.find(value) for value in self._priors.get(column, ())}
        names_every_state = set(codes.values()) >= set(range(len(states)))
        return [value for value, code in codes.items() if code is None and names_every_state]

    def _complete_prior(self, column: Name, states: Sequence[State]) -> list[Fraction]:
        """Return the m-estimate's p for every state, normalised. States that `p` omits share the remainder equally."""
        labels, place = Labels(states, f"a value of {column}"), f"p for {column}"
        stated = {
            labels.position(value): _as_non_negative(as_number(p, place), f"{place} must hold probabilities")
            for value, p in self._priors.get(column, {}).items()
        }
        total, n_omitted = sum(stated.values(), Fraction()), len(states) - len(stated)
        if total > 1 + ROW_TOLERANCE or (not n_omitted and total < 1 - ROW_TOLERANCE):
            raise BayesworkError(f"{place} sums to {float(total):.6g}, not 1")
        default = max(1 - total, Fraction()) / n_omitted if n_omitted else Fraction()
        return [stated.get(code, default) / (total + default * n_omitted) for code in range(len(states))]


def _as_non_negative(number: object, requirement: str) -> Fraction:
    if not isinstance(number, Real) or not 0 <= float(number) < math.inf:
        raise BayesworkError(f"{requirement}, not {number!r}")
    return as_fraction(number if isinstance(number, Fraction) else float(number))
