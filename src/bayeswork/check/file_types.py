"""Recognising claims files and documents with marks. pytest runs this in every project, so it loads nothing heavy."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

LATEX = (".tex", ".ltx", ".rnw")
MARKDOWN = (".md", ".markdown", ".qmd", ".rmd")
DOCUMENTS = (*LATEX, *MARKDOWN, ".ipynb")

_LATEX_MARK = re.compile(rb"\\bw(?<!def\\bw)(?<!command\\bw)(?:model\b|\s*[{%])")
_MARKDOWN_MARK = re.compile(rb"!--+(?:\s|\\n\",?\s*\"?)*+(?:bw|BW)(?![a-ln-z0-9])")
_INPUT = re.compile(rb"\\(?:sub|Sweave)?(?:[iI]nput|include|file|import)|\{\{<\s*include|\{include\}|\bchild\s*=")
_OUR_KEYS = (
    re.compile(rb"""\bask\s*=\s*["']"""),
    re.compile(rb"\b(?:printed|correct)\s*="),
    re.compile(rb"\b(?:network|nodes|joint|edges|data|documents)\s*="),
)


def walk_files(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        # Skip hidden folders, and virtual environments, which hold other packages' claims and our own examples.
        subfolders[:] = [sub for sub in subfolders if sub[0] != "." and not Path(parent, sub, "pyvenv.cfg").exists()]
        yield from (Path(parent, name) for name in names)


def is_document(path: Path) -> bool:
    return path.suffix.lower() in DOCUMENTS


def is_latex(path: Path) -> bool:
    return path.suffix.lower() in LATEX


def is_named_as_claims(path: Path) -> bool:
    name = path.name.lower()
    return not name.startswith(".") and (name == "claims.toml" or name.endswith(".claims.toml"))


def may_have_marks(path: Path) -> bool:
    """Search the raw bytes for a mark, so that unrelated documents are never parsed."""
    if not is_document(path) or path.name.startswith("."):
        return False
    return (_LATEX_MARK if is_latex(path) else _MARKDOWN_MARK).search(_read_bytes(path)) is not None


def may_input_others(path: Path) -> bool:
    return is_document(path) and _INPUT.search(_read_bytes(path)) is not None


def has_our_keys(path: Path) -> bool:
    """Test whether a file has two of a question, an answer and a model. One is enough if it is not valid TOML."""
    data = _read_bytes(path)
    n_matches = sum(keys.search(data) is not None for keys in _OUR_KEYS)
    return n_matches > 1 or (n_matches == 1 and not _is_toml(data))


def is_foreign_claims_file(path: Path) -> bool:
    return is_named_as_claims(path) and not has_our_keys(path) and _is_toml(_read_bytes(path))


def _is_toml(data: bytes) -> bool:
    try:
        tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return False
    return True


def _read_bytes(path: Path) -> bytes:
    """Read a file without its zero bytes, so that one of ours in UTF-16 is recognised and gets an error message."""
    try:
        return path.read_bytes().replace(b"\0", b"") if path.is_file() else b""
    except OSError:
        return b""
