"""Finding the messages in files, folders and streams."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from bayeswork.model.errors import FormatError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Zip, Outlook's .msg and .pst, SQLite, gzip and xz. As one garbled message they would spoil the counts.
_NOT_MAIL = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"!BDN", b"SQLite format 3\0", b"\x1f\x8b\x08", b"\xfd7zXZ")
_DATED = re.compile(rb"From \S* +\w{3} \w{3} +\d+ \d+:\d\d")
_HEADER = re.compile(rb"[A-Za-z][\w-]*:(?!//)")
_FROM_LINE = re.compile(rb"\n(From .*+)(?=\n?(.*))")
_BLOCK_BYTES = 1 << 20


def read_mail(path: Path) -> Iterator[tuple[str, bytes]]:
    """The place and bytes of each message in an mbox, a Maildir, a message's own file or a folder of such files."""
    if not path.is_dir():
        yield from _read_file(path, may_be_mbox=path.suffix.lower() != ".eml")
        return
    maildir = [folder for folder in (path / "cur", path / "new") if folder.is_dir()]
    for folder in maildir or [path]:
        for entry in sorted(folder.glob("[!.]*")):
            if maildir and entry.is_file():
                yield from _read_file(entry, may_be_mbox=False)
            elif entry.is_file():
                yield from read_mail(entry)
            elif entry.is_dir():
                raise FormatError(f"holds the folder {entry.name}; name each folder of messages by itself", folder)


def read_stream(stream: IO[bytes], name: str, may_be_mbox: bool = True) -> Iterator[tuple[str, bytes]]:
    """The same for an open file. The `mailbox` module needs a file that it can seek in and write to."""
    first, second = stream.readline().removeprefix(codecs.BOM_UTF8), stream.readline()
    if first.startswith(_NOT_MAIL):
        raise FormatError("is an archive or a database, not mail; export the messages as mbox or .eml", name)
    if not second and b"\r" in first.rstrip():  # lines that end in CR alone
        stream = io.BytesIO(first.replace(b"\r", b"\n"))
        first, second = stream.readline(), stream.readline()
    while first.isspace():
        first, second = second, stream.readline()
    if may_be_mbox and _starts_message(first, second):
        for number, message in enumerate(_split(second, stream), 1):
            yield f"{name}:{number}", message
    elif first or not may_be_mbox:
        yield name, first + second + stream.read()


def _read_file(path: Path, may_be_mbox: bool) -> Iterator[tuple[str, bytes]]:
    if path.suffix.lower() in (".csv", ".tsv"):
        raise FormatError("is a table, not mail; read it, and pass its column of messages", path)
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
        try:
            yield from read_stream(stream, str(path), may_be_mbox)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise FormatError(f"cannot be read: {error}", path) from None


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
