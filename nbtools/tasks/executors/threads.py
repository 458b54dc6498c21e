"""Running tasks on threads."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context

from ..job import Job
from ..run import Run


def execute(job: Job, run: Run) -> None:
    """Do the job on this thread, and end the run with whatever comes of it."""
    if run.begin():
        try:
            value = job.run(run)
        except BaseException as error:
            run.fail(error)
        else:
            run.succeed(value)


class Threads:
    """At most `max_workers` tasks at once, in order. Any thread may use it.

    This is no `ThreadPoolExecutor`, because a cancelled task has to give up its place even if its thread
    never returns, and such a thread must not hold up the interpreter's exit.
    """

    def __init__(self, max_workers: float, perform: Callable[[Job, Run], None] = execute) -> None:
        self._perform = perform
        self._max_workers = max_workers
        self._lock = threading.Lock()
        self._waiting: deque[tuple[Job, Run, Context]] = deque()
        self._running: set[Run] = set()

    def start(self, job: Job, run: Run) -> None:
        with self._lock:
            self._waiting.append((job, run, copy_context()))
        run.on_cancel(lambda: self._fill(self._next(run)))
        self._fill(self._next(None))

    def release(self, wait: bool) -> None:
        """Nothing to release: a thread ends as soon as no task waits."""

    def _next(self, ended: Run | None) -> tuple[Job, Run, Context] | None:
        with self._lock:
            self._running.discard(ended)
            while self._waiting and len(self._running) < self._max_workers:
                item = self._waiting.popleft()
                if not item[1].cancelled:
                    self._running.add(item[1])
                    return item
        return None

    def _fill(self, item: tuple[Job, Run, Context] | None) -> None:
        if item:
            # In a list, so that the thread's arguments do not keep its first task's result alive.
            threading.Thread(target=self._work, args=([item],), name="nbtools-task", daemon=True).start()

    def _work(self, first: list[tuple[Job, Run, Context]]) -> None:
        item: tuple[Job, Run, Context] | None = first.pop()
        while item:
            job, run, context = item
            context.run(self._perform, job, run)
            item = self._next(run)
