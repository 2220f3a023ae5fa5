"""How sure a learnt network's edges and answers are."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayeswork.inference.arithmetic import normalised
from bayeswork.inference.sampling import Seed, generator
from bayeswork.model.errors import BayesworkError, ModelError
from bayeswork.model.labels import listed
from bayeswork.model.nodes import Node
from bayeswork.networks.core import NetworkCore
from bayeswork.questions.discrete import NetworkAnswerer
from bayeswork.questions.forms import gives_number
from bayeswork.questions.identification import hidden_variables
from bayeswork.questions.replay import Replay, variables_behind

_DRAWS = 1000
_LEAST_COUNT = 0.5  # Jeffreys' prior: what no case has shown may still occur
_ENTRIES_AT_ONCE = 2_000_000


class Confidence(NetworkCore):
    """The methods of `Network` that say how far to trust what was learnt."""

    if TYPE_CHECKING:

        @cached_property
        def _answerer(self) -> NetworkAnswerer: ...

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
        model, random = self._model, generator(0 if seed is None else seed)
        parsed = self._answerer.read(question)
        if not gives_number(parsed):
            raise BayesworkError("An interval needs a question whose answer is one number, such as P(A=a | B=b)")
        counted = {v: node for v, node in enumerate(model.nodes) if isinstance(node, Node) and node.counts is not None}
        if not counted:
            raise ModelError("An interval needs the counts behind the tables, which `learn` and `update` keep")
        answer = self._answerer.evaluate(parsed)
        replay, needed = Replay(self._engine), variables_behind(model, parsed)
        counted = {variable: node for variable, node in counted.items() if variable in needed}
        # The counts around a hidden variable are EM's guesses, and would give too narrow an interval.
        hidden = hidden_variables(model)
        guessed = {v: np.ones_like(model.tables[v]) for v in counted if not hidden.isdisjoint(model.families[v])}
        if guessed and not np.isclose(replay.under(next(_drawn(guessed, random)), parsed), answer, 1e-9, 1e-12):
            raise ModelError(
                f"This answer rests on tables of the hidden {listed(model.provenance.hidden)}, behind which nothing "
                "was counted. For an interval, learn from resamples of the rows and ask each network"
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


def _smoothed_counts(node: Node, table: np.ndarray) -> np.ndarray:
    """The count behind each entry. A typed 0 is logic and stays, but a counted 0 is only what has not been seen."""
    counts = table * np.asarray(node.counts)[..., None]
    return np.maximum(counts, _LEAST_COUNT) if node.learnt else counts


def _bare_counts(node: Node, table: np.ndarray) -> np.ndarray:
    """The same without Laplace's one, which over many sparse rows adds up to a bias that the cases do not bear out."""
    counts = table * np.asarray(node.counts)[..., None]
    if not node.learnt:
        return counts
    bare = (counts - np.minimum(counts.min(axis=-1, keepdims=True), 1)).round(6)
    return np.where(bare.any(axis=-1, keepdims=True), bare, _LEAST_COUNT)


def _drawn(counted: dict[int, np.ndarray], random: np.random.Generator) -> Iterator[dict[int, np.ndarray]]:
    """Sets of tables whose rows are drawn from the Dirichlet distributions of their counts."""
    at_once = _ENTRIES_AT_ONCE // (1 + sum(counts.size for counts in counted.values())) + 1
    for done in range(0, _DRAWS, at_once):
        size = min(at_once, _DRAWS - done)
        draws = {v: normalised(random.gamma(counts, size=(size, *counts.shape))) for v, counts in counted.items()}
        for position in range(size):
            yield {variable: tables[position] for variable, tables in draws.items()}
