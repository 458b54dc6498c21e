"""The SQLite file of a session or a checkpoint, and the lock on it."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from filelock import FileLock, Timeout

from ..patches.interrupts import interrupts_deferred
from .blobs import Blobs
from .errors import StoreError
from .lock_holder import name_of, this_process

VERSION = 2
_APPLICATION_ID = int.from_bytes(b"nbtl")
_SCHEMA = f"""
BEGIN;
CREATE TABLE records (kind TEXT, key TEXT, files TEXT, data TEXT, PRIMARY KEY (kind, key));
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_SET_ASIDE = "Nothing in it was changed. Restore the folder from a backup, or give another path."

Noun = Literal["session", "checkpoint"]


class Record(NamedTuple):
    """JSON text, and the names of the files that it refers to."""

    data: str
    files: tuple[str, ...] = ()


def folder_at(path: str | os.PathLike[str], noun: Noun) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path).strip():
        raise TypeError(f'{noun} is the path of a folder, as in {noun}="day", not {path!r}.')
    if "://" in os.fspath(path):
        raise ValueError(f"A {noun} is kept in a folder on a disk, which {os.fspath(path)!r} is not.")
    return Path(path).expanduser().resolve()


_opening = threading.RLock()
_open: weakref.WeakSet[Database] = weakref.WeakSet()


@interrupts_deferred()
def open_database(folder: Path, noun: Noun) -> Database:
    """The process's one connection to it, which stays open until each caller has released it.

    If the folder is one that was renamed while it was open, that connection follows it.
    """
    with _opening:
        found = None
        for database in [one for one in _open if one.is_open and one.noun == noun]:
            if database.is_at(folder):
                found = database
            elif database.folder == folder:
                database.close()
        if found is None:
            _open.add(found := Database(folder, noun))
        elif not found.is_in_place:
            found.follow(folder)
        found.users += 1
        return found


class Database:
    """Records by kind and key. Any thread may use it.

    Changes wait for `commit`, which writes all of them or none. After a failure they go on waiting.

    SQLite's own lock goes when any code in the process closes the file, as `shutil.copytree` does. So other
    processes are kept out by a lock on a file of its own. The system frees it when the process dies.
    """

    def __init__(self, folder: Path, noun: Noun) -> None:
        self.folder, self.noun = folder, noun
        self.users = 0
        self.blobs = Blobs(folder / f"{noun}-files")
        self._lock = threading.RLock()
        self._waiting: dict[tuple[str, str], Record | None] = {}
        #: The files of each committed record that has any.
        self._files: dict[tuple[str, str], tuple[str, ...]] = {}
        self._unwanted: list[str] = []
        with self.explained("opened"):
            if folder.is_file():
                raise StoreError(f"{folder} is a file, but a {noun} is a folder. Give the folder's path.")
            folder.mkdir(parents=True, exist_ok=True)
            if self.blobs.names() and not (self._path.exists() and self._path.stat().st_size):
                raise self.damaged(f"{self._path.name} is missing or empty")
            self._file_lock = FileLock(folder / f"{noun}.lock", blocking=False, thread_local=False)
            try:
                self._file_lock.acquire()
                self._connect()
                for name in self.blobs.names().difference(*self._files.values()):
                    self.blobs.remove(name)  # A kill cut its commit short.
            except BaseException:
                self._file_lock.release()
                raise

    @property
    def _path(self) -> Path:
        return self.folder / f"{self.noun}.sqlite"

    @property
    def _holder(self) -> Path:
        return self.folder / f"{self.noun}.holder"

    @property
    def is_open(self) -> bool:
        return self._close.alive

    @property
    def is_in_place(self) -> bool:
        """False once the user has removed, renamed or replaced the folder."""
        return self.is_at(self.folder)

    def is_at(self, folder: Path) -> bool:
        try:
            return os.path.samestat(self._stat, os.stat(f"{folder}{os.sep}{self.noun}.sqlite"))
        except OSError:
            return False

    def follow(self, folder: Path) -> None:
        """Go on under the folder's new name, with the lock and all changes that wait."""
        with self._lock, self.explained("opened"):
            self._close()
            self.folder, self.blobs.folder = folder, folder / self.blobs.folder.name
            try:
                self._connect()
            except BaseException:
                self._file_lock.release()
                raise

    def size(self) -> int:
        return sum(path.stat().st_size for path in [*self.folder.glob(f"{self.noun}.*"), *self.blobs.paths()])

    def put(self, kind: str, key: object, record: Record | None) -> None:
        """None removes the record."""
        with self._lock:
            if replaced := self._waiting.get(name := (kind, str(key))):
                self._unwanted += replaced.files
            self._waiting[name] = record

    def put_together(self, changes: Iterable[tuple[str, object, Record | None]]) -> None:
        with self._lock:
            for change in changes:
                self.put(*change)

    def get(self, kind: str, key: object) -> str | None:
        with self._lock:
            if (name := (kind, str(key))) in self._waiting:
                record = self._waiting[name]
                return record.data if record else None
        rows = self._select("SELECT data FROM records WHERE kind = ? AND key = ?", *name)
        return rows[0][0] if rows else None

    def all(self, kind: str) -> dict[str, str]:
        """The records of one kind, in the order in which they were last written. Those that wait are last."""
        with self._lock:  # Read first, since a commit may move them meanwhile.
            waiting = {key: record for (of, key), record in self._waiting.items() if of == kind}
        rows = self._select("SELECT key, data FROM records WHERE kind = ? ORDER BY rowid", kind)
        committed = {key: data for key, data in rows if key not in waiting}
        return committed | {key: record.data for key, record in waiting.items() if record}

    def keys(self, kind: str, low: str, high: str, most: int = -1) -> list[str]:
        """Those from `low` up to `high`, the last written first."""
        with self._lock:
            waiting = {
                key: one for (of, key), one in self._waiting.items() if of == kind and low <= key < high
            }
        query = "SELECT rowid, key FROM records WHERE kind = ? AND key >= ? AND key < ? LIMIT ?"
        rows = self._select(query, kind, low, high, most if most < 0 else most + len(waiting))
        committed = [key for _, key in sorted(rows, reverse=True) if key not in waiting]
        return [*(key for key, record in reversed(waiting.items()) if record), *committed]

    def holding(self, text: str) -> list[tuple[str, str, Record]]:
        """The committed records that have this text in their data."""
        rows = self._select("SELECT kind, key, data, files FROM records WHERE instr(data, ?)", text)
        return [(kind, key, Record(data, tuple(files.split()))) for kind, key, data, files in rows]

    def commit(self) -> None:
        with self._lock:
            if not self._waiting:
                return
            self._check_in_place()
            with self.explained("written"):
                self._write()
            for name, record in self._waiting.items():
                self._unwanted += set(self._files.pop(name, ())).difference(record.files if record else ())
                if record and record.files:
                    self._files[name] = record.files
            self._waiting = {}
            while self._unwanted:
                self.blobs.remove(self._unwanted.pop())

    def release(self) -> None:
        with _opening:
            self.users -= 1
            if not self.users:
                self.close()

    def close(self) -> None:
        with self._lock:
            if self.is_open:
                if self.is_in_place:
                    with suppress(OSError):
                        self._holder.unlink()
                self._close()
                self._file_lock.release()

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def damaged(self, cause: object) -> StoreError:
        return StoreError(f"The {self.noun} in {self.folder} is damaged ({cause}). {_SET_ASIDE}")

    @contextmanager
    def explained(self, verb: str) -> Iterator[None]:
        """Turn what SQLite or the disk raises into a `StoreError`."""
        try:
            yield
        except StoreError:
            raise
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if isinstance(error, Timeout) or code.startswith("SQLITE_BUSY"):
                raise StoreError(
                    f"The {self.noun} in {self.folder} is in use by {name_of(self._read_holder())}. "
                    "Shut that down, or give another path."
                ) from None
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise self.damaged(error) from None
            raise StoreError(
                f"The {self.noun} in {self.folder} could not be {verb} "
                f"({getattr(error, 'strerror', None) or error}). What it holds is unchanged. "
                "Free some space on that disk, and check that you may write there."
            ) from None

    def _select(self, query: str, *values: str | int) -> list[Any]:
        if not self.is_open and self._path.exists():  # A lazy value is wanted after its agent was closed.
            with open_database(self.folder, self.noun) as database:
                return database._select(query, *values)
        with self._lock, self.explained("read"):
            self._check_in_place()
            return self._sql.execute(query, values).fetchall()

    def _check_in_place(self) -> None:
        if not (self.is_open and self.is_in_place):
            raise StoreError(
                f"The {self.noun} in {self.folder} has been removed or renamed. "
                "Open it anew, under the name that it has now."
            )

    def _connect(self) -> None:
        self._sql = sqlite3.connect(self._path, timeout=0, isolation_level=None, check_same_thread=False)
        self._close = weakref.finalize(self, self._sql.close)
        self._close.atexit = False
        try:
            self._set_up()
            self._stat = self._path.stat()
        except BaseException:
            self._close()
            raise

    def _set_up(self) -> None:
        def pragma(text: str) -> Any:
            return (self._sql.execute(f"PRAGMA {text}").fetchone() or [None])[0]

        # In this mode the write-ahead log needs no shared memory, which a network disk lacks.
        pragma("locking_mode = EXCLUSIVE")
        pragma("trusted_schema = OFF")
        self._sql.executescript("BEGIN EXCLUSIVE; ROLLBACK")
        version = pragma("user_version")
        is_new = not version and not self._sql.execute("SELECT 1 FROM sqlite_master").fetchone()
        if not is_new and pragma("application_id") != _APPLICATION_ID:
            raise StoreError(f"{self._path} was not written by nbtools. {_SET_ASIDE}")
        if version > VERSION:
            raise StoreError(
                f"The {self.noun} in {self.folder} was saved by a newer nbtools (format {version}; this one "
                f"reads {VERSION}). Nothing in it was changed. Upgrade nbtools, or give another path."
            )
        if (verdict := pragma("quick_check(1)")) != "ok":
            raise self.damaged(verdict.splitlines()[-1])
        pragma("journal_mode = WAL")
        # A commit then outlasts a kill without waiting for the disk. A power cut can undo the last few.
        pragma("synchronous = NORMAL")
        if is_new:
            self._sql.executescript(_SCHEMA)
        #: Format 2 only adds to format 1, so a folder's number is raised with the first change to it.
        self._is_older = 0 < version < VERSION
        # Read to the end at once: a cursor that a traceback holds would keep the connection from closing.
        rows = self._sql.execute("SELECT kind, key, files FROM records WHERE files != ''").fetchall()
        self._files = {(kind, key): tuple(files.split()) for kind, key, files in rows}
        with suppress(OSError):  # On a full disk, a session can still be read.
            self._holder.write_text(json.dumps(this_process()))

    def _write(self) -> None:
        with self._sql:
            self._sql.execute("BEGIN")
            if self._is_older:
                self._sql.execute(f"PRAGMA user_version = {VERSION}")
            for name, record in self._waiting.items():
                if record:
                    row = (*name, " ".join(record.files), record.data)
                    self._sql.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", row)
                else:
                    self._sql.execute("DELETE FROM records WHERE kind = ? AND key = ?", name)
        self._is_older = False

    def _read_holder(self) -> object:
        with suppress(OSError, ValueError):
            return json.loads(self._holder.read_bytes())
        return None
