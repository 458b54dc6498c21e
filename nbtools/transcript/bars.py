"""Progress bars, as numbers."""

from __future__ import annotations

import math
import time
from collections.abc import Callable


class Bar:
    """One bar. The tool's thread writes it; any thread may read it.

    The bar of a `progress()` loop has a `counter`, which readers poll, since it moves without a `touch`.
    """

    def __init__(
        self, label: str, total: float | None, *, initial: float = 0, depth: int = 0, twin: int = 0
    ) -> None:
        self.label = label
        self.total = total
        #: How many loops were open around this one.
        self.depth = depth
        #: Set if its loop runs on a thread that the tool has started.
        self.thread: int | None = None
        #: A later bar with the same key replaces it. `twin` tells apart nested loops with one label.
        self.key = (label, twin)
        #: The count when the clock was started. It is left out of the rate.
        self.initial = initial
        #: When the clock was started, and when the count was last seen to change.
        self.started = self.moved = time.monotonic()
        self.ended: float | None = None
        self.counter: Callable[[], float] | None = None
        self._done = self._seen = initial

    @property
    def done(self) -> float:
        counter = self.counter
        return self._done if counter is None else self._see(counter())

    @property
    def rate(self) -> float:
        """Steps a second up to the last step, or 0 while it is too early to tell."""
        steps, seconds = self.done - self.initial, self.moved - self.started
        return steps / seconds if 1e-9 < steps < math.inf and seconds > 0.05 else 0

    def move(self, done: float, total: float | None) -> None:
        self._done, self.total, self.counter = self._see(done), total, None

    def close(self) -> None:
        if self.ended is None:
            self.move(self.done, self.total)
            self.ended = time.monotonic()

    def _see(self, done: float) -> float:
        if done != self._seen:
            self._seen, self.moved = done, time.monotonic()
        return done
