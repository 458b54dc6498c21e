"""When a cell runs again while its tasks go on, the new output names them."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable, Iterator
from contextvars import copy_context

from ..render.earlier_work import EARLIER_WORK
from ..tasks.scheduler import pending_tasks
from ..transcript.call import Call
from ..transcript.earlier_work import EarlierWork, pending_in
from ..transcript.turn import TurnRecord
from ..transcript.watched import Watched
from .displayed import DISPLAYED
from .live import LiveView

#: Seconds that a cell has to display the work again by itself.
DELAY = 0.5
#: More tasks and turns than this share one line.
MAX_LINES = 5


class EarlierWorkNotices:
    """The kernel's thread calls it. In a cell that takes long, a timer's thread shows the lines."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cell: str | None = None
        #: Every record that the running cell makes has a higher number.
        self._first_number = 0
        #: The cell that started each task, whether or not it displayed it.
        self._started_in: weakref.WeakKeyDictionary[Call, str] = weakref.WeakKeyDictionary()
        self._due: list[TurnRecord | Call] = []

    def cell_begins(self, cell: str | None, replaced: list[object]) -> None:
        """`replaced` is what the cell's output showed until now."""
        # For the first cell to use nbtools this is called late, when it may have made a task already.
        self._cell, self._first_number = cell, Watched().number if self._cell else 0
        started = [call for call, where in self._started_in.items() if where == cell]
        self._due = [record for record in _records([*replaced, *started]) if pending_in(record)]
        for subject in replaced:
            if isinstance(subject, EarlierWork):
                subject.close()
        if self._due:
            # The context tells the kernel which cell the output belongs to.
            timer = threading.Timer(DELAY, copy_context().run, [self._show, self._due])
            timer.name, timer.daemon = "nbtools-earlier-work", True
            timer.start()

    def cell_ends(self) -> None:
        self._show(self._due)
        for run in pending_tasks():
            if self._cell and run.call.number > self._first_number and run.parent is None:
                self._started_in[run.call] = self._cell

    def _show(self, due: list[TurnRecord | Call]) -> None:
        with self._lock:
            if not due:
                return
            seen = {one for record in _records(DISPLAYED.subjects()) for one in pending_in(record)}
            unseen = []
            for record in due:
                if not seen.issuperset(pending := pending_in(record)):
                    seen.update(pending)
                    unseen.append(record)
            due.clear()
            for records in [unseen] if len(unseen) > MAX_LINES else [[record] for record in unseen]:
                if (work := EarlierWork(records)).named:
                    LiveView(work, EARLIER_WORK, own_layout=False).display()


def _records(subjects: Iterable[object]) -> Iterator[TurnRecord | Call]:
    for subject in subjects:
        if isinstance(subject, EarlierWork):
            yield from subject.records
        elif isinstance(subject, TurnRecord | Call):
            yield subject


UNSEEN = EarlierWorkNotices()
