"""Answers for one set of findings."""

import numpy as np
import pandas as pd

from bayeswork.inference import estimation
from bayeswork.inference.sampling import Seed
from bayeswork.model.evidence import Given, read_event
from bayeswork.model.labels import Labels, Name, State
from bayeswork.networks.core import NetworkCore, Variables

_ENGINES = Labels(["bayeswork", "pgmpy"], "an engine")


class Queries(NetworkCore):
    """The methods of `Network` that answer for one set of findings."""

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
            from bayeswork.pgmpy_adapter.elimination_query import guarded_posterior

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
        return estimation.estimate(self._engine, targets, evidence, method, samples, seed)
