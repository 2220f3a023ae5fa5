"""Topic models: the unigram model, the mixture of unigrams, pLSA and latent Dirichlet allocation (LDA).

These are the four models compared by Blei, Ng and Jordan (2003). Each is fitted with a scikit-learn estimator:
MultinomialNB inside EM for the first two, NMF for pLSA, and LatentDirichletAllocation for LDA.
"""

import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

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
from bayeswork.core.numbers import is_real
from bayeswork.inference.semirings import normalise_rows
from bayeswork.text.words import Text, check_fitted, get_pandas_index, normalise_text, tokenise_words, validate_texts

_KINDS = Labels(["unigram", "mixture", "plsa", "lda"], "a kind of topic model")
_STOP_LISTS = Labels(["english"], "a list of stop words")

# More iterations, or a smaller tolerance, come closer to a local optimum and take longer.
_MAX_EM_ITERATIONS = 200
_MAX_NMF_ITERATIONS = 500
_MAX_LDA_ITERATIONS = 30
_EM_TOLERANCE = 1e-7  # on the relative change in log likelihood


class TopicModel(TransformerMixin, BaseEstimator):
    """A topic model, which learns distributions over words from unlabelled texts.

    Parameters
    ----------
    kind : {"lda", "plsa", "mixture", "unigram"}, default "lda"
        "lda" draws each text's topic proportions from a Dirichlet prior, and "plsa" fits them as parameters.
        "mixture" gives each text one topic, and "unigram" has a single topic for all texts.
    topics : int, optional
        The number of topics. It is required except for "unigram".
    stop_words : "english" or list of str, optional
        Words to leave out.
    smoothing : float, default 0.01
        The pseudo-count added to each word in each topic. pLSA and LDA add it only after they are fitted.
    restarts : int, default 3
        The number of fits from random starts, of which the best is used.
    seed : int or None, default 0
        The seed of the restarts. With None they differ from run to run.

    Attributes
    ----------
    word_probabilities_ : DataFrame
        P(word | topic). Topics are numbered in decreasing order of share.
    shares_ : Series
        Each topic's share of the training words.

    Examples
    --------
    >>> import bayeswork as bw
    >>> texts = ["goal match goal", "match goal", "flour butter flour"]
    >>> model = bw.TopicModel("mixture", 2).fit(texts)
    >>> model.shares_.round(3).tolist()
    [0.625, 0.375]
    >>> model.transform(["butter and flour"]).loc[0].round(2).tolist()
    [0.0, 1.0]
    """

    model_: MultinomialNB | NMF | LatentDirichletAllocation
    shares_: pd.Series
    word_probabilities_: pd.DataFrame
    _vectorizer: CountVectorizer
    _topic_order: np.ndarray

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

        Raises
        ------
        ModelError
            If there are more topics than texts or words.
        """
        kind = _KINDS.match(self.kind)
        topics: Any = 1 if kind == "unigram" and self.topics is None else self.topics
        check_count(topics, "topics")
        check_count(self.restarts, "restarts")
        check_count(self.seed or 0, "seed", minimum=0)
        if kind == "unigram" and topics != 1:
            raise ModelError(f"The unigram model has one topic, not {topics}")
        if not is_real(self.smoothing) or not 0 < float(self.smoothing) <= 1:
            raise ModelError(f"smoothing must be above 0 and at most 1, not {self.smoothing!r}")
        vectorizer, counts = self._count_words(validate_texts(texts))
        if topics > min(counts.shape):
            raise ModelError(f"{topics} topics are too many for {counts.shape[0]} texts of {counts.shape[1]} words")
        fit_once = {"plsa": _fit_plsa, "lda": _fit_lda}.get(kind, _fit_mixture)
        seeds = np.random.default_rng(self.seed).integers(2**31, size=self.restarts if topics > 1 else 1)
        with _isolate_sklearn():
            fits = (fit_once(counts, topics, self.smoothing, seed) for seed in seeds)
            best = max(fits, key=lambda fitted: fitted.objective)
        self.model_, self._vectorizer = best.model, vectorizer
        self._topic_order = np.argsort(-best.expected_counts.sum(axis=1), kind="stable")
        expected_counts = best.expected_counts[self._topic_order]
        index, words = pd.RangeIndex(topics, name="topic"), pd.Index(vectorizer.get_feature_names_out(), name="word")
        self.shares_ = pd.Series(expected_counts.sum(axis=1) / expected_counts.sum(), index, name="share")
        self.word_probabilities_ = pd.DataFrame(normalise_rows(expected_counts + self.smoothing), index, words)
        return self

    def transform(self, texts: Iterable[Text]) -> pd.DataFrame:
        """Return each text's topic proportions. A text with no known word gets `shares_`.

        Parameters
        ----------
        texts : list or column
            Strings, or lists of words.

        Returns
        -------
        DataFrame
            A row for each text and a column for each topic.
        """
        check_fitted(self, "word_probabilities_")
        counts = self._vectorizer.transform(validate_texts(texts))
        proportions = np.tile(self.shares_.to_numpy(), (counts.shape[0], 1))
        if (has_words := counts.getnnz(axis=1) > 0).any():
            with _isolate_sklearn():
                proportions[has_words] = self._infer_proportions(counts[has_words])[:, self._topic_order]
        return pd.DataFrame(proportions, get_pandas_index(texts), self.shares_.index)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the topic columns, for scikit-learn's `set_output`.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored, since texts have no columns.

        Returns
        -------
        ndarray of str
        """
        check_fitted(self, "word_probabilities_")
        return np.array([f"topic{topic}" for topic in self.shares_.index], dtype=object)

    def top_words(self, n: int = 10) -> pd.DataFrame:
        """Return each topic's most probable words.

        Parameters
        ----------
        n : int, default 10
            The number of words for each topic.

        Returns
        -------
        DataFrame
            A row for each topic and a column for each rank.
        """
        check_fitted(self, "word_probabilities_")
        check_count(n, "n")
        probabilities = self.word_probabilities_
        words = probabilities.columns.to_numpy()[np.argsort(-probabilities.to_numpy(), axis=1, kind="stable")[:, :n]]
        return pd.DataFrame(words, probabilities.index, pd.RangeIndex(1, words.shape[1] + 1, name="rank"))

    def _count_words(self, texts: list[Text]) -> tuple[CountVectorizer, csr_matrix]:
        """Return a vectoriser for new texts, and the (texts, words) count matrix without its empty rows."""
        stop_words = () if self.stop_words is None else self.stop_words
        if isinstance(stop_words, str):
            _STOP_LISTS.match(stop_words)
            stop_words = {*ENGLISH_STOP_WORDS, "s", "t", "d", "m", "ll", "ve"}  # and the ends of contractions
        words = [tokenise_words(text) for text in texts]
        vocabulary = sorted(set().union(*words).difference(map(normalise_text, stop_words)))
        if not vocabulary:
            raise ModelError("The texts have no words, stop words aside")
        counts = CountVectorizer(analyzer=iter, vocabulary=vocabulary, dtype=float).transform(words)
        vectorizer = CountVectorizer(analyzer=tokenise_words, vocabulary=vocabulary, dtype=float)
        return vectorizer, counts[counts.getnnz(axis=1) > 0]

    def _infer_proportions(self, counts: csr_matrix) -> np.ndarray:
        if isinstance(self.model_, MultinomialNB):
            return self.model_.predict_proba(counts)
        if isinstance(self.model_, LatentDirichletAllocation):
            return self.model_.transform(counts)
        return normalise_rows(self.model_.transform(counts) * self.model_.components_.sum(axis=1))


@contextmanager
def _isolate_sklearn() -> Iterator[None]:
    """Make the inner estimators return arrays whatever the user's configuration, and silence convergence warnings."""
    with (
        config_context(transform_output="default"),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        yield


class _TopicFit(NamedTuple):
    objective: float  # higher is better
    model: MultinomialNB | NMF | LatentDirichletAllocation
    expected_counts: np.ndarray  # shape (topics, words)


def _fit_mixture(counts: csr_matrix, topics: int, smoothing: float, seed: int) -> _TopicFit:
    """Fit a mixture of unigrams, which is naive Bayes with a hidden class, by EM."""
    # EM seldom moves a long text out of its initial topic, so it starts from k-means clusters.
    clusters = KMeans(topics, random_state=seed).fit_predict(TfidfTransformer().fit_transform(counts))
    responsibilities = np.eye(topics)[clusters]
    log_likelihood = -math.inf
    for _ in range(_MAX_EM_ITERATIONS):
        expected_counts = (counts.T @ responsibilities).T
        prior = (responsibilities.sum(axis=0) + smoothing) / (len(responsibilities) + topics * smoothing)
        model = MultinomialNB(alpha=smoothing, class_prior=prior).fit(expected_counts, np.arange(topics))
        log_joint = model.predict_joint_log_proba(counts)
        log_marginal = logsumexp(log_joint, axis=1, keepdims=True)
        responsibilities = np.exp(log_joint - log_marginal)
        previous, log_likelihood = log_likelihood, log_marginal.sum()
        if math.isclose(log_likelihood, previous, rel_tol=_EM_TOLERANCE):
            break
    return _TopicFit(log_likelihood, model, expected_counts)


def _fit_plsa(counts: csr_matrix, topics: int, smoothing: float, seed: int) -> _TopicFit:
    """Fit pLSA by non-negative matrix factorisation: minimising the Kullback-Leibler loss maximises its likelihood."""
    model = NMF(
        topics,
        init="random",
        solver="mu",
        beta_loss="kullback-leibler",
        max_iter=_MAX_NMF_ITERATIONS,
        random_state=seed,
    )
    loadings = model.fit_transform(counts)
    return _TopicFit(-model.reconstruction_err_, model, model.components_ * loadings.sum(axis=0)[:, None])


def _fit_lda(counts: csr_matrix, topics: int, smoothing: float, seed: int) -> _TopicFit:
    model = LatentDirichletAllocation(topics, max_iter=_MAX_LDA_ITERATIONS, random_state=seed).fit(counts)
    return _TopicFit(-model.bound_, model, model.components_ - model.topic_word_prior_)
