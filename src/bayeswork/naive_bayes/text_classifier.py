"""Naive Bayes on the words of texts."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Self, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from scipy.special import logsumexp
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.utils import Tags

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, listed
from bayeswork.learning.classifier import Classifier, LogScores, Scorer, class_codes, label_series
from bayeswork.naive_bayes.features import check_counts_fit, fit_in_blocks, unchecked
from bayeswork.naive_bayes.word_counts import Documents, WordCounts, count_words
from bayeswork.tables.columns import Column, row_weights
from bayeswork.tables.partitions import Partitions, as_pandas
from bayeswork.text.words import Text, folded, terms_of

if TYPE_CHECKING:
    from bayeswork.render.working import Working


OneText: TypeAlias = str | Sequence[str] | Mapping[str, float] | pd.Series | ArrayLike

_KINDS = Labels(["multinomial", "bernoulli"], "a kind of text classifier")


class TextClassifier(Classifier):
    """Naive Bayes on texts or on counts of words, as a scikit-learn classifier.

    In a string, a word is a run of letters and digits or one Han character, in any case. Words that no training text
    has are skipped.

    Parameters
    ----------
    kind : {"multinomial", "bernoulli"}, default "multinomial"
        Whether each use of a word is evidence, or the presence or absence of each known word is.
    smoothing : float, default 1.0
        The count added to each word in each class: 1 is Laplace's rule, and 0 is none.

    Attributes
    ----------
    classes_, class_count_ : ndarray
        The classes in sorted order, and the texts of each.
    words_ : list
        The vocabulary. The columns of a matrix of counts are known by their numbers.
    model_ : MultinomialNB or BernoulliNB
        The fitted estimator, which knows a class by its position in `classes_`.

    Examples
    --------
    >>> import bayeswork as bw
    >>> model = bw.TextClassifier().fit(["dull and slow", "no fun", "great fun"], ["bad", "bad", "good"])
    >>> model.predict(["Great!", "So dull"]).tolist()
    ['good', 'bad']
    """

    model_: MultinomialNB | BernoulliNB
    words_: list

    def __init__(self, kind: str = "multinomial", smoothing: float = 1.0):
        self.kind = kind
        self.smoothing = smoothing

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on the measurements that scikit-learn's checks give it as counts
        return tags

    def fit(self, X: Documents, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the vocabulary, and how each class uses it.

        Parameters
        ----------
        X : texts or counts
            A list or column of strings or of lists of words; or a sparse matrix, array or DataFrame with a row for
            each text and a column of counts for each word.
        y : array-like
            The class of each text.
        sample_weight : array-like, optional
            How many texts each one stands for.

        Returns
        -------
        TextClassifier
            This classifier.

        Raises
        ------
        BayesworkError
            If a text or a class is blank, or a count is negative.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.TextClassifier().fit(["no fun", "Great fun"], ["bad", "good"]).words_
        ['fun', 'great', 'no']
        """
        self._start_afresh(y)
        if not isinstance(self.smoothing, Real) or not 0 <= float(self.smoothing) < math.inf:
            raise ModelError(f"smoothing must be a number of 0 or more, not {self.smoothing!r}")
        kind = MultinomialNB if _KINDS.match(self.kind) == "multinomial" else BernoulliNB
        counts, labels = count_words(X, terms_of), label_series(y)
        if len(labels) != len(counts.texts):
            raise BayesworkError(f"There are {len(counts.texts)} texts but {len(labels)} classes in y")
        weights = row_weights(labels, sample_weight, "sample_weight")
        if weights is not None:
            kept = weights > 0
            counts, labels, weights = counts.of_texts(kept), labels[kept], weights[kept]
        self._learn(kind(alpha=float(self.smoothing)), counts, labels, weights)
        return self

    def _learn(
        self, model: MultinomialNB | BernoulliNB, counts: WordCounts, labels: pd.Series, weights: np.ndarray | None
    ) -> None:
        column = Column(labels, self.target_, weights, labels=True)
        self._find_classes(Partitions([[column]]))
        check_counts_fit(len(self.classes_), len(counts.words), "words")
        fit_in_blocks(model, counts.matrix, class_codes(column, self._class_labels), len(self.classes_), weights)
        if len(silent := self.classes_[np.isnan(model.feature_log_prob_).any(axis=1)]):
            raise ModelError(f"No text of {listed(silent)} has any word, so that needs smoothing above 0")
        self.model_, self.words_, self.n_features_in_ = model, counts.words, len(counts.words)
        self.class_count_ = model.class_count_

    def _counts(self, texts: Documents) -> WordCounts:
        return count_words(texts, terms_of, self.words_)

    def _scorer(self, X: Documents, joint: bool) -> Scorer:
        counts = self._counts(X)
        return Scorer(counts.texts, lambda rows: LogScores(self._log_joint(counts.matrix[rows]).T))

    def _log_joint(self, counts: csr_array) -> np.ndarray:
        """log P(class, text), by text and class."""
        log_rates = self.model_.feature_log_prob_
        with unchecked():
            if isinstance(self.model_, MultinomialNB) or (log_rates < 0).all():
                return self.model_.predict_joint_log_proba(counts)
            # BernoulliNB gives NaN for a word that is in every text of a class, which takes no smoothing.
            present, always = (counts > 0).astype(float), log_rates >= 0
            log_absent = np.where(always, 0, np.log1p(-np.exp(log_rates)))
        joint = present @ (log_rates - log_absent).T + log_absent.sum(axis=1) + self.model_.class_log_prior_
        return np.where(present @ always.T < always.sum(axis=1), -np.inf, joint)

    @property
    def prior_(self) -> pd.Series:
        """P(class), by class.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.TextClassifier().fit(["no fun", "great fun"], ["bad", "good"]).prior_.round(3).to_dict()
        {'bad': 0.5, 'good': 0.5}
        """
        self._check_fitted()
        return pd.Series(np.exp(self.model_.class_log_prior_), self._class_index, name="probability")

    @property
    def word_probabilities_(self) -> pd.DataFrame:
        """P(word | class), with a row for each class and a column for each word.

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.TextClassifier().fit(["no fun", "great fun"], ["bad", "good"])
        >>> model.word_probabilities_.loc["good"].round(3).to_dict()
        {'fun': 0.4, 'great': 0.4, 'no': 0.2}
        """
        self._check_fitted()
        words = pd.Index(self.words_, name="word")
        return pd.DataFrame(np.exp(self.model_.feature_log_prob_), self._class_index, words)

    def word_probability(self, word: str | int) -> pd.Series:
        """P(word | class): its share of the class's words or, for "bernoulli", of the class's texts.

        Parameters
        ----------
        word : str or int
            One of `words_`, in any case.

        Returns
        -------
        Series
            By class.

        Raises
        ------
        UnknownNameError
            If the word is not in the vocabulary.

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.TextClassifier().fit(["no fun", "great fun"], ["bad", "good"])
        >>> model.word_probability("Great").round(3).to_dict()
        {'bad': 0.2, 'good': 0.4}
        """
        table = self.word_probabilities_
        for known in self.words_:  # not by Labels, to which 007 is 7
            if folded(str(known)) == folded(str(word)):
                return table[known]
        raise Labels(self.words_, "a word of the vocabulary").unknown(word)

    def log_odds(self, texts: Documents) -> pd.DataFrame:
        """The natural log odds of each class against all the others.

        Parameters
        ----------
        texts : texts or counts
            In any form that `fit` takes.

        Returns
        -------
        DataFrame
            A row for each text and a column for each class.

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.TextClassifier().fit(["no fun", "great fun"], ["bad", "good"])
        >>> model.log_odds(["great"]).loc[0].round(3).to_dict()
        {'bad': -0.693, 'good': 0.693}
        """
        self._check_fitted()
        counts = self._counts(texts)
        logs = self.predict_log_proba(counts)
        # 1 - p loses its digits only for the likeliest class, whose rivals are therefore added up.
        is_best = np.arange(len(self.classes_)) == logs.argmax(axis=1, keepdims=True)
        rivals = np.where(is_best, -np.inf, logs)
        others = np.where(is_best, logsumexp(rivals, axis=1, keepdims=True), np.log1p(-np.exp(rivals)))
        return pd.DataFrame(logs - others, counts.texts, self.classes_)

    def explain(self, text: OneText, exact: bool = False) -> "Working":
        """The worked solution for one text: counts, smoothing, products and the posterior.

        Parameters
        ----------
        text : str, list of words, or one row of counts
            The text.
        exact : bool, default False
            Whether to work in fractions.

        Returns
        -------
        Working
            Its `result` is P(class | text).

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.TextClassifier().fit(["no fun", "great fun"], ["bad", "good"])
        >>> model.explain("great, great fun", exact=True).result["good"]
        Fraction(4, 5)
        """
        from bayeswork.naive_bayes.explain import WorkedWords

        counts = self._one_text(text)
        solution = WorkedWords(self._posterior(counts), exact, self.model_, counts)
        return solution.working(text if _is_one_text(text) else None)

    def _one_text(self, text: OneText) -> WordCounts:
        self._check_fitted()
        text = as_pandas(text)
        if _is_one_text(text):
            text = [text]
        elif isinstance(text, Mapping):
            given = {folded(str(word)): count for word, count in text.items()}
            text = pd.DataFrame([[given.get(folded(str(word)), 0) for word in self.words_]], columns=self.words_)
        elif isinstance(text, pd.Series):
            text = pd.DataFrame([text])
        elif isinstance(text, list | tuple) and all(isinstance(count, Real) for count in text):
            text = [text]
        elif issparse(text) or isinstance(text, np.ndarray):
            text = text.reshape(1, -1) if text.ndim == 1 else text
        counts = self._counts(text)
        if len(counts.texts) != 1:
            raise BayesworkError(f"explain takes one text, not {len(counts.texts)}")
        return counts


def _is_one_text(text: object) -> TypeGuard[Text]:
    """A string, or a list of words. Strings with spaces in them are several texts, as `predict` takes them."""
    if isinstance(text, list | tuple):
        return all(isinstance(word, str) and len(word.split()) < 2 for word in text)
    return isinstance(text, str)
