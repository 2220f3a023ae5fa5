"""Readers for mbox files, Maildirs, single messages and folders of them.

The standard `mailbox` module needs a file that it can seek in and write to, so it cannot serve for standard input or
compressed files.
"""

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
from bayeswork.spam.mail import AnyMessage, is_mail_header

Source: TypeAlias = AnyMessage | PathLike[str]
Sources: TypeAlias = Source | Iterable[Source]

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Indexes and settings that Thunderbird, Apple Mail, Dovecot, Evolution, KMail and Windows keep beside the mail.
_METADATA_FILE = re.compile(
    r"(?i)\..*|.*\.(?:msf|cmeta|index|ids|emlxpart)|(?:msgFilterRules|popstate)\.dat|(?:filter|junk)log\.html"
    r"|table_of_contents|Info\.plist|dovecot[-.].*|Thumbs\.db|desktop\.ini"
)
_NON_TEXT_SIGNATURES = (
    b"PK\x03\x04",  # zip
    b"\xd0\xcf\x11\xe0",  # OLE, such as Outlook's .msg
    b"!BDN",  # Outlook's .pst
    b"%PDF-",
    b"\x1f\x8b\x08",  # gzip
    b"// <!-- <mdb:mork",  # Thunderbird's index
    b"{\\rtf",
    b"BEGIN:V",  # vCard and iCalendar
)
_TEXT_TYPES = (None, "text/plain", "text/html", "message/rfc822")
# X-IMAP marks the placeholder in which Dovecot and Alpine keep a folder's own data.
_DELETED = re.compile(rb"\nX-(?:Mozilla-Status: *[0-9a-f]{3}[89a-f]|Status: *[A-Z]*D[A-Z]*|IMAP:)\s", re.IGNORECASE)
_TRASHED_IN_MAILDIR = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$")
_UTF16_START = re.compile(rb"\xfe\xff|\xff\xfe(?!\0\0)")  # a byte order mark that is not UTF-32's
_BLANK_LINE = re.compile(rb"\n\r?\n")
_MBOX_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+From ")
_DATED_FROM = re.compile(rb"From \S* +\w{3} \w{3} +\d+ \d+:\d\d")
_FIELD_START = re.compile(rb"[A-Za-z][\w-]*:(?!//)")
_FROM_LINE = re.compile(rb"\n(From .*+)(?=\n?(.*))")
_BLOCK_BYTES = 1 << 20  # larger blocks of an mbox take fewer reads and more memory
_MAX_UNDECODABLE = 0.3  # of a plain text's characters: lower refuses more texts whose accents alone are lost
_SNIFF_BYTES = 1 << 16  # more detects more binary files, but reads further before refusing one


class _SingleMessage(bytes):
    """A message already read from a mailbox, which must not be split again even if it looks like an mbox."""


def _to_iterable(sources: Sources) -> Iterable[Source]:
    if isinstance(sources, AnyMessage) or not isinstance(sources, Iterable):
        return [sources]
    # These would iterate over keys, column names or lines.
    if isinstance(sources, Mapping) or hasattr(sources, "columns") or hasattr(sources, "readline"):
        raise BayesworkError(f"Give a message, a list or column of them, or a Path, not a {type(sources).__name__}")
    return sources


def iter_messages(sources: Sources, with_deleted: bool = False) -> Iterator[AnyMessage]:
    """Yield every message in the sources, opening paths and splitting mboxes."""
    for source in _to_iterable(sources):
        yield from _expand_source(source, with_deleted)


def _expand_source(source: Source, with_deleted: bool) -> Iterable[AnyMessage]:
    """Return the messages at a path or in an mbox's contents, or else the source as a single message."""
    if isinstance(source, str):
        if "From " in source and _DATED_FROM.match(data := source.lstrip("\ufeff\r\n").encode(errors="surrogatepass")):
            messages = read_stream(io.BytesIO(data), "mbox", with_deleted)
            return (message.decode(errors="surrogatepass") for _, message in messages)
    elif isinstance(source, bytes | bytearray):
        if not isinstance(source, _SingleMessage) and (_MBOX_START.match(source) or _is_utf16_mbox(source)):
            return (message for _, message in read_stream(io.BytesIO(source), "mbox", with_deleted))
    elif isinstance(source, PathLike):
        return (message for _, message in read_mail(Path(source), with_deleted))
    elif not isinstance(source, Message):
        raise BayesworkError(f"A message is bytes, a string, an email message or a Path, not {source!r:.40}")
    return [source]


def check_sources(sources: Sources) -> Iterator[Source]:
    """Yield each source, refusing a string that names a file: it would be taken for the message itself."""
    for position, source in enumerate(_to_iterable(sources)):
        # A list of file names is caught at its first item. To save time, later items are looked up only if they
        # resemble a file name. One that matches a folder is refused only if it has a path separator.
        if isinstance(source, str) and (position == 0 or " " not in source or source.rpartition(".")[2].isalnum()):
            refuse_file_name(source, refuse_folder=position == 0 or os.sep in source)
        elif isinstance(source, list | tuple):  # a group of sources under one label
            list(check_sources(source))
        yield source


def refuse_file_name(text: str, refuse_folder: bool) -> None:
    # Looking up a name that starts with two slashes would make Windows access the network.
    if text[:2] in ("//", "\\\\", "/\\", "\\/") or not text.isprintable():
        return
    name = str(Path(text).expanduser()) if text[:2] == "~/" else text
    if os.access(name, os.F_OK) and (Path(name).is_file() or (refuse_folder and name.strip("./\\ "))):
        raise BayesworkError(
            f"{text!r} names a file or folder, but a string is the message itself; "
            f"pass Path({text!r}) to read the mail there, or bytes if this is the text"
        )


def read_mail(path: Path, with_deleted: bool = False) -> Iterator[tuple[str, bytes]]:
    """Yield the location and bytes of each message in an mbox, a Maildir, a message file or a folder of files."""
    if not path.is_dir():
        yield from _read_file(path, with_deleted, may_be_mbox=True)
        return
    maildir = [folder for folder in (path / "cur", path / "new") if folder.is_dir()]
    for folder in maildir or [path]:
        for entry in sorted(folder.iterdir()):
            if _METADATA_FILE.fullmatch(entry.name) or (_TRASHED_IN_MAILDIR.search(entry.name) and not with_deleted):
                continue
            if entry.is_dir():
                raise FormatError(f"holds the folder {entry.name}; name each folder of messages by itself", folder)
            if entry.is_file():
                yield from _read_file(entry, with_deleted, may_be_mbox=not maildir)


def read_stream(
    stream: IO[bytes], name: str, with_deleted: bool = False, may_be_mbox: bool = True
) -> Iterator[tuple[str, bytes]]:
    """Yield the location and bytes of each message in a stream that holds an mbox or a single message."""
    first, second = stream.readline().removeprefix(codecs.BOM_UTF8), stream.readline()
    if may_be_mbox and _UTF16_START.match(first):
        yield from _read_utf16(first + second + stream.read(), name, with_deleted)
        return
    if not second and b"\r" in first.rstrip() and not _UTF16_START.match(first):  # lines that end in CR alone
        stream = io.BytesIO(first.replace(b"\r", b"\n"))
        first, second = stream.readline(), stream.readline()
    while first.isspace():
        first, second = second, stream.readline()
    if may_be_mbox and _is_mbox_separator(first, second):
        for number, message in enumerate(_split_mbox(second, stream), 1):
            if with_deleted or not _is_deleted(message):
                yield f"{name}:{number}", _SingleMessage(message)
    elif first or not may_be_mbox:
        start = first + second + stream.read(_SNIFF_BYTES)
        _check_is_message(start, name)
        yield name, _SingleMessage(start + stream.read())


def _read_utf16(data: bytes, name: str, with_deleted: bool) -> Iterator[tuple[str, bytes]]:
    """Split an mbox that was saved as UTF-16. Its messages stay so, since their declared charsets no longer apply."""
    if not _is_utf16_mbox(data):
        _check_is_message(data[:_SNIFF_BYTES], name)
        yield name, _SingleMessage(data)
        return
    for location, message in read_stream(io.BytesIO(data.decode("utf-16", "replace").encode()), name, with_deleted):
        yield location, _SingleMessage(message.decode().encode("utf-16"))


def _is_utf16_mbox(data: bytes | bytearray) -> bool:
    if not _UTF16_START.match(data):
        return False
    first, _, rest = data[:_SNIFF_BYTES].decode("utf-16", "replace").encode().lstrip().partition(b"\n")
    return _is_mbox_separator(first, rest)


def _read_file(path: Path, with_deleted: bool, may_be_mbox: bool) -> Iterator[tuple[str, bytes]]:
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        raise FormatError("is a data set, not mail; read it with read_table, and pass its column of messages", path)
    with _OPENERS.get(suffix, open)(path, "rb") as stream:
        try:
            yield from read_stream(stream, str(path), with_deleted, may_be_mbox and suffix != ".eml")
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise FormatError(f"cannot be read: {error}", path) from None


def _check_is_message(start: bytes, name: str) -> None:
    """Refuse a file that is neither mail nor plain text, since it would spoil the token counts."""
    if is_mail_header(start.decode("latin-1")):
        return
    is_binary = start.startswith(_NON_TEXT_SIGNATURES) or (b"\0" in start and not _UTF16_START.match(start))
    if is_binary or _load_media_types().get(Path(name).suffix.lower()) not in _TEXT_TYPES:
        raise FormatError("is neither mail nor plain text; move it away, or export its messages as mbox or .eml", name)
    # With no header to name its charset, a text is read as UTF-8. A stray £ may be lost, but not whole words.
    visible = "".join(start.decode("utf-8", "replace").split())
    if not _UTF16_START.match(start) and visible.count("\ufffd") > _MAX_UNDECODABLE * len(visible):
        raise FormatError("is plain text, but not in UTF-8, so its words cannot be read; save it as UTF-8", name)


@cache
def _load_media_types() -> dict[str, str]:
    """Return Python's built-in media types by suffix, which are the same on every system."""
    return mimetypes.MimeTypes().types_map[True]


def _is_deleted(message: bytes) -> bool:
    """Return whether a mail client has flagged the message as deleted. It stays in the mbox until compaction."""
    head = _BLANK_LINE.split(message, maxsplit=1)[0]
    return bool(_DELETED.search(b"\n" + head + b"\n"))


def _is_mbox_separator(line: bytes, next_line: bytes) -> bool:
    # Some programs leave a body's "From " lines unquoted, so those five letters are not enough.
    return line.startswith(b"From ") and bool(_DATED_FROM.match(line) or _FIELD_START.match(next_line))


def _split_mbox(lookahead: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the messages that follow an mbox's first "From " line, scanning a block of whole lines at a time."""
    pieces: list[bytes] = []
    while block := lookahead + stream.read(_BLOCK_BYTES) + stream.readline():
        lookahead = stream.readline()  # needed if the block's last line is a separator
        text, position = b"\n" + block + lookahead, 1
        for line in _FROM_LINE.finditer(text):
            if line.start() < len(block) and _is_mbox_separator(line[1], line[2]):
                yield b"".join([*pieces, text[position : line.start() + 1]])
                pieces, position = [], line.end() + 1
        pieces.append(text[position : len(block) + 1])
    yield b"".join(pieces)
