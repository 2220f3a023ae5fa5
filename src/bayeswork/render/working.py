"""A worked solution."""

import json
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayeswork.core.errors import BayesworkError, FormatError
from bayeswork.core.files import write_atomically
from bayeswork.render import text
from bayeswork.render.formatter import Layout, Limits, Shown
from bayeswork.render.steps import Step

if TYPE_CHECKING:
    from bayeswork.render.picture import Picture


class Working:
    """A worked solution. It prints as text and shows itself in a notebook.

    Parameters
    ----------
    title : str
        The question.
    steps : iterable of Step
        The steps. Only they are shown, so the last one states the answer.
    result : object
        The answer, as the call that is explained would give it.
    picture : Picture, optional
        The network, which HTML and LaTeX show under the title.

    Attributes
    ----------
    digits : int, default 4
        The fewest significant digits. A number gets more where a calculator needs them to reach a later one.
    most_rows : int, default 32
        Where a table is cut short.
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

    def __init__(self, title: str, steps: Iterable[Step], result: object, picture: "Picture | None" = None):
        self.title, self.steps, self.picture = title, tuple(steps), picture
        self.result: Any = result  # its type depends on the question

    def _shown(self, limits: Limits) -> Iterator[Shown]:
        return limits.numbered(self.steps)

    def _layout(self) -> Layout:
        settings = (self.digits, self.most_rows, self.most_steps)
        if not (isinstance(self.digits, int) and all(isinstance(n, int | float) and n >= 1 for n in settings)):
            raise BayesworkError("digits, most_rows and most_steps must be whole numbers from 1 up")
        steps = list(self._shown(Limits(self.most_steps, self.most_rows)))
        return Layout(self.title, self.picture, steps, self.digits)

    def __repr__(self) -> str:
        return text.to_text(self._layout())

    def _repr_html_(self) -> str:
        from bayeswork.render.html import render

        return render("render/templates/working_in_notebook.html", body=self.to_html(standalone=False))

    def to_markdown(self) -> str:
        """GitHub-flavoured Markdown, without pictures.

        Examples
        --------
        >>> import bayeswork as bw
        >>> print(bw.example("traffic").network.explain("Late").to_markdown())
        ## P(Late) by variable elimination
        ...
        """
        return text.to_markdown(self._layout())

    def to_latex(self, standalone: bool = True) -> str:
        """The solution in LaTeX, with its pictures in TikZ.

        Parameters
        ----------
        standalone : bool, default True
            A whole document, whose first line names the program to run. False gives the body alone, which needs
            the packages adjustbox and booktabs, and shows its pictures if tikz is loaded.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("traffic").network.explain("Late").to_latex().splitlines()[0]
        '% !TeX program = pdflatex'
        """
        from bayeswork.render import latex

        body = latex.fragment(self._layout())
        return latex.document(body) if standalone else body

    def to_html(self, standalone: bool = True) -> str:
        """The solution in HTML that needs no script and no other file.

        Parameters
        ----------
        standalone : bool, default True
            A whole page. False gives one unstyled `<section class="working">`.

        Examples
        --------
        >>> import bayeswork as bw
        >>> "<svg" in bw.example("traffic").network.explain("Late").to_html()
        True
        """
        from bayeswork.render import html

        body = html.fragment(self._layout())
        return html.page(self.title, body) if standalone else body

    def to_records(self) -> list[dict[str, object]]:
        """Every step as plain data for JSON, with the floats in tables unrounded.

        Examples
        --------
        >>> import bayeswork as bw
        >>> list(bw.example("traffic").network.explain("Late").to_records()[0])
        ['title', 'text', 'formulas', 'tables']
        """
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

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("traffic").network.explain("Late").save("solution.tex")
        """
        writers = {
            ".html": self.to_html,
            ".tex": self.to_latex,
            ".md": self.to_markdown,
            ".txt": lambda: f"{self}\n",
            ".json": lambda: json.dumps(self.to_records(), indent=2, ensure_ascii=False) + "\n",
        }
        suffix = Path(path).suffix.lower()
        if suffix not in writers:
            advice = ". For a PDF, save as .tex and run LaTeX on it, or print the .html" if suffix == ".pdf" else ""
            raise FormatError(f"The name must end in one of {', '.join(writers)}{advice}", path)
        write_atomically(path, writers[suffix]())

    def draw(self) -> "Picture":
        """The last picture in the steps: the cluster tree, or the path of the Bayes ball.

        Raises
        ------
        BayesworkError
            If no step has a picture.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("traffic").network.explain_independence("Rain", "Late").draw()
        <Picture of 3 nodes; save(path) writes it>
        """
        for step in reversed(self.steps):
            if step.figure:
                return step.figure
        raise BayesworkError("This solution's steps have no picture; the junction tree and Bayes ball have one")
