"""Mail as databases of format 1 decoded it, faults included.

They hold only a digest of each message, so this is the one way to find a message there and to take its words out.
"""

from collections.abc import Iterable, Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from itertools import chain
from typing import NamedTuple

from bayeswork.spam.mail import (
    AnyMessage,
    Field,
    Mail,
    Part,
    digest_of,
    is_note,
    python_codec,
    raw_parts,
    text_part,
    unescaped,
)
from bayeswork.spam.robinson import Graham, Method

_ENCODING = "content-transfer-encoding"
_SKIPPED_FIELDS = (
    *("status", "lines", "content-length", "x-status", "x-keywords", "x-uid", "x-imap", "x-mozilla", "x-evolution"),
    *("x-gmail-labels", "x-spam", "x-bogosity"),
)


class Format1Mail(NamedTuple):
    fields: list[Field]
    parts: list[Part]  # attachments too, as they were sent

    def digest(self) -> bytes:
        return digest_of(chain(*self.fields, *self.parts))

    def tokens(self, method: Method) -> Iterable[str]:
        parts = [part for part in self.parts if part.kind.startswith("text/")]
        if isinstance(method, Graham):  # which dropped HTML comments from every kind of text
            parts = [Part("text/html", part.text) for part in parts]
        return method.tokens(Mail(self.fields, parts, []))


def format1_copies(message: AnyMessage) -> Iterator[Format1Mail]:
    """The message as given, then as it may have been before a gateway added its verdict or turned it into base64."""
    fields, parts = _decoded(message)
    yield Format1Mail(fields, parts)
    unjudged = [(name, value) for name, value in fields if not is_note(name)]
    if unjudged != fields:
        yield Format1Mail(unjudged, parts)
    if encoded := {field for field in unjudged if field[0] == _ENCODING and field[1].lower() == "base64"}:
        yield Format1Mail([field for field in unjudged if field not in encoded], parts)
        for encoding in ("7bit", "8bit", "quoted-printable"):
            yield Format1Mail([(_ENCODING, encoding) if field in encoded else field for field in unjudged], parts)


def _decoded(message: AnyMessage) -> Format1Mail:
    parts = raw_parts(message)
    if isinstance(parts, str):
        return Format1Mail([], [Part("text/plain", parts)])
    mail = Format1Mail([], [])
    for part in parts:
        kept = [(name, value) for name, value in part.fields if not name.startswith(_SKIPPED_FIELDS)]
        mail.fields.extend((name, _field_text(value)) for name, value in kept)
        if part.payload is None:
            continue
        if part.is_text():
            mail.parts.append(text_part(part, python_codec(part.charset)))
        else:
            mail.parts.append(Part(part.kind, part.payload))
    return mail


def _field_text(value: str) -> str:
    value = unescaped(value)
    if "=?" not in value:
        return value
    try:
        return "".join(_piece_text(piece, charset) for piece, charset in decode_header(value))
    except (HeaderParseError, ValueError):
        return value


def _piece_text(piece: str | bytes, charset: str | None) -> str:
    if isinstance(piece, str):
        return piece
    if charset:
        return piece.decode(python_codec(charset), "replace")
    return piece.decode("raw-unicode-escape")
