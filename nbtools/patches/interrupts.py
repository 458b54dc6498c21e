"""Changes to the handler of SIGINT, which is how a kernel is interrupted."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .registry import on_undo, patch, require


@contextmanager
def on_interrupt(handler: Callable[..., Any]) -> Iterator[None]:
    """Off the main thread, which alone is interrupted, this does nothing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Keep an interrupt until the end of bookkeeping that must not be left half done.

    A second one is not kept, in case a user's callback blocks.
    """
    usual = signal.getsignal(signal.SIGINT) if threading.current_thread() is threading.main_thread() else None
    if not callable(usual):
        yield
        return
    kept: list[tuple[Any, Any]] = []
    try:
        with on_interrupt(lambda number, frame: usual(*kept.pop()) if kept else kept.append((number, frame))):
            yield
    finally:
        if kept:
            usual(*kept.pop())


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


def hear_idle_interrupts(kernel: Any, handler: Callable[..., object]) -> None:
    """An idle kernel ignores interrupts, but a turn may be running. Call this as each cell ends.

    After a request, ipykernel installs its `saved_sigint_handler`; before the next, it saves it again.
    """
    if _ignore_again_on_undo(kernel, handler) and kernel.saved_sigint_handler is signal.SIG_IGN:
        kernel.saved_sigint_handler = handler


@patch
def _ignore_again_on_undo(kernel: Any, handler: Callable[..., object]) -> None:
    def ignore() -> None:
        if kernel.saved_sigint_handler == handler:
            kernel.saved_sigint_handler = signal.SIG_IGN

    require(kernel, "saved_sigint_handler")
    on_undo(ignore)
