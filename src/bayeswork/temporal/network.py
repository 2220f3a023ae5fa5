"""The network over time that users hold."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import pandas as pd

from bayeswork.core.codes import Given
from bayeswork.core.errors import BayesworkError, FormatError, check_count
from bayeswork.core.labels import Name, State, format_list
from bayeswork.inference.em import MAX_ITER, TOLERANCE, StoppingRule
from bayeswork.inference.sampling import Seed, make_rng
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import Kind
from bayeswork.kinds.specification import Specification
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT, Engine
from bayeswork.network.formats.files import is_toml, write_lines
from bayeswork.network.network import Network, Variables
from bayeswork.network.nodes import Node
from bayeswork.network.sampling import check_samples
from bayeswork.render.picture import Picture
from bayeswork.render.working import Working
from bayeswork.smoothing import Smoothing
from bayeswork.tables.columns import Unknown
from bayeswork.tables.partitions import Frame
from bayeswork.temporal import inference, stationary
from bayeswork.temporal.explain import explain_series
from bayeswork.temporal.forward_backward import ForwardBackward
from bayeswork.temporal.inference import fit_series
from bayeswork.temporal.questions import QUESTIONS, Unroller, count_steps_named
from bayeswork.temporal.series import ColumnNames, SeriesTable
from bayeswork.temporal.slices import Slices, format_temporal, read_temporal


class TemporalNetwork(BaseNetwork):
    """A network that repeats at every step, such as a Markov chain or a hidden Markov model. It never changes.

    A series is a table with a row for each step, in order of time. A blank is unobserved.

    Parameters
    ----------
    nodes : list of Node
        The variables of one step. A parent is in the same step, or is `Previous(name)`.
    start : list of Node
        The first step's table for each node that looks back. Its states may be left out.
    first : int
        The first step's number in questions such as "P(Rain[2]=yes)".
    memory_limit : float
        The most bytes that one answer may need.

    Attributes
    ----------
    objective : list of float
        After `fit`, the log-likelihood plus the smoothing's log prior after each step of EM.
    converged : bool
        False if `fit` stopped before EM had converged.

    Raises
    ------
    ModelError
        For whatever `Network` refuses, or a node that looks back and has no table in `start`.

    Examples
    --------
    >>> import bayeswork as bw
    >>> rain = bw.Node("Rain", ["yes", "no"], {"yes": 0.7, "no": 0.3}, parents=[bw.Previous("Rain")])
    >>> umbrella = bw.Node("Umbrella", ["yes", "no"], {"yes": 0.9, "no": 0.2}, parents=["Rain"])
    >>> weather = bw.TemporalNetwork([rain, umbrella], start=[bw.Node("Rain", table=0.5)])
    >>> round(weather.ask("P(Rain[2]=yes | Umbrella[1]=yes, Umbrella[2]=yes)"), 3)
    0.883
    """

    _kind_name = "temporal"

    def __init__(
        self,
        nodes: Iterable[Node],
        start: Iterable[Node] = (),
        first: int = 1,
        *,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
    ):
        self._slices = Slices(nodes, start, first)
        self._model = self._slices.initial
        # A step beside the one before is an ordinary network, which has the tables and checks the limit.
        self._step = Network(self._slices.two_slice.nodes, memory_limit=memory_limit)
        self._names, self._context = self._model.names, Unroller(self._slices, memory_limit)
        self.objective: list[float] = []
        self.converged = True

    def __repr__(self) -> str:
        text = f"<TemporalNetwork of {format_list(self.variables)}"
        return f"{text}>" if self.converged else f"{text} (EM has not converged)>"

    @property
    def memory_limit(self) -> float:
        """The most bytes that one answer may need. It can be set.

        Examples
        --------
        >>> import bayeswork as bw
        >>> coin = bw.TemporalNetwork([bw.Node("Coin", ["heads", "tails"], 0.5)])
        >>> coin.memory_limit = 8e9
        """
        return self._step.memory_limit

    @memory_limit.setter
    def memory_limit(self, limit: float) -> None:
        self._step.memory_limit = limit
        self._context = Unroller(self._slices, limit)
        vars(self).pop("_evaluator", None)

    @property
    def nodes(self) -> list[Node]:
        """The nodes of a step, in the order given.

        Examples
        --------
        >>> import bayeswork as bw
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> chain.nodes[0].parents
        ('Sky[t-1]',)
        """
        return list(self._slices.nodes)

    @property
    def start(self) -> list[Node]:
        """The nodes that take the place of their namesakes at the first step.

        Examples
        --------
        >>> import bayeswork as bw
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> chain.start[0].table
        0.8
        """
        return list(self._slices.start)

    @property
    def first(self) -> int:
        """The first step's number in questions.

        Examples
        --------
        >>> import bayeswork as bw
        >>> coin = bw.TemporalNetwork([bw.Node("Coin", ["heads", "tails"], 0.5)])
        >>> coin.first
        1
        """
        return self._slices.first

    def states(self, variable: Name) -> list[State]:
        """A variable's states.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list, in the order given

        Examples
        --------
        >>> import bayeswork as bw
        >>> coin = bw.TemporalNetwork([bw.Node("Coin", ["heads", "tails"], 0.5)])
        >>> coin.states("Coin")
        ['heads', 'tails']
        """
        return self._step.states(self._model.variables.match(variable))

    def parents(self, variable: Name) -> list[Name]:
        """A variable's parents at any step but the first.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list, in the order given

        Examples
        --------
        >>> import bayeswork as bw
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> chain.parents("Sky")
        ['Sky[t-1]']
        """
        return self._step.parents(self._model.variables.match(variable))

    def table(self, variable: Name, start: bool = False) -> pd.DataFrame:
        """A copy of a variable's table.

        Parameters
        ----------
        variable : name
        start : bool
            Give the table of the first step.

        Returns
        -------
        DataFrame
            A row for each combination of the parents' states, and a column for each state.

        Examples
        --------
        >>> import bayeswork as bw
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> chain.table("Sky")
        Sky       sun  rain
        Sky[t-1]
        sun       0.6   0.4
        rain      0.1   0.9
        """
        return (Network(self._model.nodes) if start else self._step).table(self._model.variables.match(variable))

    def filter(
        self,
        series: Frame,
        target: Variables,
        by: ColumnNames = None,
        *,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> pd.DataFrame:
        """The target's distribution at each step, given the rows up to that step.

        Parameters
        ----------
        series : DataFrame
            A pandas, Polars or Arrow table with a row for each step, in order of time. A blank is unobserved.
            Every column that names a variable is read, the target's too.
        target : name or list of names
            Several give their joint distribution.
        by : name or list of names, optional
            The column that tells sequences apart. Their rows may be interleaved.
        unknown : {"error", "blank"}
            Whether a value that is no state is refused, or counts as unobserved.
        ignore : name or list of names, optional
            Columns not to read.

        Returns
        -------
        DataFrame
            A column for each state, on the series' index.

        Raises
        ------
        ImpossibleEvidenceError
            Naming the first row that the rows before it rule out.
        TooLargeError
            If the hidden variables that cross between steps have too many states together for `memory_limit`.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> series = pd.DataFrame({"Sky": ["sun", None, "rain"]})
        >>> chain.filter(series, "Sky")["sun"].round(3).tolist()
        [1.0, 0.6, 0.0]
        """
        table, targets = SeriesTable(self._model, series, by, unknown, ignore), self._model.targets(target)
        found = inference.compute_posteriors(
            self._slices, table.sequences, targets, ForwardBackward.filter, self.memory_limit
        )
        return table.to_frame(targets, found)

    def smooth(
        self,
        series: Frame,
        target: Variables,
        by: ColumnNames = None,
        *,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> pd.DataFrame:
        """The target's distribution at each step, given its whole sequence.

        Parameters
        ----------
        series, target, by, unknown, ignore
            As for `filter`.

        Returns
        -------
        DataFrame
            A column for each state, on the series' index.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> series = pd.DataFrame({"Sky": ["sun", None, "rain"]})
        >>> chain.smooth(series, "Sky")["sun"].round(3).tolist()
        [1.0, 0.4, 0.0]
        """
        table, targets = SeriesTable(self._model, series, by, unknown, ignore), self._model.targets(target)
        found = inference.compute_posteriors(
            self._slices, table.sequences, targets, ForwardBackward.smooth, self.memory_limit
        )
        return table.to_frame(targets, found)

    def most_likely(
        self, series: Frame, by: ColumnNames = None, *, unknown: Unknown = "error", ignore: ColumnNames = None
    ) -> pd.DataFrame:
        """The series with the most probable path filled in: all hidden variables and blanks at their best together.

        Parameters
        ----------
        series, by, unknown, ignore
            As for `filter`.

        Returns
        -------
        DataFrame
            The series' own columns, and then one for each variable that had none.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> series = pd.DataFrame({"Sky": ["sun", None, "rain"]})
        >>> chain.most_likely(series)["Sky"].tolist()
        ['sun', 'rain', 'rain']
        """
        table = SeriesTable(self._model, series, by, unknown, ignore)
        return table.fill_missing(inference.decode_viterbi(self._slices, table.sequences, self.memory_limit))

    def forecast(
        self,
        series: Frame,
        target: Variables,
        steps: int,
        by: ColumnNames = None,
        *,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> pd.DataFrame:
        """The target's distribution at each of the steps after the series.

        Parameters
        ----------
        series, target, by, unknown, ignore
            As for `filter`. With no rows, the forecast begins at the first step.
        steps : int
            How far ahead.

        Returns
        -------
        DataFrame
            A column for each state. The index, "ahead", counts from 1; with `by`, it does so for each sequence.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> series = pd.DataFrame({"Sky": ["sun", None, "rain"]})
        >>> chain.forecast(series, "Sky", 2)["sun"].round(3).tolist()
        [0.1, 0.15]
        """
        check_count(steps, "steps")
        table, targets = SeriesTable(self._model, series, by, unknown, ignore), self._model.targets(target)
        found = inference.forecast(self._slices, table.sequences, targets, steps, self.memory_limit)
        return pd.DataFrame(found, table.make_forecast_index(steps), self._model.index(targets))

    def stationary(self, target: Variables) -> pd.Series:
        """The target's distribution in the long run: for a chain that cycles, the share of the time in each state.

        Parameters
        ----------
        target : name or list of names

        Returns
        -------
        Series

        Raises
        ------
        ModelError
            If there is no single such distribution, because the long run depends on where the chain starts.

        Examples
        --------
        >>> import bayeswork as bw
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> chain.stationary("Sky").round(3).tolist()
        [0.2, 0.8]
        """
        targets = self._model.targets(target)
        balance = stationary.solve_stationary(self._slices, targets, self.memory_limit)
        return self._model.distribution(targets, balance.distribution)

    def log_likelihood(
        self, series: Frame, by: ColumnNames = None, *, unknown: Unknown = "error", ignore: ColumnNames = None
    ) -> float:
        """The natural logarithm of the probability of the whole series.

        Parameters
        ----------
        series, by, unknown, ignore
            As for `filter`.

        Returns
        -------
        float
            With `by`, the sum over the sequences.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> series = pd.DataFrame({"Sky": ["sun", None, "rain"]})
        >>> round(chain.log_likelihood(series), 3)
        -0.734
        """
        sequences = SeriesTable(self._model, series, by, unknown, ignore).sequences
        return inference.log_likelihood(self._slices, sequences, self.memory_limit)

    def fit(
        self,
        series: Frame,
        by: ColumnNames = None,
        smoothing: Smoothing = 1.0,
        *,
        steps: int | None = None,
        max_iter: int = MAX_ITER,
        tolerance: float = TOLERANCE,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> "TemporalNetwork":
        """A new network, with one table for all steps: counted, or found by EM from this one's tables onwards.

        A typed 0 is logic, and stays. So does the table of a variable on which the series has no bearing.

        Parameters
        ----------
        series, by, unknown, ignore
            As for `filter`.
        smoothing : float, MEstimate or BDeu
            What is added to the counts, as for `learn`.
        steps : int, optional
            Take exactly so many plain steps of EM (Baum-Welch), as a textbook does.
        max_iter : int
            The most steps that EM may take to converge.
        tolerance : float
            EM has converged when two steps gain less than this much log-likelihood a row.

        Returns
        -------
        TemporalNetwork

        Raises
        ------
        ImpossibleEvidenceError
            If this network's tables rule out a row.
        ModelError
            If they do not tell a hidden variable's states apart.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> days = pd.DataFrame({"Sky": ["sun", "sun", "sun", "sun", "rain"]})
        >>> chain.fit(days, smoothing=0).table("Sky").loc["sun"].round(2).tolist()
        [0.75, 0.25]
        """
        sequences, stopping = (
            SeriesTable(self._model, series, by, unknown, ignore).sequences,
            StoppingRule(max_iter, tolerance),
        )
        found = fit_series(self._slices, sequences, smoothing, steps, stopping, self.memory_limit)
        fitted = TemporalNetwork(found.nodes, found.start, self.first, memory_limit=self.memory_limit)
        fitted.objective, fitted.converged = found.estimate.objective, found.estimate.converged
        return fitted

    def sample(self, steps: int, seed: Seed = None) -> pd.DataFrame:
        """One course that the network may take.

        Parameters
        ----------
        steps : int
            How long.
        seed : int or Generator, optional
            Makes it repeatable.

        Returns
        -------
        DataFrame
            A series, with a categorical column for each variable.

        Examples
        --------
        >>> import bayeswork as bw
        >>> coin = bw.TemporalNetwork([bw.Node("Coin", ["heads", "tails"], 0.5)])
        >>> coin.sample(10, seed=0).shape
        (10, 1)
        """
        model = self._model
        check_samples(Engine(model, self.memory_limit), steps, 0)
        course = stationary.sample_sequence(self._slices, max(1, steps), make_rng(seed))
        columns = {
            model.names[variable]: pd.Categorical.from_codes(codes[:steps], model.index([variable]).rename(None))
            for variable, codes in course.items()
        }
        return pd.DataFrame(columns)

    def unroll(self, steps: int) -> Network:
        """The first steps as an ordinary network, with names such as "Rain[1]".

        Parameters
        ----------
        steps : int
            How many.

        Returns
        -------
        Network

        Raises
        ------
        TooLargeError
            Past 50,000 nodes.

        Examples
        --------
        >>> import bayeswork as bw
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> chain.unroll(3).edges
        [('Sky[1]', 'Sky[2]'), ('Sky[2]', 'Sky[3]')]
        """
        return Network(self._slices.unroll(steps), memory_limit=self.memory_limit, slice_size=self._slices.n)

    def explain(
        self,
        series: "Frame | str",
        target: Variables | None = None,
        method: str | None = None,
        exact: bool = False,
        *,
        brief: bool = False,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> "Working":
        """The tables of `filter`, `smooth` or `most_likely` as a textbook prints them, or the working of `ask`.

        Parameters
        ----------
        series : DataFrame or str
            One sequence, as for `filter`; or a whole question.
        target : name or list of names, optional
            By default, the variables that the next step looks back at.
        method : str, optional
            "forward", which is the default for a series, "forward-backward" or "viterbi". A question also takes the
            methods of `Network.explain`.
        exact : bool
            Work in fractions.
        brief : bool
            Write out the lines of two steps only.
        unknown, ignore
            As for `filter`.

        Returns
        -------
        Working
            Its `result` is what `filter`, `smooth`, `most_likely` or `ask` gives.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> series = pd.DataFrame({"Sky": ["sun", None, "rain"]})
        >>> chain.explain(series, "Sky", "forward-backward", exact=True).result.loc[1, "sun"]
        Fraction(2, 5)
        """

        if isinstance(series, str):
            if target is not None:
                raise BayesworkError("A question names its own target; give the method as method=...")
            options: dict[str, Any] = {} if method is None else {"method": method}
            working = self._evaluator.explain(series, exact=exact, brief=brief, **options)
        else:
            targets = (
                self._slices.interface if target is None and self._slices.interface else self._model.targets(target)
            )
            table = SeriesTable(self._model, series, None, unknown, ignore)
            working = explain_series(self._slices, table, targets, method or "forward", exact, brief, self.memory_limit)
        working.picture = working.picture or self.draw(show="graph")
        return working

    def draw(
        self, given: Given = None, show: str = "beliefs", target: Name | None = None, title: str | None = None
    ) -> "Picture":
        """A picture of two steps side by side, left to right, or of as many as the findings reach.

        Parameters
        ----------
        given : dict, optional
            Findings, by names such as "Umbrella[1]".
        show : {"beliefs", "tables", "graph"}
            A bar for each state, each variable's table, or names alone.
        target : name, optional
            A variable to stand out, such as "Rain[2]".
        title : str, optional
            A heading.

        Returns
        -------
        Picture

        Examples
        --------
        >>> import bayeswork as bw
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> chain.draw(show="tables").save("chain.svg")
        """
        names = list(given.keys()) if hasattr(given, "keys") and given is not None else []
        steps = max(2, count_steps_named(self._slices, names if target is None else [*names, target]))
        return self.unroll(steps).draw(given, show, target, title)


def _read_toml(spec: Specification) -> TemporalNetwork:
    return TemporalNetwork(*read_temporal(spec.keys))


def _write_toml(network: TemporalNetwork, path: str | PathLike[str]) -> None:
    if not is_toml(path):
        raise FormatError("only .toml holds a network over time; its unroll(steps) can be saved in any format", path)
    write_lines(format_temporal(network._slices), path)


KIND = Kind(
    name="temporal",
    model_class=TemporalNetwork,
    read=_read_toml,
    write=_write_toml,
    questions=QUESTIONS,
    reference="bayeswork.check.reference.temporal:make_reference",
)
