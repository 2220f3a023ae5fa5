"""Claims about texts: the class of a few words, and who wrote a document."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayeswork.explain import Step, Table, Working
from bayeswork.explain.methods.worked_questions import Tutor
from bayeswork.model.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.model.labels import Labels, State
from bayeswork.questions.answerer import NO_STATES, Answerer
from bayeswork.questions.syntax import AllOf, Call, Event, Is, mentioned, states_in, truth

if TYPE_CHECKING:
    from bayeswork.claims.models import Subject

_PARTS = Labels(["class", "word", "text"], "something that a text classifier knows")


def _is_about_class(event: Event) -> bool:
    return all(_PARTS.match(name) == "class" for name in mentioned(event))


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
        return self.classes if _PARTS.match(name) == "class" else NO_STATES

    def words(self, events: tuple[Event, ...]) -> dict[str, str]:
        """The one `word` or `text` among the events, if there is one."""
        others = states_in(event for event in events if not _is_about_class(event))
        if len(others) > 1:
            raise BayesworkError('Give one word or one text, as in text="no fun"')
        return {_PARTS.match(name): value for name, value in others.items()}

    def _classes_in(self, event: Is) -> np.ndarray:
        if event.sign not in ("=", "!="):
            raise BayesworkError(f"Classes have no order, so {event} has no meaning")
        is_named = np.arange(len(self.classes.labels)) == self.classes.position(event.state)
        return is_named == (event.sign == "=")

    def _log_total(self, events: tuple[Event, ...]) -> float:
        words = self.words(events)
        scores = self.log_joint(words["text"]) if "text" in words else self.log_prior()
        if "word" in words:
            scores = scores + np.log(self.word_likelihoods(words["word"]))
        is_allowed = truth(AllOf(tuple(filter(_is_about_class, events))), self._classes_in)
        return logsumexp(np.where(is_allowed, scores, -math.inf))

    def log_probability(self, call: Call) -> float:
        if call.soft or call.forced:
            raise BayesworkError("A text classifier takes neither do(...) nor soft evidence")
        log_given = self._log_total(call.conditions)
        if log_given == -math.inf:
            raise ImpossibleEvidenceError("What is given has probability 0 in every class")
        return float(self._log_total(call.events + call.conditions) - log_given)

    def answer_probability(self, call: Call) -> float:
        return math.exp(self.log_probability(call))

    def answer_distribution(self, call: Call) -> pd.Series:
        if list(map(_PARTS.match, call.targets)) != ["class"]:
            raise BayesworkError(
                'A text classifier gives the distribution of its class, as in P(class | text="no fun")'
            )
        calls = [call.with_states("probability", [label]) for label in self.classes.labels]
        return pd.Series(list(map(self.answer_probability, calls)), pd.Index(self.classes.labels, name="class"))

    def answer_best(self, call: Call) -> State:
        return self.answer_distribution(call).idxmax()


class TextTutor(Tutor):
    answerer: TextAnswerer

    def work_probability(self, call: Call, **options: Any) -> Working:
        words, answer = self.answerer.words(call.events + call.conditions), self.answerer.answer(call)
        if "text" in words:
            working = self.answerer.classifier.explain(words["text"])
            return Working(working.title, working.steps, answer)
        columns = {"Class": list(map(str, self.answerer.classes.labels)), "Prior": np.exp(self.answerer.log_prior())}
        if "word" in words:
            columns[f"P({words['word']} | class)"] = self.answerer.word_likelihoods(words["word"])
        table = Table(columns, zip(*columns.values(), strict=True))
        return Working(str(call), [Step("Read what the documents give", tables=[table])], answer)

    work_distribution = work_best = work_probability


class AuthorAnswerer(Answerer):
    subject = "A model with authors"

    def __init__(self, source: "Subject"):
        self.source, self.classifier = source, source.built

    def states_of(self, name: str) -> Labels | None:
        labels = self.source.column(self.source.typed.authors).dropna().unique()
        return None if Labels(labels, "a label").find(name) is None else NO_STATES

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
