"""What Graham's and Robinson's spam methods share: log odds, token probabilities, class weights and an interface."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol, Self

from bayeswork.render.steps import Step
from bayeswork.spam.mail import Mail

# A class may have this many extra messages before it is down-weighted. A larger value leaves tiny training sets
# unweighted, but corrects a real imbalance later.
_IMBALANCE_SLACK = 5


class Counts(NamedTuple):
    """A count for each class, of messages or of one token's occurrences."""

    spam: int
    ham: int


class ClassWeights(NamedTuple):
    """The weight, from 0 to 1, of an occurrence in each class when judging whether a token is rare.

    After 1,000 spam and 20 ham, most ordinary words have occurred only in spam, which is weak evidence about them.
    """

    spam: float
    ham: float

    @classmethod
    def from_totals(cls, totals: Counts, max_ham_ratio: float) -> Self:
        """Scale spam down to the number of ham messages, and ham to `max_ham_ratio` times the number of spam."""
        spam = (totals.ham + _IMBALANCE_SLACK) / totals.spam
        ham = (max_ham_ratio * totals.spam + _IMBALANCE_SLACK) / totals.ham
        return cls(min(1, spam), min(1, ham))

    def describe(self) -> str:
        for label, weight in self._asdict().items():
            if weight < 1:
                return f" As {label} is in surplus, a sighting there counts as {weight:.4g} in judging what is rare."
        return ""


class TokenProbability(NamedTuple):
    """P(spam | token), with its log odds and the token's training counts."""

    rank: tuple[float, int, float]  # a sort key: farthest from 0.5 first, then most frequent, then lowest
    counts: Counts
    probability: float
    log_odds: float

    @classmethod
    def build(cls, probability: float, counts: Counts) -> Self:
        log_odds = logit(probability)
        extremeness = round(abs(log_odds), 9)  # rounded so that 0.01 and 0.99 tie
        return cls((-extremeness, -sum(counts), log_odds), counts, probability, log_odds)


class Method(Protocol):
    """A way to tokenise and score messages. `totals` is the number of training messages in each class."""

    threshold: float

    def tokenise(self, mail: Mail) -> Iterable[str]:
        """Return the tokens that training counts. Databases store them, so a change needs a new format number."""

    def tokenise_distinct(self, mail: Mail) -> set[str]:
        """Return the same tokens without repeats, for scoring."""

    def estimate(self, counts: Counts, totals: Counts) -> TokenProbability | None:
        """Return the probability of a token with these counts, or None if scoring ignores it."""

    def select(self, tokens: Iterable[TokenProbability]) -> list[TokenProbability]:
        """Return the tokens that decide a message's score."""

    def combine(self, tokens: list[TokenProbability], totals: Counts) -> float:
        """Combine the selected tokens into a score from 0 to 1."""

    def describe(self, totals: Counts) -> str:
        """Describe `estimate` and `select` for a worked solution."""

    def explain(self, tokens: list[TokenProbability], totals: Counts) -> Step:
        """Show `combine` as a step of a worked solution."""


def logit(probability: float) -> float:
    """Return ln(p / (1 - p)), which is infinite at 0 and 1. SciPy's would slow the start of `bayeswork spam`."""
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability) - math.log1p(-probability)


def logistic(log_odds: float) -> float:
    """Return 1 / (1 + exp(-x)) without overflow."""
    if log_odds >= 0:
        return 1 / (1 + math.exp(-log_odds))
    odds = math.exp(log_odds)
    return odds / (1 + odds)
