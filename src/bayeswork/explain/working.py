"""A worked solution."""

from collections.abc import Iterable
from typing import Any

from bayeswork.explain.records import Step
from bayeswork.explain.renderers import html, latex, plain
from bayeswork.explain.renderers.layout import Shown, shortened
from bayeswork.model.errors import BayesworkError


class Working:
    """A title, the steps, and the `result` that they reach. It prints as text and shows itself in a notebook.

    Set `digits`, `most_rows` or `most_steps` to change how far numbers are rounded, and where tables and
    solutions are cut short.
    """

    digits: int = 4
    most_rows: float = 32
    most_steps: float = 40

    def __init__(self, title: str, steps: Iterable[Step], result: Any):
        self.title, self.steps, self.result = title, tuple(steps), result

    def _shown(self) -> tuple[str, Iterable[Shown], int]:
        limits = (self.digits, self.most_rows, self.most_steps)
        if not (isinstance(self.digits, int) and all(isinstance(n, int | float) and n >= 1 for n in limits)):
            raise BayesworkError("digits, most_rows and most_steps must be whole numbers from 1 up")
        return self.title, shortened(self.steps, self.most_steps, self.most_rows), self.digits

    def __repr__(self) -> str:
        return plain.to_text(*self._shown())

    def to_markdown(self) -> str:
        """GitHub-flavoured Markdown, without pictures."""
        return plain.to_markdown(*self._shown())

    def to_latex(self, standalone: bool = True) -> str:
        """A LaTeX document without pictures, or with `standalone=False` its body, to go into your own."""
        body = latex.fragment(*self._shown())
        return latex.document(body) if standalone else body

    def to_html(self, standalone: bool = True) -> str:
        """A self-contained page, or with `standalone=False` one unstyled `<section class="working">`."""
        body = html.fragment(*self._shown())
        return html.page(self.title, body) if standalone else body

    def to_records(self) -> list[dict[str, Any]]:
        """Every step as plain data for JSON, with the floats in tables unrounded."""
        return [plain.to_record(step, self.digits) for step in self.steps]

    def _repr_html_(self) -> str:
        # The class keeps Jupyter from reading dollar signs in names as mathematics.
        body = self.to_html(standalone=False)
        return f'<style>{html.STYLESHEET}</style><div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def draw(self) -> Any:
        """The solution's last picture: the cluster tree, or the path of the Bayes ball."""
        for step in reversed(self.steps):
            if step.figure:
                return step.figure
        raise BayesworkError("This solution has no picture; the junction tree and Bayes ball have one")
