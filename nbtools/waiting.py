"""Waiting for futures from any thread or loop, without cancelling them."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any


class Bell:
    """A signal that rings again and again. Take `next_ring` before looking at what it announces."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next: Future[None] = Future()

    def next_ring(self) -> Future[None]:
        return self._next

    def ring(self) -> None:
        with self._lock:
            rung, self._next = self._next, Future()
        rung.set_result(None)


def first_of(
    futures: Iterable[Future[Any]], timeout: float | None, loop: asyncio.AbstractEventLoop
) -> asyncio.Future[None]:
    """A future of `loop` that resolves when one of `futures` is done or the time is up."""
    first: asyncio.Future[None] = loop.create_future()

    def resolve() -> None:
        if not first.done():
            first.set_result(None)

    def done(_: object) -> None:
        with suppress(RuntimeError):  # The waiter has left, and its loop has closed.
            loop.call_soon_threadsafe(resolve)

    for future in futures:
        future.add_done_callback(done)
    if timeout is not None:
        timer = loop.call_later(timeout, resolve)
        first.add_done_callback(lambda _: timer.cancel())
    return first


async def until_done(future: Future[Any], timeout: float | None) -> bool:
    if not future.done():
        await first_of([future], timeout, asyncio.get_running_loop())
    return future.done()
