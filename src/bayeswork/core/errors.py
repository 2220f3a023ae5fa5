"""The errors that bad input raises."""

from numbers import Integral
from os import PathLike


class BayesworkError(ValueError):
    """Input that cannot be answered, and the base of our other errors. The message names the cause and the place.

    Examples
    --------
    >>> import bayeswork as bw
    >>> try:
    ...     bw.example("burglary").network.query([])
    ... except bw.BayesworkError as error:
    ...     print(error)
    Name at least one variable to ask about
    """


class ModelError(BayesworkError):
    """A model that is not valid, or that lacks what the question needs.

    Examples
    --------
    >>> import bayeswork as bw
    >>> try:
    ...     bw.Network([bw.Node("Rain", ["yes", "no"], [0.1, 0.8])])
    ... except bw.ModelError as error:
    ...     print(error)
    Rain sums to 0.9, not 1
    """


class UnknownNameError(BayesworkError):
    """A variable, state, column or option that does not exist. The message has the valid or nearest ones.

    Examples
    --------
    >>> import bayeswork as bw
    >>> try:
    ...     bw.example("burglary").network.query("Burglary", {"Alarm": "on"})
    ... except bw.UnknownNameError as error:
    ...     print(error)
    'on' is not a state of Alarm; choose from yes, no
    """


class ImpossibleEvidenceError(BayesworkError):
    """Evidence that the model gives probability 0.

    Examples
    --------
    >>> import bayeswork as bw
    >>> try:
    ...     bw.Network([bw.Node("Rain", ["yes", "no"], 0)]).marginals({"Rain": "yes"})
    ... except bw.ImpossibleEvidenceError as error:
    ...     print(error)
    The evidence has probability 0: Rain=yes
    """


class TooLargeError(BayesworkError):
    """Work past a stated limit, refused before the memory is taken.

    Examples
    --------
    >>> import bayeswork as bw
    >>> try:
    ...     bw.example("burglary").network.sample(10**12)
    ... except bw.TooLargeError as error:
    ...     print(error)
    1,000,000,000,000 samples need ... bytes, past the network's memory_limit
    """


class FormatError(BayesworkError):
    """A file that cannot be read or written as asked.

    Parameters
    ----------
    message : str
    path : path, optional
    line : int, optional
        All three are kept as attributes.

    Examples
    --------
    >>> import bayeswork as bw
    >>> try:
    ...     bw.load("network.docx")
    ... except bw.FormatError as error:
    ...     print(error.path)
    network.docx
    """

    def __init__(self, message: str, path: str | PathLike[str] | None = None, line: int | None = None):
        self.message, self.path, self.line = message, path, line
        place = [str(path)] if path else []
        if line:
            place.append(f"line {line}")
        super().__init__(f"{', '.join(place)}: {message}" if place else message)


def check_count(value: object, name: str, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BayesworkError(f"{name} must be a whole number of at least {least}, not {value!r}")


def message_of(error: Exception) -> str:
    """An error's message, without the number that the system gives to one about a file."""
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
