"""Tables of cases in CSV, TSV, Excel and Parquet files, as people save them."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from bayeswork.core.errors import FormatError, check_count
from bayeswork.core.labels import Labels, Name, Names, any_read_alike
from bayeswork.gaussian.model import GaussianNode
from bayeswork.network.nodes import AnyNode, Node
from bayeswork.tables import layout
from bayeswork.tables.column_types import Source, typed_columns
from bayeswork.tables.columns import DROPPED_ROW, chosen
from bayeswork.tables.csv_files import read_text_grid
from bayeswork.tables.layout import Grid

_ROW_LABELS = ""  # the first column's name where pandas or R wrote an index


def read_table(
    path: str | PathLike[str],
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    blank: Collection[str] = (),
    header: int | None = None,
    names: Sequence[str] | None = None,
    text: Collection[str] | bool = (),
    keep_empty: bool | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file. What is plain is read, and what is ambiguous is named.

    Parameters
    ----------
    path : str or path
        The file. Its suffix tells .xlsx and .parquet from text.
    encoding : str
        Of a text file, such as "cp1252", "utf-16" or "gbk".
    separator : str, optional
        What separates the cells, if it is not found by itself.
    decimal : {".", ","}, optional
        The decimal mark, where the file leaves it open.
    sheet : str, optional
        The sheet of a workbook, in place of the first visible one.
    blank : list of str
        Text that stands for a blank in every column.
    header : int, optional
        The header's row, from 1. Every row below it is then a case, however it looks.
    names : list of str, optional
        The columns' names, for a file with no header. With `header`, they replace the file's own.
    text : list of str, or True
        Columns to keep as they were typed, or True for all.
    keep_empty : bool, optional
        Whether an empty row is kept, as a step of a series at which nothing was observed. By default it is dropped,
        and a `TemporalNetwork` then refuses the table until this is settled.

    Returns
    -------
    DataFrame
        A row for each case, without titles, empty rows or unnamed row labels.

    Raises
    ------
    FormatError
        If the file holds no table, or can be read in two ways. It names the line and the option that settles it.

    Examples
    --------
    >>> import bayeswork as bw, pathlib
    >>> _ = pathlib.Path("floods.csv").write_text("Floods\\ntown;rain\\nOslo;1,5\\nBern;20,25\\n")
    >>> bw.read_table("floods.csv").to_dict("list")
    {'town': ['Oslo', 'Bern'], 'rain': [1.5, 20.25]}
    """
    found = read_sheet(path, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
    if isinstance(text, bool):
        text = found.cells.columns if text else ()
    table = found.table(text=text)
    if keep_empty:
        table = table.reindex(found.cells.index)
    moved = table.index != found.cells.index[: len(table)]
    if keep_empty is None and moved.any():
        table.attrs[DROPPED_ROW] = int(found.cells.index[moved.argmax()])
    return table.reset_index(drop=True)


@dataclass(frozen=True)
class Sheet:
    """A file's cells as they were typed, under its header. The index is the row number that a spreadsheet shows."""

    cells: pd.DataFrame
    source: Source
    blank: Collection[str]
    header_line: int | None  # None where no row is in doubt
    is_text: bool = True  # Parquet has types of its own

    def table(
        self,
        categorical: Iterable[str] | None = (),
        ignore: Iterable[str] | None = (),
        nodes: Iterable[AnyNode] = (),
        text: Iterable[str] = (),
    ) -> pd.DataFrame:
        """The table to learn from. A column that one of the `nodes` gives states to is read as its cases are."""
        columns = self.cells.columns
        declared = [node for node in nodes if isinstance(node, Node) and node.states]
        ignored, numeric = chosen(ignore, columns), self._among(expecting_numbers(declared))
        free = set(columns) - ignored - chosen(text, columns) - self._among(node.name for node in declared)
        cells = self._filled_rows
        if self.header_line is not None:
            layout.check_second_header(_without_row_labels(cells), self.source.path, self.header_line)
        table = self._typed(cells, free, numeric - ignored, chosen(categorical, columns))
        return _without_row_labels(table.drop(columns=list(ignored)))

    def cases(self, numeric: Iterable[Name] = ()) -> pd.DataFrame:
        """The cases for a model, which expects numbers in these columns: a row for each row of `cells`."""
        table = self._typed(self._filled_rows, set(), self._among(numeric), set())
        return table.reindex(self.cells.index)

    @property
    def _filled_rows(self) -> pd.DataFrame:
        if not self.is_text or not self.cells.iloc[:, 0].hasnans:
            return self.cells
        return self.cells.dropna(how="all")

    def _among(self, names: Iterable[Name]) -> set[str]:
        known = Names(names, "a variable")
        return {column for column in self.cells.columns if known.find(column) is not None}

    def _typed(
        self, cells: pd.DataFrame, free: set[str], numeric: set[str], categorical: set[Hashable]
    ) -> pd.DataFrame:
        if self.header_line is not None:
            layout.check_units(cells, self.source.path)
        if self.blank:
            cells = cells.mask(cells.isin(self.blank))
        if not self.is_text:
            return cells
        table = typed_columns(cells, self.source, free, numeric, categorical)
        if self.header_line is not None:
            layout.check_last_row(table, self.source.path)
        return table


def expecting_numbers(nodes: Iterable[AnyNode | GaussianNode]) -> list[Name]:
    """The variables whose cells are numbers, which a file may write with decimal commas or thousands separators."""
    return [node.name for node in nodes if _has_numbers(node)]


def _has_numbers(node: AnyNode | GaussianNode) -> bool:
    if not isinstance(node, Node):
        return isinstance(node, GaussianNode)
    if node.cuts is not None:
        return True
    return Labels(node.states, "a state").are_numbers and not any_read_alike(node.states)


def _without_row_labels(table: pd.DataFrame) -> pd.DataFrame:
    if _ROW_LABELS in table and table[_ROW_LABELS].is_unique and table.shape[1] > 1:
        return table.drop(columns=_ROW_LABELS)
    return table.rename(columns={_ROW_LABELS: "unnamed"})


def read_sheet(
    path: str | PathLike[str],
    encoding: str = "utf-8",
    separator: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    *,
    names: Sequence[str] | str | None = None,
    decimal: str | None = None,
    blank: Collection[str] | None = (),
) -> Sheet:
    """Read a file's cells, without its title, its empty columns or the spaces around cells."""
    path = Path(path)
    if header is not None:
        check_count(header, "The header's row")
    if decimal not in (None, ".", ","):
        raise FormatError(f"The decimal mark must be . or , and not {decimal!r}")
    blank = [blank] if isinstance(blank, str) else list(blank or ())
    if names is not None:
        names = [str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)]

    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return Sheet(_parquet_cells(path, names), Source(path, None, decimal), blank, None, is_text=False)
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise FormatError("this kind of file cannot be read as a table; save it as .xlsx, CSV or Parquet", path)
    if suffix in (".xlsx", ".xlsm"):
        from bayeswork.tables.excel import read_workbook_grid

        grid = read_workbook_grid(path, sheet, header, headed=names is None)
    else:
        grid = read_text_grid(path, encoding, separator, header, len(names or ()))
    header_line = int(grid.cells.index[0]) if header is None else None
    source = Source(path, grid.separator, decimal)
    return Sheet(_under_header(path, grid, header, names), source, [*blank, *grid.blank], header_line)


def _parquet_cells(path: Path, names: list[str] | None) -> pd.DataFrame:
    path.stat()  # so that a missing file is named as any other is
    try:
        table = pd.read_parquet(path.absolute(), engine="pyarrow")
    except (pyarrow.ArrowException, OSError) as error:
        raise FormatError(f"this is not a readable Parquet file ({error})", path) from None
    labels = [name for name in table.index.names if name is not None and not str(name).startswith("__")]
    table = table.reset_index([name for name in labels if name not in table.columns])
    table.index = pd.RangeIndex(1, len(table) + 1)
    return table if names is None else _renamed(table, names, path, None)


def _under_header(path: Path, grid: Grid, header: int | None, names: list[str] | None) -> pd.DataFrame:
    line = int(grid.cells.index[0])
    cells = pd.DataFrame({position: _tidied(column) for position, column in grid.cells.items()}, copy=False)
    if cells.iloc[0].hasnans and (names is None or len(names) != cells.shape[1]):
        cells = cells.dropna(axis=1, how="all")
    first = cells.iloc[0].fillna("").tolist()
    if names is not None and header is None and set(first) <= set(names):  # the file has a header after all
        names = None
    has_header = names is None or header is not None
    body = _without_padding(cells.iloc[1:] if has_header else cells)
    if body.empty:
        raise FormatError("there are no rows under the header", path, line)
    names = first if names is None else names
    if header is None:
        layout.check_quotes(grid, path)
    if header is None and names is first:
        body = _without_repeats(body.set_axis(names, axis=1), path)
        layout.check_header(body, grid.above, path, line)
    return _renamed(body, names, path, line)


def _tidied(column: pd.Series) -> pd.Series:
    column = column.str.strip()
    empty = np.asarray(column.array == "")
    return column.mask(empty) if empty.any() else column


def _without_padding(body: pd.DataFrame) -> pd.DataFrame:
    """A row of blanks is a case, but several at the end are what a spreadsheet leaves below its table."""
    if not body.tail(2).isna().all(axis=None):
        return body
    filled = np.flatnonzero(body.notna().any(axis=1))
    return body.iloc[: filled.max(initial=-1) + 1]


def _without_repeats(body: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The rows, other than repeats of the header."""
    repeats = np.full(len(body), body.shape[1] > 1)
    for name, cells in body.items():
        if repeats.any():
            repeats &= (cells == name if name else cells.isna()).to_numpy()
    if not repeats.any():
        return body
    layout.check_repeats(body, repeats, path)
    return body[~repeats]


def _renamed(table: pd.DataFrame, names: list[str], path: Path, line: int | None) -> pd.DataFrame:
    if len(names) != table.shape[1]:
        raise FormatError(f"there are {table.shape[1]} columns, but {len(names)} names", path, line)
    if "" in names[1:]:
        raise FormatError(f"column {names.index('', 1) + 1} has cells but no name in the header", path, line)
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise FormatError(f"{times} columns are named {name}", path, line)
    return table.set_axis(names, axis=1)
