"""What an answer rests on."""

import pandas as pd

from bayeswork.inference import analysis
from bayeswork.inference.sensitivity import sensitivity
from bayeswork.inference.swings import Spread, swings
from bayeswork.model.evidence import Evidence, Given, read_event
from bayeswork.model.labels import listed
from bayeswork.networks.core import NetworkCore, Variables
from bayeswork.networks.tornado import Tornado


class Reasons(NetworkCore):
    """One group of the methods of `Network`."""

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
        return analysis.next_test(self._engine, self._model.targets(target), self._evidence(given))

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
        return analysis.influence(self._engine, self._model.targets(target), self._evidence(given))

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
        return analysis.what_if(self._engine, model.targets(target), model.targets(by), self._evidence(given))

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
        return sensitivity(self._engine, read_event(self._model, event), self._evidence(given))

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
        report = Tornado(swings(self._engine, codes, evidence, reach))
        asked, findings = ", ".join(Evidence(codes, {}).describe(model)), listed(evidence.describe(model))
        report.attrs["question"] = f"P({asked} | {findings})" if findings else f"P({asked})"
        report.attrs["answer"] = self._engine.probability(codes, evidence)
        report.attrs["spread"] = str(reach)
        return report
