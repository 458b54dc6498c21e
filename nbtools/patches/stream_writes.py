"""In a terminal, a script's own prints must clear the live footer first.

`write` is wrapped on the stream itself, since logging handlers hold it, and only while a view is live.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

Write = Callable[[str], Any]


class WrappedWrites:
    """Its owner calls it under one lock."""

    def __init__(self, wrap: Callable[[Any, Write], Write]) -> None:
        self._wrap = wrap
        self._originals: dict[int, tuple[Any, Write]] = {}

    def original(self, stream: Any) -> Write:
        write: Write = self._originals.get(id(stream), (stream, stream.write))[1]
        return write

    def apply_to(self, streams: list[Any]) -> None:
        """Wrap these streams, and put all others back."""
        for key in self._originals.keys() - set(map(id, streams)):
            stream, write = self._originals.pop(key)
            getattr(stream, "__dict__", {}).pop("write", None)
            if stream.write != write:
                stream.write = write
        for stream in streams:
            if id(stream) not in self._originals:
                with suppress(AttributeError):
                    stream.write = self._wrap(stream, write := stream.write)
                    self._originals[id(stream)] = (stream, write)
