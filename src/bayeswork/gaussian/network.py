"""The network of numbers that users hold."""

from collections.abc import Hashable, Iterable
from os import PathLike

import networkx as nx
import pandas as pd

from bayeswork.core.codes import Given
from bayeswork.core.errors import BayesworkError, FormatError, TooLargeError, check_count
from bayeswork.core.labels import Name, format_list, pluralise
from bayeswork.gaussian import arc_reversal
from bayeswork.gaussian.arc_reversal import Conditioner
from bayeswork.gaussian.formats import (
    LinearGaussianBayesianNetwork,
    gaussian_from_pgmpy,
    gaussian_lines,
    gaussian_to_pgmpy,
    read_gaussian,
)
from bayeswork.gaussian.model import GaussianModel, GaussianNode
from bayeswork.gaussian.pictures import draw_gaussian
from bayeswork.gaussian.questions import QUESTIONS, label_moments
from bayeswork.inference.sampling import Seed, make_rng
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import Kind
from bayeswork.kinds.specification import Specification
from bayeswork.network.cases import match_columns
from bayeswork.network.causal import check_forceable
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT
from bayeswork.network.evidence import Evidence
from bayeswork.network.formats.files import is_toml, write_lines
from bayeswork.network.model import Provenance
from bayeswork.network.network import Network, Variables
from bayeswork.network.pictures import VIEWS, Scene
from bayeswork.render.picture import Picture
from bayeswork.tables.partitions import Frame, map_rows


class GaussianNetwork(BaseNetwork):
    """A network of numbers, each a weighted sum of its parents plus normal noise. It never changes.

    Parameters
    ----------
    nodes : list of GaussianNode
        In any order.
    provenance : optional
        The record of how the graph was found, as `learn` and `load` supply it.

    Raises
    ------
    ModelError
        For an unknown parent, a repeated name or a cycle.
    TooLargeError
        For over 1,000 variables.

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
        self._model = GaussianModel(nodes, provenance)
        self._graph = self._model.graph
        self._conditioner = self._context = Conditioner(self._model)
        self._names = self._graph.names

    def __repr__(self) -> str:
        sizes = f"{pluralise(len(self.variables), 'variable')} and {pluralise(len(self.edges), 'edge')}"
        return f"<GaussianNetwork of {sizes}: {format_list(self.variables)}>"

    @property
    def nodes(self) -> list[GaussianNode]:
        """The nodes, in the order given.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.GaussianNetwork([bw.GaussianNode("A", 170, 10)]).nodes[0].sd
        10.0
        """
        return list(self._model.nodes)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """Each (parent, child).

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.GaussianNetwork([bw.GaussianNode("A"), bw.GaussianNode("B", parents={"A": 2})]).edges
        [('A', 'B')]
        """
        return list(self._graph.edges)

    @property
    def graph(self) -> Network:
        """The graph alone, as a `Network` with no tables: for `independent`, `adjustment_set` and the like.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.GaussianNetwork([bw.GaussianNode("A"), bw.GaussianNode("B")]).graph.independent("A", "B")
        True
        """
        return Network(self._graph.nodes, provenance=self._graph.provenance)

    @property
    def unsettled(self) -> list[tuple[Name, Name]]:
        """The edges whose direction neither the data nor the user settled. A typed network has none.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A"), bw.GaussianNode("B", parents={"A": 2})])
        >>> len(bw.learn(net.sample(100, seed=0), kind="gaussian").unsettled)
        1
        """
        return list(self._graph.provenance.unsettled)

    @property
    def edge_strength(self) -> pd.DataFrame:
        """How often the resampled searches of `learn` found each edge, as in `Network.edge_strength`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A"), bw.GaussianNode("B", parents={"A": 2})])
        >>> bw.learn(net.sample(100, seed=0), kind="gaussian", resamples=5).edge_strength["strength"].tolist()
        [1.0]
        """
        return self.graph.edge_strength

    def parents(self, variable: Name) -> list[Name]:
        """A variable's parents. Its node has their slopes.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list, in the order given

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.GaussianNetwork([bw.GaussianNode("A"), bw.GaussianNode("B", parents={"A": 2})]).parents("B")
        ['A']
        """
        return [self._graph.names[parent] for parent in self._graph.parents[self._graph.variables.position(variable)]]

    def query(self, target: Variables, given: Given = None) -> pd.Series | pd.DataFrame:
        """A variable's normal distribution, given findings.

        Parameters
        ----------
        target : name or list of names
        given : dict, optional
            ``{variable: number}``. A blank is unobserved. For a range, use `ask`.

        Returns
        -------
        Series
            The `mean` and the `sd`. For a list, a DataFrame with such a row for each name.

        Raises
        ------
        ImpossibleEvidenceError
            If the findings contradict a variable that is forced or has an sd of 0.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A", 0, 4), bw.GaussianNode("B", 0, 3, {"A": 1})])
        >>> net.query("A", {"B": 10}).round(6).to_dict()
        {'mean': 6.4, 'sd': 2.4}
        """
        targets = list(self._graph.targets(target))
        belief = self._conditioner.belief(self._model.findings(given))
        names, means, sds = [self._graph.names[v] for v in targets], belief.means[targets], belief.sds[targets]
        if isinstance(target, str) or not isinstance(target, Iterable):
            return label_moments(names[0], means[0], sds[0])
        return pd.DataFrame({"mean": means, "sd": sds}, pd.Index(names, name="variable"))

    def covariance(self, given: Given = None) -> pd.DataFrame:
        """How the variables vary together, given findings.

        Parameters
        ----------
        given : dict, optional
            As for `query`.

        Returns
        -------
        DataFrame
            A row and a column for each variable.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A", 0, 4), bw.GaussianNode("B", 0, 3, {"A": 1})])
        >>> net.covariance().round(6)
              A     B
        A  16.0  16.0
        B  16.0  25.0
        """
        root = self._conditioner.belief(self._model.findings(given)).root
        return pd.DataFrame(root @ root.T, self.variables, self.variables)

    def do(self, forced: Given) -> "GaussianNetwork":
        """The network after an intervention: each forced variable is cut from its parents and has an sd of 0.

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
            If a forced variable has an unsettled edge. ``do(...)`` in a question refuses less: only where that
            question's answer depends on it.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A", 0, 4), bw.GaussianNode("B", 0, 3, {"A": 1})])
        >>> net.do({"B": 10}).query("A").round(6).to_dict()
        {'mean': 0.0, 'sd': 4.0}
        """
        values, provenance = self._model.findings(forced), self._graph.provenance
        if forced is not None and len(values) < len(forced):
            raise BayesworkError(f"An intervention gives a number for each of its variables, unlike {forced!r}")
        check_forceable(self._graph, values)
        names = dict.fromkeys([*provenance.forced, *(self._graph.names[variable] for variable in values)])
        return GaussianNetwork(self._model.intervened(values), provenance=provenance._replace(forced=list(names)))

    def predict_proba(
        self, cases: Frame, target: Name, *, ignore: Hashable | Iterable[Hashable] = None
    ) -> pd.DataFrame:
        """The target's normal distribution for each case.

        Parameters
        ----------
        cases : DataFrame
            A pandas, Polars, Arrow or Dask table with a row for each case. A blank is unobserved. The target's own
            column is not read, nor is one that names no variable.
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
            If a cell is no number, or a column seems to be a variable's under another name.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A", 0, 4), bw.GaussianNode("B", 0, 3, {"A": 1})])
        >>> net.predict_proba(pd.DataFrame({"B": [10, None]}), "A").round(6)
           mean   sd
        0   6.4  2.4
        1   0.0  4.0
        """
        variable = self._graph.variables.position(target)

        def answer(part: pd.DataFrame) -> pd.DataFrame:
            means, sds = self._conditioner.rows(self._model.read_cases(part, ignore, variable), part.index)
            return pd.DataFrame({"mean": means[:, variable], "sd": sds[:, variable]}, part.index)

        return map_rows(answer, cases)

    def predict(self, cases: Frame, target: Name, *, ignore: Hashable | Iterable[Hashable] = None) -> pd.Series:
        """The target's mean for each case, which is also its most probable value.

        Parameters
        ----------
        cases, target, ignore
            As for `predict_proba`.

        Returns
        -------
        Series
            A number for each case, on their index.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A", 0, 4), bw.GaussianNode("B", 0, 3, {"A": 1})])
        >>> net.predict(pd.DataFrame({"B": [10, None]}), "A").round(6).tolist()
        [6.4, 0.0]
        """
        return self.predict_proba(cases, target, ignore=ignore)["mean"].rename(self._graph.variables.match(target))

    def impute(self, cases: Frame, *, ignore: Hashable | Iterable[Hashable] = None) -> pd.DataFrame:
        """A copy of the cases in which each blank holds its mean, given the rest of its row.

        Parameters
        ----------
        cases, ignore
            As for `predict_proba`.

        Returns
        -------
        DataFrame
            The same columns. Those of the variables hold floats.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A", 0, 4), bw.GaussianNode("B", 0, 3, {"A": 1})])
        >>> net.impute(pd.DataFrame({"A": [None, 2], "B": [10, None]})).round(6).to_dict("list")
        {'A': [6.4, 2.0], 'B': [10.0, 2.0]}
        """

        def answer(part: pd.DataFrame) -> pd.DataFrame:
            means, _ = self._conditioner.rows(self._model.read_cases(part, ignore), part.index)
            result = part.copy()
            for variable, position in match_columns(self._graph, part, ignore).items():
                result.isetitem(position, means[:, variable])
            return result

        return map_rows(answer, cases)

    def log_likelihood(self, cases: Frame, *, ignore: Hashable | Iterable[Hashable] = None) -> pd.Series:
        """The natural logarithm of the density of what each case observed.

        Parameters
        ----------
        cases, ignore
            As for `predict_proba`.

        Returns
        -------
        Series
            A number for each case, on their index.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> bw.GaussianNetwork([bw.GaussianNode("A")]).log_likelihood(pd.DataFrame({"A": [0]})).round(3).tolist()
        [-0.919]
        """

        def answer(part: pd.DataFrame) -> pd.Series:
            logs = arc_reversal.completed(self._model.equations, self._model.read_cases(part, ignore)).log_densities
            return pd.Series(logs, part.index, name="log_likelihood")

        return map_rows(answer, cases)

    def sample(self, n: int, given: Given = None, seed: Seed = None) -> pd.DataFrame:
        """Independent cases from the exact posterior.

        Parameters
        ----------
        n : int
            How many.
        given : dict, optional
            As for `query`.
        seed : int or Generator, optional
            Makes the cases repeatable.

        Returns
        -------
        DataFrame
            A column of floats for each variable.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A"), bw.GaussianNode("B", parents={"A": 2})])
        >>> net.sample(2, {"B": 10})["B"].tolist()
        [10.0, 10.0]
        """
        check_count(n, "The number of samples", minimum=0)
        if (needed := 2 * 8 * int(n) * len(self._graph.names)) > DEFAULT_MEMORY_LIMIT:
            raise TooLargeError(f"{n:,} samples need {needed:,} bytes; draw them in several calls")
        posterior = self._conditioner.belief(self._model.findings(given))
        # Ancestral sampling: in a topological order, each variable is drawn given the ones before it.
        order = [self._graph.position_of_text[text] for text in nx.topological_sort(self._graph.pgmpy)]
        cholesky = posterior.to_cholesky(order)
        values = make_rng(seed).standard_normal((n, cholesky.shape[1])) @ cholesky.T
        values += posterior.means
        return pd.DataFrame(values, columns=self.variables, copy=False)

    def draw(
        self, given: Given = None, *, show: str = "beliefs", target: Name | None = None, title: str | None = None
    ) -> "Picture":
        """A picture of the network.

        Parameters
        ----------
        given : dict, optional
            The findings, which are marked.
        show : {"beliefs", "tables", "graph"}, default "beliefs"
            Each variable's mean and sd, with the slopes on the edges; each variable's equation; or names alone.
        target : name, optional
            A variable to stand out.
        title : str, optional
            A heading.

        Returns
        -------
        Picture
            It shows itself in a notebook, and `save` writes it as HTML, SVG, PNG, PDF or DOT.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.GaussianNetwork([bw.GaussianNode("A"), bw.GaussianNode("B", parents={"A": 2})])
        >>> net.draw({"B": 10}).save("numbers.svg")
        """

        position = None if target is None else self._graph.variables.position(target)
        scene = Scene(self._graph, Evidence({}, {}), target=position, title=title)
        return draw_gaussian(self._conditioner, self._model.findings(given), scene, VIEWS.match(show))

    @classmethod
    def from_pgmpy(cls, model: "LinearGaussianBayesianNetwork") -> "GaussianNetwork":
        """A network with the equations of a pgmpy model.

        Parameters
        ----------
        model : pgmpy.models.LinearGaussianBayesianNetwork

        Returns
        -------
        GaussianNetwork

        Raises
        ------
        ModelError
            For another kind of model, or an equation that does not fit the graph.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.GaussianNetwork.from_pgmpy(bw.GaussianNetwork([bw.GaussianNode("A")]).to_pgmpy()).variables
        ['A']
        """

        return GaussianNetwork(gaussian_from_pgmpy(model))

    def to_pgmpy(self) -> "LinearGaussianBayesianNetwork":
        """A new pgmpy model of this network, in its own units.

        Returns
        -------
        pgmpy.models.LinearGaussianBayesianNetwork

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.GaussianNetwork([bw.GaussianNode("A")]).to_pgmpy().check_model()
        True
        """

        return gaussian_to_pgmpy(self._model.nodes)


def _read_toml(spec: Specification) -> GaussianNetwork:
    nodes, provenance = read_gaussian(spec.keys)
    return GaussianNetwork(nodes, provenance=provenance)


def _write_toml(network: GaussianNetwork, path: str | PathLike[str]) -> None:
    if not is_toml(path):
        raise FormatError("only TOML can hold a Gaussian network, so the name must end in .toml", path)
    write_lines(gaussian_lines(network._model), path)


KIND = Kind(
    name="gaussian",
    model_class=GaussianNetwork,
    read=_read_toml,
    write=_write_toml,
    questions=QUESTIONS,
    reference="bayeswork.check.reference.gaussian:make_reference",
)
