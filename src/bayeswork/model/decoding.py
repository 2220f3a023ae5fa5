"""From codes back to cells: filled-in blanks, and the numbers that states stand for."""

import numpy as np
import pandas as pd

from bayeswork.model.cells import Column
from bayeswork.model.errors import ModelError
from bayeswork.model.labels import Labels, listed
from bayeswork.model.nodes import Decision, Node
from bayeswork.model.numbers import read_decimal


def state_numbers(node: Node | Decision) -> np.ndarray:
    """The number that each state stands for: itself, or what is typical of its bin."""
    if node.typical is not None:
        return np.array(node.typical, dtype=float)
    if node.cuts is not None:
        raise ModelError(
            f"The bins of {node.name} have no typical numbers: give them as typical=[...] in its Node, "
            "or learn the network again"
        )
    if all(isinstance(state, int) for state in node.states):
        return np.array(node.states)
    numbers = [read_decimal(str(state)) for state in node.states]
    if None in numbers:
        raise ModelError(f"The states of {node.name} ({listed(node.states)}) are not numbers")
    return np.array(numbers, dtype=float)


def filled(cells: pd.Series, blank: np.ndarray, node: Node | Decision, codes: np.ndarray) -> pd.Series:
    """The column with the state of each row's code in its blanks.

    The type that comes out follows from the column's type and the node, as Dask needs, and not from the cells.
    """
    states = Labels(node.states, "a state")
    is_numeric = pd.api.types.is_any_real_numeric_dtype(cells.dtype)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iub" and not blank.any():  # these hold no gap
        return cells
    fillers = pd.Index(node.states)
    if node.typical is not None and (is_numeric or not Column(cells, cells.name).holds(states)):
        fillers = pd.Index(node.typical, dtype=float)

    if isinstance(cells.dtype, pd.CategoricalDtype):
        own = {states.find(level): level for level in cells.cat.categories}
        fillers = pd.Index([own.get(code, filler) for code, filler in enumerate(fillers)])
        cells = cells.cat.add_categories(fillers.difference(cells.cat.categories, sort=False))
        return cells.mask(blank, fillers.to_numpy(dtype=object)[codes])
    if is_numeric and fillers.dtype.kind in "if":
        if cells.dtype.kind != "f":
            cells = cells.astype(float if fillers.dtype.kind == "f" else "Int64")
        return cells.mask(blank, pd.array(fillers[codes].to_numpy(), cells.dtype))
    if isinstance(cells.dtype, pd.StringDtype) and (node.cuts is not None or fillers.inferred_type == "string"):
        return cells.mask(blank, fillers.astype(str)[codes].to_numpy())
    if node.cuts is None:
        return pd.Series(fillers[codes], cells.index)
    return cells.astype(object).mask(blank, fillers.to_numpy(dtype=object)[codes]).infer_objects()
