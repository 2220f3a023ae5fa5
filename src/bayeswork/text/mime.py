"""Splitting a message, however broken, into its MIME parts. Nothing is decoded yet.

Databases of every format know their messages by what this finds.
"""

import codecs
import copy
import re
from collections.abc import Iterator
from contextlib import suppress
from email.feedparser import FeedParser
from email.message import Message
from email.policy import Compat32
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple, TypeAlias, cast

from bayeswork.model.errors import TooLargeError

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
