"""Many calls of one tool, as one card shows them: counts, curves, and a table with a row for each."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from ..events import Usage
from .bars import Bar
from .watched import ENDED, Status

if TYPE_CHECKING:
    import pandas as pd

    from ..tables.row_store import RowStore
    from .call import Call
    from .metrics import MetricLog
    from .outcome import Outcome
    from .search_state import SearchState

#: The tools by which a model starts a batch.
BATCH_CALLS = ("run_many", "run_search")
#: How many rows of running items a view shows below those that have ended.
_RUNNING_IN_SIGHT = 4


class ItemArguments(Protocol):
    """What the items were given. Any thread may use it."""

    #: Whether the rows have labels other than their positions.
    has_index: bool

    @property
    def total(self) -> int | None:
        """None while it is unknown."""

    def arguments(self, position: int) -> dict[str, Any]:
        """One item's own arguments, without those that every call gets."""

    def frame(self, positions: Sequence[int]) -> pd.DataFrame:
        """These items' own columns, with their labels."""


class Items:
    """One thread at a time may `publish`. Any thread may read, or replace a state."""

    def __init__(self, inputs: ItemArguments, call_at: Callable[[int], Call]) -> None:
        from .item_columns import ItemColumns

        self.inputs = inputs
        #: Gives the item's own card.
        self.call_at = call_at
        #: One for each item that has been read.
        self.states: list[Outcome] = []
        #: The rows up to the last item that has begun, and how many have each status, as last published.
        self.rows = _new_rows()
        self.counts: Counter[str] = Counter()
        #: The curves of the items that have any, by position.
        self.curves: dict[int, MetricLog] = {}
        #: Set for a search, with the scores of its trials that are done or pruned. They are replaced whole.
        self.search_state: SearchState | None = None
        self.scores: dict[int, float] = {}
        #: For a search: gives each parameter's share in what sets the best trials apart.
        self.importances: Callable[[], dict[str, float]] = dict
        #: How many items were done already at the start, and so cost nothing.
        self.reused = 0
        #: What had been spent at the start.
        self.spent_before = Usage()
        self.bar = Bar("", inputs.total)
        self.columns = ItemColumns()
        self._published: list[Status] = []
        self._names: set[Hashable] = set()
        self._stamps: dict[int, tuple[Status, int]] = {}
        self._opened: Call | None = None
        self._lock = threading.Lock()

    @property
    def ended(self) -> int:
        return sum(self.counts[status] for status in ENDED)

    @property
    def has_work_left(self) -> bool:
        """Once the batch has ended: whether another pass would run anything."""
        planned = (self.search_state and self.search_state.total) or len(self.states)
        return self.counts["done"] + self.counts["pruned"] < planned

    def done_scores(self) -> dict[int, float]:
        """Those of a search's trials that can win, as last published."""
        return {at: score for at, score in self.scores.items() if self.states[at].status == "done"}

    def final_count(self, status: Status) -> int:
        """Where the bar stops. If the batch was cut short, its cancelled items do not count."""
        return self.ended if status == "done" else self.ended - self.counts["cancelled"]

    def open(self, position: int | None, watcher: Callable[[], None]) -> Call | None:
        """The call of the row that is open, whose changes `watcher` hears of until another is."""
        call = None if position is None else self.call_at(position)
        if call is not self._opened:
            if self._opened:
                self._opened.unwatch(watcher)
            if call:
                call.watch(watcher)
            self._opened = call
        return call

    def frame(self, positions: Sequence[int] | None = None) -> pd.DataFrame:
        """These items' rows, or else all, as they stand now."""
        if positions is not None:
            return self._frame(positions, [self.states[at] for at in positions], sparse=False)
        states = list(self.states)
        frame = self._frame(range(len(states)), states, sparse=False)
        return frame if self.inputs.has_index else frame.reset_index(drop=True)

    def publish(self, changed: Iterable[int], open_calls: Mapping[int, Call]) -> bool:
        """Bring the rows and counts up to date with these items. False if there was nothing new."""
        stamps = {
            at: (call.status, call.metrics.version if call.metrics else 0) for at, call in open_calls.items()
        }
        moved = {at for at, stamp in stamps.items() if stamp != self._stamps.get(at, ("queued", 0))}
        moved.update(changed)
        self._stamps, self.bar.total = stamps, self.inputs.total
        if not moved:
            return False
        shown = len(self._published)
        positions = [*sorted(at for at in moved if at < shown), *range(shown, max(moved) + 1)]
        states = [self.states[at] for at in positions]
        counts = self.counts.copy()
        self._published += ["queued"] * (positions[-1] + 1 - shown)
        counts.subtract(Counter(self._published[at] for at in positions if at < shown))
        for at, state in zip(positions, states, strict=True):
            self._published[at] = state.status
            if state.metrics:
                self.curves[at] = state.metrics
            elif self.curves:
                self.curves.pop(at, None)
        counts.update(self._published[at] for at in positions)
        self.counts = counts
        self.bar.move(self.ended, self.inputs.total)
        frame = self._frame(positions, states, sparse=True)
        rows, names = self.rows, [name for name in frame.columns if name not in self._names]
        if names and ("error" in self._names or ("result" in self._names and names != ["error"])):
            # A table only adds columns on its right, and these two wide ones would push others out of sight.
            rows, positions, self._names = _new_rows(), list(range(len(self._published))), set()
            rows.version = self.rows.version
            frame = self._frame(positions, self.states[: len(positions)], sparse=True)
        self._names.update(frame.columns)
        rows.put(frame if self.inputs.has_index else frame.reset_index(drop=True), positions)
        if self.search_state:
            scores = self.scores | dict(
                zip(
                    positions,
                    map(self.search_state.goal.score, map(self.states.__getitem__, positions)),
                    strict=True,
                )
            )
            self.scores = {at: score for at, score in scores.items() if score is not None}
            rows.best_rows = self.search_state.goal.ranked(self.done_scores())
        rows.given_columns = self.columns.given
        rows.frontier, self.rows = self.ended + _RUNNING_IN_SIGHT, rows
        return True

    def _frame(self, positions: Sequence[int], states: list[Outcome], *, sparse: bool) -> pd.DataFrame:
        own = self.inputs.frame(positions)
        with self._lock:
            return self.columns.frame(own, states, sparse=sparse)


def _new_rows() -> RowStore:
    from ..tables.row_store import RowStore

    rows = RowStore()
    rows.rows_open = True
    return rows
