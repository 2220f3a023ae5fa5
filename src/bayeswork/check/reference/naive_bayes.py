"""Claims about classifiers, answered by plain scikit-learn from the data as it was read."""

import math
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from bayeswork.check.models import ClaimedModel
from bayeswork.check.reference.cpds import imagined_cases, typed_shares
from bayeswork.check.reference.network import make_reference
from bayeswork.check.reference.network_claims import count_in_data
from bayeswork.core.labels import Labels, Name, normalise_label
from bayeswork.kinds.evaluator import Evaluator, UnansweredError
from bayeswork.naive_bayes.questions import QUESTIONS, NaiveBayesContext
from bayeswork.naive_bayes.text_questions import (
    AUTHORSHIP_QUESTIONS,
    TEXT_QUESTIONS,
    AuthorshipContext,
    TextContext,
    select_texts,
)
from bayeswork.network.nodes import Node
from bayeswork.notation.syntax import Call
from bayeswork.text.words import tokenise_terms


class NaiveBayesReference(NaiveBayesContext):
    """A CategoricalNB or GaussianNB for each column. Every array is by class."""

    def __init__(self, spec: ClaimedModel):
        super().__init__(spec.model, spec)
        self.rows = spec.data.dropna(subset=self.target)
        self.codes = self.rows[self.target].map(self.classes.position).astype(int)
        self.own = {spec.columns.match(name): by_class for name, by_class in spec.settings.gaussians.items()}
        self.table, self.gaussian = cache(self._table), cache(self._gaussian)

    def _table(self, column: Name) -> pd.DataFrame:
        """P(value | class), by the value's reading. The prior is the target's own table, under one class."""
        cells, is_prior = self.rows[column].dropna(), column == self.target
        smoothing = 0 if is_prior and not self.spec.settings.smooth_prior else self.spec.settings.smoothing
        seen = self.classes.labels if is_prior else [*cells.unique(), *typed_shares(smoothing, column)]
        values = Labels(dict.fromkeys(map(normalise_label, seen)), f"a value of {column}")
        codes, every_value = cells.map(values.position).to_numpy(int), np.arange(len(values.labels))
        classes = np.zeros_like(codes) if is_prior else self.codes[cells.index].to_numpy()
        every_class = np.arange(1 if is_prior else len(self.classes.labels))
        is_laplace = not isinstance(smoothing, dict)
        model = CategoricalNB(alpha=smoothing if is_laplace else 0, min_categories=len(every_value))
        model.partial_fit(codes[:, None], classes, every_class)
        imagined = [] if is_laplace else imagined_cases(smoothing, column, values, len(every_class))
        if any(imagined):  # CategoricalNB has no such smoothing, so it enters as weighted rows
            for code in every_class:
                model.partial_fit(every_value[:, None], np.full_like(every_value, code), sample_weight=imagined)
        return pd.DataFrame(np.exp(model.feature_log_prob_[0]), columns=values.labels)

    def _gaussian(self, feature: Name) -> GaussianNB:
        cells = self.rows[feature].dropna()
        model = self._fitted(cells.to_numpy(float), self.codes[cells.index].to_numpy())
        if not self.spec.settings.ddof and feature not in self.own:
            return model
        counts = model.class_count_
        moments = {
            "mean": model.theta_[:, 0],
            "variance": model.var_[:, 0] * counts / (counts - self.spec.settings.ddof),
        }
        for label, typed in self.own.get(feature, {}).items():
            for moment, value in typed.items():
                moments[moment][self.classes.position(label)] = value
        # GaussianNB takes neither a divisor nor moments. Two rows, one deviation either side of a mean, have them.
        rows = moments["mean"] + np.outer([-1, 1], np.sqrt(moments["variance"]))
        if not np.isfinite(rows).all():
            raise UnansweredError(f"A class has too few values of {feature}")
        return self._fitted(rows.ravel(), np.tile(np.arange(len(counts)), 2))

    def _fitted(self, numbers: np.ndarray, classes: np.ndarray) -> GaussianNB:
        n_classes = len(self.classes.labels)
        model = GaussianNB(priors=np.full(n_classes, 1 / n_classes), var_smoothing=0)
        return model.partial_fit(numbers[:, None], classes, np.arange(n_classes))

    def get_moments(self, feature: Name) -> pd.DataFrame:
        if feature in self.own:
            raise UnansweredError("The text itself gives these")
        model = self.gaussian(feature)
        return pd.DataFrame({"mean": model.theta_[:, 0], "variance": model.var_[:, 0]})

    def _log_likelihoods(self, column: Name, value: Any) -> np.ndarray:
        if column == self.target:
            return np.log(np.arange(len(self.classes.labels)) == self.classes.position(value))
        if column not in self.numeric:
            return np.log(self.table(column)[normalise_label(value)].to_numpy())
        model = self.gaussian(column)
        return model.predict_joint_log_proba([[float(normalise_label(value))]])[0] - np.log(model.class_prior_)

    def _log_total(self, case: dict[Name, Any]) -> float:
        log_prior = np.log(self.table(self.target).to_numpy()[0])
        return logsumexp(sum((self._log_likelihoods(column, value) for column, value in case.items()), log_prior))

    def compute_probability(self, event: dict[Name, Any], given: dict[Name, Any]) -> float:
        return math.exp(self._log_total(event | given) - self._log_total(given))

    def count(self, call: Call) -> float:
        return count_in_data(self.spec, call)

    def to_network(self) -> Evaluator[Any]:
        target, prior = str(self.target), self.table(self.target)
        nodes = [Node(target, prior.columns, prior.to_numpy()[0])]
        for feature in self.categorical:
            table = self.table(feature)[list(map(normalise_label, self.classifier.table(feature).columns))]
            nodes.append(Node(str(feature), table.columns, table.to_numpy(), [target]))
        return make_reference(nodes)


class TextReference(TextContext):
    """CountVectorizer with MultinomialNB or BernoulliNB. Only what counts as a word is ours."""

    def __init__(self, spec: ClaimedModel):
        super().__init__(spec.model, spec)
        labels, texts = zip(*spec.documents, strict=True)
        kind = BernoulliNB if normalise_label(spec.settings.kind) == "bernoulli" else MultinomialNB
        self.counter = CountVectorizer(analyzer=tokenise_terms)
        self.model = kind(alpha=spec.settings.smoothing)
        self.model.fit(self.counter.fit_transform(texts), list(map(self.classes.position, labels)))

    def get_log_prior(self) -> np.ndarray:
        return self.model.class_log_prior_

    def get_word_likelihoods(self, word: str) -> np.ndarray:
        return np.exp(self.model.feature_log_prob_[:, self.counter.transform([word]).indices[0]])

    def compute_log_joint(self, text: str) -> np.ndarray:
        return self.model.predict_joint_log_proba(self.counter.transform([text]))[0]


class AuthorshipReference(AuthorshipContext):
    def predict(self, texts: pd.DataFrame) -> np.ndarray:
        spec = self.spec
        words, known = (
            list(map(spec.columns.match, self.classifier.words_)),
            select_texts(spec, spec.settings.candidates),
        )
        model = MultinomialNB(alpha=spec.settings.smoothing)
        return model.fit(known[words], known[spec.columns.match(spec.settings.authors)]).predict(texts[words])


def make_naive_bayes_reference(spec: ClaimedModel) -> Evaluator[NaiveBayesContext]:
    return Evaluator(QUESTIONS, NaiveBayesReference(spec))


def make_text_reference(spec: ClaimedModel) -> Evaluator[TextContext]:
    return Evaluator(TEXT_QUESTIONS, TextReference(spec))


def make_authorship_reference(spec: ClaimedModel) -> Evaluator[AuthorshipContext]:
    return Evaluator(AUTHORSHIP_QUESTIONS, AuthorshipReference(spec.model, spec))
