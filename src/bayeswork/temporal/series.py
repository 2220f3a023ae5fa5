"""Encoding of time series: a DataFrame with a row for each step becomes sequences of state codes.

The rows of several sequences may be interleaved. They are grouped for inference, and results are put back in the
DataFrame's order.
"""

from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from bayeswork.core.codes import MISSING, CodedColumns, factorise_rows
from bayeswork.core.errors import BayesworkError, ImpossibleEvidenceError
from bayeswork.core.labels import format_list
from bayeswork.network.cases import fill_missing, match_columns, read_cases
from bayeswork.tables.columns import DROPPED_ROW, Column, Unknown, extract_columns, select_columns
from bayeswork.tables.partitions import Frame, as_dataframe, as_pandas, is_partitioned
from bayeswork.temporal.slices import Slices
from bayeswork.temporal.times import (
    Cells,
    Every,
    StepCounter,
    TimeColumn,
    find_times,
    make_ambiguity_error,
    read_every,
    read_time,
    refuse_unread_dates,
)

ColumnNames: TypeAlias = Hashable | Iterable[Hashable]


class Sequences(NamedTuple):
    """Encoded sequences, concatenated, with a row for every step. `starts` holds the first row of each.

    `columns` holds the discrete variables' codes, and `numbers` the Gaussian variables' values, with NaN if missing.
    Error messages name a row by its entry in `labels` and by the `keys` of its sequence: an Index for each `by`
    column, with a value for each sequence.
    """

    columns: CodedColumns
    numbers: dict[int, np.ndarray]
    starts: np.ndarray
    labels: pd.Index
    keys: tuple[pd.Index, ...] = ()

    def describe_row(self, row: int) -> str:
        name = f"Row {_format_label(self.labels, row)}"
        sequence = self.starts.searchsorted(row, side="right") - 1
        return f"{name} of {format_list(f'{key.name}={key[sequence]}' for key in self.keys)}" if self.keys else name

    def format_evidence(self, slices: Slices, row: int) -> str:
        states = {v: slices.nodes[v].states[codes[row]] for v, codes in self.columns.items() if codes[row] != MISSING}
        numbers = {v: f"{values[row]:.15g}" for v, values in self.numbers.items() if not np.isnan(values[row])}
        return format_list(f"{slices.nodes[variable].name}={value}" for variable, value in (states | numbers).items())

    def make_impossible_error(self, slices: Slices, row: int) -> ImpossibleEvidenceError:
        name, evidence = self.describe_row(row), self.format_evidence(slices, row)
        where = "at the first step" if row in self.starts else "after the rows before it"
        return ImpossibleEvidenceError(f"{name}: {evidence} has probability 0 {where}")

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.labels))

    @property
    def ends(self) -> np.ndarray:
        """The last row of each sequence."""
        return self.starts + self.lengths - 1

    @property
    def is_first(self) -> np.ndarray:
        """The mask of each sequence's first row."""
        mask = np.zeros(len(self.labels), bool)
        mask[self.starts] = True
        return mask

    @property
    def has_evidence(self) -> np.ndarray:
        """The mask of the rows that observe any variable."""
        return np.any(list(self.mark_observed().values()), axis=0)

    def mark_observed(self) -> dict[int, np.ndarray]:
        """Return the mask of the rows that observe each variable, for the variables that any row observes."""
        masks = {variable: codes != MISSING for variable, codes in self.columns.items()}
        masks |= {variable: ~np.isnan(values) for variable, values in self.numbers.items()}
        return {variable: mask for variable, mask in masks.items() if mask.any()}

    def stack_numbers(self, variables: Iterable[int]) -> np.ndarray:
        """Return the values of Gaussian variables, of shape (n_variables, n_rows)."""
        missing = np.broadcast_to(np.nan, len(self.labels))
        return np.array([self.numbers.get(variable, missing) for variable in variables])

    def select(self, rows: np.ndarray) -> "Sequences":
        """Keep the rows in a mask, and the sequences whose first rows are among them."""
        columns, numbers = ({v: values[rows] for v, values in part.items()} for part in (self.columns, self.numbers))
        kept = rows[self.starts]
        starts, keys = rows.cumsum()[self.starts[kept]] - 1, tuple(key[kept] for key in self.keys)
        return Sequences(columns, numbers, starts, self.labels[rows], keys)

    def insert_steps(self, before: np.ndarray, after: np.ndarray | int = 0) -> tuple["Sequences", np.ndarray]:
        """Add so many unobserved steps before and after each row. Also return where the old rows now are."""
        sizes = before + 1 + after
        rows, n_rows = sizes.cumsum() - 1 - after, sizes.sum()

        def spread(values: np.ndarray, missing: float) -> np.ndarray:
            result = np.full(n_rows, missing, values.dtype)
            result[rows] = values
            return result

        columns = {variable: spread(codes, MISSING) for variable, codes in self.columns.items()}
        numbers = {variable: spread(values, np.nan) for variable, values in self.numbers.items()}
        return Sequences(columns, numbers, (rows - before)[self.starts], self.labels.repeat(sizes), self.keys), rows


class SeriesOptions(NamedTuple):
    """How to read a series. `TemporalNetwork.filter` describes each option."""

    by: ColumnNames = None
    time: ColumnNames = None
    every: Every = None
    unknown: Unknown = "error"
    ignore: ColumnNames = None


class EncodedSeries:
    """A user's `frame` and its encoded `sequences`, with methods that align results with the frame's rows."""

    def __init__(self, slices: Slices, series: Frame, options: SeriesOptions):
        self.slices, self.frame = slices, read_frame(series)
        frame, model, every = self.frame, slices.initial, read_every(options.every)
        keys, times = select_cells(frame, options.by), select_cells(frame, options.time)
        labelling = {cells.name for cells in [*keys, *times] if isinstance(cells, pd.Series)}
        identifiers = {name for name in labelling if model.variables.find(name) is None}  # one may be a variable too
        self._ignored = select_columns(options.ignore, frame.columns) | identifiers
        has_data = len(frame.columns) > len(labelling) or len(self._ignored) < len(labelling)
        self._positions = match_columns(model, frame, self._ignored)
        numeric = self._positions.keys() & slices.numeric
        headers = {variable: frame.columns[self._positions[variable]] for variable in sorted(numeric)}
        numbers = {variable: Column(frame[header], header).numbers() for variable, header in headers.items()}
        is_all_read = bool(numbers) and len(numbers) + len(self._ignored) == len(frame.columns)
        columns = read_cases(model, frame, (), self._ignored, options.unknown) if has_data and not is_all_read else {}

        time = read_time(times) if times and len(frame) else None
        order, starts = sort_rows(keys, time, len(frame))
        first_rows = starts if isinstance(order, slice) else order[starts]
        self.sequences = Sequences(
            {variable: codes[order] for variable, codes in columns.items() if variable not in numeric},
            {variable: values[order] for variable, values in numbers.items()},
            starts,
            frame.index[order],
            tuple(pd.Index(key.array[first_rows], name=key.name) for key in keys),
        )
        self._rows: np.ndarray | slice = order if isinstance(order, slice) else np.argsort(order)
        if len(frame) > 1:
            self._insert_skipped_steps(order, time, every)

    def _insert_skipped_steps(self, order: np.ndarray | slice, time: TimeColumn | None, every: Every) -> None:
        """Check the rows' times, and add an unobserved row for each step that they skip."""
        frame, key_names = self.frame, {key.name for key in self.sequences.keys}
        others: list[Cells] = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        others += [
            frame.iloc[:, position]
            for position, name in enumerate(frame.columns)
            if name not in self._ignored and position not in self._positions.values()
        ]
        others = [cells for cells in others if cells.name not in key_names]
        order = np.arange(len(frame))[order]
        candidates = [time] if time else find_times(others, order, self.sequences.starts)
        if not candidates:
            if every != "row":
                refuse_unread_dates(others)
            if every not in (None, "row"):
                raise BayesworkError("`every` needs the time of each row: name its column with `time`")
            return
        counter = StepCounter(order, self.sequences.starts, every, self.sequences.describe_row)
        try:
            skipped = counter.count_skipped(candidates, is_named=time is not None)
        except BayesworkError:
            if not key_names:
                _check_no_forgotten_key(others, candidates)
            raise
        if skipped.any():
            self.sequences, rows = self.sequences.insert_steps(skipped)
            self._rows = rows[self._rows]

    def _restore_order(self, values: np.ndarray) -> np.ndarray:
        """Reorder the last axis from the rows of the sequences to the rows of the frame."""
        return values[..., self._rows]

    def to_frame(self, targets: tuple[int, ...], posteriors: np.ndarray) -> pd.DataFrame:
        """Label posteriors of shape (n_joint_states, n_rows), or a mean and an sd, with the frame's index."""
        columns = self.slices.label_posterior(targets)
        return pd.DataFrame(self._restore_order(posteriors).T, self.frame.index, columns, copy=False)

    def make_forecast_index(self, steps: int) -> pd.Index:
        """Return an index that counts 1 to `steps` after each sequence."""
        ahead = pd.RangeIndex(1, steps + 1, name="ahead")
        if not self.sequences.keys or not len(self.frame):
            return ahead
        keys = [key.repeat(steps) for key in self.sequences.keys]
        return pd.MultiIndex.from_arrays([*keys, pd.Index(np.tile(ahead, len(self.sequences.starts)), name=ahead.name)])

    def fill_missing(self, columns: dict[int, np.ndarray]) -> pd.DataFrame:
        """Return a copy of the frame with missing values taken from `columns`, adding each absent variable."""
        result, model = self.frame.copy(), self.slices.initial
        for variable, node in enumerate(model.nodes):
            values, position = self._restore_order(columns[variable]), self._positions.get(variable)
            is_number = variable in self.slices.numeric
            if position is None:
                result[node.name] = values if is_number else model.make_index([variable]).take(values)
            elif is_number:
                given = self._restore_order(self.sequences.numbers[variable])
                if np.isnan(given).any():
                    result.isetitem(position, np.where(np.isnan(given), values, given))
            elif (missing := self._restore_order(self.sequences.columns[variable] == MISSING)).any():
                result.isetitem(position, fill_missing(self.frame.iloc[:, position], missing, node, values).array)
        return result


def read_frame(series: Frame) -> pd.DataFrame:
    """Return any kind of series as a pandas DataFrame in memory."""
    series = as_pandas(series)
    frame = series.to_frame() if isinstance(series, pd.Series) else as_dataframe(series)
    frame = frame.compute() if is_partitioned(frame) else frame
    if DROPPED_ROW in frame.attrs:
        raise BayesworkError(
            f"read_table dropped row {frame.attrs[DROPPED_ROW]} of the file, which is empty. Read it with "
            "keep_empty=True if such a row is a step at which nothing was observed, and keep_empty=False if not"
        )
    return frame


def split_rows(columns: list[np.ndarray]) -> list[np.ndarray]:
    """Return the rows of each distinct combination of some columns of codes."""
    if not len(columns[0]):
        return []
    ids, _ = factorise_rows(columns, len(columns[0]))
    return np.split(np.argsort(ids, kind="stable"), np.bincount(ids).cumsum()[:-1])


def select_cells(frame: pd.DataFrame, names: ColumnNames) -> list[Cells]:
    """Return the index levels and the columns with these names."""
    if names is None:
        return []
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    selected = select_columns(names, [*frame.columns, *levels])
    columns = extract_columns(frame, [name for name in frame.columns if name in selected])
    return [*(frame.index.get_level_values(name) for name in levels if name in selected), *(c.series for c in columns)]


def sort_rows(keys: list[Cells], time: TimeColumn | None, n_rows: int) -> tuple[np.ndarray | slice, np.ndarray]:
    """Return the order that groups the rows by sequence and sorts them by any `time`, and the sequences' starts."""
    if len(keys) == 1 and time is None and keys[0].dtype == np.int64 and keys[0].is_monotonic_increasing:
        ids = keys[0].to_numpy()  # the usual case, which needs no hashing
        return slice(None), np.flatnonzero(np.append(bool(n_rows), ids[1:] != ids[:-1]))
    sequence_ids, *others = list(map(_factorise_key, keys)) or [np.zeros(n_rows, np.intp)]
    if others:
        sequence_ids, _ = factorise_rows([sequence_ids, *others], n_rows)
    lengths = np.bincount(sequence_ids)
    starts = lengths.cumsum() - lengths
    if time is None:
        is_sorted = not (sequence_ids[1:] < sequence_ids[:-1]).any()
        return slice(None) if is_sorted else np.argsort(sequence_ids, kind="stable"), starts
    if (missing := np.isnan(time.interpretations[0].values)).any():
        raise _to_column(time.columns[0]).make_row_error(
            missing, "this is not a time, so the row cannot be put in order"
        )
    order, *other_orders = (np.lexsort([each.values, sequence_ids]) for each in time.interpretations)
    if any((other != order).any() for other in other_orders):
        raise make_ambiguity_error(time)
    return order, starts


def _to_column(cells: Cells) -> Column:
    return Column(cells.to_series() if isinstance(cells, pd.Index) else cells, cells.name)


def _factorise_key(cells: Cells) -> np.ndarray:
    """Number the values of a key. Spaces around text do not count, but case does: abc and ABC are two ids."""
    codes, uniques = pd.factorize(cells)
    if cells.dtype.kind == "O":
        texts = np.array([str(value).strip() or None for value in uniques.tolist()], object)
        codes = np.append(pd.factorize(texts)[0], -1)[codes]
    if (missing := codes < 0).any():
        raise _to_column(cells).make_row_error(missing, "this is missing, so the row belongs to no sequence")
    return codes


def _check_no_forgotten_key(columns: list[Cells], times: list[TimeColumn]) -> None:
    """Name a column that looks like the id of a sequence: its values recur, but never at the same time."""
    for time in times:
        moments, distinct = pd.factorize(time.interpretations[0].values)
        for cells in columns if len(distinct) < len(moments) else ():
            codes, values = pd.factorize(cells.astype(str))
            is_time = any(cells is other for candidate in times for other in candidate.columns)
            recurs = cells.name is not None and not is_time and 2 * len(values) <= len(codes)
            if recurs and factorise_rows([codes, moments], len(codes))[1] == len(codes):
                raise BayesworkError(
                    f"The times in {time.name} repeat, once for each {cells.name}. Give by={cells.name!r} if each is "
                    'a sequence of its own, or every="row" if all rows are steps of one'
                ) from None


def _format_label(labels: pd.Index, row: int) -> str:
    """Format a row's label as pandas prints it, so that a date has no time of day."""
    label = labels[row : row + 1]
    return ", ".join(str(label.get_level_values(level).astype(str)[0]) for level in range(label.nlevels))
