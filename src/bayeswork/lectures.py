"""The lecture examples: `datasets/` as networks and classifiers.

The examples come from four lectures:

- "Uncertain knowledge representation and reasoning"
- "Bayes classifiers and Bayesian networks"
- "Bayesian networks: DAGs and cluster trees"
- "Bayesian Networks 2"

Each is a folder whose `claims.toml` lists its models and the values that the slides print. A model given as a
`network` file, or as `data` with `edges`, becomes a `Network`, stored in pgmpy. One given as `data` with a `target`
becomes a `NaiveBayes`, fitted by scikit-learn's CategoricalNB and GaussianNB. `check.models` builds them on first use.
"""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from bayeswork.check.checking import DATASETS
from bayeswork.check.claims import DEFAULT_MODEL, read_claims
from bayeswork.check.cross_check import Values, format_value
from bayeswork.check.report import SlideReport
from bayeswork.check.verdicts import CARRIED, ERRATUM, MISMATCH, check_claim
from bayeswork.core.errors import BayesworkError
from bayeswork.core.labels import Labels
from bayeswork.network.network import Network
from bayeswork.render.steps import Table
from bayeswork.render.text import format_table, make_formatter

_COLUMNS = ("model", "slide", "bayeswork", "pgmpy", "scikit-learn", "note")
_ROW_KEYS = Labels(["claim", "ask", *_COLUMNS], "a key of a row")
_NOTES = {ERRATUM: "slide is wrong", CARRIED: "slide rounded early", MISMATCH: "mismatch"}
_LINE_WIDTH = 120  # wider tables wrap fewer questions, but fit fewer terminals
_MIN_QUESTION_WIDTH = 30  # below this, overrunning the line reads better than wrapping further
_MIN_DIGITS = 4  # as in a worked solution; a value gets more where the slide prints more


@dataclass(frozen=True, repr=False)
class Comparison:
    """A table of questions with the slides' answers, ours and the libraries'. `rows` holds the unrounded values."""

    rows: list[dict[str, Any]]

    def __add__(self, other: "Comparison") -> "Comparison":
        return Comparison(self.rows + other.rows)

    def __repr__(self) -> str:
        if not self.rows:
            return "No questions"
        columns = [name for name in _COLUMNS if any(row.get(name, "") not in ("", DEFAULT_MODEL) for row in self.rows)]
        answers = [[_format_cell(row, name) for name in columns] for row in self.rows]
        rule = format_table(Table(columns, answers)).splitlines()[1]
        width = max(_LINE_WIDTH - len(f"  {rule}"), _MIN_QUESTION_WIDTH)
        lines = []
        for row, cells in zip(self.rows, answers, strict=True):
            first, *rest = textwrap.wrap(row["question"], width, subsequent_indent="  ") or [""]
            lines += [[first, *cells], *([line] + [""] * len(cells) for line in rest)]
        return "\n" + format_table(Table(["question", *columns], lines))


def _format_cell(row: Mapping[str, Any], column: str) -> str:
    value = row.get(column, "")
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, float):
        printed_digits = sum(map(str.isdigit, str(row["slide"]).partition("/")[0].lstrip("0.")))
        return make_formatter(max(printed_digits, _MIN_DIGITS))(value)
    if column == "slide" and (fraction := re.fullmatch(r"\d+/[1-9]\d*", str(value))):
        return f"{value} = {make_formatter(_MIN_DIGITS)(float(Fraction(fraction[0])))}"
    return format_value(value)


class Example:
    """A lecture example: its models, its data set and the values that its slides print. `bw.example` loads one.

    Parameters
    ----------
    folder : Path
        The folder that holds its claims.toml. It is also an attribute.

    Attributes
    ----------
    name, title, source, provenance : str
        Its name, its title, its lecture, and which parts of its model are the lecture's.
    claims : list
        The slides' statements, each with its `id`, `ask` and `printed`.
    models : list of str
        The names that `model` takes.
    """

    def __init__(self, folder: Path):
        self._file = file = read_claims(folder / "claims.toml")
        self.name, self.folder, self.claims = file.name, folder, file.claims
        self.title, self.source, self.provenance = file.title, file.source, file.provenance
        self.models = [name for name, model in file.models.items() if model.spec.schema]  # data alone is no model

    def __repr__(self) -> str:
        return f"<Example {self.name}: {self.title}, with {len(self.claims)} claims>"

    @property
    def network(self) -> Network | None:
        """The example's first network, if it has one."""
        return next((model.spec.model for model in self._file.models.values() if model.spec.is_network), None)

    @property
    def data(self) -> pd.DataFrame | None:
        """A copy of the example's data set, if it has one."""
        return next((model.spec.data.copy() for model in self._file.models.values() if "data" in model.spec.keys), None)

    def model(self, name: str = DEFAULT_MODEL) -> Network | BaseEstimator:
        """Return one of the example's models.

        Parameters
        ----------
        name : str, default "default"
            One of `models`.

        Returns
        -------
        Network or fitted classifier

        Raises
        ------
        UnknownNameError
            If the example has no such model.
        """
        return self._file.model(name).spec.model

    def check(self, *ids: str, detail: bool = False) -> SlideReport:
        """Check the values that the slides print.

        Parameters
        ----------
        ids : str
            The claims to check; by default, all of them.
        detail : bool, default False
            Also print the provenance, every claim, and the notes on errata and rounding.

        Returns
        -------
        SlideReport
            It prints as a comparison with the slides, and has each claim's values and verdict in `results`.

        Raises
        ------
        UnknownNameError
            If no claim has one of the ids.
        """
        claim_ids = Labels([claim.id for claim in self.claims], f"a claim of {self.name}")
        claims = [self.claims[claim_ids.position(claim_id)] for claim_id in ids] or self.claims
        return SlideReport(self.provenance, [check_claim(self._file, claim) for claim in claims], detail)

    def compare(
        self, questions: Mapping[str, str | Mapping[str, object]], models: Mapping[str, str] | None = None
    ) -> Comparison:
        """Tabulate questions with the slide's answer, ours, and pgmpy's or scikit-learn's.

        Parameters
        ----------
        questions : dict
            Maps each row's heading to a claim's id, or to a dict. In that dict, "claim" (an id) or "ask" (a question
            in the notation, on the default or the given "model") computes the row, and "slide", "bayeswork", "pgmpy",
            "scikit-learn" and "note" each override a cell.
        models : dict, optional
            The words to show for each name in `models`. No model is shown if every row uses the unnamed default.

        Returns
        -------
        Comparison
            It prints as a table, and has the unrounded values in `rows`. ``+`` joins two of them.

        Raises
        ------
        UnknownNameError
            If there is no such claim, model or key.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("traffic").compare({"How often are you on time?": "p-not-l"})
        <BLANKLINE>
        question                    slide  bayeswork  pgmpy  note
        ──────────────────────────  ─────  ─────────  ─────  ──────────────
        How often are you on time?  0.886  0.866      0.866  slide is wrong
        """
        names = Labels(self.models, f"a model of {self.name}")
        labels = {names.match(name): label for name, label in (models or {}).items()}
        rows = []
        for question, entry in questions.items():
            keys = entry if isinstance(entry, Mapping) else {"claim": entry}
            row = self._compute_row({_ROW_KEYS.match(key): value for key, value in keys.items()})
            rows.append({"question": question, **row, "model": labels.get(row["model"], row["model"])})
        return Comparison(rows)

    def _compute_row(self, keys: dict[str, Any]) -> dict[str, Any]:
        row: dict[str, Any] = {"model": keys.get("model", DEFAULT_MODEL), "slide": "not given"}
        if "claim" in keys:
            [result] = self.check(keys.pop("claim")).results
            if result.values is None:
                raise BayesworkError(str(result.failure))
            claim = result.claim
            notes = [_NOTES.get(str(result.verdict)), "stand-in model" if claim.stand_in else None]
            row |= _label_answers(result.values)
            row["slide"] = {None: "asked, no answer", "true": True, "false": False}.get(claim.printed, claim.printed)
            row |= {"model": claim.model, "note": ", ".join(filter(None, notes))}
        elif "ask" in keys:
            row |= _label_answers(self._file.model(row["model"]).answer(keys.pop("ask")))
        return row | keys


def _label_answers(values: Values) -> dict[str, Any]:
    """Key each answer by who computed it."""
    library = "no answer" if values.library is None else values.library
    return {"bayeswork": values.computed, values.library_name: library}


def examples() -> list[str]:
    """Return the names of the lecture examples.

    Returns
    -------
    list of str
        The names that `example` takes, in alphabetical order.
    """
    return sorted(path.parent.name for path in DATASETS.glob("*/claims.toml"))


def example(name: str) -> Example:
    """Load a lecture example, with its models, its data set and the values that its slides print.

    Parameters
    ----------
    name : str
        One of `examples()`.

    Returns
    -------
    Example

    Raises
    ------
    UnknownNameError
        If there is no such example. The message gives the nearest names.

    Examples
    --------
    >>> import bayeswork as bw
    >>> round(bw.example("traffic").network.ask("P(Late=yes)"), 3)
    0.134
    >>> bw.example("burglary").models
    ['default', 'reordered']
    """
    return Example(DATASETS / Labels(examples(), "an example").match(name))
