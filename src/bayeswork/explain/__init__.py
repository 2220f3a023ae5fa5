"""Worked solutions: one set of records, rendered as text, Markdown, LaTeX and HTML.

    counts = Table(["Word", "Count", "P(word | spam)"], [["free", 3, Fraction(3, 7)]])
    product = Formula("P(spam) × P(free | spam) = ", 0.5, " × ", Fraction(3, 7), " = ", 0.2142857)
    Working("Is it spam?", [Step("Count", "Each word counts once.", tables=[counts]),
                            Step("Multiply", formulas=[product])], result)

Pass users' text as it is and numbers unrounded: the renderers escape, round, number the steps and shorten.
Only the steps are shown, so the last one should state the answer.
"""

from bayeswork.explain.records import Formula, Step, Sub, Sup, Table
from bayeswork.explain.working import Working

__all__ = ["Formula", "Step", "Sub", "Sup", "Table", "Working"]
