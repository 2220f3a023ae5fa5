"""Choosing the options of a network's decisions."""

import pandas as pd

from bayeswork.inference.analysis import largest_first
from bayeswork.inference.information import values_of_information
from bayeswork.inference.policies import Rollback
from bayeswork.model.evidence import Given
from bayeswork.model.labels import Name
from bayeswork.networks.core import NetworkCore
from bayeswork.networks.strategy import Strategy


class Deciding(NetworkCore):
    """One group of the methods of `Network`."""

    def solve(self, given: Given = None) -> Strategy:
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
        return Strategy(Rollback(self._engine, self._evidence(given)), self._with_nodes)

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
        return Rollback(self._engine, self._evidence(given)).weigh(position).by_option(self._model)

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
        position, rollback = self._model.variables.position(decision), Rollback(self._engine, self._evidence(given))
        gains = values_of_information(rollback, position)
        index = pd.Index([self._model.names[variable] for variable in gains], name="variable")
        values = pd.Series(gains.values(), index, dtype=float, name="value of information")
        return values.iloc[largest_first(values)]
