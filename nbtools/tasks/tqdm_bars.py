"""Drawing the tqdm bars that a task makes in its card.

Inside a task, a tqdm class gives an instance of a subclass that keeps tqdm's bookkeeping and draws
nothing. Outside, it gives what it always did.
"""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ..patches.after_import import after_import
from ..transcript.bars import Bar
from .progress import open_loops, sink_for_bars
from .tool_context import Sink, TaskCancelled

# The others draw in a window or a chat, where the user wants them.
_IN_THE_CELL = {"tqdm.std", "tqdm.asyncio", "tqdm.notebook", "tqdm.auto"}


def watch_tqdm() -> None:
    after_import("tqdm.std", _adapt)


def _adapt(module: ModuleType) -> None:
    create = module.tqdm.__new__

    def create_for_task(kind: type, *args: Any, **options: Any) -> Any:
        to_console = options.get("file") in (None, sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
        return create(_in_card(kind) if sink_for_bars() and to_console else kind, *args, **options)

    module.tqdm.__new__ = staticmethod(create_for_task)


@functools.cache
def _in_card(kind: type) -> type:
    """`_InCard` goes under a library's own subclass, whose methods still run, and over tqdm's classes."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("tqdm.") and hasattr(base, "refresh")]
    if issubclass(kind, _InCard) or any(base.__module__ not in _IN_THE_CELL for base in own):
        return kind
    is_widget = any(base.__module__ == "tqdm.notebook" for base in own)
    quiet = type(kind.__name__, (_InCard, *own), {"_is_widget": is_widget})
    return quiet if kind in own else type(kind.__name__, (kind, quiet), {})


class _Nowhere:
    """Stands in for the file, the printer and the widgets that tqdm would draw on."""

    @property
    def children(self) -> tuple[_Nowhere, ...]:
        return self, self, self

    def __getattr__(self, name: str) -> _Nowhere:
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        pass


@dataclass(eq=False)
class _Entry:
    """A bar's place among the call's open loops, which must not keep the call alive."""

    bar: Bar

    def stop(self) -> None:
        self.bar.close()


class _Link:
    """Ties a tqdm object to its bar in the card."""

    def __init__(self, sink: Sink, fields: dict[str, Any]) -> None:
        """It holds the object's fields alone, because tqdm closes a bar when the object is collected."""
        self.sink = sink
        self._fields = fields
        self._loops = open_loops(sink)
        self.bar = self._loops.new_bar(self._description(), fields["total"])
        self.bar.counter = lambda: fields["n"]
        self._start: float | None = None
        self._entry = _Entry(self.bar)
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
        if self.sink.cancelled and sink_for_bars() is self.sink:
            raise TaskCancelled

    def close(self) -> None:
        if self._entry in self._loops:
            self.refresh()
            self._loops.remove(self._entry)
            self._loops.finish(self.sink, self.bar)

    def _description(self) -> str:
        return str(self._fields["desc"]).removesuffix(": ")


class _InCard:
    _is_widget: bool
    _link: _Link | None = None
    _lock: Any
    _instances: Any
    iterable: Any
    n: float
    # tqdm's monitor thread redraws stale bars, and the card samples ours.
    monitor_interval = 0
    colour = None

    def __init__(self, *args: Any, **options: Any) -> None:
        if options.get("disable", False) is None:  # "Only on a terminal", which a card is as good as.
            options["disable"] = False
        if self._is_widget:
            options["display"] = False
        super().__init__(*args, **options)
        self.fp = self.disp = _Nowhere()
        with self._lock:
            self._instances.discard(self)  # Or bars outside the task would leave a line free for it.
        if (sink := sink_for_bars()) and not vars(self)["disable"]:
            self._link = _Link(sink, vars(self))

    def __iter__(self) -> Iterator[Any]:
        if (link := self._link) is None:
            yield from self.iterable
            return
        sink, due, count = link.sink, 0.0, self.n
        try:
            for item in self.iterable:
                if sink.cancelled:
                    link.check()
                yield item
                self.n = count = count + 1  # As in tqdm, this overrules an `update` in the loop's body.
                if (now := time.monotonic()) >= due:
                    due = now + 0.05
                    link.refresh()
        finally:
            self.close()

    def update(self, n: float = 1) -> Any:
        if self._link:
            self._link.check()
        return super().update(n)  # type: ignore[misc]

    def close(self) -> None:
        if self._link:
            self._link.close()
        super().close()  # type: ignore[misc]

    def display(self, *args: Any, **options: Any) -> bool:
        if self._link:
            self._link.refresh()
        return False

    @staticmethod
    def status_printer(*args: Any) -> _Nowhere:
        return _Nowhere()
