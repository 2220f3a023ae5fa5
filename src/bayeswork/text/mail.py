"""A message as its reader sees it, however broken: decoded headers and parts."""

import codecs
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.feedparser import FeedParser
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from functools import lru_cache
from itertools import chain, count
from typing import Any, NamedTuple

from bayeswork.model.errors import BayesworkError, TooLargeError

# The standard library's parser slows with the depth of nesting and with the square of a header's length.
DEEPEST = 20
MOST_PARTS = 1_000
LONGEST_HEADER = 2_000

_FIRST_FIELD = re.compile(r"(?:From [^\n]*+\n)?[!-9;-~]++:")
_MAIL_FIELD = re.compile(r"(?im)^(?:from|to|subject|received|return-path|message-id|mime-version|content-type):")
_FIELD = re.compile(r"^([!-9;-~]++):[ \t]*+(.*+(?:\n[ \t].*+)*+)", re.MULTILINE)
_FIELDS = re.compile(rf"(?:From .*+\n)?+(?:{_FIELD.pattern}\n?)++", re.MULTILINE)
_HAS_PARTS = re.compile("m(?:ultipart|essage)/")
_QUOTED_FROM = re.compile(r"\n>++(?=From )")
# Mail programs and filters add these after delivery: they would give the label away, and make a moved message new.
_LOCAL_FIELDS = (
    *("status", "lines", "content-length", "x-status", "x-keywords", "x-uid", "x-imap", "x-mozilla", "x-evolution"),
    *("x-gmail-labels", "x-spam", "x-bogosity"),
)
# Python has these codecs but mail does not, and some take quadratic time or raise warnings.
_NOT_CHARSETS = {"punycode", "idna", "unicode-escape", "raw-unicode-escape"}


class Part(NamedTuple):
    kind: str  # such as text/html
    text: str  # as it was sent, unless the kind is text


class Mail(NamedTuple):
    headers: list[tuple[str, str]]  # of every part, named in lower case
    parts: list[Part]

    def digest(self) -> bytes:
        """The same for a message in any container, with any line ends and header folding."""
        # No UTF-8 text has the byte FF, so it keeps the fields apart.
        data = b" \xff ".join([text.encode(errors="surrogatepass") for pair in chain(*self) for text in pair])
        return hashlib.sha256(b" ".join(data.split())).digest()[:16]


class _Policy(Compat32):
    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:LONGEST_HEADER]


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


_RawPart = tuple[list[tuple[str, str]], str | None]  # its fields, and its payload unless that is further parts


def parse(message: object) -> Mail:
    """Read raw bytes, a string or an `email` message. What does not start with mail headers is plain text."""
    if isinstance(message, Message):
        return _decoded(_walk(message))
    if isinstance(message, bytes | bytearray):
        is_utf16 = message.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        message = message.removeprefix(codecs.BOM_UTF8)
        message = message.decode("utf-16", "replace") if is_utf16 else message.decode("ascii", "surrogateescape")
    if not isinstance(message, str):
        raise BayesworkError(f"A message is bytes, a string, an email message or a Path, not {message!r:.40}")
    text = (message.replace("\r\n", "\n").replace("\r", "\n") if "\r" in message else message).lstrip("\ufeff\n")
    head, blank_line, body = text.partition("\n\n")
    is_one_line = not blank_line and "\n" not in head.rstrip()
    if is_one_line or not (_FIRST_FIELD.match(head) and _MAIL_FIELD.search(head)):
        return Mail([], [Part("text/plain", _unquoted(_unescaped(text)))])
    # The parser goes line by line, which nearly doubles the time to read, so a single part does without it.
    if not _FIELDS.fullmatch(head) or _HAS_PARTS.search(head.lower()):
        with suppress(TooLargeError):  # then the body is read as one text
            parser = FeedParser(policy=_Policy(message_factory=_GuardedMessage))
            parser.feed(text)
            return _decoded(_walk(parser.close()))
    return _decoded([(_FIELD.findall(head), body)])


def _walk(message: Message) -> Iterator[_RawPart]:
    """Unlike `Message.walk` and `get_payload`, this neither recurses nor decodes."""
    waiting: list[Any] = [message]
    while waiting:
        part = waiting.pop()
        if part.is_multipart():
            waiting += reversed(part.get_payload())
        fields = [(name, str(value)) for name, value in part.raw_items()]
        yield fields, None if part.is_multipart() else part._payload or ""


def _decoded(raw_parts: Iterable[_RawPart]) -> Mail:
    mail = Mail([], [])
    for fields, payload in raw_parts:
        kept = [
            (key, value[:LONGEST_HEADER])
            for name, value in fields
            if not (key := name.lower()).startswith(_LOCAL_FIELDS)
        ]
        mail.headers.extend([(name, v if v.isascii() and "=?" not in v else _header_text(v)) for name, v in kept])
        if payload is not None:
            first = dict(reversed(kept))
            mail.parts.append(_part(payload, first.get("content-type", ""), first.get("content-transfer-encoding", "")))
    return mail


@lru_cache(maxsize=1_000)
def _kind_and_charset(content_type: str) -> tuple[str, str | None]:
    part = _GuardedMessage(_Policy())
    part.set_raw("content-type", content_type)
    return part.get_content_type(), part.get_content_charset()


def _part(payload: str, content_type: str, encoding: str) -> Part:
    kind, charset = _kind_and_charset(content_type)
    # A multipart without its boundary, or past the limits, still has words.
    if not kind.startswith(("text/", "multipart/", "message/")):
        return Part(kind, payload)
    try:
        data: Any = payload.encode("ascii", "surrogateescape")
        if encoding:
            part = Message(_Policy())
            part.set_raw("content-transfer-encoding", encoding.strip())
            part.set_payload(payload)
            data = part.get_payload(decode=True)
        text = _text(data, charset)
    except ValueError:  # the payload is text already
        text = _unescaped(payload)
    return Part(kind if kind.startswith("text/") else "text/plain", _unquoted(text))


def _header_text(value: str) -> str:
    value = _unescaped(value)
    if "=?" not in value:
        return value
    try:
        pieces = decode_header(value)
        return "".join(
            piece
            if isinstance(piece, str)
            else _text(piece, charset)
            if charset
            else piece.decode("raw-unicode-escape")
            for piece, charset in pieces
        )
    except (HeaderParseError, ValueError):
        return value


def _text(data: Any, charset: str | None) -> str:
    try:
        codec = codecs.lookup(charset or "utf-8").name
        return data.decode("utf-8" if codec == "ascii" or codec in _NOT_CHARSETS else codec, "replace")
    except (LookupError, ValueError):
        return data.decode("utf-8", "replace")


def _unescaped(text: str) -> str:
    """Bytes that declare no charset, read as UTF-8."""
    try:
        return text if text.isascii() else text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    except UnicodeEncodeError:
        return text


def _unquoted(text: str) -> str:
    """Without the ">" that an mbox puts before a line starting with "From "."""
    return _QUOTED_FROM.sub("\n", "\n" + text) if ">From " in text else text
