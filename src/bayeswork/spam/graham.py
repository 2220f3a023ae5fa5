"""From word frequencies to per-word probabilities, and from those to one for the message."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Real

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, check_count


def word_probability(in_spam: float, in_ham: float, unseen: float = 0.01) -> float:
    """P(spam | word) under an even prior.

    Parameters
    ----------
    in_spam, in_ham : float
        The shares of spam and of ham messages that contain the word.
    unseen : float, default 0.01
        What stands in for a share of 0.

    Returns
    -------
    float
        ``in_spam / (in_spam + in_ham)``.

    Raises
    ------
    BayesworkError
        If a value is not from 0 to 1, or all three are 0.

    Examples
    --------
    >>> import bayeswork as bw
    >>> round(bw.word_probability(in_spam=0.05, in_ham=0.0005), 4)
    0.9901
    """
    unseen = _probability(unseen, "unseen")
    in_spam = _probability(in_spam, "in_spam") or unseen
    in_ham = _probability(in_ham, "in_ham") or unseen
    if in_spam == in_ham == 0:
        raise ImpossibleEvidenceError("The word occurs in neither spam nor ham, and unseen is 0")
    return in_spam / (in_spam + in_ham)


def graham(probabilities: Iterable[float] | Mapping[str, float], prior: float = 0.5, keep: int | None = 15) -> float:
    """Combine the most telling words into P(spam | words), as Paul Graham does.

    Parameters
    ----------
    probabilities : list of float, or dict of them by word
        Each word's P(spam | word) under an even prior.
    prior : float, default 0.5
        P(spam), which counts once.
    keep : int or None, default 15
        How many of the values farthest from 0.5 to use; None for all. Of two that are equally far, the lower is
        kept first, so their order never matters.

    Returns
    -------
    float
        Π p / (Π p + Π (1 - p)), worked out in logs.

    Raises
    ------
    ImpossibleEvidenceError
        If one value is 0 and another is 1.

    Examples
    --------
    >>> import bayeswork as bw
    >>> round(bw.graham([0.99, 0.2, 0.9]), 4)
    0.9955
    """
    if keep is not None:
        check_count(keep, "keep")
    if isinstance(probabilities, str | bytes) or not isinstance(probabilities, Iterable):
        raise BayesworkError(f"graham takes a list of probabilities, not {probabilities!r}")
    values = probabilities.values() if isinstance(probabilities, Mapping) else probabilities
    weights = [logit(_probability(value, "A word's probability")) for value in values]
    weights.sort(key=lambda weight: (-strength(weight), weight))
    start = logit(_probability(prior, "prior"))
    if {math.inf, -math.inf} <= {start, *weights}:
        raise ImpossibleEvidenceError("A probability of 0 rules spam out and a probability of 1 rules ham out")
    return logistic(math.fsum([start, *weights[:keep]]))


def logit(probability: float) -> float:
    """The natural log odds."""
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability) - math.log1p(-probability)


def logistic(log_odds: float) -> float:
    """The probability with these natural log odds."""
    if log_odds >= 0:
        return 1 / (1 + math.exp(-log_odds))
    odds = math.exp(log_odds)
    return odds / (1 + odds)


def strength(log_odds: float) -> float:
    """How far from even, rounded so that 0.01 and 0.99 tie."""
    return round(abs(log_odds), 9)


def _probability(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal) or not 0 <= float(value) <= 1:
        raise BayesworkError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)
