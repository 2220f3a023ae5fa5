"""One code path for every kind of table: Polars and Arrow become pandas, which is Dask with a single partition."""

from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import pandas as pd

from bayeswork.core.errors import BayesworkError

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame


Result = TypeVar("Result")
Frame: TypeAlias = "pd.DataFrame | IntoFrame"  # pandas, Dask, Polars or Arrow


def is_partitioned(table: object) -> bool:
    # Asked of the type, so that Dask need not be imported and a column's name cannot answer.
    return hasattr(type(table), "map_partitions")


def as_pandas(data: Any) -> Any:
    """A Polars or Arrow table or column in pandas. Anything else, Dask included, is returned as it is."""
    if data is None or isinstance(data, pd.DataFrame | pd.Series) or is_partitioned(data):
        return data
    import narwhals

    wrapped = narwhals.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    return wrapped.to_pandas() if isinstance(wrapped, narwhals.DataFrame | narwhals.Series) else data


def is_table(data: object) -> bool:
    """Whether this is a pandas or Dask DataFrame."""
    return isinstance(data, pd.DataFrame) or (is_partitioned(data) and hasattr(type(data), "columns"))


def as_table(data: Frame) -> Any:
    """The table as a pandas or Dask DataFrame."""
    table = as_pandas(data)
    if not is_table(table):
        raise BayesworkError(
            f"Give a DataFrame (pandas, Polars, Arrow or Dask), not a {type(data).__name__}; "
            "read_table reads one from a file"
        )
    return table


class Partitions:
    """Something for each partition of a table: held here for pandas, and computed on demand for Dask."""

    def __init__(self, parts: list[Any], lazy: bool = False):
        self.parts, self.lazy = parts, lazy

    @classmethod
    def of(cls, function: Callable[..., Any], table: Any, *aligned: Any) -> "Partitions":
        """`function` of each partition of the table, with the same partition of each aligned column or None."""
        given = [column for column in aligned if column is not None]
        if not any(map(is_partitioned, [table, *given])):
            return cls([function(table, *aligned)])
        if not all(is_partitioned(part) and part.npartitions == table.npartitions for part in [table, *given]):
            raise BayesworkError("A Dask table's classes and weights must be Dask columns with the same partitions")
        from dask import delayed

        columns = [[None] * table.npartitions if part is None else part.to_delayed() for part in (table, *aligned)]
        return cls([delayed(function)(*piece) for piece in zip(*columns, strict=True)], lazy=True)

    def map(self, function: Callable[[Any], Any]) -> "Partitions":
        if not self.lazy:
            return Partitions([function(part) for part in self.parts])
        from dask import delayed

        return Partitions([delayed(function)(part) for part in self.parts], lazy=True)

    def kept(self) -> "Partitions":
        """The same, computed once and left in the workers' memory."""
        if not self.lazy:
            return self
        from dask import persist

        return Partitions(list(persist(*self.parts)), lazy=True)

    def folded(self, function: Callable[[Result, Any], Result], start: Result) -> Result:
        """The last state, when `function(state, part)` gives the next from each part in turn."""
        if not self.lazy:
            return reduce(function, self.parts, start)
        from dask import delayed

        return reduce(delayed(function), self.parts, delayed(start, traverse=False)).compute()

    def gather(self, function: Callable[[Any], Result]) -> list[Result]:
        """`function` of each part, brought here in order."""
        results = self.map(function).parts
        if not self.lazy:
            return results
        from dask import compute

        return list(compute(*results))


def map_rows(function: Callable[[pd.DataFrame], Any], data: Frame, check: Any = None) -> Any:
    """`function`, which gives a pandas row for each row, of the table: lazy for a Dask DataFrame.

    No partition is answered until the `check`, from `checked_later`, has passed.
    """
    table = as_table(data)
    if not is_partitioned(table):
        return function(table)
    from dask.dataframe.utils import make_meta

    return table.map_partitions(partial(_after_check, function), check, meta=function(make_meta(table)))


def _after_check(function: Callable[[pd.DataFrame], Any], part: pd.DataFrame, _check: None) -> Any:
    return function(part)


def checked_later(table: Any, summary: Callable[[pd.DataFrame], Result], check: Callable[[list[Result]], None]) -> Any:
    """A lazy `check` of a Dask table as a whole, from the `summary` of each partition."""
    from dask import delayed

    # Dask fuses this with a reading of its own, so the partitions need not all wait in memory for the verdict.
    summaries = table.map_partitions(lambda part: pd.Series([summary(part)]), meta=(None, object)).to_delayed()
    return delayed(lambda parts: check([part.iloc[0] for part in parts]))(summaries)
