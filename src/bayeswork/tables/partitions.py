"""Map and reduce over the partitions of a DataFrame.

Polars and Arrow data are converted to pandas, which counts as one partition, so they share a code path with Dask.
Dask and Narwhals are slow to load, so they are imported only for data that are not in pandas.
"""

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import pandas as pd
import pyarrow

from bayeswork.core.errors import BayesworkError

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame

Result = TypeVar("Result")
Frame: TypeAlias = "pd.DataFrame | IntoFrame"  # pandas, Dask, Polars or Arrow


def is_partitioned(frame: object) -> bool:
    # Test the type, since a column of this name would be an attribute of the instance.
    return hasattr(type(frame), "map_partitions")


def as_pandas(data: Any) -> Any:
    """Convert a Polars or Arrow data set or column to pandas. Return anything else, including Dask, unchanged."""
    if data is None or isinstance(data, pd.DataFrame | pd.Series) or is_partitioned(data):
        return data
    # Narwhals knows Arrow's tables and chunked arrays, but not their pieces.
    if isinstance(data, pyarrow.RecordBatch | pyarrow.RecordBatchReader):
        data = pyarrow.table(data)
    elif isinstance(data, pyarrow.Array):
        data = pyarrow.chunked_array([data])
    import narwhals

    wrapped = narwhals.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()
    return wrapped.to_pandas() if isinstance(wrapped, narwhals.DataFrame | narwhals.Series) else data


def is_dataframe(data: object) -> bool:
    """Return whether this is a pandas or Dask DataFrame."""
    return isinstance(data, pd.DataFrame) or (is_partitioned(data) and hasattr(type(data), "columns"))


def as_dataframe(data: Frame) -> Any:
    """Return the data as a pandas or Dask DataFrame."""
    frame = as_pandas(data)
    if not is_dataframe(frame):
        raise BayesworkError(
            f"Give a DataFrame (pandas, Polars, Arrow or Dask), not a {type(data).__name__}; "
            "read_table reads one from a file"
        )
    return frame


class Partitions:
    """One value for each partition of a DataFrame: a plain value for pandas or, if `lazy`, a Dask `Delayed`."""

    def __init__(self, parts: list[Any], lazy: bool = False):
        self.parts, self.lazy = parts, lazy

    @classmethod
    def from_frame(cls, function: Callable[..., Any], frame: Any, *aligned: Any) -> "Partitions":
        """Call `function` on each partition and the matching partition of each aligned column, which may be None."""
        given = [column for column in aligned if column is not None]
        if not any(map(is_partitioned, [frame, *given])):
            return cls([function(frame, *aligned)])
        if not all(is_partitioned(part) and part.npartitions == frame.npartitions for part in [frame, *given]):
            raise BayesworkError("A Dask DataFrame's classes and weights must be Dask columns with the same partitions")
        from dask import delayed

        columns = [[None] * frame.npartitions if part is None else part.to_delayed() for part in (frame, *aligned)]
        return cls([delayed(function)(*piece) for piece in zip(*columns, strict=True)], lazy=True)

    def map(self, function: Callable[[Any], Any]) -> "Partitions":
        if not self.lazy:
            return Partitions([function(part) for part in self.parts])
        from dask import delayed

        return Partitions([delayed(function)(part) for part in self.parts], lazy=True)

    def persist(self) -> "Partitions":
        """Compute the values once, and keep them in the workers' memory."""
        if not self.lazy:
            return self
        from dask import persist

        return Partitions(list(persist(*self.parts)), lazy=True)

    def reduce(self, function: Callable[[Result, Any], Result], start: Result) -> Result:
        """Fold `function(state, part)` over the partitions in order, and return the final state."""
        if not self.lazy:
            return reduce(function, self.parts, start)
        from dask import delayed

        return reduce(delayed(function), self.parts, delayed(start, traverse=False)).compute()

    def gather(self, function: Callable[[Any], Result]) -> list[Result]:
        """Apply a function to each partition, and return the computed results in order."""
        results = self.map(function).parts
        if not self.lazy:
            return results
        from dask import compute

        return list(compute(*results))


def map_rows(function: Callable[[pd.DataFrame], Any], data: Frame, check: Any = None) -> Any:
    """Apply a function that returns one row for each input row. The result is lazy for a Dask DataFrame.

    No partition is computed until `check`, a result of `defer_check`, has passed.
    """
    frame = as_dataframe(data)
    if not is_partitioned(frame):
        return function(frame)
    from dask.dataframe.utils import make_meta

    # The unused argument makes Dask run the check first.
    return frame.map_partitions(lambda part, _: function(part), check, meta=function(make_meta(frame)))


def defer_check(frame: Any, summarise: Callable[[pd.DataFrame], Result], check: Callable[[list[Result]], None]) -> Any:
    """Return a `Delayed` that checks a whole Dask DataFrame, by passing its partitions' summaries to `check`."""
    from dask import delayed

    # Dask fuses this with a separate read of the data, so the partitions need not stay in memory during the check.
    summaries = frame.map_partitions(lambda part: pd.Series([summarise(part)]), meta=(None, object)).to_delayed()
    return delayed(lambda parts: check([part.iloc[0] for part in parts]))(summaries)
