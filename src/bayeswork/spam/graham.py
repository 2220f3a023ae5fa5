"""Graham's naive Bayes spam filter, from "A Plan for Spam" (Paul Graham, 2002).

Each token gets a probability p = P(spam | token), and the 15 farthest from 0.5 are combined as
Π p / (Π p + Π (1 - p)). The function `graham` and the filter's method `Graham` select and combine by the same code.
"""

import heapq
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import filterfalse
from numbers import Real
from operator import attrgetter

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, check_count
from bayeswork.render.steps import Formula, Step
from bayeswork.spam.mail import Mail
from bayeswork.spam.method import ClassWeights, Counts, TokenProbability, logistic, logit
from bayeswork.spam.tokens import HTML_COMMENT, make_separator_table, split_ascii, split_unicode

# The values in Graham's essay.
_MAX_TOKENS = 15
_HAM_MULTIPLIER = 2  # a bias against false positives
_MIN_OCCURRENCES = 5
_RARE_PROBABILITY = 0.4
_MIN_PROBABILITY, _MAX_PROBABILITY = 0.01, 0.99
_SEPARATORS = make_separator_table("$'-")

# Graham had about as much ham as spam. Ham beyond this ratio is down-weighted: a lower ratio catches more spam after
# training on a large inbox, and risks more false positives.
_MAX_HAM_RATIO = 2.5


def word_probability(in_spam: float, in_ham: float, unseen: float = 0.01) -> float:
    """Return P(spam | word) under a uniform prior.

    Parameters
    ----------
    in_spam, in_ham : float
        The fractions of spam and of ham messages that contain the word.
    unseen : float, default 0.01
        The value that replaces a fraction of 0.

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
    unseen = _check_probability(unseen, "unseen")
    in_spam = _check_probability(in_spam, "in_spam") or unseen
    in_ham = _check_probability(in_ham, "in_ham") or unseen
    if in_spam == in_ham == 0:
        raise ImpossibleEvidenceError("The word occurs in neither spam nor ham, and unseen is 0")
    return in_spam / (in_spam + in_ham)


def graham(probabilities: Iterable[float] | Mapping[str, float], prior: float = 0.5, keep: int | None = 15) -> float:
    """Combine the most extreme word probabilities into P(spam | words) by Graham's formula.

    Parameters
    ----------
    probabilities : list of float, or dict of them by word
        Each word's P(spam | word) under a uniform prior.
    prior : float, default 0.5
        P(spam), which enters the product once.
    keep : int or None, default 15
        How many of the values farthest from 0.5 to use, or None for all. A tie goes to the lower value, so the order
        of the input never matters.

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
    values = [_check_probability(value, "A word's probability") for value in values]
    prior = _check_probability(prior, "prior")
    if {0, 1} <= {prior, *values}:
        raise ImpossibleEvidenceError("A probability of 0 rules spam out and a probability of 1 rules ham out")
    no_counts = Counts(0, 0)
    tokens = [TokenProbability.build(value, no_counts) for value in values]
    return _combine(_select_extreme(tokens, keep or len(tokens)), logit(prior))


class Graham:
    """Graham's filter as a `Method`."""

    threshold = 0.9

    def tokenise(self, mail: Mail, distinct: bool = False) -> list[str]:
        """Return the lower-cased words of the headers and text, without numbers or HTML comments."""
        texts = [f"{name} {value}" for name, value in mail.fields]
        texts += [HTML_COMMENT.sub("", text) if media_type == "text/html" else text for media_type, text in mail.parts]
        text = " ".join(texts).lower()
        words = split_ascii(text, _SEPARATORS)
        return list(filterfalse(str.isdigit, split_unicode(set(words) if distinct else words, text.isascii())))

    def tokenise_distinct(self, mail: Mail) -> set[str]:
        return set(self.tokenise(mail, distinct=True))

    def estimate(self, counts: Counts, totals: Counts) -> TokenProbability:
        spam, ham = counts.spam, _HAM_MULTIPLIER * counts.ham
        weights = ClassWeights.from_totals(totals, _MAX_HAM_RATIO)
        if weights.spam * spam + weights.ham * ham < _MIN_OCCURRENCES:
            return TokenProbability.build(_RARE_PROBABILITY, counts)
        observed = word_probability(min(1, spam / totals.spam), min(1, ham / totals.ham), unseen=0)
        return TokenProbability.build(min(_MAX_PROBABILITY, max(_MIN_PROBABILITY, observed)), counts)

    def select(self, tokens: Iterable[TokenProbability]) -> list[TokenProbability]:
        return _select_extreme(tokens, _MAX_TOKENS)

    def combine(self, tokens: list[TokenProbability], totals: Counts) -> float:
        return _combine(tokens)

    def describe(self, totals: Counts) -> str:
        return (
            "Spam and Ham count the word's occurrences in training. Ham counts double, a word seen under 5 times gets "
            "0.4, and probabilities stay from 0.01 to 0.99. The 15 farthest from 0.5 decide."
        ) + ClassWeights.from_totals(totals, _MAX_HAM_RATIO).describe()

    def explain(self, tokens: list[TokenProbability], totals: Counts) -> Step:
        spam = math.prod(token.probability for token in tokens)
        ham = math.prod(1 - token.probability for token in tokens)
        ratio = Formula(spam, " / (", spam, " + ", ham, ") = ", _combine(tokens))
        return Step("Combine", formulas=[Formula("score = Π p / (Π p + Π (1 - p)) = ", ratio)])


def _select_extreme(tokens: Iterable[TokenProbability], keep: int) -> list[TokenProbability]:
    """Return the `keep` tokens whose probabilities are farthest from 0.5."""
    return heapq.nsmallest(keep, tokens, key=attrgetter("rank"))


def _combine(tokens: list[TokenProbability], prior_log_odds: float = 0.0) -> float:
    """Return Π p / (Π p + Π (1 - p)) by summing log odds, since the products can underflow."""
    return logistic(math.fsum([prior_log_odds] + [token.log_odds for token in tokens]))


def _check_probability(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal) or not 0 <= float(value) <= 1:
        raise BayesworkError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)
