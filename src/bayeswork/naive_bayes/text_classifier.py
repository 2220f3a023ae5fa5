"""Multinomial and Bernoulli naive Bayes for text, on scikit-learn's MultinomialNB and BernoulliNB.

The estimator fits the word probabilities and computes the joint log probability. This module adds tokenising,
labelled results, log odds, worked solutions, and the one case that BernoulliNB cannot score without smoothing.
"""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Self, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from scipy.special import logsumexp
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.utils import Tags

from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels, format_list
from bayeswork.core.numbers import is_real
from bayeswork.learning.classifier import Classifier, LogScores, Scorer, as_label_series, encode_classes
from bayeswork.naive_bayes.explain import TextExplainer
from bayeswork.naive_bayes.features import check_count_table_size, fit_in_blocks, skip_validation
from bayeswork.naive_bayes.word_counts import Documents, WordCounts, count_words
from bayeswork.render.working import Working
from bayeswork.tables.columns import Column, validate_weights
from bayeswork.tables.partitions import Partitions, as_pandas
from bayeswork.text.words import Text, normalise_text, tokenise_terms

OneText: TypeAlias = str | Sequence[str] | Mapping[str, float] | pd.Series | ArrayLike

_KINDS = Labels(["multinomial", "bernoulli"], "a kind of text classifier")


class TextClassifier(Classifier):
    """Multinomial or Bernoulli naive Bayes on texts or word counts, as a scikit-learn classifier.

    In a string, a word is a run of letters and digits, or one Han character. Case is ignored, and words outside the
    training vocabulary are skipped.

    Parameters
    ----------
    kind : {"multinomial", "bernoulli"}, default "multinomial"
        The event model: the evidence is each occurrence of a word, or each known word's presence or absence.
    smoothing : float, default 1.0
        The pseudo-count added to each word in each class: 1 is Laplace's rule, and 0 is no smoothing.

    Attributes
    ----------
    classes_, class_count_ : ndarray
        The classes in sorted order, and the number of training texts in each.
    words_ : list
        The vocabulary. After fitting on a matrix without column names, it is the column numbers.
    model_ : MultinomialNB or BernoulliNB
        The fitted estimator, which codes a class by its position in `classes_`.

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
        tags.classifier_tags.poor_score = True  # scikit-learn's checks pass continuous data as counts
        return tags

    def fit(self, X: Documents, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the vocabulary, the prior and P(word | class).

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

        Raises
        ------
        BayesworkError
            If `X` or `y` has a missing value, or a count is negative.
        """
        self._start_fit(y)
        if not is_real(self.smoothing) or not 0 <= float(self.smoothing) < math.inf:
            raise ModelError(f"smoothing must be a number of 0 or more, not {self.smoothing!r}")
        estimator_class = MultinomialNB if _KINDS.match(self.kind) == "multinomial" else BernoulliNB
        counts, labels = count_words(X, tokenise_terms), as_label_series(y)
        if len(labels) != len(counts.row_labels):
            raise BayesworkError(f"There are {len(counts.row_labels)} texts but {len(labels)} classes in y")
        weights = validate_weights(labels, sample_weight, "sample_weight")
        if weights is not None:
            positive = weights > 0
            counts, labels, weights = counts.select_texts(positive), labels[positive], weights[positive]
        self._fit_estimator(estimator_class(alpha=float(self.smoothing)), counts, labels, weights)
        return self

    def _fit_estimator(
        self, model: MultinomialNB | BernoulliNB, counts: WordCounts, labels: pd.Series, weights: np.ndarray | None
    ) -> None:
        column = Column(labels, self.target_, weights, is_target=True)
        self._fit_classes(Partitions([[column]]), are_codes=True)  # no regressor takes texts
        check_count_table_size(len(self.classes_), len(counts.words), "words")
        fit_in_blocks(model, counts.matrix, encode_classes(column, self._class_labels), len(self.classes_), weights)
        if len(wordless := self.classes_[np.isnan(model.feature_log_prob_).any(axis=1)]):
            raise ModelError(f"No text of {format_list(wordless)} has any word: use smoothing above 0")
        self.model_, self.words_, self.n_features_in_ = model, counts.words, len(counts.words)
        self.class_count_ = model.class_count_

    def _vectorise(self, texts: Documents) -> WordCounts:
        return count_words(texts, tokenise_terms, self.words_)

    def _make_scorer(self, X: Documents, joint: bool) -> Scorer:
        counts = self._vectorise(X)
        return Scorer(counts.row_labels, lambda rows: LogScores(self._compute_log_joint(counts.matrix[rows]).T))

    def _compute_log_joint(self, counts: csr_array) -> np.ndarray:
        """Return log P(class, text), of shape (n_texts, n_classes)."""
        log_present = self.model_.feature_log_prob_
        with skip_validation():
            if isinstance(self.model_, MultinomialNB) or (log_present < 0).all():
                return self.model_.predict_joint_log_proba(counts)
            # Without smoothing, a word in every text of a class has P(absent) = 0, for which BernoulliNB gives NaN.
            # Leave such words out of the sum, and then rule the class out for any text that lacks one.
            present, certain = (counts > 0).astype(float), log_present >= 0
            log_absent = np.where(certain, 0, np.log1p(-np.exp(log_present)))
        log_joint = present @ (log_present - log_absent).T + log_absent.sum(axis=1) + self.model_.class_log_prior_
        return np.where(present @ certain.T < certain.sum(axis=1), -np.inf, log_joint)

    @property
    def prior_(self) -> pd.Series:
        """The prior P(class), indexed by class."""
        self._check_fitted()
        return pd.Series(np.exp(self.model_.class_log_prior_), self._class_index, name="probability")

    @property
    def word_probabilities_(self) -> pd.DataFrame:
        """The smoothed P(word | class), with a row for each class and a column for each word."""
        self._check_fitted()
        words = pd.Index(self.words_, name="word")
        return pd.DataFrame(np.exp(self.model_.feature_log_prob_), self._class_index, words)

    def word_probability(self, word: str | int) -> pd.Series:
        """Return P(word | class): the word's smoothed frequency among a class's words or, for "bernoulli", its texts.

        Parameters
        ----------
        word : str or int
            One of `words_`, in upper or lower case.

        Returns
        -------
        Series
            Indexed by class.

        Raises
        ------
        UnknownNameError
            If the word is not in the vocabulary.
        """
        probabilities = self.word_probabilities_
        for known in self.words_:  # a lookup in Labels would equate "007" with "7"
            if normalise_text(str(known)) == normalise_text(str(word)):
                return probabilities[known]
        raise Labels(self.words_, "a word of the vocabulary").make_unknown_error(word)

    def log_odds(self, texts: Documents) -> pd.DataFrame:
        """Return the natural log odds of each class against all the others, ln(p / (1 - p)).

        Parameters
        ----------
        texts : texts or counts
            In any form that `fit` takes.

        Returns
        -------
        DataFrame
            A row for each text and a column for each class.
        """
        self._check_fitted()
        counts = self._vectorise(texts)
        log_p = self.predict_log_proba(counts)
        # 1 - p suffers cancellation only for the most probable class, so there we sum the other classes instead.
        is_best = np.arange(len(self.classes_)) == log_p.argmax(axis=1, keepdims=True)
        log_others = np.where(is_best, -np.inf, log_p)
        log_complement = np.where(is_best, logsumexp(log_others, axis=1, keepdims=True), np.log1p(-np.exp(log_others)))
        return pd.DataFrame(log_p - log_complement, counts.row_labels, self.classes_)

    def explain(self, text: OneText, exact: bool = False) -> Working:
        """Return the worked solution for one text: counts, smoothing, products and the posterior.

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
        """
        counts = self._count_single_text(text)
        explainer = TextExplainer(self._predict_posterior(counts), exact, self.model_, counts)
        return explainer.explain(text if _is_single_text(text) else None)

    def _count_single_text(self, text: OneText) -> WordCounts:
        self._check_fitted()
        text = as_pandas(text)
        if _is_single_text(text):
            text = [text]
        elif isinstance(text, Mapping):
            given = {normalise_text(str(word)): count for word, count in text.items()}
            row = [given.get(normalise_text(str(word)), 0) for word in self.words_]
            text = pd.DataFrame([row], columns=self.words_)
        elif isinstance(text, pd.Series):
            text = pd.DataFrame([text])
        elif isinstance(text, list | tuple) and all(isinstance(count, Real) for count in text):
            text = [text]
        elif issparse(text) or isinstance(text, np.ndarray):
            text = text.reshape(1, -1) if text.ndim == 1 else text
        counts = self._vectorise(text)
        if len(counts.row_labels) != 1:
            raise BayesworkError(f"explain takes one text, not {len(counts.row_labels)}")
        return counts


def _is_single_text(text: object) -> TypeGuard[Text]:
    """Return whether this is a string or a list of words. As in `predict`, a list of phrases is several texts."""
    if isinstance(text, list | tuple):
        return all(isinstance(word, str) and len(word.split()) < 2 for word in text)
    return isinstance(text, str)
