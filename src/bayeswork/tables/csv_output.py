"""Writing predictions as CSV or TSV, escaped against formula injection."""

import csv
import io
import re
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from bayeswork.core.errors import FormatError
from bayeswork.core.files import write_atomically

_OUTPUT_SEPARATORS = {".csv": ",", ".tsv": "\t", "": ","}
_FORMULA_START = ("=", "+", "-", "@")
_SIGN_OR_NUMBER = r"[-+]+|[-+][0-9.,' ]+(?:[eE][-+]?[0-9]+)?%?"
# In a locale whose list separator is the semicolon, a spreadsheet splits a comma file there, even inside quotes.
_EMBEDDED_FORMULA = r'([;\t\r\n]"*)([=@]|[-+][^0-9 ])'
_NEEDS_QUOTES = r"\r|; +[-+=@]"


def _escape_formulas(cells: pd.Series) -> list[str]:
    """Return the cells as text, with an apostrophe before any that a spreadsheet would evaluate."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:  # lists, from a Parquet file
        codes, distinct = pd.factorize(cells.map(str, na_action="ignore"))
    values = pd.Series(distinct).astype(str).str.replace(_EMBEDDED_FORMULA, r"\1'\2", regex=True)
    risky = values.str.lstrip().str.startswith(_FORMULA_START) & ~values.str.fullmatch(_SIGN_OR_NUMBER)
    return np.array([*values.mask(risky, "'" + values), ""], dtype=object)[codes].tolist()  # NA has the code -1


def format_csv(cells: pd.DataFrame, probabilities: pd.DataFrame, separator: str = ",") -> str:
    """Return CSV text of the cells, followed in each row by the probabilities to six significant digits."""
    header = _escape_formulas(pd.Series([*cells.columns, *probabilities.columns]))
    texts = [_escape_formulas(column) for _, column in cells.items()]
    numbers = [map("{:.6g}".format, column.tolist()) for _, column in probabilities.items()]
    quote_all = any(re.search(_NEEDS_QUOTES, ",".join(column)) for column in [header, *texts])
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    )
    writer.writerow(header)
    writer.writerows(zip(*texts, *numbers, strict=True))
    return text.getvalue()


def write_csv(cells: pd.DataFrame, probabilities: pd.DataFrame, path: str | PathLike[str]) -> None:
    separator = _OUTPUT_SEPARATORS.get(Path(path).suffix.lower())
    if separator is None:
        raise FormatError("cases are written as .csv or .tsv", path)
    text = format_csv(cells, probabilities, separator)
    write_atomically(path, text if text.isascii() else f"\ufeff{text}")  # without a BOM, Excel misreads UTF-8
