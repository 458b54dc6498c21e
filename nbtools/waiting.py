"""Waiting for futures from any thread or loop, without cancelling them."""

from __future__ import annotations

import asyncio
import math
import threading
import time
from collections.abc import Collection, Iterable
from concurrent import futures
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

#: The most seconds that a wait sleeps at a time. On Windows an interrupt wakes neither a lock nor a loop.
WAKE_INTERVAL = 0.2


class Notifier:
    """A repeatable event. Take `next_notification` before reading the state, so that no change is missed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next: Future[None] = Future()

    def next_notification(self) -> Future[None]:
        return self._next

    def notify(self) -> None:
        with self._lock:
            notified, self._next = self._next, Future()
        notified.set_result(None)


def block_until_any(awaited: Collection[Future[Any]], timeout: float | None = None) -> bool:
    """Block until one of `awaited` is done; False if the time ran out first. It can be interrupted."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while True:
        left = max(deadline - time.monotonic(), 0)
        done, _ = futures.wait(awaited, min(left, WAKE_INTERVAL), futures.FIRST_COMPLETED)
        if done or left <= WAKE_INTERVAL:
            return bool(done)


def first_of(
    awaited: Iterable[Future[Any]], timeout: float | None, loop: asyncio.AbstractEventLoop
) -> asyncio.Future[None]:
    """A future of `loop` that resolves when one of `awaited` is done or the time is up."""
    first: asyncio.Future[None] = loop.create_future()

    def resolve() -> None:
        if not first.done():
            first.set_result(None)

    def done(_: object) -> None:
        with suppress(RuntimeError):  # The waiter has left, and its loop has closed.
            loop.call_soon_threadsafe(resolve)

    def wake() -> None:
        if not first.done():
            loop.call_later(WAKE_INTERVAL, wake)

    for future in awaited:
        future.add_done_callback(done)
    if threading.current_thread() is threading.main_thread():
        wake()
    if timeout is not None:
        timer = loop.call_later(timeout, resolve)
        first.add_done_callback(lambda _: timer.cancel())
    return first


async def until_done(future: Future[Any], timeout: float | None) -> bool:
    if not future.done():
        await first_of([future], timeout, asyncio.get_running_loop())
    return future.done()
