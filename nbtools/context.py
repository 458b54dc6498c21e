"""Which tool call the running code belongs to, and the output that such code makes."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(slots=True)
class Printed:
    """Text that a task wrote to "stdout" or "stderr". It is not frozen, which would slow each `print`."""

    stream: str
    text: str
    area: str = ""


@dataclass(frozen=True, slots=True)
class Displayed:
    """What a task passed to `display`, as a MIME bundle.

    An empty bundle stands for `clear_output`; with `update`, the clearing waits for the next output.
    """

    bundle: dict[str, Any]
    metadata: dict[str, Any] = field(default_factory=dict)
    display_id: str | None = None
    #: Whether it only replaces the earlier displays with its id.
    update: bool = False
    area: str = ""


class OutputSink(Protocol):
    """A tool call, as far as the capture of output needs it. Any thread may use it."""

    @property
    def cancelled(self) -> bool: ...

    @property
    def is_open(self) -> bool:
        """False once the call has ended, and in a forked process, which has only a copy of the card."""

    def write(self, entry: Printed | Displayed) -> bool:
        """Log the entry. False if the call is not open, and the entry must go where it usually would."""


#: The sink of the tool that is running in this thread or coroutine.
current_sink: ContextVar[OutputSink | None] = ContextVar("nbtools_sink", default=None)
#: The id of the `Output` widget in whose `with` block the code runs. A `clear_output` there clears only it.
current_area: ContextVar[str] = ContextVar("nbtools_area", default="")
