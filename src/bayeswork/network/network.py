"""`Network`, the discrete Bayesian network that users hold, and its entry in the registry of kinds.

Its methods read their arguments and call plain functions in the modules beside this one.
"""

import math
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, CodedColumns, Given
from bayeswork.core.errors import BayesworkError, FormatError, ModelError
from bayeswork.core.files import validate_toml_table
from bayeswork.core.labels import Labels, Name, Names, State, format_list, pluralise
from bayeswork.core.pgmpy_api import DiscreteBayesianNetwork
from bayeswork.inference.sampling import Seed, make_rng
from bayeswork.kinds.base import BaseNetwork
from bayeswork.kinds.registry import DISCRETE, Kind
from bayeswork.kinds.specification import Specification
from bayeswork.network import batch, causal, editing, graph, sampling, sensitivity
from bayeswork.network.cases import filled, map_cases, match_columns, read_cases, state_numbers
from bayeswork.network.causal import check_forceable, hidden_variables
from bayeswork.network.conversion import from_pgmpy, guarded_posterior
from bayeswork.network.dirichlet import (
    CodedCases,
    Replay,
    _bare_counts,
    _drawn,
    _smoothed_counts,
    updated_nodes,
    variables_behind,
)
from bayeswork.network.editing import nodes_of_joint, replaced
from bayeswork.network.engine import DEFAULT_MEMORY_LIMIT, Engine
from bayeswork.network.events import Compiler
from bayeswork.network.evidence import Evidence, read_event, read_evidence
from bayeswork.network.explain import methods
from bayeswork.network.explain.bayes_ball import explain_independence
from bayeswork.network.explain.decisions import explain_decision
from bayeswork.network.explain.handout import Exercise, Handout
from bayeswork.network.explain.junction_tree import Clusters, Messages
from bayeswork.network.formats import toml
from bayeswork.network.formats.files import write_network
from bayeswork.network.graph import MarkovStatement
from bayeswork.network.influence_diagrams import InfluenceDiagram, compute_vpi
from bayeswork.network.model import Model, Provenance
from bayeswork.network.nodes import AnyNode, Decision, Node, Utility
from bayeswork.network.page import render_page
from bayeswork.network.pictures import VIEWS, Scene, draw_network
from bayeswork.network.questions import QUESTIONS
from bayeswork.network.sensitivity import rank_by_magnitude
from bayeswork.network.strategy import Strategy
from bayeswork.network.tornado import Spread, Tornado, compute_swings
from bayeswork.notation.syntax import FORMS, Call, Separation, gives_number
from bayeswork.render.picture import Picture
from bayeswork.render.working import Working
from bayeswork.tables.columns import Unknown, map_collecting_errors
from bayeswork.tables.partitions import Frame, Partitions, as_dataframe

Variables = Name | Iterable[Name]

_ENGINES = Labels(["bayeswork", "pgmpy"], "an engine")


class Network(BaseNetwork):
    """A discrete Bayesian network, with or without decisions. It never changes, and threads can share it.

    Parameters
    ----------
    nodes : list of Node, Decision and Utility
        In any order.
    memory_limit : float
        The most bytes that one exact answer may need.
    provenance : optional
        The record of how the graph was found, as `learn` and `load` supply it.
    slice_size : int
        The number of variables in each time slice, as `TemporalNetwork.unroll` supplies it. Pictures then give each
        slice a column.

    Raises
    ------
    ModelError
        For an unknown parent, a cycle, or a table with a row that is missing or does not sum to 1.
    TooLargeError
        For a table of over 40 parents or 50 million entries.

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

    def _evidence(self, given: Given) -> Evidence:
        return read_evidence(self._model, given)

    def _with_nodes(self, nodes: Iterable[AnyNode], provenance: Provenance | None = None) -> "Network":
        """A network derived from this one. By default it keeps what still holds of this one's provenance."""

        nodes = list(nodes)
        kept = self._model.provenance.within(nodes) if provenance is None else provenance
        return Network(nodes, memory_limit=self.memory_limit, provenance=kept)

    def _node(self, name: Name) -> AnyNode:
        if self._model.utilities:
            nodes = self._model.all_nodes
            return nodes[Names([node.name for node in nodes], "a variable or a utility").position(name)]
        return self._model.nodes[self._model.variables.position(name)]

    @property
    def memory_limit(self) -> float:
        """The most bytes that one answer may need. It can be set.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("traffic").network
        >>> net.memory_limit = 8e9
        """
        return self._engine.memory_limit

    @memory_limit.setter
    def memory_limit(self, limit: float) -> None:
        if not (isinstance(limit, Real) and limit > 0):
            raise BayesworkError(f"memory_limit is a number of bytes, such as 8e9, not {limit!r}")
        self._engine.memory_limit = limit

    @property
    def nodes(self) -> list[AnyNode]:
        """The nodes, in the order given.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.nodes[0].name
        'Burglary'
        """
        return list(self._model.all_nodes)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """Each (parent, child), with the edges into decisions and utilities.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.edges[0]
        ('Burglary', 'Alarm')
        """
        return list(self._model.edges)

    @property
    def n_parameters(self) -> int:
        """The number of probabilities in the full tables that can be chosen freely.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.n_parameters
        10
        """
        return graph.n_parameters(self._model)

    def states(self, variable: Name) -> list[State]:
        """A variable's states, or a decision's options.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list, in the order given

        Raises
        ------
        UnknownNameError
            If there is no such variable.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.states("Alarm")
        ['yes', 'no']
        """
        return list(self._model.nodes[self._model.variables.position(variable)].states)

    def parents(self, variable: Name) -> list[Name]:
        """A node's parents, or what a decision sees.

        Parameters
        ----------
        variable : name

        Returns
        -------
        list, in the order given

        Raises
        ------
        UnknownNameError
            If there is no such node.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.parents("Alarm")
        ['Burglary', 'Earthquake']
        """
        return list(map(self._model.variables.match, self._node(variable).parents))

    def table(self, variable: Name) -> pd.DataFrame:
        """A copy of a node's whole table, which can be edited and given to a new node.

        Parameters
        ----------
        variable : name

        Returns
        -------
        DataFrame
            A row for each combination of the parents' states. A column for each state, or one named "utility".

        Raises
        ------
        ModelError
            For a decision, or a network with no tables.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.table("JohnCalls")
        JohnCalls   yes    no
        Alarm
        yes        0.90  0.10
        no         0.05  0.95
        """
        model, node = self._model, self._node(variable)
        if isinstance(node, Decision):
            raise ModelError(f"{node.name} is a decision, so it has no table; `solve` gives its policy")
        rows = model.index(model.positions(node.parents)) if node.parents else None
        if isinstance(node, Utility):
            return pd.DataFrame({"utility": model.values_of(node).flatten()}, rows)
        position = model.variables.position(node.name)
        entries = model.tables[position].reshape(-1, model.sizes[position])
        return pd.DataFrame(entries, rows, model.index([position]), copy=True)

    def replace(self, *nodes: AnyNode) -> "Network":
        """A network with some nodes replaced or added. This one stays as it is.

        Parameters
        ----------
        *nodes : Node, Decision or Utility
            Each takes the place of the node of the same name, or else is added. A binned variable keeps its cuts
            if its states are the same and no others are given.

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            If the result is not valid, as when a child has no row for a new state, or a decision takes the place of
            a variable that `do` could not force.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> table = net.table("JohnCalls")
        >>> table.loc["yes"] = [0.5, 0.5]
        >>> net.replace(bw.Node("JohnCalls", ["yes", "no"], table)).ask("P(JohnCalls=yes | Alarm=yes)")
        0.5
        """
        names = [node.name for node in nodes if isinstance(node, AnyNode)]
        edited = replaced(self._model, nodes)
        chosen = [self._model.variables.find(node.name) for node in nodes if isinstance(node, Decision)]
        check_forceable(self._model, [variable for variable in chosen if variable is not None])
        provenance = self._model.provenance.within(edited)
        return self._with_nodes(edited, provenance._replace(forced=[n for n in provenance.forced if n not in names]))

    @classmethod
    def from_joint(cls, table: pd.Series) -> "Network":
        """A network with a given joint distribution.

        Each variable's parents are the earlier ones on which it depends. A joint table says nothing of causes,
        so every edge is unsettled.

        Parameters
        ----------
        table : Series
            Probabilities, on an index with a named level for each variable. A combination left out has 0.

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            If a row is repeated, or the table does not sum to 1.

        Examples
        --------
        >>> import bayeswork as bw
        >>> import pandas as pd
        >>> index = pd.MultiIndex.from_product([["yes", "no"], ["yes", "no"]], names=["Rain", "Late"])
        >>> bw.Network.from_joint(pd.Series([0.2, 0.1, 0.2, 0.5], index)).ask("P(Rain=yes | Late=yes)")
        0.5
        """

        nodes = nodes_of_joint(table)
        return Network(nodes, provenance=Provenance.unsettling(nodes))

    @classmethod
    def from_pgmpy(cls, model: "DiscreteBayesianNetwork") -> "Network":
        """A network with the graph and tables of a pgmpy model.

        Parameters
        ----------
        model : pgmpy.models.DiscreteBayesianNetwork

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            For another kind of model, or a table that does not fit the graph.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.Network.from_pgmpy(bw.example("burglary").network.to_pgmpy()).n_parameters
        10
        """

        return Network(from_pgmpy(model))

    def to_pgmpy(self) -> "DiscreteBayesianNetwork":
        """A new pgmpy model of this network. Changing it leaves the network alone.

        Returns
        -------
        pgmpy.models.DiscreteBayesianNetwork

        Raises
        ------
        ModelError
            If the network has decisions, which pgmpy lacks.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.to_pgmpy().check_model()
        True
        """

        if self._model.decisions:
            raise ModelError("pgmpy has no decisions; convert `solve().network`, which has their policies as tables")
        return self._model.to_pgmpy()

    def independent(self, x: Variables, y: Variables, given: Variables = ()) -> bool:
        """Whether the graph guarantees that two sets of variables are independent.

        Parameters
        ----------
        x, y : name or list of names
        given : name or list of names
            The variables that are observed.

        Returns
        -------
        bool
            False means not guaranteed: particular tables may still make them independent.

        Raises
        ------
        BayesworkError
            If a name is unknown, or stands in two of the three parts.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.independent("Burglary", "Earthquake"), net.independent("Burglary", "Earthquake", given="Alarm")
        (True, False)
        """

        return graph.independent(self._model, *graph.three_sets(self._model, x, y, given))

    def markov_blanket(self, variable: Name) -> list[Name]:
        """A variable's parents, its children and their other parents: given those, nothing else bears on it.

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

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.markov_blanket("Burglary")
        ['Earthquake', 'Alarm']
        """

        return self._model.get_names(graph.markov_blanket(self._model, self._model.variables.position(variable)))

    def independencies(self) -> list[MarkovStatement]:
        """The local Markov statements: given its parents, each variable is independent of its non-descendants.

        Returns
        -------
        list of (`variable`, `others`, `given`)
            Every other independence in the graph follows from these.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.independencies()[-1]
        MaryCalls ⊥ Burglary, Earthquake, JohnCalls | Alarm
        """

        statements = []
        for variable, name in enumerate(self._model.names):
            if others := graph.independent_given_parents(self._model, variable):
                statements.append(
                    MarkovStatement(
                        name,
                        tuple(self._model.get_names(others)),
                        tuple(self._model.get_names(self._model.parents[variable])),
                    )
                )
        return statements

    def reorder(self, order: Sequence[Name]) -> "Network":
        """The same distribution, built by adding the variables in another order.

        Parameters
        ----------
        order : list of names
            Every variable. Each keeps as parents the earlier ones that the graph cannot do without.

        Returns
        -------
        Network

        Raises
        ------
        BayesworkError
            If the order leaves out a variable, or the network has decisions.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.reorder(["MaryCalls", "JohnCalls", "Alarm", "Burglary", "Earthquake"]).n_parameters
        13
        """
        if self._model.decisions:
            raise ModelError("A network with decisions cannot be reordered; reorder `solve().network`")
        utilities = [utility.node for utility in self._model.utilities]
        nodes: list[AnyNode] = [*editing.reordered(self._engine, order), *utilities]
        old = self._model.provenance
        return self._with_nodes(nodes, Provenance.unsettling(nodes, old.hidden) if old.unsettled else None)

    def query(self, target: Variables, given: Given = None, *, engine: str = "bayeswork") -> pd.Series:
        """The exact distribution of a variable, or the joint distribution of several.

        Parameters
        ----------
        target : name or list of names
        given : mapping, optional
            `{variable: state}`. A list of states means one of them, `{state: likelihood}` is soft evidence, and
            a blank is unobserved. A binned variable also takes a number.
        engine : {"bayeswork", "pgmpy"}
            "pgmpy" hands the work to pgmpy's variable elimination.

        Returns
        -------
        Series of probabilities by state

        Raises
        ------
        UnknownNameError
            For a variable or state that the network lacks.
        ImpossibleEvidenceError
            If the evidence has probability 0, even where it does not bear on the target.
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
        targets, evidence = self._model.targets(target), self._evidence(given)
        if _ENGINES.match(engine) == "pgmpy":
            return self._model.distribution(targets, guarded_posterior(self._engine, targets, evidence))
        return self._model.distribution(targets, self._engine.posterior(targets, evidence))

    def marginals(self, given: Given = None) -> pd.Series:
        """The distribution of every variable, for little more than the cost of one.

        Parameters
        ----------
        given : mapping, optional
            The evidence, as for `query`.

        Returns
        -------
        Series of probabilities by (variable, state)

        Raises
        ------
        BayesworkError
            As `query` does.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.marginals({"Alarm": "yes"})["JohnCalls"].round(3).to_dict()
        {'yes': 0.9, 'no': 0.1}
        """
        beliefs = np.concatenate(self._engine.marginals(self._evidence(given)))
        return pd.Series(beliefs, self._model.all_states.view(), name="probability", copy=False)

    def probability(self, event: Given, given: Given = None) -> float:
        """The probability that each of some variables has a certain state.

        Parameters
        ----------
        event : mapping
            `{variable: state}`.
        given : mapping, optional
            The evidence, as for `query`.

        Returns
        -------
        float

        Raises
        ------
        BayesworkError
            As `query` does.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> round(net.probability({"JohnCalls": "yes", "MaryCalls": "yes"}, given={"Alarm": "yes"}), 2)
        0.63
        """
        return self._engine.probability(read_event(self._model, event), self._evidence(given))

    def most_likely(self, given: Given = None, variables: Variables | None = None) -> dict[Name, State]:
        """The most probable states of some variables together, with the others summed out.

        Parameters
        ----------
        given : mapping, optional
            The evidence, as for `query`.
        variables : name or list of names, optional
            By default, all that are unobserved.

        Returns
        -------
        dict of states by variable
            Of tied answers it gives one, the same on every run.

        Raises
        ------
        BayesworkError
            As `query` does.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.most_likely({"JohnCalls": "yes", "MaryCalls": "yes"})
        {'Burglary': 'no', 'Earthquake': 'no', 'Alarm': 'yes'}
        """
        model, evidence = self._model, self._evidence(given)
        unobserved = tuple(variable for variable in range(len(model.nodes)) if variable not in evidence.hard)
        codes = self._engine.most_likely(unobserved if variables is None else model.positions(variables), evidence)
        return {model.names[variable]: model.nodes[variable].states[code] for variable, code in codes.items()}

    def estimate(
        self,
        target: Variables,
        given: Given = None,
        method: str = "likelihood-weighting",
        samples: int = 10_000,
        seed: Seed = None,
    ) -> pd.DataFrame:
        """A distribution estimated by sampling, which also works where an exact answer is too large.

        Parameters
        ----------
        target : name or list of names
        given : mapping, optional
            The evidence, as for `query`.
        method : {"likelihood-weighting", "rejection", "gibbs"}
        samples : int
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        DataFrame by state, with `probability` and its `stderr`

        Raises
        ------
        BayesworkError
            If the samples support no sound estimate. The message says why, and what to try.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.estimate("JohnCalls", {"Alarm": "yes"}, seed=0)["probability"].round(1).to_dict()
        {'yes': 0.9, 'no': 0.1}
        """
        targets, evidence = self._model.targets(target), self._evidence(given)
        return sampling.estimate(self._engine, targets, evidence, method, samples, seed)

    def next_test(self, target: Variables, given: Given = None) -> pd.Series:
        """How much observing each other variable would tell about the target.

        Parameters
        ----------
        target : name or list of names
        given : dict, optional
            The findings, as for `query`.

        Returns
        -------
        Series
            The mutual information in bits, the largest first, for each unobserved variable that no open
            decision affects.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").network.next_test("Burglary").index[0]
        'Alarm'
        """
        return sensitivity.next_test(self._engine, self._model.targets(target), self._evidence(given))

    def influence(self, target: Variables, given: Given) -> pd.DataFrame:
        """The target's distribution without each finding.

        Parameters
        ----------
        target : name or list of names
        given : dict
            The findings, as for `query`. An option that a decision took is never left out.

        Returns
        -------
        DataFrame
            A row for each finding that is left out, the one that matters most first, and a column for each state.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.influence("Burglary", {"JohnCalls": "yes", "MaryCalls": "yes"})["yes"].round(3).to_dict()
        {'MaryCalls': 0.016, 'JohnCalls': 0.056}
        """
        return sensitivity.influence(self._engine, self._model.targets(target), self._evidence(given))

    def what_if(self, target: Variables, by: Variables, given: Given = None) -> pd.DataFrame:
        """The target's distribution for each combination of some other variables.

        Parameters
        ----------
        target : name or list of names
        by : name or list of names
            Each combination of their states is taken as findings, in place of any that `given` has on them.
            A decision among them takes each of its options.
        given : dict, optional
            The other findings, as for `query`.

        Returns
        -------
        DataFrame
            A row for each combination and a column for each state. A combination that cannot occur is blank.

        Raises
        ------
        ImpossibleEvidenceError
            If no combination can occur with the findings.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.what_if("Burglary", by="MaryCalls", given={"JohnCalls": "yes"})["yes"].round(3).to_dict()
        {'yes': 0.284, 'no': 0.005}
        """
        model = self._model
        return sensitivity.what_if(self._engine, model.targets(target), model.targets(by), self._evidence(given))

    def sensitivity(self, event: Given, given: Given = None) -> pd.DataFrame:
        """The derivative of an event's probability by every table entry.

        The rest of the entry's row moves in proportion, or evenly if it is all 0.

        Parameters
        ----------
        event : dict
            `{variable: state}`.
        given : dict, optional
            The findings, as for `query`.

        Returns
        -------
        DataFrame
            The `variable`, `state`, `given`, `probability` and `derivative` of each entry, the steepest first.

        Raises
        ------
        TooLargeError
            If a line for each entry would need more than `memory_limit`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> steepest = net.sensitivity({"Alarm": "yes"}).iloc[0]
        >>> print(steepest["variable"], steepest["given"], round(steepest["derivative"], 3))
        Alarm Burglary=no, Earthquake=no 0.997
        """
        return sensitivity.sensitivity(self._engine, read_event(self._model, event), self._evidence(given))

    def tornado(self, event: Given, given: Given = None, spread: float = 0.1, *, relative: bool = False) -> Tornado:
        """How low and how high an event's probability goes as each number in the tables moves on its own.

        The rest of the number's row moves in proportion. A 0 or 1 is logic and stays. Since a row sums to 1, one of
        its entries is not free: the one that matters least is left out. A `NoisyOr` has its causes and its leak,
        and `Rules` their own rows, in place of the table that they stand for.

        Parameters
        ----------
        event : dict
            `{variable: state}`.
        given : dict, optional
            The findings, as for `query`.
        spread : float
            How far a number moves down and up, within 0 and 1: by default 0.3 runs from 0.2 to 0.4.
        relative : bool
            Take `spread` as a share of the number's distance from the nearer of 0 and 1, which suits rare
            events: 0.003 then runs from 0.0027 to 0.0033.

        Returns
        -------
        DataFrame
            The `variable`, `state`, `given` and `probability` of each number; the event's exact `low` and `high`;
            the `swing` between them, widest first; and the number's values `low_at` and `high_at` which give them.
            Its `.draw()` is the picture, and `.save(path)` writes that.

        Raises
        ------
        TooLargeError
            If a line for each number would need more than `memory_limit`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> late = bw.Node("Late", ["yes", "no"], {"yes": 0.5, "no": 0.1}, parents="Rain")
        >>> net = bw.Network([bw.Node("Rain", ["yes", "no"], 0.25), late])
        >>> net.tornado({"Late": "yes"})[["variable", "given", "low", "high"]]
          variable     given    low   high
        0     Late   Rain=no  0.125  0.275
        1     Rain            0.160  0.240
        2     Late  Rain=yes  0.175  0.225
        """
        model, reach = self._model, Spread(spread, relative)
        codes, evidence = read_event(model, event), self._evidence(given)
        report = Tornado(compute_swings(self._engine, codes, evidence, reach))
        asked, findings = ", ".join(Evidence(codes, {}).describe(model)), format_list(evidence.describe(model))
        report.attrs["question"] = f"P({asked} | {findings})" if findings else f"P({asked})"
        report.attrs["answer"] = self._engine.probability(codes, evidence)
        report.attrs["spread"] = str(reach)
        return report

    def predict_proba(
        self,
        cases: Frame,
        target: Variables,
        *,
        unknown: Unknown = "error",
        ignore: Hashable | Iterable[Hashable] = None,
    ) -> pd.DataFrame:
        """The target's distribution for each case.

        Parameters
        ----------
        cases : DataFrame
            A pandas, Polars, Arrow or Dask table with a row for each case. A blank is unobserved. The target's own
            column is not read, nor is one that names no variable.
        target : name or list of names
            Several give their joint distribution.
        unknown : {"error", "blank"}
            Whether a value that is no state is refused, or counts as unobserved.
        ignore : name or list of names, optional
            Columns not to read.

        Returns
        -------
        DataFrame
            A column for each state, on the index of the cases. It is lazy if they are a Dask table.

        Raises
        ------
        UnknownNameError
            If a value is no state, or a column seems to be a variable's under another name.
        ImpossibleEvidenceError
            If a case has probability 0.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.example("burglary").network
        >>> cases = pd.DataFrame({"JohnCalls": ["yes", "yes"], "Mary Calls": ["yes", None]})
        >>> net.predict_proba(cases, "Burglary")["yes"].round(3).tolist()
        [0.284, 0.016]
        """
        targets = self._model.targets(target)

        def answer(columns: CodedColumns, part: pd.DataFrame) -> pd.DataFrame:
            return batch.compute_posteriors(self._engine, columns, part.index, targets)

        return map_cases(answer, self._model, cases, targets, ignore, unknown)

    def predict(
        self, cases: Frame, target: Name, *, unknown: Unknown = "error", ignore: Hashable | Iterable[Hashable] = None
    ) -> pd.Series:
        """The target's most probable state for each case.

        Parameters
        ----------
        cases, unknown, ignore
            As for `predict_proba`.
        target : name
            One variable. `impute` fills in several together.

        Returns
        -------
        Series
            A state for each case, on their index.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.example("burglary").network
        >>> net.predict(pd.DataFrame({"Burglary": ["yes", "no"]}), "Alarm").tolist()
        ['yes', 'no']
        """
        targets = self._model.targets(target)
        if len(targets) > 1:
            raise BayesworkError("predict takes one target; impute fills in several columns together")

        def answer(columns: CodedColumns, part: pd.DataFrame) -> pd.Series:
            probabilities = batch.compute_posteriors(self._engine, columns, part.index, targets)
            states = probabilities.columns
            return pd.Series(states.take(probabilities.to_numpy().argmax(axis=1)), part.index, name=states.name)

        return map_cases(answer, self._model, cases, targets, ignore, unknown)

    def impute(
        self, cases: Frame, *, unknown: Unknown = "error", ignore: Hashable | Iterable[Hashable] = None
    ) -> pd.DataFrame:
        """A copy of the cases in which each row's blanks hold their most probable states together.

        Where variables with no column would make that exponential, the columns are filled one after another.

        Parameters
        ----------
        cases, unknown, ignore
            As for `predict_proba`. Variables that have no column are summed out.

        Returns
        -------
        DataFrame
            The same columns. A blank among binned numbers gets the number that is typical of its bin.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.example("burglary").network
        >>> net.impute(pd.DataFrame({"Burglary": ["yes", "no"], "Alarm": None}))["Alarm"].tolist()
        ['yes', 'no']
        """

        def answer(columns: CodedColumns, part: pd.DataFrame) -> pd.DataFrame:
            best = columns | batch.impute_codes(self._engine, columns, part.index)
            result = part.copy()
            for variable, position in match_columns(self._model, part, ignore).items():
                blank, node = columns[variable] == MISSING, self._model.nodes[variable]
                result.isetitem(position, filled(part.iloc[:, position], blank, node, best[variable]).array)
            return result

        return map_cases(answer, self._model, cases, (), ignore, unknown)

    def log_likelihood(
        self, cases: Frame, *, unknown: Unknown = "error", ignore: Hashable | Iterable[Hashable] = None
    ) -> pd.Series:
        """The natural logarithm of each case's probability.

        Parameters
        ----------
        cases, unknown, ignore
            As for `predict_proba`.

        Returns
        -------
        Series
            A number for each case, on their index.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.example("burglary").network
        >>> net.log_likelihood(pd.DataFrame({"Burglary": ["yes"]})).round(3).tolist()
        [-6.908]
        """

        def answer(columns: CodedColumns, part: pd.DataFrame) -> pd.Series:
            logs = batch.compute_log_likelihoods(self._engine, columns, part.index)
            return pd.Series(logs, part.index, name="log_likelihood", copy=False)

        return map_cases(answer, self._model, cases, (), ignore, unknown)

    def mean(self, target: Name, given: Given = None) -> float:
        """The expected value of a variable whose states are numbers or bins.

        Parameters
        ----------
        target : name
            The variable. A bin counts as its typical number, which `learn` takes to be the mean of its rows.
        given : dict, optional
            The findings, as for `query`.

        Returns
        -------
        float

        Raises
        ------
        ModelError
            If the states are not numbers, or are bins with no typical numbers.

        Examples
        --------
        >>> import bayeswork as bw
        >>> age = bw.Node("Age", ["young", "old"], 0.25, cuts=[40], typical=[20, 60])
        >>> bw.Network([age]).mean("Age")
        50.0
        """
        variable = self._model.variables.position(target)
        numbers = state_numbers(self._model.nodes[variable])
        return float(self._engine.posterior((variable,), self._evidence(given)) @ numbers)

    def sample(
        self, n: int, given: Given = None, seed: int | np.random.Generator | None = None, *, numbers: bool = False
    ) -> pd.DataFrame:
        """Independent cases from the exact posterior, so that rare evidence costs no more.

        Parameters
        ----------
        n : int
            How many.
        given : dict, optional
            The findings, as for `query`.
        seed : int or Generator, optional
            Makes the cases repeatable.
        numbers : bool
            Give a binned variable's typical numbers in place of its bins, and integer states as plain integers.

        Returns
        -------
        DataFrame
            A column for each variable: a categorical one, unless it holds numbers.

        Examples
        --------
        >>> import bayeswork as bw
        >>> age = bw.Node("Age", ["young", "old"], 0.25, cuts=[40], typical=[20, 60])
        >>> bw.Network([age]).sample(2, {"Age": "old"}, numbers=True)["Age"].tolist()
        [60.0, 60.0]
        """
        cases = sampling.sample(self._engine, n, self._evidence(given), seed)
        if numbers:
            nodes = [
                node for node in self._model.nodes if node.cuts is not None or set(map(type, node.states)) == {int}
            ]
            for node, values in zip(nodes, map_collecting_errors(state_numbers, nodes), strict=True):
                cases[node.name] = values[cases[node.name].cat.codes]
        return cases

    @property
    def unsettled(self) -> list[tuple[Name, Name]]:
        """The edges whose direction neither the data nor the user settled. A typed network has none.

        Examples
        --------
        >>> import bayeswork as bw
        >>> cases = bw.example("burglary").network.sample(2000, seed=0)[["JohnCalls", "MaryCalls"]]
        >>> cases["MaryCalls"] = cases["JohnCalls"]
        >>> len(bw.learn(cases).unsettled), bw.learn(cases, tiers=["JohnCalls", "MaryCalls"]).unsettled
        (1, [])
        """
        return list(self._model.provenance.unsettled)

    def do(self, forced: Given) -> "Network":
        """The network after an intervention: each forced variable is cut from its parents and certain of its state.

        Parameters
        ----------
        forced : dict
            ``{variable: state}``.

        Returns
        -------
        Network

        Raises
        ------
        ModelError
            If a forced variable has an unsettled edge, is hidden or has a hidden parent. ``do(...)`` in a question
            refuses less: only where that question's answer depends on it.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> round(net.do({"Alarm": "yes"}).ask("P(Burglary=yes)"), 3)
        0.001
        """
        model = self._model
        codes = {} if forced is None or not len(forced) else read_event(model, forced)
        causal.check_forceable(model, codes)
        names = dict.fromkeys([*model.provenance.forced, *(model.names[variable] for variable in codes)])
        return self._with_nodes(editing.intervened(model, codes), model.provenance._replace(forced=list(names)))

    def adjustment_set(self, treatment: Name, outcome: Name) -> list[Name]:
        """The variables to adjust for when estimating an effect, by the back-door criterion.

        Parameters
        ----------
        treatment, outcome : name

        Returns
        -------
        list
            Observed variables, of which none can be spared. It is empty if nothing confounds the two.

        Raises
        ------
        ModelError
            If no set will do. The message says why.

        Examples
        --------
        >>> import bayeswork as bw
        >>> graph = [bw.Node("Age"), bw.Node("Drug", parents="Age"), bw.Node("Cured", parents=["Age", "Drug"])]
        >>> bw.Network(graph).adjustment_set("Drug", "Cured")
        ['Age']
        """
        model = self._model
        positions = map(model.variables.position, (treatment, outcome))
        return [model.names[variable] for variable in causal.adjustment_set(model, *positions)]

    @property
    def edge_strength(self) -> pd.DataFrame:
        """How often the searches of ``learn(data, resamples=...)`` joined each pair, strongest first.

        ``strength`` is the share of resamples in which ``from`` and ``to`` were joined. ``direction`` is the share
        of those in which the edge ran that way, where an unsettled edge counts half for each way.

        Examples
        --------
        >>> import bayeswork as bw
        >>> cases = bw.example("burglary").network.sample(20_000, seed=0)[["Alarm", "JohnCalls"]]
        >>> bw.learn(cases, resamples=20).edge_strength[["strength", "direction"]]
           strength  direction
        0       1.0        0.5
        """
        strengths = self._model.provenance.strengths
        table = pd.DataFrame(list(strengths), columns=["from", "to", "strength", "direction"])
        return table.astype({"strength": float, "direction": float})

    def interval(self, question: str, level: float = 0.95, seed: Seed = None) -> tuple[float, float]:
        """Error bars on a numeric question, from the counts behind the tables.

        The question is asked of 1,000 networks whose rows are drawn from their Dirichlet posteriors, and of 1,000
        more without the smoothing. This takes the graph and the bins as right, and a table with no counts as exact.

        Parameters
        ----------
        question : str
            Any question that `ask` answers with a number.
        level : float
            How much of each set of drawn answers the interval holds.
        seed : int or Generator, optional
            For the draws. Without it, every call gives the same interval.

        Returns
        -------
        (low, high)

        Raises
        ------
        ModelError
            If no table has counts, or the answer rests on the tables of a hidden variable.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> coin = bw.learn(pd.DataFrame({"Coin": ["heads"] * 60 + ["tails"] * 40}))
        >>> [round(end, 1) for end in coin.interval("P(Coin=heads)")]
        [0.5, 0.7]
        """
        if not (isinstance(level, Real) and 0 < level < 1):
            raise BayesworkError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        model, random = self._model, make_rng(0 if seed is None else seed)
        parsed = self._evaluator.parse(question)
        if not gives_number(parsed):
            raise BayesworkError("An interval needs a question whose answer is one number, such as P(A=a | B=b)")
        counted = {v: node for v, node in enumerate(model.nodes) if isinstance(node, Node) and node.counts is not None}
        if not counted:
            raise ModelError("An interval needs the counts behind the tables, which `learn` and `update` keep")
        answer = self._evaluator.evaluate(parsed)
        replay, needed = Replay(self._engine), variables_behind(model, parsed)
        counted = {variable: node for variable, node in counted.items() if variable in needed}
        # The counts around a hidden variable are EM's guesses, and would give too narrow an interval.
        hidden = hidden_variables(model)
        guessed = {v: np.ones_like(model.tables[v]) for v in counted if not hidden.isdisjoint(model.families[v])}
        if guessed and not np.isclose(replay.under(next(_drawn(guessed, random)), parsed), answer, 1e-9, 1e-12):
            raise ModelError(
                f"This answer rests on tables of the hidden {format_list(model.provenance.hidden)}, behind which "
                "nothing was counted. For an interval, learn from resamples of the rows and ask each network"
            )
        ends = []
        for counts_of in (_smoothed_counts, _bare_counts):
            counts = {variable: counts_of(node, model.tables[variable]) for variable, node in counted.items()}
            answers = []
            for tables in _drawn(counts, random):
                with suppress(BayesworkError):  # bare counts may rule out the findings, or make a divisor 0
                    answers.append(replay.under(tables, parsed))
            if answers:
                ends.extend(np.quantile(answers, [(1 - level) / 2, (1 + level) / 2], method="nearest"))
        return float(min(ends)), float(max(ends))

    def solve(self, given: Given = None) -> Strategy["Network"]:
        """The policy for each decision that makes the expected total of the utilities largest.

        Decisions come in the graph's order, and each remembers the earlier ones and all that they saw.

        Parameters
        ----------
        given : dict, optional
            Findings, which every decision knows. One on a decision is an option already taken.

        Returns
        -------
        Strategy
            `.utility` is the best expected total, and `.policy(decision)` a Series of options by what the decision
            sees. `.network` has the policies as tables, and `.explain()` is the worked solution.

        Raises
        ------
        ModelError
            If there is no utility, two decisions have no order between them, or a finding depends on a decision
            that is not given.

        Examples
        --------
        >>> import bayeswork as bw
        >>> take = bw.Decision("Umbrella", ["take", "leave"], sees="Rain")
        >>> comfort = bw.Utility("Comfort", bw.Rules([({"Umbrella": "take"}, -1), ({"Rain": "yes"}, -5)], otherwise=0))
        >>> best = bw.Network([bw.Node("Rain", ["yes", "no"], 0.3), take, comfort]).solve()
        >>> round(best.utility, 2), best.policy("Umbrella").to_dict()
        (-0.3, {'yes': 'take', 'no': 'leave'})
        """
        return Strategy(InfluenceDiagram(self._engine, self._evidence(given)), self._with_nodes)

    def expected_utility(self, decision: Name, given: Given = None) -> pd.Series:
        """The expected total of the utilities for each option, with later decisions taken at their best.

        Parameters
        ----------
        decision : name
            The first decision that is not given.
        given : dict, optional
            The earlier decisions, and the findings so far. What the decision sees counts only if it is given.

        Returns
        -------
        Series
            A number for each option.

        Raises
        ------
        ModelError
            If an earlier decision is not given, and as for `solve`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> take = bw.Decision("Umbrella", ["take", "leave"])
        >>> comfort = bw.Utility("Comfort", bw.Rules([({"Umbrella": "take"}, -1), ({"Rain": "yes"}, -5)], otherwise=0))
        >>> net = bw.Network([bw.Node("Rain", ["yes", "no"], 0.3), take, comfort])
        >>> net.expected_utility("Umbrella").round(2).to_dict()
        {'take': -1.0, 'leave': -1.5}
        """
        position = self._model.variables.position(decision)
        return (
            InfluenceDiagram(self._engine, self._evidence(given))
            .evaluate_options(position)
            .tabulate_options(self._model)
        )

    def value_of_information(self, decision: Name, given: Given = None) -> pd.Series:
        """The most that it is worth paying to see each variable before a decision.

        Parameters
        ----------
        decision : name
            A decision that is not given. It and all other open decisions are taken at their best.
        given : dict, optional
            Findings, as for `solve`.

        Returns
        -------
        Series
            The gain in expected utility, the largest first, for each unobserved variable that the decision does not
            lead to. It is 0 for one that is seen anyway.

        Raises
        ------
        ModelError
            As for `solve`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> take = bw.Decision("Umbrella", ["take", "leave"])
        >>> comfort = bw.Utility("Comfort", bw.Rules([({"Umbrella": "take"}, -1), ({"Rain": "yes"}, -5)], otherwise=0))
        >>> net = bw.Network([bw.Node("Rain", ["yes", "no"], 0.3), take, comfort])
        >>> net.value_of_information("Umbrella").round(2).to_dict()
        {'Rain': 0.7}
        """
        position, rollback = (
            self._model.variables.position(decision),
            InfluenceDiagram(self._engine, self._evidence(given)),
        )
        gains = compute_vpi(rollback, position)
        index = pd.Index([self._model.names[variable] for variable in gains], name="variable")
        values = pd.Series(gains.values(), index, dtype=float, name="value of information")
        return values.iloc[rank_by_magnitude(values)]

    def update(
        self,
        cases: Frame,
        experience: float = 10,
        *,
        unknown: Unknown = "error",
        ignore: Hashable | Iterable[Hashable] = None,
    ) -> "Network":
        """The network after some cases: each row of a table is blended with the cases that fall in it.

        A row keeps the count behind it, also when saved, so two updates with complete cases equal one. A row that
        no case touches stays as it was, and so does a typed 0 or 1. A `NoisyOr` or `Rules` table that changes
        becomes rows.

        Parameters
        ----------
        cases : DataFrame
            A pandas, Polars, Arrow or Dask table. A blank, or a variable with no column, is shared among its states
            as the new tables expect, by EM. Each case must say which option each decision took.
        experience : float
            How many cases a typed row counts as. A row that already has a count keeps it.
        unknown, ignore
            As for `predict_proba`.

        Returns
        -------
        Network
            A new network; this one does not change.

        Raises
        ------
        ImpossibleEvidenceError
            If a case goes against a typed 0 or 1. Its row and column are named.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.Network([bw.Node("Leak", ["yes", "no"], 0.2)])
        >>> cases = pd.DataFrame({"Leak": ["yes"] * 6 + ["no"] * 4})
        >>> net.update(cases, experience=10).table("Leak").round(3).to_dict("records")
        [{'yes': 0.4, 'no': 0.6}]
        """

        if isinstance(experience, bool) or not (isinstance(experience, Real) and 0 < experience < math.inf):
            raise BayesworkError(f"experience is a number of cases above 0, such as 10, not {experience!r}")
        model = self._model

        def read(part: pd.DataFrame) -> CodedCases:
            return CodedCases.of(model, read_cases(model, part, (), ignore, unknown), part.index)

        updated = updated_nodes(
            self._engine, Partitions.from_frame(read, as_dataframe(cases)).persist(), float(experience)
        )
        return self._with_nodes(updated.get(node.name, node) for node in model.all_nodes)

    def explain(
        self,
        target: Variables | Mapping[Name, State],
        given: Given = None,
        method: str = "elimination",
        order: Sequence[Name] | None = None,
        exact: bool = False,
        *,
        brief: bool = False,
        clusters: "Clusters | None" = None,
        messages: "Messages | None" = None,
        samples: int | None = None,
        seed: "Seed" = None,
    ) -> "Working":
        """The worked solution of `query`, `probability`, `expected_utility` or `ask`.

        Parameters
        ----------
        target : name, list of names, dict or str
            The variables asked about, an event as `{variable: state}`, a decision, or a whole question as `ask`
            takes it.
        given : dict, optional
            The findings, as for `query`.
        method : str, default "elimination"
            Also "enumeration", "bayes" or "junction-tree"; or, by sampling, "likelihood-weighting", "rejection"
            or "gibbs".
        order : list of names, optional
            The variables to eliminate first. Each is eliminated in view, even if it is barren or observed.
        exact : bool, default False
            Work in fractions.
        brief : bool, default False
            Show only what a lecturer writes on the board.
        clusters, messages : list, optional
            Make the junction tree follow a text's own. docs/teachers.md gives their forms.
        samples : int, optional
            How many samples a sampling method draws; 10,000 by default.
        seed : int or numpy.random.Generator, optional
            Makes the samples repeatable. They are those that `estimate` draws with the same seed.

        Returns
        -------
        Working
            The steps, with the answer as `result`.

        Raises
        ------
        ImpossibleEvidenceError
            If the findings cannot occur together.
        TooLargeError
            If the solution's tables would not fit in `memory_limit`.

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

        model, evidence = self._model, self._evidence(given)
        chosen = {"order": order, "clusters": clusters, "messages": messages, "samples": samples, "seed": seed}
        options: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
        options |= {"method": method, "exact": exact, "brief": brief}
        if isinstance(target, str) and self._is_question(target):
            if evidence.hard or evidence.soft:
                raise BayesworkError(f"Write the findings in the question, after its bar, and not as `given`: {target}")
            return self._evaluator.explain(target, **options)
        if isinstance(target, Mapping):
            working = methods.explain_event(self._engine, read_event(model, target), evidence, **options)
        elif len(targets := model.targets(target)) == 1 and targets[0] in model.decisions:
            working = explain_decision(self._engine, targets[0], evidence, exact)
        else:
            working = methods.explain(self._engine, targets, evidence, **options)
        working.picture = draw_network(Scene(model, evidence))
        return working

    def _is_question(self, text: str) -> bool:
        """Plain words that are no question are taken as a variable's name, for the error about it to be of use."""
        if self._model.variables.find(text) is not None:
            return False
        return text.strip() in FORMS or not re.fullmatch(r"[\w\s.-]*", text)

    def explain_independence(self, x: Variables, y: Variables, given: Variables = ()) -> "Working":
        """Bayes ball for `independent`: an open path, or what blocks each one.

        Parameters
        ----------
        x, y : name or list of names
            The two sides.
        given : name or list of names, optional
            The observed variables.

        Returns
        -------
        Working
            Its `result` is True if every path is blocked.

        Examples
        --------
        >>> import bayeswork as bw
        >>> working = bw.example("traffic").network.explain_independence("Rain", "Late", given="Traffic")
        >>> working.steps[-1].text
        'No path is open, so the graph makes Rain independent of Late given Traffic.'
        """

        return explain_independence(self._model, *graph.three_sets(self._model, x, y, given))

    def draw(
        self,
        given: Given = None,
        show: str = "beliefs",
        target: Name | None = None,
        title: str | None = None,
    ) -> "Picture":
        """A picture of the network. With beliefs, it is also a page in which findings are clicked.

        Parameters
        ----------
        given : dict, optional
            The findings, which are marked.
        show : {"beliefs", "tables", "graph"}, default "beliefs"
            A bar for each state, each variable's table, or names alone. Open decisions follow their best policy.
            A network that has no beliefs, for want of tables or of utilities to decide by, is drawn as a graph.
        target : name, optional
            A variable to stand out.
        title : str, optional
            A heading.

        Returns
        -------
        Picture
            It shows itself in a notebook, and `save` writes it as HTML, SVG, PNG, PDF or DOT.

        Raises
        ------
        ImpossibleEvidenceError
            If beliefs are shown and the findings cannot occur together.

        Examples
        --------
        >>> import bayeswork as bw
        >>> net = bw.example("burglary").network
        >>> net.draw({"JohnCalls": "yes"}, target="Burglary").save("burglary.html")
        """

        model, view = self._model, VIEWS.match(show)
        position = None if target is None else model.variables.position(target)
        scene = Scene(model, self._evidence(given), target=position, title=title, column_height=self._slice_size)
        if not model.has_tables or (view == "beliefs" and model.decisions and not model.utilities):
            view = "graph"
        if view != "beliefs":
            return draw_network(scene, view)
        scene = self._with_beliefs(scene)
        return draw_network(scene, view, page=partial(render_page, scene))

    def _with_beliefs(self, scene: "Scene") -> "Scene":
        engine = self._engine
        if self._model.decisions:
            engine = Strategy(InfluenceDiagram(engine, scene.evidence), self._with_nodes).network._engine
        beliefs = [belief / belief.sum() for belief in engine.marginals(scene.evidence)]
        expectations = [
            float((engine.posterior(utility.parents, scene.evidence) * utility.values).sum())
            for utility in self._model.utilities
        ]
        return replace(scene, beliefs=beliefs, expectations=expectations)

    def handout(
        self,
        questions: str | Iterable[str] | Mapping[str, str] = (),
        solutions: bool = True,
        *,
        title: str | None = None,
        method: str = "elimination",
        exact: bool = False,
        brief: bool = False,
    ) -> "Working":
        """A sheet for a class: the graph, the tables and the questions, with or without their solutions.

        Parameters
        ----------
        questions : str, list of str, or dict
            Each as `ask` takes it. A dict maps your wording of a question to its notation, which only the
            solutions show.
        solutions : bool, default True
            False leaves out every answer, from the picture and from `result` too.
        title : str, optional
            The heading; by default "Exercises", or "Exercises with solutions".
        method : str, default "elimination"
            How to work the solutions, as for `explain`.
        exact, brief : bool, default False
            As for `explain`.

        Returns
        -------
        Working
            `save` writes it as HTML or LaTeX, with the picture. Its `result` lists the answers.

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

        if isinstance(questions, Mapping):
            worded = list(questions.items())
        else:
            worded = [("", question) for question in ([questions] if isinstance(questions, str) else questions or ())]
        exercises = []
        for number, (wording, question) in enumerate(worded, 1):
            try:
                self.ask(question)
            except BayesworkError as error:
                raise type(error)(f"Question {number}, {question!r}: {error}") from None
            parsed = self._evaluator.parse(question)
            printed = str(parsed) if isinstance(parsed, Call | Separation) else question
            solution = self._evaluator.explain(question, method=method, exact=exact, brief=brief) if solutions else None
            exercises.append(Exercise(printed, wording, solution))
        heading = title or ("Exercises with solutions" if solutions else "Exercises")
        return Handout(self._model, heading, exercises, exact)


def _read_toml(spec: Specification) -> Network:
    keys = validate_toml_table(spec.keys, toml.NetworkKeys, "a network file")
    nodes = toml.read_nodes(keys.nodes)
    if keys.joint is not None:
        return Network.from_joint(toml.read_joint(keys.joint)).replace(*nodes)
    if not nodes:
        raise FormatError("the file declares no variables")
    return Network(nodes, provenance=toml.read_provenance(keys.provenance))


def _write(network: Network, path: str | PathLike[str]) -> None:
    write_network(network._model, path)


KIND = Kind(
    name=DISCRETE,
    model_class=Network,
    read=_read_toml,
    write=_write,
    questions=QUESTIONS,
    reference="bayeswork.check.reference.network_claims:make_reference",
)
