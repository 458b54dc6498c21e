"""The views that have been displayed, by cell. One whose outputs are all gone gives up its widget."""

from __future__ import annotations

import gc
from typing import Any, Protocol

from ..imported import running_shell
from ..render.tables.exploration import LoneTable
from .frames import FRAMES
from .front_ends import front_end


class DisplayedView(Protocol):
    """What `DisplayedViews` needs of a `LiveView`."""

    @property
    def widget(self) -> object: ...

    @property
    def subject(self) -> object: ...

    @property
    def is_finished(self) -> bool: ...

    @property
    def is_abandoned(self) -> bool: ...

    def retire(self) -> None: ...


class DisplayedViews:
    """Any thread may `add`. The kernel's thread calls the rest."""

    def __init__(self) -> None:
        #: The ids of the cells; None stands for any output that the front end does not name.
        self._cells: dict[DisplayedView, set[str | None]] = {}

    def add(self, view: DisplayedView) -> None:
        if front_end().updates_outputs:  # Otherwise the front end closes a cell's widgets by itself.
            run = front_end().cell_run()
            self._cells.setdefault(view, set()).add(run and run["cell"])

    def subjects(self) -> list[object]:
        """What the notebook's outputs show now."""
        return [view.subject for view, cells in self._cells.copy().items() if cells]

    def cell_begins(self, request: dict[str, Any]) -> list[object]:
        """Returns what the cell's output showed until now."""
        about = request.get("metadata", {})
        running = {about.get("cellId")} - {None}
        replaced = [view.subject for view, cells in self._cells.copy().items() if cells & running]
        for view, cells in self._cells.copy().items():
            cells -= running
            # A cell that was cut and pasted counts as deleted, and its view may still have more to show.
            if cells.intersection(about.get("deletedCells", ())) and view.is_finished:
                cells.difference_update(about["deletedCells"])
        return replaced

    def cell_ends(self) -> None:
        """Not sooner, since the cell may display the same view again."""
        if sum(map(self._retire, self._unwanted())):
            FRAMES.flush()  # The frame thread lets go of a view when it next draws it.
            gc.collect()  # A widget is in a cycle, and the collector does not know how large a frame is.

    def _unwanted(self) -> list[DisplayedView]:
        return [view for view, cells in self._cells.copy().items() if not cells or view.is_abandoned]

    def _retire(self, view: DisplayedView) -> bool:
        """Returns whether it may be all that keeps a frame alive."""
        del self._cells[view]
        view.retire()
        _forget_result(view.widget)
        return isinstance(view.subject, LoneTable)


def _forget_result(widget: object) -> None:
    """IPython keeps the value of a cell's last line as `Out[7]` and `_7`, and for a while as `_`."""
    if (shell := running_shell()) is None:
        return
    results = shell.history_manager.output_hist
    for number in [number for number, result in results.items() if result is widget]:
        del results[number]
        shell.user_ns.pop(f"_{number}", None)
        shell.user_ns_hidden.pop(f"_{number}", None)
    for names in (shell.user_ns, shell.user_ns_hidden, vars(shell.displayhook)):
        for name in ("_", "__", "___"):
            if names.get(name) is widget:
                names[name] = ""


DISPLAYED = DisplayedViews()
