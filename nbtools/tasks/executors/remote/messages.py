"""What a worker tells the task that it works for.

Users' objects travel as bytes inside a message, so one that cannot be rebuilt never breaks the stream.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterator
from dataclasses import dataclass

from ....context import Displayed, Printed
from ....updates import Metrics, Part, Progress


@dataclass(frozen=True)
class Began:
    """The function is loaded, and is about to be called."""


@dataclass(frozen=True)
class Restarted:
    """The function has failed, and is about to be called again."""


@dataclass(frozen=True)
class PickledRows:
    """Pickled `Rows`."""

    data: bytes


@dataclass(frozen=True)
class Partial:
    """Any other pickled partial. A `sampled` one is of a kind that may be skipped: a bar or a figure."""

    data: bytes
    type_name: str
    sampled: bool = False


@dataclass(frozen=True)
class Chunk:
    parts: list[Part]


@dataclass(frozen=True)
class Notified:
    text: str


@dataclass(frozen=True)
class Sampled:
    """For listeners alone: where a loop's bar stands."""

    progress: Progress


@dataclass(frozen=True)
class BarState:
    """The state of a loop's bar. `serial` tells it from earlier bars with the same key."""

    serial: int
    key: tuple[str, int]
    depth: int
    label: str
    done: float
    total: float | None
    ended: bool
    initial: float
    #: Seconds from `initial` to `done`.
    seconds: float


@dataclass(frozen=True)
class Returned:
    data: bytes


@dataclass(frozen=True)
class Raised:
    """`data` is the pickled exception, or empty if it has no pickle."""

    data: bytes
    description: str
    traceback: str


Ending = Returned | Raised
Update = (
    Began
    | Restarted
    | PickledRows
    | Partial
    | Progress
    | Metrics
    | Chunk
    | Notified
    | Sampled
    | BarState
    | Printed
    | Displayed
)
Message = Update | Ending


def encode(message: Message) -> bytes:
    return pickle.dumps(message, protocol=5)


def decode(joined: bytes) -> Iterator[Message]:
    stream = io.BytesIO(joined)
    while stream.tell() < len(joined):
        yield pickle.load(stream)
