"""Which call a piece of code works for, also on the threads that a tool starts itself."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

from ..context import current_sink
from ..tasks.tool_context import Sink

_pid = os.getpid()
_started_by: weakref.WeakKeyDictionary[threading.Thread, weakref.ref[Sink]] = weakref.WeakKeyDictionary()
_submitted_by: ContextVar[Sink | None] = ContextVar("nbtools_submitted_by", default=None)
_submitting: ContextVar[bool] = ContextVar("nbtools_submitting", default=False)


def acting_for() -> Sink | None:
    """The call whose card gets the output of the running code."""
    sink = current_sink.get() or _submitted_by.get() or _starter()
    # A forked process has only a copy of the card, but ipykernel still carries what it prints.
    return sink if sink is not None and os.getpid() == _pid else None


def _starter() -> Sink | None:
    reference = _started_by.get(threading.current_thread()) if _started_by else None
    sink = reference() if reference else None
    # A thread that outlives its task may be a library's, and go on to work for cells.
    finished = getattr(sink, "finished", None)
    return None if finished is not None and finished.done() else sink


@functools.cache
def follow_threads() -> None:
    """Start to note who starts each thread and submits each job. Calling it again does nothing."""
    start = threading.Thread.start
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_for_call(thread: threading.Thread) -> None:
        sink = acting_for()
        # A pool's threads serve everybody, so there each job is followed instead.
        if sink is not None and not _submitting.get() and not thread.name.startswith("nbtools"):
            _started_by[thread] = weakref.ref(sink)
        start(thread)

    @functools.wraps(submit)
    def submit_for_call(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        sink = acting_for()
        # Python 3.14's pool of interpreters is a subclass, and pickles its jobs.
        if sink is None or type(pool).__name__ == "InterpreterPoolExecutor":
            return submit(pool, function, *args, **kwargs)
        token = _submitting.set(True)
        try:
            return submit(pool, _run_for, sink, functools.partial(function, *args, **kwargs))
        finally:
            _submitting.reset(token)

    threading.Thread.start = start_for_call  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_for_call  # type: ignore[method-assign]


def _run_for(sink: Sink, job: Callable[[], Any]) -> Any:
    token = _submitted_by.set(sink)
    try:
        return job()
    finally:
        _submitted_by.reset(token)
