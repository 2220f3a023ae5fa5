"""`bayeswork learn` and `bayeswork predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayeswork.cli import table_options as tables
from bayeswork.io.terminal import printable
from bayeswork.model.errors import BayesworkError
from bayeswork.model.labels import Names, any_read_alike

commands = typer.Typer()


def _pairs(texts: list[str] | None, sign: str, form: str) -> list[tuple[str, str]]:
    pairs = [text.rpartition(sign) for text in texts or []]
    if wrong := ["".join(parts) for parts in pairs if not all(parts)]:
        raise BayesworkError(f"Write {form}, not {wrong[0]!r}")
    return [(first.strip(), second.strip()) for first, _, second in pairs]


def _edges(texts: list[str] | None) -> list[tuple[str, str]]:
    return _pairs(texts, "->", "an edge in quotation marks, as 'Parent->Child'")


@commands.command()
def learn(
    data: tables.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The network file to write, such as net.toml.")],
    structure: Annotated[str | None, typer.Option(help="'tree', or a network whose graph to use.")] = None,
    edge: Annotated[list[str] | None, typer.Option(help="'Parent->Child': your own graph. Repeatable.")] = None,
    require: Annotated[list[str] | None, typer.Option(help="An edge that the search must keep. Repeatable.")] = None,
    forbid: Annotated[list[str] | None, typer.Option(help="An edge that the search must avoid. Repeatable.")] = None,
    max_parents: Annotated[int | None, typer.Option(help="The most parents that the search may give.")] = None,
    hidden: Annotated[list[str] | None, typer.Option(help="NAME=N: a variable of N states with no column.")] = None,
    bins: Annotated[int, typer.Option(help="How many bins to cut numbers into.")] = 5,
    smoothing: tables.Smoothing = 1.0,
    categorical: tables.Categorical = None,
    ignore: tables.Ignore = None,
    seed: Annotated[int, typer.Option(min=0, help="For the search and for EM's random starts.")] = 0,
    max_iter: Annotated[int, typer.Option(help="The most steps of EM.")] = 1000,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
) -> None:
    """Learn a network from a table. Without --structure or --edge, search for its graph."""
    from bayeswork.io.tables.reader import read_sheet
    from bayeswork.learning.learner import learn

    tables.check_output(output, data)
    if structure and edge:
        raise BayesworkError("Give --structure or --edge, not both")
    options: dict[str, Any] = {"required": _edges(require), "forbidden": _edges(forbid), "max_parents": max_parents}
    counts = _pairs(hidden, "=", "a hidden variable as NAME=2")
    options["hidden"] = {name: int(n) if n.isdecimal() else n.split(",") for name, n in counts}
    graph = _edges(edge) or (structure if structure in (None, "tree") else _open(structure))
    with tables.progress("Learning") as report:
        typed = read_sheet(data, encoding, separator, sheet, header)
        text, numeric = _kinds(graph, typed.cells.columns)
        text += [*typed.codes_among(categorical or ()), *(ignore or ())]
        table = typed.typed(decimal, blank or (), text, numeric)
        with tables.naming(data):
            table = tables.without(table, ignore)
            network = learn(
                table, graph, smoothing, categorical, seed, bins=bins, max_iter=max_iter, progress=report, **options
            )
    network.save(output)
    sizes = f"{len(network.variables)} variables and {len(network.edges)} edges from {len(table):,} rows"
    print(printable(f"Wrote {output}: {sizes}."))
    if (steps := len(network.objective)) > 1 or not network.converged:
        print(f"EM converged in {steps} steps." if network.converged else "EM has not converged: raise --max-iter.")


@commands.command(short_help="Score a table of cases with a network.")
def predict(
    network: Annotated[str, typer.Argument(help="A network file, or the name of an example.")],
    cases: tables.Data,
    target: tables.Target,
    output: tables.Output = None,
    encoding: tables.Encoding = "utf-8",
    separator: tables.Separator = None,
    decimal: tables.DecimalMark = None,
    sheet: tables.SheetName = None,
    blank: tables.Blank = None,
    header: tables.Header = None,
) -> None:
    """Add the target's most probable state and its probabilities to each case."""
    from bayeswork.io.tables.reader import read_sheet

    tables.check_output(output, cases, Path(network))
    opened = _open(network)
    name = Names(opened.variables, "a variable").match(target)
    with tables.progress("Scoring"):
        typed = read_sheet(cases, encoding, separator, sheet, header)
        table = typed.typed(decimal, blank or (), *_kinds(opened, typed.cells.columns))
        with tables.naming(cases):
            probabilities = opened.predict_proba(table, name)
    tables.write_scored(typed.cells, probabilities, name, output)


def _open(network: Any) -> Any:
    from bayeswork.claims.examples import open_network

    return open_network(network)


def _kinds(network: Any, columns: Any) -> tuple[list[str], list[str]]:
    """The columns to keep as text, and those in which the network expects numbers."""
    from bayeswork.io.tables.numerals import is_number, stands_for_blank
    from bayeswork.networks.static import Network

    if not isinstance(network, Network):
        return [], []
    model, text, numeric = network._model, [], []
    for column in columns:
        node = None if (variable := model.variables.find(column)) is None else model.nodes[variable]
        if node is None or any(map(stands_for_blank, node.states)) or any_read_alike(node.states):
            text.append(column)
        elif node.cuts is not None or all(is_number(str(state)) for state in node.states):
            numeric.append(column)
    return text, numeric
