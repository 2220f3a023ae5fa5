"""Augmented inverse probability weighting (AIPW), with Welch's and Newcombe's confidence intervals.

The estimate is doubly robust: its bias is the product of the errors of the propensity model and the outcome model.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from bayeswork.learning.additive import WeightedRows, cross_fit

_UNDERSMOOTHING = 10  # widens the outcome model's priors; more removes the bias of shrinkage, and adds variance
_MIN_MANY_CATEGORIES = 10  # fewer would fit a trend to the treated shares of too few categories
_MAX_IMBALANCE = 1.5  # in standard deviations; balancing a larger one removes more bias, and widens the interval fast
_SHARE_PSEUDO_COUNTS = 6  # shrink the treated share of a category; more suit categories that differ less
_QUANTILE = 0.975  # the upper end of a 95% interval


class PotentialMean(NamedTuple):
    """The mean outcome if every case were in one group."""

    mean: float
    influence: np.ndarray  # how far one case of each row moves it
    variance: float
    effective_size: float  # Kish's, of the group's weights


def estimate_mean(
    cases: WeightedRows,
    outcomes: np.ndarray,
    rows: np.ndarray,
    propensity: np.ndarray,
    is_binary: bool,
    rng: np.random.Generator,
) -> PotentialMean:
    """Estimate the mean outcome under the treatment of the masked `rows`, whose probability is `propensity`."""
    summaries = _summarise_thin_categories(cases, rows)
    extended = cases._replace(
        values=np.hstack([cases.values, summaries]), n_categories=[*cases.n_categories, *[0] * summaries.shape[1]]
    )
    predictions = cross_fit(extended, outcomes, rows, is_binary, rng, _UNDERSMOOTHING)
    shares = cases.scales / cases.weights.sum()
    inverse = rows * shares / propensity
    inverse /= cases.counts @ inverse  # Hájek's normalisation
    inverse = _calibrate_weights(inverse, shares, summaries, cases.counts)
    residuals = outcomes - predictions
    plug_in, correction = cases.counts @ (shares * predictions), cases.counts @ (inverse * residuals)
    influence = shares * (predictions - plug_in) + inverse * (residuals - correction)
    mean, variance = plug_in + correction, cases.counts @ influence**2
    if is_binary:  # the few cases of great weight may happen to have no events, so the model's variance is a floor
        expected = (shares * (predictions - plug_in)) ** 2 + inverse**2 * predictions * (1 - predictions)
        mean, variance = mean.clip(0, 1), max(variance, cases.counts @ expected)
    return PotentialMean(float(mean), influence, variance, 1 / (cases.counts @ inverse**2))


def _summarise_thin_categories(cases: WeightedRows, rows: np.ndarray) -> np.ndarray:
    """Return the group's share of each row's category, for each confounder with many categories, some of one group.

    Shrinkage leaves part of the confounding of a small category. That part follows its share (Mundlak, 1978), so the
    outcome model takes the share as a column, and the weights balance it.
    """
    excess = cases.counts * (rows - np.average(rows, weights=cases.counts))
    summaries = [np.empty((len(rows), 0))]
    for column in np.flatnonzero(np.greater_equal(cases.n_categories, _MIN_MANY_CATEGORIES)):
        codes = cases.values[:, column].astype(int)
        shares = (np.bincount(codes, excess) / (np.bincount(codes, cases.counts) + _SHARE_PSEUDO_COUNTS))[codes]
        mean = np.average(shares[rows], weights=cases.counts[rows])
        sd = np.sqrt(np.average((shares[rows] - mean) ** 2, weights=cases.counts[rows]))
        is_within_reach = abs(np.average(shares, weights=cases.counts) - mean) < _MAX_IMBALANCE * sd
        if is_within_reach and len(np.setxor1d(codes[rows], codes[~rows])):
            summaries.append(shares)
    return np.column_stack(summaries)


def _calibrate_weights(weights: np.ndarray, target: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Tilt `weights` linearly, so that they give each column of `values` the mean that the `target` weights give it."""
    centred = values - (counts * weights) @ values
    covariance = (centred.T * counts * weights) @ centred
    return weights * (1 + centred @ np.linalg.pinv(covariance) @ ((counts * target) @ centred))


def find_t_interval(untreated: PotentialMean, treated: PotentialMean, counts: np.ndarray) -> tuple[float, float]:
    """Return Welch's interval, with its skewed side lengthened by the Cornish-Fisher expansion."""
    estimate, influence = treated.mean - untreated.mean, treated.influence - untreated.influence
    error = math.sqrt(counts @ influence**2)
    if not error:
        return estimate, estimate
    total = untreated.variance + treated.variance
    freedom = 1 / sum(
        (group.variance / total) ** 2 / max(group.effective_size - 1, 1) for group in (untreated, treated)
    )
    quantile = stdtrit(freedom, _QUANTILE)
    shift = counts @ (influence / error) ** 3 * (2 * quantile**2 + 1) / 6
    return float(estimate - error * (quantile - min(shift, 0))), float(estimate + error * (quantile + max(shift, 0)))


def find_newcombe_interval(untreated: PotentialMean, treated: PotentialMean, counts: np.ndarray) -> tuple[float, float]:
    """Return Newcombe's combination of two Wilson intervals, which holds for rare events, and even for none."""
    z_squared = ndtri(_QUANTILE) ** 2

    def find_margins(group: PotentialMean) -> np.ndarray:
        """Solve d² = z² variance(mean + d), where the variance changes with the mean as a binomial's does."""
        scale = z_squared / group.effective_size
        half_slope = scale * (0.5 - group.mean)
        root = math.sqrt(half_slope**2 + (1 + scale) * z_squared * group.variance)
        return np.minimum(np.array([root - half_slope, root + half_slope]) / (1 + scale), [group.mean, 1 - group.mean])

    spread = math.sqrt(untreated.variance * treated.variance)
    correlation = counts @ (untreated.influence * treated.influence) / spread if spread else 0
    first, second = find_margins(treated), find_margins(untreated)[::-1]
    below, above = np.sqrt((first**2 + second**2 - 2 * correlation * first * second).clip(0))
    estimate = treated.mean - untreated.mean
    return float(estimate - below), float(estimate + above)
