"""The time of each row of a series: finding it, checking its order and spacing, and counting the steps between rows.

Spacing is measured in the series' own unit, so months and business days are regular although their lengths differ.
"""

import math
import re
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from bayeswork.core.codes import to_finite_number
from bayeswork.core.errors import BayesworkError, TooLargeError
from bayeswork.core.labels import split_name
from bayeswork.tables.dates import MONTHS, holds_dates, is_date, parse_dates

Every: TypeAlias = float | str | timedelta | pd.DateOffset | None
Cells: TypeAlias = pd.Series | pd.Index

MAX_SKIPPED_STEPS = 10_000_000  # each becomes a row; more are likelier a wrong `every` than a real series
_MAX_JITTER = 0.25  # of a step: more accepts sloppier clocks, and lets real gaps pass as jitter
_MIN_ONE_WAY_SHARE = 0.75  # of the changes in a column such as wait_time, for it to count as a time and not a measure

_CYCLIC_WORDS = {"quarter", "month", "week", "day", "hour", "minute"}
_DATE_WORDS = {"year", "quarter", "month", "date", "datetime", "timestamp"}
_TIME_WORDS = _CYCLIC_WORDS | _DATE_WORDS | {"time", "timepoint", "step", "timestep", "visit", "wave", "period"}
_FILLER_WORDS = {"", "no", "nr", "num", "number", "index", "calendar", "fiscal", "study", "survey"}
_ABBREVIATIONS = {"yr": "year", "qtr": "quarter", "wk": "week"}
# Columns that make one time together, the fullest first.
_COMPOUNDS = [
    ("year", "month", "day", "hour", "minute"),
    ("year", "month", "day", "hour"),
    ("year", "month", "day"),
    ("year", "month"),
    ("year", "quarter"),
    ("year", "week"),
    ("date", "time"),
    ("date", "hour"),
    ("day", "hour"),
]
_PERIOD_LAYOUTS = [  # such as 2020M1, 2020-W05, Q1 2020 and 1Q2020
    r"(?i)^(?P<year>\d{4})[-_ :]?(?P<unit>[MQW])(?P<number>\d\d?)$",
    r"(?i)^(?P<unit>[MQW])(?P<number>\d\d?)[-_ /]?(?P<year>(19|20)\d\d)$",
    r"(?i)^(?P<number>[1-4])(?P<unit>Q)[-_ /]?(?P<year>\d{4})$",
]
_SEASON = r"\d{4}[-/](\d\d){1,2}"  # such as 2019/20
_NO_NAMES = (None, "")  # the latter is the header of an index that was saved in a file
_UTC_OFFSET = r"(?<=:\d\d) ?[+-]\d\d:?\d\d$"
_MIN_YEAR, _MAX_YEAR = 1700, 2200  # a wider range takes more counts and row labels for dates
_MONTHLY_FREQUENCY = re.compile(r"([1-9]\d*)?B?([MQYA])[SE]?(-[A-Z]{3})?")
_EPOCH = pd.Timestamp("1970-01-01")


class Time(NamedTuple):
    """One interpretation of the rows' times, as `numbers`, as `dates` or as both. A missing time is NaN or NaT."""

    numbers: np.ndarray | None = None
    dates: pd.DatetimeIndex | None = None

    @property
    def values(self) -> np.ndarray:
        """Numbers that sort as the times do."""
        if self.numbers is not None:
            return self.numbers
        assert self.dates is not None
        return ((self.dates - self.dates.min()) / pd.Timedelta(seconds=1)).to_numpy()

    def take(self, rows: np.ndarray | slice) -> "Time":
        return Time(*(None if part is None else part[rows] for part in self))


class TimeColumn(NamedTuple):
    """The column, or the columns together, that hold a time. Text such as 01/02/2015 has two `interpretations`."""

    columns: list[Cells]
    interpretations: list[Time]

    @property
    def name(self) -> str:
        return " and ".join("the index" if cells.name in _NO_NAMES else str(cells.name) for cells in self.columns)

    def format_time(self, row: int) -> str:
        return " ".join(str(pd.Index(cells.array[row : row + 1]).astype(str)[0]) for cells in self.columns)


# Finding and reading times


def find_times(columns: Sequence[Cells], order: np.ndarray, starts: np.ndarray) -> list[TimeColumn]:
    """Return the columns that may be the time of a step, by type or name. `order` and `starts` give the sequences."""
    by_word = {_find_time_word(cells.name): cells for cells in columns}
    found, used = [], []
    for words in _COMPOUNDS:
        if by_word.keys() >= set(words) and (interpretations := _combine({word: by_word[word] for word in words})):
            used = [by_word[word] for word in words]
            found.append(TimeColumn(used, interpretations))
            break
    for cells in columns:
        if any(cells is other for other in used):
            continue
        if holds_dates(cells) or _find_time_word(cells.name):
            found.append(TimeColumn([cells], _read_times(cells)))
        elif cells.name == "t" or any(word.removesuffix("s") in _TIME_WORDS for word in _split_words(cells.name)):
            found.append(TimeColumn([cells], [t for t in _read_times(cells) if _runs_one_way(t, order, starts)]))
    if found := [column for column in found if column.interpretations]:
        return found
    # An unnamed index of years is the last resort, since it may be row numbers.
    return [read_time([cells]) for cells in columns if cells.name in _NO_NAMES and _holds_years(cells)]


def _runs_one_way(time: Time, order: np.ndarray, starts: np.ndarray) -> bool:
    gaps = np.delete(np.diff(time.values[order]), starts[1:] - 1)
    rises, falls = (gaps > 0).sum(), (gaps < 0).sum()
    return bool(max(rises, falls) >= _MIN_ONE_WAY_SHARE * (rises + falls))


def is_measurement(column: TimeColumn, order: np.ndarray, starts: np.ndarray) -> bool:
    """Say whether a column with the name of a time holds decimals that rise and fall, as a wave's height does."""
    time = column.interpretations[0]
    return time.dates is None and bool((time.values % 1 > 0).any()) and not _runs_one_way(time, order, starts)


def refuse_unread_dates(columns: Sequence[Cells]) -> None:
    """Refuse a column that is named as a date and has digits, where `find_times` could read no time."""
    for cells in columns:
        if _find_time_word(cells.name) in _DATE_WORDS and cells.nunique() > 1:
            example = str(cells.dropna().array[0])
            if re.search(r"\d", example):
                raise BayesworkError(
                    f"{cells.name} holds {example!r}, which cannot be read as a date, so the order of the rows is "
                    'unknown. Write it as 2024-01-31, or give every="row" if the rows are steps, oldest first'
                )


def read_time(columns: Sequence[Cells]) -> TimeColumn:
    """Read the columns that the user names as the time."""
    by_word = {_find_time_word(cells.name): cells for cells in columns}
    column = TimeColumn(list(columns), [])
    if len(columns) == 1:
        column.interpretations.extend(_read_times(columns[0]))
    elif any(by_word.keys() == set(words) for words in _COMPOUNDS):
        column.interpretations.extend(_combine(by_word))
    if not column.interpretations:
        raise BayesworkError(f"{column.name} cannot be read as a time: give one column of numbers or of dates")
    return column


def _split_words(name: Hashable) -> list[str]:
    words = split_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))
    return [_ABBREVIATIONS.get(word, word) for word in words if word not in _FILLER_WORDS]


def _find_time_word(name: Hashable) -> str | None:
    """Return the word for a time that a name such as Year, visit_no or visit date amounts to."""
    words = _split_words(name)
    return words[-1] if words and _TIME_WORDS.issuperset(words) else None


def _holds_years(cells: Cells) -> bool:
    return len(cells) > 0 and all(str(cell).isdecimal() and _MIN_YEAR <= int(cell) < _MAX_YEAR for cell in cells)


def _read_times(cells: Cells) -> list[Time]:
    """Return each way to read the cells as times. Text is parsed once for each distinct value."""
    index = pd.Index(cells)
    if isinstance(index, pd.PeriodIndex):
        return [Time(np.where(index.isna(), np.nan, index.asi8), index.to_timestamp())]
    if index.dtype.kind == "M":
        return [Time(dates=pd.DatetimeIndex(index))]
    if index.dtype.kind == "m":
        return [Time(dates=_EPOCH + pd.TimedeltaIndex(index))]
    if index.dtype.kind in "iuf":
        return [_read_numbers(index.to_numpy(float, na_value=np.nan), _find_time_word(cells.name))]
    codes, uniques = pd.factorize(index)
    texts = pd.Series([*(str(value).strip() for value in uniques), ""], dtype=object)  # the last is for code -1
    interpretations = _parse_texts(texts.mask(texts == ""), _find_time_word(cells.name))
    if not interpretations and isinstance(index, pd.CategoricalIndex) and index.ordered:
        return [Time(np.where(index.codes < 0, np.nan, index.codes))]
    return [time.take(codes) for time in interpretations]


def _read_numbers(numbers: np.ndarray, word: str | None) -> Time:
    """Read numbers, which under a fitting name may be dates such as 2015, 201501 or 20150131."""
    known = numbers[~np.isnan(numbers)]
    if word in ("year", "month", "period", "day", "date", "time") and len(known) and (known % 1 == 0).all():
        for layout, unit in [("%Y", 1), ("%Y%m", 100), ("%Y%m%d", 10_000)]:
            if known.min() >= _MIN_YEAR * unit and known.max() < _MAX_YEAR * unit:
                codes, uniques = pd.factorize(numbers, use_na_sentinel=False)
                dates = pd.to_datetime([f"{number:.0f}" for number in uniques], format=layout, errors="coerce")[codes]
                if dates.notna().sum() == len(known):
                    return Time(numbers if unit == 1 else None, dates)
    return Time(numbers)


def _parse_texts(texts: pd.Series, word: str | None) -> list[Time]:
    """Parse numbers, months' names, labels such as Q1 or "wave 3", periods such as 2020M1, or dates."""
    known = texts.dropna()
    if known.empty:
        return []
    first = known.iloc[0]
    for layout in _PERIOD_LAYOUTS:
        if period := re.match(layout, first):
            parts = texts.str.extract(layout)[["year", "number"]].astype(float)
            unit = {"m": "month", "q": "quarter", "w": "week"}[period["unit"].casefold()]
            return _combine({"year": parts["year"], unit: parts["number"]})
    prefix = re.sub(r"\d+$", "", first) if re.fullmatch(r"[^\W\d]+[ _]?\d+", first) else ""
    numbers = pd.to_numeric(texts.str.removeprefix(prefix), errors="coerce").astype(float)
    if word == "month" and known.str.isalpha().all():
        numbers = texts.str[:3].str.casefold().map(MONTHS).astype(float)
    if numbers.count() == len(known) and not is_date(first):
        return [_read_numbers(numbers.to_numpy(), word)]
    if all(re.fullmatch(_SEASON, text) and (int(text[:4]) + 1) % 100 == int(text[-2:]) for text in known):
        return [_read_numbers(texts.str[:4].to_numpy(float), "year")]
    return _parse_dates(texts)


def _parse_dates(texts: pd.Series) -> list[Time]:
    """Parse times of day, or dates in any one layout."""
    if re.fullmatch(r"\d\d?:\d\d(:[\d.]+)?", texts.dropna().iloc[0]):
        texts = "1970-01-01 " + texts
    first, *others = texts.dropna()[:3]
    if not any(is_date(text) for text in [first, *others]):
        return []
    if re.search(_UTC_OFFSET, first):
        local = texts.str.replace(_UTC_OFFSET, "", regex=True)
        if local.str[-8:].nunique() == 1:  # at one time of day, steps follow the local calendar and not UTC
            texts, first = local, local.dropna().iloc[0]
    return [Time(dates=dates) for dates in parse_dates(texts, first)]


def _combine(by_word: Mapping[Any, Cells]) -> list[Time]:
    """Return the interpretations of a time that is spread over columns, or none if they do not match their names."""
    parts = {word: _read_times(cells.rename(word)) for word, cells in by_word.items()}
    if not all(parts.values()):
        return []
    if "date" in parts:
        [clock, *_] = parts.get("time") or parts["hour"]
        if clock.dates is None:
            offsets = pd.to_timedelta(clock.values, "h") if "hour" in parts else None
        else:
            offsets = clock.dates - clock.dates.normalize()
        dates = [time.dates for time in parts["date"] if time.dates is not None and offsets is not None]
        return [Time(dates=day.normalize() + offsets) for day in dates]
    numbers = {word: time.numbers for word, [time, *_] in parts.items() if time.numbers is not None}
    if len(numbers) < len(parts):
        return []
    if "year" not in numbers:
        return [Time(24 * numbers["day"] + numbers["hour"])]
    if "week" in numbers:
        long_years = np.unique(numbers["year"][numbers["week"] == 53])
        return [Time(52 * numbers["year"] + long_years.searchsorted(numbers["year"]) + numbers["week"])]
    [(per_year, period), *_] = [(n, numbers[w]) for w, n in (("month", 12), ("quarter", 4)) if w in numbers]
    if np.nanmax(period, initial=0) > per_year:
        return []
    counts = None if "day" in numbers else per_year * numbers["year"] + period
    if parts["year"][0].dates is None:  # such as years 1, 2 and 3 of a study
        return [] if counts is None else [Time(counts)]
    fields = {"day": 1, **numbers, "month": (period - 1) * 12 // per_year + 1}
    frame = pd.DataFrame({word: values for word, values in fields.items() if word != "quarter"})
    return [Time(counts, pd.DatetimeIndex(pd.to_datetime(frame, errors="coerce")))]


# Counting steps


class _Fault(NamedTuple):
    """Why a column cannot be the time of a step. Another column may be, unless the fault `is_decisive`."""

    error: BayesworkError
    is_decisive: bool


class StepCounter:
    """Counts the steps between the rows of a frame, which `order` sorts into sequences that begin at `starts`."""

    def __init__(self, order: np.ndarray, starts: np.ndarray, every: Every, describe_row: Callable[[int], str]):
        self._order, self._starts, self._every, self._describe_row = order, starts, every, describe_row
        self._sequence_ids = np.arange(len(starts)).repeat(np.diff(starts, append=len(order)))

    def count_skipped(self, columns: Sequence[TimeColumn], is_named: bool) -> np.ndarray:
        """Return the number of steps that are skipped before each row, on which all the `columns` must agree.

        `is_named` says that the user chose the time, and `find_times` did not guess it.
        """
        results, faults = {}, []
        for column in columns:
            outcomes = [self._judge(column, time.take(self._order), is_named) for time in column.interpretations]
            counts = [outcome for outcome in outcomes if isinstance(outcome, np.ndarray)]
            if any((other != counts[0]).any() for other in counts):
                raise make_ambiguity_error(column)
            if counts:
                results[column.name] = counts[0]
            elif found := [outcome for outcome in outcomes if isinstance(outcome, _Fault)]:
                faults.append(max(found, key=lambda fault: fault.is_decisive))
        if decisive := [fault for fault in faults if fault.is_decisive or not results]:
            raise max(decisive, key=lambda fault: fault.is_decisive).error
        skipped = next(iter(results.values()), np.zeros(len(self._order), int))
        if any((other != skipped).any() for other in results.values()):
            raise BayesworkError(f"{' and '.join(results)} skip different steps: name the one that counts with `time`")
        return skipped

    def _judge(self, column: TimeColumn, time: Time, is_named: bool) -> np.ndarray | _Fault | None:
        """Return the skipped steps by one interpretation, or its fault, or None for a constant, as a birth date is."""
        rows = np.flatnonzero(~np.isnan(time.values))  # a row with no time is the step after the row before
        # `pairs` are the successive timed rows of one sequence. Each is apart by some time, and by some rows.
        time, pairs = time.take(rows), np.flatnonzero(np.diff(self._sequence_ids[rows]) == 0)
        time_gaps, row_gaps = np.diff(time.values)[pairs], np.diff(rows)[pairs]
        if not time_gaps.any() and not (is_named and len(time_gaps)):
            return None
        name, label = column.name, column.columns[0].name
        if is_named or len(column.columns) > 1:
            ignore_advice = ""
        elif isinstance(column.columns[0], pd.Index):
            ignore_advice = ". If it is not the time of a step, drop the index"
        else:
            ignore_advice = f". If it is not the time of a step, give ignore=[{label!r}]"

        def fault(is_faulty: np.ndarray, verb: str, advice: str, is_decisive: bool = False) -> _Fault:
            before, after = rows[pairs[is_faulty.argmax()] + np.arange(2)]
            first, second = (column.format_time(self._order[row]) for row in (before, after))
            message = f"{self._describe_row(after)}: {name} {verb} from {first} to {second}. {advice}{ignore_advice}"
            return _Fault(BayesworkError(message), is_decisive)

        by_row, is_cyclic = self._every == "row", _is_cyclic(time, label)
        is_reversed = bool((time_gaps < 0).mean() >= _MIN_ONE_WAY_SHARE or (time_gaps <= 0).all())
        if (time_gaps < 0).any() and (is_reversed or not (by_row and is_cyclic)):
            advice = "Sort the series by time, or name the column that tells its sequences apart with `by`"
            cycle = '. If it is cyclic, like a month, give every="row"' if is_cyclic and not is_reversed else ""
            return fault(time_gaps < 0, "goes back", advice + cycle, is_reversed)
        skipped = np.zeros(len(self._order), int)
        # An index with a frequency vouches for its spacing, as for business hours or a calendar with holidays.
        has_frequency = isinstance(column.columns[0], pd.DatetimeIndex) and column.columns[0].freq is not None
        if by_row or (self._every is None and has_frequency and (np.abs(np.diff(self._order)) == 1).all()):
            return skipped
        repeat_advice = (
            'Name the column that tells sequences apart with `by`, or give every="row" if each row is a step'
        )
        if not time_gaps.all():
            return fault(time_gaps == 0, "does not advance", repeat_advice)
        crowded_advice = "That leaves no step for a row between them that has no time: delete that row, or give it one"
        if self._every is None:
            units = [(unit, lengths[pairs]) for unit, lengths in _measure_gaps(time)]
            if any(_is_even(lengths / row_gaps) for _, lengths in units):
                return skipped
            every, steps = _suggest_step(units)
            if not (is_gap := steps > (1 + _MAX_JITTER) * row_gaps).any():
                return fault(steps.round() < row_gaps, "goes", crowded_advice, is_decisive=True)
            advice = f'Give every="{every}" if steps were skipped, or every="row" if each row is one step'
            return fault(is_gap, "jumps", advice, is_decisive=True)
        if (lengths := _count_steps(time, self._every)) is None:
            kind = "numbers, so give a number" if time.dates is None else 'dates, so give a frequency such as "D"'
            return _Fault(BayesworkError(f"{name} holds {kind} for `every`"), is_decisive=False)
        steps = lengths[pairs].round()
        if (is_off := (steps < 1) | (np.abs(lengths[pairs] - steps) > _MAX_JITTER)).any():
            advice = f"That is not one or more whole steps of {self._every}: give another `every`"
            return fault(is_off, "goes", advice)
        if (steps < row_gaps).any():
            return fault(steps < row_gaps, "goes", crowded_advice)
        if (total := (steps - row_gaps).sum()) > MAX_SKIPPED_STEPS:
            raise TooLargeError(f"By {name}, steps of {self._every} skip {total:,.0f} rows: give a longer `every`")
        skipped[rows[pairs + 1]] = steps - row_gaps
        return skipped


def make_ambiguity_error(column: TimeColumn) -> BayesworkError:
    return BayesworkError(f"{column.name} may have the day or the month first: write its dates as 2024-01-31")


def _is_cyclic(time: Time, label: Hashable) -> bool:
    """Say whether a time may wrap around, as a month's number or a time of day does."""
    if time.dates is None:
        return _find_time_word(label) in _CYCLIC_WORDS
    return time.dates.tz is None and _EPOCH <= time.dates.min() <= time.dates.max() < _EPOCH + pd.Timedelta(days=1)


def _is_even(lengths: np.ndarray) -> bool:
    return bool(0 < lengths.max() <= (1 + _MAX_JITTER) * lengths.min())


def _measure_gaps(time: Time) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each unit that the series may be in, the longest first, with the distances between rows in that unit."""
    if time.numbers is not None:
        yield "", np.diff(time.numbers)
    elif time.dates is not None:
        local = time.dates.tz_localize(None).to_numpy()
        months, days = local.astype("M8[M]").astype(float), local.astype("M8[D]")
        yield from [("YS", np.diff(months // 12)), ("QS", np.diff(months // 3)), ("MS", np.diff(months))]
        yield "W", np.diff((days.astype(float) + 3) // 7)  # weeks begin on Monday, and 1970 on a Thursday
        if np.is_busday(days).all():
            yield "B", np.busday_count(days[:-1], days[1:])
        yield "D", np.diff(days).astype(float)
        for unit in ("h", "min", "s", "ms", "us"):
            yield unit, np.diff(time.values) / pd.Timedelta(1, unit).total_seconds()


def _suggest_step(units: list[tuple[str, np.ndarray]]) -> tuple[str, np.ndarray]:
    """Return the shortest gap in the longest unit that separates all the rows, and each gap as a multiple of it."""
    separating = [(unit, lengths) for unit, lengths in units if lengths.min() >= 1] or units[-1:]
    unit, lengths = separating[0]
    step = np.gcd.reduce(lengths.astype(int)) if (lengths % 1 == 0).all() else lengths.min()
    count = "" if unit and step == 1 else f"{step:.6g}"
    return count + unit, lengths / lengths.min()


def read_every(every: Any) -> Every:
    """Check `every`, and convert the text of a number to the number."""
    if every is None or (isinstance(every, str) and (every == "row" or _MONTHLY_FREQUENCY.fullmatch(every))):
        return every
    if (number := None if isinstance(every, np.timedelta64) else to_finite_number(every)) is not None and number > 0:
        return int(number) if number == math.floor(number) else number
    with suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
        offset = to_offset(pd.Timedelta(every) if isinstance(every, np.timedelta64) else every)
        if number is None and offset.n > 0:
            return offset.freqstr if type(offset) is not pd.DateOffset and offset.name != "C" else offset
    raise BayesworkError(f'every is a positive number, a pandas frequency such as "D" or "MS", or "row"; not {every!r}')


def _count_steps(time: Time, every: Any) -> np.ndarray | None:
    """Return the distances between rows in steps of `every`, or None if the time is of the wrong type for it."""
    if isinstance(every, int | float):
        return None if time.numbers is None else np.diff(time.numbers) / every
    if time.dates is None:
        return None
    lengths = dict(_measure_gaps(Time(dates=time.dates)))
    if monthly := _MONTHLY_FREQUENCY.fullmatch(str(every)):
        return lengths[{"M": "MS", "Q": "QS"}.get(monthly[2], "YS")] / int(monthly[1] or 1)
    offset = to_offset(every)
    if isinstance(offset, pd.offsets.Day | pd.offsets.Week):
        return lengths["D" if isinstance(offset, pd.offsets.Day) else "W"] / offset.n
    if isinstance(offset, pd.offsets.Tick):
        return lengths["s"] * 1e9 / offset.nanos
    local = time.dates.tz_localize(None)
    grid = pd.date_range(local.min().normalize(), local.max(), freq=offset)
    return np.diff(grid.searchsorted(local, side="right")).astype(float)
