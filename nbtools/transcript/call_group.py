"""Many calls of one tool in one message, as a single record for a view."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from ..events import Usage
from .call import Call
from .item_columns import records_frame
from .items import Items

#: Seconds between two readings of the calls while some have not ended.
_REST = 0.1


class CallGroup:
    """Any thread may use it. Nothing writes to it: each reader brings it up to date."""

    has_index = False

    def __init__(self, calls: Sequence[Call], watcher: Callable[[], None]) -> None:
        """`watcher` hears of what the user does in its table."""
        self.calls = calls
        self.total = len(calls)
        self._items = Items(self, calls.__getitem__)
        self._items.states += calls
        self._call = call = Call(calls[0].ref, calls[0].name, {})
        call.items, call.table = self._items, self._items.rows
        call.track(self._items.bar)
        call.begin()
        call.watch(watcher)
        self._lock = threading.Lock()
        self._rest_until = 0.0

    def arguments(self, position: int) -> dict[str, Any]:
        return self.calls[position].arguments

    def frame(self, positions: Sequence[int]) -> pd.DataFrame:
        frame = records_frame([self.arguments(at) for at in positions])
        return frame.set_axis(pd.Index(positions, dtype=int))

    def read(self) -> Call:
        """The record that stands for all of them, as they are now."""
        call, calls = self._call, self.calls
        with self._lock:
            is_over = all(one.settled for one in reversed(calls))
            if call.settled or (not is_over and time.monotonic() < self._rest_until):
                return call
            self._items.publish((), dict(enumerate(calls)))
            call.table = self._items.rows
            self._rest_until = time.monotonic() + _REST
            call.usage = sum((one.usage for one in calls if one.usage.tokens), Usage())
            starts = filter(None, (one.started for one in calls))
            call.started = self._items.bar.started = min(starts, default=call.started or 0)
            call.set_cancel(self._cancel if any(one.cancel for one in calls) else None)
            if is_over:
                statuses = {one.status for one in calls}
                call.end("done" if "done" in statuses else "failed" if "failed" in statuses else "cancelled")
                call.ended = self._items.bar.moved = max(one.ended or 0 for one in calls)
        return call

    def _cancel(self) -> None:
        # Newest first, so that none makes room for a queued one to start.
        for call in reversed(self.calls):
            if cancel := call.cancel:
                cancel()
