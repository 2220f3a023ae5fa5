"""A network as other tools' formats need it: names as text, and every table in floats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayeswork.model.errors import FormatError
from bayeswork.model.model import Model

CONTROL = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff"
# Readers disagree about escapes, so text that would need one is not written between quotes.
QUOTABLE = re.compile(rf'(?:[^"\\{CONTROL}]|\\(?!\\|$))+')


class Export(NamedTuple):
    name: str
    states: list[str]
    parents: list[int]
    cuts: str | None
    table: np.ndarray

    def rows(self, separator: str = " ") -> Iterator[str]:
        """Each row's probabilities, in as many digits as read back the same."""
        return (separator.join(map(repr, row.tolist())) for row in self.table.reshape(-1, len(self.states)))


def exports(model: Model, form: str, names: re.Pattern[str], states: re.Pattern[str]) -> list[Export]:
    """Each variable, or an error if it does not fit the format, whose `names` and `states` match the patterns."""

    def refusal(what: str) -> FormatError:
        return FormatError(f"{form} cannot hold {what}; save the network as TOML (.toml), which can")

    found = []
    for variable, node in enumerate(model.nodes):
        name, texts = str(node.name), [str(state) for state in node.states]
        if not names.fullmatch(name):
            raise refusal(f"the variable name {name!r}")
        if unfit := [text for text in texts if not states.fullmatch(text)]:
            raise refusal(f"the state {unfit[0]!r} of {name}")
        if len(set(texts)) < len(texts):
            raise refusal(f"states of {name} that differ only in type, as 1 and '1' do")
        if node.table is None:
            raise refusal(f"{name}, which has no table")
        cuts = None if node.cuts is None else " ".join(map(repr, node.cuts))
        found.append(Export(name, texts, list(model.parents[variable]), cuts, _table(model.entries[variable])))
    return found


def _table(entries: np.ndarray) -> np.ndarray:
    """Other tools do not all rescale rows. Those that sum to 1 stay as typed, so that 0.1 is written 0.1."""
    table = entries.astype(float)
    sums = table.sum(axis=-1, keepdims=True)
    return np.divide(table, sums, out=table, where=np.abs(sums - 1) > 1e-15)
