"""Collecting the claims in a LaTeX, Markdown or notebook document, and in the files that it inputs."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from bayeswork.check.claims import Claim, ClaimsFile, Site, read_claim
from bayeswork.check.cross_check import CrossCheck
from bayeswork.check.documents.latex import find_latex_marks
from bayeswork.check.documents.markdown import find_markdown_marks
from bayeswork.check.documents.marks import ClaimMark, InputMark, InvalidMark, Mark, ModelMark, Passage, read_passages
from bayeswork.check.file_types import is_document, is_latex, may_input_others
from bayeswork.core.errors import BayesworkError, FormatError, describe_error
from bayeswork.core.files import check_keys, parse_toml
from bayeswork.kinds.specification import MODEL_KEYS

_OPTION_KEYS = ["within", "correct", "cause", "id", "note", "stand_in", "source"]
_OPTIONS_START = re.compile(rf"(?<!\\);\s*(?=(?:{'|'.join(_OPTION_KEYS)})\s*=)")
_TOML_TOKEN = re.compile(r'''"""(?s:.*?)"""|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*'|#.*|[\[\]{},;]''')

# Higher limits admit larger books, but let runaway inputs take more time and stack before they are stopped.
_MAX_FILES = 5_000
_MAX_INPUT_DEPTH = 30
# How far above a chapter to look for its main file. More finds deeper layouts, but reads more unrelated files.
_MAX_PARENT_FOLDERS = 2


def read_document(path: Path, *, with_inputs: bool) -> ClaimsFile:
    """Return the claims in a document and, if `with_inputs`, in the files that it inputs.

    A chapter with a claim before any model mark inherits the model in force where its main file inputs it.
    """
    document = _Document(path)
    if document.lacks_model:
        candidates = (main for main in _find_main_documents(path) if path.resolve() in main.files)
        document = next((main for main in candidates if not main.lacks_model), document)
    real_path = path.resolve()
    claims = [claim for claim, chain in document.claims if real_path in (chain if with_inputs else chain[-1:])]
    models = {claim.model: document.models[claim.model] for claim in claims if claim.model in document.models}
    return ClaimsFile(path, str(path), path.name, str(path), "", models, _make_ids_unique(claims, str(path)))


def _find_main_documents(path: Path) -> Iterator["_Document"]:
    """Yield the documents that input other files, from this file's folder and those above it."""
    for level in range(_MAX_PARENT_FOLDERS + 1):
        folder = _normalise_path(path.parent.joinpath(*[".."] * level))
        for other in sorted(folder.glob("*")):
            if is_latex(other) == is_latex(path) and may_input_others(other):
                with suppress(BayesworkError, OSError):
                    yield _Document(other)


def _make_ids_unique(claims: list[Claim], source: str) -> list[Claim]:
    """Number repeated ids, so that the second claim on line 212 is "212#2", and fill in the default source."""
    id_counts: Counter[str] = Counter()
    numbered = []
    for claim in claims:
        id_counts[claim.id] += 1
        claim_id = claim.id if id_counts[claim.id] == 1 else f"{claim.id}#{id_counts[claim.id]}"
        numbered.append(replace(claim, id=claim_id, source=claim.source or source))
    return numbered


def _normalise_path(path: Path) -> Path:
    """Remove ".." from a path, unless a symbolic link would make the result a different file."""
    normalised = Path(os.path.normpath(path))
    return normalised if normalised.resolve() == path.resolve() else path


@lru_cache(maxsize=512)  # checking each chapter may rescan the whole book; a larger cache holds more text in memory
def _find_marks(text: str, in_latex: bool) -> list[Mark]:
    return list(find_latex_marks(text) if in_latex else find_markdown_marks(text))


class _Document:
    """The claims and models of a root file, read in order with its inputs expanded.

    Each claim is paired with its chain of inputs: the resolved paths from the root to the file that holds it.
    """

    def __init__(self, root: Path):
        self.root = root
        self.claims: list[tuple[Claim, list[Path]]] = []
        self.models: dict[str, CrossCheck] = {}
        self.files: list[Path] = []
        self.lacks_model = False
        self._current_model: str | None = None  # a key of `models`, unless that mark was invalid
        self._read_file(root, [root.resolve()])

    def _read_file(self, path: Path, chain: list[Path]) -> None:
        self.files.append(chain[-1])
        for passage in read_passages(path):
            for mark in _find_marks(passage.text, is_latex(self.root)):
                site = Site(passage, mark.offset, slice(0), is_exact=True)
                try:
                    self._process_mark(mark, site, chain)
                except (BayesworkError, OSError) as error:
                    self.claims.append((Claim(site.place, fault=describe_error(error), site=site), chain))

    def _process_mark(self, mark: Mark, site: Site, chain: list[Path]) -> None:
        match mark:
            case ClaimMark():
                site = site._replace(span=mark.printed, is_exact=mark.is_exact)
                self.claims.append((self._build_claim(mark, site), chain))
            case ModelMark():
                self._current_model = f"{site.place}#{len(self.models)}" if site.place in self.models else site.place
                keys = _parse_inline_toml(mark.keys)
                check_keys(keys, MODEL_KEYS, "a model")
                self.models[self._current_model] = CrossCheck(keys, site.passage.path.parent)
            case InputMark():
                self._read_input(mark, site.passage, chain)
            case InvalidMark():
                if mark.is_model:
                    self._current_model = site.place
                raise FormatError(mark.reason)

    def _build_claim(self, mark: ClaimMark, site: Site) -> Claim:
        if self._current_model is None:
            self.lacks_model = True
            keys = 'network = "network.toml"'
            example = f"\\bwmodel{{{keys}}}" if is_latex(self.root) else f"<!--bw-model {keys}-->"
            raise FormatError(f"no model line, such as {example}, comes before this claim")
        if self._current_model not in self.models:
            raise FormatError(f"the model line at {self._current_model} cannot be read")
        question, *options = _OPTIONS_START.split(mark.question, maxsplit=1)
        entry = _parse_inline_toml("".join(options))
        check_keys(entry, _OPTION_KEYS, "a claim in a text")
        entry |= {"ask": re.sub(r"\s*\n\s*", " ", question).strip(), "printed": site.passage.text[site.span].strip()}
        return replace(read_claim(entry, site.place, source=""), model=self._current_model, site=site)

    def _read_input(self, mark: InputMark, passage: Passage, chain: list[Path]) -> None:
        names = [f"{mark.name}.tex", mark.name] if is_latex(self.root) else [mark.name.lstrip("/")]
        # TeX looks beside the main file, which is one folder up when a chapter is checked alone.
        folders = [self.root.parent, passage.path.parent, self.root.parent / ".."]
        input_path = next((folder / name for folder in folders for name in names if (folder / name).is_file()), None)
        if input_path is None:
            if mark.is_required and (is_document(Path(mark.name)) or not Path(mark.name).suffix):
                raise FormatError(f"{mark.name} is input here, but there is no such file to look for claims in")
        elif input_path.resolve() in chain:
            raise FormatError(f"{mark.name} inputs itself")
        elif len(chain) > _MAX_INPUT_DEPTH or len(self.files) > _MAX_FILES:
            raise FormatError(f"a text may input {_MAX_FILES:,} files, nested {_MAX_INPUT_DEPTH} deep")
        else:
            self._read_file(_normalise_path(input_path), [*chain, input_path.resolve()])


def _parse_inline_toml(text: str) -> dict[str, object]:
    """Parse TOML in which a top-level comma or semicolon also ends a value, so that several keys fit on a line."""
    depth = 0

    def replace_separator(token: re.Match[str]) -> str:
        nonlocal depth
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
        return "\n" if depth == 0 and token[0] in (",", ";") else token[0]

    try:
        return parse_toml(_TOML_TOKEN.sub(replace_separator, text).encode("utf-8", "surrogateescape"))
    except FormatError as error:
        raise FormatError(error.message) from None
