"""Recognising and parsing dates that are written as text, on pandas' `to_datetime`."""

import calendar
import re
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

MONTHS = {name[:3].casefold(): number for number, name in enumerate(calendar.month_name) if name}
DATE_TEXT = re.compile(
    r"\d{4}([-/]\d\d$|[-/.]\d\d?[-/.]\d|[- ]?Q[1-4]$)|\d\d?([-/.])\d\d?\2(\d\d|\d{4})\b(?!\.)|\d\d?/\d{4}$"
    rf"|(\d\d?[- ])?({'|'.join(MONTHS)})[a-z]*([- ](\d\d?,? )?\d{{4}}\b|-\d\d$)",
    re.IGNORECASE,
)
_FULL_FORMAT = re.compile(r"%Y\W?%[mbB]|.*%[mbB].*%Y")  # has a month and a full year, and is not year, day, month


def parse_dates(texts: pd.Series, example: str) -> list[pd.DatetimeIndex]:
    """Parse texts that are laid out like the `example` into naive UTC times, with NaT for any that is no date.

    The result has each reading that parses the most texts: two if the day or the month could come first.
    """

    def parse(layout: str) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(pd.to_datetime(texts, format=layout, errors="coerce", utc=True)).tz_localize(None)

    with warnings.catch_warnings(action="ignore"):
        if re.match(r"\d{4}-\d\d", example):
            readings = [parse("ISO8601")]
        elif re.fullmatch(r"[A-Za-z]{3}-\d\d", example):  # a month, as Excel saves it
            readings = [parse("%b-%y")]
        elif short := re.fullmatch(r"\d\d?([-/.])\d\d?\1\d\d", example):
            readings = [parse(short[1].join(parts)) for parts in (["%m", "%d", "%y"], ["%d", "%m", "%y"])]
        else:
            readings = list(map(parse, _guess_formats(example) or ["mixed"]))
            # May does not show whether names are shortened. "mixed" is slow, but safe where the month is a word.
            if any(month in example.casefold() for month in MONTHS) and readings[0].notna().sum() < texts.count():
                readings = [parse("mixed")]
    most = max(dates.notna().sum() for dates in readings)
    return [dates for dates in readings if dates.notna().sum() == most > 0]


def is_full_date(text: str) -> bool:
    """Return whether the text has a month and a four-digit year, so that it can hardly be a code or a label."""
    return any(map(_FULL_FORMAT.match, _guess_formats(text)))


def _guess_formats(text: str) -> list[str]:
    orders = [False] if text[:4].isdigit() else [False, True]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the text defies `dayfirst`
        return list(dict.fromkeys(filter(None, (guess_datetime_format(text, dayfirst) for dayfirst in orders))))
