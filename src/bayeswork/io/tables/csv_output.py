"""Writing CSV in which a spreadsheet finds no formula."""

import csv
import io
import re
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from bayeswork.io.atomic import write_atomically
from bayeswork.model.errors import FormatError

_SEPARATORS = {".csv": ",", ".tsv": "\t", "": ","}
_FORMULA_START = ("=", "+", "-", "@")
_HARMLESS = r"[-+]+|[-+][0-9.,' ]+(?:[eE][-+]?[0-9]+)?%?"
# Where lists are separated by semicolons, a spreadsheet splits a comma file at those instead, even inside quotes.
_SPLIT_OFF_FORMULA = r'([;\t\r\n]"*)([=@]|[-+][^0-9 ])'
_NEEDS_QUOTES = r"\r|; +[-+=@]"


def _as_text(cells: pd.Series) -> list[str]:
    """The cells, with an apostrophe before each that a spreadsheet would run."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:  # lists, from a Parquet file
        codes, distinct = pd.factorize(cells.map(str, na_action="ignore"))
    values = pd.Series(distinct).astype(str).str.replace(_SPLIT_OFF_FORMULA, r"\1'\2", regex=True)
    risky = values.str.lstrip().str.startswith(_FORMULA_START) & ~values.str.fullmatch(_HARMLESS)
    return np.array([*values.mask(risky, "'" + values), ""], dtype=object)[codes].tolist()  # a gap's code is -1


def csv_text(cells: pd.DataFrame, probabilities: pd.DataFrame, separator: str = ",") -> str:
    """The cells as they are, and beside them the probabilities to six significant digits."""
    header = _as_text(pd.Series([*cells.columns, *probabilities.columns]))
    typed = [_as_text(column) for _, column in cells.items()]
    numbers = [map("{:.6g}".format, column.tolist()) for _, column in probabilities.items()]
    quoted = any(re.search(_NEEDS_QUOTES, ",".join(column)) for column in [header, *typed])
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
    )
    writer.writerow(header)
    writer.writerows(zip(*typed, *numbers, strict=True))
    return text.getvalue()


def write_csv(cells: pd.DataFrame, probabilities: pd.DataFrame, path: str | PathLike[str]) -> None:
    separator = _SEPARATORS.get(Path(path).suffix.lower())
    if separator is None:
        raise FormatError("cases are written as .csv or .tsv", path)
    text = csv_text(cells, probabilities, separator)
    write_atomically(path, text if text.isascii() else f"\ufeff{text}")  # without the mark, Excel misreads UTF-8
