"""The state behind a task: it takes the tool's updates, and ends once."""

from __future__ import annotations

import itertools
import logging
import os
import random
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol

from ..context import Displayed, Printed
from ..events import Event, ToolChunk, ToolPartial, Usage
from ..host import current_host
from ..patches.interrupts import interrupts_deferred
from ..prompts.restart import RAN_AGAIN
from ..transcript.bars import Bar
from ..transcript.call import Call
from ..transcript.failures import describe, user_traceback
from ..transcript.outcome import Outcome
from ..transcript.pause import Pause
from ..transcript.watched import ENDED, Status
from ..updates import Metrics, Part, Progress
from .job import Placeholder
from .loop_thread import shared_loop
from .task import Task
from .tool_context import Sink, TaskCancelled, acting_sink

if TYPE_CHECKING:
    from .executors.choice import Pool, Runner

logger = logging.getLogger("nbtools")

# An odd step visits every 32-bit number once; the random start keeps ids apart across restarts.
_ids = itertools.count(random.SystemRandom().getrandbits(32), 0x9E3779B1)
_LARGEST_COPY = 10_000
_FINISHED: Future[None] = Future()
_FINISHED.set_result(None)


class Cancelled(TaskCancelled, Exception):
    """A cancelled task's error: outside the tool, an ordinary exception."""


class TimedOut(TaskCancelled, TimeoutError):
    """The error of a task that passed its `timeout`."""


class NotContinued(RuntimeError):
    """The error of a task that was paused, and that nobody let go on."""


class Replies(Protocol):
    """Where `ask` keeps a model's replies for one item. Any thread may use it."""

    def next(self, request: object) -> ReplySlot:
        """The place of this request's next reply: the same request twice gets two."""

    def restart(self) -> None:
        """The item's attempt has failed, and another begins."""


class ReplySlot(Protocol):
    #: What an earlier run was told, if it may be used again.
    text: str | None
    #: What that cost the earlier run.
    usage: Usage

    def keep(self, text: str, usage: Usage) -> None: ...

    def missed(self) -> None:
        """The model could not be asked, so a failure of the item is not the fault of its other replies."""


class Run:
    """One execution of a tool: the `Sink` of its updates, and the state behind its `Task`.

    Any thread may call any method. The first of `succeed`, `fail` and `cancel` counts, and nothing
    that the tool sends after it is kept.
    """

    #: Gets each update, in order, under this run's lock: it should only queue them.
    listener: Callable[[Event], None] | None = None
    on_notify: Callable[[str], None] | None = None
    #: Called with how it is about to end, so that this is on disk by then. A cancel may yet overtake it.
    before_end: tuple[Callable[[Run, Outcome], object], ...] = ()
    #: Puts a sub-agent's question to the user of the agent that made this call, as `Caller.approve` does.
    ask: Callable[[Call, str, Sequence[Call]], Awaitable[str | None]] | None = None
    #: Called by `reopen`, for the agent that has been told of the end.
    on_reopen: Callable[[], object] | None = None
    #: The thread that is telling everyone of the end, which must not wait for this run.
    finisher: threading.Thread | None = None
    #: Where it was sent, unless it is a coroutine or no manager has it.
    runner: Runner | None = None
    #: Its manager's workers, if it uses them.
    pool: Pool | None = None
    #: The tool whose code started it.
    parent: weakref.ref[Sink] | None = None
    #: Counts a sub-agent's tokens for the agent that started this run, or its parent.
    payer: Callable[[Usage], None] | None = None
    #: Set for an item with a checkpoint, and for the tasks that it starts.
    replies: Replies | None = None
    #: Whether a tool has waited for it.
    is_awaited = False
    #: A pause that its code has waited for since its clock was started.
    last_pause: Pause | None = None
    #: Set by a session before it starts. A cluster keeps the work under this name if the kernel goes.
    published_name = ""

    def __init__(
        self,
        name: str,
        arguments: dict[str, Any],
        *,
        call: Call | None = None,
        timeout: float | None = None,
        task_id: str | None = None,
    ) -> None:
        """`task_id` is for an item of a batch, or a task that an earlier process began."""
        self.id = task_id or f"t{next(_ids) & 0xFFFFFFFF:08x}"
        self.arguments = arguments
        self.call = call or Call(self.id, name, arguments)
        self.cancelled = self.call.status == "cancelled"
        self.timeout = timeout
        self._finished = _FINISHED if self.call.source else None
        if parent := acting_sink():
            self.parent = weakref.ref(parent)
            if isinstance(parent, Run):
                self.payer, self.replies = parent.payer, parent.replies
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._on_cancel: list[Callable[[], object]] = []
        self._on_end: list[Callable[[Run], object]] = []

    @property
    def finished(self) -> Future[None]:
        """Resolves once the end has been told to everyone. Nobody waits for most items, so they have none."""
        with self._lock:
            self._finished = self._finished or Future()
            return self._finished

    @property
    def error(self) -> BaseException | None:
        return self.call.exception

    @cached_property
    def task(self) -> Task:
        """Made when it is wanted: the two refer to each other, so only the garbage collector frees them."""
        return Task(self)

    def item_run(self, position: int) -> Run | None:
        """For a batch: the run of that item, if there is one."""
        return None

    def prioritize(self, waiter: object) -> None:
        """A tool has begun to wait for it. A batch passes that on to its items."""

    def reopen(self) -> None:
        """Queue a run again, after everyone has been told of its end."""
        with self._lock:
            self.cancelled, self._finished = False, None
            self.call.reopen()
        if self.on_reopen:
            self.on_reopen()

    def when_ended(self, callback: Callable[[Run], object]) -> None:
        """Call back on the thread that ends the run, in the order of asking; now if it has ended."""
        with self._lock:
            if not self.call.settled:
                self._on_end.append(callback)
                return
        callback(self)

    def on_cancel(self, callback: Callable[[], object]) -> None:
        with self._lock:
            if not self.call.settled:
                self._on_cancel.append(callback)
                return
        if self.cancelled:
            callback()

    def begin(self, ago: float = 0.0) -> bool:
        """Mark the work as running and start its clock. False if it was cancelled while it waited."""
        with self._lock:
            if self.call.status == "queued":
                self.call.begin()
                self.call.started = time.monotonic() - ago
                if self.timeout is not None:
                    # Not the tools' loop, which a coroutine that blocks would hold up.
                    shared_loop("timeouts").call_soon_threadsafe(self._start_clock, self.timeout)
            return not self.call.settled

    def partial(self, value: Any) -> None:
        if type(value) is Metrics:
            # There may be millions, so the event is made only for a listener.
            with self._lock:
                if not self.call.settled:
                    self.call.measure(value)
                    if self.listener:
                        self.listener(ToolPartial(self.call.ref, self.call.name, value))
            return
        # Copied, since listeners get it later and the tool may change it meanwhile.
        if type(value) in (dict, list, set) and len(value) <= _LARGEST_COPY:
            value = value.copy()
        self.update(ToolPartial(self.call.ref, self.call.name, value))

    def chunk(self, parts: list[Part]) -> None:
        self.update(ToolChunk(self.call.ref, self.call.name, parts))

    def update(self, event: ToolChunk | ToolPartial, *, heard: bool = False) -> None:
        """Fold an update, and tell the listener unless it has `heard` it before a `restart`."""
        with self._lock:
            if not self.call.settled:
                self.call.apply(event)
                if self.listener and not heard:
                    self.listener(event)

    def restart(self) -> None:
        with self._lock:
            if not self.call.settled:
                self.call.restart()

    def ran_again(self) -> None:
        self.call.note(RAN_AGAIN)

    def sampled(self, progress: Progress) -> None:
        with self._lock:
            if self.listener and not self.call.settled:
                self.listener(ToolPartial(self.call.ref, self.call.name, progress))

    def track(self, bar: Bar) -> None:
        with self._lock:
            if not self.call.settled:
                self.call.track(bar)

    @property
    def is_open(self) -> bool:
        return not self.call.settled and os.getpid() == self._pid

    def write(self, entry: Printed | Displayed) -> bool:
        if os.getpid() != self._pid:  # In a forked process the lock may be held for ever.
            return False
        with self._lock:
            if is_open := self.call.status not in ENDED:
                self.call.write(entry)
            return is_open

    def notify(self, text: str) -> None:
        with self._lock:
            if not self.call.settled:
                self.call.write(Part(text=text))
                if self.on_notify:
                    self.on_notify(text)

    def spend(self, usage: Usage) -> None:
        """Add what the tool's code has spent on a model to its card, and to that of its batch."""
        with self._lock:
            self.call.usage += usage
        self.call.touch()

    def charge(self, usage: Usage) -> None:
        """Count what a sub-agent has spent."""
        self.spend(usage)
        if payer := self.payer:
            payer(usage)

    def pause(self, reason: str, traceback: str = "") -> Pause:
        """Show `reason` beside a Continue button; an item pauses its batch. An open pause is shared.

        It returns at once, and the tool's code waits for the pause's `over`. Without a Continue the task
        has then failed, with `NotContinued`.
        """
        with self._lock:
            if self.call.pause:
                return self.call.pause
            pause = self.last_pause = self.call.pause = Pause(self.call.name, reason, traceback)
        pause.watch(self.call.touch)
        pause.denial.add_done_callback(lambda _: self._unpause(pause))
        self.when_ended(lambda _: pause.deny())
        self.call.touch()
        current_host().ask(pause)
        return pause

    def _unpause(self, pause: Pause) -> None:
        try:
            if pause.denial.result() is not None:
                error = NotContinued(f"{self.call.name} was paused, and not continued. {pause.reason}")
                self.fail(error, pause.traceback)
        finally:
            self.call.pause = None
            self.call.touch()
            pause.over.set_result(None)

    def succeed(self, value: object) -> None:
        try:
            if value is Placeholder.WHOLE_TABLE:
                value, self.call.value_is_rows = self.task.table, True
        except Exception as error:
            self.fail(error)
        else:
            self._end("done", value, None)

    def fail(self, error: BaseException, traceback: str | None = None) -> None:
        """End with an error. `traceback` is for one that was raised in another process."""
        # A `Cancelled` or a `TimedOut` is an exception from another task that this one waited for.
        if isinstance(error, TaskCancelled) and not isinstance(error, Exception):
            self.cancel()
        else:
            self._end("failed", None, error, user_traceback(error) if traceback is None else traceback)

    def cancel(self) -> bool:
        return self._end("cancelled", None, Cancelled(f"{self.call.name} was cancelled."))

    def _start_clock(self, seconds: float) -> None:
        loop = shared_loop("timeouts")
        error = TimedOut(f"{self.call.name} timed out after {seconds:g} s.")

        def time_up() -> None:
            pause, self.last_pause = self.last_pause or self.call.pause, None
            if pause:  # Waiting for the user does not count, so the clock starts again.
                pause.over.add_done_callback(lambda _: loop.call_soon_threadsafe(self._start_clock, seconds))
            else:
                # Ending calls the user's `on_complete`, which must not delay other tasks' timeouts.
                loop.run_in_executor(None, self._end, "cancelled", None, error)

        clock = loop.call_later(seconds, time_up)
        self.when_ended(lambda _: loop.call_soon_threadsafe(clock.cancel))

    def _end(self, status: Status, value: object, error: BaseException | None, traceback: str = "") -> bool:
        if threading.current_thread() is not threading.main_thread():  # The usual case, made quick.
            return self._settle(status, value, error, traceback)
        with interrupts_deferred():
            return self._settle(status, value, error, traceback)

    def _settle(self, status: Status, value: object, error: BaseException | None, traceback: str) -> bool:
        message = "" if error is None else str(error) if status == "cancelled" else describe(error)
        if self.before_end:
            ending = self.call.copy_to(Outcome())
            ending.status, ending.error, ending.exception = status, message, error
            ending.value, ending.traceback, ending.ended = value, traceback, time.monotonic()
            for keep in self.before_end:
                if not self.call.settled:
                    self._guarded(partial(keep, self, ending))
        with self._lock:
            if self.call.settled:
                return False
            self.call.exception, self.cancelled = error, status in ("cancelled", "pruned")
            self.finisher = threading.current_thread()
            self.call.end(status, value, message, traceback)
            callbacks = self._on_cancel if self.cancelled else []
            callbacks += [partial(callback, self) for callback in self._on_end]
            self._on_cancel, self._on_end, self.listener, self.on_notify = [], [], None, None
            self.before_end = ()
            self.ask = self.payer = self.replies = None
        for callback in callbacks:
            self._guarded(callback)
        self.finisher = None
        with self._lock:
            awaited, self._finished = self._finished, self._finished or _FINISHED
        if awaited:
            awaited.set_result(None)
        return True

    def _guarded(self, callback: Callable[[], object]) -> None:
        try:
            callback()
        except BaseException:
            logger.exception("A callback failed at the end of task %s (%s).", self.id, self.call.name)


def find_run(runs: Mapping[str, Run], task_id: str) -> Run | None:
    """The task with that id, or the item of a batch, whose id is the batch's and its position."""
    batch, _, position = task_id.rpartition("_")
    if batch in runs and position.isdecimal() and len(position) < 19:
        return runs[batch].item_run(int(position))
    return runs.get(task_id)


def acting_run() -> Run | None:
    """The task or item that the running code works for; None outside one, and in a worker process."""
    sink = acting_sink()
    return sink if isinstance(sink, Run) else None
