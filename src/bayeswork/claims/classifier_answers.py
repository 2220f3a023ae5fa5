"""Claims about classifiers, answered by ours and by plain scikit-learn."""

import math
from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

from bayeswork.claims.claims_file import check_table
from bayeswork.claims.models import Subject
from bayeswork.claims.verdicts import winner
from bayeswork.explain import Step, Table, Working
from bayeswork.model.errors import BayesworkError, ImpossibleEvidenceError, ModelError, UnknownNameError
from bayeswork.model.labels import Labels, reading
from bayeswork.model.notation import Call, Independence


class _NaiveBayesAnswers(ABC):
    """The questions that a prior and each feature's likelihoods answer. Every array is by class."""

    def __init__(self, subject: Subject):
        self.subject, self.classifier = subject, subject.built
        self.target = subject.column(subject.keys["target"])
        self.classes = Labels(self.classifier.classes_.tolist(), f"a class of {self.target}")

    @abstractmethod
    def log_prior(self) -> np.ndarray: ...

    @abstractmethod
    def log_likelihood(self, feature: Any, value: str) -> np.ndarray: ...

    @abstractmethod
    def gaussian(self, feature: Any) -> pd.DataFrame: ...

    def log_joint(self, case: dict[Any, str]) -> np.ndarray:
        joint = self.log_prior() + sum(self.log_likelihood(f, value) for f, value in case.items() if f != self.target)
        if self.target in case:
            return np.where(np.arange(len(joint)) == self.classes.position(case[self.target]), joint, -np.inf)
        return joint

    def posterior(self, given: dict[Any, str]) -> np.ndarray:
        return softmax(self.log_joint(given))

    def cases(self, question: Call) -> tuple[dict[Any, str], dict[Any, str]]:
        """The event and the findings, by column."""
        event, given = (
            {self.subject.column(n): v for n, v in part.items()} for part in (question.event, question.given)
        )
        if len(event | given) < len(question.event) + len(question.given):
            raise BayesworkError("A column is named twice")
        return event, given

    def ask(self, question: Call | Independence) -> Any:
        if isinstance(question, Independence) or question.function not in ("P", "density", "best", "mean", "variance"):
            raise BayesworkError("A classifier answers P(...), density(...), best(...), mean(...) and variance(...)")
        event, given = self.cases(question)
        if question.function in ("mean", "variance"):
            if self.target not in given:
                raise BayesworkError(f"A {question.function} is within one class, so give {self.target} after the bar")
            moments = self.gaussian(self.subject.column(question.targets[0]))[question.function]
            return float(moments.iloc[self.classes.position(given[self.target])])
        if (log_evidence := logsumexp(self.log_joint(given))) == -np.inf:
            raise ImpossibleEvidenceError("What is given has probability 0 in every class")
        if question.function == "best":
            Labels([self.target], "the target").position(question.targets[0])
            return winner(pd.Series(self.posterior(given), self.classes.labels))
        if list(event) == [self.target]:
            return float(self.posterior(given)[self.classes.position(event[self.target])])
        return math.exp(logsumexp(self.log_joint(event | given)) - log_evidence)


class ClassifierAnswers(_NaiveBayesAnswers):
    """Answers from our NaiveBayes, with a text's own means and variances in place of any that it learnt."""

    def __init__(self, subject: Subject):
        super().__init__(subject)
        self.own = {subject.column(name): by_class for name, by_class in subject.keys.get("gaussians", {}).items()}
        self.own = {feature: self._own_gaussian(feature, by_class) for feature, by_class in self.own.items()}

    def _own_gaussian(self, feature: Any, by_class: Any) -> pd.DataFrame:
        moments = self.classifier.gaussian(feature).copy()
        if not isinstance(by_class, dict):
            raise ModelError(f"gaussians.{feature} must be like {{ yes = {{ mean = 57, variance = 15 }} }}")
        for label, given in by_class.items():
            check_table(given, dict.fromkeys(moments.columns, (int, float)), f"gaussians.{feature}.{label}")
            for moment, value in given.items():
                moments.loc[self.classes.match(label), moment] = value
        if not (np.isfinite(moments).all(axis=None) and (moments["variance"] > 0).all()):
            raise ModelError(f"gaussians.{feature} needs finite means, and variances above 0")
        return moments

    def log_prior(self) -> np.ndarray:
        return np.log(self.classifier.class_prior_)

    def gaussian(self, feature: Any) -> pd.DataFrame:
        return self.own[feature] if feature in self.own else self.classifier.gaussian(feature)

    def log_likelihood(self, feature: Any, value: str) -> np.ndarray:
        try:
            moments = self.gaussian(feature)
        except UnknownNameError:
            table = self.classifier.table(feature)
            return np.log(table.to_numpy()[:, Labels(table.columns, f"a value of {feature}").position(value)])
        return norm.logpdf(_number(feature, value), moments["mean"], np.sqrt(moments["variance"]))

    def _row(self, case: dict[Any, str]) -> dict[Any, str | None]:
        return {column: case.get(column) for column in self.subject.data.columns if column != self.target}

    def posterior(self, given: dict[Any, str]) -> np.ndarray:
        if self.target in given or self.own.keys() & given.keys():
            return super().posterior(given)
        return self.classifier.predict_proba(pd.DataFrame([self._row(given)]))[0]

    def working(self, question: Call) -> Working:
        event, given = self.cases(question)
        features = [*map(self.subject.column, question.targets), *event, *given]
        if question.function not in ("mean", "variance") and self.own.keys().isdisjoint(features):
            return self.classifier.explain(self._row(event | given))
        # The classifier's own working needs a value to classify, and knows only what it learnt.
        steps = []
        for feature in [name for name in features if name in self.own] or features[:1]:
            rows = [[str(label), *moments] for label, *moments in self.gaussian(feature).itertuples()]
            text = "As the text gives them." if feature in self.own else "From the rows of each class."
            steps.append(Step(str(feature), text, tables=[Table([str(self.target), "Mean", "Variance"], rows)]))
        return Working("Means and variances", steps, self.ask(question))


class ScikitLearnAnswers(_NaiveBayesAnswers):
    """Answers from a plain CategoricalNB or GaussianNB for each column, fitted to the same rows."""

    def __init__(self, subject: Subject):
        super().__init__(subject)
        self.data = subject.data.dropna(subset=self.target)
        self.codes = self.data[self.target].map(self.classes.position).astype(int)
        self.named = [subject.column(name) for name in subject.keys.get("categorical", [])]
        self.log_table, self.fitted_gaussian = cache(self._log_table), cache(self._fitted_gaussian)

    def ask(self, question: Call | Independence) -> Any:
        own = {self.subject.column(name) for name in self.subject.keys.get("gaussians", {})}
        named = [*question.targets, *question.event, *question.given] if isinstance(question, Call) else []
        return super().ask(question) if own.isdisjoint(map(self.subject.column, named)) else None

    def _log_table(self, column: Any) -> pd.DataFrame:
        """log P(value | class), by the value's reading. The prior is the target's own table, under one class."""
        cells = self.data[column].dropna()
        codes, seen = pd.factorize(cells.map(reading))
        values = [*seen, *map(reading, self.subject.pseudo_counts.unseen(column, seen))]
        is_prior, keys = column == self.target, self.subject.keys
        classes = np.zeros_like(codes) if is_prior else self.codes[cells.index].to_numpy()
        every_class = np.arange(1 if is_prior else len(self.classes.labels))
        smoothing = 0 if is_prior and not keys.get("smooth_prior") else keys.get("smoothing", 1)
        is_m_estimate = isinstance(smoothing, dict)
        model = CategoricalNB(alpha=0 if is_m_estimate else smoothing, force_alpha=True, min_categories=len(values))
        model.partial_fit(codes[:, None], classes, every_class)
        if is_m_estimate:  # which CategoricalNB lacks: imagine m more rows in each class
            imagined = np.array(self.subject.pseudo_counts.of(column, values), dtype=float)
            for code in every_class if imagined.any() else ():
                model.partial_fit(np.arange(len(values))[:, None], [code] * len(values), sample_weight=imagined)
        return pd.DataFrame(model.feature_log_prob_[0], columns=values)

    def _fitted_gaussian(self, feature: Any) -> GaussianNB:
        cells = self.data[feature].dropna()
        even = np.full(len(self.classes.labels), 1 / len(self.classes.labels))
        model = GaussianNB(priors=even, var_smoothing=0)
        model.partial_fit(cells.to_numpy(float)[:, None], self.codes[cells.index], np.arange(len(even)))
        model.var_ *= (model.class_count_ / (model.class_count_ - self.subject.keys.get("ddof", 0)))[:, None]
        return model

    def log_prior(self) -> np.ndarray:
        return self.log_table(self.target)[list(map(reading, self.classes.labels))].to_numpy()[0]

    def gaussian(self, feature: Any) -> pd.DataFrame:
        model = self.fitted_gaussian(feature)
        return pd.DataFrame({"mean": model.theta_[:, 0], "variance": model.var_[:, 0]})

    def log_likelihood(self, feature: Any, value: str) -> np.ndarray:
        if feature in self.named or not pd.api.types.is_any_real_numeric_dtype(self.data[feature]):
            return self.log_table(feature)[reading(value)].to_numpy()
        model = self.fitted_gaussian(feature)
        return model.predict_joint_log_proba([[_number(feature, value)]])[0] - np.log(model.class_prior_)


def _number(feature: Any, value: str) -> float:
    if not math.isfinite(number := pd.to_numeric(value, errors="coerce")):
        raise BayesworkError(f"{feature} holds numbers, and {value!r} is not one")
    return float(number)


class AuthorAnswers:
    """`author(label)`: who the texts with that label are given to, by our Authorship."""

    def __init__(self, subject: Subject):
        self.subject, self.classifier = subject, subject.built

    def predict(self, texts: pd.DataFrame) -> np.ndarray:
        return self.classifier.predict(texts)

    def ask(self, question: Call | Independence) -> str:
        if isinstance(question, Independence) or question.function != "author":
            raise BayesworkError("A model with authors answers author(...)")
        return " and ".join(sorted(set(map(str, self.predict(self.subject.texts_by(list(question.targets)))))))

    def working(self, question: Call) -> Working:
        """That of the closest call."""
        texts = self.subject.texts_by(list(question.targets))
        return self.classifier.explain(texts.loc[self.classifier.log_odds(texts).max(axis=1).idxmin()])


class MultinomialAnswers(AuthorAnswers):
    """The same from a plain MultinomialNB."""

    def predict(self, texts: pd.DataFrame) -> np.ndarray:
        keys, words = self.subject.keys, list(map(self.subject.column, self.classifier.words_))
        known = self.subject.texts_by(keys["candidates"])
        model = MultinomialNB(alpha=keys.get("smoothing", 1))
        return model.fit(known[words], known[self.subject.column(keys["authors"])]).predict(texts[words])
