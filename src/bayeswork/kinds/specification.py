"""The keys that describe a model in a claims file or a text."""

from typing import Any, NamedTuple

import msgspec

from bayeswork.core.errors import ModelError
from bayeswork.core.files import check_keys, checked
from bayeswork.core.labels import Name
from bayeswork.smoothing import BDeu, MEstimate, Smoothing


class ModelKeys(msgspec.Struct):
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


class _KindKeys(NamedTuple):
    kind: str
    needed: set[str]
    optional: list[str]


_ON_NETWORKS = ["order", "utility", "working"]
_FOR_EM = ["data", "weights", "steps"]
# The first that fits is the one.
_KINDS = [
    _KindKeys("network", {"network"}, [*_ON_NETWORKS, *_FOR_EM]),
    _KindKeys("network", {"joint"}, ["nodes", *_ON_NETWORKS, *_FOR_EM]),
    _KindKeys("network", {"nodes"}, [*_ON_NETWORKS, *_FOR_EM]),
    _KindKeys("learnt network", {"data", "edges"}, ["smoothing", "categorical", "weights", *_ON_NETWORKS]),
    _KindKeys("graph", {"edges"}, ["order"]),
    _KindKeys("classifier", {"data", "target"}, ["smoothing", "smooth_prior", "ddof", "categorical", "gaussians"]),
    _KindKeys("authorship", {"data", "authors"}, ["candidates", "words", "smoothing"]),
    _KindKeys("text classifier", {"documents"}, ["kind", "smoothing"]),
]


def _kind_keys(keys: dict[str, Any]) -> _KindKeys | None:
    return next((kind for kind in _KINDS if keys.keys() >= kind.needed), None)


def kind_of(keys: dict[str, Any]) -> str | None:
    found = _kind_keys(keys)
    return found.kind if found else None


def check_kind(keys: dict[str, Any]) -> None:
    """Refuse keys that make no kind of model, or that this kind would ignore."""
    found = _kind_keys(keys)
    if found is None:
        raise ModelError(
            "A model needs a network, nodes, joint, edges, documents, or data with edges, target or authors"
        )
    known = [*sorted(found.needed), *found.optional]
    check_keys(keys, [*known, "names"] if "data" in keys else known, f"a model of the kind {found.kind}")
    if "data" not in keys and keys.keys() & {"steps", "weights"}:
        raise ModelError('steps and weights need data, as in data = "cases.csv"')


def pairs(rows: list[Any], rule: str) -> list[tuple[str, str]]:
    if not all(isinstance(row, list) and [type(cell) for cell in row] == [str, str] for row in rows):
        raise ModelError(rule)
    return list(map(tuple, rows))


class _MEstimateKeys(msgspec.Struct):
    m: float
    p: dict[Any, Any] | None = None


class _BDeuKeys(msgspec.Struct):
    bdeu: float


def read_smoothing(smoothing: float | dict[str, Any]) -> Smoothing:
    if not isinstance(smoothing, dict):
        return smoothing
    if "bdeu" in smoothing:
        return BDeu(checked(smoothing, _BDeuKeys, "smoothing").bdeu)
    keys = checked(smoothing, _MEstimateKeys, "smoothing")
    return MEstimate(keys.m, keys.p)


class ClusterKeys(msgspec.Struct, forbid_unknown_fields=True):
    variables: list[Name]
    tables: list[Name] = []


class Derivation(msgspec.Struct):
    """The `working` key. All of the text's derivation must be spelt out, so that pgmpy can follow it unaided."""

    target: Name | list[Name] = ""
    given: dict[str, Any] = {}
    order: list[Name] = []
    clusters: list[ClusterKeys] = []
    messages: list[list[int]] = []


def read_derivation(keys: dict[str, Any]) -> Derivation:
    derivation = checked(keys, Derivation, "working")
    if keys.keys() - {"given"} not in ({"target", "order"}, {"target", "clusters", "messages"}):
        raise ModelError("The model needs a working with a target and either an order, or clusters and messages")
    if not all(len(pair) == 2 and min(pair) > 0 for pair in derivation.messages):
        raise ModelError("messages must list pairs of cluster numbers from 1, as in [[1, 2], [2, 1]]")
    return derivation
