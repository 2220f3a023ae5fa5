"""Solutions as LaTeX."""

import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction

from bayeswork.explain.records import Table
from bayeswork.explain.renderers.layout import Shown, Spelling, not_shown, right_aligned

_MOST_ROWS_IN_A_BOX = 36
_MOST_LINES_KEPT_WITH_TABLE = 4
_SYMBOLS = (
    "αalpha βbeta γgamma δdelta εepsilon θtheta λlambda μmu πpi ρrho σsigma τtau φphi χchi ψpsi ωomega ΔDelta ΦPhi "
    "Σsum ∑sum Πprod ∏prod √surd ∞infty ×times ÷div ·cdot ±pm ≈approx ∝propto ⊥perp ¬neg ≤leq ≥geq ≠neq "
    "→rightarrow ←leftarrow ∈in ′prime"
)
_ESCAPES = str.maketrans(
    {word[0]: rf"\ensuremath{{\{word[1:]}}}" for word in _SYMBOLS.split()}
    | {character: "\\" + character for character in "#$%&_{}"}
    # After the end of a row, a bare [ or * would be read as an argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\textquotedbl{}", "`": r"\textasciigrave{}"}
    | {"…": r"\ldots{}", "−": r"\ensuremath{-}", "–": "--", "—": "---", "“": "``", "”": "''", "‘": "`", "’": "'"}
    | {lowered: rf"\textsubscript{{{digit}}}" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)
_LIGATURE = re.compile(r"([-,'])(?=\1)")
_BEYOND_PDFLATEX = re.compile("[^\x00-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e€]")

_PDFLATEX_FONTS = r"""\usepackage[T1]{fontenc}
\usepackage{lmodern}"""
_XELATEX_FONTS = r"""\usepackage{fontspec}
\IfFontExistsTF{DejaVu Serif}{\setmainfont{DejaVu Serif}[Scale=0.9]}{}"""
_CJK_FONTS = r"""\usepackage{xeCJK}
\IfFontExistsTF{Noto Serif CJK SC}{\setCJKmainfont{Noto Serif CJK SC}}{}"""


def _escaped(text: str) -> str:
    pieces = _LIGATURE.sub("\\1\0", unicodedata.normalize("NFC", text)).split("\0")
    return "{}".join(piece.translate(_ESCAPES) for piece in pieces)


def _fraction(value: Fraction) -> str:
    return str(value) if value.denominator == 1 else rf"$\frac{{{value.numerator}}}{{{value.denominator}}}$"


def _table(table: Table, spell: Spelling) -> str:
    alignment = "".join("lr"[right] for right in right_aligned(table))
    across = rf"\multicolumn{{{len(alignment)}}}{{l}}"
    headings, *rows = (" & ".join(map(spell, row)) + r" \\" for row in (table.columns, *table.rows))
    top = [rf"{across}{{\textbf{{{spell(table.caption)}}}}} \\"] if table.caption else []
    top += [rf"\toprule {headings} \midrule"]
    rows += [rf"{across}{{\emph{{{spell(not_shown(table.omitted))}}}}} \\"] if table.omitted else []
    box = r"\adjustbox{max width=\linewidth, max totalheight=.8\textheight, valign=t}"
    opening, closing = rf"{box}{{\begin{{tabular}}{{{alignment}}}", r"\bottomrule\end{tabular}}\hspace{2em}"
    # A box cannot break across pages, so a long table goes in several.
    parts = [rows[start : start + _MOST_ROWS_IN_A_BOX] for start in range(0, len(rows) or 1, _MOST_ROWS_IN_A_BOX)]
    return "\n".join(line for part in parts for line in (opening, *top, *part, closing))


def fragment(title: str, steps: Iterable[Shown], digits: int) -> str:
    spell = Spelling(_escaped, r"\textsubscript{{{}}}".format, _fraction, r"${}\times10^{{{}}}$".format, digits)
    blocks = [
        "% Needs the packages adjustbox and booktabs.\n"
        r"\begingroup\raggedright\setlength{\parskip}{.5em}\setlength{\lineskip}{.4em}",
        rf"\section*{{{spell(title)}}}",
    ]
    for heading, step, notes in steps:
        lines = [spell(step.text)] if step.text else []
        lines += [rf"\hangindent=3em\hspace*{{1.5em}}{spell(formula)}" for formula in step.formulas]
        keep_together = r"\par\nopagebreak" if step.tables and len(lines) <= _MOST_LINES_KEPT_WITH_TABLE else ""
        blocks += [rf"\subsection*{{{spell(heading)}}}", *(line + keep_together for line in lines)]
        if step.tables:
            tables = "\n".join(_table(table, spell) for table in step.tables)
            stretch = 1.5 if r"\frac" in tables else 1.1
            blocks.append(
                rf"{{\renewcommand{{\arraystretch}}{{{stretch}}}\setlength{{\lineskip}}{{1em}}{tables}\clubpenalty=0\par}}"
            )
        blocks += [rf"\emph{{{spell(note)}}}" for note in notes]
    return "\n\n".join([*filter(None, blocks), "\\endgroup\n"])


def document(body: str) -> str:
    """A whole document around a fragment: for pdflatex, unless its letters need xelatex."""
    program, fonts = "pdflatex", [_PDFLATEX_FONTS]
    if unusual := set(_BEYOND_PDFLATEX.findall(body)):
        wide = {character for character in unusual if unicodedata.east_asian_width(character) in "WF"}
        program, fonts = "xelatex", [_XELATEX_FONTS] * (wide != unusual) + [_CJK_FONTS] * bool(wide)
    preamble = [f"% !TeX program = {program}", r"\documentclass{article}", *fonts]
    preamble += [r"\usepackage[margin=2.2cm]{geometry}", r"\usepackage{adjustbox,booktabs}"]
    return "\n".join([*preamble, r"\begin{document}", body + r"\end{document}", ""])
