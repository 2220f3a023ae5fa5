"""One code path for pandas and Dask: a pandas DataFrame is a table with a single partition."""

from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


def is_partitioned(table: object) -> bool:
    # Asked of the type, so that Dask need not be imported and a column's name cannot answer.
    return hasattr(type(table), "map_partitions")


def each_partition(function: Callable[..., Result], table: Any, *aligned: Any) -> list[Result]:
    """`function` of each partition of the table, with the same partition of each aligned column."""
    if not is_partitioned(table):
        return [function(table, *aligned)]
    import dask

    pieces = zip(*(part.to_delayed() for part in (table, *aligned)), strict=True)
    return list(dask.compute(*(dask.delayed(function)(*piece) for piece in pieces)))


def map_rows(function: Callable[[Any], Any], table: Any) -> Any:
    """`function`, which gives a pandas row for each row, of the table: lazy for a Dask DataFrame."""
    if not is_partitioned(table):
        return function(table)
    from dask.dataframe.utils import make_meta

    return table.map_partitions(function, meta=function(make_meta(table)))
