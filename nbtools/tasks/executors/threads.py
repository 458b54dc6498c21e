"""Running tasks on threads."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable
from contextvars import copy_context
from functools import partial

from ..children import is_waiting
from ..contention import when_free
from ..job import Job
from ..run import Run

_Queued = tuple[Run, Callable[[], None]]


def execute(job: Job, run: Run) -> None:
    """Do the job on this thread, and end the run with whatever comes of it."""
    if run.begin():
        run.call.on_a_thread(True)
        try:
            value = job.run(run)
        except BaseException as error:
            run.call.on_a_thread(False)
            run.fail(error)
        else:
            run.call.on_a_thread(False)
            run.succeed(value)


class Threads:
    """At most `max_workers` tasks at once, in order. Any thread may use it.

    This is no `ThreadPoolExecutor`, because a cancelled task has to give up its place even if its thread
    never returns, and such a thread must not hold up the interpreter's exit.

    A task that waits for another lends its place, but only to tasks that are waited for. Were it lent to
    the next in the queue, every queued parent would start before the first child did.
    """

    def __init__(self, max_workers: float, perform: Callable[[Job, Run], None] = execute) -> None:
        self._perform = perform
        self._max_workers = max_workers
        self._lock = threading.Lock()
        self._queued: OrderedDict[Run, Callable[[], None]] = OrderedDict()
        self._running: set[Run] = set()

    def start(self, job: Job, run: Run) -> None:
        with when_free(self._lock):
            self._queued[run] = partial(copy_context().run, self._perform, job, run)
        run.on_cancel(partial(self._fill, run))
        self._fill()

    def prioritize(self, run: Run, waiter: object) -> None:
        with self._lock:
            if run in self._queued:
                self._queued.move_to_end(run, last=False)
        self._fill()

    def for_batch(self, common: Job, concurrency: int | None) -> tuple[Threads, int]:
        return (
            (Threads(concurrency, self._perform), concurrency)
            if concurrency
            else (self, int(self._max_workers))
        )

    def release(self, wait: bool) -> None:
        """Nothing to release: a thread ends as soon as no task is queued."""

    def _next(self, ended: Run | None) -> _Queued | None:
        with when_free(self._lock):
            if ended:
                self._running.discard(ended)
                self._queued.pop(ended, None)
            if (run := next(iter(self._queued), None)) is None:
                return None
            lent = sum(map(is_waiting, self._running)) if run.is_awaited else 0
            if len(self._running) - lent >= self._max_workers:
                return None
            self._running.add(run)
            return self._queued.popitem(last=False)

    def _fill(self, ended: Run | None = None) -> None:
        while item := self._next(ended):
            try:
                # In a list, so that the thread's arguments do not keep its first task's result alive.
                threading.Thread(target=self._work, args=([item],), name="nbtools-task", daemon=True).start()
            except RuntimeError as error:  # The system has no thread to give.
                (ended := item[0]).fail(error, "")

    def _work(self, first: list[_Queued]) -> None:
        item: _Queued | None = first.pop()
        while item:
            run, perform = item
            perform()
            item = self._next(run)
