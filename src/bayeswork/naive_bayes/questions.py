"""Claims about a table's naive Bayes, answered by our classifier.

Claims about texts: the class of a few words, and who wrote a document.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.naive_bayes import GaussianNB

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.kinds.evaluator import NO_STATES, Answerer, Tutor
from bayeswork.kinds.row_counts import count_rows
from bayeswork.network.engine import Engine
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node
from bayeswork.network.questions import NetworkAnswerer
from bayeswork.notation.syntax import AllOf, Call, Event, Is, Soft, mentioned, states_in, truth
from bayeswork.render.steps import Step, Table
from bayeswork.render.working import Working

if TYPE_CHECKING:
    from bayeswork.check.cross_check import Subject


class NaiveBayesQuestions(Answerer):
    """What the two sides share: which column a name is, and which kind of feature. None of it is arithmetic."""

    subject = "A classifier"

    def __init__(self, source: "Subject"):
        self.source, self.classifier, self.target = source, source.built, source.target
        self.classes = Labels(self.classifier.classes_.tolist(), f"a class of {self.target}")
        estimators = self.classifier.estimators_
        self.numeric = {name for name, estimator in estimators.items() if isinstance(estimator, GaussianNB)}
        self.categorical = [name for name in estimators if name not in self.numeric]

    def states_of(self, name: str) -> Labels | None:
        if self.source.columns.find(name) is None:
            return None
        column = self.source.columns.match(name)
        if column == self.target:
            return self.classes
        return Labels(self.classifier.table(column).columns if column in self.categorical else [], f"a value of {name}")

    def cases(self, call: Call) -> tuple[dict[Name, str], dict[Name, str]]:
        """The event and the findings, by column."""
        event, given = ({self.source.columns.match(n): v for n, v in part.items()} for part in (call.event, call.given))
        if len(event | given) < len(call.events) + len(call.conditions):
            raise BayesworkError("A column is named twice")
        return event, given

    def probability(self, event: dict[Name, Any], given: dict[Name, Any]) -> float:
        raise NotImplementedError

    def as_network(self) -> Answerer:
        """The class and its categorical features as a network, which answers `or`, `not`, ranges and the rest."""
        raise NotImplementedError

    def moments(self, feature: Name) -> pd.DataFrame:
        """A numeric feature's mean and variance in each class."""
        raise NotImplementedError

    def answer_probability(self, call: Call) -> float:
        if call.is_plain:
            return self.probability(*self.cases(call))
        measured = [c for c in call.conditions if isinstance(c, Is) and c.sign == "=" and self._is_numeric(c.name)]
        others = tuple(condition for condition in call.conditions if condition not in measured)
        for name in mentioned(*call.events, *others):
            if self._is_numeric(name):
                raise BayesworkError(f"{name} holds numbers, so here it takes one value after the bar, as in {name}=7")
        soft = [*call.soft, *map(self._as_likelihoods, measured)]
        return self.as_network().answer(replace(call, function="probability", conditions=others, soft=tuple(soft)))

    def _is_numeric(self, name: str) -> bool:
        return self.source.columns.match(name) in self.numeric

    def _as_likelihoods(self, finding: Is) -> Soft:
        event = {self.source.columns.match(finding.name): finding.state}
        densities = [self.probability(event, {self.target: label}) for label in self.classes.labels]
        return Soft(str(self.target), tuple(map(Fraction, densities)))

    def answer_density(self, call: Call) -> float:
        return self.probability(*self.cases(call))

    def answer_distribution(self, call: Call) -> pd.Series:
        for name in call.targets:
            Labels([self.target], "the target").position(self.source.columns.match(name))
        events = [(Is(str(self.target), "=", str(label)),) for label in self.classes.labels]
        chances = [self.answer_probability(replace(call, targets=(), events=event)) for event in events]
        return pd.Series(chances, pd.Index(self.classes.labels, dtype=object, name=self.target))

    def answer_best(self, call: Call) -> State:
        return self.answer_distribution(call).idxmax()

    def _moment(self, call: Call, moment: str) -> float:
        _, given = self.cases(call)
        if self.target not in given:
            raise BayesworkError(f"A {call.function} is within one class, so give {self.target} after the bar")
        moments = self.moments(self.source.columns.match(call.targets[0]))
        return float(moments[moment].iloc[self.classes.position(given[self.target])])

    def answer_mean(self, call: Call) -> float:
        return self._moment(call, "mean")

    def answer_variance(self, call: Call) -> float:
        return self._moment(call, "variance")

    def answer_sd(self, call: Call) -> float:
        return self._moment(call, "variance") ** 0.5


class ClassifierAnswerer(NaiveBayesQuestions):
    def probability(self, event: dict[Name, Any], given: dict[Name, Any]) -> float:
        return float(self.classifier.probability(event, given))

    def moments(self, feature: Name) -> pd.DataFrame:
        return self.classifier.gaussian(feature)

    def as_network(self) -> Answerer:
        classes = list(map(str, self.classes.labels))
        nodes = [Node(str(self.target), classes, self.classifier.prior_.to_numpy())]
        for feature in self.categorical:
            table = self.classifier.table(feature)
            nodes.append(Node(str(feature), map(str, table.columns), table.to_numpy(), [str(self.target)]))
        return NetworkAnswerer(Engine(Model(nodes)))

    def answer_count(self, call: Call) -> int | float:
        return count_rows(self.source, call.events)


class ClassifierTutor(Tutor):
    answerer: ClassifierAnswerer

    def work_probability(self, call: Call, **options: Any) -> Working:
        answerer = self.answerer
        if not call.is_plain:
            return Working(str(call), [], answerer.answer(call))
        event, given = answerer.cases(call)
        features = [column for column in answerer.source.data.columns if column != answerer.target]
        working = answerer.classifier.explain({column: (event | given).get(column) for column in features})
        return Working(working.title, working.steps, answerer.answer(call))

    work_density = work_distribution = work_best = work_probability

    def work_mean(self, call: Call, **options: Any) -> Working:
        feature = self.answerer.source.columns.match(call.targets[0])
        rows = [[str(label), *moments] for label, *moments in self.answerer.moments(feature).itertuples()]
        step = Step(str(feature), tables=[Table([str(self.answerer.target), "Mean", "Variance"], rows)])
        return Working("Means and variances", [step], self.answerer.answer(call))

    work_variance = work_sd = work_mean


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
