"""One tool call, from its arguments to its result."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..events import ToolChunk, ToolPartial, Usage
from ..updates import Metrics, Progress, Rows, as_progress
from .bars import Bar
from .figures import LiveFigure, figure_of
from .log import Entry, Log
from .metrics import MetricLog
from .watched import ENDED, Status, Watched

if TYPE_CHECKING:
    from ..tables.store import RowStore
    from .approval import Approval
    from .items import Items
    from .pause import Pause
    from .turn import TurnRecord

MAX_BARS = 20
_NO_USAGE = Usage()


class Call(Watched):
    """What a tool card shows. Its task writes it, from one thread at a time; any thread may read it."""

    #: When a watched call last ended, by `time.monotonic`.
    last_ending = 0.0

    def __init__(self, ref: str, name: str, arguments: dict[str, Any]) -> None:
        super().__init__()
        self.ref = ref
        #: The tool that runs, and the one that the model called. They differ for `run_many`.
        self.name = self.called_as = name
        #: Calls of one message have the same number.
        self.message = 0
        #: As the model or the user gave them, so a value may be any object.
        self.arguments = arguments
        #: The source, if the call runs a model's Python.
        self.code: str | None = None
        #: Set if the call runs in the background.
        self.task_id: str | None = None
        self.status: Status = "queued"
        self.started: float | None = None
        self.ended: float | None = None
        self.approval: Approval | None = None
        self.bars: dict[tuple[str, int], Bar] = {}
        self.table: RowStore | None = None
        self.metrics: MetricLog | None = None
        #: Set if it stands for many calls.
        self.items: Items | None = None
        #: The buttons that it will have once it has ended.
        self.last_actions: dict[str, Callable[[], object]] = {}
        #: What its own code has spent on models.
        self.usage = _NO_USAGE
        #: Set while it waits for the user to let it go on.
        self.pause: Pause | None = None
        #: The newest partial that is neither rows nor a bar, and how many such there have been.
        self.partial: object = None
        self.partial_count = 0
        self.figure: LiveFigure | None = None
        self.log = Log()
        #: A sub-agent's own text and calls.
        self.nested: TurnRecord | None = None
        self.value: object = None
        #: Whether the value is only the rows of `table`, joined.
        self.value_is_rows = False
        #: One line that says why it failed or was cancelled, and the traceback from the user's frame down.
        self.error = ""
        self.traceback = ""
        #: Each text that the model was given about this call, exactly.
        self.told: list[str] = []
        #: Lines from nbtools to the user, about this call.
        self.notes: tuple[str, ...] = ()
        self._on_thread = False

    @property
    def settled(self) -> bool:
        return self.status in ENDED

    @property
    def elapsed(self) -> float:
        return 0.0 if self.started is None else (self.ended or time.monotonic()) - self.started

    @property
    def may_go_on(self) -> bool:
        """Whether it has been cancelled while its thread, which nothing can stop, is still at work."""
        return self._on_thread and self.status == "cancelled"

    @contextmanager
    def on_a_thread(self) -> Iterator[None]:
        self._on_thread = True
        try:
            yield
        finally:
            self._on_thread = False
            if self.settled:
                self.touch()

    def begin(self) -> None:
        self.status, self.started = "running", time.monotonic()
        self.touch()

    def apply(self, event: ToolChunk | ToolPartial) -> None:
        match event:
            case ToolPartial(output=Progress() as progress):
                self._move(progress)
            case ToolPartial(output=Metrics() as metrics):
                self.measure(metrics)
            case ToolPartial(output=Rows() as rows):
                self._append(rows)
            case ToolPartial(output=dict() as output) if moved := as_progress(output):
                self._move(moved)
            case ToolPartial(output=output):
                if (figure := figure_of(output)) is not None:
                    self.figure = self.figure or LiveFigure(self)
                    self.figure.update(figure)
                self.partial = output
                self.partial_count += 1
            case ToolChunk(parts=parts):
                for part in parts:
                    self.log.append(part)
        self.touch()

    def measure(self, update: Metrics) -> None:
        """A point does not call `touch`: a running card is redrawn often enough for its curves."""
        if self.metrics is None:
            self.metrics = MetricLog()
            self.touch()
        self.metrics.add(update)

    def write(self, entry: Entry) -> None:
        if self.log.append(entry):
            self.touch()

    def track(self, bar: Bar) -> None:
        bars = {**self.bars, bar.key: bar}
        if len(bars) > MAX_BARS:
            finished = (key for key, old in bars.items() if old.ended or old.done == old.total)
            del bars[next(finished, next(iter(bars)))]
        self.bars = bars
        self.touch()

    def restart(self) -> None:
        """Forget the output so far, because the work is being run again from its start."""
        self.bars, self.table, self.partial, self.log = {}, None, None, Log()
        self.metrics = None
        self.partial_count += 1
        self.touch()

    def reopen(self) -> None:
        self.value, self.error, self.traceback = None, "", ""
        self.started = self.ended = None
        self.actions, self.last_actions = {}, {}
        self.status = "queued"
        self.touch()

    def tell(self, text: str) -> None:
        self.told.append(text)
        self.touch()

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes += (text,)
            self.touch()

    def end(self, status: Status, value: object = None, error: str = "", traceback: str = "") -> None:
        if (figure := figure_of(value) or figure_of(self.partial)) is not None:
            self.figure = self.figure or LiveFigure(self)
            self.figure.end(figure, finished=status == "done")
        for bar in self.bars.values():
            bar.close()
        self.value, self.error, self.traceback = value, error, traceback
        self.ended, self.actions = time.monotonic(), self.last_actions
        # A batch's items have no watchers, and writing to the class slows every access to a call.
        if self._watchers:
            Call.last_ending = self.ended
        self.status = status
        self.touch()

    def _move(self, progress: Progress) -> None:
        label = str(progress.label)
        bar = self.bars.get((label, 0))
        if bar is None or bar.ended or progress.done < bar.done:
            self.track(bar := Bar(label, progress.total, initial=progress.done))
        bar.move(progress.done, progress.total)

    def _append(self, rows: Rows) -> None:
        if self.table is None:
            from ..tables.store import RowStore

            self.table = RowStore()
        self.table.append(rows.data, rows.key)
