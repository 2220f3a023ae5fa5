"""The lecture examples."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayeswork.claims.claims_file import DEFAULT_MODEL, read_claims
from bayeswork.claims.report import Comparison
from bayeswork.claims.results import Checker
from bayeswork.model.errors import ModelError
from bayeswork.model.labels import Labels
from bayeswork.networks.loading import load
from bayeswork.networks.static import Network

if TYPE_CHECKING:
    import pandas as pd

_PACKAGE = Path(__file__).parent.parent
_CHECKOUT = _PACKAGE.parent.parent
# A wheel carries the folder inside the package; a checkout keeps it beside src.
DATASETS = _PACKAGE / "datasets" if (_PACKAGE / "datasets").is_dir() else _CHECKOUT / "datasets"


class Example:
    """A lecture example: its `title`, its lecture (`source`), where its model comes from (`provenance`), what the
    lecture prints (`claims`), the names of its `models` and the `folder` of its files.
    """

    def __init__(self, folder: Path):
        file = read_claims(folder / "claims.toml")
        self.name, self.folder, self.claims = file.name, folder, file.claims
        self.title, self.source, self.provenance = file.title, file.source, file.provenance
        self._checker = Checker(file)
        self._subjects = self._checker.subjects
        self.models = [name for name in file.models if self._subjects[name].kind]  # data alone is no model

    def __repr__(self) -> str:
        return f"<Example {self.name}: {self.title}, with {len(self.claims)} claims>"

    @property
    def network(self) -> Network | None:
        """The example's main network, if it has one."""
        return next((subject.built for subject in self._subjects.all if subject.is_network), None)

    @property
    def data(self) -> "pd.DataFrame | None":
        """A copy of the example's table of cases, if it has one."""
        return next((subject.data.copy() for subject in self._subjects.all if "data" in subject.keys), None)

    def model(self, name: str = DEFAULT_MODEL) -> Any:
        """One of `models`: a Network or a fitted classifier."""
        return self._subjects[name].built

    def check(self, *ids: str) -> Comparison:
        """Check the claims with these ids, by default all of them."""
        known = Labels([claim.id for claim in self.claims], f"a claim of {self.name}")
        claims = [self.claims[known.position(claim_id)] for claim_id in ids] or self.claims
        return Comparison(self.provenance, list(map(self._checker.check, claims)))


def examples() -> list[str]:
    """The names of the lecture examples."""
    return sorted(path.parent.name for path in DATASETS.glob("*/claims.toml"))


def example(name: str) -> Example:
    """The lecture example of this name."""
    return Example(DATASETS / Labels(examples(), "an example").match(name))


def open_network(name_or_path: str | PathLike[str]) -> Network:
    """The network in a file or, if there is no such file, that of the example of this name."""
    path = Path(name_or_path)
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return load(path)
    names = Labels(examples(), "a file or an example")
    if (network := example(names.match(str(path))).network) is None:
        raise ModelError(f"The example {path} has no network")
    return network
