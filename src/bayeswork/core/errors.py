"""The exceptions that invalid input raises."""

from numbers import Integral
from os import PathLike

from bayeswork.core.terminal import escape_controls


class BayesworkError(ValueError):
    """Invalid input, and the base class of the library's other errors. The message says what is wrong and where.

    Examples
    --------
    >>> import bayeswork as bw
    >>> try:
    ...     bw.example("burglary").network.query("Burglary", {"Alarm": "on"})
    ... except bw.BayesworkError as error:
    ...     print(error)
    'on' is not a state of Alarm; choose from yes, no
    """

    def __str__(self) -> str:
        # Messages quote users' names, and a traceback prints them.
        return "\n".join(map(escape_controls, super().__str__().split("\n")))


class ModelError(BayesworkError):
    """A model that is invalid, as when a CPT row does not sum to 1, or that lacks what the query needs."""


class UnknownNameError(BayesworkError):
    """A variable, state, column or option that does not exist. The message lists the valid or the closest ones."""


class ImpossibleEvidenceError(BayesworkError):
    """Evidence that has probability 0 under the model."""


class TooLargeError(BayesworkError):
    """A computation that would exceed a limit, such as `memory_limit`. It is refused before the memory is allocated."""


class FormatError(BayesworkError):
    """A file that cannot be read or written in the requested format.

    Parameters
    ----------
    message : str
        What is wrong.
    path : path, optional
    line : int, optional
        Where it is wrong. All three are stored as attributes.
    """

    def __init__(self, message: str, path: str | PathLike[str] | None = None, line: int | None = None):
        self.message, self.path, self.line = message, path, line
        location = [str(path)] if path else []
        if line:
            location.append(f"line {line}")
        super().__init__(f"{', '.join(location)}: {message}" if location else message)


def check_count(value: object, name: str, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise BayesworkError(f"{name} must be a whole number of at least {minimum}, not {value!r}")


def describe_error(error: Exception) -> str:
    """Return an error's message, without the errno that prefixes an OSError about a file."""
    if isinstance(error, OSError) and error.filename:
        return escape_controls(f"{error.filename}: {error.strerror}")
    return str(error)
