"""VS Code's Jupyter extension."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

from IPython.display import clear_output
from ipywidgets import Widget

from ..pages import PAGES
from .jupyter import FrontEnd

#: Seconds after a cell's start in which VS Code may be clearing it: at least; most likely; and at most.
CLEARING = 0.05, 0.5, 2.0


class VSCode(FrontEnd):
    name = "vscode"
    has_document = restores_widgets = False
    # It draws a widget late, on white, and over any HTML that has replaced it in the meantime.
    starts_saved = True

    def __init__(self) -> None:
        super().__init__()
        self._began = 0.0
        self._is_cleared = threading.Event()
        #: For each cell, its last run that had a view, and that run's holder of the script.
        self._scripts: dict[str, tuple[str, Widget]] = {}

    def cell_begins(self) -> None:
        self._began, self._is_cleared = time.monotonic(), threading.Event()
        if (now := self.cell_run()) and now["cell"] in self._scripts:
            # VS Code does not clear a cell whose output was updated while the cell was queued.
            clear_output()  # type: ignore[no-untyped-call]

    def hear_hello(self) -> None:
        self._is_cleared.set()

    def script_holder(self, make: Callable[[], Widget]) -> Widget:
        """A window that has reloaded restores no widget and does not say so, so each run has its own."""
        if (now := self.cell_run()) is None:
            return super().script_holder(make)
        run, holder = self._scripts.get(now["cell"], ("", None))
        if holder is None or holder.comm is None or run != now["run"]:
            if holder is not None:
                holder.close()
            self._scripts[now["cell"]] = now["run"], (holder := make())
        return holder

    def show(self, widget: Widget, bundle: dict[str, Any], label: dict[str, Any], display_id: str) -> None:
        # When VS Code has cleared a cell, it forgets the cell's newest display id, which must not be ours.
        # It has done so by the time that a widget of this run has been to the page and back.
        least, likely, most = (self._began + seconds - time.monotonic() for seconds in CLEARING)
        time.sleep(max(least, 0))
        self._is_cleared.wait(most if PAGES.has_control_channel else likely)
        super().show(widget, bundle, label, display_id)

    def _metadata(self, widget: Widget, label: dict[str, Any]) -> dict[str, Any]:
        """An update with other metadata makes VS Code rewrite all the cell's outputs, from a stale list."""
        return {"nbtools": {"view": label["view"]}}
