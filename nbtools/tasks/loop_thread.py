"""Event loops on daemon threads. Every loop that nbtools keeps running is started here."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def in_daemon_thread(function: Callable[[], T], name: str) -> Future[T]:
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=work, name=name, daemon=True).start()
    return future


class _DaemonExecutor(ThreadPoolExecutor):
    """For `asyncio.to_thread`, whose usual threads are joined at exit however long they take."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return in_daemon_thread(lambda: fn(*args, **kwargs), "nbtools-to-thread")


def start_loop(
    name: str, make_executor: Callable[[], ThreadPoolExecutor] = _DaemonExecutor
) -> asyncio.AbstractEventLoop:
    """A new running loop, whose executor serves `asyncio.to_thread`. It closes when it is stopped."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(make_executor())

    def run() -> None:
        stopped = False
        while not stopped:
            try:
                loop.run_forever()
                stopped = True
            except (SystemExit, KeyboardInterrupt):
                # asyncio lets these two out of a task that raised them. Its siblings go on.
                continue
        loop.close()

    threading.Thread(target=run, name=name, daemon=True).start()
    return loop


_shared: dict[str, asyncio.AbstractEventLoop] = {}
_lock = threading.Lock()


def shared_loop(
    name: str, make_executor: Callable[[], ThreadPoolExecutor] = _DaemonExecutor
) -> asyncio.AbstractEventLoop:
    """The process's one loop of that name, started on first use."""
    with _lock:
        if name not in _shared:
            _shared[name] = start_loop(f"nbtools-{name}", make_executor)
        return _shared[name]


def _after_fork() -> None:
    """A child has the loops, but not their threads."""
    global _lock
    _lock = threading.Lock()
    _shared.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
