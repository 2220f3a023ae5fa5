"""The reference implementations of the naive Bayes classifiers, in plain scikit-learn on the data as it was read."""

import math
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from bayeswork.check.models import ClaimedModel
from bayeswork.check.reference.cpds import compute_pseudo_counts, get_m_estimate_prior
from bayeswork.check.reference.network import count_in_data, make_evaluator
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
    """A CategoricalNB or GaussianNB for each column. Arrays have an entry for each class."""

    def __init__(self, spec: ClaimedModel):
        super().__init__(spec.model, spec)
        self.rows = spec.data.dropna(subset=self.target)
        self.class_codes = self.rows[self.target].map(self.classes.position).astype(int)
        self.given_moments = {spec.columns.match(name): given for name, given in spec.settings.gaussians.items()}
        self.get_cpt, self.get_gaussian = cache(self._fit_cpt), cache(self._fit_gaussian)

    def _fit_cpt(self, column: Name) -> pd.DataFrame:
        """Return P(value | class), with normalised labels as columns. For the target it is the prior, as one row."""
        cells, is_prior = self.rows[column].dropna(), column == self.target
        smoothing = 0 if is_prior and not self.spec.settings.smooth_prior else self.spec.settings.smoothing
        seen = self.classes.labels if is_prior else [*cells.unique(), *get_m_estimate_prior(smoothing, column)]
        values = Labels(dict.fromkeys(map(normalise_label, seen)), f"a value of {column}")
        codes, all_values = cells.map(values.position).to_numpy(int), np.arange(len(values.labels))
        classes = np.zeros_like(codes) if is_prior else self.class_codes[cells.index].to_numpy()
        all_classes = np.arange(1 if is_prior else len(self.classes.labels))
        is_add_alpha = not isinstance(smoothing, dict)
        model = CategoricalNB(alpha=smoothing if is_add_alpha else 0, min_categories=len(all_values))
        model.partial_fit(codes[:, None], classes, all_classes)
        pseudo_counts = [] if is_add_alpha else compute_pseudo_counts(smoothing, column, values, len(all_classes))
        if any(pseudo_counts):  # CategoricalNB has only add-α, so these enter as weighted rows
            for code in all_classes:
                model.partial_fit(all_values[:, None], np.full_like(all_values, code), sample_weight=pseudo_counts)
        return pd.DataFrame(np.exp(model.feature_log_prob_[0]), columns=values.labels)

    def _fit_gaussian(self, feature: Name) -> GaussianNB:
        cells = self.rows[feature].dropna()
        model = self._fit_gaussian_nb(cells.to_numpy(float), self.class_codes[cells.index].to_numpy())
        if not self.spec.settings.ddof and feature not in self.given_moments:
            return model
        counts = model.class_count_
        variances = model.var_[:, 0] * counts / (counts - self.spec.settings.ddof)
        moments = {"mean": model.theta_[:, 0], "variance": variances}
        for label, given in self.given_moments.get(feature, {}).items():
            for moment, value in given.items():
                moments[moment][self.classes.position(label)] = value
        # GaussianNB takes neither ddof nor moments, so fit it to two points for each class, at mean ± sd.
        rows = moments["mean"] + np.outer([-1, 1], np.sqrt(moments["variance"]))
        if not np.isfinite(rows).all():
            raise UnansweredError(f"A class has too few values of {feature}")
        return self._fit_gaussian_nb(rows.ravel(), np.tile(np.arange(len(counts)), 2))

    def _fit_gaussian_nb(self, numbers: np.ndarray, classes: np.ndarray) -> GaussianNB:
        n_classes = len(self.classes.labels)
        model = GaussianNB(priors=np.full(n_classes, 1 / n_classes), var_smoothing=0)
        return model.partial_fit(numbers[:, None], classes, np.arange(n_classes))

    def get_moments(self, feature: Name) -> pd.DataFrame:
        if feature in self.given_moments:
            raise UnansweredError("The text itself gives these")
        model = self.get_gaussian(feature)
        return pd.DataFrame({"mean": model.theta_[:, 0], "variance": model.var_[:, 0]})

    def _compute_log_likelihoods(self, column: Name, value: Any) -> np.ndarray:
        if column == self.target:
            return np.log(np.arange(len(self.classes.labels)) == self.classes.position(value))
        if column not in self.numeric:
            return np.log(self.get_cpt(column)[normalise_label(value)].to_numpy())
        model = self.get_gaussian(column)
        return model.predict_joint_log_proba([[float(normalise_label(value))]])[0] - np.log(model.class_prior_)

    def _compute_log_marginal(self, case: dict[Name, Any]) -> float:
        log_prior = np.log(self.get_cpt(self.target).to_numpy()[0])
        return logsumexp(sum(map(self._compute_log_likelihoods, case, case.values()), log_prior))

    def compute_probability(self, event: dict[Name, Any], given: dict[Name, Any]) -> float:
        return math.exp(self._compute_log_marginal(event | given) - self._compute_log_marginal(given))

    def count(self, call: Call) -> float:
        return count_in_data(self.spec, call)

    def to_network(self) -> Evaluator[Any]:
        target, prior = str(self.target), self.get_cpt(self.target)
        nodes = [Node(target, prior.columns, prior.to_numpy()[0])]
        for feature in self.categorical:
            cpt = self.get_cpt(feature)[list(map(normalise_label, self.classifier.table(feature).columns))]
            nodes.append(Node(str(feature), cpt.columns, cpt.to_numpy(), [target]))
        return make_evaluator(nodes)


class TextReference(TextContext):
    """CountVectorizer with MultinomialNB or BernoulliNB. Only the tokeniser is ours."""

    def __init__(self, spec: ClaimedModel):
        super().__init__(spec.model, spec)
        labels, texts = zip(*spec.documents, strict=True)
        kind = BernoulliNB if normalise_label(spec.settings.kind) == "bernoulli" else MultinomialNB
        self.vectoriser = CountVectorizer(analyzer=tokenise_terms)
        self.model = kind(alpha=spec.settings.smoothing)
        self.model.fit(self.vectoriser.fit_transform(texts), list(map(self.classes.position, labels)))

    def get_log_prior(self) -> np.ndarray:
        return self.model.class_log_prior_

    def get_word_likelihoods(self, word: str) -> np.ndarray:
        return np.exp(self.model.feature_log_prob_[:, self.vectoriser.transform([word]).indices[0]])

    def compute_log_joint(self, text: str) -> np.ndarray:
        return self.model.predict_joint_log_proba(self.vectoriser.transform([text]))[0]


class AuthorshipReference(AuthorshipContext):
    """MultinomialNB on the words that our classifier selected, so the selection is not cross-checked."""

    def predict(self, texts: pd.DataFrame) -> np.ndarray:
        spec = self.spec
        words = list(map(spec.columns.match, self.classifier.words_))
        training = select_texts(spec, spec.settings.candidates)
        authors = training[spec.columns.match(spec.settings.authors)]
        return MultinomialNB(alpha=spec.settings.smoothing).fit(training[words], authors).predict(texts[words])


def make_naive_bayes_reference(spec: ClaimedModel) -> Evaluator[NaiveBayesContext]:
    return Evaluator(QUESTIONS, NaiveBayesReference(spec))


def make_text_reference(spec: ClaimedModel) -> Evaluator[TextContext]:
    return Evaluator(TEXT_QUESTIONS, TextReference(spec))


def make_authorship_reference(spec: ClaimedModel) -> Evaluator[AuthorshipContext]:
    return Evaluator(AUTHORSHIP_QUESTIONS, AuthorshipReference(spec.model, spec))
