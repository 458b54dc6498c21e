"""A call's status and results: one record for live calls, a batch's items, sessions and checkpoints."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from ..events import Usage
from .watched import ENDED, Status

if TYPE_CHECKING:
    from ..tables.row_store import RowStore
    from .metrics import MetricLog

T = TypeVar("T")


class Unavailable(ValueError):
    """A stored value cannot be had back here."""


class PartSource(Protocol):
    """Has the parts of a record that an earlier process stored. Any thread may use it."""

    def read(self, name: str) -> Any:
        """The part, which it also sets on the record. One that cannot be read is empty, for now."""

    def refresh(self) -> None:
        """Try again what has been read only in part."""


class LazyPart(Generic[T]):
    """An attribute that may be large. Until it is set, it comes from the record's `source`, or is empty."""

    def __init__(self, empty: Callable[[], T] | None = None) -> None:
        self.empty = empty

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, record: Any, owner: type | None = None) -> T:
        part: Any = self
        if record is not None and record.source is not None:
            part = record.source.read(self._name)
        elif record is not None:
            part = self.empty and vars(record).setdefault(self._name, self.empty())
        return part  # type: ignore[no-any-return]


class Outcome:
    """All that is kept of a batch's item; a `Call` adds what only a card needs. Unset fields take no room."""

    status: Status = "queued"
    #: By `time.monotonic`.
    started: float | None = None
    ended: float | None = None
    #: What its own code has spent on models.
    usage: Usage = Usage()
    #: What the replies that it took from a checkpoint cost when they were made.
    reused_usage: Usage = Usage()
    #: One line that says why it failed or was cancelled, and the traceback from the user's frame down.
    error: str = ""
    traceback: str = ""
    exception: BaseException | None = None
    #: For an item that may be reused: the digests of all that made its result.
    made_by: str = ""
    #: For each part that could not be stored or read, why.
    unavailable: Mapping[str, str] = MappingProxyType({})
    #: Whether the value is only the rows of `table`, joined.
    value_is_rows: bool = False
    value: LazyPart[object] = LazyPart()
    table: LazyPart[RowStore | None] = LazyPart()
    metrics: LazyPart[MetricLog | None] = LazyPart()
    source: PartSource | None = None

    def __init__(self, status: Status = "queued", error: str = "", exception: BaseException | None = None):
        self.status, self.error, self.exception = status, error, exception

    @property
    def settled(self) -> bool:
        return self.status in ENDED

    @property
    def is_kept(self) -> bool:
        """Whether a checkpoint stores it, and a retry leaves it alone."""
        return self.status in ("done", "pruned")

    @property
    def elapsed(self) -> float:
        return 0.0 if self.started is None else (self.ended or time.monotonic()) - self.started

    def copy_to(self, other: Outcome) -> Outcome:
        """Give another record the fields above."""
        own = vars(self)
        for name in _FIELDS:
            if name in own:
                setattr(other, name, own[name])
        return other

    def whole(self, name: str) -> Any:
        """That part, or else an error that says why it cannot be had, so that nobody takes it for empty."""
        if self.source:
            self.source.refresh()
        part = getattr(self, name)
        if why := self.unavailable.get(name):
            raise Unavailable(why)
        return part


_FIELDS = [name for name in Outcome.__annotations__ if name != "source"]
QUEUED = Outcome()
NOT_RUN = Outcome("cancelled", "It had not ended when the batch did.")
