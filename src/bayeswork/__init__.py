"""Bayesian reasoning that shows its work."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayeswork.checks.examples import Example as Example
    from bayeswork.checks.examples import example as example
    from bayeswork.checks.examples import examples as examples
    from bayeswork.classifiers.naive_bayes import NaiveBayes as NaiveBayes
    from bayeswork.classifiers.network_classifier import NetworkClassifier as NetworkClassifier
    from bayeswork.decisions import Search as Search
    from bayeswork.decisions import bayes as bayes
    from bayeswork.decisions import expected_utility as expected_utility
    from bayeswork.errors import BayesworkError as BayesworkError
    from bayeswork.errors import FormatError as FormatError
    from bayeswork.errors import ImpossibleEvidenceError as ImpossibleEvidenceError
    from bayeswork.errors import ModelError as ModelError
    from bayeswork.errors import TooLargeError as TooLargeError
    from bayeswork.errors import UnknownNameError as UnknownNameError
    from bayeswork.files.tables import read_table as read_table
    from bayeswork.learning.learn import learn as learn
    from bayeswork.network import Network as Network
    from bayeswork.network import load as load
    from bayeswork.nodes import Node as Node
    from bayeswork.smoothing import MEstimate as MEstimate
    from bayeswork.text.authorship import Authorship as Authorship
    from bayeswork.text.combiners import graham as graham
    from bayeswork.text.combiners import word_probability as word_probability
    from bayeswork.text.segmenter import Segmenter as Segmenter
    from bayeswork.text.spam import SpamFilter as SpamFilter
    from bayeswork.text.topics import TopicModel as TopicModel
    from bayeswork.working import Working as Working

# Names load on first use: pandas takes a third of a second to import, scikit-learn and pgmpy longer.
_EXPORTS = {
    "checks.examples": ["Example", "example", "examples"],
    "classifiers.naive_bayes": ["NaiveBayes"],
    "classifiers.network_classifier": ["NetworkClassifier"],
    "decisions": ["Search", "bayes", "expected_utility"],
    "errors": [
        "BayesworkError",
        "FormatError",
        "ImpossibleEvidenceError",
        "ModelError",
        "TooLargeError",
        "UnknownNameError",
    ],
    "files.tables": ["read_table"],
    "learning.learn": ["learn"],
    "network": ["Network", "load"],
    "nodes": ["Node"],
    "smoothing": ["MEstimate"],
    "text.authorship": ["Authorship"],
    "text.combiners": ["graham", "word_probability"],
    "text.segmenter": ["Segmenter"],
    "text.spam": ["SpamFilter"],
    "text.topics": ["TopicModel"],
    "working": ["Working"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'bayeswork' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"bayeswork.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
