"""`Network`, the discrete Bayesian network or influence diagram, and its entry in the registry of kinds.

Its methods read their arguments and call plain functions in the modules beside this one.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any, cast

import pandas as pd

from bayeswork.core.codes import Given
from bayeswork.core.errors import BayesworkError, FormatError, ModelError
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Labels, Name, Names, State, format_list, pluralise
from bayeswork.core.pgmpy_api import DiscreteBayesianNetwork
from bayeswork.inference.sampling import Seed
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import DISCRETE, Kind, find_kind
from bayeswork.kinds.specification import Specification
from bayeswork.network import causal, editing, graph, sampling, sensitivity
from bayeswork.network.cases import (
    Ignored,
    decode_numbers,
    impute_cases,
    list_state_numbers,
    predict_posteriors,
    predict_states,
    score_cases,
)
from bayeswork.network.dirichlet import compute_interval, update_nodes
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT, Engine, query_pgmpy
from bayeswork.network.events import Compiler
from bayeswork.network.evidence import Evidence, read_assignment, read_event, read_evidence
from bayeswork.network.explain.bayes_ball import explain_independence
from bayeswork.network.explain.handout import Handout, make_exercises
from bayeswork.network.explain.junction_tree import Clusters, Messages
from bayeswork.network.explain.methods import explain_target
from bayeswork.network.formats import toml
from bayeswork.network.formats.files import write_network
from bayeswork.network.graph import MarkovStatement
from bayeswork.network.influence_diagrams import InfluenceDiagram
from bayeswork.network.model import Model, Provenance
from bayeswork.network.nodes import AnyNode, Decision, Utility
from bayeswork.network.page import render_page
from bayeswork.network.pictures import VIEWS, Around, Scene, add_posteriors, draw_network, read_around
from bayeswork.network.plates import list_copy_names
from bayeswork.network.questions import QUESTIONS
from bayeswork.network.strategy import Strategy, rank_by_vpi
from bayeswork.network.tornado import Spread, Tornado, compute_tornado
from bayeswork.render.picture import Picture
from bayeswork.render.working import Working
from bayeswork.tables.columns import Unknown
from bayeswork.tables.partitions import Frame

Variables = Name | Iterable[Name]

_ENGINES = Labels(["bayeswork", "pgmpy"], "an engine")
_DEFAULT_SPREAD = 0.1


class Network(BaseNetwork):
    """A discrete Bayesian network or, with decisions and utilities, an influence diagram.

    It is immutable, so threads can share it. Evidence is passed as `given`, in the forms that `query` describes.

    Parameters
    ----------
    nodes : list of Node, Decision and Utility
        In any order.
    memory_limit : float
        The most bytes that one exact answer may need.
    provenance : optional
        The record of how the graph was learnt, as `learn` and `load` supply it.
    slice_size : int
        The number of variables in a time slice, as `TemporalNetwork.unroll` supplies it. A slice is drawn as a column.

    Raises
    ------
    ModelError
        For an unknown parent, a cycle, or a CPT with a row that is missing or does not sum to 1.
    TooLargeError
        For a CPT with over 40 parents or 50 million entries.

    Examples
    --------
    >>> import bayeswork as bw
    >>> rain = bw.Node("Rain", ["yes", "no"], 0.1)
    >>> traffic = bw.Node("Traffic", ["yes", "no"], {"yes": 0.8, "no": 0.1}, parents=["Rain"])
    >>> round(bw.Network([rain, traffic]).ask("P(Rain=yes | Traffic=yes)"), 3)
    0.471
    """

    _kind_name = DISCRETE

    def __init__(
        self,
        nodes: Iterable[AnyNode],
        *,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        provenance: Provenance | None = None,
        slice_size: int = 0,
    ):
        self._model = Model(nodes, provenance)
        self._engine = Engine(self._model)
        self._names, self._context, self._slice_size = self._model.names, Compiler(self._engine), slice_size
        self.memory_limit = memory_limit

    def __repr__(self) -> str:
        sizes = f"{pluralise(len(self.variables), 'variable')} and {pluralise(len(self.edges), 'edge')}"
        return f"<Network of {sizes}: {format_list(self.variables)}>"

    def _read_evidence(self, given: Given) -> Evidence:
        return read_evidence(self._model, given)

    def _derive_network(self, nodes: Iterable[AnyNode], provenance: Provenance | None = None) -> "Network":
        """Return a network with this one's memory limit and, by default, its provenance restricted to the nodes."""
        nodes = editing.restore_plates(self._model, nodes)
        if provenance is None:
            provenance = self._model.provenance.restrict_to(nodes)
        return Network(nodes, memory_limit=self.memory_limit, provenance=provenance)

    # Description

    @property
    def memory_limit(self) -> float:
        """The most bytes that one answer may need. It can be set."""
        return self._engine.memory_limit

    @memory_limit.setter
    def memory_limit(self, limit: float) -> None:
        self._engine.set_memory_limit(limit)

    @property
    def nodes(self) -> list[AnyNode]:
        """The nodes, in the order given. A plate is one node, though its copies are several `variables`."""
        return list(self._model.typed_nodes)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """The (parent, child) pairs, including the edges into decisions and utilities."""
        return list(self._model.edges)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters in the full CPTs. A plate's shared CPT counts once."""
        return graph.count_parameters(self._model)

    def states(self, variable: Name) -> list[State]:
        """Return a variable's states, or a decision's options.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list of states, in the order given

        Raises
        ------
        UnknownNameError
            If there is no such variable.
        """
        model, position = self._model.locate_cpt(variable)
        return list(model.nodes[position].states)

    def parents(self, variable: Name) -> list[Name]:
        """Return a node's parents, or the variables that a decision observes.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list of names, in the order given

        Raises
        ------
        UnknownNameError
            If there is no such node.
        """
        node = _get_node(self._model, variable)
        model = self._model.locate_cpt(node.name)[0] if node.repeats else self._model
        return list(map(model.variables.match, node.parents))

    def table(self, variable: Name) -> pd.DataFrame:
        """Return a copy of a node's full CPT or utility table, which can be edited and given to a new node.

        Parameters
        ----------
        variable : name

        Returns
        -------
        DataFrame
            A row for each parent configuration, and a column for each state or one named "utility".

        Raises
        ------
        ModelError
            For a decision, or a network with no CPTs.
        """
        model, node = self._model, _get_node(self._model, variable)
        if isinstance(node, Decision):
            raise ModelError(f"{node.name} is a decision, so it has no CPT; `solve` gives its policy")
        if not isinstance(node, Utility):
            model.check_cpts()
            model, position = model.locate_cpt(node.name)
        index = model.make_index(model.positions(node.parents)) if node.parents else None
        if isinstance(node, Utility):
            return pd.DataFrame({"utility": model.get_utility_values(node).flatten()}, index)
        cpt = model.pgmpy.cpds[0].get_values().T if node.repeats else model.cpts[position]
        rows = cpt.reshape(-1, model.sizes[position])
        return pd.DataFrame(rows, index, model.make_index([position]), copy=True)

    def replace(self, *nodes: AnyNode) -> "Network":
        """Return a new network with some nodes replaced or added.

        Parameters
        ----------
        *nodes : Node, Decision or Utility
            Each replaces the node of the same name, or else is added. A binned variable keeps its bin edges if its
            states are the same and it is given no others. A node named `Roll[2]` replaces that one copy of a plate.

        Returns
        -------
        Network
            If a dropped edge hides that a binned variable confounds an effect, that effect's edges are `unsettled`.

        Raises
        ------
        ModelError
            If the result is invalid, as when a child has no row for a new state, or if a decision replaces a variable
            on which `do` could not intervene.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> cpt = net.table("JohnCalls")
        >>> cpt.loc["yes"] = [0.5, 0.5]
        >>> net.replace(bw.Node("JohnCalls", ["yes", "no"], cpt)).table("JohnCalls")
        JohnCalls   yes    no
        Alarm
        yes        0.50  0.50
        no         0.05  0.95
        """
        model, edited = self._model, editing.replace_nodes(self._model, nodes)
        decisions = [model.variables.find(node.name) for node in nodes if isinstance(node, Decision)]
        causal.check_intervention(model, [variable for variable in decisions if variable is not None])
        names = [node.name for node in nodes]
        forced = [name for name in model.provenance.forced if name not in names]
        provenance = model.provenance.restrict_to(edited)._replace(forced=forced)
        network = self._derive_network(edited, provenance)
        if masked := causal.list_masked_effects(model, network._model, names):
            unsettled = list(dict.fromkeys([*provenance.unsettled, *masked]))
            return self._derive_network(edited, provenance._replace(unsettled=unsettled))
        return network

    def remove(self, *names: Name) -> "Network":
        """Return a new network without some nodes, in which the other variables keep their joint distribution.

        Each variable is summed out by arc reversal, so its children inherit its parents. Several children are also
        joined to each other and to each other's parents. Those edges are `unsettled`, since they stand for the common
        cause that is gone, and `do` is refused at their ends. A child's counts are shared among its new rows.

        Parameters
        ----------
        *names : name
            Of variables, plates, decisions or utilities.

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            If a decision or utility that stays depends on one of them, or one is a decision with a child that stays.
            Also if a new CPT would round a `Binomial`'s smallest probabilities to 0.
        TooLargeError
            If a child's new CPT would be too large.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("traffic").network.remove("Traffic").table("Late")
        Late   yes    no
        Rain
        yes   0.26  0.74
        no    0.12  0.88
        """
        removed = {copy for name in names for copy in list_copy_names(_get_node(self._model, name))}
        return self._derive_network(*editing.remove_nodes(self._engine, removed))

    # Queries

    def query(self, target: Variables, given: Given = None, *, engine: str = "bayeswork") -> pd.Series:
        """Return the exact posterior of a variable, or the joint posterior of several, by variable elimination.

        Parameters
        ----------
        target : name or list of names
        given : dict, optional
            The evidence, as `{variable: state}`. A list of states means one of them, `{state: likelihood}` is soft
            evidence, and a missing value is unobserved. A binned variable also takes a number.
        engine : {"bayeswork", "pgmpy"}
            The library that computes it.

        Returns
        -------
        Series of probabilities by state

        Raises
        ------
        UnknownNameError
            For an unknown variable or state.
        ImpossibleEvidenceError
            If the evidence has probability 0, even if it is irrelevant to the target.
        ModelError
            If the answer depends on a decision that is not in `given`.
        TooLargeError
            If the answer needs more than `memory_limit`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.query("Burglary", {"JohnCalls": "yes", "MaryCalls": "yes"}).round(3).to_dict()
        {'yes': 0.284, 'no': 0.716}
        """
        targets, evidence = self._model.read_targets(target), self._read_evidence(given)
        if _ENGINES.match(engine) == "pgmpy":
            return self._model.to_series(targets, query_pgmpy(self._engine, targets, evidence))
        return self._model.to_series(targets, self._engine.posterior(targets, evidence))

    def marginals(self, given: Given = None, method: str = "exact") -> pd.Series:
        """Return the posterior marginal of every variable, for little more than the cost of one.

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
            If an approximation does not converge, and as for `query`.
        """
        return self._engine.tabulate_marginals(self._read_evidence(given), method)

    def probability(self, event: Given, given: Given = None) -> float:
        """Return the posterior probability of an event that assigns states to some variables.

        Parameters
        ----------
        event : dict of states by variable
            A binned variable takes a bin, and not a number.
        given : dict, optional

        Returns
        -------
        float

        Raises
        ------
        BayesworkError
            As for `query`.
        """
        return self._engine.probability(read_event(self._model, event), self._read_evidence(given))

    def most_likely(self, given: Given = None, variables: Variables | None = None) -> dict[Name, State]:
        """Return the MAP assignment: the most probable joint state of some variables, with the others summed out.

        Parameters
        ----------
        given : dict, optional
        variables : name or list of names, optional
            By default all that are unobserved, which gives the most probable explanation (MPE).

        Returns
        -------
        dict of states by variable
            Ties are broken in the same way on every run.

        Raises
        ------
        BayesworkError
            As for `query`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.most_likely({"JohnCalls": "yes", "MaryCalls": "yes"})
        {'Burglary': 'no', 'Earthquake': 'no', 'Alarm': 'yes'}
        """
        return self._engine.find_map_states(self._read_evidence(given), variables)

    def mean(
        self, target: Name, given: "Given | Frame" = None, *, unknown: Unknown = "error", ignore: Ignored = None
    ) -> float | pd.Series:
        """Return the posterior mean of a variable whose states are numbers or bins.

        Parameters
        ----------
        target : name
            A bin counts as its typical value, which `learn` sets to the mean of the cases in it.
        given : dict or DataFrame, optional
            The evidence, or a data set of cases as `predict_proba` takes it.
        unknown, ignore
            For a data set, as for `predict_proba`.

        Returns
        -------
        float, or for a data set a Series on the index of the cases

        Raises
        ------
        ModelError
            If the states are not numbers, or are bins with no typical values.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> sales = bw.Node("Sales", [0, 10], {"yes": 0.2, "no": 0.6}, parents="Sun")
        >>> net = bw.Network([bw.Node("Sun", ["yes", "no"], 0.5), sales])
        >>> net.mean("Sales", pd.DataFrame({"Sun": ["yes", "no", None]})).round(1).tolist()
        [8.0, 4.0, 6.0]
        """
        if _is_data_set(target):
            raise BayesworkError("Name the variable first, and then give the cases: mean(target, cases)")
        variable = self._model.variables.position(target)
        numbers = list_state_numbers(self._model.nodes[variable])
        if _is_data_set(given):
            posteriors = predict_posteriors(self._engine, given, (variable,), unknown, ignore)
            return (posteriors * numbers).sum(axis="columns").rename(self._model.names[variable])
        return float(self._engine.posterior((variable,), self._read_evidence(cast(Given, given))) @ numbers)

    def estimate(
        self,
        target: Variables,
        given: Given = None,
        method: str = "likelihood-weighting",
        samples: int = 10_000,
        seed: Seed = None,
    ) -> pd.DataFrame:
        """Estimate a posterior by sampling, which also works where exact inference needs too much memory.

        Parameters
        ----------
        target : name or list of names
        given : dict, optional
        method : {"likelihood-weighting", "rejection", "gibbs"}
        samples : int
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        DataFrame by state, with `probability` and its `stderr`

        Raises
        ------
        BayesworkError
            If the diagnostics show that the estimate is unreliable. The message says why, and what to try.
        """
        targets, evidence = self._model.read_targets(target), self._read_evidence(given)
        result = sampling.run_sampler(self._engine, targets, evidence, method, samples, seed)
        columns = {"probability": result.probability, "stderr": result.stderr}
        return pd.DataFrame(columns, self._model.make_index(targets))

    # Graph and causal questions

    def independent(self, x: Variables, y: Variables, given: Variables = ()) -> bool:
        """Return whether two sets of variables are d-separated, so that the graph guarantees their independence.

        Parameters
        ----------
        x, y : name or list of names
        given : name or list of names
            The observed variables.

        Returns
        -------
        bool
            If False, particular CPTs may still make them independent.

        Raises
        ------
        BayesworkError
            If a name is unknown, or is in two of the three sets.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.independent("Burglary", "Earthquake"), net.independent("Burglary", "Earthquake", given="Alarm")
        (True, False)
        """
        return graph.is_d_separated(self._model, *graph.read_separation(self._model, x, y, given))

    def markov_blanket(self, variable: Name) -> list[Name]:
        """Return a variable's Markov blanket: its parents, its children and their other parents.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list of names, in the network's order

        Raises
        ------
        UnknownNameError
            If there is no such variable.
        """
        return self._model.get_names(graph.find_markov_blanket(self._model, self._model.variables.position(variable)))

    def independencies(self) -> list[MarkovStatement]:
        """Return the local Markov statements: given its parents, each variable is independent of its non-descendants.

        Returns
        -------
        list of (`variable`, `others`, `given`)
            Every other independence in the graph follows from these.
        """
        model = self._model
        return [
            MarkovStatement(name, tuple(model.get_names(others)), tuple(model.get_names(model.parents[variable])))
            for variable, name in enumerate(model.names)
            if (others := graph.find_non_descendants(model, variable))
        ]

    def reorder(self, order: Sequence[Name]) -> "Network":
        """Return a network with the same joint distribution, built by adding the variables in another order.

        Parameters
        ----------
        order : list of names
            Every variable. Each gets as parents a minimal set of its predecessors that d-separates it from the others.

        Returns
        -------
        Network
            If any edge has changed, the graph is no longer causal: every edge is `unsettled`, and `do` is refused.

        Raises
        ------
        BayesworkError
            If the order leaves out a variable, the network has decisions, or a `Binomial` would underflow.
        """
        if self._model.decisions:
            raise ModelError("A network with decisions cannot be reordered; reorder `solve().network`")
        chance = editing.reorder_nodes(self._engine, order)
        provenance = self._model.provenance
        if {(parent, node.name) for node in chance for parent in node.parents}.difference(self._model.edges):
            provenance = provenance.restrict_to(chance).unsettle(chance)._replace(strengths=())
        return self._derive_network([*chance, *(utility.node for utility in self._model.utilities)], provenance)

    def do(self, forced: Given) -> "Network":
        """Return the network after an intervention, which cuts each forced variable from its parents and fixes it.

        Parameters
        ----------
        forced : dict of states by variable

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            If a search left out an edge or left a direction open, or a forced variable has an unsettled edge. Also if
            one is hidden, has a hidden parent, or has a confounder that `learn` cut into bins; `do(...)` in a question
            raises for these three only if they affect its answer.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> round(net.ask("P(Burglary=yes | Alarm=yes)"), 3), round(net.do({"Alarm": "yes"}).ask("P(Burglary=yes)"), 3)
        (0.374, 0.001)
        """
        model = self._model
        codes = {} if forced is None or not len(forced) else read_assignment(model, forced)
        causal.check_intervention(model, codes)
        names = dict.fromkeys([*model.provenance.forced, *model.get_names(codes)])
        return self._derive_network(editing.intervene(model, codes), model.provenance._replace(forced=list(names)))

    def adjustment_set(self, treatment: Name, outcome: Name) -> list[Name]:
        """Return a minimal adjustment set for the effect of a treatment, by the back-door criterion.

        Parameters
        ----------
        treatment, outcome : name

        Returns
        -------
        list of names
            Observed variables only. It is empty if there is no confounding.

        Raises
        ------
        ModelError
            If no set meets the criterion, or the graph may not be causal, as for `do`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> graph = [bw.Node("Age"), bw.Node("Drug", parents="Age"), bw.Node("Cured", parents=["Age", "Drug"])]
        >>> bw.Network(graph).adjustment_set("Drug", "Cured")
        ['Age']
        """
        model = self._model
        return model.get_names(causal.find_adjustment_set(model, *map(model.variables.position, (treatment, outcome))))

    # Data sets

    def predict_proba(
        self, cases: Frame, target: Variables, *, unknown: Unknown = "error", ignore: Ignored = None
    ) -> pd.DataFrame:
        """Return the target's posterior for each case in a data set.

        Parameters
        ----------
        cases : pandas, Polars, Arrow or Dask DataFrame
            A missing value is unobserved. The target's column is not read, nor is one that names no variable.
        target : name or list of names
            Several give their joint posterior.
        unknown : {"error", "blank"}
            Whether a value that is not a state raises an error, or counts as missing.
        ignore : name or list of names, optional
            Columns not to read.

        Returns
        -------
        DataFrame
            A column for each state, on the index of the cases. It is lazy for Dask.

        Raises
        ------
        UnknownNameError
            If a value is not a state, or a column seems to hold a variable under another name.
        ImpossibleEvidenceError
            If a case has probability 0.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> cases = pd.DataFrame({"JohnCalls": ["yes", "yes"], "Mary Calls": ["yes", None]})
        >>> bw.example("burglary").network.predict_proba(cases, "Burglary")["yes"].round(3).tolist()
        [0.284, 0.016]
        """
        return predict_posteriors(self._engine, cases, self._model.read_targets(target), unknown, ignore)

    def predict(self, cases: Frame, target: Name, *, unknown: Unknown = "error", ignore: Ignored = None) -> pd.Series:
        """Return the target's most probable state for each case.

        Parameters
        ----------
        cases, unknown, ignore
            As for `predict_proba`.
        target : name
            One variable. `impute` fills in several jointly.

        Returns
        -------
        Series of states, on the index of the cases
        """
        return predict_states(self._engine, cases, self._model.read_targets(target), unknown, ignore)

    def impute(self, cases: Frame, *, unknown: Unknown = "error", ignore: Ignored = None) -> pd.DataFrame:
        """Return a copy of the cases with each row's missing values replaced by their joint MAP states.

        Variables with no column are summed out. If that ties too many of a row's missing values together, that row is
        filled greedily, one value at a time.

        Parameters
        ----------
        cases, unknown, ignore
            As for `predict_proba`.

        Returns
        -------
        DataFrame
            The same columns. A missing number of a binned variable becomes its bin's typical value.
        """
        return impute_cases(self._engine, cases, unknown, ignore)

    def log_likelihood(self, cases: Frame, *, unknown: Unknown = "error", ignore: Ignored = None) -> pd.Series:
        """Return the natural logarithm of each case's probability.

        Parameters
        ----------
        cases, unknown, ignore
            As for `predict_proba`.

        Returns
        -------
        Series of floats, on the index of the cases
        """
        return score_cases(self._engine, cases, unknown, ignore)

    def sample(self, n: int, given: Given = None, seed: Seed = None, *, numbers: bool = False) -> pd.DataFrame:
        """Draw independent cases from the exact posterior. Nothing is rejected, so rare evidence costs no more.

        Parameters
        ----------
        n : int
        given : dict, optional
        seed : int or numpy.random.Generator, optional
        numbers : bool
            Give typical values in place of bins, and integer states as plain integers.

        Returns
        -------
        DataFrame
            A column for each variable, which is categorical unless it holds numbers.
        """
        samples = sampling.sample(self._engine, n, self._read_evidence(given), seed)
        if numbers:
            decode_numbers(self._model, samples)
        return samples

    # Sensitivity analysis

    def next_test(self, target: Variables, given: Given = None) -> pd.Series:
        """Rank the unobserved variables by their mutual information with the target, given the evidence.

        Parameters
        ----------
        target : name or list of names
        given : dict, optional

        Returns
        -------
        Series of bits, largest first
            A variable that an open decision affects is left out.
        """
        targets, evidence = self._model.read_targets(target), self._read_evidence(given)
        return sensitivity.rank_by_information(self._engine, targets, evidence)

    def influence(self, target: Variables, given: Given) -> pd.DataFrame:
        """Return the target's posterior with each piece of evidence left out in turn.

        Parameters
        ----------
        target : name or list of names
        given : dict
            A decision's option is never left out.

        Returns
        -------
        DataFrame
            A row for each variable left out, the most influential first, and a column for each state.
        """
        targets, evidence = self._model.read_targets(target), self._read_evidence(given)
        return sensitivity.leave_out_evidence(self._engine, targets, evidence)

    def what_if(self, target: Variables, by: Variables, given: Given = None) -> pd.DataFrame:
        """Return the target's posterior for each joint state of some other variables or decisions.

        Parameters
        ----------
        target, by : name or list of names
        given : dict, optional
            Any evidence on `by` is ignored.

        Returns
        -------
        DataFrame
            A row for each joint state of `by`, and a column for each of the target's. An impossible row is NaN.

        Raises
        ------
        ImpossibleEvidenceError
            If every row is impossible.
        """
        targets, varied = self._model.read_targets(target), self._model.read_targets(by)
        return sensitivity.vary_evidence(self._engine, targets, varied, self._read_evidence(given))

    def sensitivity(self, event: Given, given: Given = None) -> pd.DataFrame:
        """Return the derivative of an event's posterior probability with respect to every CPT entry.

        The rest of the entry's row co-varies in proportion, or evenly if it is all 0. An entry of a plate moves in
        every copy at once.

        Parameters
        ----------
        event : dict of states by variable
        given : dict, optional

        Returns
        -------
        DataFrame
            The `variable`, `state`, `given`, `probability` and `derivative` of each entry, steepest first.

        Raises
        ------
        TooLargeError
            If the report, at a few hundred bytes an entry, would need more than `memory_limit`.
        """
        codes, evidence = read_event(self._model, event), self._read_evidence(given)
        return sensitivity.compute_derivatives(self._engine, codes, evidence)

    def tornado(
        self, event: Given, given: Given = None, spread: float | None = None, *, relative: bool | None = None
    ) -> Tornado:
        """Run a one-way sensitivity analysis: find the range of an event's probability as each parameter varies alone.

        The rest of the parameter's row co-varies in proportion, and a 0 or 1 is structural and stays. A row sums to 1,
        so its least influential entry is left out. The parameters of a `NoisyOr` are its causes and its leak, and those
        of `Rules` are the rules' outcomes. A `Binomial` whose p is a parent has none.

        Parameters
        ----------
        event : dict of states by variable
        given : dict, optional
        spread : float, optional
            How far a parameter p moves each way, within [0, 1]: with 0.1, 0.3 runs from 0.2 to 0.4.
        relative : bool, optional
            Move by spread · min(p, 1 - p), so that a rare event stays rare. If `spread` is not given, it is 0.1 and
            this is the default: 0.003 runs from 0.0027 to 0.0033.

        Returns
        -------
        DataFrame
            The `variable`, `state`, `given` and `probability` of each parameter; the event's exact `low` and `high`;
            the `swing` between them, widest first; and the parameter's values `low_at` and `high_at` that give them.
            Its `.draw()` is the tornado diagram, and `.save(path)` writes that.

        Raises
        ------
        TooLargeError
            If the report would need more than `memory_limit`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> late = bw.Node("Late", ["yes", "no"], {"yes": 0.5, "no": 0.1}, parents="Rain")
        >>> net = bw.Network([bw.Node("Rain", ["yes", "no"], 0.25), late])
        >>> net.tornado({"Late": "yes"})[["variable", "given", "low", "high"]]
          variable     given     low    high
        0     Late  Rain=yes  0.1875  0.2125
        1     Rain            0.1900  0.2100
        2     Late   Rain=no  0.1925  0.2075
        """
        codes, evidence = read_event(self._model, event), self._read_evidence(given)
        size = _DEFAULT_SPREAD if spread is None else spread
        is_relative = spread is None if relative is None else relative
        return compute_tornado(self._engine, codes, evidence, Spread(size, is_relative))

    # Decisions

    def solve(self, given: Given = None) -> Strategy["Network"]:
        """Solve the influence diagram: find the policies that maximise the expected sum of the utilities.

        Decisions are taken in the graph's order, and each remembers the earlier ones and all that they observed.

        Parameters
        ----------
        given : dict, optional
            Evidence that every decision knows. Evidence on a decision is an option already taken.

        Returns
        -------
        Strategy
            `.utility` is the maximum expected utility, and `.policy(decision)` a Series of options by what the decision
            observes. `.network` has the policies as CPTs, and `.explain()` is the worked solution.

        Raises
        ------
        ModelError
            If there is no utility, no path joins two decisions, or the evidence depends on an open decision.
        TooLargeError
            If a table over all that a decision must remember needs more than `memory_limit`, as in a long sequence.

        Examples
        --------
        >>> import bayeswork as bw
        >>> take = bw.Decision("Umbrella", ["take", "leave"], sees="Rain")
        >>> comfort = bw.Utility("Comfort", bw.Rules([({"Umbrella": "take"}, -1), ({"Rain": "yes"}, -5)], otherwise=0))
        >>> best = bw.Network([bw.Node("Rain", ["yes", "no"], 0.3), take, comfort]).solve()
        >>> round(best.utility, 2), best.policy("Umbrella").to_dict()
        (-0.3, {'yes': 'take', 'no': 'leave'})
        """
        return Strategy(InfluenceDiagram(self._engine, self._read_evidence(given)), self._derive_network)

    def expected_utility(self, decision: Name, given: Given = None) -> pd.Series:
        """Return the expected utility of each option of a decision, with the later decisions taken optimally.

        Parameters
        ----------
        decision : name
            The first decision that is not in `given`.
        given : dict, optional
            The earlier decisions and the evidence so far. What the decision observes counts only if it is given.

        Returns
        -------
        Series of floats by option

        Raises
        ------
        ModelError
            If an earlier decision is not given, and as for `solve`.
        """
        variable = self._model.variables.position(decision)
        diagram = InfluenceDiagram(self._engine, self._read_evidence(given))
        return diagram.evaluate_options(variable).tabulate_options(self._model)

    def value_of_information(self, decision: Name, given: Given = None) -> pd.Series:
        """Return the value of perfect information: the most that it is worth paying to observe each variable.

        Parameters
        ----------
        decision : name
            The open decision before which it would be observed. Every open decision is taken optimally.
        given : dict, optional
            As for `solve`.

        Returns
        -------
        Series
            The gain in maximum expected utility, largest first, for each unobserved variable that is not a descendant
            of the decision. It is 0 for one that the decision observes anyway.

        Raises
        ------
        ModelError
            As for `solve`.
        """
        variable = self._model.variables.position(decision)
        return rank_by_vpi(InfluenceDiagram(self._engine, self._read_evidence(given)), variable)

    # Learning

    @property
    def unsettled(self) -> list[tuple[Name, Name]]:
        """The edges that may not be causal, such as the reversible ones of a CPDAG. A hand-built network has none."""
        return list(self._model.provenance.unsettled)

    @property
    def edge_strength(self) -> pd.DataFrame:
        """The bootstrap confidence in each edge from `learn(data, resamples=...)`, strongest first.

        `strength` is the share of resamples in which `from` and `to` were adjacent. `direction` is the share of those
        in which the edge ran that way, where a reversible edge counts half for each way.
        """
        frame = pd.DataFrame(list(self._model.provenance.strengths), columns=["from", "to", "strength", "direction"])
        return frame.astype({"strength": float, "direction": float})

    def update(
        self, cases: Frame, experience: float | None = None, *, unknown: Unknown = "error", ignore: Ignored = None
    ) -> "Network":
        """Return a new network by Dirichlet updating, with each CPT row at its posterior mean given the cases.

        A row keeps its equivalent sample size in every file format, so two updates with complete cases equal one. A
        learnt row starts with its cases and pseudo-counts, and a replaced node starts afresh. A row with no cases is
        unchanged, as is a 0 or 1 that you typed, but not a learnt 0. A `NoisyOr` or `Rules` that changes becomes a full
        CPT. The copies of a plate pool their cases.

        EM handles missing values. Its expected counts move a row, but only a case that observes a variable and all its
        parents adds to the sample size. While a variable stays unobserved, they carry over to the next update; they
        never weigh against cases that observe it. A CPT changes only if a case observes its variable or a descendant.

        Parameters
        ----------
        cases : pandas, Polars, Arrow or Dask DataFrame
            Each case must give the option of every decision that affects another column. Empty cases are skipped.
        experience : float, optional
            The equivalent sample size of each typed row that has none yet. By default it is 10 or, if that is more,
            the number of cases in which the row's rarest entry would occur once.
        unknown, ignore
            As for `predict_proba`.

        Returns
        -------
        Network

        Raises
        ------
        ImpossibleEvidenceError
            If a case contradicts a 0 or 1 that you gave. The message names its row and column.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.Network([bw.Node("Leak", ["yes", "no"], 0.2)])
        >>> cases = pd.DataFrame({"Leak": ["yes"] * 6 + ["no"] * 4})
        >>> net.update(cases, experience=10).table("Leak").round(3).to_dict("records")
        [{'yes': 0.4, 'no': 0.6}]
        """
        return self._derive_network(update_nodes(self._engine, cases, experience, unknown, ignore))

    def interval(self, question: str, level: float = 0.95, seed: Seed = None) -> tuple[float, float]:
        """Return a credible interval for the answer to a question, from the counts behind the CPTs.

        The question is asked of 1,000 networks drawn from the rows' Dirichlet posteriors, and again without the
        smoothing and, if a row has few cases, under the regression prior. The result spans them all. The graph and the
        bins are taken as right, and a CPT with no counts as exact.

        Parameters
        ----------
        question : str
            Any question that `ask` answers with a number.
        level : float
            The share of each set of answers that the interval contains.
        seed : int or numpy.random.Generator, optional
            Without it, every call gives the same interval.

        Returns
        -------
        (low, high)

        Raises
        ------
        ModelError
            If no CPT has counts, or the answer depends on a CPT that was fitted with no case that observes its family.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> coin = bw.learn(pd.DataFrame({"Coin": ["heads"] * 60 + ["tails"] * 40}))
        >>> [round(end, 1) for end in coin.interval("P(Coin=heads)")]
        [0.5, 0.7]
        """
        return compute_interval(self._evaluator, question, level, seed)

    # Worked solutions and pictures

    def explain(
        self,
        target: Variables | Mapping[Name, State],
        given: Given = None,
        method: str = "elimination",
        order: Sequence[Name] | None = None,
        exact: bool = False,
        *,
        brief: bool = False,
        clusters: Clusters | None = None,
        messages: Messages | None = None,
        samples: int | None = None,
        seed: Seed = None,
    ) -> Working:
        """Return the worked solution of `query`, `probability`, `expected_utility` or `ask`.

        Parameters
        ----------
        target : name, list of names, dict or str
            The query variables, an event as `{variable: state}`, a decision, or a whole question as `ask` takes it.
        given : dict, optional
        method : {"elimination", "enumeration", "bayes", "junction-tree", "likelihood-weighting", "rejection", "gibbs"}
        order : list of names, optional
            The variables to eliminate first. Each is shown, even if it is barren or observed.
        exact : bool
            Compute in fractions.
        brief : bool
            Show only what a lecturer writes on the board.
        clusters, messages : list, optional
            A junction tree and message schedule to follow, as from a textbook. docs/teachers.md gives their forms.
        samples : int, optional
            How many samples a sampling method draws; 10,000 by default.
        seed : int or numpy.random.Generator, optional
            With the same seed, `estimate` draws the same samples.

        Returns
        -------
        Working
            The steps, with the answer as `result`.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability 0.
        TooLargeError
            If the solution's factors would not fit in `memory_limit`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> print(bw.example("traffic").network.explain("Late", brief=True))
        P(Late) by variable elimination
        ...
           P(Late) = Σ_Traffic P(Late | Traffic) × Σ_Rain P(Rain) × P(Traffic | Rain)
        ...
           yes     0.134
           no      0.866
        """
        evidence = self._read_evidence(given)
        options = {"order": order, "clusters": clusters, "messages": messages, "samples": samples, "seed": seed}
        return explain_target(self._evaluator, target, evidence, method=method, exact=exact, brief=brief, **options)

    def explain_independence(self, x: Variables, y: Variables, given: Variables = ()) -> Working:
        """Return the worked solution of `independent`, by Bayes ball: an active path, or what blocks each path.

        Parameters
        ----------
        x, y, given
            As for `independent`.

        Returns
        -------
        Working
            Its `result` is True if every path is blocked.
        """
        return explain_independence(self._model, *graph.read_separation(self._model, x, y, given))

    def handout(
        self,
        questions: str | Iterable[str] | Mapping[str, str] = (),
        solutions: bool | str = True,
        *,
        title: str | None = None,
        method: str = "elimination",
        exact: bool = False,
        brief: bool = False,
    ) -> Working:
        """Return a problem sheet: the graph, the CPTs and some questions, with or without their worked solutions.

        Parameters
        ----------
        questions : str, list of str, or dict
            Each as `ask` takes it. A dict maps your wording of a question to its notation, which only solutions show.
        solutions : bool or "answers"
            False leaves out every answer, from `result` too. "answers" gives only a key, with one line a question.
        title : str, optional
            By default "Exercises", "Exercises with solutions" or "Answers".
        method, exact, brief
            As for `explain`.

        Returns
        -------
        Working
            Its `result` lists the answers, and `save` writes it as HTML or LaTeX, with the picture.

        Raises
        ------
        BayesworkError
            If a question cannot be answered, whether or not solutions are shown.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("traffic").network
        >>> questions = {"How often are you late?": "P(Late=yes)", "Does rain still matter?": "Rain _|_ Late | Traffic"}
        >>> net.handout(questions, solutions=False).save("exercises.tex")
        >>> net.handout(questions, exact=True).result
        [Fraction(67, 500), True]
        """
        exercises = make_exercises(self._evaluator, questions, solutions, method=method, exact=exact, brief=brief)
        default = "Answers" if solutions == "answers" else "Exercises with solutions" if solutions else "Exercises"
        return Handout(self._model, title or default, exercises, exact)

    def draw(
        self,
        given: Given = None,
        show: str = "beliefs",
        target: Name | None = None,
        title: str | None = None,
        *,
        around: Around = None,
    ) -> Picture:
        """Draw the network. With posteriors, the picture is also a page on which clicking a state sets evidence.

        Parameters
        ----------
        given : dict, optional
            The evidence, which is marked.
        show : {"beliefs", "tables", "graph"}
            Each posterior as bars, each CPT, or names alone. Open decisions follow their optimal policy. A network that
            lacks CPTs, or has decisions and no utilities, has no posteriors and is drawn as a graph.
        target : name, optional
            A variable to highlight.
        title : str, optional
        around : name or list of names, optional
            Draw only these and their parents and children. Posteriors still come from the whole network.

        Returns
        -------
        Picture
            It displays itself in a notebook, and `save` writes it as HTML, SVG, PNG, PDF or DOT.

        Raises
        ------
        ImpossibleEvidenceError
            If posteriors are shown and the evidence has probability 0.
        """
        model, view = self._model, VIEWS.match(show)
        variable = None if target is None else model.variables.position(target)
        evidence, names = self._read_evidence(given), read_around(model, around)
        scene = Scene(model, evidence, target=variable, title=title, column_height=self._slice_size, around=names)
        if not model.has_cpts or (view == "beliefs" and model.decisions and not model.utilities):
            view = "graph"
        if view != "beliefs":
            return draw_network(scene, view)
        solved = self.solve(given).network if model.decisions else self
        scene = add_posteriors(scene, solved._engine)
        return draw_network(scene, view, page=partial(render_page, scene))

    # Conversion

    @classmethod
    def from_joint(cls, table: pd.Series) -> "Network":
        """Build a network from a joint distribution, by the chain rule in the order of the index.

        A variable's parents are the earlier ones on which it depends. They need not be causes, so all edges are
        unsettled.

        Parameters
        ----------
        table : Series
            Probabilities, on an index with a named level for each variable. A joint state that is left out has 0.

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            If a row is repeated, or the probabilities do not sum to 1.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> index = pd.MultiIndex.from_product([["yes", "no"], ["yes", "no"]], names=["Rain", "Late"])
        >>> bw.Network.from_joint(pd.Series([0.2, 0.1, 0.2, 0.5], index)).ask("P(Rain=yes | Late=yes)")
        0.5
        """
        nodes = editing.factorise_joint(table)
        return Network(nodes, provenance=Provenance().unsettle(nodes))

    @classmethod
    def from_pgmpy(cls, model: DiscreteBayesianNetwork) -> "Network":
        """Build a network from the graph and CPTs of a pgmpy model.

        Parameters
        ----------
        model : pgmpy.models.DiscreteBayesianNetwork

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            For another kind of model, or a CPT that does not fit the graph.
        """
        return Network(editing.from_pgmpy(model))

    def to_pgmpy(self) -> DiscreteBayesianNetwork:
        """Return a copy of the network as a pgmpy model, which can be changed freely. A plate is unrolled.

        Returns
        -------
        pgmpy.models.DiscreteBayesianNetwork

        Raises
        ------
        ModelError
            If the network has decisions, which pgmpy lacks.
        """
        if self._model.decisions:
            raise ModelError("pgmpy has no decisions; convert `solve().network`, which has their policies as CPTs")
        return self._model.to_pgmpy()

    def to_markov(self) -> Any:
        """Return the Markov network whose factors are this network's CPTs. Its graph is the moral graph, and Z is 1.

        Returns
        -------
        MarkovNetwork
            A binned variable keeps its bins as plain states.

        Raises
        ------
        ModelError
            If the network has decisions, or lacks CPTs.
        """
        if self._model.decisions:
            raise ModelError("A Markov network has no decisions; convert `solve().network`, which follows a policy")
        markov_class: Any = find_kind("markov").model_class  # its package imports this one
        return markov_class._from_cpts(self._model, self.memory_limit)


def get_model(network: Network) -> Model:
    return network._model


def _get_node(model: Model, name: Name) -> AnyNode:
    if (model.utilities or model.plates) and name not in model.names:
        nodes = [*model.all_nodes, *(plate.node for plate in model.plates.values())]
        kind = "a variable or a utility" if model.utilities else "a variable"
        return nodes[Names([node.name for node in nodes], kind).position(name)]
    return model.nodes[model.variables.position(name)]


def _is_data_set(value: object) -> bool:
    return hasattr(type(value), "columns")


def _read_toml(spec: Specification) -> Network:
    keys = validate_toml_table(spec.keys, toml.NetworkKeys, "a network file")
    nodes = toml.read_nodes(keys.nodes)
    if keys.joint is not None:
        return Network.from_joint(toml.read_joint(keys.joint)).replace(*nodes)
    if not nodes:
        raise FormatError("the file declares no variables")
    return Network(nodes, provenance=toml.read_provenance(keys.provenance))


def _write_file(network: Network, path: str | PathLike[str]) -> None:
    write_network(network._model, path)


KIND = Kind(
    name=DISCRETE,
    model_class=Network,
    read=_read_toml,
    write=_write_file,
    questions=QUESTIONS,
    reference="bayeswork.check.reference.network:make_reference",
)
