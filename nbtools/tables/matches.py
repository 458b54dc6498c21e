"""Which rows pass the filters and the search, kept up as rows change."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .filters import Filter
from .masks import Mask, mask
from .row_entries import Numbers, as_numbers
from .row_store import Mark, RowStore


class Matches:
    """The rows that meet all of `filters` and any of `search`. Use it while reading its table."""

    def __init__(self, filters: Sequence[Filter], search: Sequence[Filter] | None) -> None:
        self.filters, self.search = filters, search
        self.count = 0
        self._mask: Mask = np.zeros(0, bool)
        self._mark: Mark | None = None

    def update(self, table: RowStore) -> None:
        change = table.since(self._mark)
        if change.mark == self._mark:
            return
        rows, length = change.rows, table.shape()[0]
        passed = np.ones(len(rows), bool)
        for one in self.filters:
            passed &= mask(one, table.values(one.field.position, rows))
        if self.search is not None:
            left = rows if passed.all() else as_numbers(rows)[passed]
            found = np.zeros(len(left), bool)
            for one in self.search:
                found |= mask(one, table.values(one.field.position, left))
            passed[passed.copy()] = found
        if change.is_whole:
            self._mask = passed
        else:
            if length > len(self._mask):
                self._mask = np.append(self._mask, np.zeros(length, bool))
            self._mask[as_numbers(rows)] = passed
        self.count, self._mark = int(np.count_nonzero(self._mask)), change.mark

    def keep(self, rows: Numbers | range) -> Numbers:
        """Those of `rows` that match."""
        if isinstance(rows, range):
            return np.flatnonzero(self._mask[rows.start : rows.stop]) + rows.start
        return rows[self._mask[rows]]
