"""Claims about texts: the class of a few words, and who wrote a document."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayeswork.explain import Working
from bayeswork.explain.methods.worked_questions import Tutor
from bayeswork.model.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.model.labels import Labels, State
from bayeswork.questions.answerer import Answerer
from bayeswork.questions.syntax import Call, Is

if TYPE_CHECKING:
    from bayeswork.claims.models import Subject

_PARTS = Labels(["class", "word", "text"], "something that a text classifier knows")


class TextAnswerer(Answerer):
    """The library's side overrides `log_prior`, `word_likelihoods` and `log_joint`, each an array by class."""

    subject = "A text classifier"

    def __init__(self, source: "Subject"):
        self.classifier = source.built
        self.classes = Labels(self.classifier.classes_.tolist(), "a class")

    def log_prior(self) -> np.ndarray:
        return np.log(self.classifier.prior_.to_numpy())

    def word_likelihoods(self, word: str) -> np.ndarray:
        return self.classifier.word_probability(word).to_numpy()

    def log_joint(self, text: str) -> np.ndarray:
        return self.classifier.predict_joint_log_proba([text])[0]

    def states_of(self, name: str) -> Labels | None:
        if _PARTS.find(name) is None:
            return None
        return self.classes if _PARTS.match(name) == "class" else Labels([], "a text")

    def findings(self, *parts: dict[str, str]) -> dict[str, str]:
        findings = {_PARTS.match(name): value for part in parts for name, value in part.items()}
        if len(findings) < sum(map(len, parts)) or findings.keys() >= {"word", "text"}:
            raise BayesworkError('Name the class at most once, and one word or one text, as in text="no fun"')
        return findings

    def _log_total(self, findings: dict[str, str]) -> float:
        scores = self.log_joint(findings["text"]) if "text" in findings else self.log_prior()
        if "word" in findings:
            scores = scores + np.log(self.word_likelihoods(findings["word"]))
        return scores[self.classes.position(findings["class"])] if "class" in findings else logsumexp(scores)

    def log_probability(self, call: Call) -> float:
        log_given = self._log_total(self.findings(call.given))
        if log_given == -math.inf:
            raise ImpossibleEvidenceError("What is given has probability 0 in every class")
        return float(self._log_total(self.findings(call.event, call.given)) - log_given)

    def answer_probability(self, call: Call) -> float:
        return math.exp(self.log_probability(call))

    def answer_distribution(self, call: Call) -> pd.Series:
        if list(map(_PARTS.match, call.targets)) != ["class"]:
            raise BayesworkError(
                'A text classifier gives the distribution of its class, as in P(class | text="no fun")'
            )
        calls = [replace(call, events=(Is("class", "=", label),)) for label in self.classes.labels]
        return pd.Series(list(map(self.answer_probability, calls)), pd.Index(self.classes.labels, name="class"))

    def answer_best(self, call: Call) -> State:
        return self.answer_distribution(call).idxmax()


class TextTutor(Tutor):
    answerer: TextAnswerer

    def work_probability(self, call: Call, **options: Any) -> Working:
        findings = self.answerer.findings(call.event, call.given)
        working = self.answerer.classifier.explain(findings.get("text", findings.get("word", "")))
        return Working(working.title, working.steps, self.answerer.answer(call))

    work_distribution = work_best = work_probability


class AuthorAnswerer(Answerer):
    subject = "A model with authors"

    def __init__(self, source: "Subject"):
        self.source, self.classifier = source, source.built

    def states_of(self, name: str) -> Labels | None:
        labels = self.source.data[self.source.columns.match(self.source.typed.authors)].dropna().unique()
        return None if Labels(labels, "a label").find(name) is None else Labels([], "a state")

    def choices(self, call: Call) -> tuple[State, ...]:
        return tuple(self.classifier.classes_.tolist())

    def predict(self, texts: pd.DataFrame) -> np.ndarray:
        return self.classifier.predict(texts)

    def answer_author(self, call: Call) -> str:
        """Who the texts with that label are given to."""
        return " and ".join(sorted(set(map(str, self.predict(self.source.texts_by(list(call.targets)))))))


class AuthorTutor(Tutor):
    answerer: AuthorAnswerer

    def work_author(self, call: Call, **options: Any) -> Working:
        """The working of the closest call."""
        classifier, texts = self.answerer.classifier, self.answerer.source.texts_by(list(call.targets))
        working = classifier.explain(texts.loc[classifier.log_odds(texts).max(axis=1).idxmin()])
        return Working(working.title, working.steps, self.answerer.answer(call))
