"""Sends a Plotly figure that a task shows to its card, as data.

Plotly picks its output once for the process. That may be a script, or in a worker a new browser tab.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from importlib import import_module
from typing import Any

from .after_import import after_import
from .registry import patch, replace, require
from .threads import acting_for


def show_plotly_in_cards() -> None:
    after_import("plotly.basedatatypes", _show_plotly_in_cards)


@patch
def _show_plotly_in_cards(module: Any) -> None:
    require(module, "BaseFigure")
    for name in ("show", "_ipython_display_"):
        replace(module.BaseFigure, name, _showing)


def _showing(usual: Callable[..., Any]) -> Callable[..., Any]:
    def show(figure: Any, *args: Any, **options: Any) -> Any:
        is_widget = hasattr(figure, "model_id")
        if acting_for() is None or is_widget or args or options.get("renderer"):
            return usual(figure, *args, **options)
        spec = json.loads(figure.to_json())
        spec["layout"] |= {name: options[name] for name in ("width", "height") if name in options}
        spec["config"] = options.get("config") or {}
        return import_module("IPython.display").display({"application/vnd.plotly.v1+json": spec}, raw=True)

    return show
