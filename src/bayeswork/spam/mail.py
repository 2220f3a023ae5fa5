"""MIME parsing: from a raw message to its decoded header fields and text.

`split_mime` splits a message, however malformed, into undecoded parts, and `parse_mail` decodes them to what a reader
would see. Spam databases identify a message by a digest of the result, so a change needs a new format number.
Databases of every format depend on `split_mime`.
"""

import codecs
import copy
import email.policy
import hashlib
import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.feedparser import FeedParser
from email.message import Message
from email.policy import Compat32
from functools import lru_cache
from itertools import chain, count
from typing import Any, NamedTuple, TypeAlias, cast

from bayeswork.core.errors import TooLargeError
from bayeswork.spam.decoders import FIXED, INSTALLED, Decoder

# Higher limits keep more of an unusual message, but the `email` parser slows with the depth of nesting and with the
# square of a field's length.
MAX_MIME_DEPTH = 20
MAX_MIME_PARTS = 1_000
MAX_FIELD_LENGTH = 2_000

_CACHE_SIZE = 1_000  # header values recur; a larger cache catches more of them, and uses more memory

AnyMessage: TypeAlias = str | bytes | bytearray | Message
Field: TypeAlias = tuple[str, str]  # a header field's name and value

_FIRST_FIELD = re.compile(r"(?:From [^\n]*+\n)?[!-9;-~]++:")
_MAIL_FIELD = re.compile(r"(?im)^(?:from|to|subject|received|return-path|message-id|mime-version|content-type):")
_FIELD = re.compile(r"^([!-9;-~]++):[ \t]*+(.*+(?:\n[ \t].*+)*+)", re.MULTILINE)
_ONLY_FIELDS = re.compile(rf"(?:From .*+\n)?+(?:{_FIELD.pattern}\n?)++", re.MULTILINE)
_QUOTED_FROM = re.compile(r"\n>++(?=From )")

# These fields identify a message. Any other may be added or rewritten in transit.
_IDENTITY_FIELDS = {"from", "to", "cc", "subject", "date", "message-id"}
# Fields added by mail clients and other filters, which would leak the label into training.
_ANNOTATION_FIELD = re.compile(
    r"status|lines|content-length|x-(?:status|keywords|uid|imap|mozilla|evolution|gmail-labels|bogosity)"
    r"|.*(?:spam|junk|phish|verdict|-scl$)"
)
_VERDICT_IN_SUBJECT = re.compile(r"^\s*+[\[{*]++ ?(?:possible |suspected )?spam[?:\d. ]*+[\]}*]++\s*", re.IGNORECASE)
# Unicode's default ignorable code points, such as the soft hyphen and the zero-width space.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_ENTITY = re.compile(r"&(?:shy;?|#[0-9]{1,19}+;?|#[xX][0-9a-fA-F]{1,19}+;?|(?!nbsp)[a-zA-Z]{3,30}+;)")
_WORD_BREAK_TAG = re.compile(r"<[wW][bB][rR] ?/?>")
_ENCODED_WORD_START = re.compile(r"=\?([^?*\s]++)[^?\s]*+(?=\?[bBqQ]\?)")
_EMLX_LENGTH = re.compile(rb"(\d{1,12}) *\r?\n")


class RawPart(NamedTuple):
    """An undecoded MIME part. Non-ASCII bytes are held as surrogate escapes, as in `email`."""

    fields: list[Field]  # names are in lower case
    media_type: str  # such as text/html
    charset: str | None
    transfer_encoding: str  # such as base64
    payload: str | None  # None for a container of other parts

    def is_text(self) -> bool:
        # A container that lacks its boundary, or exceeds the limits, is read as text.
        return self.media_type.startswith(("text/", "multipart/", "message/"))

    def decode_payload(self, decoder: Decoder) -> bytes | None:
        """Undo the transfer encoding. Return None if the payload holds non-ASCII text, and so is decoded already."""
        try:
            raw = (self.payload or "").encode("ascii", "surrogateescape")
            if not self.transfer_encoding:
                return raw
            part = Message(_TruncatingPolicy())
            part["content-transfer-encoding"] = self.transfer_encoding
            payload = self.payload or ""
            part.set_payload(decoder.trim_base64(payload) if self.transfer_encoding.lower() == "base64" else payload)
            return cast(bytes, part.get_payload(decode=True))
        except ValueError:
            return None


class TextPart(NamedTuple):
    media_type: str  # such as text/html
    text: str


class Mail(NamedTuple):
    """A decoded message."""

    fields: list[Field]  # those of every MIME part
    parts: list[TextPart]
    attachments: list[RawPart]

    def split_route(self) -> tuple["Mail", "Mail"]:
        """Split into the content, which every copy shares, and the route: the other fields of this copy."""
        if not self.fields:
            return self, Mail([], [], [])
        identity = [(name, value) for name, value in self.fields if name in _IDENTITY_FIELDS]
        route = [(name, value) for name, value in self.fields if name not in _IDENTITY_FIELDS]
        return Mail(identity, self.parts, self.attachments), Mail(route, [], [])

    def compute_digest(self, decoder: Decoder) -> bytes:
        """Return a hash that does not depend on the order of fields, the encoding or the line endings."""
        payloads = [part.decode_payload(decoder) or part.payload or "" for part in self.attachments]
        return hash_pieces(chain(*sorted(self.fields), *self.parts, payloads))


class _TruncatingPolicy(Compat32):
    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:MAX_FIELD_LENGTH]


class _BoundedMessage(Message):
    """A message that stops the parser when its parts are too many or nest too deeply."""

    depth = 0
    part_counter: Iterator[int] | None = None  # shared by all the parts of a message

    def attach(self, payload: Any) -> None:
        self.part_counter = payload.part_counter = self.part_counter or count(1)
        payload.depth = self.depth + 1
        if payload.depth > MAX_MIME_DEPTH or next(self.part_counter) > MAX_MIME_PARTS:
            raise TooLargeError("The message has too many parts")
        super().attach(payload)

    def get_param(self, param: str, failobj: Any = None, *arguments: Any, **options: Any) -> Any:
        """Ignore any RFC 2231 charset, since boundaries and charset names are always ASCII."""
        try:
            value = super().get_param(param, failobj, *arguments, **options)
        except (TypeError, ValueError):
            return failobj
        return value[2] if isinstance(value, tuple) else value


def split_mime(message: AnyMessage) -> list[RawPart] | str:
    """Return the MIME parts, outermost first, or the text itself if it does not start with mail headers."""
    if isinstance(message, Message):
        return list(_walk_parts(message))
    text = _normalise_input(message)
    head, blank_line, body = text.partition("\n\n")
    is_one_line = not blank_line and "\n" not in head.rstrip()
    if is_one_line or not is_mail_header(head):
        return _unquote_from_lines(decode_surrogates(text))
    lowered = head.lower()
    # The parser works line by line, so a well-formed message of one part is split much faster without it.
    if "multipart/" in lowered or "message/" in lowered or not _ONLY_FIELDS.fullmatch(head):
        with suppress(TooLargeError):  # then the body is read as one text
            parser = FeedParser(policy=_TruncatingPolicy(message_factory=_BoundedMessage))
            parser.feed(text)
            return list(_walk_parts(parser.close()))
    return [_make_raw_part(_FIELD.findall(head), body)]


def is_mail_header(head: str) -> bool:
    """Return whether the lines start with a header field and include one that is specific to mail."""
    return bool(_FIRST_FIELD.match(head) and _MAIL_FIELD.search(head))


def decode_surrogates(text: str) -> str:
    """Decode the surrogate-escaped bytes in a text as UTF-8."""
    if text.isascii():
        return text
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    except UnicodeEncodeError:
        return text


def _unquote_from_lines(text: str) -> str:
    """Remove the ">" that an mbox puts before a line starting with "From "."""
    return _QUOTED_FROM.sub("\n", "\n" + text) if ">From " in text else text


def _normalise_input(message: str | bytes | bytearray) -> str:
    """Return the message as a string with LF line endings, and no byte order mark or leading blank lines."""
    if isinstance(message, str):
        text = message
    elif message.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = message.decode("utf-16", "replace")
    else:
        text = message.removeprefix(codecs.BOM_UTF8).decode("ascii", "surrogateescape")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff\n")


def _walk_parts(message: Message) -> Iterator[RawPart]:
    """Yield the parts depth first. Unlike `Message.walk`, this does not recurse."""
    stack = [message]
    while stack:
        part = stack.pop()
        fields = [(name, str(value)) for name, value in part.raw_items()]
        if part.is_multipart():
            stack += reversed(cast(list[Message], part.get_payload()))
            yield _make_raw_part(fields, None)
        else:
            yield _make_raw_part(fields, _get_raw_payload(part))


def _get_raw_payload(part: Message) -> str:
    """Return the undecoded payload. `get_payload` applies any codec that the sender names, so use a copy with none."""
    bare = copy.copy(part)
    del bare["content-type"], bare["content-transfer-encoding"]
    try:
        text = cast(str, bare.get_payload() or "")
    except UnicodeEncodeError as error:  # it holds both text and undecoded bytes
        return error.object
    if "\ufffd" in text:  # the replacement character may stand for non-ASCII bytes
        raw = cast(bytes, bare.get_payload(decode=True))
        if raw.decode("ascii", "replace") == text:
            return raw.decode("ascii", "surrogateescape")
    return text


def _make_raw_part(fields: list[Field], payload: str | None) -> RawPart:
    fields = [(name.lower(), value[:MAX_FIELD_LENGTH]) for name, value in fields]
    first_values = dict(reversed(fields))
    media_type, charset = _parse_content_type(first_values.get("content-type", ""))
    return RawPart(fields, media_type, charset, first_values.get("content-transfer-encoding", "").strip(), payload)


@lru_cache(_CACHE_SIZE)
def _parse_content_type(content_type: str) -> tuple[str, str | None]:
    part = _BoundedMessage(_TruncatingPolicy())
    part.set_raw("content-type", content_type)
    return part.get_content_type(), part.get_content_charset()


def parse_mail(message: AnyMessage) -> Mail:
    """Decode a message's fields and text, dropping annotations and invisible characters."""
    return _decode_parts(split_mime(_unwrap_emlx(message)), FIXED)


def generate_decodings(message: AnyMessage) -> Iterator[tuple[Mail, Decoder]]:
    """Yield the message as `parse_mail` gives it, then as bayeswork 0.2 would here, if that could differ."""
    parts = split_mime(_unwrap_emlx(message))
    yield _decode_parts(parts, FIXED), FIXED
    if not isinstance(parts, str) and any(map(_depends_on_decoder, parts)):
        yield _decode_parts(parts, INSTALLED), INSTALLED


def _depends_on_decoder(part: RawPart) -> bool:
    return (
        part.transfer_encoding.lower() == "base64"
        or FIXED.find_codec(part.charset) != INSTALLED.find_codec(part.charset)
        or any("=?" in value for _, value in part.fields)
    )


def _decode_parts(parts: list[RawPart] | str, decoder: Decoder) -> Mail:
    if isinstance(parts, str):
        return Mail([], [TextPart("text/plain", _strip_invisible(parts))], [])
    mail = Mail([], [], [])
    for part in parts:
        for name, value in part.fields:
            if is_annotation(name):
                continue
            text = value if value.isascii() and "=?" not in value else _decode_field(value, decoder)
            if name == "subject":
                text = _VERDICT_IN_SUBJECT.sub("", text)
            mail.fields.append((name, text))
        if part.payload is None:
            continue
        if part.is_text():
            media_type, text = decode_text_part(part, decoder.find_codec(part.charset), decoder)
            text = _strip_invisible_html(text) if media_type == "text/html" else _strip_invisible(text)
            mail.parts.append(TextPart(media_type, text))
        else:
            mail.attachments.append(part)
    return mail


@lru_cache(_CACHE_SIZE)
def is_annotation(field_name: str) -> bool:
    return bool(_ANNOTATION_FIELD.match(field_name))


def hash_pieces(pieces: Iterable[str | bytes]) -> bytes:
    """Return 16 bytes of the SHA-256 of the pieces, with runs of white space collapsed."""
    encoded = [piece.encode("utf-8", "surrogatepass") if isinstance(piece, str) else piece for piece in pieces]
    joined = b" \xff ".join(encoded)  # the byte FF never occurs in UTF-8, so it is a safe separator
    return hashlib.sha256(b" ".join(joined.split())).digest()[:16]


def decode_text_part(part: RawPart, codec: str, decoder: Decoder) -> TextPart:
    content = part.decode_payload(decoder)
    text = decode_surrogates(part.payload or "") if content is None else content.decode(codec, "replace")
    return TextPart(part.media_type if part.media_type.startswith("text/") else "text/plain", _unquote_from_lines(text))


@lru_cache(_CACHE_SIZE)
def _decode_field(value: str, decoder: Decoder) -> str:
    """Decode the raw bytes and RFC 2047 encoded words in a field's value."""
    text = decode_surrogates(value)
    if "=?" in text:
        unfolded = text.replace("\r", "").replace("\n", "").encode(errors="replace").decode()
        relabelled = _ENCODED_WORD_START.sub(lambda start: f"=?{decoder.find_codec(start[1])}", unfolded)
        try:
            # Every field is read as free text: `email` would rewrite addresses, and drop what it cannot parse.
            text = str(email.policy.default.header_factory("subject", decoder.trim_encoded_words(relabelled)))
        except UnicodeError:  # an encoded word holds half of a surrogate pair
            text = unfolded
    return _strip_invisible(text)


def _strip_invisible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text)


def _strip_invisible_html(markup: str) -> str:
    markup = _ENTITY.sub(lambda entity: entity[0] if _strip_invisible(html.unescape(entity[0])) else "", markup)
    return _strip_invisible(_WORD_BREAK_TAG.sub("", markup))


def _unwrap_emlx(message: AnyMessage) -> AnyMessage:
    """Strip the length line and the property list that Apple Mail's .emlx format puts around a message."""
    if isinstance(message, bytes) and (length := _EMLX_LENGTH.match(message)):
        inner, separator, _ = message[length.end() :].rpartition(b"<?xml")
        if separator and b"<plist" in message[len(inner) :]:
            return inner
        if length.end() + int(length[1]) == len(message):
            return message[length.end() :]
    return message
