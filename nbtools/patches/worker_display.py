"""In a worker, which has no IPython shell, sending what a task displays to that task."""

from __future__ import annotations

import builtins
import functools
import io
import sys
import uuid
from importlib import import_module
from types import ModuleType
from typing import Any

from ..context import current_sink
from ..imported import is_instance
from ..transcript.log import Displayed
from .after_import import after_import

_HOME = "IPython.core.display_functions"


def capture_displays() -> None:
    after_import(_HOME, _adapt)
    # Code from a cell takes it for granted.
    vars(builtins).setdefault("display", _display)


def _display(*values: object, **options: Any) -> Any:
    return import_module(_HOME).display(*values, **options)


def _adapt(module: Any) -> None:
    usual_display, usual_clear = module.display, module.clear_output

    @functools.wraps(usual_display)
    def display(*values: Any, raw: bool = False, display_id: Any = None, **options: Any) -> Any:
        if (sink := current_sink.get()) is None:
            return usual_display(*values, raw=raw, display_id=display_id, **options)
        display_id = uuid.uuid4().hex if display_id is True else display_id
        if options.get("clear"):
            clear_output(wait=True)
        for value in values:
            bundle, metadata = (value, {}) if raw else _bundle(value)
            sink.write(Displayed(bundle, metadata, display_id, bool(options.get("update"))))
        return module.DisplayHandle(display_id) if display_id else None

    @functools.wraps(usual_clear)
    def clear_output(wait: bool = False) -> None:
        if (sink := current_sink.get()) is None:
            usual_clear(wait)
        else:
            sink.write(Displayed({}, update=wait))

    homes: list[ModuleType | None] = [module, sys.modules.get("IPython.display")]
    for home in filter(None, homes):
        vars(home).update(display=display, clear_output=clear_output)


def _bundle(value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    if is_instance(value, "matplotlib.figure", "Figure"):
        value.savefig(picture := io.BytesIO(), format="png", bbox_inches="tight")
        return {"image/png": picture.getvalue(), "text/plain": repr(value)}, {}
    bundle, metadata = import_module("IPython.core.formatters").DisplayFormatter().format(value)
    # A widget made here has no line to the page.
    bundle.pop("application/vnd.jupyter.widget-view+json", None)
    return bundle or {"text/plain": repr(value)}, metadata
