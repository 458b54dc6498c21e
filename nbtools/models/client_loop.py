"""The one event loop on which the providers' clients run.

A kept-alive connection belongs to the loop that opened it. Used from another, it sends the request and then
fails, so that the request is sent again.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncGenerator, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

_THREAD = "nbtools-models"
#: Each Bedrock stream holds a thread.
_THREADS = 256
_lock = threading.Lock()
#: By process id, since a forked child does not inherit the thread.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


async def on_client_loop(work: Coroutine[Any, Any, T]) -> T:
    """Await `work` there. Cancelling the caller cancels it."""
    return await asyncio.wrap_future(start_on_client_loop(work))


def start_on_client_loop(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _loop())


def read_on_client_loop(source: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    """The items of a generator that runs there, in one task. Closing this closes it."""
    return source if threading.current_thread().name == _THREAD else _relayed(source)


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
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            loop.set_default_executor(ThreadPoolExecutor(_THREADS, "nbtools-model-io"))
            threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
        return _loops[os.getpid()]
