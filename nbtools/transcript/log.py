"""The log of one tool call: its chunks, and what it printed or displayed."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any

from ..tools.updates import Part

MAX_ENTRIES = 1000


@dataclass(frozen=True, slots=True)
class Printed:
    """Text that a task wrote to "stdout" or "stderr"."""

    stream: str
    text: str


@dataclass(frozen=True, slots=True)
class Displayed:
    """What a task passed to `display`, as a MIME bundle."""

    bundle: dict[str, Any]


Entry = Part | Printed | Displayed


class Log:
    """The newest entries. Any thread may use it."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque(maxlen=MAX_ENTRIES)

    def append(self, entry: Entry) -> None:
        self._entries.append(entry)

    def entries(self) -> list[Entry]:
        return list(self._entries)
