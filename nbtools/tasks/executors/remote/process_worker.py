"""The program that a worker process runs: orders come on stdin, and messages leave on stdout."""

from __future__ import annotations

import faulthandler
import importlib
import os
import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from ....context import current_sink
from ....imported import imported
from ....patches.output import capture_output
from .messages import encode
from .outbox import Outbox

#: Written to each output pipe after a job, so that the reader knows when it has all of that job's output.
FENCE = b"\0"


@dataclass(frozen=True)
class Order:
    """A pickled job, with what a notebook may have changed since the worker started. None cancels it."""

    pickled_job: bytes
    directory: str = field(default_factory=os.getcwd)
    path: list[str] = field(default_factory=lambda: list(sys.path))
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))


class _Worker:
    """Jobs run on the main thread. A second thread listens, so it hears of a cancel meanwhile."""

    def __init__(self, stdout: int) -> None:
        # The pipes move to private descriptors, out of reach of the job and of programs that it starts.
        self._orders, self._replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self._outputs = [os.dup(pipe) for pipe in {stdout, 2}]
        os.dup2(os.open(os.devnull, os.O_RDWR), 0)
        os.dup2(stdout, 1)
        self._jobs: queue.SimpleQueue[tuple[Order, Outbox]] = queue.SimpleQueue()
        self._environment: dict[str, str] = dict(os.environ)

    def serve(self) -> NoReturn:
        # A thread that outlives its job prints to the pipe, and nothing else would flush it.
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        capture_output()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._forked)
        threading.Thread(target=self._listen, name="nbtools-orders", daemon=True).start()
        while True:
            self._perform(*self._jobs.get())

    def _listen(self) -> None:
        try:
            while True:
                if (order := pickle.load(self._orders)) is not None:
                    outbox = Outbox(self._send)
                    self._jobs.put((order, outbox))
                    del order
                else:
                    outbox.cancel()
        finally:  # The parent has gone.
            if sys.platform != "win32":
                os.killpg(0, signal.SIGKILL)
            os._exit(1)

    def _perform(self, order: Order, outbox: Outbox) -> None:
        self._follow(order)
        ending = outbox.perform(order.pickled_job)
        if close_figures := imported("matplotlib.pyplot", "close"):
            close_figures("all")  # Or the next job would draw on this one's figure.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        for output in self._outputs:
            os.write(output, FENCE)
        self._send(encode(ending))

    def _follow(self, order: Order) -> None:
        os.chdir(order.directory)
        sys.path[:] = order.path
        importlib.invalidate_caches()
        if order.environment != self._environment:
            self._environment = order.environment
            os.environ.clear()
            os.environ.update(order.environment)

    def _send(self, data: bytes) -> None:
        self._replies.write(data)
        self._replies.flush()

    def _forked(self) -> None:
        """A child of the job must neither write into the stream, nor hold it open after a crash."""
        current_sink.set(None)
        os.dup2(0, self._replies.fileno())


def main() -> NoReturn:
    faulthandler.enable()
    if sys.platform == "linux":
        import fcntl

        # When the parent's end of this pipe closes, Linux kills the group, even if C code holds the GIL.
        lifeline = int(sys.argv[1])
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    stdout = 2 if sys.platform == "win32" else int(sys.argv[2])
    del sys.argv[1:]
    _Worker(stdout).serve()
