"""Write docs/reference.md from the docstrings and the commands' help: python tests/reference_page.py"""

import inspect
from pathlib import Path

import typer

import bayeswork as bw
from bayeswork.cli.app import app

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
OPENING = """# Reference

Every public name is in `bayeswork`, here `bw`, or in `bw.uncertainty`; the other modules may change.
`help(name)` gives each one's parameters, result and errors, and `bayeswork COMMAND --help` a command's options.
`python tests/reference_page.py` writes this page from those texts.

Bad input raises a `BayesworkError`, and a file that is missing or forbidden raises Python's own `OSError`. For either,
a command prints one message and exits with status 2.
"""
KINDS = {"N": bw.Network, "G": bw.GaussianNetwork, "X": bw.MixedNetwork, "M": bw.MarkovNetwork, "T": bw.TemporalNetwork}


def is_ours(member):
    function = member.fget if isinstance(member, property) else member
    return str(getattr(function, "__module__", "")).startswith("bayeswork") and callable(function)


def members(owner):
    """The public methods and properties that we wrote for a class."""
    found = inspect.getmembers(owner) if inspect.isclass(owner) else []
    return {name: member for name, member in found if not name.startswith("_") and is_ours(member)}


def public_names():
    """Each public function and class by its name under `bw`, with those of a public package."""
    found = {}
    for name in bw.__all__:
        item = getattr(bw, name)
        found |= (
            {f"{name}.{key}": getattr(item, key) for key in item.__all__} if inspect.ismodule(item) else {name: item}
        )
    return found


def summary(text):
    return " ".join(text.partition("\n\n")[0].split()).replace("|", r"\|")


def table(title, texts):
    rows = [f"| `{name}` | {summary(text)} |" for name, text in texts.items()]
    return "\n".join([f"## {title}\n", "| Name | What it is |", "|---|---|", *rows, ""])


def network_table():
    """One row for each method of any kind of network, described as on the first kind that has it."""
    by_kind = {letter: members(kind) for letter, kind in KINDS.items()}
    rows = []
    for name in sorted(set().union(*by_kind.values())):
        letters = [letter for letter in KINDS if name in by_kind[letter]]
        rows.append(f"| `.{name}` | {' '.join(letters)} | {summary(inspect.getdoc(by_kind[letters[0]][name]))} |")
    key = ", ".join(f"{letter} is `{kind.__name__}`" for letter, kind in KINDS.items())
    return "\n".join(["## Networks\n", f"{key}.\n", "| Name | Kinds | What it is |", "|---|---|---|", *rows, ""])


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield f"bayeswork {prefix}{name}", command.short_help or command.help


def text():
    public = public_names()
    sections = [OPENING, table("Commands", dict(commands(typer.main.get_command(app))))]
    sections.append(
        table("Functions and classes", {f"bw.{name}": inspect.getdoc(item) for name, item in public.items()})
    )
    sections.append(network_table())
    for name, item in public.items():
        if item not in KINDS.values() and len(own := members(item)) > 2:
            sections.append(table(name, {f".{key}": inspect.getdoc(member) for key, member in own.items()}))
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
