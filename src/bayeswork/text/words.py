"""Tokenisation and input validation for the text models."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from bayeswork.core.errors import BayesworkError, ModelError

if TYPE_CHECKING:  # the spam filter imports this module, and must start without pandas
    import pandas as pd

Text: TypeAlias = str | Sequence[str]  # a string, or its list of words

SINGLE, BEGIN, MIDDLE, END = range(4)  # the tags for a character's position in its word

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# `\w` leaves out combining marks, without which Hindi, Thai or pointed Arabic words fall apart.
MARKS = "".join(mark for mark in map(chr, range(0x300, 0x1100)) if unicodedata.category(mark)[0] == "M")

_WORD = re.compile(rf"[{HAN}]|(?:[^\W\d_{HAN}][{MARKS}]*+)++")
_ASCII_WORD = re.compile("[a-z]+")
_TERM = re.compile(rf"[{HAN}]|(?:[^\W_{HAN}][{MARKS}]*+)++")
_ASCII_TERM = re.compile("[a-z0-9]+")


def tokenise_words(text: Text) -> list[str]:
    """Return the normalised runs of letters, with each Han character as a word. A list of words is only normalised."""
    if not isinstance(text, str):
        return [normalise_text(word) for word in text]
    return (_ASCII_WORD if text.isascii() else _WORD).findall(normalise_text(text))


def tokenise_terms(text: Text) -> list[str]:
    """Tokenise as `tokenise_words` does, but treat digits as letters."""
    if not isinstance(text, str):
        return tokenise_words(text)
    return (_ASCII_TERM if text.isascii() else _TERM).findall(normalise_text(text))


def normalise_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def tag_characters(word: str) -> Iterable[tuple[str, int]]:
    tags = [SINGLE] if len(word) == 1 else [BEGIN, *[MIDDLE] * (len(word) - 2), END]
    return zip(word, tags, strict=True)


def validate_texts(texts: Iterable[Text]) -> list[Text]:
    """Return the texts as a list, checking that each is a string or a list of words."""
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable) or hasattr(texts, "columns"):
        raise BayesworkError(f"Give a list or a column of texts, not a {type(texts).__name__}")
    texts = list(texts)
    if not texts:
        raise BayesworkError("There are no texts")
    for position, text in enumerate(texts):
        is_tokenised = isinstance(text, list | tuple) and all(isinstance(word, str) for word in text)
        if not (is_tokenised or isinstance(text, str)):
            raise BayesworkError(f"The text at position {position} is {text!r:.40}, not a string or a list of words")
    return texts


def get_pandas_index(texts: Iterable[Text]) -> "pd.Index | None":
    """Return the index of a pandas Series, so that results can keep it, or None for any other input."""
    return getattr(texts, "index", None) if hasattr(texts, "iloc") else None


def check_fitted(model: object, attribute: str) -> None:
    if not hasattr(model, attribute):
        raise ModelError(f"This {type(model).__name__} has not been fitted; call fit first")
