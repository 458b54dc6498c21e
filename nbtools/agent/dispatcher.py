"""Getting work onto an engine's loop, and having the engine advance after it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from typing import Any


class Dispatcher:
    """Any thread may `post`; the rest is for the loop. Many requests to advance lead to one call."""

    def __init__(self, loop: asyncio.AbstractEventLoop, advance: Callable[[], None]) -> None:
        self.loop = loop
        self._advance = advance
        self._scheduled: asyncio.Handle | None = None

    def post(self, function: Callable[..., object], *arguments: Any) -> None:
        """Call a function on the loop, after all that was posted before, and then advance."""
        with suppress(RuntimeError):  # The loop has closed, with the agent or the process.
            self.loop.call_soon_threadsafe(self._call, function, arguments, context=Context())

    def advance_soon(self) -> None:
        """Advance once the loop has done what is posted already."""
        if isinstance(self._scheduled, asyncio.TimerHandle):
            self._scheduled.cancel()
            self._scheduled = None
        self._scheduled = self._scheduled or self.loop.call_soon(self._run_advance, context=Context())

    def advance_after(self, seconds: float) -> None:
        self._scheduled = self._scheduled or self.loop.call_later(seconds, self._run_advance)

    def _call(self, function: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        self.advance_soon()
        function(*arguments)

    def _run_advance(self) -> None:
        self._scheduled = None
        self._advance()
