"""The optimal strategy of an influence diagram, and its values of information, labelled by names and states."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from bayeswork.core.labels import Name, Names, format_list
from bayeswork.inference.elimination import Scope
from bayeswork.inference.execution import index_observed
from bayeswork.network.cpts import check_table_size
from bayeswork.network.explain.decisions import explain_strategy
from bayeswork.network.influence_diagrams import InfluenceDiagram, compute_vpi
from bayeswork.network.nodes import AnyNode, Node
from bayeswork.network.pictures import Scene, draw_network
from bayeswork.network.sensitivity import rank_by_magnitude
from bayeswork.render.working import Working

SolvedNetwork = TypeVar("SolvedNetwork")  # `Network`, which imports this module

_ALWAYS = pd.Index(["always"])


class Strategy(Generic[SolvedNetwork]):
    """An optimal policy for each decision, as `Network.solve` returns it.

    Attributes
    ----------
    utility : float
        The maximum expected utility.
    decisions : list
        The names of the decisions, from first to last.
    """

    def __init__(self, diagram: InfluenceDiagram, make_network: Callable[[Iterable[AnyNode]], SolvedNetwork]):
        self._diagram, self._model, self._make_network = diagram, diagram.model, make_network
        self._solution = diagram.solve()
        self.utility = float(self._solution.utility)
        self.decisions = self._model.get_names(self._model.decisions)

    def __repr__(self) -> str:
        names = format_list(self.decisions) or "no decisions"
        return f"<Strategy for {names}, with expected utility {self.utility:.6g}>"

    def policy(self, decision: Name) -> pd.Series:
        """Return a decision's optimal option for each combination of its observations.

        Parameters
        ----------
        decision : name

        Returns
        -------
        Series
            Indexed by the earlier decisions and observations that it must remember, then by what it sees, or by
            "always" if there are none. Rows that contradict the evidence are left out. The first option is given
            where the row has probability 0, or where options tie to within 1e-14 of the gains and losses at stake.
        """
        model = self._model
        variable = model.decisions[Names(self.decisions, "a decision").position(decision)]
        scope = self._find_scope(variable)
        is_consistent = np.zeros([model.sizes[member] for member in scope] or 1, dtype=bool)
        is_consistent[index_observed(scope, self._diagram.evidence.hard)] = True
        codes = is_consistent.nonzero()
        choices = np.full(len(codes[0]), self._choose_options(variable, dict(zip(scope, codes, strict=False))))
        options = np.array(model.nodes[variable].states, dtype=object)[choices]
        return pd.Series(options, self._make_index(scope, codes), dtype=object, name=model.names[variable], copy=False)

    @cached_property
    def network(self) -> SolvedNetwork:
        """The network in which each decision is a chance node with its policy as its CPT. It holds no evidence."""
        model, policies = self._model, {}
        for decision in model.decisions:
            node, scope = model.nodes[decision], self._find_scope(decision)
            cpt = np.zeros([model.sizes[variable] for variable in (*scope, decision)])
            codes = np.indices(cpt.shape[:-1], sparse=True)
            cpt[(*codes, self._choose_options(decision, dict(zip(scope, codes, strict=True))))] = 1
            policies[node.name] = Node(node.name, node.states, cpt, model.get_names(scope))
        return self._make_network(policies.get(node.name, node) for node in model.all_nodes)

    def explain(self, exact: bool = False) -> Working:
        """Return the worked solution, by backward induction from the last decision.

        Parameters
        ----------
        exact : bool
            Compute in fractions.

        Returns
        -------
        Working
            Its `result` is the maximum expected utility.
        """
        engine, evidence = self._diagram.conditioned.engine, self._diagram.evidence
        explanation = explain_strategy(InfluenceDiagram(engine, evidence, exact))
        explanation.picture = draw_network(Scene(self._model, evidence))
        return explanation

    def _find_scope(self, decision: int) -> Scope:
        """Return the variables that index the policy: those that the decision must remember, then those it sees."""
        model, stage = self._model, self._solution.stages.get(decision)
        relevant = stage.expected.scope[:-1] if stage else ()
        scope = (*[variable for variable in relevant if variable not in model.sees[decision]], *model.sees[decision])
        check_table_size(model.names[decision], [model.sizes[variable] for variable in (*scope, decision)])
        return scope

    def _choose_options(self, decision: int, codes: Mapping[int, np.ndarray]) -> np.ndarray | int:
        if stage := self._solution.stages.get(decision):
            return stage.expected.choose_options()[index_observed(stage.expected.scope[:-1], codes)]
        return self._diagram.evidence.hard[decision]

    def _make_index(self, scope: Scope, codes: Sequence[np.ndarray]) -> pd.Index:
        levels = [self._model.make_index([variable]) for variable in scope]
        if not levels:
            return _ALWAYS.view()
        if len(levels) > 1:
            return pd.MultiIndex(levels, codes, names=[level.name for level in levels], verify_integrity=False)
        return levels[0] if len(codes[0]) == len(levels[0]) else levels[0].take(codes[0])


def rank_by_vpi(diagram: InfluenceDiagram, decision: int) -> pd.Series:
    """Return the value of perfect information of each variable observable before the decision, largest first."""
    vpi = compute_vpi(diagram, decision)
    index = pd.Index(diagram.model.get_names(vpi), name="variable")
    values = pd.Series(vpi.values(), index, dtype=float, name="value of information")
    return values.iloc[rank_by_magnitude(values)]
