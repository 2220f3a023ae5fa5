"""Naive Bayes on a data set as a kind of model in a claims file: how it is fitted, and the questions it answers."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import pandas as pd
from sklearn.naive_bayes import GaussianNB

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, Name, State
from bayeswork.kinds.evaluator import Evaluator, Method, Questions
from bayeswork.kinds.registry import Kind
from bayeswork.kinds.row_counts import count_rows
from bayeswork.kinds.specification import Specification
from bayeswork.learning.classifier import merge_class_spellings
from bayeswork.naive_bayes.classifier import NaiveBayes
from bayeswork.network.engine import Engine
from bayeswork.network.model import Model
from bayeswork.network.nodes import Node
from bayeswork.network.questions import make_evaluator
from bayeswork.notation.syntax import Call, Relation, SoftEvidence, list_variables
from bayeswork.render.steps import Formula, Step, Table
from bayeswork.render.working import Working
from bayeswork.tables.columns import select_columns


class NaiveBayesContext:
    """A fitted `NaiveBayes` with its data set.

    Every number in an answer comes from the four methods here. The reference implementation overrides them all, and
    so shares only the matching of names with us.
    """

    def __init__(self, classifier: NaiveBayes, spec: Specification):
        self.classifier, self.spec, self.target = classifier, spec, spec.target
        self.classes = Labels(classifier.classes_.tolist(), f"a class of {self.target}")
        estimators = classifier.estimators_
        self.numeric = {name for name, estimator in estimators.items() if isinstance(estimator, GaussianNB)}
        self.categorical: list[Any] = [name for name in estimators if name not in self.numeric]

    def compute_probability(self, event: dict[Name, Any], given: dict[Name, Any]) -> float:
        """Return P(event | given), which is a density if the event has a numeric feature."""
        return float(self.classifier.probability(event, given))

    def get_moments(self, feature: Name) -> pd.DataFrame:
        """Return a numeric feature's mean and variance in each class."""
        return self.classifier.gaussian(feature)

    def count(self, call: Call) -> float:
        return count_rows(self.spec, call.events)

    def to_network(self) -> Evaluator[Any]:
        """Return the class and the categorical features as a network, which answers `or`, `not` and ranges."""
        nodes = [Node(str(self.target), map(str, self.classes.labels), self.classifier.prior_.to_numpy())]
        for feature in self.categorical:
            cpt = self.classifier.table(feature)
            nodes.append(Node(str(feature), map(str, cpt.columns), cpt.to_numpy(), [str(self.target)]))
        return make_evaluator(Engine(Model(nodes)))


def _fit(spec: Specification) -> NaiveBayes:
    classifier = NaiveBayes(**spec.select_options("smoothing", "smooth_prior", "ddof", "categorical"))
    y = merge_class_spellings(spec.data[spec.target], select_columns(classifier.categorical, spec.data.columns))
    classifier.fit(spec.data.drop(columns=spec.target), y)
    return classifier.with_gaussians(spec.settings.gaussians) if spec.settings.gaussians else classifier


def _find_states(context: NaiveBayesContext, name: str) -> Labels | None:
    if context.spec.columns.find(name) is None:
        return None
    column = context.spec.columns.match(name)
    if column == context.target:
        return context.classes
    values = context.classifier.table(column).columns if column in context.categorical else []
    return Labels(values, f"a value of {name}")


def _match_columns(context: NaiveBayesContext, call: Call) -> tuple[dict[Name, str], dict[Name, str]]:
    """Return the event and the evidence, keyed by the data set's column names."""
    match = context.spec.columns.match
    event, given = ({match(name): value for name, value in part.items()} for part in (call.event, call.given))
    if len(event | given) < len(call.events) + len(call.conditions):
        raise BayesworkError("A column is named twice")
    return event, given


def _answer_density(context: NaiveBayesContext, call: Call) -> float:
    return context.compute_probability(*_match_columns(context, call))


def _answer_probability(context: NaiveBayesContext, call: Call) -> float:
    """Answer equalities directly, and the rest by a network in which a measurement is soft evidence on the class."""
    if call.is_plain:
        return _answer_density(context, call)

    def is_numeric(name: str) -> bool:
        return context.spec.columns.match(name) in context.numeric

    measured = [c for c in call.conditions if isinstance(c, Relation) and c.sign == "=" and is_numeric(c.name)]
    others = tuple(condition for condition in call.conditions if condition not in measured)
    for name in filter(is_numeric, list_variables(*call.events, *others)):
        raise BayesworkError(f"{name} holds numbers, so here it takes one value after the bar, as in {name}=7")
    soft = (*call.soft, *(_to_soft_evidence(context, measurement) for measurement in measured))
    return context.to_network().answer(replace(call, function="probability", conditions=others, soft=soft))


def _to_soft_evidence(context: NaiveBayesContext, measurement: Relation) -> SoftEvidence:
    event = {context.spec.columns.match(measurement.name): measurement.state}
    densities = [context.compute_probability(event, {context.target: label}) for label in context.classes.labels]
    return SoftEvidence(str(context.target), tuple(map(Fraction, densities)))


def _answer_distribution(context: NaiveBayesContext, call: Call) -> pd.Series:
    for name in call.targets:  # only the class can be asked about
        Labels([context.target], "the target").position(context.spec.columns.match(name))
    events = [(Relation(str(context.target), "=", str(label)),) for label in context.classes.labels]
    posterior = [_answer_probability(context, replace(call, targets=(), events=event)) for event in events]
    return pd.Series(posterior, pd.Index(context.classes.labels, dtype=object, name=context.target))


def _answer_best(context: NaiveBayesContext, call: Call) -> State:
    return _answer_distribution(context, call).idxmax()


def _answer_moment(context: NaiveBayesContext, call: Call) -> float:
    """Answer `mean`, `variance` or `sd`."""
    _, given = _match_columns(context, call)
    if context.target not in given:
        raise BayesworkError(f"A {call.function} is within one class, so give {context.target} after the bar")
    by_class = context.get_moments(context.spec.columns.match(call.targets[0]))
    mean, variance = map(float, by_class[["mean", "variance"]].iloc[context.classes.position(given[context.target])])
    return {"mean": mean, "variance": variance, "sd": variance**0.5}[call.function]


def _explain_posterior(context: NaiveBayesContext, call: Call, **options: Any) -> Working:
    answer = QUESTIONS.methods[call.function].answer(context, call)
    if not call.is_plain:
        return Working(str(call), [], answer)
    event, given = _match_columns(context, call)
    is_likelihood = context.target in given
    case = event if is_likelihood else event | given
    features = [column for column in context.spec.data.columns if column != context.target]
    solution = context.classifier.explain({column: case.get(column) for column in features})
    # The last two steps multiply by the prior and normalise. Stop at the one that gives the answer.
    if is_likelihood:
        return Working(f"Naive Bayes: {call}", solution.steps[:-2], answer)
    if context.target in event and not given:
        return Working(f"Naive Bayes: {call}", solution.steps[:-1], answer)
    return Working(solution.title, solution.steps, answer)


def _explain_moment(context: NaiveBayesContext, call: Call, **options: Any) -> Working:
    answer, feature = _answer_moment(context, call), context.spec.columns.match(call.targets[0])
    moments, data = context.get_moments(feature), context.spec.data
    rows = [[str(label), *row] for label, *row in moments.itertuples()]
    step = Step(str(feature), tables=[Table([str(context.target), "Mean", "Variance"], rows)])
    code = context.classes.position(_match_columns(context, call)[1][context.target])
    values = data[feature][data[context.target].map(context.classes.find) == code].dropna().astype(float)
    mean, variance = map(float, moments[["mean", "variance"]].iloc[code])
    n, ddof = len(values), context.classifier.ddof
    # Moments that were stated, or a variance taken from the whole column, do not follow from the class's values.
    if not (math.isclose(values.mean(), mean) and math.isclose(values.var(ddof=ddof), variance)):
        return Working("Means and variances", [step], answer)
    formula = Formula("μ = (", Formula.joining(" + ", values), f") ÷ {n} = ", mean)
    steps = [Step("Mean", f"Average {feature} over the rows of the class.", [formula])]
    if call.function != "mean":
        squares = (values - mean) ** 2
        text = f"Add up the squared deviations from the mean, and divide by {f'n − {ddof}' if ddof else 'n'}."
        total = Formula("Σ (x − μ)² = ", Formula.joining(" + ", squares), " = ", squares.sum())
        steps.append(Step("Variance", text, [total, Formula("σ² = ", squares.sum(), " ÷ ", n - ddof, " = ", variance)]))
    return Working(f"Naive Bayes: {call}", steps, answer)


QUESTIONS: Questions[NaiveBayesContext] = Questions(
    "A classifier",
    {
        "probability": Method(_answer_probability, _explain_posterior),
        "density": Method(_answer_density, _explain_posterior),
        "distribution": Method(_answer_distribution, _explain_posterior),
        "best": Method(_answer_best, _explain_posterior),
        "mean": Method(_answer_moment, _explain_moment),
        "variance": Method(_answer_moment, _explain_moment),
        "sd": Method(_answer_moment, _explain_moment),
        "count": Method(lambda context, call: context.count(call)),
    },
    _find_states,
)

NAIVE_BAYES = Kind(
    name="classifier",
    model_class=NaiveBayes,
    read=_fit,
    questions=QUESTIONS,
    reference="bayeswork.check.reference.naive_bayes:make_naive_bayes_reference",
    make_context=NaiveBayesContext,
)
