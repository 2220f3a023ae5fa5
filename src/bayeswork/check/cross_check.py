"""A question's answer from our side and from the library's.

Who answers for each kind of model, on our side and on the library's. A kind's code is loaded only when needed.

Building a model that a claims file or a text describes, and answering questions on it twice.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

import bayeswork as bw
from bayeswork.check.diagnoses import Slip, candidate_slips, other_settings
from bayeswork.check.values import Computed, Values, as_computed, shown
from bayeswork.core.errors import BayesworkError, ModelError, check_count
from bayeswork.core.files import checked, read_toml
from bayeswork.core.labels import Labels, Name, Names
from bayeswork.kinds.base import tutor_of
from bayeswork.kinds.evaluator import Answerer, Tutor, UnansweredError, answer_text
from bayeswork.kinds.registry import from_document
from bayeswork.kinds.specification import (
    Derivation,
    ModelKeys,
    check_kind,
    kind_of,
    pairs,
    read_derivation,
    read_smoothing,
)
from bayeswork.notation.syntax import Applied, Calculation, Call, Parsed, Separation, calls_in
from bayeswork.tables.columns import row_weights

if TYPE_CHECKING:
    from bayeswork.render.working import Working


_TIE = 1e-9


def answered_twice(question: Parsed, ours: Answerer, library: Answerer) -> Values:
    values = Values(_computed(question, ours))
    if not np.isfinite(values.numbers).all():
        raise BayesworkError(f"the answer is {shown(values.computed)}")
    if isinstance(question, Call) and not values.numbers:
        also = partial(_is_right, question, ours) if _has_rivals(question) else None
        values = values._replace(choices=tuple(map(answer_text, ours.choices(question))), also=also)
    try:
        second = _second_opinion(question, values, library)
    except UnansweredError:
        return values
    agrees = _are_alike(values.computed, second) or _only_rounding_differs(question, ours, library)
    return values._replace(library=second, library_differs=not agrees)


def _second_opinion(question: Parsed, values: Values, library: Answerer) -> Computed:
    """The library's answer. Where several are right, it is ours if the library finds that one right."""
    if not any(calls_in(question)):
        raise UnansweredError("The library has no part in plain arithmetic")
    if isinstance(question, Call) and _has_rivals(question) and _is_right(question, library, values.names):
        return values.computed
    second = _computed(question, library)
    if isinstance(second, float | list) and np.isnan(second).any():
        raise UnansweredError("The library underflowed")
    return second


def _are_alike(first: Computed, second: Computed) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_are_alike, first, second))
    if isinstance(first, float) and isinstance(second, int | float):
        return math.isclose(first, second, rel_tol=_TIE)
    return first == second


def _only_rounding_differs(question: Parsed, ours: Answerer, library: Answerer) -> bool:
    """Subtracting near equals magnifies the last digits, in which two right answers may differ."""
    if not isinstance(question, Calculation | Applied):
        return False

    def is_alike(call: Call | Separation) -> bool:
        if isinstance(call, Call) and call.function == "probability":
            logarithms = ours.log_probability(call), library.log_probability(call)
            return math.isclose(*logarithms, rel_tol=0, abs_tol=_TIE)
        return _are_alike(ours.answer(call), library.answer(call))

    return all(map(is_alike, calls_in(question)))


def _has_rivals(call: Call) -> bool:
    return call.function == "backdoor" or (call.function == "best" and len(call.targets) > 1)


def _is_right(call: Call, side: Answerer, names: Sequence[str]) -> bool:
    """A print that names what the model lacks is just wrong."""
    try:
        return _is_best(call, side, names) if call.function == "best" else side.is_also_right(call, names)
    except BayesworkError:
        return False


def _computed(question: Parsed, side: Answerer) -> Computed:
    match question:
        case Call("best", [_]):
            return _winner(side.answer(replace(question, function="distribution")))
        case Call("decide", [_]) if side.can_answer("utility"):
            options = pd.Index(side.choices(question), dtype=object)
            worth = [side.answer(question.with_states("utility", [option])) for option in options]
            return _winner(pd.Series(worth, options))
    return as_computed(side.evaluate(question))


def _winner(scores: pd.Series) -> str:
    """The label of the highest score. A tie names them all, so that no text is marked right by chance."""
    if scores.isna().any():
        raise UnansweredError("Some of the scores have no value")
    top = scores.max()
    return " or ".join(sorted(answer_text(label) for label in scores.index[(top - scores) <= abs(top) * _TIE]))


def _is_best(call: Call, side: Answerer, states: Sequence[str]) -> bool:
    """Whether these states of the call's variables are together as probable as any."""
    if len(states) != len(call.targets):
        return False
    best = side.log_probability(call.with_states("probability", side.answer(call)))
    return side.log_probability(call.with_states("probability", states)) >= best - _TIE


class Sides(NamedTuple):
    """Our answers are those of the tutor's `answerer`."""

    tutor: Tutor
    library: Answerer


def sides_of(source: "Subject") -> Sides:
    if source.is_network:
        return _for_network(source)
    if source.keys.keys() - {"weights", "names", "categorical"} == {"data"}:
        from bayeswork.check.reference.network_claims import CountOpinion
        from bayeswork.kinds.row_counts import DataAnswerer

        return Sides(Tutor(DataAnswerer(source)), CountOpinion(source))
    return _for_classifier(source)


def _for_network(source: "Subject") -> Sides:
    network = source.built
    if isinstance(network, bw.Network):
        from bayeswork.check.network_claims import NetworkClaims, NetworkClaimsTutor
        from bayeswork.check.reference.network_claims import PgmpyClaims

        return Sides(NetworkClaimsTutor(NetworkClaims(source)), PgmpyClaims(source))
    if isinstance(network, bw.GaussianNetwork):
        from bayeswork.check.reference.gaussian import GaussianOpinion

        return Sides(tutor_of(network), GaussianOpinion(network))
    from bayeswork.check.reference.temporal import TemporalOpinion

    return Sides(tutor_of(network), TemporalOpinion(network, source.document))


def _for_classifier(source: "Subject") -> Sides:
    from bayeswork.check.reference.naive_bayes import AuthorOpinion, NaiveBayesOpinion, TextOpinion
    from bayeswork.naive_bayes.questions import (
        AuthorAnswerer,
        AuthorTutor,
        ClassifierAnswerer,
        ClassifierTutor,
        TextAnswerer,
        TextTutor,
    )

    if source.kind == "classifier":
        return Sides(ClassifierTutor(ClassifierAnswerer(source)), NaiveBayesOpinion(source))
    if source.kind == "authorship":
        return Sides(AuthorTutor(AuthorAnswerer(source)), AuthorOpinion(source))
    return Sides(TextTutor(TextAnswerer(source)), TextOpinion(source))


class Subject:
    """One model, built when it is first needed. `keys` are as the file has them, with paths from `folder`."""

    def __init__(self, keys: dict[str, Any], folder: Path):
        self.keys, self.folder = keys, folder
        self.kind = kind_of(keys)
        self.is_network = self.kind in ("network", "learnt network", "graph")

    def answer(self, text: str) -> Values:
        """Our value and the library's."""
        with np.errstate(all="ignore"):  # an unsmoothed count of 0 has no logarithm
            return answered_twice(self.ours.read(text), self.ours, self._sides.library)

    def workings(self, text: str) -> list["Working"]:
        """The worked solution of each part of the question that has one."""
        with np.errstate(all="ignore"):
            workings = map(self._sides.tutor.work, dict.fromkeys(calls_in(self.ours.read(text))))
            return [working for working in workings if working.steps]

    def slips(self, text: str) -> Iterator[Slip]:
        """The values that the usual mistakes would give, each with its name."""
        return candidate_slips(self, self.ours.read(text))

    @cached_property
    def slipped(self) -> list[tuple[str, "Subject"]]:
        """The model as each slip in its settings would make it. Kept, so that it is fitted once for all claims."""
        return [(name, Subject(self.keys | keys, self.folder)) for name, keys in other_settings(self)]

    @property
    def ours(self) -> Answerer:
        return self._sides.tutor.answerer

    @cached_property
    def _sides(self) -> Sides:
        return sides_of(self)

    @cached_property
    def typed(self) -> ModelKeys:
        return checked(self.keys, ModelKeys, "a model")

    @cached_property
    def derivation(self) -> Derivation:
        return read_derivation(self.typed.working)

    @cached_property
    def documents(self) -> list[tuple[str, str]]:
        return pairs(self.typed.documents, 'documents must list a class and a text, as in [["neg", "just boring"]]')

    @cached_property
    def data(self) -> pd.DataFrame:
        from bayeswork.tables.reader import read_sheet

        if "data" not in self.keys:
            raise ModelError('The model needs data, as in data = "cases.csv"')
        sheet = read_sheet(self.folder / self.typed.data, names=self.typed.names)
        nodes = self.start.nodes if self.kind == "network" else ()
        return sheet.table(self.typed.categorical, nodes=nodes).reset_index(drop=True)

    @cached_property
    def columns(self) -> Labels:
        return Names(self.data.columns, f"a column of {self.typed.data}")

    def column(self, name: Name) -> pd.Series:
        return self.data[self.columns.match(name)]

    @cached_property
    def target(self) -> Name:
        """A classifier's class, as the data spells it."""
        return self.columns.match(self.typed.target)

    @cached_property
    def weights(self) -> np.ndarray:
        """How many cases each row of the data stands for."""
        name = self.typed.weights
        column = None if name is None else self.column(name)
        weights = row_weights(self.data, column, f"The column {name} of {self.typed.data}")
        return np.ones(len(self.data)) if weights is None else weights

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The data without its column of weights."""
        name = self.typed.weights
        return self.data if name is None else self.data.drop(columns=self.columns.match(name))

    def _options(self, *names: str) -> dict[str, Any]:
        """Those of the named keys that the file gives, as keyword arguments."""
        options = {name: self.keys[name] for name in names if name in self.keys}
        if "smoothing" in options:
            options["smoothing"] = read_smoothing(options["smoothing"])
        if "weights" in options:
            options["weights"] = self.weights
        return options

    @cached_property
    def built(self) -> Any:
        """A network of any kind, or a fitted NaiveBayes, Authorship or TextClassifier."""
        check_kind(self.keys)
        keys = self.typed
        if self.is_network:
            return self.original if keys.order is None else self.original.reorder(keys.order)
        if self.kind == "classifier":
            classifier = bw.NaiveBayes(**self._options("smoothing", "smooth_prior", "ddof", "categorical"))
            classifier.fit(self.data.drop(columns=self.target), self.data[self.target])
            return classifier.with_gaussians(keys.gaussians) if keys.gaussians else classifier
        if self.kind == "authorship":
            known = self.texts_by(keys.candidates)
            classifier = bw.Authorship(**self._options("words", "smoothing"))
            return classifier.fit(known, known[self.columns.match(keys.authors)])
        classifier = bw.TextClassifier(**self._options("kind", "smoothing"))
        return classifier.fit([text for _, text in self.documents], [label for label, _ in self.documents])

    @cached_property
    def with_utilities(self) -> "bw.Network":
        """The network with a Utility node for each variable of the `utility` key."""
        utilities = self.typed.utility
        if not all(by_state and isinstance(by_state, dict) for by_state in utilities.values()):
            raise ModelError("The model needs utilities, as in utility.Outcome = { win = 10, lose = -5 }")
        nodes = [bw.Utility(f"Utility of {name}", by_state, [name]) for name, by_state in utilities.items()]
        return self.built.replace(*nodes) if nodes else self.built

    @cached_property
    def document(self) -> dict[str, Any]:
        """The TOML keys of a network that is typed here or in a TOML file, and none for any other."""
        network = self.typed.network
        if isinstance(network, dict):
            return network
        if "network" not in self.keys:
            return {key: self.keys[key] for key in ("nodes", "joint") if key in self.keys}
        from bayeswork.network.formats.files import is_toml

        return read_toml(self.folder / network) if is_toml(network) else {}

    @cached_property
    def start(self) -> Any:
        """The network as it is typed, before any EM steps."""
        if "network" in self.keys and isinstance(self.typed.network, str):
            network = bw.load(self.folder / self.typed.network)
        else:
            network = from_document(self.document)
        if not isinstance(network, bw.Network) and (extra := self.keys.keys() - {"network"}):
            raise ModelError(f"A {type(network).__name__} takes no {min(extra)}")
        return network

    @cached_property
    def original(self) -> Any:
        """The network before it is rebuilt in any `order`."""
        if self.kind == "network":
            check_count(self.typed.steps, "steps", least=0)
            if not self.typed.steps:
                return self.start
            return bw.learn(self.cases, self.start, smoothing=0, **self._options("steps", "weights"))
        edges = pairs(self.typed.edges, 'edges must list pairs of names, as in [["Rain", "Traffic"]]')
        if self.kind == "learnt network":
            if self.cases.isna().any(axis=None):
                raise ModelError("Claims on a learnt network need data with no blanks, or a network and its EM steps")
            return bw.learn(self.cases, edges, **self._options("smoothing", "categorical", "weights"))
        parents: dict[str, list[str]] = {name: [] for edge in edges for name in edge}
        for parent, child in edges:
            parents[child].append(parent)
        return bw.Network(bw.Node(name, parents=own) for name, own in parents.items())

    @property
    def picture(self) -> Any:
        """The network to draw, or None. For naive Bayes it is the class, with an edge to each feature."""
        if self.kind != "classifier":
            return self.built if self.is_network else None
        target = self.target
        return bw.Network(bw.Node(name, parents=[] if name == target else [target]) for name in self.data.columns)

    def texts_by(self, labels: list[Any]) -> pd.DataFrame:
        """The rows whose `authors` cell is one of the labels."""
        if not labels:
            raise ModelError('List the possible authors, as in candidates = ["Hamilton", "Madison"]')
        authors = self.column(self.typed.authors)
        known = Labels(authors.dropna().unique(), f"in the column {authors.name}")
        return self.data[authors.isin([known.match(label) for label in labels])]
