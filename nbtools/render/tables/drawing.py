"""A table as fragments, live or saved. Only the rows on screen ever leave Python."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from ...secrets import mask_cut
from ...tables.cell_text import first_text
from ...tables.images import image_in
from ...tables.typed_filters import cannot_compare
from ..fragments import Fragment, box
from ..templating import macro
from .cells import ShownColumn, one_line, share, size_in_words
from .explorer import Explorer, Page
from .thumbnails import OPENED, THUMBNAIL, Thumbnails
from .window import PAGE_SIZES, TableWindow

MAX_OPENED_LENGTH = 100_000
#: Seconds after which a table whose summaries or thumbnails are behind is drawn again.
CATCH_UP = 0.02
#: Seconds of one frame in which thumbnails are begun.
_THUMBNAIL_TIME = 0.05


def draw_live(
    table: Any,
    explorer: Explorer[Any],
    *,
    slot: str = "rows",
    label: str = "",
    growing: bool = False,
    budget: float = math.inf,
) -> Fragment:
    """`budget` is for the summaries, in values. With one, thumbnails too may wait for a later frame."""
    with explorer.lock:
        page = explorer.page(table, growing=growing, budget=budget)
        window, columns = explorer.window, explorer.columns(page.width)
    typed = {one.field.position: text for one, text in window.filters}
    direction, sort = "descending" if window.descending else "ascending", page.query.sort
    headings = (
        macro("table.heading")(
            column,
            page.summaries.get(column.position),
            share(column.missing, page.length or 0),
            controls=page.can_sort,
            direction=direction if sort and sort.position == column.position else None,
            typed=typed.get(column.position or 0, ""),
            pin=at,
        )
        for at, column in enumerate(page.shown)
    )
    pictures = _pictures(page.shown, explorer.thumbnails, budget)
    body = macro("table.body")(page.shown, pictures, page, window, table.rows_open, growing)
    places = range(page.top, page.top + len(page.rows))
    # While rows arrive, the last page is not the same as following them.
    at_end = window.at_end or (window.start is None if growing else places.stop == page.count)
    pager = macro("table.pager")(window, places, page.count, columns, page.width, PAGE_SIZES, at_end)
    notes = [window.problem, *page.notes]
    if page.count == 0 and page.length != 0 and page.query.narrows:
        notes.insert(1, " ".join(filter(None, map(cannot_compare, page.query.filters))) or "No rows match.")
    parts = [
        box("bar", "nbt-table-bar", _bar(page, window, label)),
        # With a key of their own, other columns begin at the left edge.
        _grid(f"grid {columns.start}", page, headings, body),
        Fragment("notes", macro("table.notes")(filter(None, notes))),
        Fragment("pager", pager) if pager else None,
        _opened(page, window, explorer.thumbnails),
    ]
    is_calm = (
        page.length is not None
        and page.length <= PAGE_SIZES[0]
        and not (page.query.narrows or window.selected)
    )
    shell = Markup('<div class="nbt-table nbt-explored{}" data-slot="{}"></div>')
    refresh = math.inf if page.is_current and None not in pictures.values() else CATCH_UP
    return Fragment(slot, shell.format(" nbt-calm" * is_calm, slot), parts, refresh=refresh)


def draw_saved(
    table: Any, explorer: Explorer[Any], *, slot: str = "rows", label: str = "", budget: float = math.inf
) -> Fragment:
    """A few rows with no controls, and readable where styles are stripped."""
    page = explorer.saved_page(table, budget)
    headings = (
        macro("table.heading")(
            column, page.summaries.get(column.position), share(column.missing, page.length or 0)
        )
        for column in page.shown
    )
    pictures = _pictures(page.shown, explorer.thumbnails, budget)
    size = Fragment("size", macro("table.size")(label, size_in_words(page.length, page.width)))
    notes = Fragment("notes", macro("table.notes")(filter(None, page.notes))) if any(page.notes) else None
    grid = _grid("grid", page, headings, macro("table.body")(page.shown, pictures))
    return box(slot, "nbt-table", [box("bar", "nbt-table-bar", [size]), grid, notes])


def _pictures(shown: list[ShownColumn], thumbnails: Thumbnails, budget: float) -> dict[Any, str | None]:
    """The thumbnails, by the column's position and the row's place on screen."""
    deadline = math.inf if budget == math.inf else time.monotonic() + _THUMBNAIL_TIME
    return {
        (column.position, at): thumbnails.get(cell.image, THUMBNAIL, may_draw=time.monotonic() < deadline)
        for column in shown
        for at, cell in enumerate(column.cells)
        if cell.image is not None
    }


def _grid(key: str, page: Page, headings: Iterator[Markup], body: Markup) -> Fragment:
    # One class for each column of text is far shorter than one on each of its cells.
    values = (column for column in page.shown if not column.is_label)
    classes = "".join(f" t{at}" for at, column in enumerate(values, 1) if not column.numeric)
    shell = Markup('<div class="nbt-grid{}" tabindex="0" role="group" aria-label="Table"></div>')
    cells = [Fragment(str(at), html) for at, html in enumerate(headings)]
    names = Fragment("names", Markup("<tr></tr>"), cells)
    parts = [Fragment("head", Markup("<thead></thead>"), [names]), Fragment("body", body)]
    table = Fragment("table", Markup("<table></table>"), parts)
    return Fragment(key, shell.format(classes + " nbt-stale" * page.is_stale), [table])


def _bar(page: Page, window: TableWindow, label: str) -> Iterator[Fragment]:
    query, size = page.query, size_in_words(page.length, page.width)
    if query.narrows and page.length is not None:
        size = f"{'…' if page.count is None else format(page.count, ',')} of {size}"
    yield Fragment("size", macro("table.size")(label, size))
    # A filter whose column has gone is still named, so that it can be cleared.
    applied = {one.field.name for one in query.filters}
    chips = [
        (one.words() + ("" if one.field.name in applied else " (off)"), f"clear:{at}")
        for at, (one, _) in enumerate(window.filters)
    ]
    if window.search:
        chips.append((f"any column has “{window.search}”", "search"))
    if chips:
        named = [(one_line(words, 120), command) for words, command in chips]
        yield Fragment("chips", macro("table.chips")(named))
    if page.activity:
        yield Fragment("activity", macro("table.activity")(page.activity))
    yield Fragment("tools", macro("table.tools")(window.search, query.narrows or query.sort, *window.code))


def _opened(page: Page, window: TableWindow, thumbnails: Thumbnails) -> Fragment | None:
    if not page.opened:
        return None
    image = image_in(value := page.opened[0])
    picture = "" if image is None else thumbnails.get(image, OPENED)
    text = "" if picture else first_text(value, MAX_OPENED_LENGTH)
    cut = len(text) > MAX_OPENED_LENGTH
    html = macro("table.opened")(mask_cut(text[:MAX_OPENED_LENGTH]) if cut else text, cut, picture)
    return Fragment(f"opened {window.opened}", html)
