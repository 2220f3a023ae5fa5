"""The two ways from a message's word counts to its score."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from bayeswork.explain import Formula, Step
from bayeswork.text.combiners import graham, logistic, logit, strength, word_probability
from bayeswork.text.mail import Mail
from bayeswork.text.tokens import distinct_tokens, graham_tokens


class Counts(NamedTuple):
    spam: int
    ham: int


class Clue(NamedTuple):
    """What one word says. Clues sort with the most telling first; of those that tie, the most often seen."""

    rank: tuple[float, int, float]
    counts: Counts
    probability: float
    weight: float  # its log odds

    @classmethod
    def of(cls, counts: Counts, probability: float) -> "Clue":
        weight = logit(probability)
        return cls((-strength(weight), -sum(counts), weight), counts, probability, weight)


@dataclass(frozen=True)
class Robinson:
    """Gary Robinson's smoothed word probabilities, combined by the mean of their log odds.

    tests/benchmarks/text_spam_settings.py chooses the settings.
    """

    smoothing: float = 0.3
    least_weight: float = 2.0
    prior_words: int = 5

    threshold = 0.5
    tokens = distinct = staticmethod(distinct_tokens)

    @property
    def rule(self) -> str:
        return (
            "Spam and Ham count the trained messages with the word. Its probability compares the two shares and is "
            f"drawn towards 0.5 when it is rare. Words with log odds within {self.least_weight:g} of 0 are left out."
        )

    def clue(self, counts: Counts, messages: Counts) -> Clue | None:
        if not (seen := sum(counts)):
            return None
        observed = word_probability(counts.spam / messages.spam, counts.ham / messages.ham, unseen=0)
        clue = Clue.of(counts, (self.smoothing * 0.5 + seen * observed) / (self.smoothing + seen))
        return clue if abs(clue.weight) >= self.least_weight else None

    def deciding(self, clues: Iterable[Clue]) -> list[Clue]:
        return list(clues)

    def combine(self, clues: list[Clue], messages: Counts) -> float:
        total = self.prior_words * self._prior(messages) + math.fsum([clue.weight for clue in clues])
        return logistic(total / (self.prior_words + len(clues) or 1))

    def show(self, clues: list[Clue], messages: Counts) -> Step:
        prior, total, n = self._prior(messages), math.fsum(clue.weight for clue in clues), self.prior_words
        score = self.combine(clues, messages)
        return Step(
            "Combine",
            f"Words are far from independent, so their log odds are averaged. The prior counts as {n} words.",
            [
                Formula(f"prior = min(0, ln({messages.spam} / {messages.ham})) = ", prior),
                Formula(f"mean = ({n} × ", prior, *_added(total), f") / ({n} + {len(clues)}) = ", logit(score)),
                Formula("score = 1 / (1 + exp(-mean)) = ", score),
            ],
        )

    def _prior(self, messages: Counts) -> float:
        # Never towards spam: a message is not condemned for lack of evidence.
        return min(0.0, math.log(messages.spam / messages.ham))


class Graham:
    """The filter of Paul Graham's "A Plan for Spam" (2002)."""

    threshold = 0.9
    tokens = staticmethod(graham_tokens)
    rule = (
        "Spam and Ham count the word's occurrences in training. Ham counts double, a word seen under 5 times gets "
        "0.4, and probabilities stay from 0.01 to 0.99. The 15 farthest from 0.5 decide."
    )

    def distinct(self, mail: Mail) -> set[str]:
        return set(graham_tokens(mail, once=True))

    def clue(self, counts: Counts, messages: Counts) -> Clue:
        spam, ham = counts.spam, 2 * counts.ham
        probability = 0.4
        if spam + ham >= 5:
            observed = word_probability(min(1, spam / messages.spam), min(1, ham / messages.ham), unseen=0)
            probability = min(0.99, max(0.01, observed))
        return Clue.of(counts, probability)

    def deciding(self, clues: Iterable[Clue]) -> list[Clue]:
        return heapq.nsmallest(15, clues, key=attrgetter("rank"))

    def combine(self, clues: list[Clue], messages: Counts) -> float:
        return graham(clue.probability for clue in clues)

    def show(self, clues: list[Clue], messages: Counts) -> Step:
        spam, ham = math.prod(c.probability for c in clues), math.prod(1 - c.probability for c in clues)
        ratio = Formula(spam, " / (", spam, " + ", ham, ") = ", self.combine(clues, messages))
        return Step("Combine", formulas=[Formula("score = Π p / (Π p + Π (1 - p)) = ", ratio)])


Method = Robinson | Graham


def _added(number: float) -> tuple[str, float]:
    return " - " if number < 0 else " + ", abs(number)
