"""A picture as TikZ, translated from the drawing operations that Graphviz lists in its JSON output.

Solutions as LaTeX.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from bayeswork.render.formatter import MOST_NODES_DRAWN, Layout, Spelling, Typesetting, not_shown, right_aligned
from bayeswork.render.rounding import is_number
from bayeswork.render.steps import Formula, Number, Table

if TYPE_CHECKING:
    from bayeswork.render.picture import Picture


Operation = dict[str, Any]  # its keys depend on its "op"

_LISTS = ("_draw_", "_hdraw_", "_tdraw_", "_ldraw_")
_TO_MIDDLE = {"l": 0.5, "c": 0, "r": -0.5}  # in widths of the text
_BOLD = 1
_LONGEST_SIDE = 8000  # points; TeX can measure no more than 16,383


def to_tikz(picture: "Picture", spell: Spelling) -> str:
    graph = picture.laid_out()
    unit = min(1, _LONGEST_SIDE / max(map(float, graph["bb"].split(","))))
    lines = [rf"\begin{{tikzpicture}}[x={unit:.4f}pt, y={unit:.4f}pt]"]
    for part in (*graph.get("objects", ()), *graph.get("edges", ())):
        for name in _LISTS:
            lines += _commands(part.get(name, ()), spell, unit)
    lines += _commands(graph.get("_ldraw_", ()), spell, unit)
    return "\n".join([*lines, r"\end{tikzpicture}"])


def _commands(operations: Sequence[Operation], spell: Spelling, unit: float) -> Iterator[str]:
    pen, fill, width, dashes, size, series = "black", "white", 1.0, "solid", 12.0, r"\mdseries"
    for operation in operations:
        match operation["op"]:
            case "c":
                pen = _colour(operation["color"])
            case "C":
                fill = _colour(operation["color"])
            case "S" if operation["style"].startswith("setlinewidth"):
                width = float(operation["style"].removeprefix("setlinewidth(").removesuffix(")"))
            case "S" if operation["style"] in ("solid", "dashed", "dotted"):
                dashes = operation["style"]
            case "F":
                size = operation["size"] * unit
            case "t":
                series = r"\bfseries" if operation["fontchar"] & _BOLD else r"\mdseries"
            case "T":
                # TeX's letters are not as wide as those that Graphviz measured, so each text keeps its middle.
                x, y = operation["pt"]
                middle = _point([x + _TO_MIDDLE[operation["align"]] * operation["width"], y])
                font = rf"\fontsize{{{size:g}}}{{{size:g}}}\sffamily{series}"
                yield rf"\node[anchor=base, text={pen}, font={font}] at {middle} {{{spell(operation['text'])}}};"
            case "E" | "e" | "P" | "p" | "B" | "b" | "L":
                inside = fill if operation["op"] in "EPB" else "none"
                yield rf"\path[draw={pen}, fill={inside}, line width={width * unit:g}pt, {dashes}] {_path(operation)};"


def _path(operation: Operation) -> str:
    kind = operation["op"].upper()
    if kind == "E":
        *centre, across, up = operation["rect"]
        return f"{_point(centre)} ellipse [x radius={across:g}, y radius={up:g}]"
    start, *points = map(_point, operation["points"])
    if kind == "B":
        curves = zip(points[::3], points[1::3], points[2::3], strict=True)
        return start + "".join(f" .. controls {first} and {second} .. {end}" for first, second, end in curves)
    line = " -- ".join([start, *points])
    return f"{line} -- cycle" if kind == "P" else line


def _point(point: Sequence[float]) -> str:
    return f"({point[0]:.1f},{point[1]:.1f})"


def _colour(code: str) -> str:
    red, green, blue, *opacity = bytes.fromhex(code.removeprefix("#"))
    return "none" if opacity == [0] else f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"


_MOST_ROWS_IN_A_BOX = 36
_MOST_LINES_KEPT_WITH_TABLE = 4
_SYMBOLS = (
    "αalpha βbeta γgamma δdelta εepsilon θtheta λlambda μmu πpi ρrho σsigma τtau φphi χchi ψpsi ωomega ΔDelta ΦPhi "
    "Σsum ∑sum Πprod ∏prod √surd ∞infty ×times ÷div ·cdot ±pm ≈approx ∝propto ⊥perp ¬neg ≤leq ≥geq ≠neq "
    "→rightarrow ←leftarrow ∈in ′prime ⟨langle ⟩rangle ∧land ∨lor"
)
_RELUCTANT_BREAK = r"\penalty2000 "  # a long formula breaks at = or ×, sooner than inside P(A, B | C)
_COMMANDS = {word[0]: "\\" + word[1:] for word in _SYMBOLS.split()}
_ESCAPES = str.maketrans(
    {symbol: rf"\ensuremath{{{command}}}" for symbol, command in _COMMANDS.items()}
    | {character: "\\" + character for character in "#$%&_{}"}
    # After the end of a row, a bare [ or * would be read as an argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\textquotedbl{}", "`": r"\textasciigrave{}"}
    | {"…": r"\ldots{}", "−": r"\ensuremath{-}", "–": "--", "—": "---", "“": "``", "”": "''", "‘": "`", "’": "'"}
    | {lowered: rf"\textsubscript{{{digit}}}" for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)
_MATHEMATICS = _COMMANDS | {sign: sign for sign in "=+<>()[]/,"} | {"−": "-", "-": "-", "|": r"\mid" + _RELUCTANT_BREAK}
_OPERATOR = re.compile(rf"( ?[{re.escape(''.join(_MATHEMATICS))}] ?| )")
_LIGATURE = re.compile(r"([-,'])(?=\1)")
_BEYOND_PDFLATEX = re.compile("[^\x00-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e€]")

_PDFLATEX_FONTS = r"""\usepackage[T1]{fontenc}
\usepackage{lmodern}"""
_XELATEX_FONTS = r"""\usepackage{fontspec}
\IfFontExistsTF{DejaVu Serif}{\setmainfont{DejaVu Serif}[Scale=0.9]}{}"""
_CJK_FONTS = r"""\usepackage{xeCJK}
\IfFontExistsTF{Noto Serif CJK SC}{\setCJKmainfont{Noto Serif CJK SC}}{}"""


class _Latex(Typesetting):
    """It needs no package for mathematics, so that a solution's body goes into any document."""

    def __call__(self, cell: object) -> str:
        text = super().__call__(cell)
        return f"${text}$" if is_number(cell) and not text.replace(".", "").isdigit() else text

    def number(self, number: Number) -> str:
        return super().number(number).replace(",", "{,}")

    def escaped(self, text: str) -> str:
        pieces = _LIGATURE.sub("\\1\0", unicodedata.normalize("NFC", text)).split("\0")
        return "{}".join(piece.translate(_ESCAPES) for piece in pieces)

    def italic(self, name: str) -> str:
        if name in _COMMANDS:
            return _COMMANDS[name] + " "
        if name.isascii() and name.isalnum():
            return name if len(name) == 1 else rf"\mathit{{{name}}}"
        return rf"\textit{{{self.escaped(name)}}}"

    def operators(self, text: str) -> str:
        return "".join(map(self._operator, filter(None, _OPERATOR.split(text))))

    def _operator(self, piece: str) -> str:
        if piece == " ":
            return _RELUCTANT_BREAK + r"\ "
        if piece == ", ":
            return "," + _RELUCTANT_BREAK
        if piece.strip() not in _MATHEMATICS:
            return piece if piece.isascii() and piece.isdigit() else rf"\textrm{{{self.escaped(piece)}}}"
        sign = _MATHEMATICS[piece.strip()]
        # Braces keep TeX from spacing out, and breaking at, the sign in Rain=yes.
        return f"{{{sign}}}" if piece in "=<>-|," else f"{sign} "

    def lowered(self, typeset: str) -> str:
        return f"_{{{typeset}}}"

    def superscript(self, spelt: str) -> str:
        return f"^{{{spelt}}}"

    def formula(self, formula: Formula) -> str:
        return f"${super().formula(formula) or '{}'}$"

    def fraction(self, value: Fraction) -> str:
        return rf"\frac{{{value.numerator}}}{{{value.denominator}}}"

    def scientific(self, mantissa: str, exponent: int) -> str:
        return rf"{mantissa}\times10^{{{exponent}}}"


def _table(table: Table, spell: Spelling) -> str:
    alignment = "".join("r" if right else "l" for right in right_aligned(table))
    across = rf"\multicolumn{{{len(alignment)}}}{{l}}"
    headings, *rows = (" & ".join(map(spell, row)) + r" \\" for row in (table.columns, *table.rows))
    top = [rf"\toprule {headings} \midrule"]
    if table.caption:
        top.insert(0, rf"{across}{{{spell(table.caption)}}} \\")
    if table.omitted:
        rows.append(rf"{across}{{\emph{{{spell(not_shown(table.omitted))}}}}} \\")
    box = r"\adjustbox{max width=\linewidth, max totalheight=.8\textheight, valign=t}"
    opening, closing = rf"{box}{{\begin{{tabular}}{{{alignment}}}", r"\bottomrule\end{tabular}}\hspace{2em}"
    # A box cannot break across pages, so a long table goes in several.
    parts = [rows[start : start + _MOST_ROWS_IN_A_BOX] for start in range(0, len(rows) or 1, _MOST_ROWS_IN_A_BOX)]
    return "\n".join(line for part in parts for line in (opening, *top, *part, closing))


def _figure(picture: "Picture | None", spell: Spelling) -> str:
    if picture is None:
        return ""
    if picture.n_nodes > MOST_NODES_DRAWN:
        return rf"\emph{{The picture, of {picture.n_nodes:,} nodes, is not shown.}}"
    box = r"\adjustbox{scale=.8, max width=\linewidth, max totalheight=.45\textheight, center=\linewidth}"
    return rf"\ifdefined\tikzpicture{box}{{{to_tikz(picture, spell)}}}\fi"


def fragment(layout: Layout) -> str:
    spell = _Latex()
    blocks = [
        "% Needs the packages adjustbox and booktabs. Pictures appear if tikz is loaded.\n"
        r"\begingroup\raggedright\setlength{\parskip}{.5em}\setlength{\lineskip}{.4em}",
        rf"\section*{{{spell(layout.title)}}}",
        _figure(layout.picture, spell),
    ]
    for (heading, step, notes, depth, _), digits in layout.with_digits():
        spell = _Latex(digits)
        command = r"\subsubsection*{\mdseries\itshape " if depth else r"\subsection*{"
        blocks.append(command + spell(heading) + "}")
        lines = [spell(step.text)] if step.text else []
        lines += [rf"\hangindent=3em\hspace*{{1.5em}}{spell(formula)}" for formula in step.formulas]
        keep_together = r"\par\nopagebreak" if step.tables and len(lines) <= _MOST_LINES_KEPT_WITH_TABLE else ""
        blocks += [line + keep_together for line in lines]
        if step.tables:
            tables = "\n".join(_table(table, spell) for table in step.tables)
            stretch = 1.5 if r"\frac" in tables else 1.1
            spacing = rf"\renewcommand{{\arraystretch}}{{{stretch}}}\setlength{{\lineskip}}{{1em}}"
            blocks.append(rf"{{{spacing}{tables}\clubpenalty=0\par}}")
        blocks.append(_figure(step.figure, spell))
        blocks += [rf"\emph{{{spell(note)}}}" for note in notes]
    return "\n\n".join([*filter(None, blocks), "\\endgroup\n"])


def document(body: str) -> str:
    """A whole document around a fragment: for pdflatex, unless its letters need xelatex."""
    unusual = set(_BEYOND_PDFLATEX.findall(body))
    wide = {character for character in unusual if unicodedata.east_asian_width(character) in "WF"}
    preamble = [f"% !TeX program = {'xelatex' if unusual else 'pdflatex'}", r"\documentclass{article}"]
    if not unusual:
        preamble.append(_PDFLATEX_FONTS)
    if unusual - wide:
        preamble.append(_XELATEX_FONTS)
    if wide:
        preamble.append(_CJK_FONTS)
    preamble += [r"\usepackage[margin=2.2cm]{geometry}", r"\usepackage{adjustbox,amsmath,booktabs,tikz}"]
    return "\n".join([*preamble, r"\begin{document}", body + r"\end{document}", ""])
