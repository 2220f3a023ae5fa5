"""`bayeswork learn`: learn the structure and parameters of a network from a data set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bayeswork
from bayeswork.cli import options
from bayeswork.core.labels import Name, format_list, normalise_label, pluralise
from bayeswork.core.terminal import escape_controls

if TYPE_CHECKING:
    from bayeswork.learning.learnt import LearntMixedNetwork, LearntNetwork

commands = typer.Typer()


@commands.command()
def learn(
    data: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The network file to write, such as net.toml.")],
    kind: Annotated[
        str | None,
        typer.Option(
            help="discrete puts numeric columns into bins; mixed keeps them continuous; gaussian takes only numbers; "
            "temporal learns a hidden Markov model of a series, with --hidden."
        ),
    ] = None,
    structure: options.Structure = None,
    edge: options.Edge = None,
    target: Annotated[str | None, typer.Option(help="A column to predict: it guides the bins and the search.")] = None,
    tier: options.Tier = None,
    require: options.Require = None,
    forbid: options.Forbid = None,
    max_parents: options.MaxParents = None,
    score: options.Score = None,
    resamples: options.Resamples = None,
    hidden: options.Hidden = None,
    by: options.By = None,
    time: options.Time = None,
    every: options.Every = None,
    weights: options.Weights = None,
    bins: options.Bins = None,
    smoothing: options.AutoSmoothing = "auto",
    categorical: options.Categorical = None,
    ignore: options.Ignore = None,
    seed: options.Seed = 0,
    steps: Annotated[int | None, typer.Option(help="Take this many steps of EM from the CPTs of --structure.")] = None,
    max_iter: options.MaxIter = 1000,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Learn a network from a data set. Without --structure or --edge, search for its graph."""
    options.check_output(output, data)
    graph = options.parse_graph_options(structure, edge, tier, require, forbid, hidden)
    is_network = isinstance(graph["structure"], bayeswork.Network | bayeswork.MixedNetwork)
    nodes = graph["structure"].nodes if is_network else ()
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Learning") as progress:
        table = read(data)
        dataset = table.to_dataset(categorical, ignore, nodes)
        if normalise_label(kind) == "temporal" and not time:
            dataset = dataset.reindex(table.cells.index)  # an empty row is a step with nothing observed
            if "" in table.cells.columns and "" not in (ignore or ()):  # a saved index, which may be the time
                dataset = dataset.set_index(table.cells[""], append=True)
        with options.locate_errors(data):
            network = bayeswork.learn(
                dataset,
                kind=kind,
                smoothing=smoothing,
                categorical=categorical,
                seed=seed,
                by=by,
                time=time,
                every=every,
                weights=weights,
                bins=bins,
                target=target,
                max_parents=max_parents,
                score=score,  # type: ignore[arg-type]
                resamples=resamples,
                steps=steps,
                max_iter=max_iter,
                progress=progress,
                **graph,
            )
    network.save(output)
    summary = f"{pluralise(len(network.variables), 'variable')} and {pluralise(len(network.edges), 'edge')}"
    summary += f" from {len(dataset):,} rows"
    lines = [f"Wrote {output}: {summary}.", *(_format_convergence(network) if steps is None else [])]
    if isinstance(network, bayeswork.TemporalNetwork):
        lines += _format_chain(network, *graph["hidden"])
    else:
        lines += [*_format_numbers(network), *_format_search(network)]
    for line in lines:
        print(escape_controls(line))


def _format_convergence(network: "LearntNetwork | LearntMixedNetwork | bayeswork.TemporalNetwork") -> list[str]:
    if not network.converged:
        return ["EM has not converged: raise --max-iter."]
    return [f"EM converged in {len(network.objective)} steps."] if len(network.objective) > 1 else []


def _format_numbers(network: "LearntNetwork | LearntMixedNetwork") -> list[str]:
    """Say which columns of a mixed network stayed numbers, since a column of codes may have been taken for one."""
    numbers = [node.name for node in network.nodes if isinstance(node, bayeswork.GaussianNode)]
    return [f"Kept as numbers: {format_list(numbers)}."] if 0 < len(numbers) < len(network.nodes) else []


def _format_chain(network: "bayeswork.TemporalNetwork", chain: str) -> list[str]:
    """Describe each hidden state by its chance of lasting a step, and by the readings that it gives."""
    transitions, lines = network.table(chain).to_numpy(), []
    readings = [node for node in network.nodes if node.name != chain]
    for code, state in enumerate(network.states(chain)):
        means: dict[Name, float] = {}
        phrases = []
        for node in readings:  # each comes after its parents
            row = network.table(node.name).iloc[code]
            if isinstance(node, bayeswork.GaussianNode):
                means[node.name] = row.iloc[0] + sum(slope * means[name] for name, slope in row.iloc[1:-1].items())
                phrases.append(f"{node.name} averages {means[node.name]:.4g}")
            else:
                phrases.append(f"P({node.name}={row.idxmax()}) = {row.max():.2f}")
        lines.append(f"{chain}={state} stays with probability {transitions[code, code]:.3f}; {format_list(phrases)}.")
    return lines


def _format_search(network: "LearntNetwork | LearntMixedNetwork") -> list[str]:
    lines = [f"There are no edges: {network.why_empty}."] if network.why_empty else []
    if not network.edge_strength.empty:
        edges, reversible = set(network.edges), set(network.unsettled)
        lines.append("strength  edge")
        for parent, child, strength, _ in network.edge_strength.itertuples(index=False):
            if (parent, child) in edges:
                arrow = "--" if (parent, child) in reversible else "->"
                lines.append(f"{strength:8.2f}  {parent} {arrow} {child}")
    return lines
