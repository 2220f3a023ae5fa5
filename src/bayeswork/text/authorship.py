"""Who wrote a text, judged by the small words that do not depend on its subject."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from bayeswork.explain import Formula, Step, Table, Working
from bayeswork.model.errors import BayesworkError, ModelError
from bayeswork.model.labels import Labels, listed, reading
from bayeswork.text.words import check_fitted, checked_texts, folded, index_of, words_of

# After Mosteller and Wallace (1964), who chose the markers to tell Hamilton from Madison.
WORD_LISTS = {
    "function": """a all also an and any are as at be been but by can do down even every for from had has have her his
        if in into is it its may more must my no not now of on one only or our shall should so some such than that the
        their then there things this to up upon was were what when which who will with would your""",
    "markers": """upon also an by of on there this to although both enough while whilst always though commonly
        consequently considerable according apt direction innovation language vigor kind matter particularly
        probability work""",
}
_WORDS_SHOWN = 10


class Authorship(ClassifierMixin, BaseEstimator):
    """Multinomial naive Bayes on the counts of chosen words.

    `words` is "function" (70 common English words), "markers" (30 for the Federalist papers) or your own list.
    `smoothing` is added to each count. With `even_prior`, an author with more known texts is no likelier.
    Texts are strings, lists of words, or the rows of a DataFrame with a column of counts for each word.
    """

    model_: MultinomialNB
    classes_: np.ndarray
    words_: list[str]

    def __init__(self, words: str | Iterable[str] = "function", smoothing: float = 1.0, even_prior: bool = False):
        self.words = words
        self.smoothing = smoothing
        self.even_prior = even_prior

    def fit(self, texts: Any, authors: Any) -> Self:
        if not isinstance(self.smoothing, Real) or not 0 < float(self.smoothing) < math.inf:
            raise ModelError(f"smoothing must be a number above 0, not {self.smoothing!r}")
        counts = self.count(texts)
        authors = pd.Series(authors if isinstance(authors, str) else list(authors))
        if len(authors) != len(counts):
            raise BayesworkError(f"There are {len(counts)} texts but {len(authors)} authors")
        if (blank := authors.isna() | (authors == "")).any():
            raise BayesworkError(f"The text at position {blank.argmax()} has no author")
        spelling = {reading(name): name for name in reversed(authors.unique().tolist())}
        codes, names = pd.factorize(authors.map(reading).map(spelling), sort=True)
        if len(names) < 2:
            raise ModelError(f"Every text is by {names[0]}; at least two authors are needed")
        model = MultinomialNB(alpha=self.smoothing, fit_prior=not self.even_prior)
        model.fit(counts.to_numpy(), codes)
        if len(silent := names[model.feature_count_.sum(axis=1) == 0]):
            raise ModelError(f"No text by {listed(silent)} has any of the words {listed(counts.columns)}")
        self.model_, self.classes_, self.words_ = model, np.asarray(names), list(counts.columns)
        return self

    def count(self, texts: Any) -> pd.DataFrame:
        """How often each text uses each of the chosen words. This needs no fitting."""
        if isinstance(self.words, str):
            return _counts(texts, WORD_LISTS[Labels(WORD_LISTS, "a word list").match(self.words)].split())
        words = sorted({folded(str(word)).strip() for word in self.words})
        if not words:
            raise ModelError("The list of words is empty")
        return _counts(texts, words)

    def predict(self, texts: Any) -> np.ndarray:
        """The likeliest author of each text."""
        best = self._log_joint(texts).to_numpy().argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, texts: Any) -> np.ndarray:
        """P(author | text), with a column for each of `classes_`."""
        joint = self._log_joint(texts).to_numpy()
        return np.exp(joint - logsumexp(joint, axis=1, keepdims=True))

    def log_odds(self, texts: Any) -> pd.DataFrame:
        """The natural log odds of each author against all the others, for each text."""
        joint = self._log_joint(texts)
        others = [logsumexp(np.delete(joint.to_numpy(), column, axis=1), axis=1) for column in range(joint.shape[1])]
        return joint - np.column_stack(others)

    def explain(self, text: Any) -> Working:
        """The words that put the likeliest author ahead of the next. `text` may be one row of counts."""
        check_fitted(self, "model_")
        if isinstance(text, pd.Series | dict):
            text = pd.DataFrame([text])
        # A list of strings with spaces in them is several texts, as `predict` takes them, not one text's words.
        several = isinstance(text, list | tuple) and any(len(str(item).split()) > 1 for item in text)
        counts = _counts(text if several or isinstance(text, pd.DataFrame) else [text], self.words_)
        if len(counts) != 1:
            raise BayesworkError(f"explain takes one text, not {len(counts)}")
        joint = self._log_joint(counts).to_numpy()[0]
        pair = np.argsort(-joint, kind="stable")[:2]
        first, second = self.classes_[pair]
        priors, rates = self.model_.class_log_prior_[pair], self.model_.feature_log_prob_[pair]
        used = counts.to_numpy()[0]
        weights = used * (rates[0] - rates[1])
        order = [word for word in np.argsort(-abs(weights), kind="stable") if used[word]]
        rows = [[self.words_[w], int(used[w]), *np.exp(rates[:, w]), weights[w]] for w in order[:_WORDS_SHOWN]]
        if rest := order[_WORDS_SHOWN:]:
            rows.append([f"{len(rest)} more", int(used[rest].sum()), None, None, weights[rest].sum()])
        table = Table(["Word", "Count", f"P(word | {first})", f"P(word | {second})", "Weight"], rows)
        result = pd.Series(self.predict_proba(counts)[0], pd.Index(self.classes_, name="author"), name="probability")
        start, total = priors[0] - priors[1], joint[pair[0]] - joint[pair[1]]
        steps = [
            Step(
                f"Start from the prior for {first} against {second}",
                formulas=[Formula("ln(", np.exp(priors[0]), " / ", np.exp(priors[1]), ") = ", start)],
            ),
            Step(
                "Weigh the words",
                f"A weight is the count times the log of the ratio of the two rates. Above 0 it favours {first}.",
                tables=[table],
            ),
            Step(
                "Add up",
                formulas=[
                    Formula(
                        f"log odds of {first} to {second} = prior ", start, " + words ", weights.sum(), " = ", total
                    ),
                    Formula(f"P({first} | text) = ", result.iloc[pair[0]]),
                ],
            ),
        ]
        return Working("Who wrote this text?", steps, result)

    def _log_joint(self, texts: Any) -> pd.DataFrame:
        check_fitted(self, "model_")
        counts = _counts(texts, self.words_)
        return pd.DataFrame(self.model_.predict_joint_log_proba(counts.to_numpy()), counts.index, self.classes_)


def _counts(texts: Any, words: list[str]) -> pd.DataFrame:
    if isinstance(texts, pd.DataFrame):
        return _given_counts(texts, words)
    checked = checked_texts(texts)
    if any(isinstance(text, str) for text in checked) and (lost := [w for w in words if words_of(w) != [w]]):
        raise ModelError(f"{lost[0]!r} is not one run of letters; to count it, give each text as a list of words")
    counts = CountVectorizer(analyzer=words_of, vocabulary=words).transform(checked)
    return pd.DataFrame(counts.toarray(), index_of(texts), words)


def _given_counts(table: pd.DataFrame, words: list[str]) -> pd.DataFrame:
    columns = Labels(table.columns, "a column")
    if missing := [word for word in words if columns.find(word) is None]:
        raise BayesworkError(f"The table has no counts of {listed(missing)}; give texts as one column, not a table")
    if table.empty:
        raise BayesworkError("There are no texts")
    given = table.iloc[:, [columns.position(word) for word in words]]
    counts = given.apply(pd.to_numeric, errors="coerce").astype(float).fillna(-1).to_numpy()
    if len(bad := np.argwhere((counts < 0) | np.isinf(counts) | (counts != counts.round()))):
        row, column = bad[0]
        raise BayesworkError(f"Row {table.index[row]} has {given.iat[row, column]} for {words[column]!r}, not a count")
    return pd.DataFrame(counts.astype(np.int64), table.index, words)
