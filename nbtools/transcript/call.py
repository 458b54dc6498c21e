"""One tool call, from its arguments to its result."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..events import ToolChunk, ToolPartial
from ..updates import Metrics, Progress, Rows, append_rows, as_progress
from .bars import Bar
from .figures import LiveFigure, figure_of
from .log import Entry, Log
from .metrics import MetricLog
from .outcome import LazyPart, Outcome
from .watched import Status, Watched

if TYPE_CHECKING:
    from .approval import Approval
    from .cells import CellChange, CellReview
    from .items import Items
    from .pause import Pause
    from .turn import TurnRecord

MAX_BARS = 20


class Call(Watched, Outcome):
    """What a tool card shows. Its task writes it, from one thread at a time; any thread may read it."""

    #: When a watched call last ended, by `time.monotonic`.
    last_ending = 0.0

    #: Calls of one message have the same number.
    message = 0
    #: The source, if the call runs a model's Python.
    code: str | None = None
    #: Set if the call runs in the background.
    task_id: str | None = None
    approval: Approval | None = None
    #: What it does to the notebook's cells, and the question that covers those of its whole message.
    changes: Sequence[CellChange] = ()
    review: CellReview | None = None
    #: Set while it waits for the user to let it go on.
    pause: Pause | None = None
    #: A sub-agent's own text and calls.
    nested: TurnRecord | None = None
    #: Lines from nbtools to the user, about this call.
    notes: tuple[str, ...] = ()
    #: As in `TurnRecord`, if its code calls a model.
    limits: Sequence[str] = ()
    #: Set if it stands for many calls.
    items: LazyPart[Items | None] = LazyPart()
    #: The newest partial that is neither rows nor a bar, and how many such there have been.
    partial: LazyPart[object] = LazyPart()
    partial_count = 0
    figure: LazyPart[LiveFigure | None] = LazyPart()
    log = LazyPart(Log)
    _on_thread = False

    def __init__(self, ref: str, name: str, arguments: dict[str, Any]) -> None:
        super().__init__()
        self.ref = ref
        #: The tool that runs, and the one that the model called. They differ for `run_many`.
        self.name = self.called_as = name
        #: As the model or the user gave them, so a value may be any object.
        self.arguments = arguments
        self.bars: dict[tuple[str, int], Bar] = {}
        #: Each text that the model was given about this call, exactly.
        self.told: list[str] = []
        #: The buttons that it will have once it has ended.
        self.last_actions: dict[str, Callable[[], object]] = {}
        #: Set while it can be cancelled.
        self.cancel: Callable[[], object] | None = None

    @property
    def has_log(self) -> bool:
        """Most items of a batch print nothing, and get no `Log`."""
        return "log" in vars(self) and self.log.version > 0

    @property
    def may_still_run(self) -> bool:
        """Whether it has been cancelled while its thread, which nothing can stop, is still at work."""
        return self._on_thread and self.status == "cancelled"

    def on_a_thread(self, is_on: bool) -> None:
        self._on_thread = is_on
        if self.status == "cancelled":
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
        """Queue it again. Stored parts that nobody has read are dropped."""
        self.source, self.unavailable = None, {}
        self.value, self.error, self.traceback, self.exception = None, "", "", None
        self.started = self.ended = None
        self.actions, self.last_actions, self.cancel = {}, {}, None
        self.status = "queued"
        self.touch()

    def set_cancel(self, cancel: Callable[[], object] | None) -> None:
        """Make Cancel its only button, or leave it none. The caller touches it."""
        self.cancel, self.actions = cancel, {"Cancel": cancel} if cancel else {}

    def tell(self, text: str) -> None:
        self.told.append(text)
        self.touch()

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes += (text,)
            self.touch()

    def unnote(self, text: str) -> None:
        if text in self.notes:
            self.notes = tuple(note for note in self.notes if note != text)
            self.touch()

    def end(self, status: Status, value: object = None, error: str = "", traceback: str = "") -> None:
        if (
            figure := figure_of(value) or (figure_of(self.partial) if self.partial_count else None)
        ) is not None:
            self.figure = self.figure or LiveFigure(self)
            self.figure.end(figure, finished=status == "done")
        for bar in self.bars.values():
            bar.close()
        self.value, self.error, self.traceback = value, error, traceback
        self.ended, self.actions, self.cancel = time.monotonic(), self.last_actions, None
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
            from ..tables.row_store import RowStore

            self.table = RowStore()
        append_rows(self.table, rows)
