"""Four models of where a text's words come from."""

import math
import warnings
from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, LatentDirichletAllocation
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfTransformer
from sklearn.naive_bayes import MultinomialNB

from bayeswork.model.errors import ModelError, check_count
from bayeswork.model.labels import Labels
from bayeswork.text.words import check_fitted, checked_texts, folded, index_of, words_of

_KINDS = Labels(["unigram", "mixture", "plsa", "lda"], "a kind of topic model")
_STOP_LISTS = Labels(["english"], "a list of stop words")
_MOST_ROUNDS = 200


class TopicModel(TransformerMixin, BaseEstimator):
    """Topics as distributions over words, learnt from unlabelled texts.

    `kind` is "unigram" (one topic for all), "mixture" (one topic a text), "plsa" (a blend for each text) or
    "lda" (a blend drawn from a Dirichlet prior). `stop_words` is "english" or a list of words to leave out.
    `smoothing` is added to each word's count in each topic. The best of `restarts` fits is kept.

    After `fit`, `word_probabilities_` is P(word | topic) and `shares_` is each topic's share of the training
    words. Topics are numbered from the largest.
    """

    model_: Any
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

    def fit(self, texts: Any, y: None = None) -> Self:
        kind = _KINDS.match(self.kind)
        topics: Any = 1 if kind == "unigram" and self.topics is None else self.topics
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
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fits = (fit(counts, topics, self.smoothing, seed) for seed in seeds)
            _, self.model_, expected = max(fits, key=lambda fitted: fitted[0])
        self._vectorizer, self._order = vectorizer, np.argsort(-expected.sum(axis=1), kind="stable")
        expected = expected[self._order]
        index, words = pd.RangeIndex(topics, name="topic"), pd.Index(vectorizer.get_feature_names_out(), name="word")
        self.shares_ = pd.Series(expected.sum(axis=1) / expected.sum(), index, name="share")
        self.word_probabilities_ = pd.DataFrame(_rows_to_one(expected + self.smoothing), index, words)
        return self

    def transform(self, texts: Any) -> pd.DataFrame:
        """Each text's weight on each topic. A text with no known word gets `shares_`."""
        check_fitted(self, "word_probabilities_")
        counts = self._vectorizer.transform(checked_texts(texts))
        weights = np.tile(self.shares_.to_numpy(), (counts.shape[0], 1))
        if (has_words := counts.getnnz(axis=1) > 0).any():
            weights[has_words] = self._weights(counts[has_words])[:, self._order]
        return pd.DataFrame(weights, index_of(texts), self.shares_.index)

    def top_words(self, n: int = 10) -> pd.DataFrame:
        """Each topic's `n` likeliest words, a row for each topic."""
        check_fitted(self, "word_probabilities_")
        check_count(n, "n")
        table = self.word_probabilities_
        words = table.columns.to_numpy()[np.argsort(-table.to_numpy(), axis=1, kind="stable")[:, :n]]
        return pd.DataFrame(words, table.index, pd.RangeIndex(1, words.shape[1] + 1, name="rank"))

    def _count(self, texts: list[Any]) -> tuple[CountVectorizer, Any]:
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

    def _weights(self, counts: Any) -> np.ndarray:
        if isinstance(self.model_, MultinomialNB):
            return self.model_.predict_proba(counts)
        if isinstance(self.model_, LatentDirichletAllocation):
            return self.model_.transform(counts)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return _rows_to_one(self.model_.transform(counts) * self.model_.components_.sum(axis=1))


# Each of these gives how well it fits, the estimator, and the expected count of each word in each topic.
Fitted = tuple[float, Any, np.ndarray]


def _mixture(counts: Any, topics: int, smoothing: float, seed: int) -> Fitted:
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
    return likelihood, model, expected


def _plsa(counts: Any, topics: int, smoothing: float, seed: int) -> Fitted:
    """Factorising the counts under Kullback-Leibler loss maximises the likelihood of pLSA."""
    model = NMF(topics, init="random", solver="mu", beta_loss="kullback-leibler", max_iter=500, random_state=seed)
    by_text = model.fit_transform(counts)
    return -model.reconstruction_err_, model, model.components_ * by_text.sum(axis=0)[:, None]


def _lda(counts: Any, topics: int, smoothing: float, seed: int) -> Fitted:
    model = LatentDirichletAllocation(topics, max_iter=30, random_state=seed).fit(counts)
    return -model.bound_, model, model.components_ - model.topic_word_prior_


def _rows_to_one(table: np.ndarray) -> np.ndarray:
    return table / table.sum(axis=1, keepdims=True)
