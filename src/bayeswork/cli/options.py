"""What the commands on a saved network share: opening it, reading findings, and printing the working.

What the commands on tables share: options, progress, and writing scored cases.
"""

import json
import re
import shlex
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, TypeVar

import typer

from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels, escape_controls

if TYPE_CHECKING:
    import pandas as pd

    from bayeswork.core.codes import Given
    from bayeswork.kinds.base import BaseNetwork
    from bayeswork.render.working import Working
    from bayeswork.tables.reader import Sheet


FORMATS = Labels(["text", "markdown", "latex", "html", "json"], "a format")
ANSWER_DIGITS = 6
_KINDS = {
    "Network": "a discrete network: query, decide, update, predict and handout take it",
    "GaussianNetwork": "a Gaussian network: query and predict take it, and learn --structure fits it again",
    "TemporalNetwork": "a network over time: query, track and fit take it, and in Python `unroll` gives a plain one",
}

Source = Annotated[str, typer.Argument(metavar="NETWORK", help="A network file, or the name of an example.")]
Format = Annotated[str, typer.Option(metavar="NAME", help="text, markdown, latex, html or json.")]
Explain = Annotated[bool, typer.Option("--explain", help="Show the working.")]
Full = Annotated[bool, typer.Option("--full", help="Do not shorten long tables and solutions.")]

_Kind = TypeVar("_Kind")


def opened_for(command: str, source: str, *kinds: type[_Kind]) -> _Kind:
    """The network, if it is of a kind that the command takes. Otherwise the error says which commands do."""
    from bayeswork.lectures import open_network

    network = open_network(source)
    if not isinstance(network, kinds):
        raise BayesworkError(f"{command} cannot take {source}, which is {_KINDS[type(network).__name__]}")
    return network


def findings_of(network: "BaseNetwork", given: list[str] | None) -> "Given":
    from bayeswork.kinds.base import get_evaluator
    from bayeswork.notation.grammar import parse_evidence

    return parse_evidence(", ".join(given), get_evaluator(network).find_states).given if given else None


def rendered(working: "Working", format: str, record: dict[str, object], with_steps: bool) -> str:
    """The working in one of the formats. As JSON it is the record, with the steps if they were asked for."""
    if format == "json":
        steps = {"steps": working.to_records()} if with_steps else {}
        finite = json.loads(json.dumps(record | steps), parse_constant=str)  # JSON has no Infinity, so it is text
        return json.dumps(finite, indent=2, ensure_ascii=False)
    text = str(working) if format == "text" else getattr(working, f"to_{format}")()
    return text.rstrip("\n")


_KEYWORD = re.compile(r"""\b(?P<option>by|ignore|unknown)=\[?(['"])(?P<value>.*?)\2]?""")

Data = Annotated[Path, typer.Argument(help="A CSV, TSV, Excel or Parquet file.")]
Target = Annotated[str, typer.Option(help="The column or variable to predict.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .csv or .tsv file, in place of standard output.")
]
Ignore = Annotated[list[str] | None, typer.Option(help="A column to leave out, such as an id. Repeatable.")]
Unknown = Annotated[
    Literal["error", "blank"], typer.Option(help="Whether a value that is no state is refused, or unobserved.")
]
Categorical = Annotated[list[str] | None, typer.Option(help="A column whose every value is a state. Repeatable.")]
Smoothing = Annotated[float, typer.Option(help="The count added to every cell of a table: 1 is Laplace, 0 is none.")]
Encoding = Annotated[str, typer.Option(help="The encoding of the text, such as cp1252, utf-16 or gbk.")]
Separator = Annotated[str | None, typer.Option(help="What separates the cells, if it is not found by itself.")]
DecimalMark = Annotated[str | None, typer.Option(help="The decimal mark, . or , where the file leaves it open.")]
SheetName = Annotated[str | None, typer.Option(help="The sheet of an Excel file, in place of the first visible.")]
Header = Annotated[int | None, typer.Option(help="The header's row, from 1. Every row below it is then a case.")]
ColumnNames = Annotated[str | None, typer.Option("--names", help="a,b,c: the columns of a file with no header.")]
Blank = Annotated[list[str] | None, typer.Option(help="Text that stands for a blank, such as NA. Repeatable.")]


class Cases(NamedTuple):
    """A file's cases for a network, and which of its variables they have a column for."""

    table: "pd.DataFrame"
    ignored: set[Hashable]
    read: list[Hashable]
    absent: list[Hashable]

    def report(self) -> None:
        from bayeswork.core.labels import format_list

        print(escape_controls(f"Read {format_list(self.read)}."), file=sys.stderr)
        if self.absent:
            print(escape_controls(f"No column for {format_list(self.absent)}."), file=sys.stderr)


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], object]]:
    """A function that shows what is going on, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield str
        return
    from rich.console import Console

    with Console(stderr=True).status(text) as status:
        yield status.update


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before errors that name only a row or a column, and spell their options as a command's."""
    try:
        yield
    except BayesworkError as error:
        message = _KEYWORD.sub(lambda match: f"--{match['option']} {shlex.quote(match['value'])}", str(error))
        raise BayesworkError("\n".join(f"{path}: {line}" for line in message.split("\n"))) from None


def check_output(output: Path | None, *inputs: Path) -> None:
    if output is not None and output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise BayesworkError(f"{output} is also being read; write to another file")


def cases_for(network: "BaseNetwork", sheet: "Sheet", ignore: Iterable[str] | None, target: object = None) -> "Cases":
    """The file's cases, with numbers read where the network expects them. The target's column is not read."""
    from bayeswork.core.labels import Names
    from bayeswork.tables.columns import select_columns
    from bayeswork.tables.reader import find_numeric_variables

    with naming(sheet.source.path):
        ignored = select_columns(ignore, sheet.cells.columns)
    variables = Names(network.variables, "a variable")
    present = {variables.find(column) for column in sheet.cells.columns if column not in ignored}
    read = [name for v, name in enumerate(variables.labels) if name != target and v in present]
    absent = [name for v, name in enumerate(variables.labels) if name != target and v not in present]
    numeric = find_numeric_variables(node for node in network.nodes if node.name in read)
    return Cases(sheet.to_cases(numeric), ignored, read, absent)


def write_scored(cells: "pd.DataFrame", probabilities: "pd.DataFrame", target: object, output: Path | None) -> None:
    """Write the cases as they were typed, then the most probable state and each state's probability."""
    best = probabilities.columns.astype(str).take(probabilities.to_numpy().argmax(axis=1))
    _write_predicted(cells, target, best, probabilities.rename(columns=lambda state: f"P({target}={state})"), output)


def write_estimated(cells: "pd.DataFrame", estimates: "pd.DataFrame", target: object, output: Path | None) -> None:
    """Write the cases as they were typed, then the mean and the sd. A mean far from 0 needs all its digits."""
    means = estimates["mean"].map("{:.15g}".format)
    _write_predicted(cells, target, means, estimates["sd"].to_frame(f"sd({target})"), output)


def _write_predicted(
    cells: "pd.DataFrame", target: object, predictions: Iterable[str], scores: "pd.DataFrame", output: Path | None
) -> None:
    from bayeswork.tables.csv_files import format_csv, write_csv

    predicted = f"predicted {target}"
    if taken := [name for name in [predicted, *scores.columns] if name in cells.columns]:
        raise BayesworkError(f"The cases already have a column named {taken[0]}; rename or remove it")
    table = cells.copy(deep=False)
    table[predicted] = predictions
    if output is not None:
        write_csv(table, scores, output)
    elif sys.stdout.isatty():
        print("\n".join(map(escape_controls, format_csv(table, scores).splitlines())))
    else:
        sys.stdout.write(format_csv(table, scores))
