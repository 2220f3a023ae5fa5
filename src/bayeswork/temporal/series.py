"""A table with a row for each step, read against a model and sorted into its sequences."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.codes import BLANK, Columns
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import are_one_word, listed
from bayeswork.network.cases import filled, match_columns, read_cases
from bayeswork.network.model import Model
from bayeswork.tables.columns import DROPPED_ROW, Column, Unknown, chosen, named_columns
from bayeswork.tables.partitions import Frame, as_pandas, as_table, is_partitioned

ColumnNames: TypeAlias = Hashable | Iterable[Hashable]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:$|[ T])")  # in other forms, the day and the month can be confused


class Sequences(NamedTuple):
    """Codes for sequences laid end to end, each from one of the `starts`.

    `labels` name the rows in errors, with the `keys` that tell the sequences apart, which have a value for each.
    """

    columns: Columns
    starts: np.ndarray
    labels: pd.Index
    keys: tuple[pd.Index, ...] = ()

    def row_name(self, row: int) -> str:
        name = f"Row {_label(self.labels, row)}"
        sequence = self.starts.searchsorted(row, side="right") - 1
        return f"{name} of {listed(f'{key.name}={key[sequence]}' for key in self.keys)}" if self.keys else name

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.labels))


class SeriesTable:
    """A user's table, its `sequences`, and the way from answers about those back to the table's own rows."""

    def __init__(
        self,
        model: Model,
        series: Frame,
        by: ColumnNames = None,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ):
        series = as_pandas(series)
        table = series.to_frame() if isinstance(series, pd.Series) else as_table(series)
        self.model, self.frame = model, table.compute() if is_partitioned(table) else table
        _check_no_step_lost(self.frame)
        keys = _key_columns(self.frame, by)
        own_keys = {key.name for key in keys if key.name in self.frame.columns}
        self._ignored = chosen(ignore, self.frame.columns) | {k for k in own_keys if model.variables.find(k) is None}
        has_columns = len(self.frame.columns) > len(own_keys) or len(self._ignored) < len(own_keys)
        columns = read_cases(model, self.frame, (), self._ignored, unknown) if has_columns else {}
        self.order: np.ndarray | slice = slice(None)
        starts = first_rows = np.arange(min(1, len(self.frame)))
        if keys:
            owners, *others = map(_key_codes, keys)
            if others:
                owners, _ = distinct_rows([owners, *others])
            lengths = np.bincount(owners)
            starts = first_rows = lengths.cumsum() - lengths
            if (owners[1:] < owners[:-1]).any():
                self.order = np.argsort(owners, kind="stable")
                first_rows = self.order[starts]
        first_keys = tuple(pd.Index(key.series.array[first_rows], name=key.name) for key in keys)
        sorted_columns = {variable: codes[self.order] for variable, codes in columns.items()}
        self.sequences = Sequences(sorted_columns, starts, self.frame.index[self.order], first_keys)
        self._check_dates()

    def _check_dates(self) -> None:
        """Refuse dates that run backwards, or that repeat because the rows belong to several sequences."""
        index, sequences = self.frame.index, self.sequences
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        names = [name for name in self.frame if name not in self._ignored and self.model.variables.find(name) is None]
        unread = [self.frame.iloc[:, place] for place, name in enumerate(self.frame) if name in names]
        dated = list(filter(_holds_dates, levels)) or list(filter(_holds_dates, unread))
        if len(dated) != 1:
            return
        dates = _as_dates(dated[0])[self.order]
        early = np.setdiff1d(np.flatnonzero(dates[1:] < dates[:-1]) + 1, sequences.starts)
        way_out = f". If it is not the time of a step, give ignore=[{dates.name!r}]" if dates.name in names else ""
        if len(early):
            raise BayesworkError(
                f"{sequences.row_name(early[0])}: {dates.name or 'the date'} goes back from "
                f"{_label(dates, early[0] - 1)} to {_label(dates, early[0])}. Sort the series by time, "
                f"or name the column that tells its sequences apart with `by`{way_out}"
            )
        if sequences.keys or dates.is_unique:
            return
        for cells in [*levels, *unread]:
            if cells.name is not None and _tells_apart(cells, dates):
                raise BayesworkError(
                    f"The dates repeat, once for each {cells.name}. Give by={cells.name!r} if each is a sequence "
                    f"of its own. If all rows are steps of one, drop it or give ignore=[{cells.name!r}]"
                )

    def unsorted(self, values: np.ndarray) -> np.ndarray:
        """An array whose last axis is over the sequences' rows, in the order of the table's."""
        return values if isinstance(self.order, slice) else values.take(np.argsort(self.order), axis=-1)

    def distributions(self, targets: tuple[int, ...], probabilities: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.unsorted(probabilities).T, self.frame.index, self.model.index(targets), copy=False)

    def index_ahead(self, steps: int) -> pd.Index:
        """An index for so many steps after each sequence."""
        ahead = pd.RangeIndex(1, steps + 1, name="ahead")
        if not self.sequences.keys or not len(self.frame):
            return ahead
        keys = [key.repeat(steps) for key in self.sequences.keys]
        return pd.MultiIndex.from_arrays([*keys, pd.Index(np.tile(ahead, len(self.sequences.starts)), name=ahead.name)])

    def filled_in(self, best: Columns) -> pd.DataFrame:
        """A copy of the table with these codes in its blanks, and a new column for each variable that had none."""
        result, positions = self.frame.copy(), match_columns(self.model, self.frame, self._ignored)
        for variable, node in enumerate(self.model.nodes):
            codes = self.unsorted(best[variable])
            if variable not in positions:
                result[node.name] = self.model.index([variable]).take(codes)
            elif (blank := self.unsorted(self.sequences.columns[variable] == BLANK)).any():
                cells = self.frame.iloc[:, positions[variable]]
                result.isetitem(positions[variable], filled(cells, blank, node, codes).array)
        return result


def distinct_rows(columns: list[np.ndarray]) -> tuple[np.ndarray, int]:
    """A number for each row of the columns of codes, the same for equal rows, and how many numbers there are."""
    numbers, count = np.zeros(len(columns[0]), np.intp), 1
    for codes in columns:
        width = int(codes.max(initial=0)) + 2
        numbers *= width
        numbers += codes
        numbers += 1  # since a blank is -1
        if count * width > len(numbers):
            numbers, found = pd.factorize(numbers)
            count = len(found)
        else:  # counting is quicker than hashing
            ranks = (np.bincount(numbers) > 0).cumsum() - 1
            numbers, count = ranks.take(numbers, out=numbers, mode="clip"), int(ranks[-1]) + 1
    return numbers, count


def _key_columns(frame: pd.DataFrame, by: ColumnNames) -> list[Column]:
    """The levels of the index, and the columns, that `by` names."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    keys = chosen(by, [*frame.columns, *levels])
    indexed = [Column(frame.index.get_level_values(name).to_series(), name) for name in levels if name in keys]
    return [*indexed, *named_columns(frame, [name for name in frame.columns if name in keys])]


def _key_codes(column: Column) -> np.ndarray:
    """A number for each sequence. As with states, Oslo and OSLO are one, while the ids aB3 and Ab3 are two."""
    codes, found = pd.factorize(column.series)
    blank = codes < 0
    if not column.is_numeric:
        values = found.tolist()
        plain = pd.Index([unicodedata.normalize("NFKC", str(value)).strip().casefold() for value in values], object)
        blank |= np.isin(codes, np.flatnonzero(plain == ""))
        merged, alike = np.arange(len(values)), np.flatnonzero(plain.duplicated(keep=False))
        for group in pd.Index(alike).groupby(plain[alike]).values():
            if are_one_word(values[code] for code in group):
                merged[group] = group[0]
        if len(alike):
            codes = np.unique(merged, return_inverse=True)[1][codes]
    if blank.any():
        raise column.error(blank, "this is blank, so the row belongs to no sequence")
    return codes


def _check_no_step_lost(frame: pd.DataFrame) -> None:
    if DROPPED_ROW in frame.attrs:
        raise BayesworkError(
            f"read_table dropped row {frame.attrs[DROPPED_ROW]} of the file, which is empty. Read it with "
            "keep_empty=True if such a row is a step at which nothing was observed, and keep_empty=False if not"
        )


def _holds_dates(cells: pd.Series | pd.Index) -> bool:
    if cells.dtype.kind in "mM" or isinstance(cells.dtype, pd.PeriodDtype):
        return True
    return len(cells) > 0 and _ISO_DATE.match(str(cells.array[0])) is not None


def _as_dates(cells: pd.Series | pd.Index) -> pd.Index:
    dates = pd.Index(cells)
    if dates.dtype.kind in "mM" or isinstance(dates, pd.PeriodIndex):
        return dates
    return pd.to_datetime(dates.astype(str), errors="coerce", utc=True, format="ISO8601").tz_localize(None)


def _tells_apart(cells: pd.Series | pd.Index, dates: pd.Index) -> bool:
    """Whether the cells recur, as the names of units do, but never on the same date."""
    codes, values = pd.factorize(cells.astype(str))
    return 2 * len(values) <= len(codes) and distinct_rows([codes, pd.factorize(dates)[0]])[1] == len(codes)


def _label(labels: pd.Index, row: int) -> str:
    """A row's label as pandas prints it, so a date has no time of day."""
    own = labels[row : row + 1]
    return ", ".join(str(own.get_level_values(level).astype(str)[0]) for level in range(own.nlevels))
