"""The files that an item's `Path` values name: each counts by its contents, unless the item writes it."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from ...context import OutputSink
from ...patches.file_opens import watch_opens

#: In place of a digest: the item writes the file; or it changed while the item ran, and nobody saw by whom.
WRITTEN, CHANGED = "w", "?"

_Stamp = tuple[int, ...] | None


class Files:
    """The files of one pass. Any thread may use it."""

    def __init__(self) -> None:
        self._digests: dict[Path, tuple[_Stamp, str]] = {}
        self.written: set[Path] = set()

    def digest(self, path: Path) -> str:
        """It is read again only when its size or its times have changed."""
        if (stamp := stamp_of(path)) is None:
            return "none"
        if self._digests.get(path, (None,))[0] != stamp:
            try:
                with path.open("rb") as file:
                    self._digests[path] = stamp, hashlib.file_digest(file, "sha256").hexdigest()[:20]
            except OSError:
                return "unreadable"
        return self._digests[path][1]

    def differing(self, paths: Sequence[Path], marks: Sequence[str]) -> list[Path]:
        if len(paths) != len(marks):
            return list(paths)
        pairs = zip(paths, marks, strict=True)
        return [path for path, mark in pairs if mark != WRITTEN and mark != self.digest(path)]


class ItemFiles:
    """One item's files, from just before it runs."""

    def __init__(self, files: Files, paths: Sequence[Path], item: OutputSink) -> None:
        self._files, self._paths = files, paths
        self._stamps = list(map(stamp_of, paths))
        self._marks = [WRITTEN if path in files.written else files.digest(path) for path in paths]
        self._opens = watch_opens(item) if paths else {}

    def marks(self, earlier: Sequence[Sequence[str]]) -> list[str]:
        """A digest or a sign for each, now that it has run. `earlier` has those of its earlier runs."""
        opens = {os.path.realpath(path): False for path in list(self._opens)}
        opens |= {os.path.realpath(path): True for path, writes in list(self._opens.items()) if writes}
        marks = list(self._marks)
        for at, path in enumerate(self._paths):
            if marks[at] != WRITTEN and stamp_of(path) != self._stamps[at]:
                # Opens by C code or another process are not seen. A file that also changed during an
                # earlier run of the item is taken for its output, not for a user's edit.
                is_again = any(one[at] in (WRITTEN, CHANGED) for one in earlier if len(one) == len(marks))
                is_written = opens.get(os.path.realpath(path), self._stamps[at] is None or is_again)
                marks[at] = WRITTEN if is_written else CHANGED
                if is_written:
                    self._files.written.add(path)
        return marks


def stamp_of(path: Path) -> _Stamp:
    """None for a folder, a pipe, or nothing at all."""
    try:
        about = path.stat()
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(about.st_mode)
    return (about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino) if is_file else None
