"""Finding the messages in files, folders, streams and whatever a caller passes."""

import bz2
import codecs
import gzip
import io
import lzma
import mimetypes
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from email.message import Message
from functools import cache
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeAlias

from bayeswork.core.errors import BayesworkError, FormatError
from bayeswork.spam.mail import AnyMessage, is_header

Source: TypeAlias = AnyMessage | PathLike[str]
Sources: TypeAlias = Source | Iterable[Source]

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# What Thunderbird, Apple Mail, Dovecot, Evolution, KMail and Windows keep beside the mail.
_HOUSEKEEPING = re.compile(
    r"(?i)\..*|.*\.(?:msf|cmeta|index|ids|emlxpart)|(?:msgFilterRules|popstate)\.dat|(?:filter|junk)log\.html"
    r"|table_of_contents|Info\.plist|dovecot[-.].*|Thumbs\.db|desktop\.ini"
)
_NOT_TEXT = (
    b"PK\x03\x04",
    b"\xd0\xcf\x11\xe0",
    b"!BDN",
    b"%PDF-",
    b"\x1f\x8b\x08",
    b"// <!-- <mdb:mork",
    b"{\\rtf",
    b"BEGIN:V",
)
_TEXT_TYPES = (None, "text/plain", "text/html", "message/rfc822")
# X-IMAP marks the placeholder in which Dovecot and Alpine keep a folder's own data.
_DELETED = re.compile(rb"\nX-(?:Mozilla-Status: *[0-9a-f]{3}[89a-f]|Status: *[A-Z]*D[A-Z]*|IMAP:)\s", re.IGNORECASE)
_TRASHED_IN_MAILDIR = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_MBOX_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+From ")
_DATED = re.compile(rb"From \S* +\w{3} \w{3} +\d+ \d+:\d\d")
_HEADER = re.compile(rb"[A-Za-z][\w-]*:(?!//)")
_FROM_LINE = re.compile(rb"\n(From .*+)(?=\n?(.*))")
_BLOCK_BYTES = 1 << 20
_HEAD_BYTES = 1 << 16


class OneMessage(bytes):
    """A message that has been found already, so that it is not split again if it looks like an mbox."""


def _listed(sources: Sources) -> Iterable[Source]:
    if isinstance(sources, AnyMessage) or not isinstance(sources, Iterable):
        return [sources]
    # These would iterate over keys, column names or lines.
    if isinstance(sources, Mapping) or hasattr(sources, "columns") or hasattr(sources, "readline"):
        raise BayesworkError(f"Give a message, a list or column of them, or a Path, not a {type(sources).__name__}")
    return sources


def messages_in(sources: Sources, with_deleted: bool = False) -> Iterator[AnyMessage]:
    for source in _listed(sources):
        yield from _opened(source, with_deleted)


def _opened(source: Source, with_deleted: bool) -> Iterable[AnyMessage]:
    """The messages at a path or in an mbox's contents, or else the message itself."""
    if isinstance(source, str):
        if "From " in source and _DATED.match(data := source.lstrip("\ufeff\r\n").encode(errors="surrogatepass")):
            found = read_stream(io.BytesIO(data), "mbox", with_deleted)
            return (message.decode(errors="surrogatepass") for _, message in found)
    elif isinstance(source, bytes | bytearray):
        if not isinstance(source, OneMessage) and _MBOX_START.match(source):
            return (message for _, message in read_stream(io.BytesIO(source), "mbox", with_deleted))
    elif isinstance(source, PathLike):
        return (message for _, message in read_mail(Path(source), with_deleted))
    elif not isinstance(source, Message):
        raise BayesworkError(f"A message is bytes, a string, an email message or a Path, not {source!r:.40}")
    return [source]


def checked_sources(sources: Sources) -> Iterator[Source]:
    """Each source. A string is a message, so one that names a file is almost surely a mistake."""
    for position, source in enumerate(_listed(sources)):
        # A list of names gives itself away at once. Further down a column of texts, sentences are not looked up,
        # and a bare word that some folder has as its name is chance.
        if isinstance(source, str) and (position == 0 or " " not in source or source.rpartition(".")[2].isalnum()):
            refuse_file_name(source, or_folder=position == 0 or os.sep in source)
        elif isinstance(source, list | tuple):  # a group of sources under one label
            list(checked_sources(source))
        yield source


def refuse_file_name(text: str, or_folder: bool) -> None:
    # Windows would go to the network for a name that starts with two slashes.
    if text[:2] in ("//", "\\\\", "/\\", "\\/") or not text.isprintable():
        return
    name = str(Path(text).expanduser()) if text[:2] == "~/" else text
    if os.access(name, os.F_OK) and (Path(name).is_file() or (or_folder and name.strip("./\\ "))):
        raise BayesworkError(
            f"{text!r} names a file or folder, but a string is the message itself; "
            f"pass Path({text!r}) to read the mail there, or bytes if this is the text"
        )


def read_mail(path: Path, with_deleted: bool = False) -> Iterator[tuple[str, bytes]]:
    """The place and bytes of each message in an mbox, a Maildir, a message's own file or a folder of such files."""
    if not path.is_dir():
        yield from _read_file(path, with_deleted, may_be_mbox=True)
        return
    maildir = [folder for folder in (path / "cur", path / "new") if folder.is_dir()]
    for folder in maildir or [path]:
        for entry in sorted(folder.iterdir()):
            if _HOUSEKEEPING.fullmatch(entry.name) or (_TRASHED_IN_MAILDIR.search(entry.name) and not with_deleted):
                continue
            if entry.is_dir():
                raise FormatError(f"holds the folder {entry.name}; name each folder of messages by itself", folder)
            if entry.is_file():
                yield from _read_file(entry, with_deleted, may_be_mbox=not maildir)


def read_stream(
    stream: IO[bytes], name: str, with_deleted: bool = False, may_be_mbox: bool = True
) -> Iterator[tuple[str, bytes]]:
    """The same for an open file. The `mailbox` module needs a file that it can seek in and write to."""
    first, second = stream.readline().removeprefix(codecs.BOM_UTF8), stream.readline()
    if not second and b"\r" in first.rstrip():  # lines that end in CR alone
        stream = io.BytesIO(first.replace(b"\r", b"\n"))
        first, second = stream.readline(), stream.readline()
    while first.isspace():
        first, second = second, stream.readline()
    if may_be_mbox and _starts_message(first, second):
        for number, message in enumerate(_split(second, stream), 1):
            if with_deleted or not _is_deleted(message):
                yield f"{name}:{number}", OneMessage(message)
    elif first or not may_be_mbox:
        start = first + second + stream.read(_HEAD_BYTES)
        _check_is_message(start, name)
        yield name, OneMessage(start + stream.read())


def _read_file(path: Path, with_deleted: bool, may_be_mbox: bool) -> Iterator[tuple[str, bytes]]:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        raise FormatError("is a table, not mail; read it, and pass its column of messages", path)
    with _OPENERS.get(suffix, open)(path, "rb") as stream:
        try:
            yield from read_stream(stream, str(path), with_deleted, may_be_mbox and suffix != ".eml")
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise FormatError(f"cannot be read: {error}", path) from None


def _check_is_message(start: bytes, name: str) -> None:
    """Without mail headers a file is a message only if it is plain text: anything else would spoil the counts."""
    if is_header(start.decode("latin-1")):
        return
    is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_binary = start.startswith(_NOT_TEXT) or (b"\0" in start and not is_utf16)
    if is_binary or _media_types().get(Path(name).suffix.lower()) not in _TEXT_TYPES:
        raise FormatError("is neither mail nor plain text; move it away, or export its messages as mbox or .eml", name)


@cache
def _media_types() -> dict[str, str]:
    """Python's own table of suffixes, which does not depend on the system's."""
    return mimetypes.MimeTypes().types_map[True]


def _is_deleted(message: bytes) -> bool:
    """Mail programs mark a deleted message, and leave it in the mbox until that is compacted."""
    head = _BLANK_LINE.split(message, maxsplit=1)[0]
    return bool(_DELETED.search(b"\n" + head + b"\n"))


def _starts_message(line: bytes, following: bytes) -> bool:
    # Some programs leave a body's "From " lines unquoted, so those five letters are not enough.
    return line.startswith(b"From ") and bool(_DATED.match(line) or _HEADER.match(following))


def _split(start: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    """The messages of an mbox after its first line, which is searched a block of whole lines at a time."""
    pieces: list[bytes] = []
    while block := start + stream.read(_BLOCK_BYTES) + stream.readline():
        start = stream.readline()  # the next block's first line says whether this one's last starts a message
        text, position = b"\n" + block + start, 1
        for line in _FROM_LINE.finditer(text):
            if line.start() < len(block) and _starts_message(line[1], line[2]):
                yield b"".join([*pieces, text[position : line.start() + 1]])
                pieces, position = [], line.end() + 1
        pieces.append(text[position : len(block) + 1])
    yield b"".join(pieces)
