"""A message as its reader sees it. Databases hold digests of this, so a change needs a new format number."""

import codecs
import email.policy
import hashlib
import html
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import webencodings

from bayeswork.text.mime import AnyMessage, Field, RawPart, raw_parts, unescaped, unquoted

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
