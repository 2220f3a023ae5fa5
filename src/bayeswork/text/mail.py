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

from bayeswork.text.mime import AnyMessage, Field, RawPart, raw_parts, unescaped

# What the sender wrote. Any other field may be added or rewritten on the way, and the message is still the same.
_OWN_FIELDS = {"from", "to", "cc", "subject", "date", "message-id"}
# What mail programs and filters note down about a message would give its label away.
_NOTE = re.compile(
    r"status|lines|content-length|x-(?:status|keywords|uid|imap|mozilla|evolution|gmail-labels|bogosity)"
    r"|.*(?:spam|junk|phish|verdict|-scl$)"
)
# Python has these codecs but mail does not, and some take quadratic time or raise warnings.
_NOT_CHARSETS = {"punycode", "idna", "unicode-escape", "raw-unicode-escape"}
# Unicode's default ignorable code points, such as the soft hyphen and the zero-width space.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_ENTITY = re.compile(r"&(?:shy;?|#[0-9]{1,19}+;?|#[xX][0-9a-fA-F]{1,19}+;?|(?!nbsp)[a-zA-Z]{3,30}+;)")
_ENCODED_WORD_START = re.compile(r"=\?([^?*\s]++)[^?\s]*+(?=\?[bBqQ]\?)")
_QUOTED_FROM = re.compile(r"\n>++(?=From )")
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
        pieces = [_utf8(text) for text in chain(*sorted(self.fields), *self.parts)]
        for part in self.attachments:
            pieces.append(part.content() or _utf8(part.payload or ""))
        return digest_of(pieces)


_NO_MAIL = Mail([], [], [])


def parse(message: AnyMessage) -> Mail:
    """Decode a message's fields and text."""
    mail = Mail([], [], [])
    for part in raw_parts(_out_of_emlx(message)):
        for name, value in part.fields:
            if not is_note(name):
                is_plain = value.isascii() and "=?" not in value
                mail.fields.append((name, value if is_plain else _field_text(value)))
        if part.payload is None:
            continue
        if part.is_text():
            mail.parts.append(_visible(text_part(part, _codec(part.charset))))
        else:
            mail.attachments.append(part)
    return mail


@lru_cache(maxsize=1_000)
def is_note(field_name: str) -> bool:
    return bool(_NOTE.match(field_name))


def digest_of(pieces: Iterable[bytes]) -> bytes:
    """Sixteen bytes that stand for the pieces, whatever their white space."""
    joined = b" \xff ".join(pieces)  # no UTF-8 text has the byte FF, so it keeps the pieces apart
    return hashlib.sha256(b" ".join(joined.split())).digest()[:16]


def text_part(part: RawPart, codec: str) -> Part:
    """The part's text, without the ">" that an mbox puts before a line starting with "From "."""
    content = part.content()
    text = unescaped(part.payload or "") if content is None else content.decode(codec, "replace")
    if ">From " in text:
        text = _QUOTED_FROM.sub("\n", "\n" + text)
    return Part(part.kind if part.kind.startswith("text/") else "text/plain", text)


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
    # The table has ASCII as Windows-1252, and UTF-16 as little-endian whatever its byte order mark.
    if label.isascii() and label not in ("ascii", "us-ascii", "utf-16") and (encoding := webencodings.lookup(label)):
        label = encoding.codec_info.name
    return python_codec(label)


@lru_cache(maxsize=1_000)
def _field_text(value: str) -> str:
    text = unescaped(value)
    if "=?" in text:
        unfolded = "".join(text.splitlines()).encode(errors="replace").decode()
        relabelled = _ENCODED_WORD_START.sub(lambda start: f"=?{_codec(start[1])}", unfolded)
        try:
            # Every field is read as free text: `email` would rewrite addresses, and drop what it cannot parse.
            text = str(email.policy.default.header_factory("subject", relabelled))
        except UnicodeError:  # an encoded word holds half of a surrogate pair
            text = unfolded
    return _INVISIBLE.sub("", text)


def _visible(part: Part) -> Part:
    text = part.text
    if part.kind == "text/html":
        text = _ENTITY.sub(lambda entity: "" if _INVISIBLE.fullmatch(html.unescape(entity[0])) else entity[0], text)
    if not text.isascii():
        text = _INVISIBLE.sub("", text)
    return part if text is part.text else Part(part.kind, text)


def _out_of_emlx(message: AnyMessage) -> AnyMessage:
    """Apple Mail saves a message between a line with its length and a property list."""
    if isinstance(message, bytes) and (length := _EMLX_LENGTH.match(message)):
        inner, found, _ = message[length.end() :].rpartition(b"<?xml")
        if found and b"<plist" in message[len(inner) :]:
            return inner
        if length.end() + int(length[1]) == len(message):
            return message[length.end() :]
    return message


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
