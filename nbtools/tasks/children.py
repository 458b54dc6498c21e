"""Which tasks each tool is waiting for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from .tool_context import Sink, TaskCancelled, acting_sink

if TYPE_CHECKING:
    from .run import Run

_awaited: WeakKeyDictionary[Sink, list[Run]] = WeakKeyDictionary()


@contextmanager
def waiting_for(run: Run) -> Iterator[None]:
    """Inside a tool: free its slot in the pool while it waits, and cancel a child along with its parent."""
    waiter = acting_sink()
    if waiter is None:
        yield
        return
    first: list[Run] = []
    if (runs := _awaited.setdefault(waiter, first)) is first:
        waiter.on_cancel(partial(_cancel_children, waiter, runs))
    runs.append(run)
    try:
        if waiter.cancelled:
            _cancel_children(waiter, runs)
        run.is_awaited = True
        # The waiter's pool has a free slot now, and `run` may be waiting for a task queued there.
        for runner in filter(None, {run.runner, getattr(waiter, "runner", None)}):
            runner.prioritize(run, waiter)
        run.prioritize(waiter)
        yield
    finally:
        # A cancelled coroutine may get here before the callback above is called.
        if waiter.cancelled:
            _cancel_children(waiter, runs)
        runs.remove(run)
    if waiter.cancelled:
        raise TaskCancelled


def is_waiting(waiter: Run) -> bool:
    return any(not run.call.settled for run in list(_awaited.get(waiter, ())))


def _cancel_children(parent: Sink, runs: list[Run]) -> None:
    for run in list(runs):
        if run.parent and run.parent() is parent:
            run.cancel()
