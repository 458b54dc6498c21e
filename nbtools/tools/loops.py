"""`progress()`: a bar for a loop, at next to no cost for each item."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sized
from itertools import chain, compress
from operator import length_hint
from typing import TypeVar
from weakref import WeakKeyDictionary

from ..transcript.bars import Bar
from .context import Sink, TaskCancelled, current_sink
from .updates import Progress

T = TypeVar("T")

_LISTENER_INTERVAL = 0.05
_LARGEST_BLOCK = 16_384


def progress(iterable: Iterable[T], total: float | None = None, label: str = "") -> Iterator[T]:
    """Iterate over `iterable`, and move a bar in the card of the tool that is running.

    It works at any depth of calls and needs no context. Outside a tool it just iterates. After a cancel
    or a timeout, the next item raises `TaskCancelled`.
    """
    items = iter(iterable)
    sink = current_sink.get()
    if sink is None:
        return items
    if total is None and isinstance(iterable, Sized):
        total = len(iterable)
    loop = _Loop(sink, Progress(0, total, str(label)))
    return chain(compress(items, chain.from_iterable(loop.blocks(sink))), loop.finish(sink))


class _OpenLoops(list["_Loop"]):
    """The loops of one call that have not ended, outermost first."""

    last_told = 0.0

    def stop(self) -> None:
        for loop in list(self):
            loop.stop()


_open_loops: WeakKeyDictionary[Sink, _OpenLoops] = WeakKeyDictionary()


def _loops_of(sink: Sink) -> _OpenLoops:
    if sink not in _open_loops:
        loops = _open_loops[sink] = _OpenLoops()
        sink.on_cancel(loops.stop)
    return _open_loops[sink]


class _Loop:
    """Counts items without running Python code for each.

    Every item uses up one ticket from a list. The list's iterator knows how many are left, which is the
    count, and a cancel empties the list, which sends the next item back to `blocks` to raise.
    """

    def __init__(self, sink: Sink, start: Progress) -> None:
        self._loops = _loops_of(sink)
        twin = sum(loop._bar.label == start.label for loop in self._loops)
        self._bar: Bar = Bar(start.label, start.total, depth=len(self._loops), twin=twin)
        self._tickets: list[bool] = []
        self._issued: tuple[int, Iterator[bool]] = (0, iter(self._tickets))
        self._bar.counter = lambda: max(self._begun() - 1, 0)
        sink.track(self._bar)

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
                self._tell(sink, began)
                yield tickets
                quick = time.monotonic() - began < _LISTENER_INTERVAL
                size = min(size * 4, _LARGEST_BLOCK) if quick else max(size // 4, 1)
        finally:
            self._loops.remove(self)
            self._bar.close()

    def finish(self, sink: Sink) -> Iterator[T]:
        count = self._begun()
        self._bar.move(count, count if self._bar.total is None else self._bar.total)
        self._bar.close()
        if self._bar.depth == 0:
            self._loops.last_told = 0.0
        self._tell(sink, time.monotonic())
        yield from ()

    def stop(self) -> None:
        self._bar.close()
        self._tickets.clear()

    def _begun(self) -> int:
        issued, tickets = self._issued
        return issued - length_hint(tickets)

    def _tell(self, sink: Sink, now: float) -> None:
        if now - self._loops.last_told >= _LISTENER_INTERVAL:
            self._loops.last_told = now
            sink.sampled(Progress(self._bar.done, self._bar.total, self._bar.label))
