"""What nbtools needs of marimo that marimo does not make public.

Under `marimo run` one process serves many visitors, each from a thread with a session of its own.
"""

from __future__ import annotations

import inspect
import queue
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..imported import imported
from .control_channel import deliver


def marimo_session() -> Any:
    """The runtime context of the notebook that this thread serves; None elsewhere, and in a script."""
    in_notebook = imported("marimo", "running_in_notebook")
    return imported("marimo._runtime.context", "get_context")() if in_notebook and in_notebook() else None


def running_cell() -> object:
    """One object for each run of a cell; None if this thread runs none."""
    return session.execution_context if (session := marimo_session()) else None


def on_rerun(callback: Callable[[], object]) -> None:
    """Call back when the running cell runs again, or is deleted."""
    marimo_session().cell_lifecycle_registry.add(_Disposal(callback))


@contextmanager
def delivering_clicks() -> Iterator[Callable[[], None]]:
    """For a cell that waits. Gives a function that delivers the views' messages which are queued behind it.

    marimo has no control channel, but it puts each message on a second queue too, which it reads only between
    cells. What is taken from there goes back at the end; a view ignores a message that it has had.
    """
    enqueue = marimo_session()._kernel.enqueue_control_request
    waiting, taken = inspect.getclosurevars(enqueue).nonlocals["set_ui_element_queue"], []

    def pass_clicks() -> None:
        with suppress(queue.Empty):
            while True:
                taken.append(command := waiting.get_nowait())
                if isinstance(content := getattr(getattr(command, "message", None), "content", None), dict):
                    deliver(command.model_id, content, command.buffers)

    try:
        yield pass_clicks
    finally:
        for command in taken:
            waiting.put_nowait(command)


class _Disposal:
    """A `CellLifecycleItem`."""

    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback = callback

    def create(self, context: object) -> None:
        pass

    def dispose(self, context: object, deletion: bool) -> bool:
        self._callback()
        return True
