"""Exploring a lazy source. Nothing here waits for a query, but for a download."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from markupsafe import Markup

from ...tables.csv_file import check_size, csv_chunks
from ...tables.lazy.connections import CONNECTIONS
from ...tables.lazy.sources import reading
from ...tables.lazy.summaries import SAMPLE_SIZE
from ...tables.lazy.table import MAX_SETTLED_ROWS, LazyTable, Row, WantedPage, frame_of
from ...tables.query import Query, narrowing
from .cells import MAX_COLUMNS, lazy_columns
from .commands import TableState
from .explorer import Explorer, Page
from .origin import Origin
from .summaries import draw_summary, values_called
from .window import TableWindow

_ACTIVITIES = {
    "rows": "Running the query…",
    "count": "Counting…",
    "summaries": "Summarising…",
    "request": "Reading the rows…",
    "waiting": "Waiting until your code leaves the DuckDB connection free…",
}
_SAMPLED = (
    f"Summaries of more than {SAMPLE_SIZE:,} rows are from a random sample of that many. "
    "The least, the greatest and the share that is null are exact."
)
_TIES = (
    f"Past {MAX_SETTLED_ROWS:,} rows, pages may repeat or skip rows that tie in the query's own order. "
    "Click a column's name to sort here instead."
)
_MOST_MEASURED = 200


class LazyExplorer(Explorer[LazyTable]):
    def __init__(self) -> None:
        super().__init__()
        #: The last page that was read, which stays on screen until the next one is.
        self._top = 0
        self._rows: list[Row] = []
        #: Each row that has been ticked, as it was shown then.
        self._ticked: dict[int, Row] = {}

    def ask(self, table: LazyTable) -> Query:
        """Start reading what the window shows."""
        with self.lock:
            window, query = self.window, _query(table, self.window)
            start, columns = (
                None if window.at_end else window.start or 0,
                self.columns(len(table.source.fields)),
            )
            table.want(WantedPage(query, start, window.size, tuple(columns)))
            return query

    def command(self, table: LazyTable, command: str, text: str = "", *, growing: bool = False) -> None:
        super().command(table, command, text)
        table.try_again()
        self.ask(table)
        if table.source.shared_connection is not None and not CONNECTIONS.knows_cells:
            table.wait()  # With no kernel to say when cells run, this is the only safe moment.

    def page(self, table: LazyTable, *, growing: bool, budget: float) -> Page:
        with self.lock, table.lock:
            query, width = self.ask(table), len(table.source.fields)
            if found := table.page():
                self._top, self._rows = found
            columns, opened = self.columns(width), []
            if self.window.opened:
                key, position = self.window.opened
                opened = [row.block.cell(row.at, position) for row in self._rows if row.key == key]
                opened = [table.source.fields[position].title] if key is None else opened
            return Page(
                lazy_columns(table, columns, self._rows),
                table.counts.get(Query()),
                width,
                _summaries(table, query.unsorted, columns, live=True),
                [*_notes(table, columns), _TIES * table.may_repeat_ties],
                query=query,
                count=table.counts.get(query.unsorted),
                top=self._top,
                rows=[row.key for row in self._rows],
                activity=_ACTIVITIES.get(table.status, ""),
                is_stale=found is None,
                opened=opened,
            )

    def saved_page(self, table: LazyTable, budget: float) -> Page:
        with table.lock:
            width = len(table.source.fields)
            columns = range(min(width, MAX_COLUMNS))
            shown, summaries = (
                lazy_columns(table, columns, table.head),
                _summaries(table, Query(), columns, live=False),
            )
            notes = _notes(table, columns) if table.head or table.problem else []
            return Page(shown, table.counts.get(Query()), width, summaries, notes)

    def filtered(self, table: LazyTable, window: TableWindow | None = None) -> Any:
        with CONNECTIONS.users_code(), reading(table.source.name):
            return table.source.narrowed(_query(table, window or self.window))

    def selected(self, table: LazyTable, window: TableWindow | None = None) -> pd.DataFrame:
        with self.lock:
            return frame_of([self._ticked[key] for key in (window or self.window).selected], table.source)

    def code(self, table: LazyTable, origin: Origin) -> str:
        if not self._rows and table.page() is None:  # Finding the source's order would take a query.
            raise ValueError("There is no code until the first rows have been read.")
        with reading(table.source.name):
            return table.source.code(_query(table, self.window), origin.code)

    @contextmanager
    def _table_state(self, table: LazyTable, *, growing: bool) -> Iterator[TableState]:
        query, window = self.ask(table), self.window
        # A click may be on the page before, and several may come before a page does.
        top, rows = table.page() or (self._top if window.at_end else window.start or 0, [])
        seen = {row.key: row for row in (*self._rows, *rows)}

        def between(anchor: int, key: int) -> list[int]:
            places = table.places_of([anchor, key])
            if len(places) < 2:
                return [key]
            if (inside := table.known(range(min(places), max(places) + 1))) is None:
                raise ValueError(
                    "Shift selects only across pages that have been shown. Page through, or filter."
                )
            seen.update((row.key, row) for row in inside)
            return [row.key for row in inside]

        def called(position: int, token: object) -> list[Any]:
            contents = [found.get(position) for found in list(table.summaries.values())]
            return values_called(contents, token)

        fields, count = table.source.fields, table.counts.get(query.unsorted)
        yield TableState(0, len(fields), top, count, fields.__getitem__, seen.__contains__, between, called)
        self._ticked |= {key: seen[key] for key in self.window.selected - window.selected}

    def _file(self, table: LazyTable, rows: pd.DataFrame) -> list[bytes]:
        return csv_chunks(rows, index=False, writer=table.source.csv_writer)

    def _all_filtered(self, table: LazyTable) -> pd.DataFrame:
        source, query = table.source, _query(table, self.window)
        count = table.answer(partial(source.count, query))
        first = table.answer(partial(source.rows, query.unsorted, 0, _MOST_MEASURED))
        check_size(first.frame, count, index=False, writer=source.csv_writer)
        return table.answer(partial(source.rows, query, 0, count)).frame


def _query(table: LazyTable, window: TableWindow) -> Query:
    fields = table.source.fields
    query = narrowing(fields, (one for one, _ in window.filters), window.search)
    return (
        query
        if window.sort is None
        else replace(query, sort=fields[window.sort], descending=window.descending)
    )


def _summaries(
    table: LazyTable, query: Query, columns: Sequence[int], *, live: bool
) -> dict[int | None, Markup]:
    whole = table.summaries.get((Query(), tuple(columns)), {})
    part = table.summaries.get((query, tuple(columns)), {}) if query.narrows else {}
    length, count = table.counts.get(Query(), 0), table.counts.get(query, 0)
    return {
        at: draw_summary(
            at,
            (whole.get(at), length),
            (part.get(at), count),
            query.filters,
            live=live,
            most_exact=SAMPLE_SIZE,
        )
        for at in columns
    }


def _notes(table: LazyTable, columns: Sequence[int]) -> list[str]:
    is_sampled = table.counts.get(Query(), 0) > SAMPLE_SIZE and table.summaries.get((Query(), tuple(columns)))
    return [table.problem, _SAMPLED if is_sampled else ""]
