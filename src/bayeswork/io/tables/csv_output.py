"""Writing CSV in which a spreadsheet finds no formula."""

import csv
import io
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from bayeswork.io.atomic import write_atomically
from bayeswork.model.errors import FormatError

_SEPARATORS = {".csv": ",", ".tsv": "\t", "": ","}
_FORMULA_START = ("=", "+", "-", "@")
_HARMLESS = r"[-+]+|[-+][0-9.,' ]+(?:[eE][-+]?[0-9]+)?%?"
# Where lists are separated by semicolons, a spreadsheet splits a comma file at those instead.
_SPLIT_OFF_FORMULA = r'([;\t\n][ "]*)([=@]|[-+][^0-9 ])'


def _as_text(cells: pd.Series) -> list[str]:
    """The cells, with an apostrophe before each that a spreadsheet would run."""
    codes, distinct = pd.factorize(cells)
    values = pd.Series(distinct).astype(str).str.replace(_SPLIT_OFF_FORMULA, r"\1'\2", regex=True)
    risky = values.str.lstrip().str.startswith(_FORMULA_START) & ~values.str.fullmatch(_HARMLESS)
    return np.array([*values.mask(risky, "'" + values), ""], dtype=object)[codes].tolist()  # a gap's code is -1


def csv_text(table: pd.DataFrame, separator: str = ",") -> str:
    """The table, with floats to six significant digits."""
    columns = [
        map("{:.6g}".format, cells.tolist()) if cells.dtype == float else _as_text(cells) for _, cells in table.items()
    ]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(_as_text(table.columns.to_series()))
    writer.writerows(zip(*columns, strict=True))
    return text.getvalue()


def write_csv(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    separator = _SEPARATORS.get(Path(path).suffix.lower())
    if separator is None:
        raise FormatError("cases are written as .csv or .tsv", path)
    text = csv_text(table, separator)
    write_atomically(path, text if text.isascii() else f"\ufeff{text}")  # without the mark, Excel misreads UTF-8
