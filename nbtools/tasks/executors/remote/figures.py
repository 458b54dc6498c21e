"""In a worker, choosing which sendings of a matplotlib figure are worth pickling."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress

from ....transcript.figures import figure_of
from .messages import Partial

_SHARE_OF_TIME = 0.2
_LEAST_INTERVAL = 0.1
#: Seconds without a new figure after which the tool is taken to have gone quiet.
_QUIET = 0.25


class Figures:
    """Sends figures as often as a fifth of the tool's time allows, and the last. Its outbox locks it."""

    def __init__(self, pack: Callable[[object], Partial], post: Callable[[Partial], None]) -> None:
        self._pack, self._post = pack, post
        self._ready = self._offered = 0.0
        self._owed: object = None

    def offer(self, value: object) -> None:
        self._offered = began = time.monotonic()
        if began < self._ready:
            self._owed = value
            figure_of(value).stale = False  # matplotlib sets this again when anything in it changes.
            return
        self._owed = None
        self._post(self._pack(value))
        self._ready = began + max((time.monotonic() - began) / _SHARE_OF_TIME, _LEAST_INTERVAL)

    def flush(self) -> None:
        """On the tool's thread, send the figure that is owed, unless the tool has cleared it since."""
        owed, self._owed = self._owed, None
        if owed is not None and figure_of(owed).axes:
            self._post(self._pack(owed))

    def catch_up(self) -> None:
        """On another thread, send it only if the tool leaves it alone all the while."""
        owed = self._owed
        if owed is None or time.monotonic() < self._offered + _QUIET or figure_of(owed).stale:
            return
        with suppress(Exception):
            packed = self._pack(owed)
            if not figure_of(owed).stale:
                self._owed = None
                self._post(packed)
