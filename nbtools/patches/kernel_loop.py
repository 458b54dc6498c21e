"""Turning the kernel's event loop from inside a blocking cell."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from ..waiting import first_of

# How many callbacks the pass of the loop that was under way when it was patched may still expect.
_owed: int | None = None


@contextmanager
def on_interrupt(handler: Callable[..., Any]) -> Iterator[None]:
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def wake_on_interrupt(loop: asyncio.AbstractEventLoop) -> None:
    """ipykernel's handler for an awaiting cell schedules the cancel, but leaves a sleeping loop asleep.

    ipykernel puts its earlier handler back when the cell ends.
    """
    handler = signal.getsignal(signal.SIGINT)

    def wake(*arguments: Any) -> None:
        loop.call_soon_threadsafe(int)
        handler(*arguments)  # type: ignore[misc, operator]

    if getattr(handler, "__module__", "").startswith("ipykernel"):
        signal.signal(signal.SIGINT, wake)


def turn_until(loop: asyncio.AbstractEventLoop, futures: list[Future[Any]], timeout: float | None) -> None:
    """On the main thread: run the loop until one of `futures` is done or the time is up."""
    global _owed
    if _owed is None:
        import nest_asyncio2  # type: ignore[import-untyped]

        _owed = len(getattr(loop, "_ready", ()))
        nest_asyncio2.apply(loop)

    interrupted: Future[None] = Future()

    def interrupt(*_: object) -> None:
        # Raised here, it could land inside any callback. A second one is raised, in case a callback blocks.
        if interrupted.done():
            raise KeyboardInterrupt
        interrupted.set_result(None)

    first = first_of([*futures, interrupted], timeout, loop)
    try:
        with on_interrupt(interrupt):
            loop.run_until_complete(first)
    finally:
        # asyncio's own pass counted its callbacks beforehand, and dies if it finds fewer.
        for _ in range(_owed):
            loop.call_soon(int)
    if interrupted.done():
        raise KeyboardInterrupt
