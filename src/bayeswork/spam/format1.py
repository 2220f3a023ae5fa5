"""The mail decoder of spam database format 1, preserved with its faults.

A database stores only a digest of each message. Finding a message there and subtracting its tokens therefore needs
exactly the decoding that trained it, so this module's behaviour must not change.
"""

from collections.abc import Iterable, Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from itertools import chain
from typing import NamedTuple

from bayeswork.spam.decoders import FIXED, INSTALLED, Decoder
from bayeswork.spam.graham import Graham
from bayeswork.spam.mail import (
    AnyMessage,
    Field,
    Mail,
    RawPart,
    TextPart,
    decode_surrogates,
    decode_text_part,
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
    """Yield each form in which format 1 may have stored the message, the likeliest first."""
    parts = split_mime(message)
    fixed = _decode_parts(parts, FIXED)
    yield from _generate_earlier_copies(*fixed)
    if (installed := _decode_parts(parts, INSTALLED)) != fixed:
        yield from _generate_earlier_copies(*installed)


def _generate_earlier_copies(fields: list[Field], parts: list[TextPart]) -> Iterator[Format1Mail]:
    """Yield the message as given, then as it may have been before a gateway annotated it or recoded it as base64."""
    yield Format1Mail(fields, parts)
    original = [(name, value) for name, value in fields if not is_annotation(name)]
    if original != fields:
        yield Format1Mail(original, parts)
    if recoded := {field for field in original if field[0] == _ENCODING_FIELD and field[1].lower() == "base64"}:
        yield Format1Mail([field for field in original if field not in recoded], parts)
        for encoding in ("7bit", "8bit", "quoted-printable"):
            yield Format1Mail([(_ENCODING_FIELD, encoding) if field in recoded else field for field in original], parts)


def _decode_parts(parts: list[RawPart] | str, decoder: Decoder) -> Format1Mail:
    if isinstance(parts, str):
        return Format1Mail([], [TextPart("text/plain", parts)])
    mail = Format1Mail([], [])
    for part in parts:
        fields = [(name, value) for name, value in part.fields if not name.startswith(_SKIPPED_FIELDS)]
        mail.fields.extend((name, _decode_field(value, decoder)) for name, value in fields)
        if part.payload is None:
            continue
        if part.is_text():
            mail.parts.append(decode_text_part(part, decoder.find_python_codec(part.charset), decoder))
        else:
            mail.parts.append(TextPart(part.media_type, part.payload))
    return mail


def _decode_field(value: str, decoder: Decoder) -> str:
    value = decode_surrogates(value)
    if "=?" not in value:
        return value
    try:
        pieces = decode_header(decoder.trim_encoded_words(value))
        return "".join(_decode_piece(piece, charset, decoder) for piece, charset in pieces)
    except (HeaderParseError, ValueError):
        return value


def _decode_piece(piece: str | bytes, charset: str | None, decoder: Decoder) -> str:
    if isinstance(piece, str):
        return piece
    if charset:
        return piece.decode(decoder.find_python_codec(charset), "replace")
    return piece.decode("raw-unicode-escape")
