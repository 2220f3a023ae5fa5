"""Text classification and authorship as kinds of model in a claims file: fitting them, and their questions."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError, ModelError
from bayeswork.core.labels import Labels, State
from bayeswork.kinds.evaluator import NO_STATES, Method, Questions
from bayeswork.kinds.registry import Kind
from bayeswork.kinds.specification import Specification
from bayeswork.learning.classifier import merge_class_spellings
from bayeswork.naive_bayes.authorship import Authorship
from bayeswork.naive_bayes.text_classifier import TextClassifier
from bayeswork.notation.syntax import AllOf, Call, Event, Relation, evaluate_event, list_variables, to_assignment
from bayeswork.render.steps import Step, Table
from bayeswork.render.working import Working

_VARIABLES = Labels(["class", "word", "text"], "something that a text classifier knows")


class TextContext:
    """A fitted `TextClassifier`. Each method gives an array by class, and the reference overrides them all."""

    def __init__(self, classifier: TextClassifier, spec: Specification):
        self.classifier = classifier
        self.classes = Labels(classifier.classes_.tolist(), "a class")

    def get_log_prior(self) -> np.ndarray:
        return np.log(self.classifier.prior_.to_numpy())

    def get_word_likelihoods(self, word: str) -> np.ndarray:
        return self.classifier.word_probability(word).to_numpy()

    def compute_log_joint(self, text: str) -> np.ndarray:
        return self.classifier.predict_joint_log_proba([text])[0]


def _fit_text_classifier(spec: Specification) -> TextClassifier:
    classifier = TextClassifier(**spec.select_options("kind", "smoothing"))
    labels = pd.Series([label for label, _ in spec.documents], dtype=object, name="class")
    return classifier.fit([text for _, text in spec.documents], merge_class_spellings(labels))


def _find_text_states(context: TextContext, name: str) -> Labels | None:
    if _VARIABLES.find(name) is None:
        return None
    return context.classes if _VARIABLES.match(name) == "class" else NO_STATES


def _is_about_class(event: Event) -> bool:
    return all(_VARIABLES.match(name) == "class" for name in list_variables(event))


def _find_words(events: tuple[Event, ...]) -> dict[str, str]:
    """Return the one `word` or `text` among the events, or {} if there is none."""
    words = to_assignment(event for event in events if not _is_about_class(event))
    if len(words) > 1:
        raise BayesworkError('Give one word or one text, as in text="no fun"')
    return {_VARIABLES.match(name): value for name, value in words.items()}


def _mask_classes(classes: Labels, relation: Relation) -> np.ndarray:
    if relation.sign not in ("=", "!="):
        raise BayesworkError(f"Classes have no order, so {relation} has no meaning")
    is_named = np.arange(len(classes.labels)) == classes.position(relation.state)
    return is_named == (relation.sign == "=")


def _sum_log_joint(context: TextContext, events: tuple[Event, ...]) -> float:
    """Return ln Σ P(class) P(words | class), over the classes that the events allow."""
    words = _find_words(events)
    log_joint = context.compute_log_joint(words["text"]) if "text" in words else context.get_log_prior()
    if "word" in words:
        log_joint = log_joint + np.log(context.get_word_likelihoods(words["word"]))
    is_allowed = evaluate_event(AllOf(tuple(filter(_is_about_class, events))), partial(_mask_classes, context.classes))
    return logsumexp(np.where(is_allowed, log_joint, -math.inf))


def _compute_log_probability(context: TextContext, call: Call) -> float:
    if call.soft or call.forced:
        raise BayesworkError("A text classifier takes neither do(...) nor soft evidence")
    log_evidence = _sum_log_joint(context, call.conditions)
    if log_evidence == -math.inf:
        raise ImpossibleEvidenceError("The evidence has probability 0 in every class")
    return float(_sum_log_joint(context, call.events + call.conditions) - log_evidence)


def _answer_probability(context: TextContext, call: Call) -> float:
    return math.exp(_compute_log_probability(context, call))


def _answer_distribution(context: TextContext, call: Call) -> pd.Series:
    if list(map(_VARIABLES.match, call.targets)) != ["class"]:
        raise BayesworkError('A text classifier gives the distribution of its class, as in P(class | text="no fun")')
    labels = context.classes.labels
    posterior = [_answer_probability(context, call.with_states("probability", [label])) for label in labels]
    return pd.Series(posterior, pd.Index(labels, name="class"))


def _answer_best(context: TextContext, call: Call) -> State:
    return _answer_distribution(context, call).idxmax()


def _explain_posterior(context: TextContext, call: Call, **options: Any) -> Working:
    words = _find_words(call.events + call.conditions)
    answer = TEXT_QUESTIONS.methods[call.function].answer(context, call)
    if "text" in words:
        solution = context.classifier.explain(words["text"])
        return Working(solution.title, solution.steps, answer)
    columns = {"Class": list(map(str, context.classes.labels)), "Prior": np.exp(context.get_log_prior())}
    if "word" in words:
        columns[f"P({words['word']} | class)"] = context.get_word_likelihoods(words["word"])
    table = Table(columns, zip(*columns.values(), strict=True))
    return Working(str(call), [Step("Read what the documents give", tables=[table])], answer)


TEXT_QUESTIONS: Questions[TextContext] = Questions(
    "A text classifier",
    {
        "probability": Method(_answer_probability, _explain_posterior),
        "distribution": Method(_answer_distribution, _explain_posterior),
        "best": Method(_answer_best, _explain_posterior),
    },
    _find_text_states,
    log_probability=_compute_log_probability,
)

TEXT_CLASSIFIER = Kind(
    name="text classifier",
    model_class=TextClassifier,
    read=_fit_text_classifier,
    questions=TEXT_QUESTIONS,
    reference="bayeswork.check.reference.naive_bayes:make_text_reference",
    make_context=TextContext,
)


class AuthorshipContext:
    """A fitted `Authorship` with its word counts. The reference overrides `predict`."""

    def __init__(self, classifier: Authorship, spec: Specification):
        self.classifier, self.spec = classifier, spec

    def predict(self, texts: pd.DataFrame) -> np.ndarray:
        return self.classifier.predict(texts)


def select_texts(spec: Specification, labels: list[Any]) -> pd.DataFrame:
    """Select the rows that have one of these labels in the column of authors."""
    if not labels:
        raise ModelError('List the possible authors, as in candidates = ["Hamilton", "Madison"]')
    authors = spec.get_column(spec.settings.authors)
    known = Labels(authors.dropna().unique(), f"in the column {authors.name}")
    return spec.data[authors.isin([known.match(label) for label in labels])]


def _fit_authorship(spec: Specification) -> Authorship:
    training = select_texts(spec, spec.settings.candidates)
    classifier = Authorship(**spec.select_options("words", "smoothing"))
    return classifier.fit(training, merge_class_spellings(training[spec.columns.match(spec.settings.authors)]))


def _find_label(context: AuthorshipContext, name: str) -> Labels | None:
    labels = context.spec.get_column(context.spec.settings.authors).dropna().unique()
    return None if Labels(labels, "a label").find(name) is None else NO_STATES


def _list_authors(context: AuthorshipContext, call: Call) -> tuple[State, ...]:
    return tuple(context.classifier.classes_.tolist())


def _answer_author(context: AuthorshipContext, call: Call) -> str:
    """Name everyone to whom a text with the call's label is attributed."""
    authors = context.predict(select_texts(context.spec, list(call.targets)))
    return " and ".join(sorted(set(map(str, authors))))


def _explain_author(context: AuthorshipContext, call: Call, **options: Any) -> Working:
    """Explain the least certain attribution among the texts with the call's label."""
    classifier, texts = context.classifier, select_texts(context.spec, list(call.targets))
    solution = classifier.explain(texts.loc[classifier.log_odds(texts).max(axis=1).idxmin()])
    return Working(solution.title, solution.steps, _answer_author(context, call))


AUTHORSHIP_QUESTIONS = Questions(
    "A model with authors",
    {"author": Method(_answer_author, _explain_author)},
    _find_label,
    list_candidates=_list_authors,
)

AUTHORSHIP = Kind(
    name="authorship",
    model_class=Authorship,
    read=_fit_authorship,
    questions=AUTHORSHIP_QUESTIONS,
    reference="bayeswork.check.reference.naive_bayes:make_authorship_reference",
    make_context=AuthorshipContext,
)
