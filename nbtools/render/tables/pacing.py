"""How often a table is drawn while rows arrive quickly, and how much of a frame its summaries may take."""

from __future__ import annotations

import math
import time
from collections.abc import Hashable

from markupsafe import Markup

from ...transcript.call import Call
from ..fragments import Fragment
from ..rate_limits import RateLimit
from .drawing import CATCH_UP, draw_live, draw_saved
from .exploration import LoneTable, exploration_of
from .table import CallTable
from .window import TableWindow

#: Bytes a second for a table that gains more than a page of rows between frames.
#: One drawing counts as `MOST_CHARGED` bytes at most.
RACING_RATE, RACING_BURST, MOST_CHARGED = 20_000, 20_000, 8_000
#: Values that the summaries read for one frame. After a click, the rows of a larger table go first.
FRAME_VALUES, CLICK_VALUES = 4_000_000, 200_000


class PacedTable:
    """One table in one view. Rows that replace the whole window cannot be read anyway, so they may wait."""

    def __init__(self) -> None:
        self._bytes = RateLimit(RACING_RATE, RACING_BURST)
        self._drawn: Fragment | None = None
        self._stamp: Hashable = None
        self._window: TableWindow | None = None
        self._sent = 0

    def draw(
        self, record: Call | LoneTable, shown: CallTable, *, running: bool, live: bool, defers_slow_work: bool
    ) -> Fragment:
        """If it is out of date, its `refresh` says how soon to ask again. See `Renderer` for the flags."""
        explorer = exploration_of(record).explorer(shown)
        (slot, label, table), drawn, window = shown, self._drawn, explorer.window
        stamp, is_moved = (table.identity, table.version, label, running), window is not self._window
        if drawn and not is_moved:
            if stamp == self._stamp and drawn.refresh == math.inf:
                return drawn
            if running and table.sent - self._sent > window.size and self._bytes.ready > time.monotonic():
                return Fragment(slot, Markup(drawn.html), drawn.children, refresh=2 * CATCH_UP)
        budget = math.inf
        if defers_slow_work:
            length, levels, width = table.shape()
            is_large = (length or 0) * min(levels + width, 20) > CLICK_VALUES
            budget = 0 if is_moved and is_large else FRAME_VALUES
        self._stamp, self._window, self._sent = stamp, window, table.sent
        if live:
            growing = running and not table.whole
            drawn = draw_live(table, explorer, slot=slot, label=label, growing=growing, budget=budget)
        else:
            drawn = draw_saved(table, explorer, slot=slot, label=label, budget=budget)
        if self._bytes.ready <= time.monotonic():
            self._bytes.spend(min(drawn.size, MOST_CHARGED))
        self._drawn = drawn
        return drawn
