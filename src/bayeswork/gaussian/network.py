"""`MixedNetwork` and `GaussianNetwork`, the public classes for conditional linear Gaussian networks."""

from collections.abc import Callable, Iterable
from functools import partial
from os import PathLike
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, Given
from bayeswork.core.errors import BayesworkError, FormatError, ModelError, TooLargeError, check_count
from bayeswork.core.labels import Name, State, format_list, pluralise
from bayeswork.core.pgmpy_api import LinearGaussianBayesianNetwork
from bayeswork.gaussian import inference
from bayeswork.gaussian.model import (
    Cases,
    GaussianModel,
    MixedNode,
    build_pgmpy_network,
    format_document,
    read_document,
    read_pgmpy_nodes,
)
from bayeswork.gaussian.nodes import GaussianNode
from bayeswork.gaussian.pictures import draw_gaussian
from bayeswork.gaussian.questions import MIXED_QUESTIONS, QUESTIONS, label_moments
from bayeswork.inference.sampling import Seed, make_rng
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import Kind, find_kind
from bayeswork.kinds.specification import Specification
from bayeswork.network.cases import Ignored, defer_unknown_check, fill_missing, match_columns
from bayeswork.network.causal import check_intervention
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT
from bayeswork.network.formats.files import is_toml, write_lines
from bayeswork.network.model import Provenance
from bayeswork.network.network import Network, Variables
from bayeswork.network.pictures import VIEWS, Around
from bayeswork.network.sampling import to_categorical
from bayeswork.render.picture import Picture
from bayeswork.tables.columns import Unknown
from bayeswork.tables.partitions import Frame, as_dataframe, is_partitioned, map_rows


class MixedNetwork(BaseNetwork):
    """An immutable conditional linear Gaussian network, of discrete and continuous variables.

    Each continuous variable, or number, is a linear function of its continuous parents plus normal noise. Its discrete
    parents may change that equation. A discrete variable has only discrete parents.

    Parameters
    ----------
    nodes : list of Node and GaussianNode
        In any order.
    provenance : optional
        How the graph was learnt, as recorded by `learn` and `load`.

    Raises
    ------
    ModelError
        If a parent or a state is unknown, a parameter or a CPT is missing, a name is repeated, or there is a cycle.
    TooLargeError
        If over 1,000 variables are numbers.

    Examples
    --------
    >>> import bayeswork as bw
    >>> height = bw.GaussianNode("Height", by="Sex", intercept={"f": 165, "m": 178}, sd=6)
    >>> people = bw.MixedNetwork([bw.Node("Sex", ["f", "m"], 0.5), height])
    >>> round(people.ask("P(Sex=f | Height=170)"), 3)
    0.632
    """

    _kind_name = "mixed"

    def __init__(self, nodes: Iterable[MixedNode], *, provenance: Provenance | None = None):
        self._model = self._context = GaussianModel(nodes, provenance)
        self._graph = self._model.graph
        self._names = self._graph.names

    def __repr__(self) -> str:
        sizes = f"{pluralise(len(self.variables), 'variable')} and {pluralise(len(self.edges), 'edge')}"
        return f"<{self._kind_name.title()}Network of {sizes}: {format_list(self.variables)}>"

    @property
    def nodes(self) -> list[Any]:
        """The nodes, in the order given."""
        return list(self._model.typed_nodes)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """The edges, as (parent, child) pairs."""
        return list(self._graph.edges)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters: intercepts, slopes, sds, shifts and the free entries of the CPTs."""
        return self._model.count_parameters()

    @property
    def graph(self) -> Network:
        """The graph as a `Network` with no CPTs, for methods such as `independent` and `adjustment_set`."""
        return Network(self._graph.typed_nodes, provenance=self._graph.provenance)

    @property
    def unsettled(self) -> list[tuple[Name, Name]]:
        """The learnt edges whose direction is neither compelled by the data nor fixed by the user."""
        return list(self._graph.provenance.unsettled)

    @property
    def edge_strength(self) -> pd.DataFrame:
        """How often the bootstrap searches of `learn` found each edge, as in `Network.edge_strength`."""
        return self.graph.edge_strength

    def parents(self, variable: Name) -> list[Name]:
        """Return a variable's parents, the discrete ones first. Its node holds their slopes.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list
        """
        return self._graph.get_names(self._graph.parents[self._graph.variables.position(variable)])

    def states(self, variable: Name) -> list[State]:
        """Return a variable's states, of which a number has none.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list
        """
        return list(self._graph.states[self._graph.variables.position(variable)].labels)

    def query(self, target: Variables, given: Given = None) -> pd.Series | pd.DataFrame:
        """Return a number's posterior mean and standard deviation, or a discrete variable's posterior.

        Parameters
        ----------
        target : name or list of names
            A list is of numbers alone, or of discrete variables alone.
        given : dict, optional
            The evidence: ``{variable: number}``, and on a discrete variable whatever `Network.query` takes. A missing
            value is unobserved. To condition on a range, use `ask`.

        Returns
        -------
        Series
            The `mean` and the `sd`. For a list, a DataFrame with such a row for each name. For discrete variables,
            the probability of each state, or of each combination.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability 0, or contradicts a variable that is forced or has an sd of 0.
        TooLargeError
            If the unobserved discrete parents of some connected numbers have over 100,000 combinations.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A", 0, 4), bw.GaussianNode("B", 0, 3, {"A": 1})])
        >>> net.query("A", {"B": 10}).round(6).to_dict()
        {'mean': 6.4, 'sd': 2.4}

        Unlike evidence, an intervention on B says nothing about its parent:

        >>> net.do({"B": 10}).query("A").round(6).to_dict()
        {'mean': 0.0, 'sd': 4.0}
        """
        model, targets = self._model, self._graph.read_targets(target)
        evidence = model.read_evidence(given)
        if self._are_discrete(targets):
            return self._graph.to_series(targets, inference.compute_joint(model, evidence, targets))
        [means], [sds] = inference.compute_moments(model, evidence.to_cases(len(model.nodes)), targets)
        names = self._graph.get_names(targets)
        if isinstance(target, str) or not isinstance(target, Iterable):
            return label_moments(names[0], means[0], sds[0])
        return pd.DataFrame({"mean": means, "sd": sds}, pd.Index(names, name="variable"))

    def _are_discrete(self, targets: tuple[int, ...]) -> bool:
        numbers = self._model.cpds.keys() & targets
        if 0 < len(numbers) < len(targets):
            raise BayesworkError(
                f"Query continuous variables ({self._graph.format_names(numbers)}) and discrete ones separately"
            )
        return not numbers

    def covariance(self, given: Given = None) -> pd.DataFrame:
        """Return the posterior covariance matrix.

        Parameters
        ----------
        given : dict, optional
            As for `query`.

        Returns
        -------
        DataFrame
            A row and a column for each number.
        """
        numbers = list(self._model.cpds)
        components = inference.list_components(self._model, self._model.read_evidence(given), numbers)
        means = np.array([component.normal.means[numbers] for component in components])
        means -= means[0]  # so that components that agree add exactly nothing
        means -= np.array([component.weight for component in components]) @ means
        covariance = np.zeros((len(numbers), len(numbers)))
        for (weight, _, normal), deviation in zip(components, means, strict=True):
            covariance += weight * (normal.root[numbers] @ normal.root[numbers].T + np.outer(deviation, deviation))
        return pd.DataFrame(covariance, self._graph.get_names(numbers), self._graph.get_names(numbers))

    def do(self, forced: Given) -> "MixedNetwork":
        """Return the network after an intervention: each forced variable loses its parents, and is certain.

        Parameters
        ----------
        forced : dict
            ``{variable: number or state}``.

        Returns
        -------
        A network of the same kind.

        Raises
        ------
        ModelError
            If a search left out an edge or left a direction open, or a forced variable has an unsettled edge.
        """
        values, provenance = self._model.read_evidence(forced), self._graph.provenance
        if forced is not None and len(values.observed) < len(forced):
            raise BayesworkError(
                f"An intervention gives a state or a number for each of its variables, unlike {forced!r}"
            )
        check_intervention(self._graph, values.observed)
        names = dict.fromkeys([*provenance.forced, *self._graph.get_names(values.observed)])
        network_class = find_kind(self._kind_name).model_class
        return network_class(self._model.intervene(values), provenance=provenance._replace(forced=list(names)))

    def predict_proba(
        self, cases: Frame, target: Variables, *, unknown: Unknown = "error", ignore: Ignored = None
    ) -> pd.DataFrame:
        """Return the target's posterior for each case.

        Parameters
        ----------
        cases : DataFrame
            A pandas, Polars, Arrow or Dask data set with a row for each case. A missing value is unobserved.
            The target's column is not read, nor is one that names no variable.
        target : name or list of names
            One number, or any discrete variables.
        unknown : {"error", "blank"}, default "error"
            Whether a value that is no state of its discrete variable is refused, or is unobserved.
        ignore : name or list of names, optional
            Columns not to read.

        Returns
        -------
        DataFrame
            On the index of the cases: a number's `mean` and `sd`, or the probability of each state.

        Raises
        ------
        BayesworkError
            If a cell is not a number or a state, or a column appears to be a misnamed variable; and as for `query`.
        """
        targets = self._graph.read_targets(target)
        is_discrete = self._are_discrete(targets)
        if len(targets) > 1 and not is_discrete:
            raise BayesworkError("Predict one continuous variable at a time; impute fills in several columns together")

        def answer(rows: Cases, part: pd.DataFrame) -> pd.DataFrame:
            if is_discrete:
                table = inference.compute_posteriors(self._model, rows, targets)
                return pd.DataFrame(
                    table.reshape(self._graph.size(targets), -1).T, part.index, self._graph.make_index(targets)
                )
            means, sds = inference.compute_moments(self._model, rows, targets)
            return pd.DataFrame({"mean": means[:, 0], "sd": sds[:, 0]}, part.index)

        return self._map_cases(answer, cases, unknown, ignore, targets)

    def _map_cases(
        self,
        function: Callable[[Cases, pd.DataFrame], Any],
        cases: Frame,
        unknown: Unknown,
        ignore: Ignored,
        targets: tuple[int, ...] = (),
    ) -> Any:
        frame = as_dataframe(cases)
        check = defer_unknown_check(self._graph, frame, [*targets, *self._model.cpds], ignore, unknown)
        is_whole = not is_partitioned(frame)
        return map_rows(
            lambda part: function(self._model.read_cases(part, targets, ignore, unknown, is_whole), part), frame, check
        )

    def predict(self, cases: Frame, target: Name, *, unknown: Unknown = "error", ignore: Ignored = None) -> pd.Series:
        """Return a number's posterior mean for each case, or a discrete variable's most probable state.

        Parameters
        ----------
        cases, target, unknown, ignore
            As for `predict_proba`, with one target.

        Returns
        -------
        Series
            On the index of the cases.
        """
        variable = self._graph.variables.position(target)

        def answer(rows: Cases, part: pd.DataFrame) -> pd.Series:
            if variable in self._model.cpds:
                values = inference.compute_moments(self._model, rows, [variable])[0][:, 0]
            else:
                codes = inference.compute_posteriors(self._model, rows, (variable,)).argmax(axis=0)
                values = self._graph.make_index([variable]).take(codes)
            return pd.Series(values, part.index, name=self._names[variable])

        return self._map_cases(answer, cases, unknown, ignore, (variable,))

    def impute(self, cases: Frame, *, unknown: Unknown = "error", ignore: Ignored = None) -> pd.DataFrame:
        """Return a copy of the cases with each missing number replaced by its mean given the rest of its row.

        Missing states are replaced by their most probable combination.

        Parameters
        ----------
        cases, unknown, ignore
            As for `predict_proba`.

        Returns
        -------
        DataFrame
            The same columns. Those of the numbers hold floats.
        """

        def answer(rows: Cases, part: pd.DataFrame) -> pd.DataFrame:
            positions, result = match_columns(self._graph, part, ignore), part.copy()
            numbers = [variable for variable in positions if variable in self._model.cpds]
            for variable, means in zip(
                numbers, inference.compute_moments(self._model, rows, numbers)[0].T, strict=True
            ):
                result.isetitem(positions[variable], means)
            for variable, codes in (rows.codes | inference.impute_codes(self._model, rows)).items():
                column, is_missing = part.iloc[:, positions[variable]], rows.codes[variable] == MISSING
                result.isetitem(
                    positions[variable], fill_missing(column, is_missing, self._graph.nodes[variable], codes).array
                )
            return result

        return self._map_cases(answer, cases, unknown, ignore)

    def log_likelihood(self, cases: Frame, *, unknown: Unknown = "error", ignore: Ignored = None) -> pd.Series:
        """Return the natural logarithm of the marginal density of each case's observed values.

        Parameters
        ----------
        cases, unknown, ignore
            As for `predict_proba`.

        Returns
        -------
        Series
            On the index of the cases. An impossible case has -inf.
        """

        def answer(rows: Cases, part: pd.DataFrame) -> pd.Series:
            return pd.Series(inference.compute_log_likelihoods(self._model, rows), part.index, name="log_likelihood")

        return self._map_cases(answer, cases, unknown, ignore)

    def sample(self, n: int, given: Given = None, seed: Seed = None) -> pd.DataFrame:
        """Draw independent cases from the exact posterior.

        Parameters
        ----------
        n : int
            The number of cases.
        given : dict, optional
            As for `query`.
        seed : int or Generator, optional
            Makes the cases repeatable.

        Returns
        -------
        DataFrame
            A column of floats for each number, and a categorical column for each discrete variable.
        """
        check_count(n, "The number of samples", minimum=0)
        needed = 2 * 8 * int(n) * len(self._names)  # the noise and the values, as 8-byte floats
        if needed > DEFAULT_MEMORY_LIMIT:
            raise TooLargeError(f"{n:,} samples need {needed:,} bytes; draw them in several calls")
        model, evidence = self._model, self._model.read_evidence(given)
        if len(model.cpds) == len(model.nodes):  # one normal distribution serves every case
            [component] = inference.list_components(model, evidence, model.cpds)
            # Any order gives the same distribution, but the draws for a seed depend on it.
            order = self._graph.from_pgmpy_names(nx.topological_sort(self._graph.pgmpy))
            return pd.DataFrame(component.normal.sample(n, order, make_rng(seed)), columns=self.variables, copy=False)
        codes, values, _ = inference.draw_missing(model, evidence.to_cases(len(model.nodes)), make_rng(seed), n)
        columns = [
            to_categorical(self._graph, v, codes[v]) if v in codes else values[:, v] for v in range(len(model.nodes))
        ]
        return pd.DataFrame(dict(zip(self._names, columns, strict=True)))

    def draw(
        self,
        given: Given = None,
        *,
        show: str = "beliefs",
        target: Name | None = None,
        title: str | None = None,
        around: Around = None,
    ) -> Picture:
        """Draw the network.

        Parameters
        ----------
        given : dict, optional
            The evidence, which is marked.
        show : {"beliefs", "tables", "graph"}, default "beliefs"
            Posterior means, sds and probabilities, with the slopes on the edges; equations and CPTs; or names alone.
        target : name, optional
            A variable to highlight.
        title : str, optional
        around : name or list of names, optional
            Draw only these and their parents and children. Posteriors still come from the whole network.

        Returns
        -------
        Picture
            A notebook displays it, and `save` writes it as HTML, SVG, PNG, PDF or DOT.
        """
        position = None if target is None else self._graph.variables.position(target)
        return draw_gaussian(self._model, self._model.read_evidence(given), VIEWS.match(show), position, title, around)


class GaussianNetwork(MixedNetwork):
    """An immutable linear Gaussian network: each variable is a linear function of its parents plus normal noise.

    It is a `MixedNetwork` with no discrete variables, which pgmpy can hold too.

    Parameters
    ----------
    nodes : list of GaussianNode
        In any order.
    provenance : optional
        How the graph was learnt, as recorded by `learn` and `load`.

    Raises
    ------
    ModelError
        If a parent is unknown, a name is repeated, or the graph has a cycle.
    TooLargeError
        If there are over 1,000 variables.

    Examples
    --------
    >>> import bayeswork as bw
    >>> height = bw.GaussianNode("Height", intercept=170, sd=10)
    >>> weight = bw.GaussianNode("Weight", intercept=-80, sd=3, parents={"Height": 0.9})
    >>> round(bw.GaussianNetwork([height, weight]).ask("P(Weight>81 | Height=180)"), 3)
    0.631
    """

    _kind_name = "gaussian"

    def __init__(self, nodes: Iterable[GaussianNode], *, provenance: Provenance | None = None):
        nodes = tuple(nodes) if isinstance(nodes, Iterable) else ()
        if not nodes or not all(isinstance(node, GaussianNode) and not node.discrete_parents for node in nodes):
            raise ModelError(
                "A Gaussian network needs a list of one or more GaussianNodes; Nodes go in a Network, "
                'and both together in a MixedNetwork, whose file has kind = "mixed"'
            )
        super().__init__(nodes, provenance=provenance)

    @classmethod
    def from_pgmpy(cls, model: LinearGaussianBayesianNetwork) -> "GaussianNetwork":
        """Build a network from the equations of a pgmpy model.

        Parameters
        ----------
        model : pgmpy.models.LinearGaussianBayesianNetwork

        Returns
        -------
        GaussianNetwork

        Raises
        ------
        ModelError
            If the model is of another kind, or a CPD does not match the graph.
        """
        return GaussianNetwork(read_pgmpy_nodes(model))

    def to_pgmpy(self) -> LinearGaussianBayesianNetwork:
        """Return a new pgmpy model with the same equations, in the same units.

        Returns
        -------
        pgmpy.models.LinearGaussianBayesianNetwork
        """
        return build_pgmpy_network(self._model)


def _read_toml(network_class: type[MixedNetwork], spec: Specification) -> MixedNetwork:
    nodes, provenance = read_document(spec.keys, network_class._kind_name)
    return network_class(nodes, provenance=provenance)


def _write_toml(network: MixedNetwork, path: str | PathLike[str]) -> None:
    if not is_toml(path):
        raise FormatError("only TOML can hold a Gaussian network or a mixed one, so the name must end in .toml", path)
    write_lines(format_document(network._model, network._kind_name), path)


KIND = Kind(
    name="gaussian",
    model_class=GaussianNetwork,
    read=partial(_read_toml, GaussianNetwork),
    write=_write_toml,
    questions=QUESTIONS,
    reference="bayeswork.check.reference.gaussian:make_reference",
)
MIXED_KIND = KIND._replace(
    name="mixed", model_class=MixedNetwork, read=partial(_read_toml, MixedNetwork), questions=MIXED_QUESTIONS
)
