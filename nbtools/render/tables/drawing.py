"""A table as fragments, live or saved. Only the rows on screen ever leave Python."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from markupsafe import Markup

from ...tables.cell_text import first_text
from ...tables.pandas_code import pandas_code
from ...tables.query import Query
from ...tables.store import RowStore
from ..fragments import Fragment, box
from ..html.templating import macro
from .cells import MAX_COLUMNS, ShownColumn, one_line, outer_columns, share, shown_columns, size_in_words
from .explorer import Explorer
from .window import MAX_SORTED_ROWS, PAGE_SIZES, TableWindow

MAX_OPENED_LENGTH = 100_000
#: Seconds after which a table whose summaries are behind is drawn again.
CATCH_UP = 0.02
_SAVED_ROWS = 20


def draw_live(
    table: RowStore,
    explorer: Explorer,
    *,
    slot: str = "rows",
    label: str = "",
    growing: bool = False,
    budget: float = math.inf,
    source: Callable[[], str] = lambda: "df",
) -> Fragment:
    """`budget` is for the summaries, in values. `source` gives the code for the whole frame."""
    with explorer.reading(table) as query:
        window, (length, levels, width) = explorer.window, table.shape()
        top = window.top(query.count, growing=growing, frontier=table.frontier)
        rows = query.rows(table, top, min(top + window.size, query.count)).tolist()
        first = window.first_column if window.first_column < width else 0
        columns = range(first, min(first + MAX_COLUMNS, width))
        shown = shown_columns(table, levels, columns, rows)
        summarised = _summarised(shown, length)
        is_current = explorer.summaries.update(table, summarised, query.matches, budget)
        summaries = explorer.summaries.draw(summarised, length, query.matches, live=True)
        typed = {one.field.position: text for one, text in window.filters}
        direction = "descending" if window.descending else "ascending"
        headings = (
            macro("table.heading")(
                column,
                summaries.get(column.position),
                share(column.missing, length),
                controls=1 < length <= MAX_SORTED_ROWS,
                direction=direction if query.order and query.order[0] == column.position else None,
                typed=typed.get(column.position or 0, ""),
            )
            for column in shown
        )
        body = macro("table.body")(shown, rows, window, table.rows_open)
        pager = macro("table.pager")(
            window,
            range(top, top + len(rows)),
            query.count,
            columns,
            width,
            PAGE_SIZES,
            # While rows arrive, the last page is not the same as following them.
            window.at_end or (window.start is None if growing else top + len(rows) == query.count),
        )
        notes = [window.problem, "No rows match." if length and not query.count else ""]
        if length > MAX_SORTED_ROWS:
            notes.append(f"Sorting is off past {MAX_SORTED_ROWS:,} rows; every row is kept.")
        parts = [
            box("bar", "nbt-table-bar", _bar(table, window, query, label, source)),
            _grid(shown, headings, body),
            Fragment("notes", macro("table.notes")(filter(None, notes))),
            Fragment("pager", pager) if pager else None,
            _opened(table, window),
        ]
    is_calm = length <= PAGE_SIZES[0] and not (query.matches or window.selected)
    shell = Markup('<div class="nbt-table nbt-explored{}" data-slot="{}"></div>')
    refresh = math.inf if is_current else CATCH_UP
    return Fragment(slot, shell.format(" nbt-calm" * is_calm, slot), parts, refresh=refresh)


def draw_saved(
    table: RowStore, explorer: Explorer, *, slot: str = "rows", label: str = "", budget: float = math.inf
) -> Fragment:
    """The first and last rows, with no controls, and readable where styles are stripped."""
    with table.reading():
        length = table.shape()[0]
        shown, size = outer_columns(table, _SAVED_ROWS if length <= _SAVED_ROWS else 10)
        summarised = _summarised(shown, length)
        explorer.summaries.update(table, summarised, None, budget)
        summaries = explorer.summaries.draw(summarised, length, None, live=False)
        headings = (
            macro("table.heading")(column, summaries.get(column.position), share(column.missing, length))
            for column in shown
        )
        bar = box("bar", "nbt-table-bar", [Fragment("size", macro("table.size")(label, size))])
        return box(slot, "nbt-table", [bar, _grid(shown, headings, macro("table.body")(shown))])


def _summarised(shown: list[ShownColumn], length: int) -> list[int]:
    return [
        column.position for column in shown if column.position is not None and column.type_name and length > 1
    ]


def _grid(shown: list[ShownColumn], headings: Iterator[Markup], body: Markup) -> Fragment:
    # One class for each column of text is far shorter than one on each of its cells.
    values = (column for column in shown if not column.is_label)
    texts = "".join(f" t{at}" for at, column in enumerate(values, 1) if not column.numeric)
    shell = Markup('<div class="nbt-grid{}" tabindex="0" role="group" aria-label="Table"></div>')
    cells = [Fragment(str(at), html) for at, html in enumerate(headings)]
    names = Fragment("names", Markup("<tr></tr>"), cells)
    parts = [Fragment("head", Markup("<thead></thead>"), [names]), Fragment("body", body)]
    return Fragment("grid", shell.format(texts), [Fragment("table", Markup("<table></table>"), parts)])


def _bar(
    table: RowStore, window: TableWindow, query: Query, label: str, source: Callable[[], str]
) -> Iterator[Fragment]:
    length, _, width = table.shape()
    matching = f"{query.count:,} of " if query.matches else ""
    yield Fragment("size", macro("table.size")(label, matching + size_in_words(length, width)))
    # A filter whose column has gone is still named, so that it can be cleared.
    applied = {one.field.name for one in query.matches.filters} if query.matches else set()
    chips = [
        (one.words() + ("" if one.field.name in applied else " (off)"), f"clear:{at}")
        for at, (one, _) in enumerate(window.filters)
    ]
    if window.search:
        chips.append((f"any column has “{window.search}”", "search"))
    if chips:
        named = [(one_line(words, 120), command) for words, command in chips]
        yield Fragment("chips", macro("table.chips")(named))
    code = pandas_code(table, query, source()) if query.matches or query.order else ""
    yield Fragment("tools", macro("table.tools")(window.search, code))


def _opened(table: RowStore, window: TableWindow) -> Fragment | None:
    length, levels, width = table.shape()
    if not window.opened or window.opened[0] >= length or window.opened[1] >= levels + width:
        return None
    row, position = window.opened
    text = first_text(table.excerpts([position], [row])[0].cells[0], MAX_OPENED_LENGTH)
    html = macro("table.opened")(text[:MAX_OPENED_LENGTH], len(text) > MAX_OPENED_LENGTH)
    return Fragment(f"opened {row} {position}", html)
