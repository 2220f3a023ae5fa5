"""`MarkovNetwork`, the discrete Markov random field, with its TOML format and its entry in the registry of kinds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, NoReturn

import msgspec
import pandas as pd

from bayeswork.core.codes import Given
from bayeswork.core.errors import FormatError, ModelError
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Name, State, format_list, pluralise
from bayeswork.core.pgmpy_api import DiscreteMarkovNetwork
from bayeswork.inference.sampling import Seed
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import Kind
from bayeswork.kinds.specification import Specification
from bayeswork.markov.explain import explain_event, explain_posterior
from bayeswork.markov.model import Factor, Field, FieldEngine, advise_approximation
from bayeswork.markov.questions import QUESTIONS, VIEWS, FieldCompiler, draw_field
from bayeswork.network import sampling
from bayeswork.network.cases import Ignored, score_cases
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT
from bayeswork.network.evidence import Evidence, format_probability, read_event, read_evidence
from bayeswork.network.explain.methods import is_question
from bayeswork.network.formats.files import is_toml, write_lines
from bayeswork.network.formats.toml import FORMAT, format_header, format_toml_value, read_node_name
from bayeswork.network.graph import read_separation
from bayeswork.network.model import Model
from bayeswork.network.network import Variables
from bayeswork.network.nodes import Node
from bayeswork.network.pictures import Around, Scene, add_posteriors, read_around
from bayeswork.render.picture import Picture
from bayeswork.render.steps import Formula, Step
from bayeswork.render.working import Working
from bayeswork.tables.columns import Unknown
from bayeswork.tables.partitions import Frame


class MarkovNetwork(BaseNetwork):
    """A Markov network, or Markov random field: P(x) is the product of the factors' weights at x, divided by Z.

    It is immutable, so threads can share it. Evidence is passed as `given`, in the forms that `Network.query` takes.
    Any method that runs inference may raise the errors of `query`.

    Parameters
    ----------
    variables : dict
        The states of each variable.
    factors : list of Factor
        Two variables are neighbours if they share a factor.
    memory_limit : float
        The most bytes that one answer may need.

    Raises
    ------
    ModelError
        If a factor names an unknown variable, has the wrong shape, holds a negative weight, or is 0 everywhere.

    Examples
    --------
    >>> import bayeswork as bw
    >>> field = bw.MarkovNetwork({"A": [0, 1], "B": [0, 1]}, [bw.Factor(["A", "B"], [[30, 5], [1, 10]])])
    >>> field.ask("Z"), round(field.ask("P(A=1 | B=1)"), 3)
    (46.0, 0.667)
    """

    _kind_name = "markov"

    def __init__(
        self,
        variables: Mapping[Name, Iterable[State]],
        factors: Iterable[Factor],
        *,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
    ):
        self._field = Field(variables, factors)
        self._model = self._field.model
        self._engine = FieldEngine(self._field, self._model, DEFAULT_MEMORY_LIMIT)
        self._names, self._context = self._model.names, FieldCompiler(self._engine)
        self.memory_limit = memory_limit

    @classmethod
    def _from_cpts(cls, model: Model, memory_limit: float) -> "MarkovNetwork":
        if model.log_cpts:
            names = model.format_names(model.log_cpts)
            raise ModelError(f"The Binomial of {names} has entries too small for a factor; ask the Network itself")
        factors = map(Factor, map(model.get_names, model.families), model.cpts)
        return cls({node.name: node.states for node in model.nodes}, factors, memory_limit=memory_limit)

    def __repr__(self) -> str:
        sizes = f"{pluralise(len(self._names), 'variable')} and {pluralise(len(self._field.factors), 'factor')}"
        return f"<MarkovNetwork of {sizes}: {format_list(self._names)}>"

    def __getstate__(self) -> dict[str, Any]:
        variables = {node.name: node.states for node in self._model.nodes}
        return {"variables": variables, "factors": self.factors, "memory_limit": self.memory_limit}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        MarkovNetwork.__init__(self, **arguments)

    @property
    def memory_limit(self) -> float:
        """The most bytes that one answer may need. It can be set."""
        return self._engine.memory_limit

    @memory_limit.setter
    def memory_limit(self, limit: float) -> None:
        self._engine.set_memory_limit(limit)

    @property
    def nodes(self) -> list[Node]:
        """Each variable's name and states, in the order given."""
        return [Node(node.name, node.states) for node in self._model.nodes]

    @property
    def factors(self) -> list[Factor]:
        """The factors, in the order given, each with its table as a read-only array."""
        return list(self._field.factors)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """The pairs of variables that share a factor."""
        return [(self._names[first], self._names[second]) for first, second in self._field.edges]

    @property
    def n_parameters(self) -> int:
        """The number of free parameters: the dimension of the log-linear model with these factors' scopes."""
        return self._field.count_parameters()

    def states(self, variable: Name) -> list[State]:
        """Return a variable's states.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list of states, in the order given
        """
        return list(self._model.nodes[self._model.variables.position(variable)].states)

    def parents(self, variable: Name) -> NoReturn:
        """Refuse, since the edges have no direction.

        Parameters
        ----------
        variable : name

        Raises
        ------
        ModelError
            Always. `markov_blanket` gives a variable's neighbours.
        """
        raise ModelError("A MarkovNetwork has no parents or children; `markov_blanket` gives a variable's neighbours")

    def query(self, target: Variables, given: Given = None) -> pd.Series:
        """Return the exact posterior of a variable, or the joint posterior of several, by variable elimination.

        Parameters
        ----------
        target : name or list of names
        given : dict, optional

        Returns
        -------
        Series of probabilities by state

        Raises
        ------
        UnknownNameError
            For an unknown variable or state.
        ImpossibleEvidenceError
            If the factors give no weight to any assignment that agrees with the evidence.
        TooLargeError
            If the answer needs more than `memory_limit`.
        """
        targets, evidence = self._model.read_targets(target), read_evidence(self._model, given)
        return self._model.to_series(targets, self._engine.posterior(targets, evidence))

    def marginals(self, given: Given = None, method: str = "exact") -> pd.Series:
        """Return the posterior marginal of every variable.

        Parameters
        ----------
        given : dict, optional
        method : {"exact", "loopy", "mean-field"}
            Variable elimination, or one of two approximations: loopy belief propagation and variational inference.

        Returns
        -------
        Series of probabilities by (variable, state)

        Raises
        ------
        BayesworkError
            If an approximation does not converge.
        """
        return self._engine.tabulate_marginals(read_evidence(self._model, given), method)

    def probability(self, event: Given, given: Given = None) -> float:
        """Return the posterior probability of an event that assigns states to some variables.

        Parameters
        ----------
        event : dict of states by variable
        given : dict, optional

        Returns
        -------
        float
        """
        return self._engine.probability(read_event(self._model, event), read_evidence(self._model, given))

    def most_likely(self, given: Given = None, variables: Variables | None = None) -> dict[Name, State]:
        """Return the MAP assignment: the most probable joint state of some variables, with the others summed out.

        Parameters
        ----------
        given : dict, optional
        variables : name or list of names, optional
            By default all that are unobserved.

        Returns
        -------
        dict of states by variable
        """
        return self._engine.find_map_states(read_evidence(self._model, given), variables)

    def log_likelihood(self, cases: Frame, *, unknown: Unknown = "error", ignore: Ignored = None) -> pd.Series:
        """Return the natural logarithm of each case's probability, with its missing values summed out.

        Parameters
        ----------
        cases, unknown, ignore
            As for `Network.predict_proba`.

        Returns
        -------
        Series of floats, on the index of the cases
        """
        log_total = float(self._engine.run("likelihood", Evidence({}, {})).log_total)  # ln Z, on the engine's scale
        with advise_approximation():
            return score_cases(self._engine, cases, unknown, ignore) - log_total

    def sample(self, n: int, given: Given = None, seed: Seed = None) -> pd.DataFrame:
        """Draw independent cases from the exact posterior.

        Parameters
        ----------
        n : int
        given : dict, optional
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        DataFrame with a categorical column for each variable
        """
        with advise_approximation():
            return sampling.sample(self._engine, n, read_evidence(self._model, given), seed)

    def independent(self, x: Variables, y: Variables, given: Variables = ()) -> bool:
        """Return whether every path between two sets of variables passes through an observed one.

        Parameters
        ----------
        x, y : name or list of names
        given : name or list of names
            The observed variables.

        Returns
        -------
        bool
            If False, particular factors may still make them independent.

        Raises
        ------
        BayesworkError
            If a name is unknown, or is in two of the three sets.
        """
        return not self._field.find_open_path(*read_separation(self._model, x, y, given))

    def markov_blanket(self, variable: Name) -> list[Name]:
        """Return a variable's Markov blanket: its neighbours.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list of names, in the network's order
        """
        return self._model.get_names(self._field.find_blanket(self._model.variables.position(variable)))

    def explain(
        self,
        target: Variables | Mapping[Name, State],
        given: Given = None,
        method: str = "elimination",
        order: Sequence[Name] | None = None,
        exact: bool = False,
        *,
        brief: bool = False,
    ) -> Working:
        """Return the worked solution of `query`, `probability` or `ask`.

        Parameters
        ----------
        target : name, list of names, dict or str
            The query variables, an event as `{variable: state}`, or a whole question as `ask` takes it, such as "Z".
        given : dict, optional
        method : {"elimination", "enumeration"}
        order : list of names, optional
            The variables to eliminate first.
        exact : bool
            Compute in fractions.
        brief : bool
            Show only what a lecturer writes on the board.

        Returns
        -------
        Working
            The steps, with the answer as `result`.
        """
        model, evidence = self._model, read_evidence(self._model, given)
        options: dict[str, Any] = {"method": method, "order": order, "exact": exact, "brief": brief}
        if is_question(model, target, evidence):
            return self._evaluator.explain(str(target), **options)
        if isinstance(target, Mapping):
            event = read_event(model, target)
            solution = explain_event(self._engine, event, evidence, **options)
            answer = Formula(format_probability(model, event, evidence), " = ", solution.result)
            solution.steps = (*solution.steps, Step("Answer", formulas=[answer]))
        else:
            solution = explain_posterior(self._engine, model.read_targets(target), evidence, **options)
        solution.picture = self.draw(given, "factors")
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
        """Draw the undirected graph, or the factor graph.

        Parameters
        ----------
        given : dict, optional
            The evidence, which is marked.
        show : {"beliefs", "graph", "factors"}
            The graph with each exact posterior as bars, the graph alone, or a square for each factor.
        target : name, optional
            A variable to highlight.
        title : str, optional
        around : name or list of names, optional
            Draw only these and their neighbours. Posteriors still come from the whole network.

        Returns
        -------
        Picture
        """
        model, view = self._model, VIEWS.match(show)
        variable = None if target is None else model.variables.position(target)
        scene = Scene(
            model, read_evidence(model, given), target=variable, title=title, around=read_around(model, around)
        )
        return draw_field(self._field, add_posteriors(scene, self._engine) if view == "beliefs" else scene, view)

    def to_pgmpy(self) -> DiscreteMarkovNetwork:
        """Return a copy of the network as a pgmpy model, which can be changed freely.

        Returns
        -------
        pgmpy.models.DiscreteMarkovNetwork
            A variable that is in no factor gets a factor of ones.
        """
        return self._field.build_pgmpy(self._names, self._field.list_weights())


class _FileKeys(msgspec.Struct):
    kind: str
    nodes: dict[str, Any]
    factors: list[Any] = []
    format: int = FORMAT


class _NodeKeys(msgspec.Struct):
    states: list[Any]
    name: Any = None


class _FactorKeys(msgspec.Struct):
    variables: list[Any]
    table: list[Any]


def _read_toml(spec: Specification) -> MarkovNetwork:
    keys = validate_toml_table(spec.keys, _FileKeys, "a Markov network")
    nodes = {key: validate_toml_table(section, _NodeKeys, f"node {key}") for key, section in keys.nodes.items()}
    factors = [validate_toml_table(section, _FactorKeys, f"factor {n}") for n, section in enumerate(keys.factors, 1)]
    variables = {read_node_name(key, node.name): node.states for key, node in nodes.items()}
    return MarkovNetwork(variables, [Factor(factor.variables, factor.table) for factor in factors])


def _format_toml(network: MarkovNetwork) -> Iterator[str]:
    yield f'format = {FORMAT}\nkind = "{network._kind_name}"'
    for node in network.nodes:
        yield from format_header("nodes", node.name)
        yield f"states = {format_toml_value(node.states)}"
    for factor in network.factors:
        yield f"\n[[factors]]\nvariables = {format_toml_value(factor.variables)}"
        yield f"table = {format_toml_value(factor.table)}"


def _write_toml(network: MarkovNetwork, path: str | PathLike[str]) -> None:
    if not is_toml(path):
        raise FormatError("only TOML can hold a Markov network, so the name must end in .toml", path)
    write_lines(_format_toml(network), path)


KIND = Kind(
    name=MarkovNetwork._kind_name,
    model_class=MarkovNetwork,
    read=_read_toml,
    write=_write_toml,
    questions=QUESTIONS,
    reference="bayeswork.check.reference.markov:make_reference",
)
