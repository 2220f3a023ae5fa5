"""Worked solutions as LaTeX, with their pictures in TikZ.

A picture is translated from the xdot drawing operations in Graphviz's JSON output, so it has the same layout as the
SVG and needs no image file.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from bayeswork.render.formatter import (
    MAX_FIGURE_NODES,
    Formatter,
    Layout,
    Section,
    TypesetFormatter,
    describe_omitted,
    mark_numeric_columns,
)
from bayeswork.render.picture import Picture
from bayeswork.render.rounding import Precision, is_number
from bayeswork.render.steps import Formula, Number, Table
from bayeswork.render.tables import CELL_PADDING, ColumnWidth, measure_columns, split_long_names, split_table

Operation = dict[str, Any]  # an xdot drawing operation, whose keys depend on its "op"

_MAX_LINES_PER_BOX = 34  # a box cannot span pages, so more lines shrink to fit; fewer repeat the headings
_MAX_FRAME_LENGTH = 6000  # in characters of source; nor can a frame, so a longer answer goes without one
_MAX_UNBROKEN = 30  # letters in a word; more would break fewer names, but could run off the page
_PAGE_WIDTH = 54  # in estimated ems; more splits and wraps fewer tables, but shrinks more of them to fit
_OPERATOR_WIDTH = 1.2  # in ems
_FONT_WIDTH = 0.82  # of Latin Modern, against the font for which widths are estimated
_MAX_PICTURE_SIDE = 8000  # in points, safely below TeX's largest dimension of 16,383

_HEADINGS = (r"\subsection*{", r"\subsubsection*{", r"\subsubsection*{\mdseries\itshape ")  # by depth
_DRAWING_ATTRIBUTES = ("_draw_", "_hdraw_", "_tdraw_", "_ldraw_")  # shape, arrowhead, arrow tail and label
_OFFSET_TO_CENTRE = {"l": 0.5, "c": 0, "r": -0.5}  # for each alignment, as a fraction of the text's width
_BOLD_FLAG = 1

# Each character is followed by the name of its LaTeX command.
_SYMBOLS = (
    "αalpha βbeta γgamma δdelta εepsilon θtheta λlambda μmu πpi ρrho σsigma τtau φphi χchi ψpsi ωomega ΔDelta ΦPhi "
    "Σsum ∑sum Πprod ∏prod √surd ∞infty ×times ÷div ·cdot ±pm ≈approx ∝propto ⊥perp ¬neg ≤leq ≥geq ≠neq "
    "→rightarrow ←leftarrow ∈in ⟨langle ⟩rangle ∧land ∨lor"
)
_PENALISED_BREAK = r"\penalty2000 "  # prefer a break at = or × to one inside P(A, B | C)
_COMMANDS = {word[0]: "\\" + word[1:] for word in _SYMBOLS.split()}
_ESCAPES = str.maketrans(
    {symbol: rf"\ensuremath{{{command}}}" for symbol, command in _COMMANDS.items()}
    | {character: "\\" + character for character in "#$%&_{}"}
    # After the \\ that ends a row, a bare [ or * would be read as its argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\textquotedbl{}", "`": r"\textasciigrave{}"}
    | {"…": r"\ldots{}", "−": r"\ensuremath{-}", "–": "--", "—": "---", "“": "``", "”": "''", "‘": "`", "’": "'"}
    | {subscript: rf"\textsubscript{{{digit}}}" for digit, subscript in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {"′": r"\ensuremath{{}^\prime}", "ᵀ": r"\ensuremath{{}^T}", "⁻": r"\ensuremath{{}^-}"}
)
_MATHS_OPERATORS = (
    _COMMANDS | {sign: sign for sign in "=+<>()[]/,"} | {"−": "-", "-": "-", "′": "'", "|": r"\mid" + _PENALISED_BREAK}
)
_OPERATOR = re.compile(rf"( ?[{re.escape(''.join(_MATHS_OPERATORS))}] ?| )")
_LONG_WORD = re.compile(rf"(\S{{{_MAX_UNBROKEN}}})")
_LIGATURE = re.compile(r"([-,'])(?=\1)")  # TeX would merge the pair into one glyph
_NEEDS_XELATEX = re.compile("[^\x00-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e€]")

_PDFLATEX_FONTS = r"""\usepackage[T1]{fontenc}
\usepackage{lmodern}"""
_XELATEX_FONTS = r"""\usepackage{fontspec}
\IfFontExistsTF{DejaVu Serif}{\setmainfont{DejaVu Serif}[Scale=0.9]}{}"""
_CJK_FONTS = r"""\usepackage{xeCJK}
\IfFontExistsTF{Noto Serif CJK SC}{\setCJKmainfont{Noto Serif CJK SC}}{}"""


def _split_long_words(text: str) -> list[str]:
    return [part for piece in split_long_names(text) for part in _LONG_WORD.split(piece) if part]


class _LatexFormatter(TypesetFormatter):
    """Cells as LaTeX that needs no mathematics package, so that a solution can go into any document."""

    def __call__(self, cell: object) -> str:
        text = super().__call__(cell)
        return f"${text}$" if is_number(cell) and not text.replace(".", "").isdigit() else text

    def format_number(self, number: Number) -> str:
        return super().format_number(number).replace(",", "{,}")

    def escape_text(self, text: str) -> str:
        pieces = _LIGATURE.sub("\\1\0", unicodedata.normalize("NFC", text)).split("\0")
        escaped = ([part.translate(_ESCAPES) for part in _split_long_words(piece)] for piece in pieces)
        return "{}".join(r"\allowbreak{}".join(parts) for parts in escaped)

    def format_name(self, name: str) -> str:
        if len(parts := _split_long_words(name)) > 1:
            return _PENALISED_BREAK.join(map(self.format_name, parts))
        if name in _COMMANDS:
            return _COMMANDS[name] + " "
        if name.isascii() and name.isalnum():
            return name if len(name) == 1 else rf"\mathit{{{name}}}"
        return rf"\textit{{{self.escape_text(name)}}}"

    def format_operators(self, text: str) -> str:
        return "".join(map(self._format_operator, filter(None, _OPERATOR.split(text))))

    def _format_operator(self, piece: str) -> str:
        if piece == " ":
            return _PENALISED_BREAK + r"\ "
        if piece == ", ":
            return "," + _PENALISED_BREAK
        if piece.strip() not in _MATHS_OPERATORS:
            return piece if piece.isascii() and piece.isdigit() else rf"\textrm{{{self.escape_text(piece)}}}"
        sign = _MATHS_OPERATORS[piece.strip()]
        if sign in "()[]/" and piece != sign:  # TeX would neither show the space nor break at it
            return "".join(self._format_operator(character) for character in piece)
        # Braces stop TeX from adding space, or a line break, round the sign in Rain=yes.
        return f"{{{sign}}}" if piece in "=<>-|," else f"{sign} "

    def format_subscript(self, text: str) -> str:
        # TeX cannot break a line inside a subscript, so a long list of names becomes several subscripts.
        pieces = re.split("(?<=,) ", text) if len(text) > _MAX_UNBROKEN else [text]
        return (_PENALISED_BREAK + "{}").join(self.wrap_subscript(self.format_maths(piece)) for piece in pieces)

    def wrap_subscript(self, markup: str) -> str:
        return f"_{{{markup}}}"

    def wrap_superscript(self, markup: str) -> str:
        return f"^{{{markup}}}"

    def format_formula(self, formula: Formula) -> str:
        return f"${super().format_formula(formula) or '{}'}$"

    def format_fraction(self, value: Fraction) -> str:
        return rf"\frac{{{value.numerator}}}{{{value.denominator}}}"

    def format_scientific(self, mantissa: str, exponent: int) -> str:
        return rf"{mantissa}\times10^{{{exponent}}}"


def _share_width(widths: Sequence[ColumnWidth]) -> list[float | None]:
    """Return the width in ems at which each column wraps, or None for a column that keeps to one line."""
    slack = [max(0, _FONT_WIDTH * natural - wrapped) for wrapped, natural in widths]
    spare = max(0, _PAGE_WIDTH - sum(wrapped + CELL_PADDING for wrapped, _ in widths))
    if sum(slack) <= spare:
        return [None] * len(widths)
    # TeX breaks after an operator and not before it, so the longest word needs room for one.
    shares = [max(_OPERATOR_WIDTH, spare * own / sum(slack)) if own > _OPERATOR_WIDTH else 0 for own in slack]
    return [width.wrapped + share if share else None for width, share in zip(widths, shares, strict=True)]


def _format_table(table: Table, formatter: Formatter) -> str:
    is_numeric = mark_numeric_columns(table)
    widths = measure_columns(table, Formatter(formatter.precision))
    limits = _share_width(widths)

    def format_row(cells: Sequence[object], anchor: str) -> str:
        texts = list(map(formatter, cells))
        for column, limit in enumerate(limits):
            if limit:
                ragged = r"\raggedleft" if is_numeric[column] else r"\raggedright"
                texts[column] = rf"\parbox[{anchor}]{{{limit:.1f}em}}{{{ragged}\strut {texts[column]}\strut}}"
        return " & ".join(texts) + r" \\"

    alignment = "".join("r" if is_right else "l" for is_right in is_numeric)
    full_width = rf"\multicolumn{{{len(alignment)}}}{{l}}"
    rows = [format_row(row, "t") for row in table.rows]
    header = [rf"\toprule {format_row(table.columns, 'b')} \midrule"]
    if table.caption:
        header.insert(0, rf"{full_width}{{{formatter(table.caption)}}} \\")
    if table.omitted:
        rows.append(rf"{full_width}{{\emph{{{formatter(describe_omitted(table.omitted))}}}}} \\")
    box = r"\adjustbox{max width=\linewidth, max totalheight=.8\textheight, valign=t}"
    opening, closing = rf"{box}{{\begin{{tabular}}{{{alignment}}}", r"\bottomrule\end{tabular}}\hspace{2em}"
    lines_per_row = max(
        _FONT_WIDTH * width.natural / limit if limit else 1 for width, limit in zip(widths, limits, strict=True)
    )
    n_rows = math.ceil(_MAX_LINES_PER_BOX / math.ceil(lines_per_row))
    chunks = [rows[start : start + n_rows] for start in range(0, len(rows) or 1, n_rows)]
    return "\n".join(line for chunk in chunks for line in (opening, *header, *chunk, closing))


def _format_figure(picture: Picture | None, formatter: Formatter) -> str:
    if picture is None:
        return ""
    if picture.n_nodes > MAX_FIGURE_NODES:
        return rf"\emph{{The picture, of {picture.n_nodes:,} nodes, is not shown.}}"
    box = r"\adjustbox{scale=.8, max width=\linewidth, max totalheight=.45\textheight, center=\linewidth}"
    return rf"\ifdefined\tikzpicture\medskip{box}{{{_to_tikz(picture, formatter)}}}\fi"


def _format_section(section: Section, precision: Precision) -> str:
    formatter, (heading, step, notes, depth, _) = _LatexFormatter(precision), section
    lines = [formatter(step.text) + (r"\par\nopagebreak" if step.formulas else "")] if step.text else []
    lines += [rf"\hangindent=3em\hspace*{{1.5em}}{formatter(formula)}" for formula in step.formulas]
    blocks = [line + r"\par\nopagebreak" for line in lines] if section.keeps_lines_with_next else lines
    if step.tables:
        parts = [part for table in step.tables for part in split_table(table, Formatter(precision), _PAGE_WIDTH)]
        tables = "\n".join(_format_table(part, formatter) for part in parts)
        stretch = 1.5 if r"\frac" in tables else 1.1
        spacing = rf"\renewcommand{{\arraystretch}}{{{stretch}}}\setlength{{\lineskip}}{{1em}}"
        blocks.append(rf"{{{spacing}{tables}\clubpenalty=0\widowpenalty=0\par}}")
    blocks += [_format_figure(step.figure, formatter), *(rf"\emph{{{formatter(note)}}}" for note in notes)]
    if step.steps and not (step.tables or step.figure) and section.keeps_lines_with_next:
        blocks.append(r"\nopagebreak\medskip\csname @nobreaktrue\endcsname")  # or the next heading invites a break
    body = "\n\n".join(filter(None, blocks))
    if step.is_answer and heading and body.count("\n") <= _MAX_LINES_PER_BOX and len(body) <= _MAX_FRAME_LENGTH:
        inside = rf"\raggedright\setlength{{\parskip}}{{.4em}}\textbf{{{formatter(heading)}}}\par {body}"
        frame = r"\setlength{\fboxsep}{.7em}\setlength{\fboxrule}{1pt}\noindent\fbox"
        return rf"\medskip{{{frame}{{\parbox{{\dimexpr\linewidth-2\fboxsep-2\fboxrule}}{{{inside}}}}}\par}}"
    command = _HEADINGS[min(depth, len(_HEADINGS) - 1)]
    return f"{command}{formatter(heading)}}}\n\n{body}" if heading else body


def to_latex(layout: Layout) -> str:
    """Return the solution as the body of a document."""
    formatter = _LatexFormatter()
    sections = [_format_section(*pair) for pair in layout.assign_precisions()]
    sections.insert(layout.picture_position, _format_figure(layout.picture, formatter))
    blocks = [
        "% Needs the packages adjustbox and booktabs. Pictures appear if tikz is loaded.\n"
        r"\begingroup\raggedright\setlength{\parskip}{.5em}\setlength{\lineskip}{.4em}\setlength{\tabcolsep}{.5em}"
        r"\widowpenalty=10000 \clubpenalty=10000 \csname @clubpenalty\endcsname=10000",
        rf"\section*{{{formatter(layout.title)}}}",
    ]
    return "\n\n".join([*blocks, *filter(None, sections), "\\endgroup\n"])


def wrap_document(body: str) -> str:
    """Wrap a body in a whole document for pdflatex, or for xelatex if its characters need it."""
    unsupported = set(_NEEDS_XELATEX.findall(body))
    cjk = {character for character in unsupported if unicodedata.east_asian_width(character) in "WF"}
    preamble = [f"% !TeX program = {'xelatex' if unsupported else 'pdflatex'}", r"\documentclass{article}"]
    if not unsupported:
        preamble.append(_PDFLATEX_FONTS)
    if unsupported - cjk:
        preamble.append(_XELATEX_FONTS)
    if cjk:
        preamble.append(_CJK_FONTS)
    preamble += [r"\usepackage[margin=2.2cm]{geometry}", r"\usepackage{adjustbox,amsmath,booktabs,tikz}"]
    return "\n".join([*preamble, r"\begin{document}", body + r"\end{document}", ""])


def _to_tikz(picture: Picture, formatter: Formatter) -> str:
    graph = picture.laid_out()
    scale = min(1, _MAX_PICTURE_SIDE / max(map(float, graph["bb"].split(","))))
    lines = [rf"\begin{{tikzpicture}}[x={scale:.4f}pt, y={scale:.4f}pt]"]
    for element in (*graph.get("objects", ()), *graph.get("edges", ())):
        for attribute in _DRAWING_ATTRIBUTES:
            lines += _translate_operations(element.get(attribute, ()), formatter, scale)
    lines += _translate_operations(graph.get("_ldraw_", ()), formatter, scale)
    return "\n".join([*lines, r"\end{tikzpicture}"])


def _translate_operations(operations: Sequence[Operation], formatter: Formatter, scale: float) -> Iterator[str]:
    """Translate xdot operations to TikZ commands. An upper-case shape is filled, and a lower-case one is not."""
    pen, fill, width, dashes, size, series = "black", "white", 1.0, "solid", 12.0, r"\mdseries"
    for operation in operations:
        match operation["op"]:
            case "c":
                pen = _format_colour(operation["color"])
            case "C":
                fill = _format_colour(operation["color"])
            case "S" if operation["style"].startswith("setlinewidth"):
                width = float(operation["style"].removeprefix("setlinewidth(").removesuffix(")"))
            case "S" if operation["style"] in ("solid", "dashed", "dotted"):
                dashes = operation["style"]
            case "F":
                size = operation["size"] * scale
            case "t":
                series = r"\bfseries" if operation["fontchar"] & _BOLD_FLAG else r"\mdseries"
            case "T":
                # TeX's font is not the one that Graphviz measured, so anchor each text at its centre.
                x, y = operation["pt"]
                centre = _format_point([x + _OFFSET_TO_CENTRE[operation["align"]] * operation["width"], y])
                font = rf"\fontsize{{{size:g}}}{{{size:g}}}\sffamily{series}"
                text = formatter(operation["text"])
                yield rf"\node[anchor=base, text={pen}, font={font}] at {centre} {{{text}}};"
            case "E" | "e" | "P" | "p" | "B" | "b" | "L":
                interior = fill if operation["op"] in "EPB" else "none"
                path = _format_path(operation)
                yield rf"\path[draw={pen}, fill={interior}, line width={width * scale:g}pt, {dashes}] {path};"


def _format_path(operation: Operation) -> str:
    """Return the TikZ path of an ellipse (E), a Bézier spline (B), a polygon (P) or a polyline (L)."""
    kind = operation["op"].upper()
    if kind == "E":
        *centre, x_radius, y_radius = operation["rect"]
        return f"{_format_point(centre)} ellipse [x radius={x_radius:g}, y radius={y_radius:g}]"
    start, *points = map(_format_point, operation["points"])
    if kind == "B":
        curves = zip(points[::3], points[1::3], points[2::3], strict=True)
        return start + "".join(f" .. controls {first} and {second} .. {end}" for first, second, end in curves)
    line = " -- ".join([start, *points])
    return f"{line} -- cycle" if kind == "P" else line


def _format_point(point: Sequence[float]) -> str:
    return f"({point[0]:.1f},{point[1]:.1f})"


def _format_colour(code: str) -> str:
    red, green, blue, *opacity = bytes.fromhex(code.removeprefix("#"))
    return "none" if opacity == [0] else f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"
