"""What an answer rests on."""

from typing import TYPE_CHECKING

import pandas as pd

from bayeswork.inference import analysis
from bayeswork.model.evidence import Given, read_event
from bayeswork.networks.core import NetworkCore, Variables

if TYPE_CHECKING:
    pass


class Reasons(NetworkCore):
    """One group of the methods of `Network`."""

    def next_test(self, target: Variables, given: Given = None) -> pd.Series:
        """The bits of information about the target that observing each other variable would give, best first."""
        return analysis.next_test(self._engine, self._model.targets(target), self._evidence(given))

    def influence(self, target: Variables, given: Given) -> pd.DataFrame:
        """The target's distribution without each finding, the finding that matters most first."""
        return analysis.influence(self._engine, self._model.targets(target), self._evidence(given))

    def sensitivity(self, event: Given, given: Given = None) -> pd.DataFrame:
        """The derivative of the event's probability by every table entry, the steepest first."""
        return analysis.sensitivity(self._engine, read_event(self._model, event), self._evidence(given))
