"""Which entry of the columns holds each row, in a table where a row can replace an earlier one."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.intp]


class RowEntries:
    """Columns only ever grow, by one entry for each row that is sent. This says which entries count.

    Its table's lock guards it.
    """

    def __init__(self, rows: Numbers) -> None:
        """`rows` has the row of each entry so far, none of which has been replaced."""
        self._entries = array("q", np.argsort(rows).astype("int64").tobytes())
        self._rows = array("q", rows.astype("int64").tobytes())
        #: For each entry, the one that it replaced, or -1.
        self._replaced = array("q", [-1]) * len(rows)

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, start: int, rows: Iterable[int]) -> None:
        """Place the entries from `start` on. After an interrupt it may be called again with the same ones."""
        entries = self._entries
        for entry, row in enumerate(rows, start):
            if entry == len(self._replaced):
                self._replaced.append(entries[row] if row < len(entries) else -1)
            if entry == len(self._rows):
                self._rows.append(row)
            if row < len(entries):
                entries[row] = entry
            else:
                entries.append(entry)

    def entries(self, rows: Numbers | range) -> Numbers:
        return np.frombuffer(self._entries, "int64")[as_numbers(rows)]

    def rows_since(self, entry: int) -> Numbers:
        """The rows that were added or replaced from this entry on, in order."""
        return np.unique(np.array(self._rows[entry:]))

    def replaced_since(self, entry: int) -> Numbers:
        """The entries that have stopped counting from this entry on."""
        replaced = np.array(self._replaced[entry:])
        return replaced[replaced >= 0]

    def compacted(self) -> tuple[Numbers, RowEntries]:
        """The entries that count, in order, and the places that they have once the others are gone."""
        kept = np.sort(np.array(self._entries))
        return kept, RowEntries(np.array(self._rows)[kept])


def as_numbers(rows: Numbers | range) -> Numbers:
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
