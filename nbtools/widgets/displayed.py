"""The views that have been displayed, by cell. One whose outputs are all gone gives up its widget."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..imported import running_shell

if TYPE_CHECKING:
    from .live import LiveView


class DisplayedViews:
    """Any thread may `add`. The kernel's thread calls the rest."""

    def __init__(self) -> None:
        #: The ids of the cells; None stands for any output that the front end does not name.
        self._cells: dict[LiveView[Any], set[str | None]] = {}

    def add(self, view: LiveView[Any]) -> None:
        kernel = getattr(running_shell(), "kernel", None)
        request = kernel.get_parent() if kernel else {}
        self._cells.setdefault(view, set()).add(request.get("metadata", {}).get("cellId"))

    def cell_begins(self, request: dict[str, Any]) -> None:
        about = request.get("metadata", {})
        for view, cells in self._cells.copy().items():
            cells -= {about.get("cellId")} - {None}
            # A cell that was cut and pasted counts as deleted, and its view may still have more to show.
            if cells.intersection(about.get("deletedCells", ())) and view.is_finished:
                cells.difference_update(about["deletedCells"])

    def cell_ends(self) -> None:
        """Not sooner, since the cell may display the same view again."""
        for view, cells in self._cells.copy().items():
            if not cells or view.is_abandoned:
                del self._cells[view]
                view.retire()


DISPLAYED = DisplayedViews()
