"""A solved decision network, as users hold it."""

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
from bayeswork.network.influence_diagrams import InfluenceDiagram
from bayeswork.network.nodes import AnyNode, Node
from bayeswork.network.pictures import Scene, draw_network
from bayeswork.render.working import Working

SolvedNetwork = TypeVar("SolvedNetwork")  # `Network`, which imports this module

_ALWAYS = pd.Index(["always"])


class Strategy(Generic[SolvedNetwork]):
    """The best policy for each decision, which `Network.solve` gives.

    Attributes
    ----------
    utility : float
        The expected total of the utilities when every decision follows its policy.
    decisions : list
        Their names, from first to last.
    """

    def __init__(self, rollback: InfluenceDiagram, with_nodes: Callable[[Iterable[AnyNode]], SolvedNetwork]):
        self._rollback, self._model, self._with_nodes = rollback, rollback.model, with_nodes
        self._solved = rollback.solve()
        self.utility = float(self._solved.utility)
        self.decisions = [self._model.names[decision] for decision in self._model.decisions]

    def __repr__(self) -> str:
        names = format_list(self.decisions) or "no decisions"
        return f"<Strategy for {names}, with expected utility {self.utility:.6g}>"

    def policy(self, decision: Name) -> pd.Series:
        """The best option in each situation.

        Parameters
        ----------
        decision : name
            One of the network's decisions.

        Returns
        -------
        Series
            An option for each combination of what the decision sees, less those that contradict a finding. Before
            these levels comes whatever it must remember of earlier decisions and of what they saw. With nothing to
            see, the one row is "always". Where options tie, or the situation cannot arise, the first is given.

        Examples
        --------
        >>> import bayeswork as bw
        >>> take = bw.Decision("Umbrella", ["take", "leave"], sees="Rain")
        >>> comfort = bw.Utility("Comfort", bw.Rules([({"Umbrella": "take"}, -1), ({"Rain": "yes"}, -5)], otherwise=0))
        >>> bw.Network([bw.Node("Rain", ["yes", "no"], 0.3), take, comfort]).solve().policy("Umbrella").to_dict()
        {'yes': 'take', 'no': 'leave'}
        """
        model, findings = self._model, self._rollback.evidence.hard
        position = model.decisions[Names(self.decisions, "a decision").position(decision)]
        seen = self._seen_by(position)
        agrees = np.zeros([model.sizes[variable] for variable in seen] or 1, dtype=bool)
        agrees[index_observed(seen, findings)] = True
        codes = agrees.nonzero()
        choices = np.full(len(codes[0]), self._choices(position, dict(zip(seen, codes, strict=False))))
        options = np.array(model.nodes[position].states, dtype=object)[choices]
        return pd.Series(options, self._index(seen, codes), dtype=options.dtype, name=model.names[position], copy=False)

    @cached_property
    def network(self) -> SolvedNetwork:
        """The network with each decision as a variable that follows its policy. It holds no findings.

        Examples
        --------
        >>> import bayeswork as bw
        >>> take = bw.Decision("Umbrella", ["take", "leave"], sees="Rain")
        >>> comfort = bw.Utility("Comfort", bw.Rules([({"Umbrella": "take"}, -1), ({"Rain": "yes"}, -5)], otherwise=0))
        >>> bw.Network([bw.Node("Rain", ["yes", "no"], 0.3), take, comfort]).solve().network.ask("P(Umbrella=take)")
        0.3
        """
        model, decided = self._model, {}
        for decision in model.decisions:
            node, seen = model.nodes[decision], self._seen_by(decision)
            table = np.zeros([model.sizes[variable] for variable in (*seen, decision)])
            codes = np.indices(table.shape[:-1], sparse=True)
            table[(*codes, self._choices(decision, dict(zip(seen, codes, strict=True))))] = 1
            decided[node.name] = Node(node.name, node.states, table, [model.names[variable] for variable in seen])
        return self._with_nodes(decided.get(node.name, node) for node in model.all_nodes)

    def explain(self, exact: bool = False) -> Working:
        """The worked solution: each option's expected utility in each situation, from the last decision back.

        Parameters
        ----------
        exact : bool
            Work in fractions.

        Returns
        -------
        Working
            Its result is the expected utility.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bet = bw.Network([bw.Decision("Bet", ["yes", "no"]), bw.Utility("Gain", {"yes": 2, "no": 0}, "Bet")])
        >>> bet.solve().explain().result
        2.0
        """

        engine, evidence = self._rollback.conditioned.engine, self._rollback.evidence
        working = explain_strategy(InfluenceDiagram(engine, evidence, exact))
        working.picture = draw_network(Scene(self._model, evidence))
        return working

    def _seen_by(self, decision: int) -> Scope:
        """What the decision must remember, and then what it sees."""
        model, stage = self._model, self._solved.stages.get(decision)
        situation = stage.expected.scope[:-1] if stage else ()
        seen = (*[variable for variable in situation if variable not in model.sees[decision]], *model.sees[decision])
        check_table_size(model.names[decision], [model.sizes[variable] for variable in (*seen, decision)])
        return seen

    def _choices(self, decision: int, codes: Mapping[int, np.ndarray]) -> np.ndarray | int:
        """The code of the decision's option, for these codes of what it sees."""
        if stage := self._solved.stages.get(decision):
            return stage.expected.choose_options()[index_observed(stage.expected.scope[:-1], codes)]
        return self._rollback.evidence.hard[decision]

    def _index(self, seen: Scope, codes: Sequence[np.ndarray]) -> pd.Index:
        levels = [self._model.index([variable]) for variable in seen]
        if not levels:
            return _ALWAYS.view()
        if len(levels) > 1:
            return pd.MultiIndex(levels, codes, names=[level.name for level in levels], verify_integrity=False)
        return levels[0] if len(codes[0]) == len(levels[0]) else levels[0].take(codes[0])
