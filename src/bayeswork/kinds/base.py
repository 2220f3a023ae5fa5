"""The base class of every kind of network: asking, saving and pickling through its `Kind`, and BIC."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeswork.core.codes import Given, is_missing
from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Name, Names
from bayeswork.kinds.evaluator import Answer, Evaluator
from bayeswork.kinds.registry import NETWORK_KINDS, find_kind
from bayeswork.render.picture import Picture
from bayeswork.tables.columns import select_columns, validate_weights
from bayeswork.tables.partitions import Frame, as_dataframe, map_rows

_MAX_SHOWN_VARIABLES = 80  # a notebook draws this many unasked; more would be slow to lay out, and too small to read


class BaseNetwork(ABC):
    """A network of any kind.

    A subclass names its kind in the registry, and sets `_names` to its variables and `_context` to the first argument
    of its kind's `Questions`. For `bic` it has `n_parameters` and `log_likelihood`.
    """

    _kind_name: ClassVar[str]
    _names: tuple[Name, ...]
    _context: Any
    if TYPE_CHECKING:  # each kind defines these, with arguments of its own

        @property
        def n_parameters(self) -> int: ...

        log_likelihood: Callable[..., Any]

    @property
    def variables(self) -> list[Name]:
        """The names of the variables, decisions included, in the order given."""
        return list(self._names)

    @property
    @abstractmethod
    def nodes(self) -> Sequence[Any]:
        """The nodes, in the order given."""

    @abstractmethod
    def parents(self, variable: Name) -> list[Name]:
        """Return a node's parents, in the order given."""

    @abstractmethod
    def draw(
        self,
        given: Given = None,
        *,
        show: str = "beliefs",
        target: Name | None = None,
        title: str | None = None,
        around: Name | Iterable[Name] | None = None,
    ) -> Picture:
        """Draw the network with its posterior given the evidence, its parameters, or its graph alone."""

    def children(self, variable: Name) -> list[Name]:
        """Return the nodes that have a variable among their `parents`.

        Parameters
        ----------
        variable : name
            In a temporal network, `Previous(name)` gives its children in the next slice.

        Returns
        -------
        list of names, in the network's order

        Raises
        ------
        UnknownNameError
            If there is no such variable.
        """
        names, children = self._children
        return list(children[names.match(variable)])

    @cached_property
    def _children(self) -> tuple[Names, dict[Name, list[Name]]]:
        unrepeated = [node.name for node in self.nodes if not node.repeats]  # the variables lack the utilities
        children: dict[Name, list[Name]] = {name: [] for name in [*self._names, *unrepeated]}
        for child in list(children):
            for parent in self.parents(child):
                children.setdefault(parent, []).append(child)
        return Names(children, "a variable"), children

    def ask(self, question: str) -> Answer:
        """Answer a question written as a textbook writes it.

        Parameters
        ----------
        question : str
            Such as "P(Rain=yes | Late=yes)", "1 - P(Rain=yes or Late=yes)" or "A _|_ B | C". It is parsed, and never
            run as code. docs/questions.md lists every form.

        Returns
        -------
        float, int, bool, state, tuple, list or pandas.Series
            A number, a truth value, the most probable state or states, a list of variables, or a distribution.

        Raises
        ------
        BayesworkError
            If the question cannot be parsed, names an unknown variable or state, or has impossible evidence.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("traffic").network
        >>> round(net.ask("P(Late=yes | Rain) - P(Late=yes | not Rain)"), 3)
        0.14
        >>> net.ask("Rain _|_ Late | Traffic")
        True
        """
        return self._evaluator.ask(question)

    def bic(self, data: Frame, *args: object, weights: Name | ArrayLike | None = None, **options: object) -> float:
        """Return the Bayesian information criterion: the log-likelihood, less ln(N)/2 for each of `n_parameters`.

        Of two networks over the same observed variables and states, the one with the higher score is preferred.

        Parameters
        ----------
        data : DataFrame
            N is the number of its cases, or of a temporal network's steps, in which any variable has a value.
        weights : name or array, optional
            The number of cases that each row stands for, as for `learn`. A series takes none.
        *args, **options
            As for this network's `log_likelihood`.

        Returns
        -------
        float

        Raises
        ------
        BayesworkError
            If there are no cases, and as for `log_likelihood`.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> coin = bw.Network([bw.Node("Coin", ["heads", "tails"], 0.5)])
        >>> round(coin.bic(pd.DataFrame({"Coin": ["heads", "tails"] * 2})), 3)  # 4 ln(1/2) - ln(4)/2
        -3.466
        """
        data = as_dataframe(data)
        if isinstance(weights, str | Integral):
            column = Names(data.columns, "a column").match(weights)
            data, weights = data.drop(columns=column), data[column]
        elif isinstance(weights, pd.Series) and not weights.index.equals(data.index):
            raise BayesworkError("The weights have another index than the rows: align them, or give weights.to_numpy()")
        terms = np.asarray(self.log_likelihood(data, *args, **options))
        if (counts := validate_weights(data, weights)) is None:
            log_likelihood, n_cases = terms.sum(), self._count_cases(data, *args, **options)
        elif terms.shape == counts.shape:
            log_likelihood = terms[counts > 0] @ counts[counts > 0]
            n_cases = counts @ self._mark_cases(data, **options)
        else:
            raise BayesworkError("The steps of a series are not separate cases, so they take no weights")
        if not n_cases:
            raise BayesworkError("BIC needs at least one case, but the data set has none")
        return float(log_likelihood - self.n_parameters * math.log(n_cases) / 2)

    def _count_cases(self, data: Any, *args: Any, **options: Any) -> float:
        """Return the N of BIC, given the arguments of `log_likelihood`."""
        return self._mark_cases(data, **options).sum()

    def _mark_cases(self, data: Any, ignore: Any = None, **options: Any) -> np.ndarray:
        """Return a mask of the rows in which any variable has a value. The others say nothing about the network."""
        variables, ignored = Names(self._names, "a variable"), select_columns(ignore, data.columns)
        columns = [column for column in data.columns if column not in ignored and variables.find(column) is not None]

        def mark(part: pd.DataFrame) -> pd.Series:
            is_empty = np.ones(len(part), bool)
            for column in columns:
                is_empty[is_empty] = list(map(is_missing, part[column][is_empty]))
            return pd.Series(~is_empty, part.index)

        return np.asarray(map_rows(mark, data))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the network to a file, atomically.

        Parameters
        ----------
        path : path
            Its suffix names the format. Every kind of network can be saved, whole, as .toml, and a discrete one also
            as .bif, .net or .xdsl. Add .gz for gzip.

        Raises
        ------
        FormatError
            If the format cannot hold the network.
        """
        write = find_kind(self._kind_name).write
        assert write is not None, "every kind of network needs a writer"
        write(self, path)

    def _repr_svg_(self) -> str | None:
        """Return the picture for a notebook, or None to leave it with the `repr`."""
        if len(self._names) > _MAX_SHOWN_VARIABLES:
            return None
        for view in ("beliefs", "graph"):
            with suppress(BayesworkError):  # posteriors may need too much memory, or decisions have no order
                return self.draw(show=view, title=self._describe_fit() or None).to_svg()
        return None

    def _describe_fit(self) -> str:
        """Return what a reader should be told about a learnt network, which its picture must not hide."""
        return ""

    @cached_property
    def _evaluator(self) -> Evaluator[Any]:
        return Evaluator(find_kind(self._kind_name).questions, self._context)

    def __getstate__(self) -> dict[str, Any]:
        # The evaluator holds functions and a cache, and is rebuilt on demand.
        return {name: value for name, value in vars(self).items() if name != "_evaluator"}

    if not TYPE_CHECKING:  # a type checker should still report a missing attribute

        def __getattr__(self, name: str) -> Any:
            return _refuse_attribute(self, name)


def get_evaluator(network: BaseNetwork) -> Evaluator[Any]:
    return network._evaluator


def get_kind_name(network: BaseNetwork) -> str:
    return network._kind_name


def _refuse_attribute(network: BaseNetwork, name: str) -> Any:
    """Refuse a missing attribute by naming the kinds that have it: a property at once, and a method when called."""
    classes = [] if name.startswith("_") else [find_kind(kind).model_class for kind in NETWORK_KINDS]
    owners = [owner for owner in classes if hasattr(owner, name)]
    if not owners:
        raise AttributeError(f"{type(network).__name__!r} object has no attribute {name!r}", name=name, obj=network)

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        this_class = find_kind(network._kind_name).model_class
        others = " or a ".join(owner.__name__ for owner in owners)
        raise ModelError(f"A {this_class.__name__} has no `{name}`, which needs a {others}")

    return refuse if callable(getattr(owners[0], name)) else refuse()
