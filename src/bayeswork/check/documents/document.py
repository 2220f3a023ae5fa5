"""The claims in a text, which may be spread over the files that it inputs."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from bayeswork.check.claims import Claim, ClaimsFile, Site, read_claim
from bayeswork.check.cross_check import Subject
from bayeswork.check.documents.latex import latex_marks
from bayeswork.check.documents.markdown import markdown_marks
from bayeswork.check.documents.marks import ClaimMark, FaultyMark, InputMark, Mark, ModelMark, Passage, read_passages
from bayeswork.check.file_types import is_latex, is_text, may_input_others
from bayeswork.core.errors import BayesworkError, FormatError, message_of
from bayeswork.core.files import check_keys, parse_toml
from bayeswork.kinds.specification import MODEL_KEYS

_OPTION_KEYS = ["within", "correct", "cause", "id", "note", "stand_in", "source"]
_OPTIONS = re.compile(rf"(?<!\\);\s*(?=(?:{'|'.join(_OPTION_KEYS)})\s*=)")
_TOML_TOKEN = re.compile(r'''"""(?s:.*?)"""|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*'|#.*|[\[\]{},;]''')
_MOST_FILES = 5_000
_DEEPEST_INPUT = 30
_FOLDERS_ABOVE = 2


def read_text(path: Path, *, with_inputs: bool) -> ClaimsFile:
    """The claims in a text and, if wanted, in the files that it inputs.

    A chapter that starts with no model takes the one in force where its book inputs it.
    """
    document = _Document(path)
    if document.lacks_model:
        books = (book for book in _books_near(path) if path.resolve() in book.files)
        document = next((book for book in books if not book.lacks_model), document)
    own = path.resolve()
    claims = [claim for claim, files in document.claims if own in (files if with_inputs else files[-1:])]
    models = {claim.model: document.models[claim.model] for claim in claims if claim.model in document.models}
    return ClaimsFile(path, str(path), path.name, str(path), "", models, _numbered(claims, str(path)))


def _books_near(path: Path) -> Iterator["_Document"]:
    """The texts beside and above this one that input others."""
    for level in range(_FOLDERS_ABOVE + 1):
        folder = _tidy(path.parent.joinpath(*[".."] * level))
        for other in sorted(folder.glob("*")):
            if is_latex(other) == is_latex(path) and may_input_others(other):
                with suppress(BayesworkError, OSError):
                    yield _Document(other)


def _numbered(claims: list[Claim], source: str) -> list[Claim]:
    """The second claim on a line is "212#2"."""
    uses: Counter[str] = Counter()
    numbered = []
    for claim in claims:
        uses[claim.id] += 1
        claim_id = claim.id if uses[claim.id] == 1 else f"{claim.id}#{uses[claim.id]}"
        numbered.append(replace(claim, id=claim_id, source=claim.source or source))
    return numbered


def _tidy(path: Path) -> Path:
    """The path without "..", unless a link makes that another place."""
    tidy = Path(os.path.normpath(path))
    return tidy if tidy.resolve() == path.resolve() else path


@lru_cache(maxsize=512)
def _marks(text: str, in_latex: bool) -> list[Mark]:
    """Kept, because each chapter of a book may have the whole book read."""
    return list(latex_marks(text) if in_latex else markdown_marks(text))


class _Document:
    """A text as read from top to bottom. Each claim comes with the chain of files that led to it."""

    def __init__(self, root: Path):
        self.root = root
        self.claims: list[tuple[Claim, list[Path]]] = []
        self.models: dict[str, Subject] = {}
        self.files: list[Path] = []
        self.lacks_model = False
        self._model: str | None = None  # the place of the model line in force
        self._read(root, [root.resolve()])

    def _read(self, path: Path, chain: list[Path]) -> None:
        self.files.append(chain[-1])
        for passage in read_passages(path):
            for mark in _marks(passage.text, is_latex(self.root)):
                site = Site(passage, mark.offset, slice(0), is_exact=True)
                try:
                    self._follow(mark, site, chain)
                except (BayesworkError, OSError) as error:
                    self.claims.append((Claim(site.place, fault=message_of(error), site=site), chain))

    def _follow(self, mark: Mark, site: Site, chain: list[Path]) -> None:
        match mark:
            case ClaimMark():
                self.claims.append((self._claim(mark, site._replace(span=mark.printed, is_exact=mark.is_exact)), chain))
            case ModelMark():
                self._model = f"{site.place}#{len(self.models)}" if site.place in self.models else site.place
                keys = _read_keys(mark.keys)
                check_keys(keys, MODEL_KEYS, "a model")
                self.models[self._model] = Subject(keys, site.passage.path.parent)
            case InputMark():
                self._input(mark, site.passage, chain)
            case FaultyMark():
                if mark.is_model:
                    self._model = site.place
                raise FormatError(mark.reason)

    def _claim(self, mark: ClaimMark, site: Site) -> Claim:
        if self._model is None:
            self.lacks_model = True
            keys = 'network = "network.toml"'
            example = f"\\bwmodel{{{keys}}}" if is_latex(self.root) else f"<!--bw-model {keys}-->"
            raise FormatError(f"no model line, such as {example}, comes before this claim")
        if self._model not in self.models:
            raise FormatError(f"the model line at {self._model} cannot be read")
        question, *options = _OPTIONS.split(mark.question, maxsplit=1)
        entry = _read_keys("".join(options))
        check_keys(entry, _OPTION_KEYS, "a claim in a text")
        entry |= {"ask": re.sub(r"\s*\n\s*", " ", question).strip(), "printed": site.passage.text[site.span].strip()}
        return replace(read_claim(entry, site.place, source=""), model=self._model, site=site)

    def _input(self, mark: InputMark, passage: Passage, chain: list[Path]) -> None:
        names = [f"{mark.name}.tex", mark.name] if is_latex(self.root) else [mark.name.lstrip("/")]
        # TeX looks beside the main file, which is one folder up when a chapter is checked alone.
        folders = [self.root.parent, passage.path.parent, self.root.parent / ".."]
        found = next((folder / name for folder in folders for name in names if (folder / name).is_file()), None)
        if found is None:
            if mark.is_required and (is_text(Path(mark.name)) or not Path(mark.name).suffix):
                raise FormatError(f"{mark.name} is input here, but there is no such file to look for claims in")
        elif found.resolve() in chain:
            raise FormatError(f"{mark.name} inputs itself")
        elif len(chain) > _DEEPEST_INPUT or len(self.files) > _MOST_FILES:
            raise FormatError(f"a text may input {_MOST_FILES:,} files, nested {_DEEPEST_INPUT} deep")
        else:
            self._read(_tidy(found), [*chain, found.resolve()])


def _read_keys(text: str) -> dict[str, object]:
    """TOML, in which a comma or a semicolon may also end a key's value, so that several keys fit on a line."""
    depth = 0

    def on_its_own_line(token: re.Match[str]) -> str:
        nonlocal depth
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
        return "\n" if depth == 0 and token[0] in (",", ";") else token[0]

    try:
        return parse_toml(_TOML_TOKEN.sub(on_its_own_line, text).encode("utf-8", "surrogateescape"))
    except FormatError as error:
        raise FormatError(error.message) from None
