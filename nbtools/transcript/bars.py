"""Progress bars, as numbers."""

from __future__ import annotations

import time
from collections.abc import Callable


class Bar:
    """One bar. The tool's thread writes it; any thread may read it.

    The bar of a `progress()` loop has a `counter`, and moves without telling anybody: readers sample it.
    """

    def __init__(self, label: str, total: float | None, *, depth: int = 0, twin: int = 0) -> None:
        self.label = label
        self.total = total
        #: How many loops were open around this one.
        self.depth = depth
        #: A later bar with the same key takes this one's place. `twin` parts nested loops with one label.
        self.key = (label, twin)
        self.started = time.monotonic()
        self.ended: float | None = None
        self.counter: Callable[[], float] | None = None
        self._done: float = 0

    @property
    def done(self) -> float:
        counter = self.counter
        return self._done if counter is None else counter()

    def move(self, done: float, total: float | None) -> None:
        self._done, self.total, self.counter = done, total, None

    def close(self) -> None:
        if self.ended is None:
            self.move(self.done, self.total)
            self.ended = time.monotonic()
