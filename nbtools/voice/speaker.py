"""The model's voice on its way to the page."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

#: Seconds between two messages of audio, and the most seconds of audio in one.
INTERVAL, LONGEST = 0.05, 0.5
#: Seconds for which one report of sound delays results. It expires, in case the page goes away.
_SOUND_LASTS = 0.8


@dataclass
class _Sound:
    reply: int
    rate: int
    pcm: bytearray


class Speaker:
    """Sends audio in few messages, and knows when it will be quiet. It belongs to the engine's loop."""

    def __init__(self) -> None:
        #: Takes a message and its buffers. None while no page listens, and then sound is dropped.
        self.page: Callable[[dict[str, Any], list[bytes]], None] | None = None
        self._waiting: deque[_Sound] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._reply = 0
        self._is_muted = False
        self._played_by = 0.0
        self._sounding_until = 0.0

    @property
    def quiet_in(self) -> float:
        """Seconds until neither the agent nor the user is heard, as far as is known."""
        return max(self._played_by, self._sounding_until) - time.monotonic()

    def next_reply(self) -> None:
        self._reply += 1
        self._is_muted = False

    def play(self, pcm: bytes, rate: int) -> None:
        if self.page is None or self._is_muted:
            return
        self._played_by = max(self._played_by, time.monotonic()) + len(pcm) / 2 / rate
        if not self._waiting or self._waiting[-1].reply != self._reply:
            self._waiting.append(_Sound(self._reply, rate, bytearray()))
        self._waiting[-1].pcm += pcm
        if self._timer is None:
            self._send()

    def say(self, text: str) -> None:
        """Have the browser's speech synthesis read this out."""
        if self.page and text and not self._is_muted:
            self.sounding()
            self.page({"say": text, "reply": self._reply}, [])

    def sounding(self) -> None:
        """The page says that someone, the user or the agent, is speaking now."""
        self._sounding_until = time.monotonic() + _SOUND_LASTS

    def cut(self, reply: int | None = None) -> None:
        """Silence the current reply and all before it. With `reply`, the page has done so up to that one."""
        if reply is not None and reply < self._reply:
            return
        self._waiting.clear()
        self._is_muted, self._played_by = True, 0.0
        if self.page and reply is None:
            self.page({"cut": self._reply}, [])

    def _send(self) -> None:
        self._timer = None
        if self.page is None:
            self._waiting.clear()
        if not self._waiting or self.page is None:
            return
        sound = self._waiting[0]
        # A chunk may end in the middle of a sample, whose first byte then waits for the second.
        size = min(len(sound.pcm) // 2, round(LONGEST * sound.rate)) * 2
        if size:
            self.page({"play": sound.rate, "reply": sound.reply}, [bytes(sound.pcm[:size])])
            del sound.pcm[:size]
        if not sound.pcm or (not size and len(self._waiting) > 1):
            self._waiting.popleft()
        if size or len(self._waiting) > 1:
            self._timer = asyncio.get_running_loop().call_later(INTERVAL, self._send)
