"""`AsyncToolManager`: the pool that background tools run on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .executors.choice import DEFAULT_WORKERS
from .parameters import job_for
from .run import Run
from .scheduler import Scheduler, default_scheduler
from .task import Task, Tasks


@dataclass(frozen=True)
class AsyncTaskResult:
    """What `on_complete` is given. `error` is None, or a line that says why there is no result."""

    task_id: str
    tool_name: str
    kwargs: dict[str, Any]
    result: Any
    error: str | None
    elapsed_ms: float


class HasWork:
    """A tool, as far as `submit` needs it. The tools themselves are in a later layer."""

    _function: Callable[..., Any]
    _timeout: float | None


class AsyncToolManager:
    """Runs background tools. Any thread may use it, and agents may share it.

    Args:
        max_workers: How many functions or generators run at once. Coroutines count only in `map`. A
            Dask client or an executor of your own is limited only if you give this.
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
        self._tasks: dict[str, Task] = {}
        self._scheduler = Scheduler(executor, max_workers, self._list)

    @property
    def pending_count(self) -> int:
        """How many tasks are queued or running."""
        return len(self._scheduler.pending)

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
        function, timeout = (fn._function, fn._timeout) if isinstance(fn, HasWork) else (fn, None)
        job, _ = job_for(function, (), kwargs)
        run = Run(tool_name, kwargs, timeout=timeout)
        self._scheduler.start(job, run, self._scheduler.adopter)
        return run.id

    def shutdown(self, wait: bool = True) -> None:
        """Take no more work. Pending tasks run to their end; with `wait`, block until they have."""
        self._scheduler.shutdown(wait)

    def _list(self, run: Run) -> None:
        self._tasks[run.id] = run.task
        run.when_ended(self._complete)

    def _complete(self, run: Run) -> None:
        if self.on_complete:
            call, error = run.call, run.call.error or None
            result = AsyncTaskResult(run.id, call.name, run.arguments, call.value, error, call.elapsed * 1000)
            self.on_complete(result)


def scheduler_of(manager: AsyncToolManager | None) -> Scheduler:
    return manager._scheduler if manager else default_scheduler
