"""MYCIN's certainty factors, which run from -1 (certainly false) through 0 (unknown) to 1 (certainly true)."""

import math
from fractions import Fraction

from bayeswork.core.errors import ImpossibleEvidenceError
from bayeswork.uncertainty.degrees import read_degree


def rule_certainty(strength: float, *premises: float) -> float:
    """Return the certainty factor of a rule's conclusion: strength × max(0, the weakest premise).

    Parameters
    ----------
    strength : float
        The conclusion's certainty factor when every premise is certain. It is negative if the rule speaks against it.
    premises : float
        The certainty factors of premises joined by "and". For "or", pass their `max`; for "not", change the sign.

    Returns
    -------
    float
        It is 0 if a premise is unknown or disbelieved, since the rule then says nothing.

    Raises
    ------
    ModelError
        If a number is not from -1 to 1.

    Examples
    --------
    >>> from bayeswork.uncertainty import rule_certainty
    >>> rule_certainty(0.8, 0.9, 0.5)
    0.4
    """
    weakest = min((read_degree(premise, "A premise", -1) for premise in premises), default=Fraction(1))
    return float(read_degree(strength, "The rule's strength", -1) * max(weakest, Fraction(0)))


def combine_certainty(*factors: float) -> float:
    """Return the certainty factor of a conclusion that several rules bear on. Their order does not matter.

    Two factors give a + b - ab if both are positive, a + b + ab if both are negative, and otherwise
    (a + b) / (1 - min(|a|, |b|)).

    Parameters
    ----------
    factors : float
        What each rule concludes, from independent evidence.

    Returns
    -------
    float

    Raises
    ------
    ModelError
        If a factor is not from -1 to 1.
    ImpossibleEvidenceError
        If one factor is 1 and another is -1.

    Examples
    --------
    >>> from bayeswork.uncertainty import combine_certainty
    >>> combine_certainty(0.7, 0.6), combine_certainty(0.7, 0.6, -0.4)
    (0.88, 0.8)
    """
    # In fractions, since floats would round many strong factors to a certainty that nothing could outweigh.
    exact = [read_degree(factor, "A certainty factor", -1) for factor in factors]
    belief = 1 - math.prod(1 - factor for factor in exact if factor > 0)
    disbelief = 1 - math.prod(1 + factor for factor in exact if factor < 0)
    if belief == disbelief == 1:
        raise ImpossibleEvidenceError("The certainty factors 1 and -1 contradict each other; weaken one of them")
    return float((belief - disbelief) / (1 - min(belief, disbelief)))
