"""Splitting a message, however broken, into its MIME parts. Nothing is decoded yet.

Databases of every format know their messages by what this finds.

A message as its reader sees it. Databases hold digests of this, so a change needs a new format number.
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

import webencodings

from bayeswork.core.errors import TooLargeError

# The parser of `email` slows with the depth of nesting and with the square of a header's length.
DEEPEST = 20
MOST_PARTS = 1_000
LONGEST_FIELD = 2_000

AnyMessage: TypeAlias = str | bytes | bytearray | Message
Field: TypeAlias = tuple[str, str]  # a header's name and value

_FIRST_FIELD = re.compile(r"(?:From [^\n]*+\n)?[!-9;-~]++:")
_MAIL_FIELD = re.compile(r"(?im)^(?:from|to|subject|received|return-path|message-id|mime-version|content-type):")
_FIELD = re.compile(r"^([!-9;-~]++):[ \t]*+(.*+(?:\n[ \t].*+)*+)", re.MULTILINE)
_ONLY_FIELDS = re.compile(rf"(?:From .*+\n)?+(?:{_FIELD.pattern}\n?)++", re.MULTILINE)
_QUOTED_FROM = re.compile(r"\n>++(?=From )")


class RawPart(NamedTuple):
    """One part as it was sent. Bytes beyond ASCII are surrogates, as in `email`."""

    fields: list[Field]  # named in lower case
    kind: str  # such as text/html
    charset: str | None
    encoding: str  # such as base64
    payload: str | None  # None where the part only holds further parts

    def is_text(self) -> bool:
        # A multipart without its boundary, or past the limits, still has words.
        return self.kind.startswith(("text/", "multipart/", "message/"))

    def content(self) -> bytes | None:
        """The payload out of its transfer encoding, or None where it was given as text and not as bytes."""
        try:
            sent = (self.payload or "").encode("ascii", "surrogateescape")
            if not self.encoding:
                return sent
            part = Message(_ShortFields())
            part["content-transfer-encoding"] = self.encoding
            part.set_payload(self.payload or "")
            return cast(bytes, part.get_payload(decode=True))
        except ValueError:
            return None


class _ShortFields(Compat32):
    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:LONGEST_FIELD]


class _GuardedMessage(Message):
    """A part that stops the parser when there are too many, or they nest too deeply."""

    depth = 0
    numbers: Iterator[int] | None = None  # shared by all the parts of a message

    def attach(self, payload: Any) -> None:
        self.numbers = payload.numbers = self.numbers or count(1)
        payload.depth = self.depth + 1
        if payload.depth > DEEPEST or next(self.numbers) > MOST_PARTS:
            raise TooLargeError("The message has too many parts")
        super().attach(payload)

    def get_param(self, param: str, failobj: Any = None, *arguments: Any, **options: Any) -> Any:
        """For boundaries and charset names, which are ASCII whatever an RFC 2231 parameter claims."""
        try:
            value = super().get_param(param, failobj, *arguments, **options)
        except (TypeError, ValueError):
            return failobj
        return value[2] if isinstance(value, tuple) else value


def raw_parts(message: AnyMessage) -> list[RawPart] | str:
    """The message's parts, outermost first, or its text if it does not start with mail headers."""
    if isinstance(message, Message):
        return list(_walk(message))
    text = _as_lines(message)
    head, blank_line, body = text.partition("\n\n")
    is_one_line = not blank_line and "\n" not in head.rstrip()
    if is_one_line or not is_header(head):
        return unquoted(unescaped(text))
    lowered = head.lower()
    # The parser goes line by line, so a well-formed message of one part is read much faster without it.
    if "multipart/" in lowered or "message/" in lowered or not _ONLY_FIELDS.fullmatch(head):
        with suppress(TooLargeError):  # then the body is read as one text
            parser = FeedParser(policy=_ShortFields(message_factory=_GuardedMessage))
            parser.feed(text)
            return list(_walk(parser.close()))
    return [_raw_part(_FIELD.findall(head), body)]


def is_header(head: str) -> bool:
    """Whether these lines start with a field, and have one that only mail has."""
    return bool(_FIRST_FIELD.match(head) and _MAIL_FIELD.search(head))


def unescaped(text: str) -> str:
    """The text with its undecoded bytes read as UTF-8."""
    if text.isascii():
        return text
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    except UnicodeEncodeError:
        return text


def unquoted(text: str) -> str:
    """The text without the ">" that an mbox puts before a line starting with "From "."""
    return _QUOTED_FROM.sub("\n", "\n" + text) if ">From " in text else text


def _as_lines(message: str | bytes | bytearray) -> str:
    if isinstance(message, str):
        text = message
    elif message.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = message.decode("utf-16", "replace")
    else:
        text = message.removeprefix(codecs.BOM_UTF8).decode("ascii", "surrogateescape")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff\n")


def _walk(message: Message) -> Iterator[RawPart]:
    """Unlike `Message.walk`, this does not recurse."""
    waiting = [message]
    while waiting:
        part = waiting.pop()
        fields = [(name, str(value)) for name, value in part.raw_items()]
        if part.is_multipart():
            waiting += reversed(cast(list[Message], part.get_payload()))
            yield _raw_part(fields, None)
        else:
            yield _raw_part(fields, _payload_as_sent(part))


def _payload_as_sent(part: Message) -> str:
    """`get_payload` decodes by whatever codec the sender names, so it is asked of a copy that names none."""
    bare = copy.copy(part)
    del bare["content-type"], bare["content-transfer-encoding"]
    try:
        text = cast(str, bare.get_payload() or "")
    except UnicodeEncodeError as error:  # it holds both text and undecoded bytes
        return error.object
    if "\ufffd" in text:  # which may stand for bytes beyond ASCII
        sent = cast(bytes, bare.get_payload(decode=True))
        if sent.decode("ascii", "replace") == text:
            return sent.decode("ascii", "surrogateescape")
    return text


def _raw_part(fields: list[Field], payload: str | None) -> RawPart:
    fields = [(name.lower(), value[:LONGEST_FIELD]) for name, value in fields]
    first_values = dict(reversed(fields))
    kind, charset = _kind_and_charset(first_values.get("content-type", ""))
    return RawPart(fields, kind, charset, first_values.get("content-transfer-encoding", "").strip(), payload)


@lru_cache(maxsize=1_000)
def _kind_and_charset(content_type: str) -> tuple[str, str | None]:
    part = _GuardedMessage(_ShortFields())
    part.set_raw("content-type", content_type)
    return part.get_content_type(), part.get_content_charset()


# What the sender wrote. Any other field may be added or rewritten on the way, and the message is still the same.
_OWN_FIELDS = {"from", "to", "cc", "subject", "date", "message-id"}
# What mail programs and filters note down about a message would give its label away.
_NOTE = re.compile(
    r"status|lines|content-length|x-(?:status|keywords|uid|imap|mozilla|evolution|gmail-labels|bogosity)"
    r"|.*(?:spam|junk|phish|verdict|-scl$)"
)
_VERDICT_IN_SUBJECT = re.compile(r"^\s*+[\[{*]++ ?(?:possible |suspected )?spam[?:\d. ]*+[\]}*]++\s*", re.IGNORECASE)
# Python has these codecs but mail does not, and some take quadratic time or raise warnings.
_NOT_CHARSETS = {"punycode", "idna", "unicode-escape", "raw-unicode-escape"}
# The WHATWG's table has ASCII as Windows-1252, and UTF-16 as little-endian whatever its byte order mark.
_MISREAD_BY_BROWSERS = {"ascii", "us-ascii", "ansi_x3.4-1968", "utf-16"}
# Unicode's default ignorable code points, such as the soft hyphen and the zero-width space.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_ENTITY = re.compile(r"&(?:shy;?|#[0-9]{1,19}+;?|#[xX][0-9a-fA-F]{1,19}+;?|(?!nbsp)[a-zA-Z]{3,30}+;)")
_WORD_BREAK_TAG = re.compile(r"<[wW][bB][rR] ?/?>")
_ENCODED_WORD_START = re.compile(r"=\?([^?*\s]++)[^?\s]*+(?=\?[bBqQ]\?)")
_EMLX_LENGTH = re.compile(rb"(\d{1,12}) *\r?\n")


class Part(NamedTuple):
    kind: str  # such as text/html
    text: str


class Mail(NamedTuple):
    fields: list[Field]  # of every part
    parts: list[Part]  # those that are text
    attachments: list[RawPart]

    def own_and_route(self) -> tuple["Mail", "Mail"]:
        """What is the same in every copy of the message, and the fields that say how this copy came."""
        if not self.fields:
            return self, _NO_MAIL
        own = [(name, value) for name, value in self.fields if name in _OWN_FIELDS]
        route = [(name, value) for name, value in self.fields if name not in _OWN_FIELDS]
        return Mail(own, self.parts, self.attachments), Mail(route, [], [])

    def digest(self) -> bytes:
        """The same for equal fields and contents, in any order of fields, encoding and line ends."""
        contents = [part.content() or part.payload or "" for part in self.attachments]
        return digest_of(chain(*sorted(self.fields), *self.parts, contents))


_NO_MAIL = Mail([], [], [])


def parse(message: AnyMessage) -> Mail:
    """Decode a message's fields and text."""
    parts = raw_parts(_out_of_emlx(message))
    if isinstance(parts, str):
        return Mail([], [Part("text/plain", _visible(parts))], [])
    mail = Mail([], [], [])
    for part in parts:
        for name, value in part.fields:
            if is_note(name):
                continue
            text = value if value.isascii() and "=?" not in value else _field_text(value)
            if name == "subject":
                text = _VERDICT_IN_SUBJECT.sub("", text)
            mail.fields.append((name, text))
        if part.payload is None:
            continue
        if part.is_text():
            kind, text = text_part(part, _codec(part.charset))
            mail.parts.append(Part(kind, _visible_html(text) if kind == "text/html" else _visible(text)))
        else:
            mail.attachments.append(part)
    return mail


@lru_cache(maxsize=1_000)
def is_note(field_name: str) -> bool:
    return bool(_NOTE.match(field_name))


def digest_of(pieces: Iterable[str | bytes]) -> bytes:
    """Sixteen bytes that stand for the pieces, whatever their white space."""
    encoded = [piece.encode("utf-8", "surrogatepass") if isinstance(piece, str) else piece for piece in pieces]
    joined = b" \xff ".join(encoded)  # no UTF-8 text has the byte FF, so it keeps the pieces apart
    return hashlib.sha256(b" ".join(joined.split())).digest()[:16]


def text_part(part: RawPart, codec: str) -> Part:
    content = part.content()
    text = unescaped(part.payload or "") if content is None else content.decode(codec, "replace")
    return Part(part.kind if part.kind.startswith("text/") else "text/plain", unquoted(text))


@lru_cache(maxsize=1_000)
def python_codec(charset: str | None) -> str:
    """Python's codec of this name. Text that is labelled ASCII, wrongly or not at all is most often UTF-8."""
    try:
        codec = codecs.lookup(charset or "utf-8").name
        if codec == "ascii" or codec in _NOT_CHARSETS:
            return "utf-8"
        b" ".decode(codec, "replace")  # raises for codecs such as zlib, which give no text
    except (LookupError, ValueError):
        return "utf-8"
    return codec


@lru_cache(maxsize=1_000)
def _codec(charset: str | None) -> str:
    """The codec by the WHATWG's table of labels, as in mail programs, and by Python's for the rest."""
    label = (charset or "").lower()
    encoding = webencodings.lookup(label) if label.isascii() else None
    # "replacement" is the table's name for charsets that browsers refuse but mail uses, such as ISO-2022-KR.
    if encoding is None or encoding.name == "replacement" or label in _MISREAD_BY_BROWSERS:
        return python_codec(label)
    return python_codec(encoding.codec_info.name)


@lru_cache(maxsize=1_000)
def _field_text(value: str) -> str:
    text = unescaped(value)
    if "=?" in text:
        unfolded = text.replace("\r", "").replace("\n", "").encode(errors="replace").decode()
        relabelled = _ENCODED_WORD_START.sub(lambda start: f"=?{_codec(start[1])}", unfolded)
        try:
            # Every field is read as free text: `email` would rewrite addresses, and drop what it cannot parse.
            text = str(email.policy.default.header_factory("subject", relabelled))
        except UnicodeError:  # an encoded word holds half of a surrogate pair
            text = unfolded
    return _visible(text)


def _visible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text)


def _visible_html(page: str) -> str:
    page = _ENTITY.sub(lambda entity: entity[0] if _visible(html.unescape(entity[0])) else "", page)
    return _visible(_WORD_BREAK_TAG.sub("", page))


def _out_of_emlx(message: AnyMessage) -> AnyMessage:
    """Apple Mail saves a message between a line with its length and a property list."""
    if isinstance(message, bytes) and (length := _EMLX_LENGTH.match(message)):
        inner, found, _ = message[length.end() :].rpartition(b"<?xml")
        if found and b"<plist" in message[len(inner) :]:
            return inner
        if length.end() + int(length[1]) == len(message):
            return message[length.end() :]
    return message
