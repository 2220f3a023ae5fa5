"""The commands that apply a temporal network to a series: `track` and `fit`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import bayeswork
from bayeswork.cli import options
from bayeswork.cli.cases import open_cases
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Names

commands = typer.Typer()

TemporalSource = Annotated[str, typer.Argument(metavar="NETWORK", help='A TOML file with kind = "temporal".')]


@commands.command(short_help="Filter or smooth a series with a temporal network.")
def track(
    network: TemporalSource,
    series: options.Data,
    target: options.Target,
    output: options.Output = None,
    by: options.By = None,
    time: options.Time = None,
    every: options.Every = None,
    method: Annotated[
        Literal["smooth", "filter"], typer.Option(help="Use the whole sequence, or only the rows so far.")
    ] = "smooth",
    unknown: options.Unknown = "error",
    ignore: options.Ignore = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Add the target's most probable state and its probabilities to each step or, for a number, its mean and sd."""
    options.check_output(output, series, Path(network))
    net = _open_temporal_network(network)
    variable = Names(net.variables, "a variable").match(target)
    infer = net.filter if method == "filter" else net.smooth
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Scoring"), open_cases(net, series, read, ignore) as data:
        posterior = infer(data.parsed, variable, by, time=time, every=every, unknown=unknown, ignore=data.ignored)
        log_likelihood = net.log_likelihood(
            data.parsed, by, time=time, every=every, unknown=unknown, ignore=data.ignored
        )
    if isinstance(net.nodes[net.variables.index(variable)], bayeswork.GaussianNode):
        means = posterior["mean"].map("{:.15g}".format)  # a mean far from 0 needs all its digits
        options.write_predictions(data.cells, variable, means, posterior["sd"].to_frame(f"sd({variable})"), output)
    else:
        options.write_probabilities(data.cells, variable, posterior, output)
    data.report_columns()
    options.print_note(f"The log-likelihood is {log_likelihood:.10g}.")


@commands.command(short_help="Learn a temporal network's parameters from a series.")
def fit(
    network: TemporalSource,
    series: options.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The new network, as .toml.")],
    by: options.By = None,
    time: options.Time = None,
    every: options.Every = None,
    fixed: Annotated[
        list[str] | None, typer.Option(help="A variable whose parameters are not learnt. Repeatable.")
    ] = None,
    smoothing: options.AutoSmoothing = "auto",
    unknown: options.Unknown = "error",
    ignore: options.Ignore = None,
    encoding: options.Encoding = "utf-8",
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    sheet: options.SheetName = None,
    blank: options.Blank = None,
    header: options.Header = None,
    names: options.ColumnNames = None,
) -> None:
    """Learn the parameters that all steps share, by EM (Baum-Welch) starting from the network's own."""
    options.check_output(output, series)
    net = _open_temporal_network(network)
    read = options.make_reader(encoding, separator, decimal, sheet, blank, header, names)
    with options.show_progress("Fitting"), open_cases(net, series, read, ignore) as data:
        fitted = net.fit(
            data.parsed, by, smoothing, fixed=fixed, time=time, every=every, unknown=unknown, ignore=data.ignored
        )
    fitted.save(output)
    data.report_columns()
    if not fitted.converged:
        options.print_note("EM has not converged; fit the new network again to go on.")


def _open_temporal_network(source: str) -> "bayeswork.TemporalNetwork":
    network = options.open_network(source)
    if not isinstance(network, bayeswork.TemporalNetwork):
        raise BayesworkError(f"{source} is not a temporal network; predict and update work on separate cases")
    return network
