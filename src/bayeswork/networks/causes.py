"""Interventions, and how far the graph supports them."""

from typing import TYPE_CHECKING

from bayeswork.inference import graph
from bayeswork.model.evidence import Given, read_event
from bayeswork.model.labels import Name
from bayeswork.networks.core import NetworkCore
from bayeswork.questions import identification

if TYPE_CHECKING:
    from bayeswork.networks.static import Network


class Causes(NetworkCore):
    """The methods of `Network` that read its edges as causes."""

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
        identification.check_forceable(model, codes)
        names = dict.fromkeys([*model.provenance.forced, *(model.names[variable] for variable in codes)])
        return self._with_nodes(graph.intervened(model, codes), model.provenance._replace(forced=list(names)))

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
        return [model.names[variable] for variable in identification.adjustment_set(model, *positions)]
