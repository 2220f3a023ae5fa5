"""Reading data sets from CSV, TSV, Excel and Parquet files.

`read_sheet` finds the header and reads the cells as text. A `Sheet` then parses them, with or without a model.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from bayeswork.core.errors import FormatError, check_count
from bayeswork.core.labels import Labels, Name, Names, has_colliding_labels
from bayeswork.network.nodes import AnyNode, Decision, Node, Utility
from bayeswork.tables import layout
from bayeswork.tables.column_types import Source, parse_columns
from bayeswork.tables.columns import DROPPED_ROW, select_columns
from bayeswork.tables.csv_files import read_csv_grid
from bayeswork.tables.dates import holds_dates
from bayeswork.tables.totals import check_foot

_ROW_LABELS = ""  # the header of the index column that pandas or R writes
_UNNAMED = "unnamed"  # its name if the labels repeat, so that it is kept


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
    """Read a data set from a CSV, TSV, Excel or Parquet file. An ambiguous file raises an error, not a guess.

    Parameters
    ----------
    path : str or path
        The file. It is read as delimited text unless its suffix marks it as Excel or Parquet.
    encoding : str
        The encoding of a text file, such as "cp1252", "utf-16" or "gbk".
    separator : str, optional
        The character between cells. By default it is detected.
    decimal : {".", ","}, optional
        The decimal mark, needed only if it cannot be inferred.
    sheet : str, optional
        The sheet of a workbook. The default is the first visible one.
    blank : list of str
        Texts that mean a missing value in every column.
    header : int, optional
        The header's row number, from 1. Every row below it is then read as a case, with no layout checks.
    names : list of str, optional
        The column names, for a file with no header. With `header`, they replace the file's names.
    text : list of str, or True
        Columns to keep as unparsed text, or True for all.
    keep_empty : bool, optional
        Whether to keep an empty row, as a time step with no observations. By default it is dropped, and a
        `TemporalNetwork` then rejects the data until this is set to True or False.

    Returns
    -------
    DataFrame
        One row for each case, without titles or empty rows. Unnamed row labels are dropped, or are the index if they
        are dates.

    Raises
    ------
    FormatError
        If the file holds no data or is ambiguous. The message names the line, and the option that resolves it.
    TooLargeError
        If a text file, or a workbook once unpacked, has over 2 GB.

    Examples
    --------
    >>> import bayeswork as bw, pathlib
    >>> _ = pathlib.Path("floods.csv").write_text("Floods\\ntown;rain\\nOslo;1,5\\nBern;20,25\\n")
    >>> bw.read_table("floods.csv").to_dict("list")
    {'town': ['Oslo', 'Bern'], 'rain': [1.5, 20.25]}
    """
    raw = read_sheet(path, encoding, separator, sheet, header, names=names, decimal=decimal, blank=blank)
    if isinstance(text, bool):
        text = raw.cells.columns if text else ()
    frame = raw.to_dataset(text=text)
    if keep_empty:
        frame = frame.reindex(raw.cells.index)
    shifted = frame.index != raw.cells.index[: len(frame)]
    if keep_empty is None and shifted.any():
        frame.attrs[DROPPED_ROW] = int(raw.cells.index[shifted.argmax()])
    if _ROW_LABELS in raw.cells and _UNNAMED not in frame and holds_dates(labels := raw.cells[_ROW_LABELS]):
        return frame.set_axis(pd.Index(labels[frame.index].array))  # a series needs them for its order and gaps
    return frame.reset_index(drop=True)


@dataclass(frozen=True)
class Sheet:
    """A file's unparsed cells, with named columns, indexed by the row numbers that a spreadsheet shows."""

    cells: pd.DataFrame
    source: Source
    na_markers: Collection[str]
    header_line: int | None  # None turns the layout checks off
    is_text: bool = True  # false for Parquet, whose columns already have types
    has_prose_header: bool = False

    def to_dataset(
        self,
        categorical: Iterable[str] | None = (),
        ignore: Iterable[str] | None = (),
        nodes: Iterable[AnyNode] = (),
        text: Iterable[str] = (),
    ) -> pd.DataFrame:
        """Return a data set to learn from. Types are inferred, except in columns whose states the `nodes` declare."""
        columns = self.cells.columns
        declared = [node for node in nodes if isinstance(node, Node) and node.states]
        ignored, numeric = select_columns(ignore, columns), self._match_columns(find_numeric_variables(declared))
        excluded = ignored | select_columns(text, columns)
        inferred = set(columns) - excluded - self._match_columns(node.name for node in declared)
        cells = self._non_empty_rows
        if self.header_line is not None:
            layout.check_second_header(_drop_row_labels(cells), self.source, self.header_line, self.has_prose_header)
        frame = self._parse(cells, inferred, numeric - ignored, select_columns(categorical, columns))
        return _drop_row_labels(frame.drop(columns=list(ignored)))

    def to_cases(self, numeric: Iterable[Name] = ()) -> pd.DataFrame:
        """Return the cases for an existing model, one for each row of `cells`. Only `numeric` columns are parsed."""
        frame = self._parse(self._non_empty_rows, set(), self._match_columns(numeric), set())
        return frame.reindex(self.cells.index)

    @property
    def _non_empty_rows(self) -> pd.DataFrame:
        if not self.is_text or not self.cells.iloc[:, 0].hasnans:
            return self.cells
        return self.cells.dropna(how="all")

    def _match_columns(self, names: Iterable[Name]) -> set[str]:
        variables = Names(names, "a variable")
        return {column for column in self.cells.columns if variables.find(column) is not None}

    def _parse(
        self, cells: pd.DataFrame, inferred: set[str], numeric: set[str], categorical: set[Hashable]
    ) -> pd.DataFrame:
        if self.header_line is not None:
            layout.check_units(cells, self.source.path)
        if self.na_markers:
            cells = cells.mask(cells.isin(self.na_markers))
        if not self.is_text:
            return cells
        frame = parse_columns(cells, self.source, inferred, numeric, categorical)
        if self.header_line is not None:
            check_foot(frame, self.source)
        return frame


def find_numeric_variables(nodes: Iterable[Any]) -> list[Name]:
    """Return the names of the nodes whose cells are numbers: continuous, discretised, or with numbers as states."""
    return [node.name for node in nodes if _is_numeric(node)]


def _is_numeric(node: object) -> bool:
    if not isinstance(node, Node):
        return not isinstance(node, Decision | Utility)  # any other kind of node is continuous
    if node.cuts is not None:
        return True
    return Labels(node.states, "a state").are_numbers and not has_colliding_labels(node.states)


def _drop_row_labels(frame: pd.DataFrame) -> pd.DataFrame:
    if _ROW_LABELS in frame and frame[_ROW_LABELS].is_unique and frame.shape[1] > 1:
        return frame.drop(columns=_ROW_LABELS)
    return frame.rename(columns={_ROW_LABELS: _UNNAMED})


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
    literally: bool = False,
) -> Sheet:
    """Read a file's cells, less its title, empty columns and spaces around cells. `Source` explains `literally`."""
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
        return Sheet(_read_parquet(path, names), Source(path, None, decimal), blank, None, is_text=False)
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise FormatError("this kind of file cannot be read as a data set; save it as .xlsx, CSV or Parquet", path)
    if suffix in (".xlsx", ".xlsm"):
        from bayeswork.tables.excel import read_workbook_grid  # openpyxl is slow to load

        grid = read_workbook_grid(path, sheet, header, len(names or ()), literally)
    else:
        grid = read_csv_grid(path, encoding, separator, header, len(names or ()))
    header_line = int(grid.cells.index[0]) if header is None else None
    source = Source(path, grid.separator, decimal, grid.numbers_as_text, literally)
    cells = _apply_header(source, grid, header, names)
    return Sheet(cells, source, [*blank, *grid.na_markers], header_line, has_prose_header=grid.has_prose_header)


def _read_parquet(path: Path, names: list[str] | None) -> pd.DataFrame:
    path.stat()  # so that a missing file raises the same error as in other formats
    try:
        frame = pd.read_parquet(path.absolute(), engine="pyarrow")
    except (pyarrow.ArrowException, OSError) as error:
        raise FormatError(f"this is not a readable Parquet file ({error})", path) from None
    labels = [name for name in frame.index.names if name is not None and not str(name).startswith("__")]
    frame = frame.reset_index([name for name in labels if name not in frame.columns])
    frame = frame if names is None else _name_columns(frame, names, path, None)
    if frame.index.names == [None] and _ROW_LABELS not in frame and holds_dates(frame.index):
        frame = frame.reset_index(names=[_ROW_LABELS])
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _apply_header(source: Source, grid: layout.Grid, header: int | None, names: list[str] | None) -> pd.DataFrame:
    """Return the rows below the header, with the columns named by it or by `names`."""
    path, line = source.path, int(grid.cells.index[0])
    cells = pd.DataFrame({position: _strip_cells(column) for position, column in grid.cells.items()}, copy=False)
    if cells.iloc[0].hasnans and (names is None or len(names) != cells.shape[1]):
        cells = cells.dropna(axis=1, how="all")
    first = cells.iloc[0].fillna("").tolist()
    if names is not None and header is None and set(first) <= set(names):  # the file has a header after all
        names = None
    has_header = names is None or header is not None
    body = _drop_trailing_rows(cells.iloc[1:] if has_header else cells)
    if body.empty:
        raise FormatError("there are no rows under the header", path, line)
    names = first if names is None else names
    if header is None:
        layout.check_quotes(grid, source)
    if header is None and names is first:
        body = layout.drop_repeated_headers(body.set_axis(names, axis=1), path)
        layout.check_header(body, grid, source, line)
    return _name_columns(body, names, path, line)


def _strip_cells(column: pd.Series) -> pd.Series:
    column = column.str.strip()
    empty = np.asarray(column.array == "")
    return column.mask(empty) if empty.any() else column


def _drop_trailing_rows(body: pd.DataFrame) -> pd.DataFrame:
    """Drop two or more empty rows at the end, which are a spreadsheet's padding. A single one is a case."""
    if body.iloc[:, 0].tail(2).count() or not body.tail(2).isna().all(axis=None):  # the first test is far quicker
        return body
    filled = np.flatnonzero(body.notna().any(axis=1))
    return body.iloc[: filled.max(initial=-1) + 1]


def _name_columns(frame: pd.DataFrame, names: list[str], path: Path, line: int | None) -> pd.DataFrame:
    if len(names) != frame.shape[1]:
        raise FormatError(f"there are {frame.shape[1]} columns, but {len(names)} names", path, line)
    if "" in names[1:]:
        raise FormatError(f"column {names.index('', 1) + 1} has cells but no name in the header", path, line)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise FormatError(f"{count} columns are named {name}", path, line)
    return frame.set_axis(names, axis=1)
