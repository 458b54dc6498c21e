"""`progress()`: a bar for a loop, at next to no cost for each item."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator, Sized
from itertools import chain, compress, count
from operator import length_hint
from typing import TypeVar
from weakref import WeakKeyDictionary

from ..context import current_sink
from ..transcript.bars import Bar
from ..updates import Progress
from .tool_context import Sink, TaskCancelled, acting_sink

T = TypeVar("T")

_LISTENER_INTERVAL = 0.05
_LARGEST_BLOCK = 16_384


def progress(iterable: Iterable[T], total: float | None = None, label: str = "") -> Iterator[T]:
    """Iterate over `iterable`, and move a bar in the card of the tool that is running.

    It works at any depth of calls and needs no context. Outside a tool it just iterates. After a cancel
    or a timeout, the next item raises `TaskCancelled`.
    """
    items = iter(iterable)
    sink = acting_sink()
    if sink is None:
        return items
    if total is None and isinstance(iterable, Sized):
        total = len(iterable)
    loop = _Loop(sink, Progress(0, total, str(label)))
    return chain(compress(items, chain.from_iterable(loop.blocks(sink))), loop.finish(sink))


class OpenLoop:
    """A bar's place among the call's open loops. It must not keep the call alive."""

    def __init__(self, bar: Bar) -> None:
        self.bar = bar

    def stop(self) -> None:
        """The call was cancelled."""
        self.bar.close()


class OpenLoops(list[OpenLoop]):
    """The loops of one call that have not ended, outermost first."""

    _last_told = 0.0

    def new_bar(self, label: str, total: float | None) -> Bar:
        """Loops on two threads that the tool has started stand side by side, under the tool's own."""
        bars = [loop.bar for loop in list(self)]
        thread = None if current_sink.get() else threading.get_ident()
        keys = {bar.key for bar in bars}
        twin = next(twin for twin in count() if (label, twin) not in keys)
        new = Bar(label, total, depth=sum(bar.thread in (None, thread) for bar in bars), twin=twin)
        new.thread = thread
        return new

    def tell(self, sink: Sink, bar: Bar, now: float) -> None:
        """Tell listeners where a bar stands, unless they have only just heard."""
        if now - self._last_told >= _LISTENER_INTERVAL:
            self._last_told = now
            sink.sampled(Progress(bar.done, bar.total, bar.key[0]))

    def finish(self, sink: Sink, bar: Bar) -> None:
        bar.move(bar.done, bar.done if bar.total is None else bar.total)
        bar.close()
        if bar.depth == 0:
            self._last_told = 0.0
        self.tell(sink, bar, time.monotonic())

    def stop(self) -> None:
        for loop in list(self):
            loop.stop()


_open_loops: WeakKeyDictionary[Sink, OpenLoops] = WeakKeyDictionary()


def open_loops(sink: Sink) -> OpenLoops:
    if sink not in _open_loops:
        sink.on_cancel(_open_loops.setdefault(sink, OpenLoops()).stop)
    return _open_loops[sink]


class _Loop(OpenLoop):
    """Counts items without running Python code for each.

    Every item uses up one ticket from a list. The list's iterator knows how many are left, which is the
    count, and a cancel empties the list, which sends the next item back to `blocks` to raise.
    """

    def __init__(self, sink: Sink, start: Progress) -> None:
        self._loops = open_loops(sink)
        super().__init__(self._loops.new_bar(start.label, start.total))
        self._tickets: list[bool] = []
        self._issued: tuple[int, Iterator[bool]] = (0, iter(self._tickets))
        self.bar.counter = lambda: max(self._begun() - 1, 0)
        sink.track(self.bar)

    def blocks(self, sink: Sink) -> Iterator[Iterator[bool]]:
        self._loops.append(self)
        size = 1
        try:
            while True:
                began = time.monotonic()
                self._tickets = [True] * size
                if sink.cancelled:
                    raise TaskCancelled
                tickets = iter(self._tickets)
                self._issued = (self._issued[0] + size, tickets)
                self._loops.tell(sink, self.bar, began)
                yield tickets
                quick = time.monotonic() - began < _LISTENER_INTERVAL
                size = min(size * 4, _LARGEST_BLOCK) if quick else max(size // 4, 1)
        finally:
            self._loops.remove(self)
            self.bar.close()

    def finish(self, sink: Sink) -> Iterator[T]:
        self.bar.move(self._begun(), self.bar.total)
        self._loops.finish(sink, self.bar)
        yield from ()

    def stop(self) -> None:
        super().stop()
        self._tickets.clear()

    def _begun(self) -> int:
        issued, tickets = self._issued
        return issued - length_hint(tickets)
