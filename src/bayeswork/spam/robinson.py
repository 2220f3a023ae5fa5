"""Robinson's smoothed token probabilities, combined by the mean of their log odds.

Gary Robinson ("A Statistical Approach to the Spam Problem", 2003) shrinks Graham's probability p towards 0.5 as
(0.5 s + n p) / (s + n), where n messages contain the token. He combines the results by Fisher's method. We average
their log odds instead, since tokens are too dependent for a sum. The tokeniser, class weights and prior are also ours.
"""

import html
import math
import re
import string
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from bayeswork.render.steps import Formula, Step
from bayeswork.spam.graham import word_probability
from bayeswork.spam.mail import Mail
from bayeswork.spam.method import ClassWeights, Counts, TokenProbability, logistic, logit
from bayeswork.spam.tokens import HTML_COMMENT, MAX_TOKEN_LENGTH, make_separator_table, split_ascii, split_unicode

_MIN_PRIOR_ODDS = 1 / 8  # lower follows the training set more closely, but lets a large inbox outvote the tokens
_MIN_WEIGHT_FACTOR = 1 / 6  # lower corrects a large imbalance further, but can silence the larger class

_BODY_SEPARATORS = make_separator_table("$'-_")
_FIELD_SEPARATORS = make_separator_table("$'-_.!")
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_NOT_PUNCTUATION = bytes(code for code in range(256) if chr(code) not in string.punctuation)
_HTML_TAG = re.compile(r"<[^<>]*+>")
_URL_HOST = re.compile(r"://([\w.-]+)")
_HUGE_ENTITY = re.compile(r"&#\d{20,}")  # html.unescape raises on these


@dataclass(frozen=True)
class Robinson:
    """The `Method` named "robinson". tests/benchmarks/text_spam_settings.py cross-validates the settings."""

    smoothing: float = 0.3  # s: more resists chance occurrences, but learns a token more slowly
    min_log_odds: float = 2.0  # higher keeps weak tokens from diluting the mean, but leaves short texts with few
    prior_tokens: int = 5  # the prior's weight in the mean: more steadies short texts, but misses short spam
    max_ham_ratio: float = 4  # lower catches more spam after training on a large inbox, but risks false positives

    threshold = 0.5

    @staticmethod
    def tokenise(mail: Mail) -> set[str]:
        """Return the words as written and normalised, punctuation marks, link hosts and "field:word" for headers."""
        tokens: set[str] = set()
        texts = []
        for name, value in mail.fields:
            if name == "subject":
                texts.append(value)
            tokens.update(_tokenise_field(name[:MAX_TOKEN_LENGTH], value))
        for media_type, text in mail.parts:
            if media_type == "text/html":
                text = HTML_COMMENT.sub("", text)
                tokens.update(f"url:{host[-MAX_TOKEN_LENGTH:].lower()}" for host in _URL_HOST.findall(text))
                text = html.unescape(_HUGE_ENTITY.sub(" ", _HTML_TAG.sub(" ", text)))
            texts.append(text)
        body = " ".join(texts)
        if not body:
            return tokens
        words = split_unicode(set(split_ascii(body, _BODY_SEPARATORS)), body.isascii())
        # Normalising makes "FREE" match "free", and one price or telephone number match another.
        normalised = " ".join(words).lower().encode().translate(_DIGITS_TO_ZERO).decode().split()
        punctuation = body.encode(errors="ignore").translate(None, _NOT_PUNCTUATION).decode()
        tokens.update(words, normalised, punctuation)
        return tokens

    tokenise_distinct = tokenise  # this method counts a token once per message in training too

    def estimate(self, counts: Counts, totals: Counts) -> TokenProbability | None:
        if not any(counts):
            return None
        weights = self._weigh_classes(totals)
        n = weights.spam * counts.spam + weights.ham * counts.ham
        graham_p = word_probability(counts.spam / totals.spam, counts.ham / totals.ham, unseen=0)
        token = TokenProbability.build((self.smoothing * 0.5 + n * graham_p) / (self.smoothing + n), counts)
        return token if abs(token.log_odds) >= self.min_log_odds else None

    def select(self, tokens: Iterable[TokenProbability]) -> list[TokenProbability]:
        return list(tokens)  # `estimate` has already dropped the weak ones

    def combine(self, tokens: list[TokenProbability], totals: Counts) -> float:
        log_odds = self.prior_tokens * _estimate_log_prior(totals) + math.fsum([token.log_odds for token in tokens])
        return logistic(log_odds / max(1, self.prior_tokens + len(tokens)))

    def describe(self, totals: Counts) -> str:
        return (
            "Spam and Ham count the trained messages with the word. Its probability compares the two shares and is "
            f"drawn towards 0.5 when it is rare. Words with log odds within {self.min_log_odds:g} of 0 are left out."
        ) + self._weigh_classes(totals).describe()

    def explain(self, tokens: list[TokenProbability], totals: Counts) -> Step:
        prior, weight = _estimate_log_prior(totals), self.prior_tokens
        log_odds = math.fsum(token.log_odds for token in tokens)
        score = self.combine(tokens, totals)
        sign = " - " if log_odds < 0 else " + "
        mean = Formula(
            f"mean = ({weight} × ", prior, sign, abs(log_odds), f") / ({weight} + {len(tokens)}) = ", logit(score)
        )
        return Step(
            "Combine",
            f"Words are far from independent, so their log odds are averaged. The prior counts as {weight} words; "
            "its odds are those of the trained messages, held from 1/8 to 1.",
            [
                Formula("prior = ln(", math.exp(prior), ") = ", prior),
                mean,
                Formula("score = 1 / (1 + exp(-mean)) = ", score),
            ],
        )

    def _weigh_classes(self, totals: Counts) -> ClassWeights:
        """Return the weight of an occurrence in n: the balancing weight w, reduced further to about w^1.5."""
        # Balancing the classes is not enough: a token absent from a small sample is often common in the next one.
        balanced = ClassWeights.from_totals(totals, self.max_ham_ratio)
        return ClassWeights(*(weight * max(math.sqrt(weight), _MIN_WEIGHT_FACTOR) for weight in balanced))


def _estimate_log_prior(totals: Counts) -> float:
    """Return the prior log odds of spam, capped at 0 so that a message without evidence is never spam."""
    return math.log(min(1, max(_MIN_PRIOR_ODDS, totals.spam / totals.ham)))


@lru_cache(maxsize=2_000)  # fields repeat within a mailbox; a larger cache catches more, and uses more memory
def _tokenise_field(name: str, value: str) -> list[str]:
    if name == "received":
        value = value.rsplit(";", 1)[0]  # drop the date
    # A mailing list adds five fields that repeat List-Id, and they would outvote any spam sent through it.
    if "date" in name or (name.startswith("list-") and name != "list-id"):
        return []
    prefix = f"{name}:"
    return [prefix + word for word in split_unicode(split_ascii(value, _FIELD_SEPARATORS), value.isascii())]
