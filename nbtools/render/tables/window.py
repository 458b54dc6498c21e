"""Which part of a table is on screen, and how the user's clicks move it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from .cells import MAX_COLUMNS

if TYPE_CHECKING:
    from ...tables.store import RowStore

PAGE_SIZES = (10, 50)
#: Sorting happens between two frames, and a larger table would hold up every view for seconds.
MAX_SORTED_ROWS = 5_000_000

_COMMAND = re.compile(r"([a-z]+)(?::([0-9]{1,18}))?(?::([0-9]{1,18}))?")


@dataclass(frozen=True)
class TableWindow:
    #: None follows the newest rows.
    start: int | None = None
    #: Counts the index levels first, then the columns.
    sort: int | None = None
    descending: bool = False
    first_column: int = 0
    size: int = PAGE_SIZES[0]
    #: The row and column of the long cell that is shown in full.
    opened: tuple[int, int] | None = None

    def top(self, table: RowStore, length: int) -> int:
        """The place of the first row on screen."""
        if self.start is None:
            return 0 if table.whole else max(length - self.size, 0)
        return self.start if self.start < length else max(length - self.size, 0)

    def after(self, command: str, table: RowStore) -> TableWindow:
        """The window after a command from the page; this one if the command makes no sense."""
        parsed = _COMMAND.fullmatch(command) if isinstance(command, str) else None
        if parsed is None:
            return self
        length, levels, width = table.shape()
        top, last = self.top(table, length), max(length - self.size, 0)
        moved = replace(self, opened=None)
        match [parsed[1], *(int(number) for number in parsed.groups()[1:] if number)]:
            case ["first"]:
                return replace(moved, start=0)
            case ["previous"]:
                return replace(moved, start=max(top - self.size, 0))
            case ["next"]:
                return replace(moved, start=top + self.size if top < last else top)
            case ["last"]:
                return replace(moved, start=None if self.sort is None and not table.whole else last)
            case ["row", int(row)]:
                return replace(moved, start=min(row, last))
            case ["size"]:
                return replace(moved, size=PAGE_SIZES[self.size == PAGE_SIZES[0]])
            case ["left"]:
                return replace(moved, first_column=max(self.first_column - MAX_COLUMNS, 0))
            case ["right"] if self.first_column + MAX_COLUMNS < width:
                return replace(moved, first_column=self.first_column + MAX_COLUMNS)
            case ["sort", int(position)] if position < levels + width:
                if position == self.sort and self.descending:
                    return replace(moved, start=0, sort=None, descending=False)
                return replace(moved, start=0, sort=position, descending=position == self.sort)
            case ["open", int(row), int(position)] if row < length and position < levels + width:
                return (
                    moved
                    if self.opened == (row, position)
                    else replace(self, start=top, opened=(row, position))
                )
        return self
