"""The two ways from a message's word counts to its score."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, Self

from bayeswork.render.steps import Formula, Step
from bayeswork.spam.graham import logistic, logit, strength, word_probability
from bayeswork.spam.mail import Mail
from bayeswork.spam.tokens import distinct_tokens, graham_tokens

_SPARE_MESSAGES = 5  # a surplus this small is no imbalance


class Counts(NamedTuple):
    spam: int
    ham: int


class Worth(NamedTuple):
    """What one message of each label is worth, from 0 to 1, in judging whether a word has been seen enough.

    After 1,000 spam and 20 ham, most ordinary words have been seen in spam alone, and that says little about them.
    """

    spam: float
    ham: float

    @classmethod
    def balanced(cls, messages: Counts, ham_per_spam: float) -> Self:
        """Spam counts for no more than the ham, and ham for no more than `ham_per_spam` times the spam."""
        spam = (messages.ham + _SPARE_MESSAGES) / messages.spam
        ham = (ham_per_spam * messages.spam + _SPARE_MESSAGES) / messages.ham
        return cls(min(1, spam), min(1, ham))

    def note(self) -> str:
        for label, worth in self._asdict().items():
            if worth < 1:
                return f" As {label} is in surplus, a sighting there counts as {worth:.4g} in judging what is rare."
        return ""


class Clue(NamedTuple):
    """What one word says."""

    rank: tuple[float, int, float]  # sorts the most telling first; of those that tie, the most often seen
    counts: Counts
    probability: float
    weight: float  # its log odds

    @classmethod
    def of(cls, counts: Counts, probability: float) -> Self:
        weight = logit(probability)
        return cls((-strength(weight), -sum(counts), weight), counts, probability, weight)


@dataclass(frozen=True)
class Robinson:
    """Gary Robinson's smoothed word probabilities, combined by the mean of their log odds.

    tests/benchmarks/text_spam_settings.py compares the settings.
    """

    smoothing: float = 0.3
    least_weight: float = 2.0
    prior_words: int = 5
    ham_per_spam: float = 4

    threshold = 0.5
    tokens = staticmethod(distinct_tokens)
    distinct = staticmethod(distinct_tokens)

    def rule(self, messages: Counts) -> str:
        return (
            "Spam and Ham count the trained messages with the word. Its probability compares the two shares and is "
            f"drawn towards 0.5 when it is rare. Words with log odds within {self.least_weight:g} of 0 are left out."
        ) + self._worth(messages).note()

    def clue(self, counts: Counts, messages: Counts) -> Clue | None:
        if not any(counts):
            return None
        worth = self._worth(messages)
        seen = worth.spam * counts.spam + worth.ham * counts.ham
        observed = word_probability(counts.spam / messages.spam, counts.ham / messages.ham, unseen=0)
        clue = Clue.of(counts, (self.smoothing * 0.5 + seen * observed) / (self.smoothing + seen))
        return clue if abs(clue.weight) >= self.least_weight else None

    def deciding(self, clues: Iterable[Clue]) -> list[Clue]:
        return list(clues)

    def combine(self, clues: list[Clue], messages: Counts) -> float:
        total = self.prior_words * self._prior(messages) + math.fsum([clue.weight for clue in clues])
        return logistic(total / max(1, self.prior_words + len(clues)))

    def show(self, clues: list[Clue], messages: Counts) -> Step:
        prior = self._prior(messages)
        total = math.fsum(clue.weight for clue in clues)
        score = self.combine(clues, messages)
        sign = " - " if total < 0 else " + "
        words = self.prior_words
        return Step(
            "Combine",
            f"Words are far from independent, so their log odds are averaged. The prior counts as {words} words; "
            "its odds are those of the trained messages, held from 1/8 to 1.",
            [
                Formula("prior = ln(", math.exp(prior), ") = ", prior),
                Formula(
                    f"mean = ({words} × ", prior, sign, abs(total), f") / ({words} + {len(clues)}) = ", logit(score)
                ),
                Formula("score = 1 / (1 + exp(-mean)) = ", score),
            ],
        )

    def _worth(self, messages: Counts) -> Worth:
        # Mere balance is not enough, because a word that a few messages lack is often common in the next few.
        # The limit on the further cut keeps a very large surplus from silencing its label.
        balanced = Worth.balanced(messages, self.ham_per_spam)
        return Worth(*(worth * max(math.sqrt(worth), 1 / 6) for worth in balanced))

    def _prior(self, messages: Counts) -> float:
        # Never towards spam: a message is not condemned for lack of evidence. Nor can a large inbox outvote the words.
        return math.log(min(1, max(1 / 8, messages.spam / messages.ham)))


class Graham:
    """The filter of Paul Graham's "A Plan for Spam" (2002), which was made for about as much spam as ham."""

    threshold = 0.9
    ham_per_spam = 2.5
    tokens = staticmethod(graham_tokens)

    def distinct(self, mail: Mail) -> set[str]:
        return set(graham_tokens(mail, once=True))

    def rule(self, messages: Counts) -> str:
        return (
            "Spam and Ham count the word's occurrences in training. Ham counts double, a word seen under 5 times gets "
            "0.4, and probabilities stay from 0.01 to 0.99. The 15 farthest from 0.5 decide."
        ) + Worth.balanced(messages, self.ham_per_spam).note()

    def clue(self, counts: Counts, messages: Counts) -> Clue:
        spam, ham = counts.spam, 2 * counts.ham
        worth = Worth.balanced(messages, self.ham_per_spam)
        if worth.spam * spam + worth.ham * ham < 5:
            return Clue.of(counts, 0.4)
        observed = word_probability(min(1, spam / messages.spam), min(1, ham / messages.ham), unseen=0)
        return Clue.of(counts, min(0.99, max(0.01, observed)))

    def deciding(self, clues: Iterable[Clue]) -> list[Clue]:
        return heapq.nsmallest(15, clues, key=attrgetter("rank"))

    def combine(self, clues: list[Clue], messages: Counts) -> float:
        return logistic(math.fsum([clue.weight for clue in clues]))

    def show(self, clues: list[Clue], messages: Counts) -> Step:
        spam = math.prod(clue.probability for clue in clues)
        ham = math.prod(1 - clue.probability for clue in clues)
        ratio = Formula(spam, " / (", spam, " + ", ham, ") = ", self.combine(clues, messages))
        return Step("Combine", formulas=[Formula("score = Π p / (Π p + Π (1 - p)) = ", ratio)])


Method = Robinson | Graham
