"""Tables of cases: scored, filled in or drawn."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from bayeswork.inference import rows, sampling
from bayeswork.model.cases import map_cases, match_columns
from bayeswork.model.cells import Unknown, each
from bayeswork.model.decoding import filled, state_numbers
from bayeswork.model.errors import BayesworkError
from bayeswork.model.evidence import BLANK, Columns, Given
from bayeswork.model.labels import Name
from bayeswork.model.partitions import Frame
from bayeswork.networks.core import NetworkCore, Variables


class Scoring(NetworkCore):
    """One group of the methods of `Network`."""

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

        def answer(columns: Columns, part: pd.DataFrame) -> pd.DataFrame:
            return rows.posteriors(self._engine, columns, part.index, targets)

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

        def answer(columns: Columns, part: pd.DataFrame) -> pd.Series:
            probabilities = rows.posteriors(self._engine, columns, part.index, targets)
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

        def answer(columns: Columns, part: pd.DataFrame) -> pd.DataFrame:
            best = columns | rows.best_codes(self._engine, columns, part.index)
            result = part.copy()
            for variable, position in match_columns(self._model, part, ignore).items():
                blank, node = columns[variable] == BLANK, self._model.nodes[variable]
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

        def answer(columns: Columns, part: pd.DataFrame) -> pd.Series:
            logs = rows.log_likelihoods(self._engine, columns, part.index)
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
            for node, values in zip(nodes, each(state_numbers, nodes), strict=True):
                cases[node.name] = values[cases[node.name].cat.codes]
        return cases
