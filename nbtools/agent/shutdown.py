"""Keeping turns from starting while the kernel may be shutting down."""

from __future__ import annotations

import time

from ..imported import running_shell

#: Seconds after an interrupt within which the request to shut down has come, if there is one.
SHUTDOWN_FOLLOWS = 0.5

_held_until = 0.0


def note_interrupt() -> None:
    """A kernel's shutdown begins with an interrupt, so the turns behind a stopped one must not start yet."""
    global _held_until
    if hasattr(running_shell(), "kernel"):
        _held_until = time.monotonic() + SHUTDOWN_FOLLOWS


def seconds_held() -> float:
    """For how long no turn may begin, at least."""
    is_shutting_down = getattr(running_shell(), "exit_now", False)
    return SHUTDOWN_FOLLOWS if is_shutting_down else max(_held_until - time.monotonic(), 0)
