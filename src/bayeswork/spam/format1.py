"""The mail decoder of spam database format 1, preserved with its faults.

A database stores only a digest of each message. Finding a message there and subtracting its tokens therefore needs
exactly the decoding that trained it, so this module's behaviour must not change.
"""

from collections.abc import Iterable, Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from itertools import chain
from typing import NamedTuple

from bayeswork.spam.graham import Graham
from bayeswork.spam.mail import (
    AnyMessage,
    Field,
    Mail,
    TextPart,
    decode_surrogates,
    decode_text_part,
    find_python_codec,
    hash_pieces,
    is_annotation,
    split_mime,
)
from bayeswork.spam.method import Method

_ENCODING_FIELD = "content-transfer-encoding"
_SKIPPED_FIELDS = (
    *("status", "lines", "content-length", "x-status", "x-keywords", "x-uid", "x-imap", "x-mozilla", "x-evolution"),
    *("x-gmail-labels", "x-spam", "x-bogosity"),
)


class Format1Mail(NamedTuple):
    fields: list[Field]
    parts: list[TextPart]  # includes the attachments, undecoded

    def compute_digest(self) -> bytes:
        return hash_pieces(chain(*self.fields, *self.parts))

    def tokenise(self, method: Method) -> Iterable[str]:
        parts = [part for part in self.parts if part.media_type.startswith("text/")]
        if isinstance(method, Graham):  # in format 1 it dropped HTML comments from plain text too
            parts = [TextPart("text/html", part.text) for part in parts]
        return method.tokenise(Mail(self.fields, parts, []))


def generate_format1_variants(message: AnyMessage) -> Iterator[Format1Mail]:
    """Yield the message as given, then as it may have been before a gateway annotated it or recoded it as base64."""
    fields, parts = _parse_format1(message)
    yield Format1Mail(fields, parts)
    original = [(name, value) for name, value in fields if not is_annotation(name)]
    if original != fields:
        yield Format1Mail(original, parts)
    if recoded := {field for field in original if field[0] == _ENCODING_FIELD and field[1].lower() == "base64"}:
        yield Format1Mail([field for field in original if field not in recoded], parts)
        for encoding in ("7bit", "8bit", "quoted-printable"):
            yield Format1Mail([(_ENCODING_FIELD, encoding) if field in recoded else field for field in original], parts)


def _parse_format1(message: AnyMessage) -> Format1Mail:
    parts = split_mime(message)
    if isinstance(parts, str):
        return Format1Mail([], [TextPart("text/plain", parts)])
    mail = Format1Mail([], [])
    for part in parts:
        fields = [(name, value) for name, value in part.fields if not name.startswith(_SKIPPED_FIELDS)]
        mail.fields.extend((name, _decode_field(value)) for name, value in fields)
        if part.payload is None:
            continue
        if part.is_text():
            mail.parts.append(decode_text_part(part, find_python_codec(part.charset)))
        else:
            mail.parts.append(TextPart(part.media_type, part.payload))
    return mail


def _decode_field(value: str) -> str:
    value = decode_surrogates(value)
    if "=?" not in value:
        return value
    try:
        return "".join(_decode_piece(piece, charset) for piece, charset in decode_header(value))
    except (HeaderParseError, ValueError):
        return value


def _decode_piece(piece: str | bytes, charset: str | None) -> str:
    if isinstance(piece, str):
        return piece
    if charset:
        return piece.decode(find_python_codec(charset), "replace")
    return piece.decode("raw-unicode-escape")
