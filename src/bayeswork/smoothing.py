"""Smoothing of counts: Laplace's rule (add-α), the m-estimate, BDeu and an empirical Bayes regression prior.

Take a CPT with q rows, one for each configuration of the parents, over a variable with k states. If a state was seen
n times among the N cases of a row, its probability is estimated as

    add-α         smoothing=α          (n + α) / (N + kα)          α = 1 is Laplace's rule, and α = 0 is no smoothing
    m-estimate    MEstimate(m, p)      (n + mp) / (N + m)          p is the state's prior probability, by default 1/k
    BDeu          BDeu(s)              (n + s/(qk)) / (N + s/q)    s is the equivalent sample size
    regression    smoothing="auto"     (n + mp) / (N + m)          p is predicted from the parents, and m is learnt

Each is the posterior mean under a Dirichlet prior, so they differ only in the pseudo-counts that they add to n.
`PseudoCounts` computes these, the first three as exact fractions, for naive Bayes and for networks alike.
The regression is used only for a CPT with a thin row: one that has too few cases to be estimated alone.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import Literal, TypeAlias, cast

import numpy as np
from scipy import optimize, sparse, special
from scipy.sparse.linalg import SuperLU, splu

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.core.numbers import ROW_TOLERANCE, as_fraction, as_number

_MIN_EXPECTED_COUNT = 10  # more sends more CPTs to the regression, which costs time; less leaves them to Laplace's bias
_EFFECT_VARIANCE = 1.0  # of a parent's effect on a logit: less erases weak effects, and more fits noise
_INTERCEPT_VARIANCE = 10.0  # less overestimates a rare state, and more pushes an unseen one nearer to 0
_MAX_ROW_WEIGHT = 1000  # more lets a few large rows decide the regression that the thin ones need
_TOLERANCE = 0.1  # of a coefficient, in standard errors: less takes more steps of L-BFGS, and predicts no better
_STRENGTHS = np.array([0.25, 1, 4, 16, 64, 256])  # the candidates for m; each costs a pass over the counts
# The candidate factors on the logits, with their prior odds. 0 gives the uniform prior, which suits a nearly
# deterministic CPT. Better odds for it help there, and pull the empty rows of a rare outcome further towards 50%.
_SHARPNESSES = {0: 0.1, 0.5: 0.1, 1: 1, 2: 0.3}
# The weights of the two scores, which use the same cases and so sum to less than 1. Leave-one-out judges thin rows
# best, but only the marginal likelihood learns from large ones.
_LEAVE_ONE_OUT_WEIGHT, _MARGINAL_LIKELIHOOD_WEIGHT = 0.5, 0.3
_MAX_LEVERAGE = 0.9  # nearer 1, a case that is alone in its group moves the regression without bound
_MAX_SHIFT = 10  # of a logit, when one case is left out: more risks underflow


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
        # "auto" is Laplace's rule where no row is thin, or there are no counts to go by.
        smoothing = cast(Smoothing, 1 if self.is_auto else smoothing)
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
        choices = 'a number of 0 or more, an MEstimate, a BDeu or, for a network, "auto"'
        self._strength = _as_non_negative(strength, f"smoothing must be {choices}")

    def allocate(self, column: Name, states: Sequence[State], n_rows: int = 1) -> list[Fraction]:
        """Return the pseudo-count of each state, which is the same in each of the CPT's `n_rows` rows."""
        if isinstance(self._smoothing, MEstimate):
            return [self._strength * p for p in self._complete_prior(column, states)]
        if isinstance(self._smoothing, BDeu):
            return [self._strength / (n_rows * len(states)) for _ in states]
        return [self._strength] * len(states)

    def for_counts(self, column: Name, states: Sequence[State], counts: np.ndarray) -> np.ndarray:
        """Return the pseudo-count of each entry of a CPT that has these counts."""
        if self.is_auto and has_thin_row(counts):
            return RegressionPrior(counts).pseudo_counts
        return np.full(counts.shape, list(map(float, self.allocate(column, states, counts.size // len(states)))))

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


def has_thin_row(counts: np.ndarray) -> bool:
    """Return whether some row expects too few cases of the rarest state, as in Cochran's rule for contingency tables.

    Laplace's bias adds up over rows while their noise averages out, so a CPT with many rows needs more in each.
    """
    rows = counts.reshape(-1, counts.shape[-1])
    by_state = rows.sum(axis=0)
    if min(rows.shape) == 1 or not by_state.any():
        return False
    expected = rows.sum(axis=1).min() * by_state[by_state > 0].min() / by_state.sum()
    return bool(expected < max(_MIN_EXPECTED_COUNT, len(rows)))


class RegressionPrior:
    """A Dirichlet prior for each row of a CPT, centred on a multinomial logistic regression on the parents.

    The regression has main effects and a ridge penalty, and is fitted to the counts. A row's pseudo-counts are
    strength × softmax(sharpness × logits), so the strength is the m-estimate's m, and a sharpness below 1 flattens its
    p. Both are averaged over a grid, by how well each pair predicts the cases.
    """

    def __init__(self, counts: np.ndarray):
        self._shape, self._all_counts = counts.shape, counts.reshape(-1, counts.shape[-1])
        self._seen = np.flatnonzero(self._all_counts.any(axis=1))
        self._counts = self._all_counts[self._seen]
        self._totals = self._counts.sum(axis=1, keepdims=True)
        # Weight each row so that its cases outside its commonest state count for less than _MAX_ROW_WEIGHT.
        self._weights = 1 / (1 + (self._totals - self._counts.max(axis=1, keepdims=True)) / _MAX_ROW_WEIGHT)
        self._design = _encode_rows(self._seen, counts.shape[:-1])
        self._penalties = np.full((self._design.shape[1], 1), 1 / _EFFECT_VARIANCE)
        self._penalties[0] = 1 / _INTERCEPT_VARIANCE
        self._logits = self._predict_logits(self._fit()).reshape(self._all_counts.shape)
        self._fitted = special.softmax(self._logits[self._seen], axis=1)
        self._information = self._weights * self._totals * self._fitted * (1 - self._fitted)

    @cached_property
    def pseudo_counts(self) -> np.ndarray:
        """The pseudo-counts under which each row's posterior mean is the average of those under the candidates."""
        strengths = _STRENGTHS[max(1, self._totals.sum()) >= _STRENGTHS]  # a prior is worth no more than its data
        weights = special.softmax(self._score_candidates(strengths))
        # A posterior mean is (n + α) / (N + m), so averaging the means weights each candidate's α by 1 / (N + m).
        inverse_sizes = 1 / (self._all_counts.sum(axis=1, keepdims=True) + strengths)
        added = np.zeros_like(self._logits)
        for sharpness, by_strength in zip(_SHARPNESSES, weights, strict=True):
            share = inverse_sizes @ (by_strength * strengths)
            added += share[:, None] * special.softmax(sharpness * self._logits, axis=1)
        return (added / (inverse_sizes @ weights.sum(axis=0))[:, None]).reshape(self._shape)

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Draw `size` sets of pseudo-counts that reflect the regression's own error, by the Laplace approximation."""
        (n_rows, n_terms), n_states = self._design.shape, self._shape[-1]
        errors = np.empty((n_terms, size, n_states))
        for state, hessian in enumerate(self._hessians):
            gradient = self._design.T @ (np.sqrt(self._information[:, [state]]) * rng.normal(size=(n_rows, size)))
            errors[..., state] = hessian.solve(gradient + np.sqrt(self._penalties) * rng.normal(size=(n_terms, size)))
        errors *= math.sqrt(1 - 1 / n_states)  # the states' errors are drawn apart, but only their differences matter
        factors = special.softmax(np.moveaxis(self._predict_logits(errors), -2, 0), axis=-1)
        drawn = self.pseudo_counts * factors
        return drawn * (self.pseudo_counts.sum(axis=-1, keepdims=True) / drawn.sum(axis=-1, keepdims=True))

    @cached_property
    def _hessians(self) -> list[SuperLU]:
        ridge = sparse.diags_array(self._penalties.ravel())
        blocks = (self._design.T @ sparse.diags_array(column) @ self._design + ridge for column in self._information.T)
        return [splu(block.tocsc()) for block in blocks]

    def _fit(self) -> np.ndarray:
        """Return the coefficients: a row for the intercept and for each state of each parent."""
        design, transposed = self._design, self._design.T
        counts, totals = self._weights * self._counts, self._weights * self._totals
        frequencies = (counts + 1 / counts.shape[1]) / (totals + 1)
        hessian_diagonal = transposed @ (totals * frequencies * (1 - frequencies)) + self._penalties
        scales = hessian_diagonal**-0.5  # Jacobi preconditioning

        def compute_loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled.reshape(scales.shape) * scales
            logits, ridge = design @ coefficients, self._penalties * coefficients
            logits -= logits.max(axis=1, keepdims=True)
            odds = np.exp(logits)
            sums = odds.sum(axis=1, keepdims=True)
            loss = np.vdot(totals, np.log(sums)) - np.vdot(counts, logits) + np.vdot(ridge, coefficients) / 2
            return loss, ((transposed @ (totals * odds / sums - counts) + ridge) * scales).ravel()

        options = {"gtol": _TOLERANCE, "ftol": 0}
        result = optimize.minimize(compute_loss, np.zeros(scales.size), method="L-BFGS-B", jac=True, options=options)
        return result.x.reshape(scales.shape) * scales

    def _predict_logits(self, coefficients: np.ndarray) -> np.ndarray:
        """Add up the effects for every row, with an axis for each parent. A design of all rows could be vast."""
        logits, start = coefficients[0], 1
        for axis, size in enumerate(self._shape[:-1]):
            logits = np.expand_dims(logits, axis) + coefficients[start : start + size]
            start += size
        return logits

    def _score_candidates(self, strengths: np.ndarray) -> np.ndarray:
        """Return the log weight of each sharpness and strength.

        A case must not be predicted by a regression that has seen it. One Newton step, on the diagonal of the
        Hessian, stands in for refitting without it.
        """
        variances = 1 / (self._design.T @ self._information + self._penalties)
        variances[0] = 0  # the parents' effects already hold the intercept's
        logit_shifts = self._weights * (self._design @ variances)
        logit_shifts /= 1 - np.minimum(logit_shifts * self._fitted * (1 - self._fitted), _MAX_LEVERAGE)
        logit_shifts = np.minimum(logit_shifts, _MAX_SHIFT)
        logits = self._logits[self._seen] + logit_shifts * self._fitted
        logits -= logits.max(axis=1, keepdims=True)

        cells = rows, _ = np.nonzero(self._counts)
        counts = self._counts[cells]
        left_out = np.minimum(counts, 1)  # a weight may be less than one case
        rest, row_rest = counts - left_out, self._totals[rows, 0] - left_out
        sizes = np.add.outer(strengths, row_rest)
        normalisers = log_rising_factorial(strengths, self._totals).sum(axis=0)
        scores = []
        for sharpness, prior_odds in _SHARPNESSES.items():
            odds = np.exp(sharpness * logits)
            left_out_odds = odds[cells] * np.exp(-sharpness * logit_shifts[cells])
            alphas = np.outer(strengths, left_out_odds / (odds.sum(axis=1)[rows] - odds[cells] + left_out_odds))
            leave_one_out = np.log((rest + alphas) / sizes) @ counts
            marginal = log_rising_factorial(alphas, counts).sum(axis=1) - normalisers
            scores.append(
                math.log(prior_odds) + _LEAVE_ONE_OUT_WEIGHT * leave_one_out + _MARGINAL_LIKELIHOOD_WEIGHT * marginal
            )
        return np.array(scores)


def log_rising_factorial(start: np.ndarray | float, n: np.ndarray) -> np.ndarray:
    return special.gammaln(start + n) - special.gammaln(start)


def _encode_rows(rows: np.ndarray, sizes: Sequence[int]) -> sparse.csr_array:
    """Return the design matrix of some rows of a CPT: an intercept, and then each parent one-hot."""
    terms = np.column_stack(np.unravel_index(rows, (1, *sizes))) + np.cumsum([0, 1, *sizes[:-1]])
    starts = np.arange(0, terms.size + 1, terms.shape[1])
    return sparse.csr_array((np.ones(terms.size), terms.ravel(), starts), shape=(len(rows), 1 + sum(sizes)))


def _as_non_negative(number: object, requirement: str) -> Fraction:
    if not isinstance(number, Real) or not 0 <= float(number) < math.inf:
        raise BayesworkError(f"{requirement}, not {number!r}")
    return as_fraction(number if isinstance(number, Fraction) else float(number))
