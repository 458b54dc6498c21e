"""Carrying events from any thread to an event loop, in order."""

from __future__ import annotations

import threading
from collections.abc import Callable

from ..events import Event, ToolPartial
from ..updates import Progress


class Relay:
    """A queue in which a bar's newer position replaces the one just before it. Any thread may use it."""

    def __init__(self, wake: Callable[[], object]) -> None:
        """`wake` is called when the queue stops being empty."""
        self._wake = wake
        self._lock = threading.Lock()
        self._events: list[Event] = []

    def put(self, event: Event) -> None:
        with self._lock:
            was_empty = not self._events
            if not was_empty and (bar := _bar(event)) and bar == _bar(self._events[-1]):
                self._events.pop()
            self._events.append(event)
        if was_empty:
            self._wake()

    def take(self) -> list[Event]:
        with self._lock:
            events, self._events = self._events, []
        return events


def _bar(event: Event) -> tuple[str, str] | None:
    if isinstance(event, ToolPartial) and isinstance(event.output, Progress):
        return event.ref, event.output.label
    return None
