"""Structure and parameter learning from a data set: the public function `learn`."""

from collections.abc import Callable, Iterable

import numpy as np

from bayeswork.core.errors import BayesworkError, check_count
from bayeswork.core.labels import Labels, Name, format_list
from bayeswork.gaussian.network import MixedNetwork
from bayeswork.inference.em import MAX_ITER, TOLERANCE, Estimate, StoppingRule
from bayeswork.inference.sampling import Seed, make_rng
from bayeswork.kinds.base import get_kind_name
from bayeswork.learning.cpdag import Edges, Tiers
from bayeswork.learning.dataset import Hidden, TrainingData, Weights, assign_parents
from bayeswork.learning.learnt import LearntMixedNetwork, LearntNetwork, copy_provenance, list_binned
from bayeswork.learning.mixed import learn_gaussian, learn_mixed
from bayeswork.learning.options import METHODS, SearchOptions
from bayeswork.learning.parameters import ParameterEstimator
from bayeswork.learning.scores import ScoreName
from bayeswork.learning.temporal import learn_temporal
from bayeswork.network.model import Model, Provenance
from bayeswork.network.network import Network, get_model
from bayeswork.smoothing import CPTSmoothing, PseudoCounts
from bayeswork.tables.encoder import Bins
from bayeswork.tables.partitions import Frame
from bayeswork.temporal.network import TemporalNetwork
from bayeswork.temporal.series import ColumnNames, SeriesOptions
from bayeswork.temporal.times import Every

_KINDS = Labels(["discrete", "mixed", "gaussian", "temporal"], "a kind of network to learn")


def learn(
    data: Frame,
    structure: Edges | Network | MixedNetwork | str | None = None,
    smoothing: CPTSmoothing = "auto",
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
    by: ColumnNames = None,
    time: ColumnNames = None,
    every: Every = None,
    steps: int | None = None,
    max_iter: int = MAX_ITER,
    tolerance: float = TOLERANCE,
    progress: Callable[[str], object] | None = None,
) -> LearntNetwork | LearntMixedNetwork | TemporalNetwork:
    """Learn a network's structure by search, and its CPTs by counting or, with missing values, by EM.

    Parameters
    ----------
    data : DataFrame
        A row for each case, in pandas, Polars or Arrow, or in Dask if a discrete structure is given.
    structure : str, list of (parent, child) or Network, optional
        The default is hill climbing. ``"tree"`` is the Chow-Liu tree, ``"tan"`` is tree-augmented naive Bayes for
        the `target`, and ``"pc"`` and ``"ges"`` are pgmpy's PC and GES. A network supplies its states too.
        A CPT row that you typed is kept if it has no cases, and a typed 0 if no case contradicts it.
    smoothing : "auto", float, MEstimate or BDeu
        ``"auto"`` shrinks a row with few cases towards what a regression on the parents predicts. A number is the
        pseudo-count added to every entry of a CPT: 1 is Laplace smoothing, and 0 is maximum likelihood.
    categorical : name or list of names, optional
        Columns in which every value is a state, even if it is a number.
    seed : int or Generator, optional
        The seed of the search, the bootstrap and EM's random starts. Without it, every run gives the same network.
    kind : {"discrete", "mixed", "gaussian", "temporal"}, optional
        ``"mixed"`` keeps numbers as numbers, in a `MixedNetwork`, and ``"gaussian"`` takes only numbers; see
        docs/gaussian.md for their options.
        ``"temporal"`` gives a hidden Markov model with the one `hidden` chain; see docs/time.md.
        The default is discrete, or the kind of the network given as `structure`.
    weights : name or array, optional
        The number of cases that each row stands for. A column named here is not a variable.
    ignore : name or list of names, optional
        Columns to leave out.
    bins : int or dict, optional
        The number of bins for a numeric column, or ``{column: number or bin edges}``. The default is 3 to 5
        equal-frequency bins, depending on the number of rows, or with a `target` the bins that MDL chooses.
    target : name, optional
        A column to predict. Bin edges, and its parents and children in hill climbing, are chosen to predict it well.
    tiers : list of lists of names, optional
        Columns from the earliest to the latest, where ``...`` is a tier of all the others. No edge runs backwards.
    required, forbidden : list of (parent, child), optional
        Edges that the graph must have, and must not have.
    max_parents : int, optional
        The most parents that the search may give a variable.
    score : {"blend", "bic", "aic", "bdeu", "k2"}, optional
        The score that hill climbing or GES maximises. The default is ``"blend"``.
    resamples : int, optional
        The number of bootstrap samples to search. Edges found in over half are kept, if one search of all the cases
        connects their ends; see `Network.edge_strength`.
    hidden : dict, optional
        Variables that no case observes, as ``{name: states or their number}``. With no `structure` they are latent
        classes: each is a parent of every column.
    by, time, every
        For a temporal network, as for `TemporalNetwork.filter`.
    steps : int, optional
        Take exactly this many unaccelerated steps of EM from the CPTs of the network given as `structure`.
    max_iter : int
        The most steps that EM may take to converge.
    tolerance : float
        EM has converged when two steps gain less than this much log-likelihood per case.
    progress : callable, optional
        Called with a line of text at each step. For resamples the line is a progress bar.

    Returns
    -------
    Network, MixedNetwork, GaussianNetwork or TemporalNetwork
        It also has ``objective``, the log-likelihood plus the log prior after each step of EM; ``converged``; and,
        after a search, ``why_empty``, the reason if it found no edge.

    Raises
    ------
    BayesworkError
        If a column is neither clearly categorical nor clearly numeric, or the options contradict each other.

    Examples
    --------
    >>> import bayeswork as bw
    >>> cases = bw.example("burglary").network.sample(50_000, seed=0)
    >>> bw.learn(cases).parents("Alarm")
    ['Burglary', 'Earthquake']
    """
    stopping, random = StoppingRule(max_iter, tolerance), make_rng(0 if seed is None else seed)
    options = SearchOptions(required, forbidden, tiers, max_parents, score, resamples)
    if progress and not callable(progress):
        raise BayesworkError("progress is a function that takes a line of text, such as print")
    progress = progress or str  # a callable that prints nothing
    kind = _KINDS.match(_infer_kind(structure) if kind is None else kind)

    if kind == "temporal":
        if structure is not None:
            raise BayesworkError(
                "A temporal network takes no structure: build one with initial parameters, and use its `fit`"
            )
        _refuse_options("A temporal network", weights=weights, bins=bins, target=target, steps=steps)
        options.check_unused()
        series = SeriesOptions(by, time, every, ignore=ignore)
        return learn_temporal(data, hidden, smoothing, categorical, series, stopping, random, progress)
    _refuse_options('Without kind="temporal", `learn`', by=by, time=time, every=every)
    if kind == "mixed":
        _refuse_options("A mixed network", bins=bins, target=target, steps=steps)
        training = TrainingData(data, weights, ignore, hidden)
        return learn_mixed(training, structure, options, smoothing, categorical, stopping, random, progress)
    if kind == "gaussian":
        _refuse_options(
            "A Gaussian network",
            smoothing=None if smoothing in ("auto", 1) else smoothing,
            categorical=categorical,
            bins=bins,
            target=target,
            hidden=hidden,
            steps=steps,
        )
        training = TrainingData(data, weights, ignore, None)
        structure = "hill-climbing" if structure is None else structure
        return learn_gaussian(training, structure, options, stopping, random, progress)
    if isinstance(structure, MixedNetwork):
        raise BayesworkError("The structure has continuous variables: for a discrete network, give its edges instead")
    training = TrainingData(data, weights, ignore, hidden)
    return _learn_discrete(
        training, structure, options, smoothing, categorical, bins, target, steps, stopping, random, progress
    )


def _infer_kind(structure: object) -> str:
    return get_kind_name(structure) if isinstance(structure, MixedNetwork | TemporalNetwork) else "discrete"


def _learn_discrete(
    training: TrainingData,
    structure: Edges | Network | str | None,
    options: SearchOptions,
    smoothing: CPTSmoothing,
    categorical: Name | Iterable[Name] | None,
    bins: Bins,
    target: Name | None,
    steps: int | None,
    stopping: StoppingRule,
    random: np.random.Generator,
    progress: Callable[[str], object],
) -> LearntNetwork:
    given = get_model(structure) if isinstance(structure, Network) else None
    start = given.cpts if given and given.has_cpts else None
    if steps is not None:
        check_count(steps, "steps", minimum=0)
        if start is None:
            raise BayesworkError("steps start from a network's CPTs: give a network that has them as the structure")

    method, provenance, why_empty = None, Provenance(), None
    if structure is None and training.hidden:  # latent classes
        structure = [(name, column) for name in training.hidden for column in training.columns]
        provenance = Provenance(noncausal=True)
    if structure is None or isinstance(structure, str):
        method = METHODS.match("hill-climbing" if structure is None else structure)
        options.check(method, training, target)
        nodes = training.match_edges([])
    elif isinstance(structure, Network):
        options.check_unused()
        nodes, provenance = training.match_nodes(structure.nodes), copy_provenance(structure)
    else:
        options.check_unused()
        nodes = training.match_edges(structure)
    nodes, encoded = training.encode_states(nodes, categorical, bins, target)
    pseudo_counts = PseudoCounts(smoothing, [node.name for node in nodes])
    if method is not None:
        arcs, provenance, why_empty = options.search_discrete(method, nodes, encoded.parts[0], target, random, progress)
        nodes = assign_parents(nodes, arcs)

    estimator = ParameterEstimator(Model(nodes), encoded, pseudo_counts, progress, given)
    hidden_names = [nodes[variable].name for variable in estimator.hidden]
    provenance = provenance._replace(hidden=hidden_names, binned=list_binned(nodes, structure, bins))
    if start is None or steps is None:
        estimate = estimator.fit(stopping, random, start)
    elif steps:
        estimate = estimator.iterate(start, steps)
    else:
        unchanged = [node.changed(table=cpt) for node, cpt in zip(nodes, start, strict=True)]
        return LearntNetwork(unchanged, provenance, Estimate(start, [], converged=False))
    return LearntNetwork(estimator.build_nodes(estimate), provenance, estimator.define_typed_rows(estimate), why_empty)


def _refuse_options(subject: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise BayesworkError(f"{subject} takes no {format_list(given)}")
