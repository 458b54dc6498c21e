"""What each command from the page does to a table's window."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...tables.fields import Field
from ...tables.filters import Filter, Missing, OneOf
from ...tables.typed_filters import MAX_TYPED, read_filter
from .cells import MAX_COLUMNS
from .window import PAGE_SIZES, Held, TableWindow

_COMMAND = re.compile(r"([a-z]+)(?::([0-9]{1,18}))?(?::([0-9]{1,18}))?")


@dataclass(frozen=True)
class TableState:
    """What a command needs to know of the table as it is now."""

    #: The numbers of index levels and of columns.
    levels: int
    width: int
    #: The place of the first row on screen, and how many rows pass the filters, if that is known.
    top: int
    count: int | None
    field: Callable[[int], Field]
    has_row: Callable[[int], bool]
    #: The rows from one to another, in the order shown. It may raise a ValueError for the user.
    between: Callable[[int, int], list[int]]
    #: The value that a click on a column's summary stands for, or none if it has gone.
    values_called: Callable[[int, object], list[Any]]


def after(window: TableWindow, command: str, text: str, now: TableState) -> TableWindow:
    """`text` is what was typed. A command that makes no sense changes nothing."""
    if not (parsed := _COMMAND.fullmatch(command)):
        return window
    words = [parsed[1], *(int(number) for number in parsed.groups()[1:] if number)]
    clean = replace(window, problem="")
    try:
        turned = _moved(clean, words, now) or _narrowed(clean, words, text.strip(), now)
        if turned and turned is not clean:
            return replace(turned, held=None, turn=window.turn + 1)
        return turned or _held(window, words, text, now) or _marked(clean, words, now) or window
    except ValueError as error:
        return replace(window, problem=str(error))


def _moved(window: TableWindow, words: list[object], now: TableState) -> TableWindow | None:
    top, closed = now.top, replace(window, opened=None)
    last = None if now.count is None else max(now.count - window.size, 0)
    moved = replace(closed, at_end=False)
    match words:
        case ["first"]:
            return replace(moved, start=0)
        case ["previous"]:
            return replace(moved, start=max(top - window.size, 0))
        case ["next"]:
            return replace(moved, start=top + window.size if last is None or top < last else top)
        case ["last"]:
            return replace(closed, start=last, at_end=window.sort is None or last is None)
        case ["row", int(row)]:
            return replace(moved, start=row if last is None else min(row, last))
        case ["size"]:
            return replace(closed, size=PAGE_SIZES[window.size == PAGE_SIZES[0]])
        case ["left"]:
            return replace(closed, first_column=max(window.first_column - MAX_COLUMNS, 0))
        case ["right"] if window.first_column + MAX_COLUMNS < now.width:
            return replace(closed, first_column=window.first_column + MAX_COLUMNS)
        case ["sort", int(position)] if position < now.levels + now.width:
            if position == window.sort and window.descending:
                return replace(moved, start=0, sort=None, descending=False)
            return replace(moved, start=0, sort=position, descending=position == window.sort)
    return None


def _narrowed(window: TableWindow, words: list[object], text: str, now: TableState) -> TableWindow | None:
    fresh = replace(window, start=window.start and 0, at_end=False, opened=None)
    if len(text) > MAX_TYPED and words[0] != "hold":
        raise ValueError(f"Type at most {MAX_TYPED} characters.")
    match words:
        case ["search"]:
            return window if text == window.search else replace(fresh, search=text)
        case ["clear"]:
            return replace(fresh, search="", filters=())
        case ["clear", int(at)]:
            return replace(fresh, filters=window.filters[:at] + window.filters[at + 1 :])
        case [("filter" | "typing" | "value" | "null") as verb, int(position), *rest]:
            if position >= now.levels + now.width:
                return None
            field = now.field(position)
            filters = {one.field.position: (one, typed) for one, typed in window.filters}
            old, _ = filters.pop(position, (None, ""))
            new: Filter | None = None
            if verb == "value" and rest:
                values = old.values if isinstance(old, OneOf) else ()
                clicked = now.values_called(position, rest[0])
                toggled = [one for one in (*values, *clicked) if (one in values) != (one in clicked)]
                new = OneOf(field, tuple(toggled)) if toggled else None
            elif verb == "null":
                new, text = None if old == Missing(field, True) else Missing(field, True), "null"
            elif text:
                try:
                    new = read_filter(field, text)
                except ValueError:
                    if verb == "typing":  # Half of a range is no mistake until Enter is pressed.
                        return window
                    raise
            return replace(fresh, filters=(*filters.values(), *([(new, text)] if new else [])))
    return None


def _held(window: TableWindow, words: list[object], text: str, now: TableState) -> TableWindow | None:
    """The page says which rows it shows, since newer ones may be on their way to it."""
    match words:
        case ["hold", int(top), window.turn] if re.fullmatch("[0-9 ]{1,1000}", text):
            return replace(window, held=Held(top, tuple(filter(now.has_row, map(int, text.split())))))
        case ["release"] if window.held:
            return replace(window, held=None)
    return None


def _marked(window: TableWindow, words: list[object], now: TableState) -> TableWindow | None:
    # The page stays where it is, however many more rows arrive.
    stays, columns = replace(window, start=now.top, at_end=False), now.levels + now.width
    match words:
        case ["open", int(row), int(position)] if now.has_row(row) and position < columns:
            return replace(stays, opened=None if window.opened == (row, position) else (row, position))
        case ["name", int(position)] if position < columns:
            return replace(window, opened=None if window.opened == (None, position) else (None, position))
        case ["unfold", int(row)] if now.has_row(row):
            return replace(stays, opened_row=None if window.opened_row == row else row)
        case ["deselect"]:
            return replace(window, selected=frozenset(), anchor=None)
        case [("select" | "extend") as verb, int(row), int(on)] if now.has_row(row):
            rows, seen = [row], window.held.rows if window.held else ()
            if verb == "extend" and (anchor := window.anchor) is not None:
                if anchor in seen and row in seen:
                    first, last = sorted([seen.index(anchor), seen.index(row)])
                    rows = list(seen[first : last + 1])
                else:
                    rows = now.between(anchor, row)
            selected = window.selected.union(rows) if on else window.selected.difference(rows)
            return replace(stays, selected=selected, anchor=row)
    return None
