"""Who wrote a text, judged by the small words that do not depend on its subject."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from sklearn.naive_bayes import MultinomialNB

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, State, listed, reading
from bayeswork.naive_bayes.text_classifier import OneText, TextClassifier
from bayeswork.naive_bayes.word_counts import Documents, WordCounts, count_words
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working
from bayeswork.text.words import Text, folded, words_of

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


class Authorship(TextClassifier):
    """A multinomial `TextClassifier` that counts only chosen words. In a string, a word is a run of letters.

    Parameters
    ----------
    words : "function", "markers" or list of str, default "function"
        70 common English words, 30 that tell Hamilton from Madison, or your own.
    smoothing : float, default 1.0
        The count added to each word for each author, above 0.
    even_prior : bool, default False
        Whether an author with more known texts is no likelier for that.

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
        """Learn how often each author uses the words.

        Parameters
        ----------
        texts : texts or counts
            Strings, lists of words, or a DataFrame with a column of counts for each word.
        authors : list
            The author of each text. Case and outer spaces do not matter in a name.

        Returns
        -------
        Authorship
            This classifier.

        Raises
        ------
        ModelError
            If there is only one author, or one who uses none of the words.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.Authorship().fit(["upon the hill", "by the sea"], ["Ann", "Bob"]).classes_.tolist()
        ['Ann', 'Bob']
        """
        self._start_afresh(authors)
        self.target_ = "author"
        if not isinstance(self.smoothing, Real) or not 0 < float(self.smoothing) < math.inf:
            raise ModelError(f"smoothing must be a number above 0, not {self.smoothing!r}")
        counts = _whole_counts(texts, self._chosen_words())
        names = pd.Series(authors if isinstance(authors, str) else list(authors))
        if len(names) != len(counts.texts):
            raise BayesworkError(f"There are {len(counts.texts)} texts but {len(names)} authors")
        if (blank := names.isna() | (names == "")).any():
            raise BayesworkError(f"The text at position {blank.argmax()} has no author")
        names = names.groupby(names.map(reading)).transform("first")
        if names.nunique() < 2:
            raise ModelError(f"Every text is by {names[0]}; at least two authors are needed")
        speaking = names[counts.matrix.sum(axis=1) > 0]
        if len(silent := names[~names.isin(speaking)].unique()):
            raise ModelError(f"No text by {listed(silent)} has any of the words {listed(counts.words)}")
        self._learn(MultinomialNB(alpha=float(self.smoothing), fit_prior=not self.even_prior), counts, names, None)
        return self

    def count(self, texts: Documents) -> pd.DataFrame:
        """How often each text uses each of the chosen words. This needs no fitting.

        Parameters
        ----------
        texts : texts or counts
            In any form that `fit` takes.

        Returns
        -------
        DataFrame
            A row for each text and a column for each word.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.Authorship(["by", "upon"]).count(["By and by"]).loc[0].to_dict()
        {'by': 2, 'upon': 0}
        """
        counts = _whole_counts(texts, self._chosen_words())
        return pd.DataFrame(counts.matrix.toarray().astype(np.int64), counts.texts, counts.words)

    def explain(self, text: OneText) -> Working:  # type: ignore[override]
        """The words that put the likeliest author ahead of the next.

        Parameters
        ----------
        text : str, list of words, or one row of counts
            The text.

        Returns
        -------
        Working
            Its `result` is P(author | text).

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.Authorship(["while", "whilst"]).fit(["while I wait", "whilst I wait"], ["Ann", "Bob"])
        >>> model.explain("Whilst it rains").result.round(3).to_dict()
        {'Ann': 0.333, 'Bob': 0.667}
        """
        counts = self._one_text(text)
        result = self._posterior(counts)
        pair = np.argsort(-self.predict_log_proba(counts)[0], kind="stable")[:2]
        first, second = self.classes_[pair]
        log_priors, log_rates = self.model_.class_log_prior_[pair], self.model_.feature_log_prob_[pair]
        used = counts.matrix.toarray()[0]
        weights = used * (log_rates[0] - log_rates[1])
        order = [word for word in np.argsort(-abs(weights), kind="stable") if used[word]]
        rows = [[self.words_[w], int(used[w]), *np.exp(log_rates[:, w]), weights[w]] for w in order[:_WORDS_SHOWN]]
        if rest := order[_WORDS_SHOWN:]:
            rows.append([f"{len(rest)} more", int(used[rest].sum()), None, None, weights[rest].sum()])
        table = Table(["Word", "Count", f"P(word | {first})", f"P(word | {second})", "Weight"], rows)
        start, evidence = log_priors[0] - log_priors[1], weights.sum()
        prior = Formula("ln(", np.exp(log_priors[0]), " / ", np.exp(log_priors[1]), ") = ", start)
        total = Formula(
            f"log odds of {first} to {second} = prior ", start, " + words ", evidence, " = ", start + evidence
        )
        rule = f"A weight is the count times the log of the ratio of the two rates. Above 0 it favours {first}."
        steps = [
            Step(f"Start from the prior for {first} against {second}", formulas=[prior]),
            Step("Weigh the words", rule, tables=[table]),
            Step("Add up", formulas=[total, Formula(f"P({first} | text) = ", result.iloc[pair[0]])]),
        ]
        return Working("Who wrote this text?", steps, result)

    def _chosen_words(self) -> list[str]:
        if isinstance(self.words, str):
            return WORD_LISTS[Labels(WORD_LISTS, "a word list").match(self.words)].split()
        words = sorted({folded(str(word)).strip() for word in self.words})
        if not words:
            raise ModelError("The list of words is empty")
        return words

    def _counts(self, texts: Documents) -> WordCounts:
        return _whole_counts(texts, self.words_)


def _whole_counts(texts: Documents, words: list[str]) -> WordCounts:
    lost = [word for word in words if words_of(word) != [word]]

    def words_in(text: Text) -> list[str]:
        if lost and isinstance(text, str):
            raise ModelError(f"{lost[0]!r} is not one run of letters; to count it, give each text as a list of words")
        return words_of(text)

    counts = count_words(texts, words_in, words)
    cells = counts.matrix.tocoo()
    if (fractional := cells.data % 1 != 0).any():
        place = fractional.argmax()
        row, word = counts.texts[cells.row[place]], words[cells.col[place]]
        raise BayesworkError(f"Row {row} has {cells.data[place]} for {word!r}, not a count")
    return counts
