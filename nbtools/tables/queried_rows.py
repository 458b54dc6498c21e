"""The rows of a row store that a query gives."""

from __future__ import annotations

from .matches import Matches
from .query import Query
from .ranking import Ranking
from .row_entries import Numbers, as_numbers
from .row_store import RowStore


class QueriedRows:
    """Caches the matches and the order until the query changes. Use it while reading its table."""

    def __init__(self) -> None:
        self.query = Query()
        #: None if nothing is filtered.
        self.matches: Matches | None = None
        self.count = 0
        self._ranking: Ranking | None = None

    def update(self, table: RowStore, query: Query) -> QueriedRows:
        matches = self.matches
        if query.unsorted != self.query.unsorted:
            matches = Matches(query.filters, query.search) if query.narrows else None
        if matches:
            matches.update(table)
        if query != self.query:
            self._ranking = Ranking(query.sort.position, descending=query.descending) if query.sort else None
        self.query, self.matches = query, matches
        self.count = matches.count if matches else table.shape()[0]
        return self

    def rows(self, table: RowStore, start: int, stop: int) -> Numbers:
        """The rows that stand from `start` to `stop`."""
        if self._ranking:
            return self._ranking.rows(table, stop, self.matches)[start:]
        every = range(table.shape()[0])
        return as_numbers((self.matches.keep(every) if self.matches else every)[start:stop])
