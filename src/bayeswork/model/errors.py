"""The errors that bad input raises."""

from numbers import Integral
from os import PathLike


class BayesworkError(ValueError):
    """Input that cannot be answered. The message names the cause and the place."""


class ModelError(BayesworkError):
    """A model that is not valid, or that lacks what the question needs."""


class UnknownNameError(BayesworkError):
    """A variable, state, column or option that does not exist."""


class ImpossibleEvidenceError(BayesworkError):
    """Evidence that the model gives probability 0."""


class TooLargeError(BayesworkError):
    """Work past a stated limit, refused before it is allocated."""


class FormatError(BayesworkError):
    """A file that cannot be read or written as asked."""

    def __init__(self, message: str, path: str | PathLike[str] | None = None, line: int | None = None):
        self.message, self.path, self.line = message, path, line
        place = ", ".join(str(part) for part in (path, line and f"line {line}") if part)
        super().__init__(f"{place}: {message}" if place else message)


def check_count(value: object, name: str, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BayesworkError(f"{name} must be a whole number of at least {least}, not {value!r}")


def message_of(error: Exception) -> str:
    """An error's message, without the number that the system gives to one about a file."""
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
