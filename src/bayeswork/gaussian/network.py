"""`GaussianNetwork`, the public class for linear Gaussian Bayesian networks, and its entry in the registry of kinds."""

from collections.abc import Hashable, Iterable
from os import PathLike

import networkx as nx
import pandas as pd

from bayeswork.core.codes import Given
from bayeswork.core.errors import BayesworkError, FormatError, TooLargeError, check_count
from bayeswork.core.labels import Name, format_list, pluralise
from bayeswork.core.pgmpy_api import LinearGaussianBayesianNetwork
from bayeswork.gaussian.model import (
    GaussianModel,
    GaussianNode,
    build_pgmpy_network,
    format_gaussian,
    read_gaussian,
    read_pgmpy_nodes,
)
from bayeswork.gaussian.pictures import draw_gaussian
from bayeswork.gaussian.questions import QUESTIONS, label_moments
from bayeswork.inference.sampling import Seed, make_rng
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import Kind
from bayeswork.kinds.specification import Specification
from bayeswork.network.cases import match_columns
from bayeswork.network.causal import check_intervention
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT
from bayeswork.network.formats.files import is_toml, write_lines
from bayeswork.network.model import Provenance
from bayeswork.network.network import Network, Variables
from bayeswork.network.pictures import VIEWS
from bayeswork.render.picture import Picture
from bayeswork.tables.partitions import Frame, map_rows


class GaussianNetwork(BaseNetwork):
    """An immutable linear Gaussian network: each variable is a linear function of its parents plus normal noise.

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
        self._model = self._context = GaussianModel(nodes, provenance)
        self._graph = self._model.graph
        self._names = self._graph.names

    def __repr__(self) -> str:
        sizes = f"{pluralise(len(self.variables), 'variable')} and {pluralise(len(self.edges), 'edge')}"
        return f"<GaussianNetwork of {sizes}: {format_list(self.variables)}>"

    @property
    def nodes(self) -> list[GaussianNode]:
        """The nodes, in the order given."""
        return list(self._model.nodes)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """The edges, as (parent, child) pairs."""
        return list(self._graph.edges)

    @property
    def graph(self) -> Network:
        """The graph as a `Network` with no CPTs, for methods such as `independent` and `adjustment_set`."""
        return Network(self._graph.nodes, provenance=self._graph.provenance)

    @property
    def unsettled(self) -> list[tuple[Name, Name]]:
        """The learnt edges whose direction is neither compelled by the data nor fixed by the user."""
        return list(self._graph.provenance.unsettled)

    @property
    def edge_strength(self) -> pd.DataFrame:
        """How often the bootstrap searches of `learn` found each edge, as in `Network.edge_strength`."""
        return self.graph.edge_strength

    def parents(self, variable: Name) -> list[Name]:
        """Return a variable's parents, in the order given. Its node holds their slopes.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list
        """
        return self._graph.get_names(self._graph.parents[self._graph.variables.position(variable)])

    def query(self, target: Variables, given: Given = None) -> pd.Series | pd.DataFrame:
        """Return a variable's posterior mean and standard deviation.

        Parameters
        ----------
        target : name or list of names
        given : dict, optional
            The evidence, ``{variable: number}``. A missing value is unobserved. To condition on a range, use `ask`.

        Returns
        -------
        Series
            The `mean` and the `sd`. For a list, a DataFrame with such a row for each name.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence contradicts a variable that is forced or has an sd of 0.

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
        targets = list(self._graph.read_targets(target))
        posterior = self._model.condition(self._model.read_evidence(given))
        names, means, sds = self._graph.get_names(targets), posterior.means[targets], posterior.sds[targets]
        if isinstance(target, str) or not isinstance(target, Iterable):
            return label_moments(names[0], means[0], sds[0])
        return pd.DataFrame({"mean": means, "sd": sds}, pd.Index(names, name="variable"))

    def covariance(self, given: Given = None) -> pd.DataFrame:
        """Return the posterior covariance matrix.

        Parameters
        ----------
        given : dict, optional
            As for `query`.

        Returns
        -------
        DataFrame
            A row and a column for each variable.
        """
        root = self._model.condition(self._model.read_evidence(given)).root
        return pd.DataFrame(root @ root.T, self.variables, self.variables)

    def do(self, forced: Given) -> "GaussianNetwork":
        """Return the network after an intervention: each forced variable loses its parents and has an sd of 0.

        Parameters
        ----------
        forced : dict
            ``{variable: number}``.

        Returns
        -------
        GaussianNetwork

        Raises
        ------
        ModelError
            If a forced variable has an unsettled edge. In a question, ``do(...)`` is refused only if the answer
            depends on that edge's direction.
        """
        values, provenance = self._model.read_evidence(forced), self._graph.provenance
        if forced is not None and len(values) < len(forced):
            raise BayesworkError(f"An intervention gives a number for each of its variables, unlike {forced!r}")
        check_intervention(self._graph, values)
        names = dict.fromkeys([*provenance.forced, *self._graph.get_names(values)])
        return GaussianNetwork(self._model.intervene(values), provenance=provenance._replace(forced=list(names)))

    def predict_proba(
        self, cases: Frame, target: Name, *, ignore: Hashable | Iterable[Hashable] = None
    ) -> pd.DataFrame:
        """Return the target's posterior mean and standard deviation for each case.

        Parameters
        ----------
        cases : DataFrame
            A pandas, Polars, Arrow or Dask data set with a row for each case. A missing value is unobserved.
            The target's column is not read, nor is one that names no variable.
        target : name
        ignore : name or list of names, optional
            Columns not to read.

        Returns
        -------
        DataFrame
            The `mean` and the `sd`, on the index of the cases.

        Raises
        ------
        BayesworkError
            If a cell is not a number, or a column appears to be a misnamed variable.
        """
        variable = self._graph.variables.position(target)

        def answer(part: pd.DataFrame) -> pd.DataFrame:
            means, sds = self._model.condition_rows(self._model.read_cases(part, ignore, variable), part.index)
            return pd.DataFrame({"mean": means[:, variable], "sd": sds[:, variable]}, part.index)

        return map_rows(answer, cases)

    def predict(self, cases: Frame, target: Name, *, ignore: Hashable | Iterable[Hashable] = None) -> pd.Series:
        """Return the target's posterior mean for each case, which is also its mode.

        Parameters
        ----------
        cases, target, ignore
            As for `predict_proba`.

        Returns
        -------
        Series
            On the index of the cases.
        """
        return self.predict_proba(cases, target, ignore=ignore)["mean"].rename(self._graph.variables.match(target))

    def impute(self, cases: Frame, *, ignore: Hashable | Iterable[Hashable] = None) -> pd.DataFrame:
        """Return a copy of the cases with each missing value replaced by its mean given the rest of its row.

        Parameters
        ----------
        cases, ignore
            As for `predict_proba`.

        Returns
        -------
        DataFrame
            The same columns. Those of the variables hold floats.
        """

        def answer(part: pd.DataFrame) -> pd.DataFrame:
            means, _ = self._model.condition_rows(self._model.read_cases(part, ignore), part.index)
            result = part.copy()
            for variable, position in match_columns(self._graph, part, ignore).items():
                result.isetitem(position, means[:, variable])
            return result

        return map_rows(answer, cases)

    def log_likelihood(self, cases: Frame, *, ignore: Hashable | Iterable[Hashable] = None) -> pd.Series:
        """Return the natural logarithm of the marginal density of each case's observed values.

        Parameters
        ----------
        cases, ignore
            As for `predict_proba`.

        Returns
        -------
        Series
            On the index of the cases.
        """

        def answer(part: pd.DataFrame) -> pd.Series:
            logs = self._model.compute_log_densities(self._model.read_cases(part, ignore))
            return pd.Series(logs, part.index, name="log_likelihood")

        return map_rows(answer, cases)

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
            A column of floats for each variable.
        """
        check_count(n, "The number of samples", minimum=0)
        needed = 2 * 8 * int(n) * len(self._names)  # the noise and the values, as 8-byte floats
        if needed > DEFAULT_MEMORY_LIMIT:
            raise TooLargeError(f"{n:,} samples need {needed:,} bytes; draw them in several calls")
        posterior = self._model.condition(self._model.read_evidence(given))
        # Any order gives the same distribution, but the draws for a seed depend on it.
        order = self._graph.from_pgmpy_names(nx.topological_sort(self._graph.pgmpy))
        return pd.DataFrame(posterior.sample(n, order, make_rng(seed)), columns=self.variables, copy=False)

    def draw(
        self, given: Given = None, *, show: str = "beliefs", target: Name | None = None, title: str | None = None
    ) -> Picture:
        """Draw the network.

        Parameters
        ----------
        given : dict, optional
            The evidence, which is marked.
        show : {"beliefs", "tables", "graph"}, default "beliefs"
            Posterior means and sds, with the slopes on the edges; each variable's equation; or names alone.
        target : name, optional
            A variable to highlight.
        title : str, optional

        Returns
        -------
        Picture
            A notebook displays it, and `save` writes it as HTML, SVG, PNG, PDF or DOT.
        """
        position = None if target is None else self._graph.variables.position(target)
        return draw_gaussian(self._model, self._model.read_evidence(given), VIEWS.match(show), position, title)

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


def _read_toml(spec: Specification) -> GaussianNetwork:
    nodes, provenance = read_gaussian(spec.keys)
    return GaussianNetwork(nodes, provenance=provenance)


def _write_toml(network: GaussianNetwork, path: str | PathLike[str]) -> None:
    if not is_toml(path):
        raise FormatError("only TOML can hold a Gaussian network, so the name must end in .toml", path)
    write_lines(format_gaussian(network._model), path)


KIND = Kind(
    name="gaussian",
    model_class=GaussianNetwork,
    read=_read_toml,
    write=_write_toml,
    questions=QUESTIONS,
    reference="bayeswork.check.reference.gaussian:make_reference",
)
