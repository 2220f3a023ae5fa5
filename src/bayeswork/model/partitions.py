"""One code path for pandas and Dask: a pandas DataFrame is a table with a single partition."""

from collections.abc import Callable
from typing import Any, TypeVar

from bayeswork.model.errors import BayesworkError

Result = TypeVar("Result")


def is_partitioned(table: object) -> bool:
    # Asked of the type, so that Dask need not be imported and a column's name cannot answer.
    return hasattr(type(table), "map_partitions")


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

    def gather(self, function: Callable[[Any], Result]) -> list[Result]:
        """`function` of each part, brought here in order."""
        results = self.map(function).parts
        if not self.lazy:
            return results
        from dask import compute

        return list(compute(*results))


def map_rows(function: Callable[[Any], Any], table: Any) -> Any:
    """`function`, which gives a pandas row for each row, of the table: lazy for a Dask DataFrame."""
    if not is_partitioned(table):
        return function(table)
    from dask.dataframe.utils import make_meta

    return table.map_partitions(function, meta=function(make_meta(table)))
