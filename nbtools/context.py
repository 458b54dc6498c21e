"""Which tool call the running code belongs to."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .tasks.tool_context import Sink

#: The sink of the tool that is running in this thread or coroutine.
current_sink: ContextVar[Sink | None] = ContextVar("nbtools_sink", default=None)
