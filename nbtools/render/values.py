"""Arguments and results as text of a bounded length."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from itertools import islice
from typing import Any

from ..imported import is_instance

#: The most characters drawn of one argument, result, error or traceback.
MAX_CHARACTERS = 20_000
MAX_APPROVED = 1_000_000
MAX_SIGNATURE = 160


class _Repr(reprlib.Repr):
    def __init__(self, *, characters: int, items: int, levels: int) -> None:
        super().__init__()
        self.maxstring = self.maxother = self.maxlong = characters
        self.maxlist = self.maxtuple = self.maxset = self.maxfrozenset = self.maxdeque = self.maxdict = items
        self.maxlevel = levels

    def repr_DataFrame(self, frame: Any, level: int) -> str:
        rows, columns = frame.shape
        return f"<DataFrame, {rows:,} × {columns:,}>"  # noqa: RUF001

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        """In its own order, where reprlib would sort it."""
        pairs = islice(x.items(), self.maxdict if level > 0 else 0)
        items = [f"{self.repr1(key, level - 1)}: {self.repr1(value, level - 1)}" for key, value in pairs]
        return "{" + ", ".join(items + ["..."] * (len(x) > len(items))) + "}"

    def repr1(self, x: object, level: int) -> str:
        try:
            return super().repr1(x, level)
        except Exception:
            return f"<{type(x).__name__}>"


_BRIEF = _Repr(characters=60, items=4, levels=2)
_FULL = _Repr(characters=MAX_CHARACTERS, items=200, levels=6)
_APPROVED = _Repr(characters=MAX_APPROVED, items=10_000, levels=20)


def clipped(text: str, limit: int = MAX_CHARACTERS) -> str:
    """`text`, less its middle if it is too long."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters are not shown]\n{text[-half:]}"


def in_full(value: Any) -> str:
    # The repr of `Markdown("…")` and similar classes leaves out what they say.
    if any(is_instance(value, "IPython.core.display", kind) for kind in ("TextDisplayObject", "JSON")):
        value = value.data
    return clipped(value if isinstance(value, str) else _FULL.repr(value))


def for_approval(value: object) -> str:
    """An argument that the user must approve, with far higher limits than `in_full`."""
    return clipped(value if isinstance(value, str) else _APPROVED.repr(value), MAX_APPROVED)


def signature(arguments: Mapping[str, object]) -> str:
    """The arguments on one line, as in `path='flights.csv', top=5`."""
    line = ", ".join(f"{name}={_BRIEF.repr(value)}" for name, value in arguments.items())
    return line if len(line) <= MAX_SIGNATURE else f"{line[: MAX_SIGNATURE - 1]}…"
