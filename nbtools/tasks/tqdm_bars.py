"""The bar in a task's card that stands for a tqdm bar."""

from __future__ import annotations

import time
from typing import Any

from ..patches.tqdm_bars import draw_tqdm_in_cards
from .progress import OpenLoop, open_loops
from .tool_context import Sink, TaskCancelled, acting_sink


def watch_tqdm() -> None:
    draw_tqdm_in_cards(_TqdmLink)


class _TqdmLink:
    """Ties a tqdm object to its bar in the card."""

    def __init__(self, sink: Sink, fields: dict[str, Any]) -> None:
        """It holds the object's fields alone, because tqdm closes a bar when the object is collected."""
        self.sink = sink
        self._fields = fields
        self._loops = open_loops(sink)
        self.bar = self._loops.new_bar(self._description(), fields["total"])
        self.bar.counter = lambda: fields["n"]
        self._start: float | None = None
        self._entry = OpenLoop(self.bar)
        self._loops.append(self._entry)
        sink.track(self.bar)
        self.refresh()

    def refresh(self) -> None:
        if self.bar.ended is None:
            if self._start != self._fields["start_t"]:  # It is new, or was reset.
                self._start = self._fields["start_t"]
                self.bar.initial, self.bar.started = self.bar.done, time.monotonic()
            postfix = self._fields["postfix"]
            self.bar.label = " · ".join(filter(None, [self._description(), postfix and str(postfix)]))
            self.bar.total = self._fields["total"]
            self._loops.tell(self.sink, self.bar, time.monotonic())

    def check(self) -> None:
        # A library may move its bar from a thread that serves other callers too.
        if self.sink.cancelled and acting_sink() is self.sink:
            raise TaskCancelled

    def close(self) -> None:
        if self._entry in self._loops:
            self.refresh()
            self._loops.remove(self._entry)
            self._loops.finish(self.sink, self.bar)

    def _description(self) -> str:
        return str(self._fields["desc"]).removesuffix(": ")
