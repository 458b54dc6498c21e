"""The inside of an `AsyncToolManager`: it starts runs, and knows which agent hears of them."""

from __future__ import annotations

import logging
import os
import sys
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Protocol

from ..context import current_sink
from ..patches.interrupts import interrupts_deferred
from ..waiting import block_until_any
from .executors.choice import DEFAULT_WORKERS, Runner, runner_for
from .executors.coroutines import start_coroutine
from .job import Job
from .loop_thread import shared_loop
from .run import Run
from .script_exit import ScriptExit

if TYPE_CHECKING:
    from .executors.remote.dask_published import PublishedWork

MAX_PENDING = 10_000
_UNLIMITED = (
    "max_workers=%d does not limit async tools, so every call of %s starts at once. "
    "To limit them, use its .map(items, concurrency=…), or an asyncio.Semaphore."
)
# A pending run keeps its scheduler alive.
_schedulers: list[weakref.ref[Scheduler]] = []


class Adopter(Protocol):
    def adopt(self, run: Run) -> None:
        """Take a run as one's own, before it can start."""


class Scheduler:
    """Any thread may use it."""

    def __init__(
        self, executor: object, max_workers: int, on_task: Callable[[Run], object] = lambda run: None
    ) -> None:
        """`on_task` is told of each background run as it is taken on."""
        self.pending: set[Run] = set()
        #: Takes on the work that no turn started: the open agent that was given this manager last.
        self.adopter: Adopter | None = None
        self._earlier_adopters: list[weakref.ref[Adopter]] = []
        self._executor, self._runner = executor, runner_for(executor, max_workers)
        self._max_workers = max_workers
        #: The pending coroutines, until the user has been told that `max_workers` does not count them.
        self._coroutines: set[Run] | None = None if max_workers is DEFAULT_WORKERS else set()
        self._on_task = on_task
        self._lock = threading.Lock()
        self._closed = False
        _schedulers.append(weakref.ref(self, _schedulers.remove))

    @property
    def published_work(self) -> PublishedWork | None:
        """None unless it has a Dask cluster."""
        return getattr(self._runner, "published_work", None)

    def attach(self, adopter: Adopter) -> None:
        with self._lock:
            self._set_adopters([*self._adopters(), adopter])

    def detach(self, adopter: Adopter) -> None:
        with self._lock:
            self._set_adopters([other for other in self._adopters() if other is not adopter])

    def start(self, job: Job, run: Run, adopter: Adopter | None, *, background: bool = True) -> None:
        """Take on a run, or raise."""
        self.register(run, adopter, partial(self._begin, job, run), background=background)

    def runner_for_batch(self, common: Job, concurrency: int | None) -> tuple[Runner, int | None]:
        """As `Pool.for_batch`. The number binds coroutines too, which never go to the runner."""
        runner, limit = self._runner.for_batch(common, concurrency)
        return runner, (concurrency or self._max_workers) if common.is_async else limit

    @interrupts_deferred()
    def register(
        self, run: Run, adopter: Adopter | None, begin: Callable[[], None], *, background: bool = True
    ) -> None:
        """List a run, and then `begin` its work."""
        with self._lock:
            if self._closed:
                raise RuntimeError("This AsyncToolManager has been shut down. Make a new one.")
            if len(self.pending) >= MAX_PENDING:
                raise RuntimeError(
                    f"{MAX_PENDING:,} tasks are pending, which is the limit. Wait for some, or cancel some."
                )
            self.pending.add(run)
            run.when_ended(self._release)
            if background:
                self._on_task(run)
                run.call.task_id = run.id
                run.call.set_cancel(run.cancel)
                run.call.touch()
        try:
            if adopter:
                adopter.adopt(run)
            run.pool = self._runner
            begin()
        except BaseException as error:
            run.fail(error)
            if not isinstance(error, Exception):
                raise

    def shutdown(self, wait: bool) -> None:
        with self._lock:
            self._closed = True
            pending = list(self.pending)
        if wait:
            if current_sink.get() in pending:
                raise RuntimeError("A task cannot wait for its own manager. Use shutdown(wait=False).")
            for run in pending:
                block_until_any([run.finished])
        self._runner.release(wait)

    def start_afresh(self) -> None:
        """In a forked child, where the parent's tasks hold places that nothing would free."""
        self.pending, self._lock = set(), threading.Lock()
        self.adopter, self._earlier_adopters = None, []
        self._runner = runner_for(self._executor, self._max_workers)

    def _begin(self, job: Job, run: Run) -> None:
        if not job.is_async:
            run.runner = self._runner
            self._runner.start(job, run)
            return
        run.pool = None
        if (coroutines := self._coroutines) is not None and not job.queues:
            coroutines.add(run)
            run.when_ended(coroutines.discard)
            if len(coroutines) > self._max_workers:
                self._coroutines = None
                logging.getLogger("nbtools").warning(_UNLIMITED, self._max_workers, run.call.name)
        start_coroutine(job, run, shared_loop("tools"))

    def _release(self, run: Run) -> None:
        with self._lock:
            self.pending.discard(run)
            last = self._closed and not self.pending
        if last:
            self._runner.release(wait=False)

    def _adopters(self) -> list[Adopter]:
        return list(filter(None, [*(ref() for ref in self._earlier_adopters), self.adopter]))

    def _set_adopters(self, adopters: list[Adopter]) -> None:
        # Only the newest is held, so that running a cell again frees the agent that it made before.
        self._earlier_adopters = [weakref.ref(earlier) for earlier in adopters[:-1]]
        self.adopter = adopters[-1] if adopters else None


def pending_tasks() -> list[Run]:
    """The background runs of every manager in this process that have yet to end, oldest first."""
    runs = [run for ref in _schedulers.copy() if (scheduler := ref()) for run in scheduler.pending.copy()]
    return sorted((run for run in runs if run.call.task_id), key=lambda run: run.call.number)


def _after_fork() -> None:
    SCRIPT_EXIT.agents = None  # They are the parent's, and their loops have no threads here.
    for scheduler in filter(None, [ref() for ref in _schedulers]):
        scheduler.start_afresh()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)

SCRIPT_EXIT = ScriptExit(pending_tasks)

#: For `t.start()` on a tool with no manager. It lasts as long as the process, and keeps no ended task.
default_scheduler = Scheduler(None, DEFAULT_WORKERS)
