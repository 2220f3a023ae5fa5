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
        return f"{round(100 * probability, self.decimals):.12g}%"

    def half(self, end: float, is_raised: bool, side: str) -> str:
        """The cell on the "left" or "right" of the answer, with a bar out to this end and its number beyond."""
        width = round(_WIDTH * abs(end - self.answer) / self.span)
        colour = ORANGE.strong if is_raised else BLUE.strong
        cells = [f'<td cellpadding="4">{self.percent(end)}</td>']
        if width:
            cells.append(f'<td fixedsize="true" width="{width}" height="{_HEIGHT}" bgcolor="{colour}"></td>')
        if side == "right":
            cells.reverse()
        # A table with no width of its own would be stretched to fill its cell.
        frame = f'fixedsize="true" width="{width + self.room}" height="{_HEIGHT + 8}"'
        toward = "left" if side == "right" else "right"
        cells = [cell.replace("<td cellpadding", f'<td align="{toward}" cellpadding') for cell in cells]
        table = f'<table {frame} align="{toward}" border="0" cellspacing="0" cellpadding="0">'
        return f'<td cellpadding="0">{table}<tr>{"".join(cells)}</tr></table></td>'

    @property
    def room(self) -> int:
        """Points for the longest number."""
        return 44 + 7 * self.decimals


def draw_tornado(lines: pd.DataFrame, bars: int, question: str, answer: float, spread: str) -> Picture:
    """The first lines of a tornado report, as bars about the `answer` that the tables give as they stand."""
    moving = lines[lines["swing"] > 0]
    shown = moving.head(bars)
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
            f'<td align="right"><font color="{LINE}">{least:.4g} to {most:.4g}  </font></td>',
            scale.half(line.low, line.low_at == most, "left"),
            f'<td width="1" cellpadding="0" bgcolor="{INK}"></td>',
            scale.half(line.high, line.high_at == most, "right"),
        ]
        rows.append(f"<tr>{''.join(cells)}</tr>")
    table = f'<table border="0" cellspacing="0" cellpadding="4">{"".join(rows)}</table>'
    key = [f"Each number moves {spread} on its own: {coloured(BLUE, '<b>down</b>')} or {coloured(ORANGE, '<b>up</b>')}"]
    if len(moving) > len(shown):
        key.append(f"The {len(shown)} widest of {len(moving):,} bars")
    title = f"{question} = {scale.percent(answer)}"
    return picture_of([f"shape=plain fontsize=11 label=<{table}>"], [], key=key, title=title)
