"""Reading CSV and TSV files.

CleverCSV detects the separator, and pandas parses the cells, with or without quoting.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeswork.core.errors import FormatError, TooLargeError
from bayeswork.core.files import find_line_number
from bayeswork.tables.layout import (
    MAX_TABLE_BYTES,
    SAMPLE_ROWS,
    STRAY_QUOTE,
    Grid,
    check_padding,
    find_filled_cells,
    find_header,
)

# A larger sample detects the separator more reliably, but more slowly.
_MAX_SNIFFED_LINES = 50
_MAX_SNIFFED_CHARACTERS = 100_000

_SEPARATORS = ["\t", ";", "|", ","]
_QUOTED = re.compile(r'"[^"]*"')
_SEPARATING_COMMA = re.compile(r"(?<!\d),\S|,[^\d\s]")  # in a cell, a comma has a space after it or digits around it
_LINE_WITH_QUOTE = re.compile(r'^[^"\n]*+".*', re.MULTILINE)
_SPACED_HEADER = re.compile(r'"[^"\n]*"(( "[^"\n]*")+\n|\n"[^"\n]*" )')  # as R's write.table writes it
_BARE_NA = re.compile(r"\bNA\b")
_BARE_WORD = re.compile(r"\b(?!(NA|NaN|Inf|TRUE|FALSE)\b)[^\W\d]")


class _Dialect(NamedTuple):
    """How cells are delimited, under the names that the csv module and pandas share."""

    delimiter: str
    quoting: int = csv.QUOTE_MINIMAL
    skipinitialspace: bool = True


def read_csv_grid(path: Path, encoding: str, separator: str | None, header: int | None, n_names: int) -> Grid:
    """Read a delimited file's cells as text. `n_names` is the number of column names that the user gave, or 0."""
    text = _read_text(path, encoding)
    head = "\n".join(text[:_MAX_SNIFFED_CHARACTERS].split("\n")[:_MAX_SNIFFED_LINES])
    separator = _detect_separator(head, n_names) if separator is None else separator.replace("\\t", "\t")
    if len(separator) != 1 or separator in '"\r\n':
        raise FormatError(f"The separator must be one character, such as ; or \\t, not {separator!r}")
    dialect = _Dialect(separator, csv.QUOTE_NONE if _are_quotes_literal(text, head, separator) else csv.QUOTE_MINIMAL)
    # R quotes every string, so an unquoted NA in its files is always a missing value.
    quotes_words = text.startswith('"') and not _BARE_WORD.search(_QUOTED.sub("", head))
    na_markers = ["NA"] if quotes_words else []
    if quotes_words and '"NA"' in text:  # pandas drops the quotes, so the missing value needs another spelling
        text, has_bare_na = _respell_bare_na(text)
        na_markers = ["#N/A"] if has_bare_na else []
    try:
        sample = list(islice(_iter_records(text, dialect), SAMPLE_ROWS))
        start = find_header(sample, path, header, has_header=not n_names)
        cells = _read_cells(path, text, dialect, sample[start:], start)
    except (csv.Error, pd.errors.ParserError, FormatError) as error:
        _check_quotes_close(path, text, dialect)  # the likeliest cause of a row of the wrong length
        if isinstance(error, FormatError):
            raise
        cause = f"a quotation mark is not closed, or a cell is too long ({str(error).strip()})"
        raise FormatError(cause, path) from None
    has_line_breaks = '"' in text and text.count("\n") > cells.index[-1]
    if has_line_breaks:
        _check_quotes_close(path, text, dialect)
    is_spaced = [f"{separator} " in line for line in head.split("\n")[start:]]
    has_prose_header = not n_names and is_spaced[:1] == [True] and not any(is_spaced[1:])
    row_above = sample[start - 1] if start else []
    return Grid(cells, row_above, separator, has_line_breaks, na_markers, (), has_prose_header, quotes_words)


def _respell_bare_na(text: str) -> tuple[str, bool]:
    """Return the text with #N/A for each NA outside quotation marks, and whether there was any."""
    parts = text.split('"')
    parts[::2] = [_BARE_NA.sub("#N/A", part) for part in parts[::2]]
    respelt = '"'.join(parts)
    return respelt, respelt != text


def _read_text(path: Path, encoding: str) -> str:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise TooLargeError(f"{path} has over {MAX_TABLE_BYTES / 1e9:g} GB; read it with Dask, or save it as Parquet")
    error = FormatError(f"this is not {encoding} text; give the encoding option, such as cp1252, utf-16 or gbk", path)
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise FormatError(f"{encoding!r} is not an encoding") from None
    except UnicodeError:
        raise error from None
    if "\0" in text:
        raise error
    return text


def _detect_separator(sample: str, n_names: int) -> str:
    candidates = [separator for separator in _SEPARATORS if separator in sample]
    # Spaces also occur within cells, so a space is the separator only if there must be several columns.
    if _SPACED_HEADER.match(sample) or (n_names > 1 and not candidates):
        return " "
    if candidates in ([], [","]):
        return ","
    if "," in candidates:
        # Names and numbers hold commas far more often than the other separators, so those win a tie. CleverCSV
        # would take whichever gives more cells.
        n_rows = {separator: _count_even_rows(sample, separator) for separator in candidates}
        best = max(candidates, key=n_rows.__getitem__)
        splits_most = 2 * n_rows[best] > sum(map(bool, sample.split("\n")))
        if best != "," and splits_most and not _is_among_commas(sample, best):
            return best
    import clevercsv  # slow to load, and most files do not need it

    with suppress(clevercsv.Error):
        dialect = clevercsv.Detector().detect(sample, candidates)
        if dialect is not None and dialect.delimiter in candidates:
            return dialect.delimiter
    return ","


def _is_among_commas(sample: str, separator: str) -> bool:
    """Return whether the separator occurs only in lines that commas plainly split into more cells, as in 1,a;b,2."""
    lines = [line for line in _QUOTED.sub("", sample).split("\n") if separator in line]
    return separator != "\t" and all(
        line.count(",") > line.count(separator) and _SEPARATING_COMMA.search(line) for line in lines
    )


def _count_even_rows(sample: str, separator: str) -> int:
    """Return the largest number of lines that the separator splits into equally many cells, outside quotes."""
    widths = Counter(line.count(separator) for line in _QUOTED.sub("", sample).split("\n") if separator in line)
    return max(widths.values(), default=0)


def _find_stray_quote(text: str, separator: str) -> re.Match[str] | None:
    """Match up to the first cell that opens with a quotation mark but does not end with one. Group 1 is that cell."""
    end = f"{re.escape(separator)}\\n"
    space, opened = rf"[^\S{end}]*+", r'"(?:[^"]++|"")*+'
    cell = rf'{space}(?:{opened}"{space}|(?!")[^{end}]*+)(?:[{end}]|\Z)'
    return re.match(rf'(?:[^"\n]*+\n|{cell})*+{space}({opened})', text)


def _check_quotes_close(path: Path, text: str, dialect: _Dialect) -> None:
    stray = None if dialect.quoting == csv.QUOTE_NONE else _find_stray_quote(text, dialect.delimiter)
    if stray and "\n" in stray[1]:
        raise FormatError(STRAY_QUOTE, path, find_line_number(text, stray.start(1))) from None


def _are_quotes_literal(text: str, head: str, separator: str) -> bool:
    """Return whether quotation marks are ordinary text here: as quotes they fail, and as text they give whole rows."""
    if '"' not in text or separator == " ":
        return False
    rows = [[cell.strip() for cell in line.split(separator)] for line in head.split("\n") if line]
    n_quoted = sum(any(_QUOTED.fullmatch(cell) for cell in row) for row in rows)
    if not rows or 2 * n_quoted > len(rows):
        return False
    [(width, _)] = Counter(map(len, rows)).most_common(1)
    cells: set[str] = set()
    for line in _LINE_WITH_QUOTE.finditer(text):
        if len(row := line[0].split(separator)) != width:
            return False
        cells.update(cell.strip() for cell in row if '"' in cell)
    if '"' in cells:  # a ditto mark
        return True
    # Hardly any cell holds both tabs and line breaks, so there a quote must close within its cell.
    if separator == "\t" and any(cell.startswith('"') and cell.count('"') % 2 for cell in cells):
        return True
    # Text between commas has to be quoted, so there a quote that stays open is a typing error.
    stray = _find_stray_quote(text, separator)
    return stray is not None and (separator != "," or "\n" not in stray[1])


def _iter_records(text: str, dialect: _Dialect) -> Iterator[list[str]]:
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, **dialect._asdict())


def _read_cells(path: Path, text: str, dialect: _Dialect, first_rows: list[list[str]], start: int) -> pd.DataFrame:
    """Return the rows from the header down, by row number. Empty lines are skipped unless there is one column."""
    header, width = first_rows[0], max(map(len, first_rows))
    if len(header) == width:
        with suppress(pd.errors.ParserError):
            cells = _parse_with_pandas(path, text, dialect, start, width)
            # pandas pads short rows silently, so an empty last cell calls for a check of the rows' lengths.
            if (cells[width - 1] != "").all():
                return cells
    lengths = np.fromiter(_iter_row_lengths(path, text, dialect, header, start), int)
    cells = _parse_with_pandas(path, text, dialect, start, lengths.max())
    if len(header) == 1:
        return cells.iloc[: np.flatnonzero(lengths)[-1] + 1]
    return cells[lengths[: len(cells)] > min(1, find_filled_cells(header)[-1])]


def _parse_with_pandas(path: Path, text: str, dialect: _Dialect, start: int, width: int) -> pd.DataFrame:
    if width > 1 and text.count("\n") * width > len(text):
        check_padding((sum(1 for _ in _iter_records(text, dialect)), width), len(text), path)
    options = {"skip_blank_lines": False, "na_filter": False, "low_memory": False, **dialect._asdict()}
    read = partial(pd.read_csv, names=range(width), skiprows=start, **options)
    # With dtype=str pandas is much slower, and the header usually makes it infer text anyway.
    cells = read(io.BytesIO(text.encode()))
    if not all(isinstance(column.iloc[0], str) for _, column in cells.items()):
        cells = read(io.BytesIO(text.encode()), dtype=str)
    return cells.set_axis(range(start + 1, start + 1 + len(cells)))


def _iter_row_lengths(path: Path, text: str, dialect: _Dialect, header: list[str], start: int) -> Iterator[int]:
    """Yield the number of cells in each row, and reject a row that does not fit the header."""
    n_named = find_filled_cells(header)[-1] + 1
    for line, row in enumerate(islice(_iter_records(text, dialect), start, None), start + 1):
        filled = [] if len(row) == len(header) else find_filled_cells(row)
        if filled and (len(row) < n_named or filled[-1] >= len(header)):
            cause = f"this row has {len(row)} cells, but line {start + 1} has {n_named}"
            raise FormatError(cause, path, line)
        yield len(row)
