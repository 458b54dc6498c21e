"""Which call a piece of code works for, on threads other than the tool's own.

A new thread or a pool's job does not inherit context variables, so its output would miss the card. A job
works for whoever submitted it. A thread works for the call whose code started it, until the call ends or
the thread serves somebody else. One that a library starts may serve anybody, and works for no call.
"""

from __future__ import annotations

import functools
import os
import queue
import site
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, ref

from ..context import OutputSink, current_sink
from .after_import import after_import
from .registry import patch, replace

_LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (
        Path(threading.__file__).parent,
        Path(__file__).parent.parent,
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)
_POOL_METHODS = ("apply_async", "imap", "imap_unordered", "map", "map_async", "starmap", "starmap_async")

_submitted_by: ContextVar[OutputSink | None] = ContextVar("nbtools_submitted_by", default=None)
_started_by: WeakKeyDictionary[threading.Thread, ref[OutputSink]] = WeakKeyDictionary()
#: For each queue, the `id` of the one call that has put items on it; 0 once there have been several.
_filled_by: WeakKeyDictionary[object, int] = WeakKeyDictionary()


def acting_for() -> OutputSink | None:
    """The call that the running code works for. It may have ended."""
    return current_sink.get() or _submitted_by.get() or _starter()


def _starter() -> OutputSink | None:
    reference = _started_by.get(threading.current_thread()) if _started_by else None
    sink = reference() if reference else None
    return sink if sink and sink.is_open else None


def follow_threads() -> None:
    _follow_threads()
    after_import("multiprocessing.pool", _follow_thread_pools)


@patch
def _follow_threads() -> None:
    replace(threading.Thread, "start", _noting_starter)
    replace(ThreadPoolExecutor, "submit", _noting_submitter)


@patch
def _follow_thread_pools(module: Any) -> None:
    for name in _POOL_METHODS:
        replace(module.ThreadPool, name, _noting_submitter)


@patch
def _follow_queues() -> None:
    replace(queue.Queue, "put", _noting_filler)
    replace(queue.Queue, "get", _releasing_reader)


def _noting_starter(start: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(start)
    def start_for_call(thread: threading.Thread) -> None:
        if (sink := acting_for()) and not _is_started_by_library(thread):
            _follow_queues()
            _started_by[thread] = ref(sink)
        start(thread)

    return start_for_call


def _is_started_by_library(thread: threading.Thread) -> bool:
    """Frames that were handed the thread are overrides or wrappers of `start`, such as OpenTelemetry's."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        if not any(frame.f_locals.get(name) is thread for name in code.co_varnames[: code.co_argcount]):
            return code.co_filename.startswith(_LIBRARIES)
    return True


def _noting_submitter(submit: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(submit)
    def submit_for_call(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        # Python 3.14's pool of interpreters is a subclass, and pickles its jobs.
        if (sink := acting_for()) and type(pool).__name__ != "InterpreterPoolExecutor":
            if args:
                args = (functools.partial(_run_for, sink, args[0]), *args[1:])
            elif "func" in kwargs:
                kwargs["func"] = functools.partial(_run_for, sink, kwargs["func"])
        return submit(pool, *args, **kwargs)

    return submit_for_call


def _run_for(sink: OutputSink, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = _submitted_by.set(sink)
    try:
        return job(*args, **kwargs)
    finally:
        _submitted_by.reset(token)


def _noting_filler(put: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(put)
    def put_for_call(items: object, /, *args: Any, **kwargs: Any) -> None:
        if _started_by and _filled_by.setdefault(items, filler := id(acting_for())) != filler:
            _filled_by[items] = 0
        put(items, *args, **kwargs)

    return put_for_call


def _releasing_reader(get: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(get)
    def get_for_call(items: object, /, *args: Any, **kwargs: Any) -> Any:
        item = get(items, *args, **kwargs)
        if (sink := _starter()) and _filled_by.get(items, id(sink)) != id(sink):
            del _started_by[threading.current_thread()]
        return item

    return get_for_call
