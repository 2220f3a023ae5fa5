"""The report that `Network.tornado` gives."""

from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

from bayeswork.model.errors import check_count

if TYPE_CHECKING:
    from bayeswork.explain.pictures import Picture


class Tornado(pd.DataFrame):
    """A DataFrame that can draw itself. What pandas makes from it is a plain one.

    `attrs` holds the `question`, its `answer` as the tables stand, and the `spread`.
    """

    def draw(self, bars: int = 12) -> "Picture":
        """The widest swings as bars on either side of the answer. It shows itself in a notebook.

        Parameters
        ----------
        bars : int
            The most bars to draw. One that is too narrow to see is left out.
        """
        from bayeswork.explain.pictures.bars import draw_tornado

        check_count(bars, "bars")
        return draw_tornado(self, bars, **self.attrs)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the picture.

        Parameters
        ----------
        path : str or Path
            A name that ends in .svg, .png, .pdf, .html or .dot. `to_csv` writes the numbers.
        """
        self.draw().save(path)
