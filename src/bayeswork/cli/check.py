"""`bayeswork check` and `examples`: check printed values, and list the lecture examples."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated

import typer

import bayeswork
from bayeswork.cli.options import expand_wildcards
from bayeswork.core.errors import BayesworkError
from bayeswork.core.terminal import escape_controls

commands = typer.Typer()


@commands.command(short_help="Check the numbers in the lectures, or in your own text.")
def check(
    paths: Annotated[list[Path] | None, typer.Argument(help="Texts, notebooks, claims files or folders.")] = None,
    example: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Check this lecture example.")] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Correct each wrong value in its text.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Show what --fix would change, and write nothing.")] = False,
    detail: Annotated[bool, typer.Option("--detail", "-v", help="Show every claim.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print every claim's values as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report as a web page.")] = None,
) -> None:
    """Check the numbers that a text prints; by default, the four lectures'.

    Exits with 1 on a mismatch and 2 on bad input.
    """
    from bayeswork.check.checking import check_paths
    from bayeswork.check.report import describe_skipped
    from bayeswork.check.report_page import render_page
    from bayeswork.core.files import write_atomically

    if html and html.is_file() and html.suffix.lower() not in (".html", ".htm"):
        raise BayesworkError(f"--html would overwrite {html}, which is not an .html file")
    if diff and json:
        raise BayesworkError("--diff and --json both print to standard output; choose one")
    report = check_paths(
        [*expand_wildcards(paths), *(bayeswork.example(name).folder for name in example or [])], fix, diff
    )
    if json:
        print(report.to_json())
        if report.skipped:
            print(escape_controls(describe_skipped(report.skipped)), file=sys.stderr)
    elif report.results:
        print(report.to_text(detail))
    for problem in report.problems:
        print(f"Error: {escape_controls(problem)}", file=sys.stderr)
    if html:
        write_atomically(html, render_page(report))
    if not report.ok:
        raise typer.Exit(2 if report.problems else 1)


@commands.command()
def examples(name: Annotated[str | None, typer.Argument(help="Describe this example.")] = None) -> None:
    """List the lecture examples, or say where one comes from."""
    if name is not None:
        example = bayeswork.example(name)
        print(f'{example.title}\nFrom "{example.source}", with {len(example.claims)} claims.\n')
        print(f"{textwrap.fill(example.provenance, 100)}\n\nFiles: {escape_controls(example.folder)}")
        return
    examples = [bayeswork.example(name) for name in bayeswork.examples()]
    width = max(len(example.name) for example in examples)
    for source in dict.fromkeys(example.source for example in examples):
        lines = [f"  {example.name:{width}}  {example.title}" for example in examples if example.source == source]
        print(source, *lines, sep="\n")
