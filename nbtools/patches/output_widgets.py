"""Gives `with Output():` in a task an area of that task's log.

The widget would capture whatever the running cell prints, and its `clear_output` would wipe the whole log.
Rich draws its progress bars this way, from a thread of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary, ref

from ..context import OutputSink, current_area, current_sink
from .after_import import after_import
from .registry import patch, replace, require
from .threads import acting_for

_made_by: WeakKeyDictionary[object, ref[OutputSink]] = WeakKeyDictionary()
#: For each open `with`, innermost last: what to reset, or None if the widget handled it itself.
_entered: ContextVar[tuple[Any, ...]] = ContextVar("nbtools_entered_outputs", default=())


def confine_output_widgets() -> None:
    after_import("ipywidgets.widgets.widget_output", _confine_output_widgets)


@patch
def _confine_output_widgets(module: Any) -> None:
    require(module, "Output")
    replace(module.Output, "__init__", _noting_maker)
    replace(module.Output, "__enter__", _entering)
    replace(module.Output, "__exit__", _leaving)


def _noting_maker(usual: Callable[..., None]) -> Callable[..., None]:
    def __init__(widget: Any, **traits: Any) -> None:
        usual(widget, **traits)
        if sink := acting_for():
            _made_by[widget] = ref(sink)

    return __init__


def _entering(usual: Callable[[Any], None]) -> Callable[[Any], None]:
    def __enter__(widget: Any) -> None:
        sink = acting_for() or (maker() if (maker := _made_by.get(widget)) else None)
        tokens = None
        if sink and sink.is_open:
            tokens = (current_sink.set(sink), current_area.set(widget.model_id))
        else:
            usual(widget)
        _entered.set((*_entered.get(), tokens))

    return __enter__


def _leaving(usual: Callable[..., Any]) -> Callable[..., Any]:
    def __exit__(widget: Any, *error: Any) -> Any:
        *outer, tokens = _entered.get() or (None,)
        _entered.set(tuple(outer))
        if tokens is None:
            return usual(widget, *error)
        for token in tokens:
            token.var.reset(token)
        return None

    return __exit__
