"""Telling our files from others. pytest asks this of every file in every project, so it loads nothing heavy."""

import re
import tomllib
from pathlib import Path

LATEX = (".tex", ".ltx", ".rnw")
MARKDOWN = (".md", ".markdown", ".qmd", ".rmd")
TEXTS = (*LATEX, *MARKDOWN, ".ipynb")

_LATEX_MARK = re.compile(rb"\\bw(?<!def\\bw)(?<!command\\bw)(?:model\b|\s*[{%])")
_MARKDOWN_MARK = re.compile(rb"!--+(?:\s|\\n\",?\s*\"?)*+(?:bw|BW)(?![a-ln-z0-9])")
_INPUT = re.compile(rb"\\(?:input|include|subfile|(?:sub)?import)|\{\{<\s*include")
_OUR_KEYS = (
    re.compile(rb"""\bask\s*=\s*["']"""),
    re.compile(rb"\b(?:printed|correct)\s*="),
    re.compile(rb"\b(?:network|nodes|joint|edges|data|documents)\s*="),
)


def is_text(path: Path) -> bool:
    return path.suffix.lower() in TEXTS


def is_latex(path: Path) -> bool:
    return path.suffix.lower() in LATEX


def is_named_as_claims(path: Path) -> bool:
    name = path.name.lower()
    return not name.startswith(".") and (name == "claims.toml" or name.endswith(".claims.toml"))


def may_hold_marks(path: Path) -> bool:
    """A quick look, which spares other texts from being parsed."""
    if not is_text(path) or path.name.startswith("."):
        return False
    return (_LATEX_MARK if is_latex(path) else _MARKDOWN_MARK).search(_bytes(path)) is not None


def may_input_others(path: Path) -> bool:
    return is_text(path) and _INPUT.search(_bytes(path)) is not None


def holds_our_claims(path: Path) -> bool:
    """Whether a claims.toml has two of a question, a print and a model. One will do in a file that is broken."""
    data = _bytes(path)
    signs = sum(keys.search(data) is not None for keys in _OUR_KEYS)
    return signs > 1 or (signs == 1 and not _is_toml(data))


def is_another_tools(path: Path) -> bool:
    return is_named_as_claims(path) and not holds_our_claims(path) and _is_toml(_bytes(path))


def _is_toml(data: bytes) -> bool:
    try:
        tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return False
    return True


def _bytes(path: Path) -> bytes:
    """Without zeros, so that a file of ours in UTF-16 is recognised, and then refused."""
    try:
        return path.read_bytes().replace(b"\0", b"") if path.is_file() else b""
    except OSError:
        return b""
