"""Gives each task its own list of pyplot figures.

pyplot keeps one list for the process. At the end of every cell, matplotlib-inline would show a task's
figures there and close them; and `plt.plot` in a task would draw on the figure of whichever cell runs.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from ..context import OutputSink
from ..imported import imported, is_instance
from .after_import import after_import
from .registry import patch, replace, require
from .threads import acting_for

_shown: WeakSet[Any] = WeakSet()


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


def note_shown(figure: Any) -> None:
    _shown.add(figure)


def take_open_figures() -> list[Any]:
    """Close the running call's figures, and give those that it has neither sent nor displayed."""
    figures = getattr(imported("matplotlib._pylab_helpers", "Gcf"), "figs", None)
    if not isinstance(figures, _FiguresByCall) or acting_for() is None:
        return []
    managers = sorted(figures.values(), key=lambda manager: manager.num)
    figures.clear()
    return [manager.canvas.figure for manager in managers if manager.canvas.figure not in _shown]


def backing_of(figure: Any) -> str:
    """Whether it is drawn for "dark" paper; else "invertible", or "light" if lightness carries meaning."""
    to_rgba = imported("matplotlib.colors", "to_rgba")

    def is_light(colour: Any) -> bool:
        red, green, blue, _ = to_rgba(colour)
        return bool(0.3 * red + 0.59 * green + 0.11 * blue > 0.5)

    if figure.patch.get_visible() and to_rgba(figure.get_facecolor())[3] > 0.5:
        if not is_light(figure.get_facecolor()):
            return "dark"
    else:
        titles = [text for axes in figure.axes for text in (axes.title, axes.xaxis.label, *axes.texts)]
        ticks = [axes.xaxis.majorTicks[0].label1 for axes in figure.axes if axes.axison]
        texts = [text for text in (*figure.texts, *titles) if text.get_text()] + ticks
        if 2 * sum(is_light(text.get_color()) for text in texts) >= max(len(texts), 1):
            return "dark"
    mapped = [*figure.images, *(one for axes in figure.axes for one in (*axes.images, *axes.collections))]
    return "light" if any(one.get_array() is not None for one in mapped) else "invertible"


@patch
def note_backings(formatter: Any) -> None:
    """A card needs to know what to put behind a figure, and IPython gives it only the pixels."""

    def noting(usual: Callable[..., Any]) -> Callable[..., Any]:
        def format_value(value: Any, *args: Any, **options: Any) -> Any:
            bundle, metadata = usual(value, *args, **options)
            if acting_for() and is_instance(value, "matplotlib.figure", "Figure"):
                note_shown(value)
                for kind in bundle:
                    metadata[kind] = {**metadata.get(kind, {}), "needs_background": backing_of(value)}
            return bundle, metadata

        return format_value

    replace(formatter, "format", noting)


def separate_figures() -> None:
    after_import("matplotlib._pylab_helpers", _separate_figures)


@patch
def _separate_figures(module: Any) -> None:
    require(module, "Gcf")
    replace(module.Gcf, "figs", _FiguresByCall)
