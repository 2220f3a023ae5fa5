"""The options that several commands share, and the functions that act on them.

Typer has no option groups, so each command lists its options, and the aliases here give their types and help.
"""

import csv
import glob
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

import bayeswork
from bayeswork.core.errors import BayesworkError, ModelError
from bayeswork.core.labels import Labels
from bayeswork.core.terminal import escape_controls

if TYPE_CHECKING:
    import pandas as pd

    from bayeswork.kinds.base import BaseNetwork
    from bayeswork.tables.reader import Sheet

# The commands to suggest when a network is of the wrong kind. A kind that has only query and draw needs no line.
_ADVICE_BY_CLASS = {
    "GaussianNetwork": "query and predict take it, and learn --structure fits it again",
    "MixedNetwork": "query and predict take it, and learn --structure fits it again",
    "TemporalNetwork": "query, track and fit take it, and in Python `unroll` gives a static network",
}
_KEYWORD_ARGUMENT = re.compile(r"""\b(?P<option>by|event|every|ignore|kind|time|unknown)=\[?(['"])(?P<value>.*?)\2]?""")
_HIDDEN_ARGUMENT = re.compile(r'hidden=\{"(\w+)": (\d+)}')

_Kind = TypeVar("_Kind")

# Inputs and outputs
NetworkSource = Annotated[str, typer.Argument(metavar="NETWORK", help="A network file, or the name of an example.")]
Data = Annotated[Path, typer.Argument(help="A CSV, TSV, Excel or Parquet file.")]
Target = Annotated[str, typer.Option(help="The column or variable to predict.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .csv or .tsv file, in place of standard output.")
]
Ignore = Annotated[list[str] | None, typer.Option(help="A column to leave out, such as an id. Repeatable.")]
Unknown = Annotated[
    Literal["error", "blank"], typer.Option(help="Whether an unknown state is an error or a missing value.")
]

# The layout of a data file
Encoding = Annotated[str, typer.Option(help="The encoding of the text, such as cp1252, utf-16 or gbk.")]
Separator = Annotated[str | None, typer.Option(help="The character between cells. By default it is detected.")]
DecimalMark = Annotated[str | None, typer.Option(help="The decimal mark, . or , if the file is ambiguous.")]
SheetName = Annotated[str | None, typer.Option(help="The Excel sheet. The default is the first visible one.")]
Header = Annotated[int | None, typer.Option(help="The header's row, from 1. Every row below it is then a case.")]
ColumnNames = Annotated[str | None, typer.Option("--names", help="Column names for a file with no header: a,b,c.")]
Blank = Annotated[list[str] | None, typer.Option(help="Text for a missing value, such as NA. Repeatable.")]

# Structure learning
Structure = Annotated[
    str | None, typer.Option(help="tree, tan, pc, ges, hill-climbing, or a network whose graph to use.")
]
Edge = Annotated[list[str] | None, typer.Option(help="An edge of your own graph, as 'Parent->Child'. Repeatable.")]
Require = Annotated[list[str] | None, typer.Option(help="An edge that the search must keep. Repeatable.")]
Forbid = Annotated[list[str] | None, typer.Option(help="An edge that the search must avoid. Repeatable.")]
Tier = Annotated[
    list[str] | None,
    typer.Option(help="Columns a,b that no later tier may cause, or ... for the rest. Repeat it, earliest first."),
]
Hidden = Annotated[list[str] | None, typer.Option(help="A latent variable with N states, as NAME=N. Repeatable.")]
MaxParents = Annotated[int | None, typer.Option(help="The maximum number of parents of a node.")]
Score = Annotated[str | None, typer.Option(help="The structure score: blend (the default), bic, aic, bdeu or k2.")]
Resamples = Annotated[int | None, typer.Option(help="Average the structure over this many bootstrap samples.")]

# Series
By = Annotated[list[str] | None, typer.Option(help="A column that identifies each sequence. Repeatable.")]
Time = Annotated[list[str] | None, typer.Option(help="The column that orders the rows. Repeat it for year and month.")]
Every = Annotated[str | None, typer.Option(help="The length of a step: a number, a frequency such as D or MS, or row.")]


def _parse_smoothing(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # "auto", or a word that `learn` refuses by name


# Discretisation and parameter learning
Bins = Annotated[int | None, typer.Option(help="The number of bins for numeric columns. By default 3 to 5.")]
Categorical = Annotated[list[str] | None, typer.Option(help="A column whose every value is a state. Repeatable.")]
AutoSmoothing = Annotated[
    Any,
    typer.Option(
        parser=_parse_smoothing,
        metavar="auto|NUMBER",
        help="auto shrinks a CPT row with few cases towards what the other rows predict. "
        "A number is a pseudo-count for every entry: 1 is Laplace, 0 is none.",
    ),
]
Weights = Annotated[str | None, typer.Option(help="The column that says how many cases each row stands for.")]
Seed = Annotated[int, typer.Option(min=0, help="The random seed for structure search, the bootstrap and EM.")]
MaxIter = Annotated[int, typer.Option(help="The maximum number of EM iterations.")]


def open_network(source: str) -> "BaseNetwork":
    """Load the network in a file or, if there is no such file, that of the example with this name."""
    path = Path(source)
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return bayeswork.load(path)
    name = Labels(bayeswork.examples(), "a file or an example").match(str(path))
    if (network := bayeswork.example(name).network) is None:
        raise ModelError(f"The example {path} has no network")
    return network


def open_network_for(command: str, source: str, *kinds: type[_Kind]) -> _Kind:
    """Open a network of one of the `kinds`. For any other kind, the error names the commands that take it."""
    network = open_network(source)
    if not isinstance(network, kinds):
        name = type(network).__name__
        advice = _ADVICE_BY_CLASS.get(name, "query and draw take it")
        raise BayesworkError(f"{command} cannot take {source}, which is a {name}: {advice}")
    return network


def make_reader(
    encoding: str,
    separator: str | None,
    decimal: str | None,
    sheet: str | None,
    blank: list[str] | None,
    header: int | None,
    names: str | None,
) -> Callable[..., "Sheet"]:
    """Return `read_sheet` with the options for a data file's layout filled in."""
    from bayeswork.tables.reader import read_sheet

    return partial(
        read_sheet,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        sheet=sheet,
        blank=blank,
        header=header,
        names=names,
    )


def parse_graph_options(
    structure: str | None,
    edge: list[str] | None,
    tier: list[str] | None,
    require: list[str] | None,
    forbid: list[str] | None,
    hidden: list[str] | None,
) -> dict[str, Any]:
    """Return keyword arguments for `learn` or `NetworkClassifier`, with None for each option that was not given."""
    if structure and edge:
        raise BayesworkError("Give --structure or --edge, not both")
    if tier and len(tier) == 1:
        raise BayesworkError("Give --tier twice or more, earliest first. --tier ... stands for all the other columns")
    hidden_states = [_parse_pair(text, "=", "a hidden variable as NAME=2") for text in hidden or ()]
    return {
        "structure": _parse_edges(edge) or _parse_structure(structure),
        "required": _parse_edges(require),
        "forbidden": _parse_edges(forbid),
        "tiers": [... if text.strip() == "..." else parse_names(text) for text in tier or ()] or None,
        "hidden": {name: int(text) if text.isdecimal() else parse_names(text) for name, text in hidden_states} or None,
    }


def _parse_structure(text: str | None) -> "str | bayeswork.Network | bayeswork.MixedNetwork | None":
    from bayeswork.learning.options import METHODS

    if text is None or METHODS.find(text) is not None:
        return text
    network = open_network(text)
    if not isinstance(network, bayeswork.Network | bayeswork.MixedNetwork):
        raise BayesworkError(
            f"--structure takes a discrete, Gaussian or mixed network, but {text} is a {type(network).__name__}"
        )
    return network


def _parse_edges(texts: list[str] | None) -> list[tuple[str, str]] | None:
    return [_parse_pair(text, "->", "an edge in quotation marks, as 'Parent->Child'") for text in texts or ()] or None


def _parse_pair(text: str, delimiter: str, expected: str) -> tuple[str, str]:
    first, _, second = (part.strip() for part in text.rpartition(delimiter))
    if not first or not second:
        raise BayesworkError(f"Write {expected}, not {text!r}")
    return first, second


def parse_names(text: str) -> list[str]:
    """Split at commas as CSV does, so that a name in double quotation marks may contain one."""
    [names] = csv.reader([text], skipinitialspace=True)
    return [name.strip() for name in names]


@contextmanager
def show_progress(status: str) -> Iterator[Callable[[str], object]]:
    """Show a spinner if standard error is a terminal, and yield a function that updates its status."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status(status) as spinner:
        yield spinner.update


@contextmanager
def locate_errors(path: Path) -> Iterator[None]:
    """Prefix each line of an error with the path, and rewrite advice such as `ignore=["id"]` as `--ignore id`."""
    try:
        yield
    except BayesworkError as error:
        message = _KEYWORD_ARGUMENT.sub(lambda match: f"--{match['option']} {shlex.quote(match['value'])}", str(error))
        message = _HIDDEN_ARGUMENT.sub(r"--hidden \1=\2", message)
        raise BayesworkError("\n".join(f"{path}: {line}" for line in message.split("\n"))) from None


def print_note(text: str) -> None:
    print(escape_controls(text), file=sys.stderr)


def expand_wildcards(paths: list[Path] | None) -> list[Path]:
    """Expand * and ?, as Windows shells do not. A path that exists, or that matches nothing, is kept."""
    expanded: list[Path] = []
    for path in paths or []:
        pattern = str(path).replace("[", "[[]")  # brackets are common in names, and no wildcard on Windows
        matches = [] if path.exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207 (it may be absolute)
        expanded += sorted(map(Path, matches)) or [path]
    return expanded


def check_output(output: Path | None, *inputs: Path) -> None:
    """Refuse an output file that would overwrite one of the inputs."""
    if output is not None and output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise BayesworkError(f"{output} is also being read; write to another file")


def write_probabilities(cells: "pd.DataFrame", target: object, posterior: "pd.DataFrame", output: Path | None) -> None:
    """Write the cases with the target's most probable state, and the probability of each state."""
    modes = posterior.columns.astype(str).take(posterior.to_numpy().argmax(axis=1))
    write_predictions(cells, target, modes, posterior.rename(columns=lambda state: f"P({target}={state})"), output)


def write_predictions(
    cells: "pd.DataFrame", target: object, predictions: Iterable[str], scores: "pd.DataFrame", output: Path | None
) -> None:
    """Write CSV: the cells as they were read, then the predictions and the scores."""
    from bayeswork.tables.csv_output import format_csv, write_csv

    heading = f"predicted {target}"
    if clashes := [name for name in [heading, *scores.columns] if name in cells.columns]:
        raise BayesworkError(f"The cases already have a column named {clashes[0]}; rename or remove it")
    frame = cells.copy(deep=False)
    frame[heading] = predictions
    if output is not None:
        write_csv(frame, scores, output)
    elif sys.stdout.isatty():
        print("\n".join(map(escape_controls, format_csv(frame, scores).split("\n"))), end="")
    else:
        sys.stdout.write(format_csv(frame, scores))
