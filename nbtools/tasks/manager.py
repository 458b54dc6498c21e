"""`AsyncToolManager`: the pool that background tools run on."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from concurrent import futures
from dataclasses import dataclass
from typing import Any

from ..context import current_sink
from .executors.choice import DEFAULT_WORKERS, runner_for
from .executors.coroutines import start_coroutine
from .job import Job
from .loop_thread import shared_loop
from .parameters import job_for
from .run import Run
from .task import Task, Tasks

MAX_PENDING = 10_000


@dataclass(frozen=True)
class AsyncTaskResult:
    """What `on_complete` is given. `error` is None, or a line that says why there is no result."""

    task_id: str
    tool_name: str
    kwargs: dict[str, Any]
    result: Any
    error: str | None
    elapsed_ms: float


class AsyncToolManager:
    """Runs background tools. Any thread may use it, and agents may share it.

    Args:
        max_workers: How many functions or generators run at once. Coroutines are not counted. A Dask
            client or an executor of your own is limited only if you give this.
        on_complete: Called once for each task, however it ends, on the thread that ends it.
        executor: `"thread"` (the default), `"process"`, a `dask.distributed.Client`, or any
            `concurrent.futures.Executor`.
    """

    def __init__(
        self,
        max_workers: int = DEFAULT_WORKERS,
        on_complete: Callable[[AsyncTaskResult], object] | None = None,
        *,
        executor: Any = None,
    ) -> None:
        if not isinstance(max_workers, int) or max_workers < 1:
            raise ValueError(f"max_workers is a whole number, 1 or more, not {max_workers!r}.")
        self.on_complete = on_complete
        self._runner = runner_for(executor, max_workers)
        self._lock = threading.Lock()
        self._tasks: dict[str, Task] = {}
        self._remembers = True
        self._pending: set[Run] = set()
        self._closed = False
        #: Takes on work that no agent dispatched; the agent most recently given this manager sets it.
        self._adopt: Callable[[Run], None] | None = None

    @property
    def pending_count(self) -> int:
        """How many tasks are queued or running."""
        return len(self._pending)

    @property
    def tasks(self) -> Mapping[str, Task]:
        """Every task by its id, oldest first."""
        return Tasks(self._tasks)

    def submit(self, tool_name: str | None = None, fn: Any = None, /, **kwargs: Any) -> str:
        """Run `fn(**kwargs)` in the background, and return the task's id.

        The result goes to the agent most recently given this manager, if there is one.
        """
        tool_name = kwargs.pop("tool_name", None) if tool_name is None else tool_name
        fn = kwargs.pop("fn", None) if fn is None else fn
        if not isinstance(tool_name, str) or not callable(fn):
            raise TypeError('submit takes a name and a function, as in submit("load", load, path="a.csv").')
        job, _ = job_for(getattr(fn, "_nbtools_function", fn), (), kwargs)
        run = Run(tool_name, kwargs, timeout=getattr(fn, "_nbtools_timeout", None))
        self._start(job, run, self._adopt)
        return run.id

    def shutdown(self, wait: bool = True) -> None:
        """Take no more work. Pending tasks run to their end; with `wait`, block until they have."""
        with self._lock:
            self._closed = True
            pending = list(self._pending)
        if wait:
            if current_sink.get() in pending:
                raise RuntimeError("A task cannot wait for its own manager. Use shutdown(wait=False).")
            futures.wait([run.finished for run in pending])
        self._runner.release(wait)

    def _start(self, job: Job, run: Run, adopt: Callable[[Run], None] | None, *, listed: bool = True) -> None:
        """Take on a run, or raise. `adopt` sees it before it can start; a foreground call is not `listed`."""
        with self._lock:
            if self._closed:
                raise RuntimeError("This AsyncToolManager has been shut down. Make a new one.")
            if len(self._pending) >= MAX_PENDING:
                raise RuntimeError(
                    f"{MAX_PENDING:,} tasks are pending, which is the limit. Wait for some, or cancel some."
                )
            self._pending.add(run)
            run.when_ended(self._release)
            if listed:
                if self._remembers:
                    self._tasks[run.id] = run.task
                run.when_ended(self._complete)
                run.call.task_id = run.id
                run.call.offer(Cancel=run.cancel)
        try:
            if adopt:
                adopt(run)
            if job.is_async:
                start_coroutine(job, run, shared_loop("tools"))
            else:
                run.runner = self._runner
                self._runner.start(job, run)
        except BaseException as error:
            run.fail(error)
            if not isinstance(error, Exception):
                raise

    def _release(self, run: Run) -> None:
        with self._lock:
            self._pending.discard(run)
            last = self._closed and not self._pending
        if last:
            self._runner.release(wait=False)

    def _complete(self, run: Run) -> None:
        if self.on_complete:
            call = run.call
            self.on_complete(
                AsyncTaskResult(
                    run.id, call.name, run.arguments, call.value, call.error or None, call.elapsed * 1000
                )
            )


#: For `t.start()` on a tool with no manager. It lasts as long as the process, so it keeps no ended task.
default_manager = AsyncToolManager()
default_manager._remembers = False
