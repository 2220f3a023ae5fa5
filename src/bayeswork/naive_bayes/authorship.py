"""Authorship attribution by multinomial naive Bayes on function words, on scikit-learn's MultinomialNB.

The rates of words such as "upon" and "by" depend on the author and hardly on the subject. Mosteller and Wallace
(1964) used them to attribute the disputed Federalist papers.
"""

import math
from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
from sklearn.naive_bayes import MultinomialNB

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, State, format_list, normalise_label
from bayeswork.core.numbers import is_real
from bayeswork.naive_bayes.text_classifier import OneText, TextClassifier
from bayeswork.naive_bayes.word_counts import Documents, WordCounts, count_words
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working
from bayeswork.text.words import Text, normalise_text, tokenise_words

# After Mosteller and Wallace, who chose the markers to tell Hamilton from Madison.
WORD_LISTS = {
    "function": """a all also an and any are as at be been but by can do down even every for from had has have her his
        if in into is it its may more must my no not now of on one only or our shall should so some such than that the
        their then there things this to up upon was were what when which who will with would your""",
    "markers": """upon also an by of on there this to although both enough while whilst always though commonly
        consequently considerable according apt direction innovation language vigor kind matter particularly
        probability work""",
}
_MAX_WORDS_SHOWN = 10  # in a worked solution: more would lengthen its table with ever weaker evidence


class Authorship(TextClassifier):
    """Authorship attribution: a multinomial `TextClassifier` with a fixed vocabulary, such as function words.

    In a string, a word is a run of letters.

    Parameters
    ----------
    words : "function", "markers" or list of str, default "function"
        The vocabulary: 70 English function words, 30 that tell Hamilton from Madison, or the words given.
    smoothing : float, default 1.0
        The pseudo-count added to each word for each author. It must be above 0.
    even_prior : bool, default False
        Whether the prior is uniform, rather than proportional to each author's number of texts.

    Examples
    --------
    >>> import bayeswork as bw
    >>> model = bw.Authorship(["while", "whilst"]).fit(["while I wait", "whilst I wait"], ["Ann", "Bob"])
    >>> model.predict(["Whilst it rains"]).tolist()
    ['Bob']
    """

    def __init__(self, words: str | Iterable[str] = "function", smoothing: float = 1.0, even_prior: bool = False):
        self.words = words
        self.smoothing = smoothing
        self.even_prior = even_prior

    def fit(self, texts: Documents, authors: Iterable[State]) -> Self:  # type: ignore[override]
        """Estimate P(word | author) for each word of the vocabulary.

        Parameters
        ----------
        texts : texts or counts
            Strings, lists of words, or a DataFrame with a column of counts for each word.
        authors : list
            The author of each text. Case and surrounding spaces are ignored.

        Returns
        -------
        Authorship

        Raises
        ------
        ModelError
            If there is only one author, or one who uses none of the words.
        """
        self._start_fit(authors)
        self.target_ = "author"
        if not is_real(self.smoothing) or not 0 < float(self.smoothing) < math.inf:
            raise ModelError(f"smoothing must be a number above 0, not {self.smoothing!r}")
        counts = _count_vocabulary(texts, self._resolve_vocabulary())
        names = pd.Series(authors if isinstance(authors, str) else list(authors))
        if len(names) != len(counts.row_labels):
            raise BayesworkError(f"There are {len(counts.row_labels)} texts but {len(names)} authors")
        if (missing := names.isna() | (names == "")).any():
            raise BayesworkError(f"The text at position {missing.argmax()} has no author")
        names = names.groupby(names.map(normalise_label)).transform("first")
        if names.nunique() < 2:
            raise ModelError(f"Every text is by {names[0]}; at least two authors are needed")
        with_words = names[counts.matrix.sum(axis=1) > 0]
        if len(wordless := names[~names.isin(with_words)].unique()):
            raise ModelError(f"No text by {format_list(wordless)} has any of the words {format_list(counts.words)}")
        model = MultinomialNB(alpha=float(self.smoothing), fit_prior=not self.even_prior)
        self._fit_estimator(model, counts, names, None)
        return self

    def count(self, texts: Documents) -> pd.DataFrame:
        """Count each word of the vocabulary in each text. The classifier need not be fitted.

        Parameters
        ----------
        texts : texts or counts
            In any form that `fit` takes.

        Returns
        -------
        DataFrame
            A row for each text and a column for each word.
        """
        counts = _count_vocabulary(texts, self._resolve_vocabulary())
        return pd.DataFrame(counts.matrix.toarray().astype(np.int64), counts.row_labels, counts.words)

    def explain(self, text: OneText) -> Working:  # type: ignore[override]
        """Return the worked log odds between the two most probable authors, with each word's weight of evidence.

        Parameters
        ----------
        text : str, list of words, or one row of counts
            The text.

        Returns
        -------
        Working
            Its `result` is P(author | text).
        """
        counts = self._count_single_text(text)
        posterior = self._predict_posterior(counts)
        top_two = np.argsort(-self.predict_log_proba(counts)[0], kind="stable")[:2]
        first, second = self.classes_[top_two]
        log_priors, log_probs = self.model_.class_log_prior_[top_two], self.model_.feature_log_prob_[top_two]
        occurrences = counts.matrix.toarray()[0]
        weights = occurrences * (log_probs[0] - log_probs[1])
        ranking = [i for i in np.argsort(-abs(weights), kind="stable") if occurrences[i]]
        shown, rest = ranking[:_MAX_WORDS_SHOWN], ranking[_MAX_WORDS_SHOWN:]
        rows = [[self.words_[i], int(occurrences[i]), *np.exp(log_probs[:, i]), weights[i]] for i in shown]
        if rest:
            rows.append([f"{len(rest)} more", int(occurrences[rest].sum()), None, None, weights[rest].sum()])
        table = Table(["Word", "Count", f"P(word | {first})", f"P(word | {second})", "Weight"], rows)
        prior_log_odds, total_weight = log_priors[0] - log_priors[1], weights.sum()
        log_odds = prior_log_odds + total_weight
        prior = Formula("ln(", np.exp(log_priors[0]), " / ", np.exp(log_priors[1]), ") = ", prior_log_odds)
        total = Formula(
            f"log odds of {first} to {second} = prior ", prior_log_odds, " + words ", total_weight, " = ", log_odds
        )
        rule = f"A weight is the count times the log of the ratio of the two rates. Above 0 it favours {first}."
        steps = [
            Step(f"Start from the prior for {first} against {second}", formulas=[prior]),
            Step("Weigh the words", rule, tables=[table]),
            Step("Add up", formulas=[total, Formula(f"P({first} | text) = ", posterior.iloc[top_two[0]])]),
        ]
        return Working("Who wrote this text?", steps, posterior)

    def _resolve_vocabulary(self) -> list[str]:
        if isinstance(self.words, str):
            return WORD_LISTS[Labels(WORD_LISTS, "a word list").match(self.words)].split()
        words = sorted({normalise_text(str(word)).strip() for word in self.words})
        if not words:
            raise ModelError("The list of words is empty")
        return words

    def _vectorise(self, texts: Documents) -> WordCounts:
        return _count_vocabulary(texts, self.words_)


def _count_vocabulary(texts: Documents, words: list[str]) -> WordCounts:
    """Count the `words` in each text. Counts that are given directly must be whole numbers."""
    unmatchable = [word for word in words if tokenise_words(word) != [word]]

    def tokenise(text: Text) -> list[str]:
        if unmatchable and isinstance(text, str):
            raise ModelError(
                f"{unmatchable[0]!r} is not one run of letters; to count it, give each text as a list of words"
            )
        return tokenise_words(text)

    counts = count_words(texts, tokenise, words)
    entries = counts.matrix.tocoo()
    if (fractional := entries.data % 1 != 0).any():
        first = fractional.argmax()
        row, word = counts.row_labels[entries.row[first]], words[entries.col[first]]
        raise BayesworkError(f"Row {row} has {entries.data[first]} for {word!r}, not a count")
    return counts
