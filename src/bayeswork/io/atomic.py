"""Writing a file so that a failure leaves the old one whole."""

import errno
import os
import secrets
import shutil
from os import PathLike
from pathlib import Path

from bayeswork.model.errors import FormatError


def write_atomically(path: str | PathLike[str], content: str | bytes) -> None:
    """Replace the file at `path`, or the one it links to, keeping its permissions. Text is written as UTF-8."""
    data = as_bytes(content, path)
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            target.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(target)), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def as_bytes(content: str | bytes, path: str | PathLike[str]) -> bytes:
    """The content as it will be stored at `path`."""
    try:
        return content.encode() if isinstance(content, str) else content
    except UnicodeEncodeError as error:
        raise FormatError(f"{error.object[error.start]!r} cannot be written as UTF-8", path) from None


def _replace(target: Path, data: bytes) -> None:
    exists = target.exists()
    if exists and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    # Not tempfile, whose files ignore the umask.
    draft = target.with_name(f".bayeswork-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if exists:
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
