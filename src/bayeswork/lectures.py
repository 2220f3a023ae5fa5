"""The lecture examples."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bayeswork.check.checking import DATASETS
from bayeswork.check.claims import DEFAULT_MODEL, read_claims
from bayeswork.check.report import SlideReport
from bayeswork.check.verdicts import check_claim
from bayeswork.core.errors import ModelError
from bayeswork.core.labels import Labels
from bayeswork.kinds.base import BaseNetwork
from bayeswork.network.loading import load
from bayeswork.network.network import Network

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


class Example:
    """A lecture example: its models, its data, and what the lecture prints. `bw.example` gives one by name.

    Parameters
    ----------
    folder : Path
        The folder that holds its claims.toml.

    Attributes
    ----------
    title, source, provenance : str
        What it is, its lecture, and where its model comes from.
    claims : list
        What the lecture prints, each with its `id`, `ask` and `printed`.
    models : list of str
        The names that `model` takes.
    folder : Path
        Where its files are.

    Examples
    --------
    >>> import bayeswork as bw
    >>> bw.example("burglary").models
    ['default', 'reordered']
    """

    def __init__(self, folder: Path):
        self._file = file = read_claims(folder / "claims.toml")
        self.name, self.folder, self.claims = file.name, folder, file.claims
        self.title, self.source, self.provenance = file.title, file.source, file.provenance
        self.models = [name for name, subject in file.models.items() if subject.spec.schema]  # data alone is no model

    def __repr__(self) -> str:
        return f"<Example {self.name}: {self.title}, with {len(self.claims)} claims>"

    @property
    def network(self) -> Network | None:
        """The example's main network, if it has one.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("traffic").network.variables
        ['Rain', 'Traffic', 'Late']
        """
        return next((subject.spec.model for subject in self._file.models.values() if subject.spec.is_network), None)

    @property
    def data(self) -> pd.DataFrame | None:
        """A copy of the example's table of cases, if it has one.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("play-tennis").data.shape
        (14, 5)
        """
        return next(
            (subject.spec.data.copy() for subject in self._file.models.values() if "data" in subject.spec.keys), None
        )

    def model(self, name: str = DEFAULT_MODEL) -> "Network | BaseEstimator":
        """One of the example's models.

        Parameters
        ----------
        name : str, default "default"
            One of `models`.

        Returns
        -------
        Network or fitted classifier

        Raises
        ------
        UnknownNameError
            If the example has no such model.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("burglary").model("reordered").n_parameters
        13
        """
        return self._file.model(name).spec.model

    def check(self, *ids: str, detail: bool = False) -> SlideReport:
        """Check what the lecture prints.

        Parameters
        ----------
        ids : str
            The claims to check; by default, all of them.
        detail : bool, default False
            Also print where the model comes from, every claim, and the remarks on errata and rounding.

        Returns
        -------
        SlideReport
            It prints as a comparison with the slides, and has each claim's values and verdict in `results`.

        Raises
        ------
        UnknownNameError
            If no claim has one of the ids.

        Examples
        --------
        >>> import bayeswork as bw
        >>> bw.example("traffic").check("p-not-l").results
        [<Result traffic/p-not-l: erratum>]
        """
        known = Labels([claim.id for claim in self.claims], f"a claim of {self.name}")
        claims = [self.claims[known.position(claim_id)] for claim_id in ids] or self.claims
        return SlideReport(self.provenance, [check_claim(self._file, claim) for claim in claims], detail)


def examples() -> list[str]:
    """The names of the lecture examples.

    Returns
    -------
    list of str
        The names that `example` takes, in alphabetical order.

    Examples
    --------
    >>> import bayeswork as bw
    >>> "burglary" in bw.examples()
    True
    """
    return sorted(path.parent.name for path in DATASETS.glob("*/claims.toml"))


def example(name: str) -> Example:
    """A lecture example, with its models, its data and what the lecture prints.

    Parameters
    ----------
    name : str
        One of `examples()`.

    Returns
    -------
    Example

    Raises
    ------
    UnknownNameError
        If there is no such example. The message gives the nearest names.

    Examples
    --------
    >>> import bayeswork as bw
    >>> round(bw.example("traffic").network.ask("P(Late=yes)"), 3)
    0.134
    """
    return Example(DATASETS / Labels(examples(), "an example").match(name))


def open_network(name_or_path: str | PathLike[str]) -> BaseNetwork:
    """The network in a file or, if there is no such file, that of the example of this name."""
    path = Path(name_or_path)
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return load(path)
    names = Labels(examples(), "a file or an example")
    if (network := example(names.match(str(path))).network) is None:
        raise ModelError(f"The example {path} has no network")
    return network
