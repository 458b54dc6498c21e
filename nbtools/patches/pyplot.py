"""Gives each task its own list of pyplot figures.

pyplot keeps one list for the process. At the end of every cell, matplotlib-inline would show a task's
figures there and close them; and `plt.plot` in a task would draw on the figure of whichever cell runs.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, MutableMapping
from typing import Any
from weakref import WeakKeyDictionary

from ..context import OutputSink
from ..imported import imported
from .after_import import after_import
from .registry import patch, replace, require
from .threads import acting_for


class _FiguresByCall(MutableMapping[Any, Any]):
    """Stands in for pyplot's ordered dict of open figures. Any thread may use it."""

    def __init__(self, of_cells: OrderedDict[Any, Any]) -> None:
        self._of_cells = of_cells
        self._of_calls: WeakKeyDictionary[OutputSink, OrderedDict[Any, Any]] = WeakKeyDictionary()

    def _own(self) -> OrderedDict[Any, Any]:
        sink = acting_for()
        if sink is None:
            return self._of_cells
        if sink not in self._of_calls and (when_ended := getattr(sink, "when_ended", None)):
            when_ended(lambda ended: self._of_calls.pop(ended, None))
        return self._of_calls.setdefault(sink, OrderedDict())

    def __getitem__(self, number: Any) -> Any:
        return self._own()[number]

    def __setitem__(self, number: Any, manager: Any) -> None:
        self._own()[number] = manager

    def __delitem__(self, number: Any) -> None:
        del self._own()[number]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._own())

    def __len__(self) -> int:
        return len(self._own())

    def values(self) -> Any:
        return self._own().values()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own(), name)


def take_open_figures() -> list[Any]:
    """The running call's figures, which are closed."""
    figures = getattr(imported("matplotlib._pylab_helpers", "Gcf"), "figs", None)
    if not isinstance(figures, _FiguresByCall) or acting_for() is None:
        return []
    managers = sorted(figures.values(), key=lambda manager: manager.num)
    figures.clear()
    return [manager.canvas.figure for manager in managers]


def separate_figures() -> None:
    after_import("matplotlib._pylab_helpers", _separate_figures)


@patch
def _separate_figures(module: Any) -> None:
    require(module, "Gcf")
    replace(module.Gcf, "figs", _FiguresByCall)
