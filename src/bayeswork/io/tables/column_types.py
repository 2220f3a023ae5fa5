"""From a file's text to columns of numbers, words and blanks."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bayeswork.io.tables.numerals import Numerals, may_be_numbers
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

    def error(self, cells: pd.Series, value: str, message: str) -> FormatError:
        return FormatError(message, self.path, int(cells.isin([value]).idxmax()))


def typed_columns(
    cells: pd.DataFrame, source: Source, free: Collection[str], numeric: Collection[str], categorical: Collection[str]
) -> pd.DataFrame:
    """The table with numbers and blanks read. Its other columns stay as they were typed.

    A model expects numbers in the `numeric` columns. Of the `free` ones nothing is known, unless `categorical`.
    """
    allowed = source.decimal if source.decimal and source.separator else ".,"
    candidates = {
        name: Numerals(cells[name], allowed)
        for name in cells
        if name in numeric or (name in free and may_be_numbers(cells[name]))
    }
    numerals = {name: own for name, own in candidates.items() if own.marks and (name in numeric or own.has_numbers)}
    shown = {own.marks[0] for own in numerals.values() if len(own.marks) == 1}
    words = [name for name in cells if name in free and name not in numerals]
    file_blanks = _blanks_of_file(cells[words], [mark for own in numerals.values() for mark in own.blanks])
    notes = []

    def numbers(name: str) -> pd.Series:
        own = numerals[name]
        mark = own.decimal_mark(source.separator, source.decimal, shown)
        if mark is None:
            doubt = f"{own.ambiguous} in column {name} could have a decimal mark or a thousands separator"
            advice = "give the file's decimal mark, . or , with the decimal option"
            raise source.error(cells[name], own.ambiguous, f"{doubt}; {advice}")
        if name in categorical and own.respelt(mark, 1):
            return cells[name].mask(cells[name].isin(own.blanks))
        if name in free and not source.decimal and (codes := own.respelt(mark, _MANY_TIMES)):
            doubt = f"column {name} spells one number in several ways ({listed(codes)}), as codes do"
            advice = "keep them apart with the text or categorical option, or read numbers with the decimal option"
            raise source.error(cells[name], codes[0], f"{doubt}; {advice}")
        notes.extend(blanked_note(name, mark) for mark in own.blanks)
        return own.numbers(mark)

    def read(name: str) -> pd.Series:
        if name in numerals:
            return numbers(name)
        column = cells[name]
        if name not in words or not file_blanks:
            return column
        blank = column.isin(file_blanks)
        if (column[blank] == "NA").any() and _holds_abbreviations(column):
            if name in categorical:
                return column
            doubt = f"NA in column {name} could be a blank, as it is elsewhere in the file, or a code like the others"
            advice = "give NA with the blank option, or keep it with the text or categorical option"
            raise source.error(column, "NA", f"{doubt}; {advice}")
        notes.extend(blanked_note(name, mark) for mark in column[blank].unique())
        return column.mask(blank)

    table = pd.DataFrame(dict(zip(cells, each(read, cells), strict=True)), cells.index, copy=False)
    if notes:
        table.attrs[BLANKED] = "".join(notes)
    return table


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
