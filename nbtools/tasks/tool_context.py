"""What a running tool sends its updates to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, cast

from ..context import OutputSink
from ..patches.threads import acting_for
from ..transcript.bars import Bar
from ..updates import Part, Progress, as_parts


class TaskCancelled(BaseException):
    """Raised inside a tool, at its next update, after a cancel or a timeout.

    Like `KeyboardInterrupt`, it passes through the tool's own `except Exception`.
    """


class Outlet(Protocol):
    """Where a tool's own updates go. Any thread may call any method; updates after the end are dropped."""

    @property
    def cancelled(self) -> bool: ...

    def partial(self, value: object) -> None: ...

    def chunk(self, parts: list[Part], /) -> None: ...

    def notify(self, text: str) -> None: ...


class Sink(Outlet, OutputSink, Protocol):
    """An `Outlet` whose updates reach a card: a task's `Run`, or its proxy in a worker process."""

    def track(self, bar: Bar) -> None:
        """Start to sample a bar that moves by itself."""

    def sampled(self, progress: Progress) -> None:
        """Tell listeners, but not the transcript, where such a bar stands."""

    def restart(self) -> None:
        """Forget the output so far, because the work begins again."""

    def on_cancel(self, callback: Callable[[], object]) -> None:
        """Call `callback` when `cancelled` turns true, or now if it is."""


def acting_sink() -> Sink | None:
    """The call that the running code works for, also on a thread that its tool has started."""
    return cast("Sink | None", acting_for())


def notify(text: str) -> None:
    """Wake the agent with `text` now, from any code of a running task. Outside a task it is printed."""
    ToolRunContext(sink := acting_sink()).notify(text)
    if sink is None:
        print(text)


class ToolRunContext:
    """Annotate a tool's parameter with this type, and it is filled in and hidden from the model.

    Any thread may use it. One made by hand, `ToolRunContext()`, has no listener and sends nothing.
    """

    def __init__(self, sink: Outlet | None = None) -> None:
        self._sink = sink

    @property
    def cancelled(self) -> bool:
        """True after a cancel or a timeout. Every update then raises `TaskCancelled`."""
        return self._sink is not None and self._sink.cancelled

    def send_partial(self, value: Any) -> None:
        """Show the output so far in place of the previous one, or send `Rows`, `Metrics` or `Progress`."""
        if sink := self._open():
            sink.partial(value)

    def send_chunk(self, part_or_list: Part | str | list[Part | str] | list[Part] | list[str]) -> None:
        """Append a part, or a list of parts, to the call's log."""
        parts = as_parts(part_or_list)
        if sink := self._open():
            sink.chunk(parts)

    def notify(self, text: str) -> None:
        """Wake the agent with `text` now, while the task goes on."""
        if not isinstance(text, str):
            raise TypeError(f"notify takes a str, not {type(text).__name__}.")
        if sink := self._open():
            sink.notify(text)

    def _open(self) -> Outlet | None:
        sink = self._sink
        if sink is not None and sink.cancelled:
            raise TaskCancelled
        return sink
