"""Encoding of time series: a DataFrame with a row for each step becomes sequences of state codes.

The rows of several sequences may be interleaved. They are grouped for inference, and results are put back in the
DataFrame's order.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, CodedColumns
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import are_same_word, format_list
from bayeswork.network.cases import fill_missing, match_columns, read_cases
from bayeswork.network.model import Model
from bayeswork.tables.columns import DROPPED_ROW, Column, Unknown, extract_columns, select_columns
from bayeswork.tables.partitions import Frame, as_dataframe, as_pandas, is_partitioned

ColumnNames: TypeAlias = Hashable | Iterable[Hashable]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:$|[ T])")  # other formats leave the day and the month ambiguous


class Sequences(NamedTuple):
    """Encoded sequences, concatenated. `starts` holds the first row of each.

    Error messages name a row by its entry in `labels` and by the `keys` of its sequence: an Index for each `by`
    column, with a value for each sequence.
    """

    columns: CodedColumns
    starts: np.ndarray
    labels: pd.Index
    keys: tuple[pd.Index, ...] = ()

    def describe_row(self, row: int) -> str:
        name = f"Row {_format_label(self.labels, row)}"
        sequence = self.starts.searchsorted(row, side="right") - 1
        return f"{name} of {format_list(f'{key.name}={key[sequence]}' for key in self.keys)}" if self.keys else name

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.labels))


class EncodedSeries:
    """A user's `frame` and its encoded `sequences`, with methods that align results with the frame's rows."""

    def __init__(
        self,
        model: Model,
        series: Frame,
        by: ColumnNames = None,
        unknown: Unknown = "error",
        ignore: ColumnNames = None,
    ):
        series = as_pandas(series)
        frame = series.to_frame() if isinstance(series, pd.Series) else as_dataframe(series)
        self.model, self.frame = model, frame.compute() if is_partitioned(frame) else frame
        _check_no_dropped_rows(self.frame)
        keys = _select_keys(self.frame, by)
        key_names = {key.name for key in keys if key.name in self.frame.columns}
        identifiers = {name for name in key_names if model.variables.find(name) is None}  # a key may be a variable too
        self._ignored = select_columns(ignore, self.frame.columns) | identifiers
        has_data = len(self.frame.columns) > len(key_names) or len(self._ignored) < len(key_names)
        columns = read_cases(model, self.frame, (), self._ignored, unknown) if has_data else {}
        self._order: np.ndarray | slice = slice(None)
        starts = first_rows = np.arange(min(1, len(self.frame)))
        if keys:
            sequence_ids, *others = map(_factorise_key, keys)
            if others:
                sequence_ids, _ = factorise_rows([sequence_ids, *others])
            lengths = np.bincount(sequence_ids)
            starts = first_rows = lengths.cumsum() - lengths
            if (sequence_ids[1:] < sequence_ids[:-1]).any():
                self._order = np.argsort(sequence_ids, kind="stable")
                first_rows = self._order[starts]
        first_keys = tuple(pd.Index(key.series.array[first_rows], name=key.name) for key in keys)
        sorted_columns = {variable: codes[self._order] for variable, codes in columns.items()}
        self.sequences = Sequences(sorted_columns, starts, self.frame.index[self._order], first_keys)
        self._check_dates()

    def _check_dates(self) -> None:
        """Refuse dates that run backwards, or that repeat because the rows belong to several sequences."""
        index, sequences = self.frame.index, self.sequences
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        others = [name for name in self.frame if name not in self._ignored and self.model.variables.find(name) is None]
        other_columns = [self.frame.iloc[:, i] for i, name in enumerate(self.frame) if name in others]
        date_columns = list(filter(_holds_dates, levels)) or list(filter(_holds_dates, other_columns))
        if len(date_columns) != 1:
            return
        dates = _parse_dates(date_columns[0])[self._order]
        backward = np.setdiff1d(np.flatnonzero(dates[1:] < dates[:-1]) + 1, sequences.starts)
        hint = f". If it is not the time of a step, give ignore=[{dates.name!r}]" if dates.name in others else ""
        if len(backward):
            row = backward[0]
            raise BayesworkError(
                f"{sequences.describe_row(row)}: {dates.name or 'the date'} goes back from "
                f"{_format_label(dates, row - 1)} to {_format_label(dates, row)}. Sort the series by time, "
                f"or name the column that tells its sequences apart with `by`{hint}"
            )
        if sequences.keys or dates.is_unique:
            return
        for cells in [*levels, *other_columns]:
            if cells.name is not None and _is_sequence_key(cells, dates):
                raise BayesworkError(
                    f"The dates repeat, once for each {cells.name}. Give by={cells.name!r} if each is a sequence "
                    f"of its own. If all rows are steps of one, drop it or give ignore=[{cells.name!r}]"
                )

    def _restore_order(self, values: np.ndarray) -> np.ndarray:
        """Reorder the last axis from the rows of the sequences to the rows of the frame."""
        return values if isinstance(self._order, slice) else values.take(np.argsort(self._order), axis=-1)

    def to_frame(self, targets: tuple[int, ...], probabilities: np.ndarray) -> pd.DataFrame:
        """Label probabilities of shape (n_joint_states, n_rows) with the frame's index and the targets' states."""
        states = self.model.make_index(targets)
        return pd.DataFrame(self._restore_order(probabilities).T, self.frame.index, states, copy=False)

    def make_forecast_index(self, steps: int) -> pd.Index:
        """Return an index that counts 1 to `steps` after each sequence."""
        ahead = pd.RangeIndex(1, steps + 1, name="ahead")
        if not self.sequences.keys or not len(self.frame):
            return ahead
        keys = [key.repeat(steps) for key in self.sequences.keys]
        return pd.MultiIndex.from_arrays([*keys, pd.Index(np.tile(ahead, len(self.sequences.starts)), name=ahead.name)])

    def fill_missing(self, columns: CodedColumns) -> pd.DataFrame:
        """Return a copy of the frame with missing values taken from `columns`, adding each absent variable."""
        result, positions = self.frame.copy(), match_columns(self.model, self.frame, self._ignored)
        for variable, node in enumerate(self.model.nodes):
            codes = self._restore_order(columns[variable])
            if variable not in positions:
                result[node.name] = self.model.make_index([variable]).take(codes)
            elif (missing := self._restore_order(self.sequences.columns[variable] == MISSING)).any():
                cells = self.frame.iloc[:, positions[variable]]
                result.isetitem(positions[variable], fill_missing(cells, missing, node, codes).array)
        return result


def factorise_rows(columns: list[np.ndarray]) -> tuple[np.ndarray, int]:
    """Number the distinct rows of some columns of codes. Return each row's number, and how many there are."""
    ids, n_distinct = np.zeros(len(columns[0]), np.intp), 1
    for codes in columns:
        radix = int(codes.max(initial=0)) + 2
        ids *= radix
        ids += codes
        ids += 1  # a missing value has the code -1
        if n_distinct * radix > len(ids):
            ids, uniques = pd.factorize(ids)
            n_distinct = len(uniques)
        else:  # counting is quicker than hashing
            ranks = (np.bincount(ids) > 0).cumsum() - 1
            ids, n_distinct = ranks.take(ids, out=ids, mode="clip"), int(ranks[-1]) + 1
    return ids, n_distinct


def _select_keys(frame: pd.DataFrame, by: ColumnNames) -> list[Column]:
    """Return the index levels and the columns that `by` names."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    keys = select_columns(by, [*frame.columns, *levels])
    indexed = [Column(frame.index.get_level_values(name).to_series(), name) for name in levels if name in keys]
    return [*indexed, *extract_columns(frame, [name for name in frame.columns if name in keys])]


def _factorise_key(column: Column) -> np.ndarray:
    """Number the values of a key. As with states, Oslo and OSLO are one value, but the ids aB3 and Ab3 are two."""
    codes, uniques = pd.factorize(column.series)
    missing = codes < 0
    if not column.is_numeric:
        values = uniques.tolist()
        folded = pd.Index([unicodedata.normalize("NFKC", str(value)).strip().casefold() for value in values], object)
        missing |= np.isin(codes, np.flatnonzero(folded == ""))
        merged, duplicates = np.arange(len(values)), np.flatnonzero(folded.duplicated(keep=False))
        for group in pd.Index(duplicates).groupby(folded[duplicates]).values():
            if are_same_word(values[code] for code in group):
                merged[group] = group[0]
        if len(duplicates):
            codes = np.unique(merged, return_inverse=True)[1][codes]
    if missing.any():
        raise column.make_row_error(missing, "this is blank, so the row belongs to no sequence")
    return codes


def _check_no_dropped_rows(frame: pd.DataFrame) -> None:
    if DROPPED_ROW in frame.attrs:
        raise BayesworkError(
            f"read_table dropped row {frame.attrs[DROPPED_ROW]} of the file, which is empty. Read it with "
            "keep_empty=True if such a row is a step at which nothing was observed, and keep_empty=False if not"
        )


def _holds_dates(cells: pd.Series | pd.Index) -> bool:
    if cells.dtype.kind in "mM" or isinstance(cells.dtype, pd.PeriodDtype):
        return True
    return len(cells) > 0 and _ISO_DATE.match(str(cells.array[0])) is not None


def _parse_dates(cells: pd.Series | pd.Index) -> pd.Index:
    dates = pd.Index(cells)
    if dates.dtype.kind in "mM" or isinstance(dates, pd.PeriodIndex):
        return dates
    return pd.to_datetime(dates.astype(str), errors="coerce", utc=True, format="ISO8601").tz_localize(None)


def _is_sequence_key(cells: pd.Series | pd.Index, dates: pd.Index) -> bool:
    """Return whether a column looks like the id of a sequence: its values recur, but never on the same date."""
    codes, values = pd.factorize(cells.astype(str))
    return 2 * len(values) <= len(codes) and factorise_rows([codes, pd.factorize(dates)[0]])[1] == len(codes)


def _format_label(labels: pd.Index, row: int) -> str:
    """Format a row's label as pandas prints it, so that a date has no time of day."""
    label = labels[row : row + 1]
    return ", ".join(str(label.get_level_values(level).astype(str)[0]) for level in range(label.nlevels))
