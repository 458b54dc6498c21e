"""Running the kernel's event loop from inside a blocking cell, which asyncio does not allow.

It uses asyncio's internals, and changes nothing that outlasts the wait. `nest_asyncio` would do it by
replacing `asyncio.run` and the class of every loop, on every thread and for good.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from ..waiting import first_of
from .interrupts import on_interrupt
from .registry import MissingFeature, require

#: Stands in the loop's queue for a callback that has been cancelled.
_FILLER = SimpleNamespace(_cancelled=True, _context=None)


def run_loop_until(loop: Any, futures: list[Future[Any]], timeout: float | None) -> None:
    """On the loop's thread: run it until one of `futures` is done or the time is up.

    An interrupt raises `KeyboardInterrupt`, and a cancel of the calling asyncio task `CancelledError`.
    """
    try:
        require(loop, "_ready", "_run_once")
        require(asyncio.tasks, "_enter_task", "_leave_task")
    except MissingFeature as error:
        raise RuntimeError(
            f"A cell cannot block on this event loop: {error} Use `await`, or AsyncAgent(loop='thread')."
        ) from None
    stop: Future[BaseException] = Future()

    def interrupt(*_: object) -> None:
        # Raised here, it could land inside any callback. A second one is raised, in case a callback blocks.
        if stop.done():
            raise KeyboardInterrupt
        stop.set_result(KeyboardInterrupt())

    # The pass that called us has counted its callbacks, and fails if it finds fewer when we return.
    # Fillers that are still there mean that an earlier wait in the same callback has taken that count.
    counted = loop._ready.copy().count(_FILLER) or len(loop._ready)
    postponed: list[Any] = []
    with on_interrupt(interrupt), _task_suspended(loop, stop):
        first = first_of([*futures, stop], timeout, loop)
        try:
            while not first.done():
                for _ in range(len(loop._ready)):
                    handle = loop._ready.popleft()
                    (postponed if _is_entered(handle._context) else loop._ready).append(handle)
                loop._run_once()
        finally:
            loop._ready.extendleft([*reversed(postponed), *[_FILLER] * counted])
    if stop.done():
        raise stop.result()


@contextmanager
def _task_suspended(loop: Any, stop: Future[BaseException]) -> Iterator[None]:
    """Let other tasks run, and turn a cancel of this one, as by `asyncio.timeout`, into `stop`.

    asyncio would keep the cancel for the task's next `await`, by which time it hits ipykernel's own code.
    """
    task: Any = asyncio.current_task(loop)
    if task is None:
        yield
        return

    def cancel(msg: object = None) -> bool:
        if not stop.done():
            stop.set_result(asyncio.CancelledError(*[msg] if msg else []))
        return True

    task.cancel = cancel
    asyncio.tasks._leave_task(loop, task)
    try:
        yield
    finally:
        asyncio.tasks._enter_task(loop, task)
        del task.cancel


def _is_entered(context: Any) -> bool:
    """ipykernel 7 handles all requests in one context, and a context cannot be entered twice."""
    try:
        return context is not None and context.run(bool)
    except RuntimeError:
        return True
