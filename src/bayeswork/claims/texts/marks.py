"""The marks that a text can hold. Each starts at an `offset` in its text."""

from typing import NamedTuple, TypeAlias


class ClaimMark(NamedTuple):
    """`printed` holds the print: exactly, or else at its end."""

    offset: int
    question: str
    printed: slice
    is_exact: bool


class ModelMark(NamedTuple):
    offset: int
    keys: str


class InputMark(NamedTuple):
    """Another file, read at this point. One that is not required may belong to TeX itself."""

    offset: int
    name: str
    is_required: bool = True


class FaultyMark(NamedTuple):
    offset: int
    reason: str
    is_model: bool = False


Mark: TypeAlias = ClaimMark | ModelMark | InputMark | FaultyMark
