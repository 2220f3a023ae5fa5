"""Texts and their words, as the models take them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from bayeswork.core.errors import BayesworkError, ModelError

if TYPE_CHECKING:
    import pandas as pd


Text: TypeAlias = str | Sequence[str]  # or its words

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# `\w` leaves out combining marks, without which Hindi, Thai or pointed Arabic words fall apart.
MARKS = "".join(mark for mark in map(chr, range(0x300, 0x1100)) if unicodedata.category(mark)[0] == "M")

_WORD = re.compile(rf"[{HAN}]|(?:[^\W\d_{HAN}][{MARKS}]*+)++")
_ASCII_WORD = re.compile("[a-z]+")
_TERM = re.compile(rf"[{HAN}]|(?:[^\W_{HAN}][{MARKS}]*+)++")
_ASCII_TERM = re.compile("[a-z0-9]+")


def words_of(text: Text) -> list[str]:
    """Runs of letters in lower case, each Han character alone. A list of words is only lower-cased."""
    if not isinstance(text, str):
        return [folded(word) for word in text]
    return (_ASCII_WORD if text.isascii() else _WORD).findall(folded(text))


def terms_of(text: Text) -> list[str]:
    """As `words_of`, with digits counting as letters."""
    if not isinstance(text, str):
        return words_of(text)
    return (_ASCII_TERM if text.isascii() else _TERM).findall(folded(text))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def checked_texts(texts: Iterable[Text]) -> list[Text]:
    """The texts as a list, each a string or a list of words."""
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable) or hasattr(texts, "columns"):
        raise BayesworkError(f"Give a list or a column of texts, not a {type(texts).__name__}")
    texts = list(texts)
    if not texts:
        raise BayesworkError("There are no texts")
    for position, text in enumerate(texts):
        is_words = isinstance(text, list | tuple) and all(isinstance(word, str) for word in text)
        if not (is_words or isinstance(text, str)):
            raise BayesworkError(f"The text at position {position} is {text!r:.40}, not a string or a list of words")
    return texts


def index_of(texts: Iterable[Text]) -> "pd.Index | None":
    """The index of a pandas column, so that results keep it; None for a list."""
    return getattr(texts, "index", None) if hasattr(texts, "iloc") else None


def check_fitted(model: object, attribute: str) -> None:
    if not hasattr(model, attribute):
        raise ModelError(f"This {type(model).__name__} has not been fitted; call fit first")
