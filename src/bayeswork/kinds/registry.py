"""The interface of a kind of model, and the lazy registry of kinds.

To add a kind, define a `Kind` in its own package, write its reference implementation in `check/reference/`, and add
a line here. Kinds are named by import path, so that using one does not load the others.
"""

from collections.abc import Callable
from functools import cache
from os import PathLike
from pkgutil import resolve_name
from typing import Any, NamedTuple

from bayeswork.kinds.evaluator import Questions
from bayeswork.kinds.specification import Specification

DISCRETE = "discrete"  # the kind of a network file that names none

NETWORK_KINDS = {
    DISCRETE: "bayeswork.network.network:KIND",
    "gaussian": "bayeswork.gaussian.network:KIND",
    "mixed": "bayeswork.gaussian.network:MIXED_KIND",
    "temporal": "bayeswork.temporal.network:KIND",
    "markov": "bayeswork.markov.network:KIND",
}
CLASSIFIER_KINDS = {
    "classifier": "bayeswork.naive_bayes.questions:NAIVE_BAYES",
    "text classifier": "bayeswork.naive_bayes.text_questions:TEXT_CLASSIFIER",
    "authorship": "bayeswork.naive_bayes.text_questions:AUTHORSHIP",
}


class Kind(NamedTuple):
    """What `load`, `save`, `ask` and `check` need to know about a kind of model.

    Attributes
    ----------
    name
        Its key in the registry. For a network, this is the value of `kind` in its TOML file.
    model_class
        The class that users hold.
    read
        Builds the model from its TOML keys.
    questions
        The table from each form of question to the functions that answer and explain it.
    reference
        The import path of a function that takes the `check.models.ClaimedModel`, and returns an `Evaluator` that
        answers in plain pgmpy or scikit-learn.
    write
        Saves a network to a path. Classifiers have no file format.
    make_context
        Builds the context for `questions` from a classifier and its specification. A network holds its own.
    """

    name: str
    model_class: type
    read: Callable[[Specification], Any]
    questions: Questions[Any]
    reference: str
    write: Callable[[Any, str | PathLike[str]], None] | None = None
    make_context: Callable[[Any, Specification], Any] | None = None


@cache
def find_kind(name: str) -> Kind:
    """Import and return the kind with this name."""
    return resolve_name((NETWORK_KINDS | CLASSIFIER_KINDS)[name])
