"""`TemporalNetwork`, the public class for dynamic Bayesian networks, and its entry in the registry of kinds."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, Literal

import pandas as pd

from bayeswork.core.codes import Given
from bayeswork.core.errors import BayesworkError, FormatError, ModelError, check_count
from bayeswork.core.labels import Labels, Name, State, format_list
from bayeswork.gaussian.model import MixedNode, list_parent_names
from bayeswork.inference.em import MAX_ITER, TOLERANCE, StoppingRule
from bayeswork.inference.sampling import Seed, make_rng
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import Kind
from bayeswork.kinds.specification import Specification
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT, Engine
from bayeswork.network.formats.files import is_toml, write_lines
from bayeswork.network.network import Network, Variables
from bayeswork.network.pictures import Around
from bayeswork.network.sampling import check_samples
from bayeswork.render.picture import Picture
from bayeswork.render.working import Working
from bayeswork.smoothing import CPTSmoothing, PseudoCounts
from bayeswork.tables.columns import Unknown
from bayeswork.tables.partitions import Frame
from bayeswork.temporal import inference
from bayeswork.temporal.explain import explain_series
from bayeswork.temporal.fitting import SeriesFitter
from bayeswork.temporal.questions import QUESTIONS, Unroller, count_steps_named, unroll
from bayeswork.temporal.sampling import ParticleFilter, sample_numbers, sample_sequence
from bayeswork.temporal.series import ColumnNames, EncodedSeries, SeriesOptions
from bayeswork.temporal.slices import Slices, format_temporal, read_temporal
from bayeswork.temporal.stationary import solve_stationary, to_markov_chain
from bayeswork.temporal.times import Every

_FILTERS = Labels(["exact", "particle"], "a method of filtering")
_DEFAULT_PARTICLES = 10_000  # the error falls as the square root of this, and the time grows with it


class TemporalNetwork(BaseNetwork):
    """An immutable dynamic Bayesian network: a Markov chain, a hidden Markov model or a state-space model.

    The same nodes repeat in every time slice, or step. In a hidden Markov model, the node with a `Previous` parent
    holds the transition probabilities, its children hold the emission probabilities, and `start` holds the initial
    distribution. A series is a data set with a row for each step, in order of time.

    Parameters
    ----------
    nodes : list of Node or GaussianNode
        The variables of one slice. A parent is in the same slice, or is `Previous(name)`.
    start : list of Node or GaussianNode
        The initial slice's CPT for each node that has a `Previous` parent. Its states may be left out.
    first : int
        The initial slice's number in questions such as "P(Rain[2]=yes)".
    memory_limit : float
        The most bytes that one answer may need.

    Attributes
    ----------
    objective : list of float
        After `fit`, the log-likelihood plus the log prior of `smoothing` at each iteration of Baum-Welch.
    converged : bool
        False if `fit` stopped before it had converged.

    Raises
    ------
    ModelError
        If `Network` would refuse the nodes, or one with a `Previous` parent has no CPT in `start`.

    Examples
    --------
    >>> import bayeswork as bw, pandas as pd
    >>> rain = bw.Node("Rain", ["yes", "no"], {"yes": 0.7, "no": 0.3}, parents=[bw.Previous("Rain")])
    >>> umbrella = bw.Node("Umbrella", ["yes", "no"], {"yes": 0.9, "no": 0.2}, parents=["Rain"])
    >>> weather = bw.TemporalNetwork([rain, umbrella], start=[bw.Node("Rain", table=0.5)])
    >>> round(weather.ask("P(Rain[2]=yes | Umbrella[1]=yes, Umbrella[2]=yes)"), 3)
    0.883

    Filtering uses the evidence so far, while smoothing and the Viterbi path use all of it:

    >>> days = pd.DataFrame({"Umbrella": ["yes", "yes", "no"]})
    >>> weather.filter(days, "Rain")["yes"].round(3).tolist()
    [0.818, 0.883, 0.191]
    >>> weather.smooth(days, "Rain")["yes"].round(3).tolist()
    [0.862, 0.799, 0.191]
    >>> weather.most_likely(days)["Rain"].tolist()
    ['yes', 'yes', 'no']
    """

    _kind_name = "temporal"

    def __init__(
        self,
        nodes: Iterable[MixedNode],
        start: Iterable[MixedNode] = (),
        first: int = 1,
        *,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
    ):
        self._slices = Slices(nodes, start, first)
        self._initial = self._slices.initial
        # The two-slice network is an ordinary one, so it formats the CPTs and validates the limit.
        self._two_slice = Network(self._slices.two_slice.nodes, memory_limit=memory_limit)
        self._names, self._context = self._initial.names, Unroller(self._slices, memory_limit)
        self.objective: list[float] = []
        self.converged = True

    def __repr__(self) -> str:
        text = f"<TemporalNetwork of {format_list(self.variables)}"
        return f"{text}>" if self.converged else f"{text} (EM has not converged)>"

    @property
    def memory_limit(self) -> float:
        """The most bytes that one answer may need. It can be set."""
        return self._two_slice.memory_limit

    @memory_limit.setter
    def memory_limit(self, limit: float) -> None:
        self._two_slice.memory_limit = limit
        self._context = Unroller(self._slices, limit)
        vars(self).pop("_evaluator", None)

    @property
    def nodes(self) -> list[Any]:
        """The nodes of a time slice, in the order given."""
        return list(self._slices.given_nodes)

    @property
    def start(self) -> list[Any]:
        """The nodes that replace those of the same names in the initial slice."""
        return list(self._slices.given_start)

    @property
    def first(self) -> int:
        """The initial slice's number in questions."""
        return self._slices.first

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """The edges into a slice, as (parent, child) pairs."""
        return [(parent, name) for name in self.variables for parent in self.parents(name)]

    @property
    def n_parameters(self) -> int:
        """The number of free parameters, those of `start` included."""
        return self._slices.count_parameters()

    def states(self, variable: Name) -> list[State]:
        """Return a variable's states, in the order given.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list
        """
        if self._initial.variables.position(variable) in self._slices.numeric:
            raise ModelError(f"{variable} is a number, so it has no states")
        return self._two_slice.states(self._initial.variables.match(variable))

    def parents(self, variable: Name) -> list[Name]:
        """Return a variable's parents in any slice but the initial one, in the order given.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list
        """
        node = self._slices.given_nodes[self._initial.variables.position(variable)]
        return list(map(self._slices.two_slice.variables.match, list_parent_names(node)))

    def children(self, variable: Name) -> list[Name]:
        """Return the nodes that have a variable among their `parents`.

        Parameters
        ----------
        variable : name
            `Previous(name)` gives its children in the next slice.

        Returns
        -------
        list
        """
        name = self._slices.two_slice.variables.match(variable)
        return [child for child in self.variables if name in self.parents(child)]

    def table(self, variable: Name, start: bool = False) -> pd.DataFrame:
        """Return a copy of a variable's CPT, such as a transition or emission matrix.

        Parameters
        ----------
        variable : name
        start : bool
            Whether to return the initial slice's CPT.

        Returns
        -------
        DataFrame
            A row for each combination of the parents' states, and a column for each state. For a number, the
            columns are the intercept, the slope on each numeric parent, and the sd.
        """
        if (position := self._initial.variables.position(variable)) in self._slices.numeric:
            return self._slices.tabulate_equation(position, start)
        network = Network(self._initial.nodes) if start else self._two_slice
        return network.table(self._initial.variables.match(variable))

    def filter(
        self,
        series: Frame,
        target: Variables,
        by: ColumnNames = None,
        *,
        method: Literal["exact", "particle"] = "exact",
        samples: int | None = None,
        seed: Seed = None,
        time: ColumnNames = None,
        every: Every = None,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> pd.DataFrame:
        """Return the target's posterior at each step given the rows so far: the forward algorithm or Kalman filter.

        Parameters
        ----------
        series : DataFrame
            A pandas, Polars or Arrow data set with a row for each step, in order of time. A missing value is
            unobserved. Every column that names a variable is read, the target's too.
        target : name or list of names
            Several discrete ones give their joint distribution.
        by : name or list of names, optional
            The column that identifies each sequence. The rows of different sequences may be interleaved.
        method : {"exact", "particle"}
            The particle filter is approximate, and serves any network.
        samples : int, optional
            Its number of particles. The default is 10,000.
        seed : int or Generator, optional
            Makes it repeatable.
        time : name or list of names, optional
            The column that orders the rows, or several such as year and month. Without it, a column or index that
            is a time by its type or its name is checked for order, restarts and gaps.
        every : number or str, optional
            The length of a step, as a number or a pandas frequency such as "D". Skipped steps are then unobserved.
            "row" says that each row is one step.
        unknown : {"error", "blank"}
            Whether a value that is not a state is refused or treated as missing.
        ignore : name or list of names, optional
            Columns not to read.

        Returns
        -------
        DataFrame
            A column for each state, or `mean` and `sd` for a number, on the series' index.

        Raises
        ------
        ImpossibleEvidenceError
            If a row has probability 0 given those before it. The message names the first such row.
        ModelError
            If no exact method applies: there are discrete variables, and a number looks back at an unobserved one.
        BayesworkError
            If the times are out of order or have gaps, or if no particle explains a row.
        TooLargeError
            If too many unobserved variables link one step to the next for `memory_limit`.
        """
        encoded = EncodedSeries(self._slices, series, SeriesOptions(by, time, every, unknown, ignore))
        if _FILTERS.match(method) == "exact":
            if samples is not None or seed is not None:
                raise BayesworkError('samples and seed are for method="particle"')
            return self._compute_posteriors(encoded, target, smooth=False)
        targets, samples = self._slices.read_targets(target), _DEFAULT_PARTICLES if samples is None else samples
        check_samples(Engine(self._slices.two_slice, self.memory_limit), samples, 1)
        particles = ParticleFilter(self._slices, encoded.sequences, samples, make_rng(seed))
        return encoded.to_frame(targets, particles.run(targets))

    def smooth(
        self,
        series: Frame,
        target: Variables,
        by: ColumnNames = None,
        *,
        time: ColumnNames = None,
        every: Every = None,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> pd.DataFrame:
        """Return the target's posterior at each step given its whole sequence: forward-backward, or Kalman smoothing.

        Parameters
        ----------
        series, target, by, time, every, unknown, ignore
            As for `filter`.

        Returns
        -------
        DataFrame
            A column for each state, or `mean` and `sd` for a number, on the series' index.
        """
        encoded = EncodedSeries(self._slices, series, SeriesOptions(by, time, every, unknown, ignore))
        return self._compute_posteriors(encoded, target, smooth=True)

    def _compute_posteriors(self, encoded: EncodedSeries, target: Variables, smooth: bool) -> pd.DataFrame:
        targets = self._slices.read_targets(target)
        posteriors = inference.compute_posteriors(self._slices, encoded.sequences, targets, smooth, self.memory_limit)
        return encoded.to_frame(targets, posteriors)

    def most_likely(
        self,
        series: Frame,
        by: ColumnNames = None,
        *,
        time: ColumnNames = None,
        every: Every = None,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> pd.DataFrame:
        """Fill in the Viterbi path: the jointly most probable states of all hidden variables and missing values.

        Parameters
        ----------
        series, by, time, every, unknown, ignore
            As for `filter`.

        Returns
        -------
        DataFrame
            The series' columns, and then one for each variable that had none. A number is filled with its mean
            given that path.
        """
        encoded = EncodedSeries(self._slices, series, SeriesOptions(by, time, every, unknown, ignore))
        return encoded.fill_missing(inference.decode_viterbi(self._slices, encoded.sequences, self.memory_limit))

    def forecast(
        self,
        series: Frame,
        target: Variables,
        steps: int,
        by: ColumnNames = None,
        *,
        time: ColumnNames = None,
        every: Every = None,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> pd.DataFrame:
        """Predict the target's distribution at each of the steps after the series.

        Parameters
        ----------
        series, target, by, time, every, unknown, ignore
            As for `filter`. With no rows, the forecast begins at the initial slice.
        steps : int
            The number of steps ahead.

        Returns
        -------
        DataFrame
            The columns of `filter`. The index, "ahead", counts from 1; with `by`, it does so for each sequence.
        """
        check_count(steps, "steps")
        encoded = EncodedSeries(self._slices, series, SeriesOptions(by, time, every, unknown, ignore))
        targets = self._slices.read_targets(target)
        predictions = inference.forecast(self._slices, encoded.sequences, targets, steps, self.memory_limit)
        return pd.DataFrame(predictions, encoded.make_forecast_index(steps), self._slices.label_posterior(targets))

    def stationary(self, target: Variables) -> pd.Series:
        """Return the target's stationary distribution. For a periodic chain, this is its share of time in each state.

        Parameters
        ----------
        target : name or list of names

        Returns
        -------
        Series

        Raises
        ------
        ModelError
            If it is not unique, so that the long run depends on where the chain starts; or if the target is a number.
        """
        targets = self._initial.read_targets(target)
        chain = to_markov_chain(self._slices, targets, self.memory_limit)
        pi = solve_stationary(self._slices, chain, targets)
        return self._initial.to_series(targets, pi @ chain.emission)

    def log_likelihood(
        self,
        series: Frame,
        by: ColumnNames = None,
        *,
        time: ColumnNames = None,
        every: Every = None,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> float:
        """Return the natural logarithm of the probability of the whole series, in which numbers count by their density.

        Parameters
        ----------
        series, by, time, every, unknown, ignore
            As for `filter`.

        Returns
        -------
        float
            With `by`, the sum over the sequences.
        """
        sequences = EncodedSeries(self._slices, series, SeriesOptions(by, time, every, unknown, ignore)).sequences
        return inference.compute_log_likelihood(self._slices, sequences, self.memory_limit)

    def _count_cases(self, data: Frame, by: ColumnNames = None, **options: Any) -> float:
        return float(EncodedSeries(self._slices, data, SeriesOptions(by, **options)).sequences.has_evidence.sum())

    def fit(
        self,
        series: Frame,
        by: ColumnNames = None,
        smoothing: CPTSmoothing = "auto",
        *,
        fixed: Name | Iterable[Name] | None = None,
        steps: int | None = None,
        max_iter: int = MAX_ITER,
        tolerance: float = TOLERANCE,
        time: ColumnNames = None,
        every: Every = None,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> "TemporalNetwork":
        """Return a new network fitted by EM (Baum-Welch) from this one's parameters, or by counting.

        All steps share the parameters. A 0 in a CPT is structural, and stays. So do an sd of 0, a slope of 1 on a
        hidden Gaussian variable with any intercept of 0 beside it, and any row with no data. An intercept, slope or sd
        that is given as one number for all states stays tied.

        Parameters
        ----------
        series, by, time, every, unknown, ignore
            As for `filter`.
        smoothing : "auto", float, MEstimate or BDeu
            The pseudo-counts, as for `learn`.
        fixed : name or list of names, optional
            Variables whose parameters are not learnt, in `start` either.
        steps : int, optional
            Run exactly this many iterations of Baum-Welch, without acceleration, as a textbook does.
        max_iter : int
            The maximum number of iterations.
        tolerance : float
            Stop when two iterations gain less than this much log-likelihood per row.

        Returns
        -------
        TemporalNetwork

        Raises
        ------
        ImpossibleEvidenceError
            If this network's CPTs give a row probability 0.
        ModelError
            If they are the same for all states of a hidden variable, since EM cannot break that symmetry; or if the
            series begins far from a `start` that is `fixed` or has an sd of 0.
        BayesworkError
            If a number never varies, repeats another, or has a lone outlier that would decide the fit.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> sky = bw.Node("Sky", ["sun", "rain"], {"sun": 0.6, "rain": 0.1}, parents=[bw.Previous("Sky")])
        >>> chain = bw.TemporalNetwork([sky], start=[bw.Node("Sky", table=0.8)])
        >>> days = pd.DataFrame({"Sky": ["sun", "sun", "sun", "sun", "rain"]})
        >>> chain.fit(days, smoothing=0).table("Sky").loc["sun"].round(2).tolist()
        [0.75, 0.25]
        """
        sequences = EncodedSeries(self._slices, series, SeriesOptions(by, time, every, unknown, ignore)).sequences
        prior = PseudoCounts(smoothing, self.variables)
        fixed_variables = set(() if fixed is None else self._initial.positions(fixed))
        fitter = SeriesFitter(self._slices, sequences, prior, fixed_variables, self.memory_limit)
        nodes, start, estimate, _ = fitter.fit(steps, StoppingRule(max_iter, tolerance))
        fitted = TemporalNetwork(nodes, start, self.first, memory_limit=self.memory_limit)
        fitted.objective, fitted.converged = estimate.objective, estimate.converged
        return fitted

    def sample(self, steps: int, seed: Seed = None) -> pd.DataFrame:
        """Draw one sequence by ancestral sampling.

        Parameters
        ----------
        steps : int
            Its length.
        seed : int or Generator, optional
            Makes it repeatable.

        Returns
        -------
        DataFrame
            A series, with a categorical column for each discrete variable, and floats for each number.
        """
        slices, model, rng = self._slices, self._initial, make_rng(seed)
        check_samples(Engine(model, self.memory_limit), steps, 0)
        codes = sample_sequence(slices, max(1, steps), rng)
        columns: dict[int, Any] = {
            variable: pd.Categorical.from_codes(values, model.make_index([variable]).rename(None))
            for variable, values in codes.items()
        }
        if slices.numeric:
            columns |= sample_numbers(slices, codes, max(1, steps), rng)
        return pd.DataFrame({model.names[variable]: values[:steps] for variable, values in columns.items()})

    def unroll(self, steps: int) -> Any:
        """Unroll the first slices into an ordinary network, with names such as "Rain[1]".

        Parameters
        ----------
        steps : int
            The number of slices.

        Returns
        -------
        Network, GaussianNetwork or MixedNetwork
            According to its nodes.

        Raises
        ------
        TooLargeError
            If it would have over 50,000 nodes, or 1,000 Gaussian ones.
        """
        return unroll(self._slices, self.memory_limit, steps)

    def explain(
        self,
        series: "Frame | str",
        target: Variables | None = None,
        method: str | None = None,
        exact: bool = False,
        *,
        brief: bool = False,
        time: ColumnNames = None,
        every: Every = None,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ) -> Working:
        """Return a worked solution: a textbook's forward, forward-backward or Viterbi table, or the steps of `ask`.

        Parameters
        ----------
        series : DataFrame or str
            One sequence, as for `filter`; or a whole question.
        target : name or list of names, optional
            By default, the variables with children in the next slice.
        method : str, optional
            "forward", which is the default for a series, "forward-backward" or "viterbi". A question also takes the
            methods of `Network.explain`. With Gaussian nodes alone, "forward" is the Kalman filter's predict, gain and
            update, and the others add its smoother.
        exact : bool
            Work in fractions.
        brief : bool
            Write out the arithmetic of two steps only.
        time, every, unknown, ignore
            As for `filter`.

        Returns
        -------
        Working
            Its `result` is what `filter`, `smooth`, `most_likely` or `ask` gives.
        """
        if isinstance(series, str):
            if target is not None:
                raise BayesworkError("A question names its own target; give the method as method=...")
            options: dict[str, Any] = {} if method is None else {"method": method}
            solution = self._evaluator.explain(series, exact=exact, brief=brief, **options)
        else:
            slices, method = self._slices, method or "forward"
            chains = slices.find_lagged_numbers(slices.numeric)[:1] if slices.is_linear_gaussian else slices.interface
            targets = chains if target is None and chains else slices.read_targets(target)
            encoded = EncodedSeries(self._slices, series, SeriesOptions(None, time, every, unknown, ignore))
            solution = explain_series(self._slices, encoded, targets, method, exact, brief, self.memory_limit)
        solution.picture = solution.picture or self.draw(show="graph")
        return solution

    def draw(
        self,
        given: Given = None,
        show: str = "beliefs",
        target: Name | None = None,
        title: str | None = None,
        *,
        around: Around = None,
    ) -> Picture:
        """Draw two time slices from left to right, or as many as the evidence and the target reach.

        Parameters
        ----------
        given : dict, optional
            The evidence, with names such as "Umbrella[1]".
        show : {"beliefs", "tables", "graph"}
            Each variable's posterior as bars, its CPT, or its name alone.
        target : name, optional
            A variable to highlight, such as "Rain[2]".
        title : str, optional
        around : name or list of names, optional
            Draw only these and their parents and children. Posteriors still come from the whole network.
            "Rain[2]" is one step of a variable, and "Rain" is each step that would be drawn.

        Returns
        -------
        Picture
        """
        names = list(given.keys()) if hasattr(given, "keys") and given is not None else []
        steps = max(2, count_steps_named(self._slices, names if target is None else [*names, target]))
        if around is not None:
            around, steps = _read_timed_around(self._slices, around, steps)
        return self.unroll(steps).draw(given, show=show, target=target, title=title, around=around)


def _read_timed_around(slices: Slices, around: Name | Iterable[Name], steps: int) -> tuple[list[Name], int]:
    """Give a step to each name that has none, and count the slices to draw. A child may be in the next slice."""
    names = [around] if isinstance(around, str) or not isinstance(around, Iterable) else list(around)
    variables = [slices.variables.find(name) for name in names]
    timed = [name for name, variable in zip(names, variables, strict=True) if variable is None]
    steps = max(steps, count_steps_named(slices, timed) + 1)
    timed += [slices.name_at(variable, step) for variable in variables if variable is not None for step in range(steps)]
    return timed, steps


def _read_toml(spec: Specification) -> TemporalNetwork:
    return TemporalNetwork(*read_temporal(spec.keys))


def _write_toml(network: TemporalNetwork, path: str | PathLike[str]) -> None:
    if not is_toml(path):
        raise FormatError("only .toml holds a temporal network; its unroll(steps) can be saved in any format", path)
    write_lines(format_temporal(network._slices), path)


KIND = Kind(
    name="temporal",
    model_class=TemporalNetwork,
    read=_read_toml,
    write=_write_toml,
    questions=QUESTIONS,
    reference="bayeswork.check.reference.temporal:make_reference",
)
