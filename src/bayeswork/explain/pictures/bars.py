"""The tornado picture: a bar for each number, from the lowest answer that it gives to the highest."""

import math
from typing import NamedTuple

import pandas as pd

from bayeswork.explain.pictures.dot import BLUE, INK, LINE, ORANGE, coloured, label, picture_of
from bayeswork.explain.pictures.picture import Picture

_WIDTH = 320  # points, from the lowest answer to the highest
_HEIGHT = 16
_LINE_LENGTH = 44


class _Scale(NamedTuple):
    """Where bars start, how long they are, and how their ends are written."""

    answer: float
    span: float
    decimals: int

    def percent(self, probability: float) -> str:
        return f"{probability:.{self.decimals}%}"

    def half(self, end: float, is_raised: bool, toward: str) -> str:
        """A cell with a bar out to this end, and its number beyond. The answer is `toward` its "left" or "right"."""
        width = round(_WIDTH * abs(end - self.answer) / self.span)
        room = 44 + 7 * self.decimals
        cells = [f'<td align="{toward}" cellpadding="4" width="{room}">{self.percent(end)}</td>']
        if width:
            colour = ORANGE.strong if is_raised else BLUE.strong
            cells.append(f'<td fixedsize="true" width="{width}" height="{_HEIGHT}" bgcolor="{colour}"></td>')
        if toward == "left":
            cells.reverse()
        # A table with no size of its own would be stretched to fill its cell.
        size = f'fixedsize="true" width="{width + room}" height="{_HEIGHT + 8}"'
        table = f'<table {size} align="{toward}" border="0" cellspacing="0" cellpadding="0">'
        return f'<td cellpadding="0">{table}<tr>{"".join(cells)}</tr></table></td>'


def draw_tornado(lines: pd.DataFrame, bars: int, question: str, answer: float, spread: str) -> Picture:
    """The first lines of a tornado report, as bars about the `answer` that the tables give as they stand."""
    moving = lines[lines["swing"] > 0]
    shown = moving[moving["swing"] > moving["swing"].max() / _WIDTH].head(bars)
    if shown.empty:
        return picture_of(['shape=plain label="No number in the tables makes a difference"'], [], title=question)
    span = shown["high"].max() - shown["low"].min()
    scale = _Scale(answer, span, decimals=max(1, -math.floor(math.log10(span))))
    rows = []
    for line in shown.itertuples():
        name = f"<b>{label(f'{line.variable}={line.state}', _LINE_LENGTH)}</b>"
        if line.given:
            name += f"<br/>{label(line.given, _LINE_LENGTH)}"
        least, most = sorted([line.low_at, line.high_at])
        cells = [
            f'<td align="left" balign="left">{name}</td>',
            f'<td align="right"><font color="{LINE}">{_short(least)} to {_short(most)}  </font></td>',
            scale.half(line.low, line.low_at == most, toward="right"),
            f'<td width="1" cellpadding="0" bgcolor="{INK}"></td>',
            scale.half(line.high, line.high_at == most, toward="left"),
        ]
        rows.append(f"<tr>{''.join(cells)}</tr>")
    table = f'<table border="0" cellspacing="0" cellpadding="4">{"".join(rows)}</table>'
    key = [f"Each number moves {spread} on its own: {coloured(BLUE, '<b>down</b>')} or {coloured(ORANGE, '<b>up</b>')}"]
    if len(moving) > len(shown):
        key.append(f"The {len(shown)} widest of {len(moving):,} that matter")
    title = f"{question} = {scale.percent(answer)}"
    return picture_of([f"shape=plain fontsize=11 label=<{table}>"], [], key=key, title=title)


def _short(probability: float) -> str:
    """Three digits, of the number or of what it lacks of 1."""
    if 0.999 < probability < 1:
        return f"1 − {1 - probability:.3g}"
    return f"{probability:.3g}"
