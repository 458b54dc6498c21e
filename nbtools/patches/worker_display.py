"""`display` in a worker, which has no IPython shell: IPython's own would print the value's `repr`."""

from __future__ import annotations

import builtins
import functools
import io
import sys
import uuid
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..imported import is_instance
from .after_import import after_import
from .pyplot import backing_of, note_shown
from .registry import on_undo, patch, replace
from .threads import acting_for


def _home_of_display() -> str:
    """Colab has IPython 7, which defines it elsewhere. Importing IPython or reading its version is slow."""
    spec = find_spec("IPython")
    is_newer = (
        spec and spec.origin and Path(spec.origin).parent.joinpath("core/display_functions.py").exists()
    )
    return "IPython.core.display_functions" if is_newer else "IPython.core.display"


_HOME = _home_of_display()

Wrapper = Callable[[Callable[..., None]], Callable[..., None]]


def provide_display(publishing: Wrapper, clearing: Wrapper) -> None:
    """The two wrappers are those that a kernel's display publisher gets."""
    after_import(_HOME, _publish_without_shell, publishing, clearing)
    _add_builtin()


@patch
def _add_builtin() -> None:
    """Code from a cell uses `display` without importing it."""
    if not hasattr(builtins, "display"):
        vars(builtins)["display"] = lambda *values, **options: import_module(_HOME).display(
            *values, **options
        )
        on_undo(lambda: vars(builtins).pop("display", None))


@patch
def _publish_without_shell(module: Any, publishing: Wrapper, clearing: Wrapper) -> None:
    usual, clear_output = module.display, functools.wraps(module.clear_output)(clearing(module.clear_output))
    publish = publishing(lambda bundle, *_, **__: print(bundle.get("text/plain", "")))

    @functools.wraps(usual)
    def display(*values: Any, raw: bool = False, display_id: Any = None, **options: Any) -> Any:
        if acting_for() is None:
            return usual(*values, raw=raw, display_id=display_id, **options)
        display_id = uuid.uuid4().hex if display_id is True else display_id
        if options.get("clear"):
            clear_output(wait=True)
        for value in values:
            bundle, metadata = (value, {}) if raw else _bundle(value)
            if bundle:  # Else it has displayed itself.
                publish(bundle, metadata, transient={"display_id": display_id}, update=options.get("update"))
        return module.DisplayHandle(display_id) if display_id else None

    # While `IPython.display` is itself being imported, it has yet to copy the two names.
    for home in (module, sys.modules.get("IPython.display")):
        if hasattr(home, "clear_output"):
            replace(home, "display", lambda _: display)
            replace(home, "clear_output", lambda _: clear_output)


def _bundle(value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    if is_instance(value, "matplotlib.figure", "Figure"):
        value.savefig(picture := io.BytesIO(), format="png", bbox_inches="tight")
        note_shown(value)
        about = {"image/png": {"needs_background": backing_of(value)}}
        return {"image/png": picture.getvalue(), "text/plain": repr(value)}, about
    bundle, metadata = import_module("IPython.core.formatters").DisplayFormatter().format(value)
    # A widget made here has no connection to the page.
    bundle.pop("application/vnd.jupyter.widget-view+json", None)
    return bundle, metadata
