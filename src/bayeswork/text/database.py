"""A spam filter's counts, in SQLite."""

import json
import sqlite3
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayeswork.model.errors import FormatError

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"BWsp")
SECONDS_TO_WAIT = 600

_BYTES_A_WORD = 30
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
    "CREATE TABLE filter (method TEXT NOT NULL, spam INTEGER NOT NULL, ham INTEGER NOT NULL)",
    "CREATE TABLE messages (digest BLOB PRIMARY KEY, label TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE words (word TEXT PRIMARY KEY, spam INTEGER NOT NULL, ham INTEGER NOT NULL) WITHOUT ROWID",
)
_ADD = """INSERT INTO words VALUES (?, ?, ?)
    ON CONFLICT (word) DO UPDATE SET spam = spam + excluded.spam, ham = ham + excluded.ham"""


class Database:
    """Reads and writes run inside `transaction`. The file is not created until something is written."""

    def __init__(self, path: Path | None):
        self.path = path
        self._target = path and path.absolute()
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._writes = 0

    def is_missing(self) -> bool:
        return self._target is not None and not self._target.exists()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """All or nothing, and one writer at a time."""
        with self._lock:
            try:
                with self._connect(create=write) as connection:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    self._writes += write
                    yield
            except sqlite3.Error as error:
                raise FormatError(f"cannot be used as a spam database: {error}", self.path) from None

    def close(self) -> None:
        with self._lock:
            if self._connection and self.path:
                self._connection.close()
                self._connection = None
                self._writes += 1

    def summary(self) -> tuple[str | None, int, int]:
        """The method, or None before any training, and the numbers of spam and ham messages."""
        application, version = self._pragma("application_id"), self._pragma("user_version")
        if application != APPLICATION_ID:
            if self._target and self._target.stat().st_size:
                raise FormatError("is not a bayeswork spam database", self.path)
            return None, 0, 0
        if version > FORMAT:
            raise FormatError(f"has format {version}, but this bayeswork reads up to {FORMAT}; upgrade it", self.path)
        if (row := self._run("SELECT method, spam, ham FROM filter").fetchone()) is None:
            raise FormatError("is damaged: its filter table is empty", self.path)
        return row

    def revision(self) -> tuple[int, int]:
        """Changes whenever this or another process has written."""
        return self._writes, self._pragma("data_version")

    def create(self, method: str) -> None:
        for statement in _SCHEMA:
            self._run(statement)
        self._run("INSERT INTO filter VALUES (?, 0, 0)", method)

    def rough_size(self) -> int:
        """About how many words there are, without counting them."""
        return self._pragma("page_count") * self._pragma("page_size") // _BYTES_A_WORD

    def counts(self, words: Iterable[str] | None) -> Iterable[tuple[int, int, str]]:
        """Each pair of spam and ham counts, and the words that have it, joined by spaces: among `words`, or all."""
        query = "SELECT spam, ham, group_concat(word, ' ') FROM {} GROUP BY spam, ham"
        if words is None:
            return self._run(query.format("words"))
        return self._run(query.format("json_each(?) CROSS JOIN words ON word = value"), json.dumps(list(words)))

    def relabel(self, messages: Iterable[tuple[bytes, str | None, list[str]]]) -> Counter[str]:
        """File each (digest, label, tokens) under its label, or under none, and tally what that took."""
        added: dict[str, Counter[str]] = {"spam": Counter(), "ham": Counter()}
        removed: set[str] = set()
        totals: Counter[str] = Counter()
        tally: Counter[str] = Counter()
        for digest, label, tokens in messages:
            (old,) = self._run("SELECT label FROM messages WHERE digest = ?", digest).fetchone() or (None,)
            tally["unchanged" if old == label else "moved" if old else "added"] += 1
            if old and old != label:
                self._run("DELETE FROM messages WHERE digest = ?", digest)
                added[old].subtract(tokens)
                removed.update(tokens)
                totals[old] -= 1
            if label and old != label:
                self._run("INSERT INTO messages VALUES (?, ?)", digest, label)
                added[label].update(tokens)
                totals[label] += 1
        spam, ham = added["spam"], added["ham"]
        assert self._connection
        self._connection.executemany(_ADD, ((w, spam.get(w, 0), ham.get(w, 0)) for w in sorted({*spam, *ham})))
        unused = "DELETE FROM words WHERE word IN (SELECT value FROM json_each(?)) AND spam = 0 AND ham = 0"
        self._run(unused, json.dumps(sorted(removed)))
        self._run("UPDATE filter SET spam = spam + ?, ham = ham + ?", totals["spam"], totals["ham"])
        return tally

    def _connect(self, create: bool) -> sqlite3.Connection:
        if self._connection is None:
            if create and self._target:
                with suppress(FileExistsError):
                    self._target.touch(mode=0o600, exist_ok=False)  # it will hold words of private mail
            address = f"{self._target.as_uri()}?mode=rw" if self._target else ":memory:"
            self._connection = sqlite3.connect(
                address, timeout=SECONDS_TO_WAIT, uri=True, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._connection.close)
            self._run("PRAGMA cache_size = -64000")  # in KiB
            self._run("PRAGMA temp_store = MEMORY")
        return self._connection

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        assert self._connection
        return self._connection.execute(statement, values)

    def _pragma(self, name: str) -> int:
        return self._run(f"PRAGMA {name}").fetchone()[0]
