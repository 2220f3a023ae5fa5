"""Building the models that a claims file describes."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

import bayeswork as bw
from bayeswork.claims.claims_file import DEFAULT_MODEL, ClaimsFile, check_table
from bayeswork.io.toml import check_keys
from bayeswork.model.errors import ModelError
from bayeswork.model.labels import Labels, Names
from bayeswork.model.smoothing import MEstimate, PseudoCounts

# The keys that make each kind of model, and the others that it takes. The first kind that fits is the one.
_KINDS = {
    "network": (["network"], ["order", "utility", "working"]),
    "learnt network": (["data", "edges"], ["smoothing", "categorical", "order", "utility", "working"]),
    "graph": (["edges"], ["order"]),
    "classifier": (["data", "target"], ["smoothing", "smooth_prior", "ddof", "categorical", "gaussians"]),
    "authorship": (["data", "authors"], ["candidates", "words", "smoothing"]),
}


class Subject:
    """One model of a claims file, built when it is first needed. `keys` are as the file has them."""

    def __init__(self, keys: dict[str, Any], folder: Path):
        self.keys, self.folder = keys, folder
        self.kind = next((kind for kind, (needed, _) in _KINDS.items() if keys.keys() >= set(needed)), None)
        self.is_network = self.kind in ("network", "learnt network", "graph")

    @cached_property
    def data(self) -> pd.DataFrame:
        from bayeswork.io.tables.reader import read_table

        return read_table(self.folder / self.keys["data"])

    @cached_property
    def _columns(self) -> Labels:
        return Names(self.data.columns, f"a column of {self.keys['data']}")

    def column(self, name: object) -> Any:
        return self._columns.match(name)

    def options(self, *names: str) -> dict[str, Any]:
        """Those of the named keys that the file gives, as keyword arguments."""
        options = {name: self.keys[name] for name in names if name in self.keys}
        if isinstance(smoothing := options.get("smoothing"), dict):
            check_table(smoothing, {"m": (int, float), "p": dict}, "smoothing")
            options["smoothing"] = MEstimate(smoothing.get("m", "missing"), smoothing.get("p"))
        return options

    @property
    def pseudo_counts(self) -> PseudoCounts:
        return PseudoCounts(self.options("smoothing").get("smoothing", 1), self.data.columns)

    @cached_property
    def built(self) -> Any:
        """A Network, a fitted NaiveBayes or a fitted Authorship."""
        if self.kind is None:
            raise ModelError("A model needs a network, edges, data with edges, data with target, or data with authors")
        check_keys(self.keys, [key for keys in _KINDS[self.kind] for key in keys], f"a model of the kind {self.kind}")
        if self.is_network:
            return self.original.reorder(self.keys["order"]) if "order" in self.keys else self.original
        if self.kind == "classifier":
            target = self.column(self.keys["target"])
            classifier = bw.NaiveBayes(**self.options("smoothing", "smooth_prior", "ddof", "categorical"))
            return classifier.fit(self.data.drop(columns=target), self.data[target])
        known = self.texts_by(self.keys.get("candidates", []))
        return bw.Authorship(**self.options("words", "smoothing")).fit(known, known[self.column(self.keys["authors"])])

    @cached_property
    def original(self) -> "bw.Network":
        """The network before it is rebuilt in any `order`."""
        if self.kind == "network":
            return bw.load(self.folder / self.keys["network"])
        edges = self.keys["edges"]
        if not all(isinstance(edge, list) and [type(end) for end in edge] == [str, str] for edge in edges):
            raise ModelError('edges must list pairs of names, as in [["Rain", "Traffic"]]')
        if self.kind == "learnt network":
            return bw.learn(self.data, list(map(tuple, edges)), **self.options("smoothing", "categorical"))
        parents: dict[str, list[str]] = {name: [] for edge in edges for name in edge}
        for parent, child in edges:
            parents[child].append(parent)
        return bw.Network(bw.Node(name, parents=own) for name, own in parents.items())

    @property
    def picture(self) -> "bw.Network | None":
        """The network to draw. For naive Bayes it is the class, with an edge to each feature."""
        if self.kind != "classifier":
            return self.built if self.is_network else None
        target = self.column(self.keys["target"])
        return bw.Network(bw.Node(name, parents=[] if name == target else [target]) for name in self.data.columns)

    def texts_by(self, labels: list[Any]) -> pd.DataFrame:
        """The rows whose `authors` cell is one of the labels."""
        if not labels:
            raise ModelError('List the possible authors, as in candidates = ["Hamilton", "Madison"]')
        authors = self.data[self.column(self.keys["authors"])]
        known = Labels(authors.dropna().unique(), f"in the column {authors.name}")
        return self.data[authors.isin([known.match(label) for label in labels])]


class Subjects:
    """The models of a claims file, by name."""

    def __init__(self, file: ClaimsFile):
        self.all = [Subject(keys, file.path.parent) for keys in file.models.values()]
        self._names = Labels(file.models, "a model in this file")

    def __getitem__(self, name: str) -> Subject:
        if name == DEFAULT_MODEL and name not in self._names.labels:
            raise ModelError('There is no model at the top of the file, such as network = "network.toml"')
        return self.all[self._names.position(name)]
