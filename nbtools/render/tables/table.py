"""Tables as HTML and as plain text. Only the rows on screen ever leave Python."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from markupsafe import Markup

from ...imported import is_instance
from ...tables.batches import is_frame, snapshot
from ...tables.cell_text import full_text
from ..html.registry import renderer_for
from ..html.templating import macro
from .cells import MAX_COLUMNS, outer_columns, preview, shown_columns, size_in_words
from .window import MAX_SORTED_ROWS, PAGE_SIZES, TableWindow

if TYPE_CHECKING:
    from ...tables.store import RowStore
    from ...transcript.call import Call

MAX_OPENED_LENGTH = 100_000
_SAVED_ROWS = 20

#: For each call, the table of its result (True) and of its partial (False), with the partial's number.
_from_frames: WeakKeyDictionary[Call, dict[bool, tuple[int, RowStore]]] = WeakKeyDictionary()


def table_of(call: Call) -> RowStore | None:
    """The rows that the call sent; failing that, its result or newest partial, if that is a frame."""
    return call.table if call.table is not None else _frame_table(call, result=is_tabular(call.value))


def table_beside_rows(call: Call, *, result: bool) -> RowStore | None:
    """The result or the newest partial, if it is a frame that does not just repeat the call's `Rows`."""
    rows = call.table
    if rows is None or (result and call.value_is_rows):
        return None
    table = _frame_table(call, result=result)
    # Only a frame's ends are drawn, so only they are compared: all of it could take seconds.
    return None if table is None or render_saved_table(table) == render_saved_table(rows) else table


def tables_of(call: Call) -> list[RowStore]:
    """Every table of a call: `table_of`, and then a frame that came beside its `Rows`."""
    beside = table_beside_rows(call, result=True)
    if beside is None:
        beside = table_beside_rows(call, result=False)
    return [table for table in (table_of(call), beside) if table is not None]


def _frame_table(call: Call, *, result: bool) -> RowStore | None:
    number, value = (0, call.value) if result else (call.partial_count, call.partial)
    if not is_tabular(value):
        return None
    tables = _from_frames.setdefault(call, {})
    known, table = tables.get(result, (None, None))
    if known != number:
        try:
            table = _as_table(value, whole=result)
        except Exception:  # The tool was changing the frame; it is read again at the next update.
            return table
        if result:
            tables.pop(False, None)
        tables[result] = (number, table)
    return table


def is_tabular(value: object) -> bool:
    is_series = is_instance(value, "pandas", "Series")
    return (is_series or is_frame(value)) and renderer_for(value) is None


def render_table(table: RowStore, window: TableWindow) -> Markup:
    length, levels, width = table.shape()
    top = window.top(table, length)
    stop = min(top + window.size, length)
    sortable = length <= MAX_SORTED_ROWS
    sort = window.sort if sortable and window.sort is not None and window.sort < levels + width else None
    rows = range(top, stop) if sort is None else table.ranked(sort, top, stop, descending=window.descending)
    first = window.first_column if window.first_column < width else 0
    columns = range(first, min(first + MAX_COLUMNS, width))
    opened = None
    if window.opened and window.opened[0] < length and window.opened[1] < levels + width:
        text = full_text(table.excerpts([window.opened[1]], [window.opened[0]])[0].cells[0])
        opened = (text[:MAX_OPENED_LENGTH].encode(errors="replace").decode(), len(text) - MAX_OPENED_LENGTH)
    return macro("table.live")(
        shown_columns(table, levels, columns, rows),
        rows,
        window=window,
        sort=sort,
        sort_limit=None if sortable else MAX_SORTED_ROWS,
        top=top,
        length=length,
        columns=columns,
        width=width,
        summary=size_in_words(length, width),
        following=window.start is None and not table.whole,
        sizes=PAGE_SIZES,
        opened=opened,
    )


def render_saved_table(table: RowStore) -> Markup:
    """The first and last rows, with no controls, and readable where styles are stripped."""
    return macro("table.saved")(*outer_columns(table, _SAVED_ROWS if len(table) <= _SAVED_ROWS else 10))


def table_text(table: RowStore) -> str:
    from rich.cells import cell_len

    grid = preview(table)
    rows = [grid.names, grid.types, *grid.rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, width: int, numeric: bool) -> str:
        room = " " * (width - cell_len(text))
        return room + text if numeric else text + room

    lines = ("  ".join(map(padded, row, widths, grid.numeric)).rstrip() for row in rows)
    return "\n".join([*lines, grid.summary])


def _as_table(value: Any, *, whole: bool) -> RowStore:
    import pandas as pd

    from ...tables.store import RowStore

    frame = value.to_frame() if isinstance(value, pd.Series) else value
    table = RowStore()
    table.whole = whole
    # Nobody is still writing a result, so it needs no second copy.
    table.append(frame.copy(deep=False) if whole and type(frame) is pd.DataFrame else snapshot(frame))
    return table
