"""Exploring rows that are in memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ...tables.comparison import same_rows
from ...tables.csv_file import check_size, csv_chunks, sample_of
from ...tables.lazy.sources import SourceError, reading
from ...tables.pandas_code import pandas_code
from ...tables.queried_rows import QueriedRows
from ...tables.query import Query, narrowing
from ...tables.row_store import RowStore
from ...transcript.failures import describe
from .cells import ShownColumn, outer_columns, shown_columns
from .commands import TableState
from .explorer import Explorer, Page
from .origin import PLACEHOLDER, Origin
from .summaries import ColumnSummaries
from .table import as_table
from .window import TableWindow

#: Sorting happens between two frames, and a larger table would hold up every view for seconds.
MAX_SORTED_ROWS = 10_000_000
_SAVED_ROWS = 20


class MemoryExplorer(Explorer[RowStore]):
    def __init__(self) -> None:
        super().__init__()
        self._summaries = ColumnSummaries()
        self._found = QueriedRows()

    def page(self, table: RowStore, *, growing: bool, budget: float) -> Page:
        with self._reading(table) as found:
            window, (length, levels, width) = self.window, table.shape()
            top = window.top(found.count, growing=growing, frontier=table.frontier)
            rows = found.rows(table, top, min(top + window.size, found.count)).tolist()
            if window.held:  # A page that is not yet full takes more rows at its end.
                rows = list(dict.fromkeys([*(row for row in window.held.rows if row < length), *rows]))
                del rows[window.size :]
            shown = shown_columns(table, levels, self.columns(width), rows)
            summarised = _summarised(shown, length)
            is_current = self._summaries.update(table, summarised, found.matches, budget)
            summaries = self._summaries.draw(summarised, length, found.matches, live=True)
            opened = []
            if (
                window.opened
                and window.opened[1] < levels + width
                and (window.opened[0] or 0) < max(length, 1)
            ):
                row, position = window.opened
                (excerpt,) = table.excerpts([position], [] if row is None else [row])
                opened = excerpt.cells or [table.fields([position])[0].title]
        too_long = [f"Sorting is off past {MAX_SORTED_ROWS:,} rows; every row is kept."]
        return Page(
            shown,
            length,
            width,
            summaries,
            too_long * (length > MAX_SORTED_ROWS),
            is_current,
            found.query,
            found.count,
            top,
            rows,
            can_sort=1 < length <= MAX_SORTED_ROWS,
            opened=opened,
        )

    def saved_page(self, table: RowStore, budget: float) -> Page:
        with self._reading(table) as found:
            length, _, width = table.shape()
            most = _SAVED_ROWS if length <= _SAVED_ROWS else 10
            first = table.best_rows[:most] if length > most else ()
            note = "The best rows." if first else ""
            if sort := found.query.sort:
                every_row = replace(found.query, filters=(), search=None)
                ranked = QueriedRows().update(table, every_row) if found.query.narrows else found
                first = ranked.rows(table, 0, min(most, length)).tolist()
                note = f"Sorted by {sort.title}, {'descending' if found.query.descending else 'ascending'}."
            shown = outer_columns(table, most, first)
            summarised = _summarised(shown, length)
            self._summaries.update(table, summarised, None, budget)
            summaries = self._summaries.draw(summarised, length, None, live=False)
            return Page(shown, length, width, summaries, [note])

    def filtered(self, table: RowStore, window: TableWindow | None = None) -> pd.DataFrame:
        with self._reading(table) as found:
            if window and (query := _query(table, window)) != found.query:
                found = QueriedRows().update(table, query)
            return table.frame(None if found.query == Query() else found.rows(table, 0, found.count))

    def selected(self, table: RowStore, window: TableWindow | None = None) -> pd.DataFrame:
        with table.reading():
            rows = np.sort(np.fromiter((window or self.window).selected, np.intp))
            return table.frame(rows[rows < table.shape()[0]])

    def code(self, table: RowStore, origin: Origin) -> str:
        with self._reading(table) as found:
            source, frame = origin.code, None
            if origin.value is not None:
                # The variable's frame may have been changed in place since.
                is_same = same_rows(as_table(origin.value, whole=True), table)
                source, frame = _in_pandas(origin, table) if is_same else (PLACEHOLDER, None)
            rows = found.rows(table, 0, found.count)
            return pandas_code(table, found.query, rows, source, table.frame() if frame is None else frame)

    @contextmanager
    def _reading(self, table: RowStore) -> Iterator[QueriedRows]:
        """Lock the table and the window against changes, and bring the query up to date."""
        with self.lock, table.reading():
            window, found = self.window, self._found
            query = _query(table, window)
            try:
                found.update(table, query)
            except Exception as error:  # A value's own comparison may raise anything.
                problem = f"The filters do not fit these values, and were cleared. {describe(error)}"
                self.window = replace(window, filters=(), search="", problem=problem)
                found.update(table, query := _query(table, self.window))
            try:
                if query.sort:
                    found.rows(table, 0, min(found.count, 1))
            except Exception as error:
                problem = f"{query.sort and query.sort.title} cannot be sorted. {describe(error)}"
                self.window = replace(self.window, sort=None, descending=False, problem=problem)
                found.update(table, query.unsorted)
            yield found

    @contextmanager
    def _table_state(self, table: RowStore, *, growing: bool) -> Iterator[TableState]:
        with self._reading(table) as found:
            length, levels, width = table.shape()
            top = self.window.top(found.count, growing=growing, frontier=table.frontier)
            yield TableState(
                levels,
                width,
                top,
                found.count,
                lambda position: table.fields([position])[0],
                lambda row: row < length,
                partial(self._between, table, top + self.window.size),
                self._summaries.values_called,
            )

    def _between(self, table: RowStore, near: int, anchor: int, row: int) -> list[int]:
        for stop in (min(near, self._found.count), self._found.count):
            order = self._found.rows(table, 0, stop)
            ends = np.flatnonzero((order == row) | (order == anchor))
            if len(ends) == 2:
                return list(order[ends[0] : ends[1] + 1].tolist())
        return [row]

    def _all_filtered(self, table: RowStore) -> pd.DataFrame:
        with self._reading(table) as found:
            every = range(table.shape()[0])
            sample = np.asarray(sample_of(found.matches.keep(every) if found.matches else every), np.intp)
            check_size(table.frame(sample), found.count, index=table.shape()[1] > 0)
            return self.filtered(table)

    def _file(self, table: RowStore, rows: pd.DataFrame) -> list[bytes]:
        return csv_chunks(rows, index=table.shape()[1] > 0)


def _query(table: RowStore, window: TableWindow) -> Query:
    (length, levels, width), query = table.shape(), Query()
    if window.filters or window.search:
        query = narrowing(table.fields(), (one for one, _ in window.filters), window.search)
    if window.sort is None or window.sort >= levels + width or length > MAX_SORTED_ROWS:
        return query
    return replace(query, sort=table.fields([window.sort])[0], descending=window.descending)


def _in_pandas(origin: Origin, table: RowStore) -> tuple[str, pd.DataFrame]:
    """The user's frame as a pandas one, with the code for that."""
    code, value = origin
    if isinstance(value, pd.DataFrame | pd.Series):
        return (code, value) if isinstance(value, pd.DataFrame) else (f"{code}.to_frame()", value.to_frame())
    is_polars = hasattr(value, "to_dicts")
    with suppress(SourceError), reading(code):  # It may have a type that pandas lacks.
        if not any(str(field.dtype).startswith(("Int", "UInt")) for field in table.fields()):
            return f"{code}.to_pandas()", value.to_pandas()
        # Integers with missing values would be rounded to floats.
        if is_polars:
            return f"{code}.to_pandas(use_pyarrow_extension_array=True)", value.to_pandas(
                use_pyarrow_extension_array=True
            )
        return f"{code}.to_pandas(types_mapper=pd.ArrowDtype)", value.to_pandas(types_mapper=pd.ArrowDtype)
    method = "to_dicts" if is_polars else "to_pylist"
    with reading(code):
        return f"pd.DataFrame({code}.{method}())", pd.DataFrame(getattr(value, method)())


def _summarised(shown: list[ShownColumn], length: int) -> list[int]:
    return [
        column.position for column in shown if column.position is not None and column.type_name and length > 1
    ]
