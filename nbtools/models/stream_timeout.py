"""Telling a stalled stream from a model that is still thinking."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable
from typing import Any

from .errors import StalledError
from .responses import Response

#: The seconds without output after which the view says how long it has waited.
NOTICEABLE = 10
#: The seconds for which pings alone keep a stream open. A gateway may go on pinging for a model that is gone.
LONGEST_THOUGHT = 3600


async def with_timeout(
    chunks: Any, response: Response, limit: float, on_wait: Callable[[str], object]
) -> AsyncGenerator[Any, None]:
    """The chunks, until the server has sent nothing for `limit` seconds. `on_wait` gets text for the view."""
    loop, last_chunk = asyncio.get_running_loop(), time.monotonic()
    clock: asyncio.Timeout | None = None
    timer: asyncio.TimerHandle
    problem = ""

    def look() -> None:
        nonlocal timer, problem
        now = time.monotonic()
        waited, silent = now - last_chunk, now - max(last_chunk, response.heard)
        if clock and (silent >= limit or waited >= LONGEST_THOUGHT):
            problem = f"nothing for {limit:g} s" if silent >= limit else f"only pings for {waited:,.0f} s"
            clock.reschedule(loop.time())
            return
        if silent >= NOTICEABLE and response.heard <= last_chunk + 1:
            on_wait(f"no word from the model for {silent:,.0f} s")
        else:
            on_wait(f"the model has been thinking for {waited:,.0f} s" if waited >= NOTICEABLE else "")
        timer = loop.call_later(interval, look)

    interval = min(1, limit / 2)
    timer = loop.call_later(interval, look)
    try:
        async with contextlib.aclosing(chunks) if hasattr(chunks, "aclose") else contextlib.nullcontext():
            while True:
                async with asyncio.timeout(None) as clock:
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return
                clock, last_chunk = None, time.monotonic()
                yield chunk
    except TimeoutError:
        if problem:
            raise StalledError(f"sent {problem}.", "unknown") from None
        raise
    finally:
        timer.cancel()
        on_wait("")
