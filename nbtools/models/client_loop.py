"""The one event loop on which the providers' clients run.

A kept-alive connection belongs to the loop that opened it. Used from another, it sends the request and then
fails, so that the request is sent again. It is not the loop of background tools, where a user's coroutine
that blocks would stall every model call.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ..tasks.loop_thread import running_loop, shared_loop

T = TypeVar("T")

#: Each Bedrock stream holds a thread.
_THREADS = 256


async def on_client_loop(work: Coroutine[Any, Any, T]) -> T:
    """Await `work` there. Cancelling the caller cancels it."""
    return await asyncio.wrap_future(start_on_client_loop(work))


def start_on_client_loop(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _loop())


def read_on_client_loop(source: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    """The items of a generator that runs there, in one task. Closing this closes it."""
    return source if running_loop() is _loop() else _relayed(source)


async def _relayed(source: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    here = asyncio.get_running_loop()
    items: asyncio.Queue[tuple[T] | None] = asyncio.Queue()

    async def read() -> None:
        async with contextlib.aclosing(source):
            async for item in source:
                here.call_soon_threadsafe(items.put_nowait, (item,))

    reading = asyncio.wrap_future(start_on_client_loop(read()))
    reading.add_done_callback(lambda _: items.put_nowait(None))
    try:
        while item := await items.get():
            yield item[0]
        reading.result()
    finally:
        reading.cancel()


def _loop() -> asyncio.AbstractEventLoop:
    return shared_loop("models", lambda: ThreadPoolExecutor(_THREADS, "nbtools-model-io"))
