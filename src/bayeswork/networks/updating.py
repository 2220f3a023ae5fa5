"""A network's tables after more cases."""

import math
from collections.abc import Hashable, Iterable
from numbers import Real
from typing import TYPE_CHECKING

import pandas as pd

from bayeswork.model.cases import read_cases
from bayeswork.model.cells import Unknown
from bayeswork.model.errors import BayesworkError
from bayeswork.model.partitions import Frame, Partitions, as_table
from bayeswork.networks.core import NetworkCore

if TYPE_CHECKING:
    from bayeswork.networks.static import Network


class Updating(NetworkCore):
    """One group of the methods of `Network`."""

    def update(
        self,
        cases: Frame,
        experience: float = 10,
        *,
        unknown: Unknown = "error",
        ignore: Hashable | Iterable[Hashable] = None,
    ) -> "Network":
        """The network after some cases: each row of a table is blended with the cases that fall in it.

        A row keeps the count behind it, also when saved, so two updates with complete cases equal one. A row that
        no case touches stays as it was, and so does a typed 0 or 1. A `NoisyOr` or `Rules` table that changes
        becomes rows.

        Parameters
        ----------
        cases : DataFrame
            A pandas, Polars, Arrow or Dask table. A blank, or a variable with no column, is shared among its states
            as the new tables expect, by EM. Each case must say which option each decision took.
        experience : float
            How many cases a typed row counts as. A row that already has a count keeps it.
        unknown, ignore
            As for `predict_proba`.

        Returns
        -------
        Network
            A new network; this one does not change.

        Raises
        ------
        ImpossibleEvidenceError
            If a case goes against a typed 0 or 1. Its row and column are named.

        Examples
        --------
        >>> import bayeswork as bw, pandas as pd
        >>> net = bw.Network([bw.Node("Leak", ["yes", "no"], 0.2)])
        >>> cases = pd.DataFrame({"Leak": ["yes"] * 6 + ["no"] * 4})
        >>> net.update(cases, experience=10).table("Leak").round(3).to_dict("records")
        [{'yes': 0.4, 'no': 0.6}]
        """
        from bayeswork.inference.experience import CodedCases, updated_nodes  # it loads SciPy, which is slow

        if isinstance(experience, bool) or not (isinstance(experience, Real) and 0 < experience < math.inf):
            raise BayesworkError(f"experience is a number of cases above 0, such as 10, not {experience!r}")
        model = self._model

        def read(part: pd.DataFrame) -> CodedCases:
            return CodedCases.of(model, read_cases(model, part, (), ignore, unknown), part.index)

        updated = updated_nodes(self._engine, Partitions.of(read, as_table(cases)).kept(), float(experience))
        return self._with_nodes(updated.get(node.name, node) for node in model.all_nodes)
