"""Which tables a call has, and each as plain text."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast
from weakref import WeakKeyDictionary

from ...tables.snapshots import is_table, snapshot
from ..custom_renderers import renderer_for
from .cells import preview

if TYPE_CHECKING:
    from ...tables.lazy.table import LazyTable
    from ...tables.row_store import RowStore
    from ...transcript.call import Call


class CallTable(NamedTuple):
    #: "rows" for what came as `Rows`; "frame" for a result or a partial.
    slot: Literal["rows", "frame"]
    #: Tells it from the call's other table; empty if there is none.
    label: str
    table: RowStore | LazyTable


@dataclass
class _Frame:
    number: int
    table: RowStore
    #: The version of the call's rows that it was last compared with, and whether they were the same.
    compared: tuple[int, bool] = (-1, False)

    def repeats(self, rows: RowStore) -> bool:
        from ...tables.comparison import same_rows

        if self.compared[0] != (version := rows.version):
            self.compared = (version, same_rows(rows, self.table))
        return self.compared[1]


#: For each call, its result (True) and its newest partial (False), if they are frames.
_frames: WeakKeyDictionary[Call, dict[bool, _Frame]] = WeakKeyDictionary()


def call_tables(call: Call) -> list[CallTable]:
    """The rows that a call sent, and its result or else its newest partial, if that is some other frame."""
    rows = call.table
    for label, is_result in (("Result", True), ("Latest output", False)):
        frame = None if is_result and call.value_is_rows else _frame_of(call, result=is_result)
        if frame and rows is None:
            return [CallTable("frame", "", frame.table)]
        if frame and rows is not None and not frame.repeats(rows):
            return [CallTable("rows", "Rows sent", rows), CallTable("frame", label, frame.table)]
    return [] if rows is None or (call.items and not len(rows)) else [CallTable("rows", "", rows)]


def table_of(call: Call) -> RowStore | None:
    """The rows that the call sent; failing that, its result or newest partial, if that is a frame."""
    return call.table if call.table is not None else next(iter(tables_of(call)), None)


def tables_of(call: Call) -> list[RowStore]:
    return [cast("RowStore", shown.table) for shown in call_tables(call)]


def is_tabular(value: object) -> bool:
    return is_table(value) and renderer_for(value) is None


def as_table(value: Any, *, whole: bool) -> RowStore:
    """A store of a frame or a Series. `whole` says that nobody is still writing it."""
    import pandas as pd

    from ...tables.row_store import RowStore

    frame = value.to_frame() if isinstance(value, pd.Series) else value
    table = RowStore()
    table.whole = whole
    table.append(frame.copy(deep=False) if whole and type(frame) is pd.DataFrame else snapshot(frame))
    return table


def table_text(table: RowStore | LazyTable) -> str:
    from rich.cells import cell_len

    grid = preview(table)
    rows = [grid.names, grid.types, *grid.rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, width: int, numeric: bool) -> str:
        room = " " * (width - cell_len(text))
        return room + text if numeric else text + room

    lines = ("  ".join(map(padded, row, widths, grid.numeric)).rstrip() for row in rows)
    return "\n".join([*lines, grid.summary])


def _frame_of(call: Call, *, result: bool) -> _Frame | None:
    number, value = (0, call.value) if result else (call.partial_count, call.partial)
    if not is_tabular(value):
        return None
    frames = _frames.setdefault(call, {})
    if result not in frames or frames[result].number != number:
        with suppress(Exception):  # The tool was changing the frame; it is read again at the next update.
            frames[result] = _Frame(number, as_table(value, whole=result))
        if result:
            frames.pop(False, None)
    return frames.get(result)
