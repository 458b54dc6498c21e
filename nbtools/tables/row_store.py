"""The table of one tool call."""

from __future__ import annotations

import threading
from array import array
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .column import Column, joined
from .dtypes import OBJECT, index_of, typed
from .fields import Field, field_of
from .row_entries import Numbers, RowEntries, as_numbers
from .snapshots import FrameParts, RowBatch, arrays_of, copy_cells, is_key, key_values

# A waiting batch takes far more room than its rows do in the columns.
_MAX_WAITING_FRAMES = 256
_MAX_WAITING_RECORDS = 2048


@dataclass(frozen=True)
class Excerpt:
    """Some cells of one column or index level, with what is known of all of it."""

    #: Counts the index levels first, then the columns.
    position: int
    name: Any
    type_name: str
    kind: str
    missing: int
    #: None stands for every kind of missing value.
    cells: list[Any]


class Mark(NamedTuple):
    """How far a reader has read."""

    #: Differs between tables, and changes whenever a table renumbers its entries.
    numbering: object
    entries: int


class Change(NamedTuple):
    """What has happened since a mark."""

    mark: Mark
    #: The rows that are new or were replaced, in order.
    rows: Numbers | range
    #: The entries that the replaced rows had, for `former_values`.
    former: Numbers
    #: Whether `rows` is all of them, so that the reader must start again.
    is_whole: bool


_Waiting = FrameParts | list[dict[Any, Any]]


class RowStore:
    """Rows in the order in which they came. Any thread may use it.

    A batch waits in a queue until somebody reads, or until enough of them make joining worth while.
    Each row that is sent is an entry in the columns. Until one replaces another, entries and rows are alike.
    """

    def __init__(self) -> None:
        #: Rises with each batch.
        self.version = 0
        #: How many rows have been sent, with those that replaced others.
        self.sent = 0
        #: A key for caches. Unlike `id(table)`, it is not used again once the table is freed.
        self.identity = object()
        #: Whether it is a result that came in one piece, and so has no newest rows to follow.
        self.whole = False
        #: Whether each row has more to show, which a click on its label opens.
        self.rows_open = False
        #: Where a view that follows the rows should end, if not at the last: later ones are still empty.
        self.frontier: int | None = None
        #: A frame whose arrays are not copied. pandas copies before a write only while it lives.
        self._shared: pd.DataFrame | None = None
        #: How many of the first columns are a batch's inputs, which must leave room for what came of them.
        self.given_columns = 0
        #: The best rows, best first, if that is known. A saved view shows them, unless the user has sorted.
        self.best_rows: Sequence[int] = ()
        self._length = 0
        self._waiting: deque[_Waiting] = deque()
        self._waiting_share = 0.0
        self._append_lock = threading.RLock()
        self._lock = threading.RLock()
        self._readers = 0
        self._stored = 0
        self._unfinished: tuple[deque[_Waiting], list[int], int, int] | None = None
        self._columns: dict[Hashable, Column] = {}
        self._levels: dict[Hashable, Column] = {}
        self._header: pd.Index[Any] | None = None
        #: The rows at which batches with no index of their own began to count from 0 again.
        self._restarts = array("q", [0])
        #: The rows before this one have their labels in `_levels`.
        self._labelled = 0
        #: The name of the key column, the row of each of its values, and the rows that the waiting ones take.
        self._key: Hashable = None
        self._keyed_rows: dict[Hashable, int] = {}
        self._waiting_rows: list[int] = []
        self._row_entries: RowEntries | None = None
        self._numbering = object()

    def __len__(self) -> int:
        return self._length

    def append(self, batch: RowBatch | FrameParts, key: Hashable = None) -> None:
        """Add rows, which the caller leaves alone from now on.

        With `key`, a row takes the place of the earlier one that has the same value in that column.
        """
        if key is not None and key != self._key:
            self._use_key(key)
        self._add(batch, key, None)

    def put(self, batch: RowBatch | FrameParts, rows: Sequence[int]) -> None:
        """Add rows in the place of those with these numbers. New numbers go on from the last, in order."""
        if self._row_entries is None:
            with self._lock:
                self._store_waiting()
                self._row_entries = RowEntries(np.arange(self._stored))
        self._add(batch, None, rows)

    def _add(self, batch: RowBatch | FrameParts, key: Hashable, places: Sequence[int] | None) -> None:
        rows = len(batch)
        waiting: _Waiting
        if isinstance(batch, list):
            waiting, share = batch, (rows or 1) / _MAX_WAITING_RECORDS
        elif isinstance(batch, FrameParts):
            waiting, share = batch, 1 / _MAX_WAITING_FRAMES
        else:
            waiting = FrameParts(batch.columns, batch.index, arrays_of(batch))
            share = 1 / _MAX_WAITING_FRAMES
            if self.whole:
                self._shared = batch
        with self._append_lock:
            if places:
                self._waiting_rows += places
                self._length = max(self._length, places[-1] + 1)
            elif self._key is None:
                self._length += rows
            else:
                self._place(key_values(batch, self._key), replacing=key is not None)
            self._waiting.append(waiting)
            self.sent += rows
            self.version += 1
            self._waiting_share += share
        # A reader that is sorting must not delay the tool.
        if self._waiting_share >= 1 and self._lock.acquire(blocking=False):
            try:
                self._store_waiting()
            finally:
                self._lock.release()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Store the waiting rows, and keep the table unchanged until the block ends. Newer rows wait."""
        with self._lock:
            if not self._readers:
                self._store_waiting()
            readers = self._readers
            try:
                self._readers += 1
                yield
            finally:
                self._readers = readers

    def frame(self, rows: Numbers | None = None) -> pd.DataFrame:
        """These rows, or else all so far, in a frame that the caller may change."""
        with self.reading():
            self._compact()
            labels = pd.RangeIndex(self._rows) if rows is None else pd.Index(rows)
            columns = {at: self._copy(column, rows) for at, column in enumerate(self._columns.values())}
            frame = pd.DataFrame(columns, index=pd.RangeIndex(len(labels)), copy=False)
            frame.columns = self._column_names()
            frame.index = self._index(rows) if self._levels else labels
            return frame

    def shape(self) -> tuple[int, int, int]:
        """The numbers of rows, of index levels other than plain row numbers, and of columns."""
        with self.reading():
            return self._rows, len(self._levels), len(self._columns)

    def fields(self, positions: Iterable[int] | None = None) -> list[Field]:
        """These index levels and columns, or else all of them."""
        with self._lock:
            columns = self._all()
            chosen = enumerate(columns) if positions is None else ((at, columns[at]) for at in positions)
            return [
                field_of(at, column.name, column.dtype(self._stored), column.type_name(gaps=False))
                for at, column in chosen
            ]

    def excerpts(self, positions: Iterable[int], rows: Sequence[int]) -> list[Excerpt]:
        """The cells where these columns meet these rows, both as `shape` counts them."""
        with self._lock:
            columns = self._all()
            if self._row_entries is not None:
                rows = self._row_entries.entries(np.array(rows, np.intp)).tolist()
            return [self._excerpt(position, columns[position], rows) for position in positions]

    def since(self, mark: Mark | None) -> Change:
        """What a reader that has come as far as `mark` has yet to see. Call it while `reading`."""
        now, none = Mark((self._numbering, len(self._levels)), self._stored), np.empty(0, np.intp)
        if mark is None or mark.numbering != now.numbering:
            return Change(now, range(self._rows), none, True)
        if self._row_entries is None:
            return Change(now, range(mark.entries, self._stored), none, False)
        former = self._row_entries.replaced_since(mark.entries)
        return Change(now, self._row_entries.rows_since(mark.entries), former[former < mark.entries], False)

    def changes_since(self, mark: Mark | None) -> int:
        """At most how many rows `since` would give."""
        is_current = mark and mark.numbering == (self._numbering, len(self._levels))
        return self._stored - mark.entries if mark and is_current else self._rows

    def values(self, position: int, rows: Numbers | range) -> pd.Series[Any]:
        """Part of a column, which the caller leaves alone. Call it while `reading`."""
        return self._values(self._all()[position], rows)

    def former_values(self, position: int, change: Change) -> pd.Series[Any]:
        """What the rows that were replaced had in this column."""
        return self._all()[position].take(change.former, self._stored)

    @property
    def _rows(self) -> int:
        return self._stored if self._row_entries is None else len(self._row_entries)

    def _all(self) -> list[Column]:
        return [*self._levels.values(), *self._columns.values()]

    def _values(self, column: Column, rows: Numbers | range) -> pd.Series[Any]:
        if self._row_entries is not None:
            return column.take(self._row_entries.entries(rows), self._stored)
        if isinstance(rows, range) and rows.stop == self._stored:
            return column.between(rows.start, rows.stop)
        return column.take(as_numbers(rows), self._stored)

    def _copy(self, column: Column, rows: Numbers | None) -> pd.Series[Any]:
        if rows is None and self._row_entries is None:
            return column.whole(self._stored)
        values = self._values(column, range(self._rows) if rows is None else rows)
        return pd.Series(copy_cells(values.to_numpy()), dtype=object) if values.dtype == OBJECT else values

    def _excerpt(self, position: int, column: Column, entries: Sequence[int]) -> Excerpt:
        cells, missing = [column.cell(entry) for entry in entries], self._missing(column)
        kind = column.dtype(self._stored).kind
        is_row_numbers = kind == "i" and column is self._plain_index()
        type_name = "" if is_row_numbers else column.type_name(gaps=missing > 0)
        return Excerpt(position, column.name, type_name, kind, missing, cells)

    def _missing(self, column: Column) -> int:
        if column.count == self._stored:
            return 0
        replaced, counted = column.replaced
        if self._row_entries is not None and counted < self._stored:
            replaced += int(column.take(self._row_entries.replaced_since(counted), self._stored).count())
            column.replaced = (replaced, self._stored)
        return self._rows - (column.count - replaced)

    def _use_key(self, key: Hashable) -> None:
        with self._lock, self._append_lock:
            self._store_waiting()
            column = self._columns.get(next(_keys([key])))
            values = [] if column is None else self._values(column, range(self._rows)).tolist()
            self._keyed_rows = {value: row for row, value in enumerate(values) if is_key(value)}
            if self._row_entries is None:
                self._row_entries = RowEntries(np.arange(self._stored))
            self._key = key

    def _place(self, keys: list[Any], *, replacing: bool) -> None:
        known, length, rows = self._keyed_rows, self._length, []
        for key in keys:
            if replacing:
                row = known.setdefault(key, length)
            else:
                row = length
                if is_key(key):
                    known[key] = row
            length += row == length
            rows.append(row)
        self._waiting_rows += rows
        self._length = length

    def _plain_index(self) -> Column | None:
        """The index, if it has one level and no name: the same kind as a default `RangeIndex`."""
        levels = list(self._levels.values())
        return levels[0] if len(levels) == 1 and levels[0].name is None else None

    def _index(self, rows: Numbers | None) -> pd.Index[Any]:
        levels = list(self._levels.values())
        labels = [self._copy(level, rows) for level in levels]
        if len(levels) > 1:
            return pd.MultiIndex.from_arrays(labels, names=[level.name for level in levels])
        index: pd.Index[Any] = pd.Index(labels[0], dtype=labels[0].dtype, tupleize_cols=False)
        index.name = levels[0].name
        return index

    def _column_names(self) -> pd.Index[Any]:
        names, header = [column.name for column in self._columns.values()], self._header
        if header is not None and len(header) == len(names):
            return header.copy()
        if isinstance(header, pd.MultiIndex) and all(
            isinstance(name, tuple) and len(name) == header.nlevels for name in names
        ):
            return pd.MultiIndex.from_tuples(names, names=header.names)
        return index_of(names)

    def _store_waiting(self) -> None:
        # A kernel interrupt can land in here. The work is then done again, and columns skip what they have.
        if self._unfinished:
            self._store(*self._unfinished)
        with self._append_lock:
            self._unfinished = (self._waiting, self._waiting_rows, self._stored, len(self._restarts))
            self._waiting, self._waiting_rows, self._waiting_share = deque(), [], 0.0
        self._store(*self._unfinished)
        if self._stored > 2 * self._rows:
            self._compact()

    def _compact(self) -> None:
        """Free the entries that have been replaced."""
        if self._row_entries is None or self._stored == self._rows:
            return
        kept, places = self._row_entries.compacted()
        levels = {key: level.only(kept) for key, level in self._levels.items()}
        columns = {key: column.only(kept) for key, column in self._columns.items()}
        restarts, numbering, stored = array("q", [0]), object(), len(kept)
        self._levels, self._columns, self._row_entries, self._numbering = levels, columns, places, numbering
        self._stored, self._restarts, self._labelled = stored, restarts, stored if levels else 0

    def _store(self, batches: deque[_Waiting], rows: list[int], row: int, restarts: int) -> None:
        self._stored = row
        del self._restarts[restarts:]
        for is_records, group in groupby(batches, lambda batch: isinstance(batch, list)):
            if is_records:
                self._store_records(list(chain.from_iterable(group)))  # type: ignore[arg-type]
            else:
                self._store_frames(group)  # type: ignore[arg-type]
        self._label_counted_rows()
        if self._row_entries is not None:
            self._row_entries.add(row, rows)
        self._unfinished = None

    def _store_records(self, records: list[dict[Any, Any]]) -> None:
        names = list(dict.fromkeys(chain.from_iterable(records)))
        for name, key in zip(names, _keys(names), strict=True):
            values, dtypes = typed([record.get(name) for record in records])
            _column(self._columns, key, name).add(self._stored, values, dtypes)
        self._stored += len(records)

    def _store_frames(self, frames: Iterable[FrameParts]) -> None:
        """Neighbours with the same names and types are joined first, which changes no value."""
        row = self._stored

        def form(frame: FrameParts) -> tuple[list[Any], list[Any], list[Any]]:
            nonlocal row
            index, row = frame.labels, row + len(frame.labels)
            levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
            counts = self._only_counts(index, row - len(index))
            return (
                names := _names(frame.columns),
                [*map(type, names), *(values.dtype for values in frame.arrays)],  # The name 1 equals True.
                [] if counts else [(level.name, level.dtype) for level in levels],
            )

        for (names, _, levels), run in groupby(frames, form):
            self._store_run(list(run), names, labelled=bool(levels))

    def _only_counts(self, index: pd.Index[Any], row: int) -> bool:
        """Whether `index` numbers its rows from 0, or goes on from the batch before."""
        if index.name is not None or isinstance(index, pd.MultiIndex):
            return False
        if not len(index):
            return True
        if index.dtype != np.int64 or (first := index[0]) not in (0, row - self._restarts[-1]):
            return False
        if not (index.step == 1 if isinstance(index, pd.RangeIndex) else (np.diff(index) == 1).all()):
            return False
        if first == 0 and row:
            self._restarts.append(row)
        return True

    def _store_run(self, frames: list[FrameParts], names: list[Any], *, labelled: bool) -> None:
        first, *rest = frames
        if self._header is None and names:
            self._header = first.columns
        if labelled:
            later = [frame.labels for frame in rest]
            self._store_labels(first.labels.append(later) if later else first.labels)
        for at, (name, key) in enumerate(zip(names, _keys(names), strict=True)):
            arrays = [frame.arrays[at] for frame in frames]
            # A result is not copied. Rows are, so that each column can free its memory by itself.
            values = pd.Series(arrays[0], dtype=arrays[0].dtype, copy=False) if self.whole else joined(arrays)
            _column(self._columns, key, name).add(self._stored, values, [values.dtype])
        self._stored += sum(len(frame.labels) for frame in frames)

    def _store_labels(self, index: pd.Index[Any]) -> None:
        keys = list(_keys(index.names))
        if not self._levels and index.names == [None]:
            self._levels[keys[0]] = Column(None)
        self._label_counted_rows()
        if index.nlevels == len(self._levels) == 1:
            # An index without a name and one with a name are the same index.
            if index.names == [None]:
                keys = list(self._levels)
            elif plain := self._plain_index():
                self._levels, plain.name = {keys[0]: plain}, index.names[0]
        for at, (name, key) in enumerate(zip(index.names, keys, strict=True)):
            labels = _level(index, at)
            _column(self._levels, key, name).add(self._stored, labels, [labels.dtype])
        self._labelled = max(self._labelled, self._stored + len(index))

    def _label_counted_rows(self) -> None:
        """Once a batch has brought an unnamed index, store the row numbers of batches that had none."""
        if (plain := self._plain_index()) and self._labelled < self._stored:
            rows = np.arange(self._labelled, self._stored, dtype="int64")
            starts = np.array(self._restarts[bisect_right(self._restarts, self._labelled) - 1 :])
            labels = pd.Series(rows - starts[starts.searchsorted(rows, "right") - 1])
            plain.add(self._labelled, labels, [labels.dtype])
            self._labelled = self._stored


def _column(columns: dict[Hashable, Column], key: Hashable, name: Any) -> Column:
    if key not in columns:
        columns[key] = Column(name)
    return columns[key]


def _keys(names: Iterable[Any]) -> Iterator[Hashable]:
    """Keys that match the second "a" of one batch with the second "a" of another, and tell True from 1."""
    seen: Counter[Hashable] = Counter()
    for name in names:
        is_nan = isinstance(name, float) and name != name
        key = (isinstance(name, bool), is_nan, None if is_nan else name)
        seen[key] += 1
        yield key, seen[key]


def _names(columns: pd.Index[Any]) -> list[Any]:
    # `tolist` takes five times as long for the strings that pandas 3 keeps in Arrow.
    if getattr(columns.dtype, "storage", None) == "pyarrow":
        return list(columns.array.__arrow_array__().to_pylist())
    return columns.tolist()


def _level(index: pd.Index[Any], at: int) -> pd.Series[Any]:
    if isinstance(index, pd.MultiIndex) and index.levels[at].dtype.kind in "iu" and -1 in index.codes[at]:
        # `get_level_values` goes through floats where an integer is missing.
        return pd.Series(pd.array(index.levels[at].to_numpy()).take(index.codes[at], allow_fill=True))
    labels = index.get_level_values(at)
    return pd.Series(labels, dtype=labels.dtype)
