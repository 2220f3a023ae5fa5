"""Collecting the claims in a LaTeX, Markdown or notebook document, and in the files that it inputs."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from bayeswork.check.claims import Claim, ClaimsFile, Site, identify_claim, read_claim
from bayeswork.check.cross_check import CrossCheck
from bayeswork.check.documents.latex import scan_latex
from bayeswork.check.documents.markdown import scan_markdown
from bayeswork.check.documents.marks import (
    ClaimMark,
    InputMark,
    InvalidMark,
    Mark,
    ModelMark,
    Scan,
    SkippedMark,
    read_passages,
)
from bayeswork.check.file_types import is_document, is_latex, may_input_others, walk_files
from bayeswork.core.errors import BayesworkError, FormatError, describe_error
from bayeswork.core.files import check_keys, parse_toml
from bayeswork.kinds.specification import MODEL_KEYS

_OPTION_KEYS = ["within", "correct", "cause", "id", "note", "stand_in", "source", "printed", "decimal"]
_OPTIONS_START = re.compile(rf"(?<!\\);\s*(?=(?:{'|'.join(_OPTION_KEYS)})\s*=)")
_TOML_TOKEN = re.compile(r'''"""(?s:.*?)"""|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*'|#.*|[\[\]{},;]''')

# Higher limits admit larger books, but let runaway inputs take more time and stack before they are stopped.
_MAX_FILES = 5_000
_MAX_INPUT_DEPTH = 30
# How far above a chapter to look for its main file. More finds deeper layouts, but reads more unrelated files.
_MAX_PARENT_FOLDERS = 2


def read_document(path: Path, searched: Path | None) -> ClaimsFile:
    """Return the claims in a document and its inputs, except inputs that are checked anyway, as part of `searched`.

    A chapter with a claim before any model mark inherits the model in force wherever a main file inputs it.
    """
    real_path = path.resolve()
    documents = [_Document(path, searched)]
    if documents[0].lacks_model:
        mains = [main for main in _find_main_documents(path, searched) if real_path in main.files]
        documents = [main for main in mains if not main.lacks_model] or documents

    def is_own(chain: list[Path]) -> bool:
        if real_path not in chain:
            return False
        inputs = chain[chain.index(real_path) + 1 :]
        return searched is None or not any(is_document(p) and p.is_relative_to(searched.resolve()) for p in inputs)

    models = {name: model for document in documents for name, model in document.models.items()}
    found = [claim for document in documents for claim, chain in document.claims if is_own(chain)]
    claims = list({identify_claim(claim, models): claim for claim in found}.values())
    models = {claim.model: models[claim.model] for claim in claims if claim.model in models}
    skipped = [site for site, chain in documents[0].skipped if is_own(chain)]
    return ClaimsFile(path, str(path), path.name, str(path), "", models, _make_ids_unique(claims, str(path)), skipped)


def _find_main_documents(path: Path, searched: Path | None) -> Iterator["_Document"]:
    """Yield the documents that input other files: near this one, in its Quarto project, or in the searched folder."""
    folders = [_go_up(path.parent, level) for level in range(_MAX_PARENT_FOLDERS + 1)]
    others = [other for folder in folders for other in sorted(folder.glob("*"))]
    if tree := _find_quarto_project(path.parent) or searched:
        others += sorted(walk_files(tree))
    for other in {other.resolve(): other for other in others if is_document(other)}.values():
        if is_latex(other) == is_latex(path) and may_input_others(other):
            with suppress(BayesworkError, OSError):
                yield _Document(other, searched)


def _go_up(folder: Path, levels: int) -> Path:
    return _normalise_path(folder.joinpath(*[".."] * levels))


def _list_ancestors(folder: Path) -> list[Path]:
    """List a folder and all those above it, as relative paths if it is one."""
    return [_go_up(folder, level) for level in range(len(folder.resolve().parts))]


def _find_quarto_project(folder: Path) -> Path | None:
    names = ("_quarto.yml", "_quarto.yaml")
    return next((above for above in _list_ancestors(folder) for name in names if (above / name).is_file()), None)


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
def _scan(text: str, in_latex: bool, is_code: bool) -> Scan:
    return scan_latex(text) if in_latex else scan_markdown(text, is_code)


class _Document:
    """The claims and models of a root file, read in order with its inputs expanded.

    Each claim is paired with its chain of inputs: the resolved paths from the root to the file that holds it.
    """

    def __init__(self, root: Path, searched: Path | None):
        self.root, self.searched = root, searched or Path()
        self.skipped: list[tuple[Site, list[Path]]] = []
        self.claims: list[tuple[Claim, list[Path]]] = []
        self.models: dict[str, CrossCheck] = {}
        self.files: list[Path] = []
        self.lacks_model = False
        self._current_model: str | None = None  # a key of `models`, unless that mark was invalid
        self._import_folders: list[Path] = []  # those of the enclosing imports, innermost first
        self._read_file(root, [root.resolve()])

    def _read_file(self, path: Path, chain: list[Path]) -> None:
        self.files.append(chain[-1])
        for passage in read_passages(path):
            marks, prose = _scan(passage.text, is_latex(self.root), passage.is_code)
            for mark in marks:
                site = Site(passage, mark.offset, prose=prose)
                try:
                    self._process_mark(mark, site, chain)
                except (BayesworkError, OSError) as error:
                    self.claims.append((Claim(site.place, fault=describe_error(error), site=site), chain))

    def _process_mark(self, mark: Mark, site: Site, chain: list[Path]) -> None:
        match mark:
            case ClaimMark():
                site = site._replace(end=mark.end, span=mark.printed, is_exact=mark.is_exact)
                self.claims.append((self._build_claim(mark, site), chain))
            case ModelMark():
                self._current_model = f"{site.place}#{len(self.models)}" if site.place in self.models else site.place
                keys = _parse_inline_toml(mark.keys)
                check_keys(keys, MODEL_KEYS, "a model")
                self.models[self._current_model] = CrossCheck(keys, site.passage.path.parent)
            case InputMark():
                self._read_input(mark, site.passage.path.parent, chain)
            case SkippedMark():
                self.skipped.append((site, chain))
            case InvalidMark():
                if mark.is_model:
                    self._current_model = site.place
                raise FormatError(mark.reason)

    def _build_claim(self, mark: ClaimMark, site: Site) -> Claim:
        if self._current_model is None:
            self.lacks_model = True
            keys = 'network = "network.toml"'
            example = f"\\bwmodel{{{keys}}}" if is_latex(self.root) else f"<!--bw-model {keys}-->"
            raise FormatError(f"no model comes before this claim; add one, as in {example}")
        if self._current_model not in self.models:
            raise FormatError(f"the model at {self._current_model} cannot be read")
        question, *options = _OPTIONS_START.split(mark.question, maxsplit=1)
        entry = _parse_inline_toml("".join(options))
        check_keys(entry, _OPTION_KEYS, "a claim in a text")
        decimal_mark = entry.pop("decimal", None)
        if decimal_mark not in (None, ".", ","):
            raise FormatError(f'decimal is "." or ",", not {decimal_mark!r}')
        site = site._replace(is_quoted="printed" in entry)
        entry.setdefault("printed", site.passage.text[site.span].strip())
        claim = read_claim(entry | {"ask": re.sub(r"\s*\n\s*", " ", question).strip()}, site.place, source="")
        return replace(claim, model=self._current_model, site=site, decimal_mark=decimal_mark)

    def _read_input(self, mark: InputMark, beside: Path, chain: list[Path]) -> None:
        name = f"{mark.folder}/{mark.name}".replace("//", "/") if mark.folder else mark.name
        path = next((path for path in self._list_input_paths(name, beside) if path.is_file()), None)
        if path is None:
            if mark.is_required and (is_document(Path(name)) or not Path(name).suffix):
                raise FormatError(f"the input file {name} was not found, so its claims cannot be checked")
            return
        if path.resolve() in chain:
            raise FormatError(f"{name} inputs itself")
        if len(chain) > _MAX_INPUT_DEPTH or len(self.files) > _MAX_FILES:
            raise FormatError(f"a text may input at most {_MAX_FILES:,} files, nested {_MAX_INPUT_DEPTH} deep")
        outer = self._import_folders
        if mark.folder is not None:
            self._import_folders = [_go_up(path, len(Path(mark.name).parts)), *outer]
        try:
            self._read_file(_normalise_path(path), [*chain, path.resolve()])
        finally:
            self._import_folders = outer

    def _list_input_paths(self, name: str, beside: Path) -> Iterator[Path]:
        """Yield where TeX or Quarto would look for an input, then where it may be if the root is only a chapter."""
        main_folder = self.root.parent
        if not is_latex(self.root) and name.startswith("/"):
            name = name.lstrip("/")
            if project := _find_quarto_project(main_folder):
                yield project / name
                return
        suffixes = [".tex", "", ".Rnw"] if is_latex(self.root) else [""]
        for folder in [*self._import_folders, main_folder, beside, main_folder / ".."]:
            yield from (folder / f"{name}{suffix}" for suffix in suffixes)
        for folder in _list_ancestors(main_folder):
            if folder.resolve().is_relative_to(self.searched.resolve()):
                yield from (folder / f"{name}{suffix}" for suffix in suffixes)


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
