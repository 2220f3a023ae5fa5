"""The specification of a model: its TOML keys in a network file, a claims file or a text, and the data they name."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from bayeswork.core.errors import ModelError
from bayeswork.core.files import check_keys, validate_toml_table
from bayeswork.core.labels import Labels, Name, Names
from bayeswork.smoothing import BDeu, MEstimate, Smoothing
from bayeswork.tables.columns import validate_weights
from bayeswork.tables.reader import Sheet, read_sheet


class ModelKeys(msgspec.Struct):
    """The type and default of each key of a model in a claims file. docs/questions.md describes them."""

    network: str | dict[str, Any] = ""
    nodes: dict[str, Any] = {}
    joint: dict[str, Any] = {}
    data: str = ""
    names: list[str] | None = None
    weights: str | None = None
    steps: int = 0
    edges: list[Any] = []
    order: list[Name] | None = None
    utility: dict[str, Any] = {}
    working: dict[str, Any] = {}
    target: str = ""
    smoothing: float | dict[str, Any] = 1
    smooth_prior: bool = False
    ddof: int = 0
    categorical: list[str] = []
    gaussians: dict[Any, Any] = {}
    authors: str = ""
    candidates: list[str | int | bool] = []
    words: str | list[str] = ""
    documents: list[Any] = []
    kind: str = "multinomial"


MODEL_KEYS = ModelKeys.__struct_fields__


class _MEstimateKeys(msgspec.Struct):
    m: float
    p: dict[Any, Any] | None = None


class _BDeuKeys(msgspec.Struct):
    bdeu: float


class _Schema(NamedTuple):
    """The keys of one way to specify a model."""

    name: str
    required: set[str]
    optional: list[str]


_NETWORK_KEYS = ["order", "utility", "working"]
_EM_KEYS = ["data", "weights", "steps"]
# A specification follows the first schema whose required keys it has.
_SCHEMAS = [
    _Schema("network", {"network"}, [*_NETWORK_KEYS, *_EM_KEYS]),
    _Schema("network", {"joint"}, ["nodes", *_NETWORK_KEYS, *_EM_KEYS]),
    _Schema("network", {"nodes"}, [*_NETWORK_KEYS, *_EM_KEYS]),
    _Schema("learnt network", {"data", "edges"}, ["smoothing", "categorical", "weights", *_NETWORK_KEYS]),
    _Schema("graph", {"edges"}, ["order"]),
    _Schema("classifier", {"data", "target"}, ["smoothing", "smooth_prior", "ddof", "categorical", "gaussians"]),
    _Schema("authorship", {"data", "authors"}, ["candidates", "words", "smoothing"]),
    _Schema("text classifier", {"documents"}, ["kind", "smoothing"]),
]


class Specification:
    """The TOML `keys` of one model, whose paths are relative to `folder`. Files are read when first needed."""

    def __init__(self, keys: dict[str, Any], folder: Path):
        self.keys, self.folder = keys, folder
        self._schema = next((schema for schema in _SCHEMAS if keys.keys() >= schema.required), None)
        self.schema = self._schema.name if self._schema else None

    def check_schema(self) -> None:
        """Refuse keys that specify no model, or that the model would ignore."""
        schema, keys = self._schema, self.keys
        if schema is None:
            raise ModelError(
                "A model needs a network, nodes, joint, edges, documents, or data with edges, target or authors"
            )
        known = [*sorted(schema.required), *schema.optional]
        check_keys(keys, [*known, "names"] if "data" in keys else known, f"a model of the kind {schema.name}")
        if "data" not in keys and keys.keys() & {"steps", "weights"}:
            raise ModelError('steps and weights need data, as in data = "cases.csv"')

    @cached_property
    def settings(self) -> ModelKeys:
        """The keys with their types checked and their defaults filled in."""
        return validate_toml_table(self.keys, ModelKeys, "a model")

    def select_options(self, *names: str) -> dict[str, Any]:
        """Return those of the named keys that are given, as keyword arguments for `learn` or a classifier."""
        options = {name: self.keys[name] for name in names if name in self.keys}
        if "smoothing" in names:  # always given, since a claim's default is the lectures' and not that of `learn`
            options["smoothing"] = _read_smoothing(options.get("smoothing", self.settings.smoothing))
        if "weights" in options:
            options["weights"] = self.weights
        return options

    @cached_property
    def data(self) -> pd.DataFrame:
        """The data set that the key `data` names."""
        if "data" not in self.keys:
            raise ModelError('The model needs data, as in data = "cases.csv"')
        sheet = read_sheet(self.folder / self.settings.data, names=self.settings.names, literally=True)
        return self._infer_types(sheet).reset_index(drop=True)

    def _infer_types(self, sheet: Sheet) -> pd.DataFrame:
        """Convert the cells. A subclass that knows the network overrides this, to read them as its states."""
        return sheet.to_dataset(self.settings.categorical)

    @cached_property
    def columns(self) -> Labels:
        return Names(self.data.columns, f"a column of {self.settings.data}")

    def get_column(self, name: Name) -> pd.Series:
        return self.data[self.columns.match(name)]

    @cached_property
    def target(self) -> Name:
        """The name of a classifier's class column, as the data set spells it."""
        return self.columns.match(self.settings.target)

    @cached_property
    def weights(self) -> np.ndarray:
        """The number of cases that each row stands for."""
        name = self.settings.weights
        column = None if name is None else self.get_column(name)
        weights = validate_weights(self.data, column, f"The column {name} of {self.settings.data}")
        return np.ones(len(self.data)) if weights is None else weights

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The data set without its column of weights."""
        name = self.settings.weights
        return self.data if name is None else self.data.drop(columns=self.columns.match(name))

    @cached_property
    def documents(self) -> list[tuple[str, str]]:
        """The class and the text of each training document."""
        rule = 'documents must list a class and a text, as in [["neg", "just boring"]]'
        return _read_pairs(self.settings.documents, rule)

    @cached_property
    def edges(self) -> list[tuple[str, str]]:
        return _read_pairs(self.settings.edges, 'edges must list pairs of names, as in [["Rain", "Traffic"]]')


def _read_pairs(rows: list[Any], rule: str) -> list[tuple[str, str]]:
    if not all(isinstance(row, list) and [type(cell) for cell in row] == [str, str] for row in rows):
        raise ModelError(rule)
    return list(map(tuple, rows))


def _read_smoothing(smoothing: float | dict[str, Any]) -> Smoothing:
    if not isinstance(smoothing, dict):
        return smoothing
    if "bdeu" in smoothing:
        return BDeu(validate_toml_table(smoothing, _BDeuKeys, "smoothing").bdeu)
    keys = validate_toml_table(smoothing, _MEstimateKeys, "smoothing")
    return MEstimate(keys.m, keys.p)
