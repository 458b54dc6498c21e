"""The values that a tool sends while it runs."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from .imported import is_instance
from .patches.threads import acting_for
from .tables.snapshots import FrameParts, check_key, copy_parts, snapshot

if TYPE_CHECKING:
    from .tables.row_store import RowStore
    from .tables.snapshots import RowBatch


class _Displayable:
    __slots__ = ()

    def _ipython_display_(self) -> None:
        """In a task, `display(update)` does what `yield update` does, for code that is no generator."""
        sink: Any = acting_for()
        sink.partial(self) if sink and sink.is_open else print(self)


@dataclass(frozen=True, slots=True)
class Progress(_Displayable):
    """Move a bar to `done` of `total`. There is one bar for each label."""

    done: float
    total: float | None = None
    label: str = ""

    def __post_init__(self) -> None:
        if type(self.done) is not int and not isinstance(self.done, Real):
            raise TypeError(f"Progress needs a number for done, not {type(self.done).__name__}.")
        if type(self.total) is not int and self.total is not None and not isinstance(self.total, Real):
            raise TypeError(f"Progress needs a number or None for total, not {type(self.total).__name__}.")


@dataclass(frozen=True, init=False, eq=False)
class Rows(_Displayable):
    """Append rows to the call's table: a pandas, Polars or Arrow frame, or a list of dicts.

    The rows are copied, so the tool may go on changing its own. With `key`, the name of a column, a row
    takes the place of the earlier row that has the same value in that column.
    """

    data: RowBatch
    key: Hashable

    def __init__(self, data: Any, *, key: Hashable = None) -> None:
        batch = copy_parts(data) if is_instance(data, "pandas", "DataFrame") else snapshot(data)
        self._batch: RowBatch | FrameParts
        vars(self).update(_batch=batch, key=key)
        if key is not None:
            check_key(batch, key)

    @property  # type: ignore[no-redef]
    def data(self) -> RowBatch:
        """The copy: a pandas frame, or a list of dicts."""
        batch = self._batch.frame() if isinstance(self._batch, FrameParts) else self._batch
        vars(self)["_batch"] = batch  # What is done to the frame is done to the rows.
        return batch

    def __len__(self) -> int:
        return len(self._batch)


def append_rows(table: RowStore, rows: Rows) -> None:
    table.append(rows._batch, rows.key)


@dataclass(frozen=True, slots=True, init=False)
class Metrics(_Displayable):
    """Add a point to one curve for each name, as in `Metrics(step=epoch, loss=loss)`.

    Args:
        values: Numbers by name, for names that are no Python identifiers.
        step: Where the points stand; by default one after the last step.
        **named: More numbers by name.
    """

    values: dict[str, float]
    step: float | None

    def __init__(
        self, values: Mapping[str, float] | None = None, /, *, step: float | None = None, **named: float
    ) -> None:
        if values is not None:
            if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
                raise TypeError('Metrics takes numbers by name: Metrics(loss=0.2) or Metrics({"loss": 0.2}).')
            named = {**values, **named}
            if "step" in named and step is not None:
                raise ValueError('Metrics was given two steps: step=, and "step" among the values.')
            step = named.pop("step", step)
        for name, value in named.items():
            if type(value) is not float:
                named[name] = _number(name, value)
        if step is not None and type(step) is not int and not math.isfinite(step := _number("step", step)):
            raise ValueError(f"Metrics needs a finite number for step, not {step}.")
        object.__setattr__(self, "values", named)
        object.__setattr__(self, "step", step)


def _number(name: str, value: Any) -> float:
    """Also from a NumPy scalar, or a tensor of one element."""
    if hasattr(type(value), "__float__") and not isinstance(value, str | bytes):
        with suppress(TypeError, ValueError, RuntimeError):
            return float(value)
    raise TypeError(f"Metrics needs one number for {name}, not {type(value).__name__}.")


@dataclass(frozen=True, slots=True)
class Part:
    """An entry for the call's log: `text`, or `data` with its `media_type`, such as a PNG image."""

    text: str | None = None
    data: bytes | None = None
    media_type: str | None = None

    def __post_init__(self) -> None:
        if (self.text is None) == (self.data is None):
            raise ValueError("A Part holds either text or data: Part(text=…) or Part(data=…, media_type=…).")
        if self.data is None:
            if not isinstance(self.text, str):
                raise TypeError(f"A Part's text is a str, not {type(self.text).__name__}.")
            return
        if not isinstance(self.data, bytes | bytearray | memoryview):
            raise TypeError(f"A Part's data is bytes, not {type(self.data).__name__}.")
        if not isinstance(self.media_type, str):
            raise ValueError("A Part with data needs a media_type, such as 'image/png'.")
        object.__setattr__(self, "data", bytes(self.data))


def as_parts(chunk: object) -> list[Part]:
    """What `send_chunk` was given, as a new list of parts."""
    parts = []
    for item in chunk if isinstance(chunk, list) else [chunk]:
        if not isinstance(item, Part | str):
            raise TypeError(
                f"send_chunk takes a Part, a str or a list of them, not {type(item).__name__}. "
                "Use send_partial for other values."
            )
        parts.append(Part(text=item) if isinstance(item, str) else item)
    return parts


def as_progress(value: Mapping[Any, Any]) -> Progress | None:
    """The bar that a dict such as `{"done": 3, "total": 10}` or `{"percent": 30}` stands for."""

    def number(key: str) -> bool:
        return isinstance(value.get(key), Real) and not isinstance(value[key], bool)

    label = str(value.get("label", ""))
    if number("total"):
        for key in ("done", "current", "progress"):
            if number(key):
                return Progress(value[key], value["total"], label)
    return Progress(value["percent"], 100, label) if number("percent") else None
