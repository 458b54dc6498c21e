"""In a worker, sending what a task prints to that task."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any, TextIO

from ..context import current_sink
from ..tasks.tool_context import Sink
from ..transcript.log import Printed
from .worker_display import capture_displays

_lock = threading.Lock()


class _Stream:
    """Stands in for stdout or stderr, and leaves alone what is written outside a task."""

    def __init__(self, stream: TextIO, name: str, find_sink: Callable[[], Sink | None]) -> None:
        self._stream = stream
        self._name = name
        self._find_sink = find_sink

    def write(self, text: str) -> int:
        sink = self._find_sink()
        if sink is None or not isinstance(text, str):
            return self._stream.write(text)
        sink.write(Printed(self._name, text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def capture_output(find_sink: Callable[[], Sink | None] = current_sink.get) -> None:
    """Start to capture what tasks print and display. Calling it again does nothing."""
    capture_displays()
    with _lock:
        for name in ("stdout", "stderr"):
            if not isinstance(stream := getattr(sys, name), _Stream):
                setattr(sys, name, _Stream(stream, name, find_sink))
