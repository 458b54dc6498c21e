"""The choice of where a manager's tasks run."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any, Protocol

from ...imported import is_instance
from ..job import Job
from ..run import Run
from .threads import Threads
from .user_executor import UserExecutor


class _Default(int):
    """Tells the default `max_workers` apart from the same number given by the user."""


#: It limits our own pools, but not a cluster or an executor that has a size of its own.
DEFAULT_WORKERS: int = _Default(4)


class Runner(Protocol):
    """A place for functions and generators to run. Any thread may use it."""

    def start(self, job: Job, run: Run) -> None:
        """Return at once; call `run.begin` when the work starts, and end the run whatever happens."""

    def prioritize(self, run: Run, waiter: object) -> None:
        """The tool `waiter` has begun to wait for `run`. Either of the two may be on this runner."""

    def release(self, wait: bool) -> None:
        """Free what no pending run needs; a later `start` gets it anew. `wait` until it has gone."""


class Pool(Runner, Protocol):
    """A manager's own runner."""

    def for_batch(self, common: Job, concurrency: int | None) -> tuple[Runner, int | None]:
        """Where a batch's items go, and how many at once; None if the executor decides that.

        `common` is the function with the arguments that every item gets. With a `concurrency`, the batch has
        that many places of its own. Without, it takes turns with the manager's other tasks.
        """


def release_workers(runs: Iterable[Run]) -> None:
    """End the idle workers of the places where these ran. Their managers stay usable."""
    for runner in {run.pool for run in runs if run.pool}:
        runner.release(wait=False)


def runner_for(executor: Any, max_workers: int) -> Pool:
    limit = None if max_workers is DEFAULT_WORKERS else max_workers
    if executor is None or executor == "thread":
        return Threads(max_workers)
    if executor == "process":
        from .remote.processes import Processes

        return Processes(max_workers)
    if is_instance(executor, "distributed", "Client"):
        from .remote.dask import Dask

        return Dask(executor, limit)
    if isinstance(executor, Executor):
        return UserExecutor(executor, limit)
    raise (ValueError if isinstance(executor, str) else TypeError)(
        f'No executor {executor!r}. Give "thread", "process", a concurrent.futures.Executor, or a '
        "dask.distributed.Client (pip install 'nbtools-agent[dask]')."
    )
