"""Sends what one call prints to its card, outside a kernel, where other tools print to the terminal.

`redirect_stdout` would take every thread's output for as long as a background call runs.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..context import OutputSink, Printed
from .stream_proxy import StreamProxy
from .threads import acting_for

_lock = threading.Lock()
_sinks: set[OutputSink] = set()


class _Diverted(StreamProxy):
    def __init__(self, name: str) -> None:
        self._name, self.usual = name, getattr(sys, name)

    def _write(self, text: str) -> Any:
        sink = acting_for()
        taken = sink is not None and sink in _sinks and sink.write(Printed(self._name, text))
        return len(text) if taken else self.usual.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.usual, name)


@contextmanager
def prints_to_card(sink: OutputSink) -> Iterator[None]:
    """The streams are put back when the last such call ends."""
    with _lock:
        _sinks.add(sink)
        for name in ("stdout", "stderr"):
            if not isinstance(getattr(sys, name), _Diverted):
                setattr(sys, name, _Diverted(name))
    try:
        yield
    finally:
        with _lock:
            _sinks.discard(sink)
            for name in () if _sinks else ("stdout", "stderr"):
                if isinstance(stream := getattr(sys, name), _Diverted):
                    setattr(sys, name, stream.usual)
