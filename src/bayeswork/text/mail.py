"""A message as its reader sees it, however broken: decoded headers and parts."""

import codecs
import hashlib
import re
from email.errors import HeaderParseError
from email.feedparser import FeedParser
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from typing import Any, NamedTuple

from bayeswork.errors import BayesworkError

# The standard library's parser slows with the depth of nesting and with the square of a header's length.
DEEPEST = 20
LONGEST_HEADER = 2_000

_FIRST_FIELD = re.compile(r"(?:From [^\n]*+\n)?[!-9;-~]++:")
_MAIL_FIELD = re.compile(r"(?im)^(?:from|to|subject|received|return-path|message-id|mime-version|content-type):")
_QUOTED_FROM = re.compile(r"\n>++(?=From )")
# Mail programs and filters add these after delivery: they would give the label away, and make a moved message new.
_LOCAL_FIELD = re.compile(
    r"status$|lines$|content-length$|x-(?:status|keywords|uid|imap|mozilla|evolution|gmail-labels|spam|bogosity|bayeswork)"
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
        text = " ".join(f"{name} {value}" for name, value in (*self.headers, *self.parts))
        return hashlib.sha256(b" ".join(text.encode(errors="surrogatepass").split())).digest()[:16]


class _Policy(Compat32):
    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:LONGEST_HEADER]


class _ShallowMessage(Message):
    """A part that counts as plain text when nested too deeply."""

    depth = 0

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        super().attach(payload)

    def get_content_type(self) -> str:
        return super().get_content_type() if self.depth < DEEPEST else "text/plain"

    def get_boundary(self, failobj: Any = None) -> Any:
        try:
            return super().get_boundary(failobj)
        except (TypeError, ValueError):  # malformed RFC 2231 parameters
            return failobj


_POLICY = _Policy(message_factory=_ShallowMessage)


def parse(message: object) -> Mail:
    """Read raw bytes, a string or an `email` message. What does not start with mail headers is plain text."""
    if isinstance(message, Message):
        return _decoded(message)
    if isinstance(message, bytes | bytearray):
        is_utf16 = message.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        message = message.removeprefix(codecs.BOM_UTF8)
        message = message.decode("utf-16", "replace") if is_utf16 else message.decode("ascii", "surrogateescape")
    if not isinstance(message, str):
        raise BayesworkError(f"A message is bytes, a string, an email message or a Path, not {message!r:.40}")
    text = message.lstrip("\ufeff\r\n").replace("\r\n", "\n")
    head, _, body = text.partition("\n\n")
    if not (_FIRST_FIELD.match(head) and _MAIL_FIELD.search(head)):
        return Mail([], [Part("text/plain", _unquoted(_unescaped(text)))])
    # The parser goes line by line, so it sees the body only when there are parts to find.
    parsed = _parsed(head + "\n")
    if parsed.get_content_maintype() in ("multipart", "message") or parsed._payload:  # type: ignore[attr-defined]
        return _decoded(_parsed(text))
    parsed.set_payload(body)
    return _decoded(parsed)


def _parsed(text: str) -> Message:
    parser = FeedParser(policy=_POLICY)
    parser.feed(text)
    return parser.close()


def _decoded(message: Message) -> Mail:
    mail, waiting = Mail([], []), [message]
    while waiting:
        original: Any = waiting.pop()
        # A plain copy, so that the policy of a message that the caller parsed makes no difference.
        part = Message(_POLICY)
        for name, value in original.raw_items():
            name, value = name.lower(), str(value)
            if not _LOCAL_FIELD.match(name):
                mail.headers.append((name, _header_text(value[:LONGEST_HEADER])))
            if name.startswith("content-"):
                part.set_raw(name, value)
        if original.is_multipart():
            waiting += reversed(original.get_payload())
        else:
            mail.parts.append(_part(part, original._payload or ""))
    return mail


def _part(part: Message, payload: str) -> Part:
    kind = part.get_content_type()
    # A multipart without its boundary, or nested too deeply, still has words.
    if not kind.startswith(("text/", "multipart/", "message/")):
        return Part(kind, payload)
    try:
        part.set_payload(payload.encode("ascii", "surrogateescape"))
        text = _text(part.get_payload(decode=True), part.get_content_charset())
    except (TypeError, ValueError):  # the payload is text already, or its parameters are malformed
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
