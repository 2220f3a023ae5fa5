"""From a file's text to columns of numbers, words and blanks."""

import re
from collections.abc import Collection, Hashable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bayeswork.io.tables.numerals import Numerals, may_be_numbers, strays_of
from bayeswork.model.cells import BLANKED, NO_VALUE, blanked_note, each
from bayeswork.model.errors import FormatError
from bayeswork.model.labels import listed

_ABBREVIATION = re.compile("(?!(YES|NO|TRUE|FALSE)$)[A-Z]{2,5}")
_MANY_TIMES = 3


class Source(NamedTuple):
    """A file, and what is known of how it writes numbers."""

    path: Path
    separator: str | None
    decimal: str | None

    def error(self, cells: pd.Series, value: str | None, message: str) -> FormatError:
        return FormatError(message, self.path, int(cells.isin([value]).idxmax()))


def typed_columns(
    cells: pd.DataFrame,
    source: Source,
    free: Collection[str],
    numeric: Collection[str],
    categorical: Collection[Hashable],
) -> pd.DataFrame:
    """The table with numbers and blanks read. Its other columns stay as they were typed.

    A model expects numbers in the `numeric` columns. Of the `free` ones nothing is known, unless `categorical`.
    """
    allowed = source.decimal if source.decimal and source.separator else ".,"
    numerals, strays = {}, {}
    for name, column in cells.items():
        if name in numeric:
            numerals[name] = Numerals(column, allowed)
            if not numerals[name].marks:  # a word, such as a bin's name, must not change how the other cells are read
                strays[name] = strays_of(column, allowed)
                numerals[name] = Numerals(column.mask(strays[name]), allowed)
        elif name in free and may_be_numbers(column):
            own = Numerals(column, allowed)
            if own.marks and own.has_numbers:
                numerals[name] = own
    shown = {own.marks[0] for own in numerals.values() if len(own.marks) == 1}
    words = [name for name in cells if name in free and name not in numerals]
    file_blanks = _blanks_of_file(cells[words], [mark for own in numerals.values() for mark in own.blanks])

    def read(name: str) -> _Read:
        if name in numerals:
            found = _numbers(cells[name], numerals[name], source, shown, name in free, name in categorical)
            if name in strays:
                return _Read(found.cells.astype(object).mask(strays[name], cells[name]), found.blanked)
            return found
        if name in free and file_blanks:
            return _words(cells[name], file_blanks, source, name in categorical)
        return _Read(cells[name], [])

    columns = dict(zip(cells, each(read, cells), strict=True))
    table = pd.DataFrame({name: column.cells for name, column in columns.items()}, cells.index, copy=False)
    if notes := [blanked_note(name, mark) for name, column in columns.items() for mark in column.blanked]:
        table.attrs[BLANKED] = "".join(notes)
    return table


class _Read(NamedTuple):
    cells: pd.Series
    blanked: list[str]  # the texts that became blanks


def _numbers(
    cells: pd.Series, numerals: Numerals, source: Source, shown: set[str], free: bool, categorical: bool
) -> _Read:
    if not numerals.marks:
        raise FormatError(f"column {cells.name} has both decimal points and decimal commas", source.path)
    mark = numerals.decimal_mark(source.separator, source.decimal, shown)
    if mark is None:
        doubt = f"{numerals.ambiguous} in column {cells.name} could have a decimal mark or a thousands separator"
        advice = "give the file's decimal mark, . or , with the decimal option"
        raise source.error(cells, numerals.ambiguous, f"{doubt}; {advice}")
    if categorical and numerals.respelt(mark, 1):
        return _Read(cells.mask(cells.isin(numerals.blanks)), numerals.blanks)
    if free and not source.decimal and (codes := numerals.respelt(mark, _MANY_TIMES)):
        doubt = f"column {cells.name} spells one number in several ways ({listed(codes)}), as codes do"
        advice = "keep them apart with the text or categorical option, or read numbers with the decimal option"
        raise source.error(cells, codes[0], f"{doubt}; {advice}")
    return _Read(numerals.numbers(mark), numerals.blanks)


def _words(cells: pd.Series, file_blanks: set[str], source: Source, categorical: bool) -> _Read:
    blanks = cells[cells.isin(file_blanks)].unique().tolist()
    if "NA" in blanks and _holds_abbreviations(cells):
        if not categorical:
            doubt = f"NA in column {cells.name} could be a blank, as it is elsewhere in the file, or a code"
            advice = "give NA with the blank option, or keep it with the text or categorical option"
            raise source.error(cells, "NA", f"{doubt}; {advice}")
        blanks.remove("NA")
    return _Read(cells.mask(cells.isin(blanks)) if blanks else cells, blanks)


def _blanks_of_file(words: pd.DataFrame, among_numbers: list[str]) -> set[str]:
    """The file's own words for a blank: those that stand among its numbers, and R's NA if it is in several columns."""
    blanks = {mark for mark in among_numbers if mark.casefold() in (*NO_VALUE, "?")}
    with_na = [column for _, column in words.items() if (column.array == "NA").any()]
    if sum(not _holds_abbreviations(column) for column in with_na) > 1:
        blanks.add("NA")
    return blanks


def _holds_abbreviations(column: pd.Series) -> bool:
    """Whether most values are like US or EMEA, so that NA may be Namibia or North America."""
    others = [value for value in column.dropna().unique() if value != "NA"]
    return 2 * sum(bool(_ABBREVIATION.fullmatch(value)) for value in others) > len(others)
