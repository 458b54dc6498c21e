"""`Table`: a table to explore, with or without an agent."""

from __future__ import annotations

import weakref
from functools import partial
from os import PathLike
from typing import Any

from ..host import current_host
from ..imported import imported, is_instance, running_shell
from ..patches.marimo_runtime import marimo_session
from ..render.tables.exploration import LoneTable, exploration_of, tables_in
from ..render.tables.table import as_table
from ..render.view_kinds import TABLE
from ..tables.conversion_hints import frame_code
from ..tables.lazy.connections import CONNECTIONS
from ..tables.lazy.opening import open_source
from ..tables.lazy.sources import is_lazy_table
from ..tables.snapshots import is_table
from ..transcript.call import Call
from .live import LiveView
from .pages import PAGES
from .table_rows import RowsWidget

#: Seconds that a cell waits for a lazy source's first rows, so that they are in its first picture.
FIRST_ROWS_TIME = 0.5


class Table(RowsWidget):
    """An ipywidget that summarises, searches, filters, sorts and selects rows, which stay in the kernel.

    `data` is a pandas, Polars or Arrow frame, or a `Task`, whose rows are shown as they arrive.
    `filtered` and `selected` are DataFrames with the data's own index, and can be observed.

    It may also be lazy: the path of a Parquet file, folder or glob, a DuckDB relation, a Polars `LazyFrame`
    or an Arrow dataset. `filtered` is then a `LazyFrame` for one, and otherwise a DuckDB relation.

    In a prompt, `@name` attaches the selected rows, or else the filtered ones.
    """

    def __init__(self, data: Any) -> None:
        self._record: LoneTable | None = None
        self._record = record = LoneTable(_source(data), data)
        if hasattr(running_shell(), "kernel"):
            current_host()  # It draws what is pending at the end of each cell.
        if isinstance(record.source, Call):
            record.source.watch(record.touch)
        elif is_instance(record.source, "nbtools.tables.lazy.table", "LazyTable"):
            _begin(record, record.source)
        LiveView(record, TABLE, own_layout=True, make_widget=partial(self._open, record))

    def __repr__(self) -> str:
        return "<nbtools Table>"

    def close(self) -> None:
        """Remove it from the page, and let go of the data."""
        record, self._record = self._record, None
        if record and isinstance(record.source, Call):
            record.source.unwatch(record.touch)
        elif record and hasattr(record.source, "stop"):
            record.source.stop()
        super().close()

    def _open(self, *args: Any, **traits: Any) -> Table:
        super().__init__(*args, **traits)
        return self


def _begin(record: LoneTable, table: Any) -> None:
    """Start a lazy table's queries, which end when nothing holds the record."""
    touch = weakref.WeakMethod(record.touch)
    table.on_change = lambda: (method := touch()) and method()
    weakref.finalize(record, table.stop)
    (shown,) = tables_in(record)
    exploration_of(record).explorer(shown).ask(table)  # type: ignore[attr-defined]
    can_run_later = CONNECTIONS.knows_cells or (marimo_session() and table.source.shared_connection is None)
    if PAGES.has_user and can_run_later:
        table.wait(FIRST_ROWS_TIME, only_rows=True)
    else:  # Nothing would draw later answers, or say when the user's connection is free.
        table.wait()


def _source(data: Any) -> Any:
    if is_instance(data, "nbtools.tasks.task", "Task"):
        return imported("nbtools.tasks.task", "run_of")(data).call
    if isinstance(data, str | PathLike) or is_lazy_table(data):
        from ..tables.lazy.table import LazyTable

        return LazyTable(open_source(data))
    if not is_table(data):
        code = frame_code(data)
        raise TypeError(
            "Table takes a pandas, Polars or Arrow frame, a Task, the path of Parquet files, "
            f"a DuckDB relation, a LazyFrame or an Arrow dataset, not a {type(data).__name__}."
            + f" Write Table({code})."
            * bool(code)
        )
    from ..tables.dtypes import COPY_ON_WRITE

    is_pandas = is_instance(data, "pandas", "DataFrame") or is_instance(data, "pandas", "Series")
    # Without copy-on-write, a later change to the user's frame would reach the table behind its back.
    return as_table(data.copy() if is_pandas and not COPY_ON_WRITE else data, whole=True)
