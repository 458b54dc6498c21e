"""How often a table is drawn while rows arrive quickly."""

from __future__ import annotations

import time
from collections.abc import Hashable

from ...transcript.call import Call
from ..fragments import Fragment, wrapped
from ..rate_limits import RateLimit
from .table import render_saved_table, render_table, table_of
from .window import TableWindow

#: Bytes a second for a table that gains more than a page of rows between frames.
#: One drawing counts as `MOST_CHARGED` bytes at most.
RACING_RATE, RACING_BURST, MOST_CHARGED = 20_000, 20_000, 8_000


class PacedTable:
    """One call's table. Rows that replace the whole window cannot be read anyway, so they may wait."""

    def __init__(self) -> None:
        #: Whether the last drawing was out of date, so that another is needed soon.
        self.is_behind = False
        self._budget = RateLimit(RACING_RATE, RACING_BURST)
        self._stamp: Hashable = None
        self._window: TableWindow | None = None
        self._rows = 0

    def stamp(self, call: Call, window: TableWindow) -> Hashable:
        """Changes when the table should be drawn again."""
        table, status = call.table, call.status
        racing = (
            status == "running" and window == self._window and len(table or ()) - self._rows > window.size
        )
        self.is_behind = racing and self._budget.ready > time.monotonic()
        if not self.is_behind:
            rows = None if table is None else (id(table), table.version)
            self._stamp = (call.partial_count, status, rows, window)
        return self._stamp

    def draw(self, call: Call, window: TableWindow, *, live: bool) -> Fragment | None:
        table = table_of(call)
        if table is None:
            return None
        self._window, self._rows = window, len(table)
        html = render_table(table, window) if live else render_saved_table(table)
        if self._budget.ready <= time.monotonic():
            self._budget.spend(min(len(html), MOST_CHARGED))
        return wrapped("table", html)
