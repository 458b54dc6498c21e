"""How much the views may send and compute, for the whole kernel."""

from __future__ import annotations

import time


class RateLimit:
    """An allowance that refills at `rate` a second, up to `burst`.

    Any thread may use it. Two that spend at the same instant may be counted as one, which is harmless.
    """

    def __init__(self, rate: float, burst: float) -> None:
        self._rate = rate
        self._reserve = burst / rate
        #: When the allowance is no longer overdrawn, by `time.monotonic`.
        self.ready = 0.0

    def spend(self, amount: float = 1) -> None:
        """Take `amount` at once, even if that overdraws the allowance."""
        self.ready = max(self.ready, time.monotonic() - self._reserve) + amount / self._rate

    def wait(self) -> None:
        if (delay := self.ready - time.monotonic()) > 0:
            time.sleep(delay)


#: Frames, and whatever else streams to the page. Jupyter's server drops messages past 1,000 a second.
MESSAGES = RateLimit(rate=80, burst=12)
#: Messages that the user's code waits for: a new view, and the last frames before a wait returns.
URGENT_MESSAGES = RateLimit(rate=400, burst=200)
#: Seconds of drawing, which holds the GIL against the tools.
PROCESSOR = RateLimit(rate=0.25, burst=0.1)
