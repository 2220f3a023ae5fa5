"""Claims about a table's naive Bayes, answered by our classifier."""

from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.naive_bayes import GaussianNB

from bayeswork.claims.row_counts import count_rows
from bayeswork.explain import Step, Table, Working
from bayeswork.explain.methods.worked_questions import Tutor
from bayeswork.inference.engine import Engine
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Labels, Name, State
from bayeswork.model.model import Model
from bayeswork.model.nodes import Node
from bayeswork.questions.answerer import Answerer
from bayeswork.questions.discrete import NetworkAnswerer
from bayeswork.questions.syntax import Call, Is, Soft, mentioned

if TYPE_CHECKING:
    from bayeswork.claims.models import Subject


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
