"""The choice of where a manager's tasks run."""

from __future__ import annotations

from typing import Any, Protocol

from ..tools.job import Job
from .run import Run
from .threads import Threads


class Runner(Protocol):
    """A place for functions and generators to run. Any thread may use it."""

    def start(self, job: Job, run: Run) -> None:
        """Return at once; call `run.begin` when the work starts, and end the run whatever happens."""

    def close(self) -> None:
        """Release the workers, without waiting. Every run has ended."""


def runner_for(executor: Any, max_workers: int) -> Runner:
    if executor is None or executor == "thread":
        return Threads(max_workers)
    raise ValueError(f"No executor {executor!r}.")
