"""Recognising and parsing dates that are written as text, on pandas' `to_datetime`."""

import calendar
import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

MONTHS = {name[:3].casefold(): number for number, name in enumerate(calendar.month_name) if name}
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*"
_SHORT_YEAR = re.compile(  # the last two digits of 31/01/24, 31Jan24 or, as Excel saves a month, Jan-24
    rf"^(?P<rest>\d\d?(?P<mark>[-/.])\d\d?(?P=mark)|\d\d?[-/ ]?{_MONTH}[-/ ]?|{_MONTH}-)(?P<year>\d\d)(?![-/.,\d])",
    re.IGNORECASE,
)
_DATE_LAYOUT = re.compile(
    r"\d{4}([-/]\d\d$|[-/.]\d\d?[-/.]\d|[- ]?Q[1-4]$|M\d\d?$)|\d\d?([-/.])\d\d?\2\d{4}\b(?!\.)"
    rf"|(\d\d?/|Q[1-4][- ])\d{{4}}$|\d{{4}}[- ]{_MONTH}$"
    rf"|(\d\d?[- ]?)?{_MONTH}[- ]?(\d\d?,? )?\d{{4}}\b",
    re.IGNORECASE,
)
_FULL_FORMAT = re.compile(r"%Y\W?%[mbB]|.*%[mbB].*%Y")  # has a month and a full year, and is not year, day, month


def parse_dates(texts: pd.Series, example: str) -> list[pd.DatetimeIndex]:
    """Parse texts that are laid out like the `example` into naive UTC times, with NaT for any that is no date.

    The result has each reading that parses the most texts: two if the day or the month could come first.
    """

    def parse(layout: str) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(pd.to_datetime(texts, format=layout, errors="coerce", utc=True)).tz_localize(None)

    if _SHORT_YEAR.match(example):
        texts = _add_centuries(texts)
        example = _SHORT_YEAR.sub(r"\g<rest>20\g<year>", example)
    with warnings.catch_warnings(action="ignore"):
        if re.match(r"\d{4}-\d\d", example):
            if "/" in example:  # a span, as pandas writes a week
                texts = texts.str.partition("/")[0]
            readings = [parse("ISO8601")]
        else:
            readings = list(map(parse, _guess_formats(example) or ["mixed"]))
            # May does not show whether names are shortened. "mixed" is slow, but safe where the month is a word.
            if any(month in example.casefold() for month in MONTHS) and readings[0].notna().sum() < texts.count():
                readings = [parse("mixed")]
    most = max(dates.notna().sum() for dates in readings)
    return [dates for dates in readings if dates.notna().sum() == most > 0]


def _add_centuries(texts: pd.Series) -> pd.Series:
    """Write two-digit years in full, so that they span the least time: 69 follows 68, as 00 follows 99."""
    years = sorted({int(match["year"]) for match in map(_SHORT_YEAR.match, texts.dropna()) if match})
    last = years[np.diff(years, append=years[0] + 100).argmax()]
    last += 2000 if last < 69 else 1900  # as strptime does
    return texts.str.replace(_SHORT_YEAR, lambda m: f"{m['rest']}{last - (last - int(m['year'])) % 100}", regex=True)


def holds_dates(cells: pd.Series | pd.Index) -> bool:
    """Return whether the cells are times by their type, or begin with dates written as text."""
    if cells.dtype.kind in "mM" or isinstance(cells.dtype, pd.PeriodDtype):
        return True
    return cells.dtype.kind == "O" and any(is_date(str(cell).strip()) for cell in cells.array[:3])


def is_date(text: str) -> bool:
    """Return whether the text is laid out as a date. Digits alone are a number."""
    return bool(_DATE_LAYOUT.match(text) or _SHORT_YEAR.match(text)) or (not text.isdecimal() and is_full_date(text))


def is_full_date(text: str) -> bool:
    """Return whether the text has a month and a four-digit year, so that it can hardly be a code or a label."""
    return any(map(_FULL_FORMAT.match, _guess_formats(text)))


def _guess_formats(text: str) -> list[str]:
    orders = [False] if text[:4].isdigit() else [False, True]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the text defies `dayfirst`
        return list(dict.fromkeys(filter(None, (guess_datetime_format(text, dayfirst) for dayfirst in orders))))
