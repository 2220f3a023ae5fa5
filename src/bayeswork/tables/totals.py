"""Recognising footer rows of totals, means or notes.

Totals are found by arithmetic, in any language. A known label is needed only where the sums could be chance, as in
1, 2, 3, and for small sums in a claims file's data.
"""

import re

import numpy as np
import pandas as pd

from bayeswork.tables.column_types import Source, is_number_or_na
from bayeswork.tables.layout import SAMPLE_ROWS, make_layout_error

_MAX_FOOT_ROWS = 3  # rows searched for a total, as when a mean follows it; more takes longer
_MAX_DECIMALS = 9  # further digits are taken for floating-point error
_MAX_ROUNDING_SHARE = 0.02  # of a sum; more recognises coarser totals, but also cases that are merely near the sum
_MAX_CHANCE_SHARE = 0.05  # of the columns, in which a case may equal a large sum; more misses totals among rates
_MIN_SUM_UNITS = 20  # of the last digit, in a sum that needs no label; fewer rejects real cases of small counts
# The chance that a real case equals the rounded means, as a rate and times the rows above. More rejects real cases, and
# less misses rows of means, which distort a short table most.
_MAX_CHANCE, _MAX_CHANCE_TIMES_ROWS = 0.002, 0.05
_MIN_EXACT_SUM_UNITS = 50  # of the last digit, in one exact sum beside rates; fewer rejects cases in short tables

# Labels that decide where the arithmetic could be chance, as in 1, 2, 3.
_TOTAL_LABEL = re.compile(
    "((grand )?total[set]?|totaal|sum|summ?[ae]|somme|all|average|mean|(ins)?gesamt|razem|toplam|итого|всего"
    "|合[计計]|总计|총계|합계):?",
    re.IGNORECASE,
)
_AMOUNT_SIGNS = r"[\s$€£¥%,']"
_NOTE = re.compile(r"[*#†©]\D.*|.*[:：]\D.*|(\S+\s+){4}.*", re.DOTALL)  # a footnote mark, a colon or five words


def check_foot(frame: pd.DataFrame, source: Source) -> None:
    """Reject a last row that holds a note, or one of the last rows if it holds the totals or means of those above."""
    if len(frame) < 3:
        return
    path, foot = source.path, frame.tail(_MAX_FOOT_ROWS).to_numpy(dtype=object)
    label, *others = foot[-1]
    is_alone = bool(others) and pd.isna(others).all() and frame.iloc[:-1, 1:].count(axis=1).all()
    if is_alone and _NOTE.fullmatch(str(label)) and _is_new(frame, -1, 0):
        raise make_layout_error("this row looks like a note, not a case; remove it", path, frame.index[-1])
    if str(label) == str(len(frame)) and list(map(str, frame.iloc[:, 0])) == list(map(str, range(1, len(frame) + 1))):
        return  # the last row is numbered like any other

    is_amount = np.vectorize(_is_amount, otypes=[bool])(foot)
    is_word = ~is_amount & pd.notna(foot)
    numbers = None
    for row in range(-min(_MAX_FOOT_ROWS, len(frame) - 2), 0):
        words = np.flatnonzero(is_word[row]).tolist()
        if words:
            is_labelled = any(_is_new(frame, row, column) for column in words)
        else:  # the only gap in the first column serves as a label too
            is_labelled = pd.isna(foot[row, 0]) and not frame.iloc[:row, 0].hasnans
        if is_amount[row].any() and (is_labelled or not words):
            numbers = _to_numbers(frame.loc[:, is_amount.any(axis=0)]) if numbers is None else numbers
            # A claims file has no option that could overrule a doubt, so there a new label is not enough.
            is_expected = _TOTAL_LABEL.fullmatch(str(label)) or not (source.literally or _has_even_steps(numbers))
            if _is_summary(numbers[row], numbers[:row], bool(is_expected) and is_labelled and row == -1):
                raise make_layout_error(
                    "this row sums up the others, so it is not a case; remove it", path, frame.index[row]
                )


def _is_new(frame: pd.DataFrame, row: int, column: int) -> bool:
    """Return whether the cell's value occurs nowhere above it."""
    cells = frame.iloc[:, column].array
    label, above = cells[row], cells[:row]
    return not any((part == label).any() for part in (above[:SAMPLE_ROWS], above))  # most labels recur early


@np.errstate(all="ignore")
def _has_even_steps(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers, axis=0)
    return np.allclose(steps, steps[0], atol=0)


def _is_amount(cell: object) -> bool:
    return is_number_or_na(re.sub(_AMOUNT_SIGNS, "", cell)) if isinstance(cell, str) else pd.notna(cell) is True


def _to_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Return the cells as floats, including those that stayed text, such as $1,200. Any other is NaN."""
    frame = frame.copy()
    for name, cells in frame.select_dtypes(exclude="number").items():
        frame[name] = pd.to_numeric(cells.astype(str).str.replace(_AMOUNT_SIGNS, "", regex=True), errors="coerce")
    return frame.to_numpy(float, na_value=np.nan)


def _find_units(numbers: np.ndarray) -> np.ndarray:
    """Return the unit of the last decimal that each column uses, such as 0.01, or 1 for whole numbers."""
    is_finer = [(np.abs(numbers.round(decimals) - numbers) > 0).any(axis=0) for decimals in range(_MAX_DECIMALS)]
    return 10.0 ** -np.sum(is_finer, axis=0)


@np.errstate(all="ignore")
def _is_summary(row: np.ndarray, above: np.ndarray, is_expected: bool) -> bool:
    """Return whether the row's numbers are the sums or means of those `above`, within their rounding.

    In a last row with a new label, where a total `is_expected`, it is enough that most columns agree. Any other row
    needs a sum of more than twice the column's largest value.
    """
    counts = np.count_nonzero(~np.isnan(above), axis=0)
    usable = ~np.isnan(row) & (counts > 1)
    if not usable.any():
        return False
    row, above, counts = row[usable], above[:, usable], counts[usable]
    sums, largest = np.nansum(above, axis=0), np.nanmax(np.abs(above), axis=0)
    units, units_above = _find_units(row[None]), _find_units(above[:SAMPLE_ROWS])
    noise = 10.0**-_MAX_DECIMALS * np.abs(row)

    rounding = np.minimum((units + counts * units_above) / 2, _MAX_ROUNDING_SHARE * np.abs(sums))
    fits_sum = np.abs(row - sums) <= rounding + noise
    is_sum = fits_sum & (np.count_nonzero(np.abs(above) > 0, axis=0) > 1)  # a single term is no sum
    is_plain_sum = is_sum & (np.abs(sums) > 2 * largest) & (np.abs(sums) >= _MIN_SUM_UNITS * units_above)
    if np.count_nonzero(is_plain_sum) > _MAX_CHANCE_SHARE * len(row):
        return True
    if not is_expected:
        return False

    is_exact_sum = is_sum & (np.abs(row - sums) <= noise) & (np.abs(sums) >= _MIN_EXACT_SUM_UNITS * units_above)
    may_be_rate = (row >= np.nanmin(above, axis=0)) & (row <= np.nanmax(above, axis=0))  # as any weighted mean is
    if is_exact_sum.any() and (fits_sum | may_be_rate).all():
        return True

    sds, errors, precision = np.nanstd(above, axis=0), np.abs(row - sums / counts), np.minimum(units, units_above)
    fits_mean, fits_rounded_mean = errors <= noise, errors <= precision / 2 + noise
    # A case's chance of having each number: by the normal density at the mean, or as often as the number occurs.
    chances = np.clip(precision / (np.sqrt(2 * np.pi) * sds), np.mean(above == row, axis=0), 1)
    chance = np.prod(np.where(units < units_above, 0, chances))  # no case has so many decimals
    if (fits_sum | fits_rounded_mean).all() and chance <= max(_MAX_CHANCE, _MAX_CHANCE_TIMES_ROWS / len(above)):
        fits_mean = fits_rounded_mean
    n_agreeing = np.count_nonzero(is_sum | (fits_mean & (sds > noise)))  # a constant equals its mean in every row
    return bool(n_agreeing > np.count_nonzero(~fits_sum & ~fits_mean) and (is_sum.any() or n_agreeing > 1))
