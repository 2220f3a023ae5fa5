"""Finding and reading claims files."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayeswork.claims import is_claims_file
from bayeswork.io.toml import check_format, check_keys, read_toml
from bayeswork.model.errors import BayesworkError, FormatError

FORMAT = 1
DEFAULT_MODEL = "default"

_NUMBER = (int, float)
_MODEL_KEYS: dict[str, Any] = {
    **dict.fromkeys(["network", "data", "target", "authors"], str),
    **dict.fromkeys(["order", "edges", "categorical", "candidates"], list),
    **dict.fromkeys(["utility", "working", "gaussians"], dict),
    "smoothing": (*_NUMBER, dict),
    "smooth_prior": bool,
    "ddof": int,
    "words": (str, list),
}
_FILE_KEYS = {"format": int, "title": str, "source": str, "provenance": str, "models": dict, "claims": list}
_CLAIM_KEYS = {
    **dict.fromkeys(["id", "ask", "note", "model", "cause", "source"], str),
    "printed": (str, int, bool),
    "correct": (str, bool, *_NUMBER),
    "stand_in": bool,
}
_TYPE_NAMES = {str: "text in quotes", bool: "true or false", list: "a list", dict: "a table", int: "a number"}


@dataclass(frozen=True)
class Claim:
    """One statement of a text. `fault` says why it cannot be checked, if it is badly written."""

    id: str
    ask: str = ""
    printed: str | None = None
    correct: str | None = None
    note: str = ""
    model: str = DEFAULT_MODEL
    cause: str | None = None
    stand_in: bool = False
    source: str = ""
    fault: str | None = None


@dataclass(frozen=True)
class ClaimsFile:
    """A claims file's content. `models` holds each model's keys by its name."""

    path: Path
    name: str
    title: str
    source: str
    provenance: str
    models: dict[str, dict[str, Any]]
    claims: list[Claim]


def find_claims_files(paths: Iterable[Path]) -> list[Path]:
    """The given files and those in or below the given folders, each once. Hidden folders are skipped."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = [] if path.is_dir() else [path]
        for folder, below, names in os.walk(path):
            # An environment holds other people's claims, the lecture examples among them.
            below[:] = [name for name in below if name[0] != "." and not Path(folder, name, "pyvenv.cfg").exists()]
            files += filter(is_claims_file, (Path(folder, name) for name in names))
        if not files:
            raise BayesworkError(f"There is no claims.toml or *.claims.toml in {path}")
        for file in sorted(files):
            found.setdefault(file.resolve(), file)
    return list(found.values())


def read_claims(path: Path) -> ClaimsFile:
    """The file's content. A badly written claim gets a `fault`; anything else that is wrong is a FormatError."""
    document = read_toml(path)
    check_format(document, FORMAT, path)
    check_table(document, _FILE_KEYS | _MODEL_KEYS, "a claims file", path)
    models = dict(document.get("models", {}))
    for name, keys in models.items():
        check_table(keys, _MODEL_KEYS, f"the model {name}", path)
    if default := {key: value for key, value in document.items() if key in _MODEL_KEYS}:
        if DEFAULT_MODEL in models:
            raise FormatError(f"[models.{DEFAULT_MODEL}] would hide the model at the top of the file", path)
        models = {DEFAULT_MODEL: default, **models}
    folder = Path(os.path.abspath(path)).parent.name  # noqa: PTH100 (resolve would follow links)
    title, source = document.get("title", folder), document.get("source", folder)
    entries = [entry if isinstance(entry, dict) else {} for entry in document.get("claims", [])]
    ids = [str(entry.get("id", f"#{number}")) for number, entry in enumerate(entries, 1)]
    uses = Counter(ids)
    claims = [_claim(id, {"source": source} | entry, uses[id]) for id, entry in zip(ids, entries, strict=True)]
    return ClaimsFile(path, folder, title, source, document.get("provenance", ""), models, claims)


def check_table(table: Any, types: dict[str, Any], place: str, path: Path | None = None) -> None:
    """Refuse a table with a key that `types` lacks, or with a value of another type."""
    if not isinstance(table, dict):
        raise FormatError(f"{place} must be a table of keys, not {table!r}", path)
    check_keys(table, types, place, path)
    for key, value in table.items():
        allowed = types[key] if isinstance(types[key], tuple) else (types[key],)
        if type(value) not in allowed:
            raise FormatError(f"{key} in {place} must be {_TYPE_NAMES[allowed[0]]}, not {value!r}", path)


def _claim(id: str, entry: dict[str, Any], uses: int) -> Claim:
    try:
        _check_claim(entry, uses)
    except FormatError as error:
        return Claim(id, source=str(entry["source"]), fault=error.message)
    values = {key: entry[key] for key in ("printed", "correct") if key in entry}
    texts: dict[str, Any] = {
        key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in values.items()
    }
    return Claim(**(entry | texts))


def _check_claim(entry: dict[str, Any], uses: int) -> None:
    if isinstance(entry.get("printed"), float):
        raise FormatError("put printed in quotes, exactly as typeset: without them 0.80 is read as 0.8")
    check_table(entry, _CLAIM_KEYS, "a claim")
    for key in ("id", "ask"):
        if not entry.get(key, "").strip():
            raise FormatError(f"a claim needs an {key}")
    if uses > 1:
        raise FormatError(f"{uses} claims have this id")
    if "printed" not in entry and "correct" not in entry:
        raise FormatError("a claim needs printed or, where the text gives no answer, correct")
    if entry.get("cause", "rounding") != "rounding":
        raise FormatError(f'the only cause is "rounding", not {entry["cause"]!r}')
    if "cause" in entry and not ("printed" in entry and "correct" in entry):
        raise FormatError("a cause needs both printed and correct")
