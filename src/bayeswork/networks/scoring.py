"""Tables of cases: scored, filled in or drawn."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayeswork.inference import rows as by_row
from bayeswork.inference import sampling
from bayeswork.model.evidence import Given
from bayeswork.model.labels import Name
from bayeswork.model.partitions import map_rows
from bayeswork.networks.core import NetworkCore, Variables

if TYPE_CHECKING:
    pass


class Scoring(NetworkCore):
    """One group of the methods of `Network`."""

    def predict_proba(self, cases: pd.DataFrame, target: Variables) -> pd.DataFrame:
        """The target's distribution for each row. Its own column, and unrelated ones, are ignored."""
        return map_rows(partial(by_row.predict_proba, self._engine, target), cases)

    def predict(self, cases: pd.DataFrame, target: Name) -> pd.Series:
        """The target's most probable state for each row."""
        return map_rows(partial(by_row.predict, self._engine, target), cases)

    def impute(self, cases: pd.DataFrame) -> pd.DataFrame:
        """A copy in which each row's blanks hold their most probable states together."""
        return map_rows(partial(by_row.impute, self._engine), cases)

    def log_likelihood(self, cases: pd.DataFrame) -> pd.Series:
        """The natural logarithm of each row's probability."""
        return map_rows(partial(by_row.log_likelihood, self._engine), cases)

    def sample(self, n: int, given: Given = None, seed: Any = None) -> pd.DataFrame:
        """`n` independent cases from the posterior, as a categorical column per variable."""
        return sampling.sample(self._engine, n, self._evidence(given), seed)
