"""A network from a table of cases."""

from collections.abc import Callable, Iterable

from bayeswork.core.errors import BayesworkError, check_count
from bayeswork.core.labels import Labels, Name, listed
from bayeswork.gaussian.network import GaussianNetwork
from bayeswork.inference.em import MAX_ITER, TOLERANCE, Estimate, Stopping
from bayeswork.inference.sampling import Seed, generator
from bayeswork.learning.cpdag import Edges, Tiers
from bayeswork.learning.dataset import Hidden, TrainingTable, Weights, with_arcs
from bayeswork.learning.gaussian import learn_gaussian
from bayeswork.learning.learnt import LearntGaussianNetwork, LearntNetwork, provenance_of
from bayeswork.learning.options import METHODS, SearchOptions
from bayeswork.learning.parameters import Estimator
from bayeswork.learning.scores import ScoreName
from bayeswork.network.model import Model, Provenance
from bayeswork.network.network import Network
from bayeswork.smoothing import PseudoCounts, Smoothing
from bayeswork.tables.encoder import Bins
from bayeswork.tables.partitions import Frame

_KINDS = Labels(["discrete", "gaussian"], "a kind of network to learn")


def learn(
    data: Frame,
    structure: Edges | Network | GaussianNetwork | str | None = None,
    smoothing: Smoothing = 1.0,
    categorical: Name | Iterable[Name] | None = None,
    seed: Seed = None,
    *,
    kind: str | None = None,
    weights: Weights = None,
    ignore: Name | Iterable[Name] | None = None,
    bins: Bins = None,
    target: Name | None = None,
    tiers: Tiers | None = None,
    required: Edges | None = None,
    forbidden: Edges | None = None,
    max_parents: int | None = None,
    score: ScoreName | None = None,
    resamples: int | None = None,
    hidden: Hidden | None = None,
    steps: int | None = None,
    max_iter: int = MAX_ITER,
    tolerance: float = TOLERANCE,
    progress: Callable[[str], object] | None = None,
) -> LearntNetwork | LearntGaussianNetwork:
    """Learn a network from a table: its graph by a search, and its tables by counting or, with blanks, by EM.

    Parameters
    ----------
    data : DataFrame
        A pandas, Polars or Arrow table with a row for each case. With a given structure it may be Dask's.
    structure : str, list of (parent, child) or Network, optional
        By default the graph is searched for. ``"tree"`` is Chow and Liu's tree, ``"tan"`` is tree-augmented naive
        Bayes for the `target`, and ``"pc"`` and ``"ges"`` are pgmpy's searches. A network gives its states too.
    smoothing : float, MEstimate or BDeu
        The count added to every entry of a table: 1 is Laplace's rule, and 0 is none.
    categorical : name or list of names, optional
        Columns in which every value is a state, even if it is a number.
    seed : int or Generator, optional
        For the search, resampling and EM's random starts. Without it, every run gives the same network.
    kind : {"discrete", "gaussian"}, optional
        ``"gaussian"`` keeps numbers as numbers, and gives a `GaussianNetwork`; see docs/gaussian.md for its options.
        The default is discrete, or the kind of the network given as `structure`.
    weights : name or array, optional
        How many cases each row stands for. A column named here is not a variable.
    ignore : name or list of names, optional
        Columns to leave out.
    bins : int or dict, optional
        How many bins to cut numbers into, or ``{column: number or cuts}``. By default 3 to 5, by the number of rows.
    target : name, optional
        A column to predict. Numbers are cut, and the default search chooses its neighbours, to that end.
    tiers : list of lists of names, optional
        Columns from the earliest to the latest, where ``...`` is a tier of all the others. No edge runs backwards.
    required, forbidden : list of (parent, child), optional
        Edges that the search must keep, and must avoid.
    max_parents : int, optional
        The most parents that the search may give a variable.
    score : {"blend", "bic", "aic", "bdeu", "k2"}, optional
        What the default search or GES maximises. The default is ``"blend"``.
    resamples : int, optional
        Search so many bootstrap samples and keep the edges that over half agree on. See `Network.edge_strength`.
    hidden : dict, optional
        Variables of a given structure that no case observes, as ``{name: states or their number}``.
    steps : int, optional
        Take exactly so many plain steps of EM from the tables of the network given as `structure`.
    max_iter : int
        The most steps that EM may take to converge.
    tolerance : float
        EM has converged when two steps gain less than this much log-likelihood a case.
    progress : callable, optional
        Called with a line of text at each step. For resamples the line is a progress bar.

    Returns
    -------
    Network
        It also has ``objective``, the fit after each step of EM; ``converged``; and ``why_empty``, the reason if a
        search found no edge.

    Raises
    ------
    BayesworkError
        If a column is neither plainly states nor plainly numbers, or the options contradict each other.

    Examples
    --------
    >>> import bayeswork as bw
    >>> cases = bw.example("burglary").network.sample(50_000, seed=0)
    >>> bw.learn(cases).parents("Alarm")
    ['Burglary', 'Earthquake']
    """
    stopping, random = Stopping(max_iter, tolerance), generator(0 if seed is None else seed)
    options = SearchOptions(required, forbidden, tiers, max_parents, score, resamples)
    if progress and not callable(progress):
        raise BayesworkError("progress is a function that takes a line of text, such as print")
    progress = progress or str
    if kind is None:
        kind = "gaussian" if isinstance(structure, GaussianNetwork) else "discrete"
    if _KINDS.match(kind) == "gaussian":
        _check_not_given(
            smoothing=None if smoothing == 1 else smoothing,
            categorical=categorical,
            bins=bins,
            target=target,
            hidden=hidden,
            steps=steps,
        )
        cases = TrainingTable(data, weights, ignore, None)
        return learn_gaussian(cases, structure, options, stopping, random, progress)
    if isinstance(structure, GaussianNetwork):
        raise BayesworkError("A Gaussian network has no states: for a discrete one, give its edges as the structure")
    typed = Model(structure.nodes) if isinstance(structure, Network) else None
    start = typed.tables if typed and typed.has_tables else None
    if steps is not None:
        check_count(steps, "steps", least=0)
        if start is None:
            raise BayesworkError("steps start from a network's own tables: give such a network as the structure")

    cases = TrainingTable(data, weights, ignore, hidden)
    if structure is None or isinstance(structure, str):
        method = METHODS.match("hill-climbing" if structure is None else structure)
        options.check(method, cases, target)
        nodes, rows = cases.read(cases.outline_of_edges([]), categorical, bins, target)
        smoothed = PseudoCounts(smoothing, [node.name for node in nodes])
        arcs, provenance, why_empty = options.search(method, nodes, rows.parts[0], target, random, progress)
        nodes = with_arcs(nodes, arcs)
    else:
        options.check_unused()
        if isinstance(structure, Network):
            outline, provenance = cases.outline_of_nodes(structure.nodes), provenance_of(structure)
        else:
            outline, provenance = cases.outline_of_edges(structure), Provenance()
        nodes, rows = cases.read(outline, categorical, bins, target)
        smoothed, why_empty = PseudoCounts(smoothing, [node.name for node in nodes]), None

    estimator = Estimator(Model(nodes), rows, smoothed, progress)
    provenance = provenance._replace(hidden=[nodes[variable].name for variable in estimator.hidden])
    if start is None or steps is None:
        estimate = estimator.best(stopping, random, start)
    elif steps:
        estimate = estimator.stepped(start, steps)
    else:
        unchanged = [node.changed(table=table) for node, table in zip(nodes, start, strict=True)]
        return LearntNetwork(unchanged, provenance, Estimate(start, [], converged=False))
    return LearntNetwork(estimator.nodes(estimate), provenance, estimate, why_empty)


def _check_not_given(**discrete_options: object) -> None:
    if given := [name for name, value in discrete_options.items() if value is not None]:
        raise BayesworkError(f"A Gaussian network takes no {listed(given)}, which only a discrete network has use for")
