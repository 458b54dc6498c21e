"""Audio on its way from the page to the model."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

#: Seconds of audio that may wait for the model. Past that, the oldest is dropped.
MAX_WAITING = 300
#: Seconds without audio after which the microphone counts as closed, and the length of a stretch of silence.
_CLOSED_AFTER, _STRETCH = 1.0, 0.1

logger = logging.getLogger("nbtools.voice")


class Microphone:
    """A queue of 16-bit mono PCM that outlasts a dropped connection. It belongs to the engine's loop."""

    def __init__(self) -> None:
        #: Samples a second that the model takes; 0 if it takes no audio.
        self.rate = 0
        self._chunks: deque[bytes] = deque()
        self._size = 0
        self._heard_at = -math.inf
        self._arrived = asyncio.Event()

    def put(self, pcm: bytes) -> None:
        self._chunks.append(pcm)
        self._size += len(pcm)
        while self._size > MAX_WAITING * self.rate * 2:
            logger.info("Dropped audio that had waited for %d s.", MAX_WAITING)
            self._size -= len(self._chunks.popleft())
        self._heard_at = time.monotonic()
        self._arrived.set()

    def clear(self) -> None:
        self._chunks.clear()
        self._size = 0

    async def pump(self, send: Callable[[bytes], Awaitable[None]]) -> None:
        """Pass audio on until cancelled. Nova Sonic answers text only amid audio, so silence fills gaps."""
        while self.rate:
            if not self._chunks:
                self._arrived.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_STRETCH):
                        await self._arrived.wait()
            try:
                if self._chunks:
                    await send(chunk := self._chunks[0])
                    if self._chunks and self._chunks[0] is chunk:
                        self._size -= len(self._chunks.popleft())
                elif time.monotonic() - self._heard_at > _CLOSED_AFTER:
                    await send(bytes(2 * round(self.rate * _STRETCH)))
            except Exception as error:
                # Whoever reads from the connection learns that it is gone; the chunk waits for the next.
                logger.debug("Audio could not be sent: %r", error)
                await asyncio.sleep(_STRETCH)
