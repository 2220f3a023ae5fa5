"""Four models of where a text's words come from."""

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from scipy.special import logsumexp
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import MultinomialNB

from bayeswork.core.errors import ModelError, check_count
from bayeswork.core.labels import Labels
from bayeswork.text.words import Text, check_fitted, checked_texts, folded, index_of, words_of

_KINDS = Labels(["unigram", "mixture", "plsa", "lda"], "a kind of topic model")
_STOP_LISTS = Labels(["english"], "a list of stop words")
_MOST_ROUNDS = 200


class TopicModel(TransformerMixin, BaseEstimator):
    """Topics as distributions over words, learnt from unlabelled texts.

    Parameters
    ----------
    kind : {"lda", "plsa", "mixture", "unigram"}, default "lda"
        Whether a text has a blend of topics from a Dirichlet prior, its own blend, one topic, or the only topic.
    topics : int, optional
        How many there are. Only "unigram" can do without it.
    stop_words : "english" or list of str, optional
        Words to leave out.
    smoothing : float, default 0.01
        The count added to each word in each topic.
    restarts : int, default 3
        The best of so many fits is kept.
    seed : int or None, default 0
        For the random starts. With None they differ from run to run.

    Attributes
    ----------
    word_probabilities_ : DataFrame
        P(word | topic). Topics are numbered from the largest.
    shares_ : Series
        Each topic's share of the training words.

    Examples
    --------
    >>> import bayeswork as bw
    >>> texts = ["goal match goal", "match goal", "flour butter flour"]
    >>> bw.TopicModel("mixture", 2).fit(texts).shares_.round(3).tolist()
    [0.625, 0.375]
    """

    model_: MultinomialNB | NMF | LatentDirichletAllocation
    shares_: pd.Series
    word_probabilities_: pd.DataFrame
    _vectorizer: CountVectorizer
    _order: np.ndarray

    def __init__(
        self,
        kind: str = "lda",
        topics: int | None = None,
        stop_words: str | Iterable[str] | None = None,
        smoothing: float = 0.01,
        restarts: int = 3,
        seed: int | None = 0,
    ):
        self.kind = kind
        self.topics = topics
        self.stop_words = stop_words
        self.smoothing = smoothing
        self.restarts = restarts
        self.seed = seed

    def fit(self, texts: Iterable[Text], y: None = None) -> Self:
        """Learn the topics.

        Parameters
        ----------
        texts : list or column
            Strings, or lists of words.
        y : None
            Ignored, as in scikit-learn's transformers.

        Returns
        -------
        TopicModel
            This model.

        Raises
        ------
        ModelError
            If there are more topics than texts or words.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.TopicModel("unigram").fit(["goal match goal"]).word_probabilities_.loc[0].round(2).to_dict()
        {'goal': 0.67, 'match': 0.33}
        """
        kind = _KINDS.match(self.kind)
        topics = 1 if kind == "unigram" and self.topics is None else self.topics
        check_count(topics, "topics")
        check_count(self.restarts, "restarts")
        check_count(self.seed or 0, "seed", least=0)
        if kind == "unigram" and topics != 1:
            raise ModelError(f"The unigram model has one topic, not {topics}")
        if not isinstance(self.smoothing, Real) or not 0 < float(self.smoothing) <= 1:
            raise ModelError(f"smoothing must be above 0 and at most 1, not {self.smoothing!r}")
        vectorizer, counts = self._count(checked_texts(texts))
        if topics > min(counts.shape):
            raise ModelError(f"{topics} topics are too many for {counts.shape[0]} texts of {counts.shape[1]} words")
        fit = {"plsa": _plsa, "lda": _lda}.get(kind, _mixture)
        seeds = np.random.default_rng(self.seed).integers(2**31, size=self.restarts if topics > 1 else 1)
        with _plain_and_quiet():
            fits = (fit(counts, topics, self.smoothing, seed) for seed in seeds)
            best = max(fits, key=lambda fitted: fitted.goodness)
        self.model_, self._vectorizer = best.model, vectorizer
        self._order = np.argsort(-best.expected.sum(axis=1), kind="stable")
        expected = best.expected[self._order]
        index, words = pd.RangeIndex(topics, name="topic"), pd.Index(vectorizer.get_feature_names_out(), name="word")
        self.shares_ = pd.Series(expected.sum(axis=1) / expected.sum(), index, name="share")
        self.word_probabilities_ = pd.DataFrame(_rows_to_one(expected + self.smoothing), index, words)
        return self

    def transform(self, texts: Iterable[Text]) -> pd.DataFrame:
        """Each text's weight on each topic. A text with no known word gets `shares_`.

        Parameters
        ----------
        texts : list or column
            Strings, or lists of words.

        Returns
        -------
        DataFrame
            A row for each text and a column for each topic.

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.TopicModel("mixture", 2).fit(["goal match goal", "match goal", "flour butter flour"])
        >>> model.transform(["butter and flour"]).loc[0].round(2).tolist()
        [0.0, 1.0]
        """
        check_fitted(self, "word_probabilities_")
        counts = self._vectorizer.transform(checked_texts(texts))
        weights = np.tile(self.shares_.to_numpy(), (counts.shape[0], 1))
        if (has_words := counts.getnnz(axis=1) > 0).any():
            with _plain_and_quiet():
                weights[has_words] = self._weights(counts[has_words])[:, self._order]
        return pd.DataFrame(weights, index_of(texts), self.shares_.index)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names that the topics' columns have under scikit-learn's `set_output`.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored, since texts have no columns.

        Returns
        -------
        ndarray of str

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.TopicModel("mixture", 2).fit(["goal match", "flour butter"]).get_feature_names_out().tolist()
        ['topic0', 'topic1']
        """
        check_fitted(self, "word_probabilities_")
        return np.array([f"topic{topic}" for topic in self.shares_.index], dtype=object)

    def top_words(self, n: int = 10) -> pd.DataFrame:
        """Each topic's likeliest words.

        Parameters
        ----------
        n : int, default 10
            How many.

        Returns
        -------
        DataFrame
            A row for each topic and a column for each rank.

        Examples
        --------
        >>> import bayeswork as bw
        >>> model = bw.TopicModel("mixture", 2).fit(["goal match goal", "match goal", "flour butter flour"])
        >>> model.top_words(1)[1].tolist()
        ['goal', 'flour']
        """
        check_fitted(self, "word_probabilities_")
        check_count(n, "n")
        table = self.word_probabilities_
        words = table.columns.to_numpy()[np.argsort(-table.to_numpy(), axis=1, kind="stable")[:, :n]]
        return pd.DataFrame(words, table.index, pd.RangeIndex(1, words.shape[1] + 1, name="rank"))

    def _count(self, texts: list[Text]) -> tuple[CountVectorizer, csr_matrix]:
        stop_words = () if self.stop_words is None else self.stop_words
        if isinstance(stop_words, str):
            _STOP_LISTS.match(stop_words)
            stop_words = {*ENGLISH_STOP_WORDS, "s", "t", "d", "m", "ll", "ve"}  # with what follows an apostrophe
        words = [words_of(text) for text in texts]
        vocabulary = sorted(set().union(*words).difference(map(folded, stop_words)))
        if not vocabulary:
            raise ModelError("The texts have no words, stop words aside")
        counts = CountVectorizer(analyzer=iter, vocabulary=vocabulary, dtype=float).transform(words)
        return CountVectorizer(analyzer=words_of, vocabulary=vocabulary, dtype=float), counts[counts.getnnz(axis=1) > 0]

    def _weights(self, counts: csr_matrix) -> np.ndarray:
        if isinstance(self.model_, MultinomialNB):
            return self.model_.predict_proba(counts)
        if isinstance(self.model_, LatentDirichletAllocation):
            return self.model_.transform(counts)
        return _rows_to_one(self.model_.transform(counts) * self.model_.components_.sum(axis=1))


@contextmanager
def _plain_and_quiet() -> Iterator[None]:
    """The estimators inside give arrays, whatever the user has asked of transformers, and may stop unconverged."""
    with (
        config_context(transform_output="default"),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        yield


class _TopicFit(NamedTuple):
    goodness: float
    model: MultinomialNB | NMF | LatentDirichletAllocation
    expected: np.ndarray  # the count of each word in each topic


def _mixture(counts: csr_matrix, topics: int, smoothing: float, seed: int) -> _TopicFit:
    """Naive Bayes with a hidden class, by EM. Long texts hardly leave their first topic, so k-means starts it."""
    weights = np.eye(topics)[KMeans(topics, random_state=seed).fit_predict(TfidfTransformer().fit_transform(counts))]
    likelihood = -math.inf
    for _ in range(_MOST_ROUNDS):
        expected = (counts.T @ weights).T
        prior = (weights.sum(axis=0) + smoothing) / (len(weights) + topics * smoothing)
        model = MultinomialNB(alpha=smoothing, class_prior=prior).fit(expected, np.arange(topics))
        joint = model.predict_joint_log_proba(counts)
        by_text = logsumexp(joint, axis=1, keepdims=True)
        weights, previous, likelihood = np.exp(joint - by_text), likelihood, by_text.sum()
        if math.isclose(likelihood, previous, rel_tol=1e-7):
            break
    return _TopicFit(likelihood, model, expected)


def _plsa(counts: csr_matrix, topics: int, smoothing: float, seed: int) -> _TopicFit:
    """Factorising the counts under Kullback-Leibler loss maximises the likelihood of pLSA."""
    model = NMF(topics, init="random", solver="mu", beta_loss="kullback-leibler", max_iter=500, random_state=seed)
    by_text = model.fit_transform(counts)
    return _TopicFit(-model.reconstruction_err_, model, model.components_ * by_text.sum(axis=0)[:, None])


def _lda(counts: csr_matrix, topics: int, smoothing: float, seed: int) -> _TopicFit:
    model = LatentDirichletAllocation(topics, max_iter=30, random_state=seed).fit(counts)
    return _TopicFit(-model.bound_, model, model.components_ - model.topic_word_prior_)


def _rows_to_one(table: np.ndarray) -> np.ndarray:
    return table / table.sum(axis=1, keepdims=True)
