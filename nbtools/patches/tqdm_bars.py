"""Drawing the tqdm bars that a task makes in its card, and not in whichever cell is running.

Inside a task, a tqdm class gives an instance of a subclass that keeps tqdm's bookkeeping and draws
nothing. Outside, it gives what it always did.
"""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from .after_import import after_import
from .registry import patch, replace, require
from .threads import acting_for

# The others draw in a window or a chat, where the user wants them.
_IN_THE_CELL = {"tqdm.std", "tqdm.asyncio", "tqdm.notebook", "tqdm.auto"}

#: Given the call and a tqdm object's fields, it makes an object with `sink`, `refresh`, `check` and `close`.
MakeLink = Callable[[Any, dict[str, Any]], Any]


def draw_tqdm_in_cards(make_link: MakeLink) -> None:
    after_import("tqdm.std", _draw_tqdm_in_cards, make_link)


@patch
def _draw_tqdm_in_cards(module: Any, make_link: MakeLink) -> None:
    require(module.tqdm, "_instances", "status_printer", "display")
    create = module.tqdm.__new__

    def create_for_task(kind: type, *args: Any, **options: Any) -> Any:
        to_console = options.get("file") in (None, sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
        sink = acting_for()
        in_card = to_console and sink and (sink.is_open or sink.cancelled)
        return create(_in_card(kind, make_link) if in_card else kind, *args, **options)

    replace(module.tqdm, "__new__", lambda _: staticmethod(create_for_task))


@functools.cache
def _in_card(kind: type, make_link: MakeLink) -> type:
    """`_InCard` goes under a library's own subclass, whose methods still run, and over tqdm's classes."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("tqdm.") and hasattr(base, "refresh")]
    if issubclass(kind, _InCard) or any(base.__module__ not in _IN_THE_CELL for base in own):
        return kind
    is_widget = any(base.__module__ == "tqdm.notebook" for base in own)
    quiet = type(kind.__name__, (_InCard, *own), {"_is_widget": is_widget, "_make_link": make_link})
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


class _InCard:
    _is_widget: bool
    _make_link: Any
    _link: Any = None
    _lock: Any
    _instances: Any
    iterable: Any
    n: float
    # tqdm's monitor thread redraws stale bars, and the card samples ours.
    monitor_interval = 0
    colour = None

    def __init__(self, *args: Any, **options: Any) -> None:
        if options.get("disable", False) is None:  # None means "only on a terminal"; a card counts as one.
            options["disable"] = False
        if self._is_widget:
            options["display"] = False
        super().__init__(*args, **options)
        self.fp = self.disp = _Nowhere()
        with self._lock:
            self._instances.discard(self)  # Or bars outside the task would leave a line free for it.
        if (sink := acting_for()) and not vars(self)["disable"]:
            self._link = self._make_link(sink, vars(self))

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
