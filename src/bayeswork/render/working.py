"""Worked solutions, and their export as text, Markdown, LaTeX, HTML and JSON."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from bayeswork.core.errors import BayesworkError, FormatError
from bayeswork.core.files import write_atomically
from bayeswork.core.terminal import format_json
from bayeswork.render import formatter, tables, text
from bayeswork.render.formatter import DisplayLimits, Layout, Section
from bayeswork.render.picture import Picture
from bayeswork.render.rounding import is_number
from bayeswork.render.steps import Formula, Step, Table


class Working:
    """A worked solution. It prints as text, and displays as HTML in a notebook.

    Parameters
    ----------
    title : str
        The question.
    steps : iterable of Step
        The steps, of which the last reaches the answer.
    result : object
        The answer, as the method that is being explained returns it.
    picture : Picture, optional
        The network, which HTML and LaTeX show under the answer.
    answer : Step, optional
        What HTML, LaTeX and Markdown open with. By default it is a last step titled "Answer", or else `result`.

    Attributes
    ----------
    digits : int, default 4
        The minimum number of significant digits. A number gets more if a calculator needs them to reproduce a result.
    most_rows : int, default 32
        Longer tables, and longer lists of formulas, are truncated to this many rows.
    most_steps : int, default 40
        Beyond this many steps, the middle ones are left out.

    Examples
    --------
    >>> import bayeswork as bw
    >>> working = bw.example("traffic").network.explain("Late")
    >>> working.title
    'P(Late) by variable elimination'
    >>> print(working.result["yes"].round(3))
    0.134
    """

    digits: int = 4
    most_rows: float = 32
    most_steps: float = 40

    def __init__(
        self,
        title: str,
        steps: Iterable[Step],
        result: object,
        picture: Picture | None = None,
        answer: Step | None = None,
    ):
        self.title, self.steps, self.picture, self._answer = title, tuple(steps), picture, answer
        self.result: Any = result  # its type depends on the question

    def _iter_sections(self, limits: DisplayLimits) -> Iterator[Section]:
        """Yield the sections to display. A subclass may arrange them differently."""
        return limits.number_steps(self.steps)

    def _find_answer(self) -> Step | None:
        """Return the step with which a page opens, unless the first step is that already."""
        if self.steps and self.steps[0].is_answer:
            return None
        if self.steps and self.steps[-1].is_answer:
            return self.steps[-1]
        return self._answer or _state_result(self.result)

    def _build_layout(self, answer_first: bool = True) -> Layout:
        settings = (self.digits, self.most_rows, self.most_steps)
        if not (isinstance(self.digits, int) and all(isinstance(n, int | float) and n >= 1 for n in settings)):
            raise BayesworkError("digits, most_rows and most_steps must be whole numbers from 1 up")
        limits = DisplayLimits(self.most_steps, self.most_rows)
        sections = list(self._iter_sections(limits))
        if answer_first and (answer := self._find_answer()):
            sections.insert(0, limits.truncate_step(answer.title, answer))
        return Layout(self.title, self.picture, sections, self.digits)

    def __repr__(self) -> str:
        return text.to_text(self._build_layout(answer_first=False))  # a terminal shows the end

    def _repr_html_(self) -> str:
        from bayeswork.render.html import render  # Jinja2 would slow the start of `bayeswork spam`

        return render("render/templates/working_in_notebook.html", body=self.to_html(standalone=False))

    def to_markdown(self) -> str:
        """Return the solution as GitHub-flavoured Markdown, without pictures."""
        return text.to_markdown(self._build_layout())

    def to_latex(self, standalone: bool = True) -> str:
        """Return the solution as LaTeX, with its pictures in TikZ.

        Parameters
        ----------
        standalone : bool, default True
            If True, return a whole document, whose first line names the program to run. If False, return only the
            body, which needs the packages adjustbox and booktabs, and shows its pictures if tikz is loaded.
        """
        from bayeswork.render import latex  # its tables and patterns would slow the start of `bayeswork spam`

        body = latex.to_latex(self._build_layout())
        return latex.wrap_document(body) if standalone else body

    def to_html(self, standalone: bool = True) -> str:
        """Return the solution as HTML that needs no script and no other file.

        Parameters
        ----------
        standalone : bool, default True
            If True, return a whole page. If False, return one unstyled `<section class="working">`.
        """
        from bayeswork.render import html  # Jinja2 would slow the start of `bayeswork spam`

        layout = self._build_layout()
        body = html.render("render/templates/working.html", layout=layout, formatting=formatter, fitting=tables)
        return html.render_document(self.title, body) if standalone else body

    def to_records(self) -> list[dict[str, object]]:
        """Return every step as plain data for JSON, with the floats in tables unrounded."""
        return [text.to_record(step, self.digits) for step in self.steps]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the solution to a file, in UTF-8.

        Parameters
        ----------
        path : str or path
            Its suffix names the format: .html, .tex, .md, .txt or .json.

        Raises
        ------
        FormatError
            If the suffix is none of those.
        """
        writers = {
            ".html": self.to_html,
            ".tex": self.to_latex,
            ".md": self.to_markdown,
            ".txt": lambda: f"{self}\n",
            ".json": lambda: format_json(self.to_records()) + "\n",
        }
        suffix = Path(path).suffix.lower()
        if suffix not in writers:
            advice = ". For a PDF, save as .tex and run LaTeX on it, or print the .html" if suffix == ".pdf" else ""
            raise FormatError(f"The name must end in one of {', '.join(writers)}{advice}", path)
        write_atomically(path, writers[suffix]())

    def draw(self) -> Picture:
        """Return the last picture in the steps, such as the junction tree or the path of the Bayes ball.

        Raises
        ------
        BayesworkError
            If no step has a picture.
        """
        for step in reversed(self.steps):
            if step.figure:
                return step.figure
        raise BayesworkError("This solution's steps have no picture; the junction tree and Bayes ball have one")


def _state_result(result: object) -> Step | None:
    """Present a number, a truth value, some names or a table as an answer."""
    import pandas as pd  # it would slow the start of `bayeswork spam`

    if isinstance(result, pd.Series | pd.DataFrame):
        frame = result.to_frame(result.name or "") if isinstance(result, pd.Series) else result
        if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:  # the steps of a series count from 1
            frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="t"))
        labels = frame.index.to_frame().astype(str).to_numpy().tolist()
        cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        headings = ["" if name is None else str(name) for name in (*frame.index.names, *frame.columns)]
        return Step("Answer", tables=[Table(headings, [key + row for key, row in zip(labels, cells, strict=True)])])
    if isinstance(result, list | tuple):
        return Step("Answer", ", ".join(map(str, result)) or "None")
    if is_number(result):
        return Step("Answer", formulas=[Formula(result)])
    return Step("Answer", str(result)) if isinstance(result, bool | str) else None
