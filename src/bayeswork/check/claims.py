"""Claims, each a question with the answer that a document prints, and the TOML format that lists them."""

import math
import os
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from bayeswork.check.cross_check import CrossCheck
from bayeswork.check.diagnoses import Diagnoser
from bayeswork.check.documents.marks import Passage
from bayeswork.check.documents.printed_values import infer_decimal_mark
from bayeswork.core.errors import FormatError, ModelError
from bayeswork.core.files import check_format, check_keys, read_toml, validate_toml_table
from bayeswork.core.labels import Labels
from bayeswork.kinds.evaluator import format_answer
from bayeswork.kinds.specification import MODEL_KEYS

FORMAT = 2
DEFAULT_MODEL = "default"


class _ClaimKeys(msgspec.Struct):
    ask: str = ""
    id: str | None = None
    printed: str | int | bool | None = None
    correct: str | int | float | bool | None = None
    within: Annotated[float, msgspec.Meta(ge=0)] = 0
    cause: str | None = None
    model: str = DEFAULT_MODEL
    stand_in: bool = False
    source: str | None = None
    note: str = ""


class _FileKeys(msgspec.Struct):
    format: int = 1
    title: str | None = None
    source: str | None = None
    provenance: str = ""
    models: dict[str, dict[str, object]] = {}
    claims: list[object] = []


class Site(NamedTuple):
    """A mark's location in a document, from `offset` to `end`, with the passage's `prose` as its scanner gave it.

    `span` is the printed value if `is_exact`, and otherwise ends with it. A mark that quotes its value has `is_quoted`.
    """

    passage: Passage
    offset: int
    end: int = 0
    prose: str = ""
    span: slice = slice(0)
    is_exact: bool = True
    is_quoted: bool = False

    @property
    def place(self) -> str:
        return f"{self.passage.path}:{self.passage.format_line(self.offset)}"

    @property
    def identity(self) -> Hashable:
        """A key that is the same for one mark, by whichever path its file was reached."""
        return self.passage.real_path, self.passage.cell, self.offset


@dataclass(frozen=True)
class Claim:
    """A question with its printed answer, its correct answer or both. If it is malformed, `fault` says how."""

    id: str
    ask: str = ""
    printed: str | None = None
    correct: str | None = None
    note: str = ""
    model: str = DEFAULT_MODEL
    cause: str | None = None
    stand_in: bool = False
    source: str = ""
    within: float = 0
    fault: str | None = None
    site: Site | None = None
    decimal_mark: str | None = None


@dataclass(frozen=True)
class ClaimsFile:
    """The claims of a claims file or a document, their models by name, and the marks `skipped` in code or comments."""

    path: Path
    name: str
    title: str
    source: str
    provenance: str
    models: dict[str, CrossCheck]
    claims: list[Claim]
    skipped: list[Site] = field(default_factory=list)

    @cached_property
    def decimal_mark(self) -> str | None:
        declared = next((claim.decimal_mark for claim in self.claims if claim.decimal_mark), None)
        return declared or infer_decimal_mark([claim.printed for claim in self.claims if claim.printed])

    @cached_property
    def diagnosers(self) -> dict[CrossCheck, Diagnoser]:
        return {model: Diagnoser(model) for model in self.models.values()}

    def model(self, name: str) -> CrossCheck:
        if name == DEFAULT_MODEL and name not in self.models:
            raise ModelError('There is no model at the top of the file, such as network = "network.toml"')
        return self.models[Labels(self.models, "a model in this file").match(name)]


def identify_claim(claim: Claim, models: dict[str, CrossCheck]) -> Hashable:
    """Return a key that is the same for one mark under one model, by whichever document it was reached."""
    model = models.get(claim.model)
    return claim.site and claim.site.identity, model and (model.spec.folder.resolve(), repr(model.spec.keys))


def read_claims(path: Path) -> ClaimsFile:
    """Read a claims file. A malformed claim gets a `fault`, and any other mistake raises FormatError."""
    document = read_toml(path)
    check_format(document, FORMAT, path)
    check_keys(document, [*_FileKeys.__struct_fields__, *MODEL_KEYS], "a claims file", path)
    default = {key: document.pop(key) for key in list(document) if key in MODEL_KEYS}
    keys = validate_toml_table(document, _FileKeys, "a claims file", path)
    if default and DEFAULT_MODEL in keys.models:
        raise FormatError(f"[models.{DEFAULT_MODEL}] would hide the model at the top of the file", path)
    for name, model in keys.models.items():
        check_keys(model, MODEL_KEYS, f"the model {name}", path)
    model_keys = {DEFAULT_MODEL: default, **keys.models} if default else keys.models
    models = {name: CrossCheck(table, path.parent) for name, table in model_keys.items()}

    folder = Path(os.path.abspath(path)).parent.name  # noqa: PTH100 (resolve would follow links)
    source = keys.source or folder
    claims = [read_claim(entry, f"#{number}", source) for number, entry in enumerate(keys.claims, 1)]
    counts = Counter(claim.id for claim in claims)
    claims = [c if counts[c.id] == 1 else Claim(c.id, fault=f"{counts[c.id]} claims have this id") for c in claims]
    return ClaimsFile(path, folder, keys.title or folder, source, keys.provenance, models, claims)


def read_claim(entry: object, default_id: str, source: str) -> Claim:
    """Build a claim from its TOML table, with a `fault` if the table is malformed."""
    given_id = str(entry.get("id", "")).strip() if isinstance(entry, dict) else ""
    claim_id = given_id or default_id
    try:
        keys = _validate_claim(entry)
    except FormatError as error:
        return Claim(claim_id, source=source, fault=error.message)
    fields = msgspec.structs.asdict(keys)
    fields.update(id=claim_id, source=keys.source or source)
    fields.update({key: format_answer(fields[key]) for key in ("printed", "correct") if fields[key] is not None})
    return Claim(**fields)


def _validate_claim(entry: object) -> _ClaimKeys:
    if isinstance(entry, dict) and isinstance(entry.get("printed"), float):
        raise FormatError("put printed in quotes, exactly as typeset: without them 0.80 is read as 0.8")
    keys = validate_toml_table(entry, _ClaimKeys, "a claim")
    if not keys.ask.strip():
        raise FormatError("a claim needs a question, under the key ask")
    if keys.printed is None and keys.correct is None:
        raise FormatError("a claim needs the key printed or, if the text gives no answer, the key correct")
    if keys.cause not in (None, "rounding"):
        raise FormatError(f'the only cause is "rounding", not {keys.cause!r}')
    if keys.cause and (keys.printed is None or keys.correct is None):
        raise FormatError("a cause needs both printed and correct")
    if keys.within and (keys.printed is None or not math.isfinite(keys.within)):
        raise FormatError("within must be a finite number, and needs printed")
    return keys
