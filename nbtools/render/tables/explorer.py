"""One table as a user explores it: the commands from the page, and the rows that they leave."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import pandas as pd
from markupsafe import Markup

from ...tables.query import Query
from .cells import MAX_COLUMNS, ShownColumn
from .commands import TableState, after
from .origin import Origin
from .thumbnails import Thumbnails
from .window import TableWindow

Rows = TypeVar("Rows")


@dataclass(frozen=True)
class Page:
    """All that is drawn of a table."""

    shown: list[ShownColumn]
    #: The table's size. A lazy source's length is None until it has been counted.
    length: int | None
    width: int
    #: By the column's position.
    summaries: dict[int | None, Markup]
    notes: list[str] = field(default_factory=list)
    #: Whether the summaries are up to date.
    is_current: bool = True
    # The rest is for a live table.
    query: Query = field(default_factory=Query)
    #: How many rows the query gives, the place of the first on screen, and the keys of those on screen.
    count: int | None = None
    top: int = 0
    rows: list[int] = field(default_factory=list)
    can_sort: bool = True
    #: What a lazy table is doing, and whether the rows are still those from before the last click.
    activity: str = ""
    is_stale: bool = False
    #: The value or the name that is shown in full, in a list of one.
    opened: list[Any] = field(default_factory=list)


class Explorer(ABC, Generic[Rows]):
    """It outlives a table that a newer frame replaces, and so is handed the table. Any thread may use it."""

    def __init__(self) -> None:
        #: The window as the page has it, and as Python sees it.
        self.window = self.committed = TableWindow()
        self.thumbnails = Thumbnails()
        self.lock = threading.RLock()

    def commit(self) -> bool:
        """Let Python see the window as it is now. Returns whether it chooses other rows than before."""
        before, self.committed = self.committed, self.window
        return before.choice != self.committed.choice

    def command(self, table: Rows, command: str, text: str = "", *, growing: bool = False) -> None:
        with self.lock, self._table_state(table, growing=growing) as now:
            self.window = after(self.window, command, text, now)

    def offer_code(self, table: Rows, origin: Callable[[], Origin]) -> None:
        """Put the code for the filtered rows in the window, for the page to copy."""
        code = self._attempt(lambda: self.code(table, origin()))
        with self.lock:
            self.window = replace(self.window, code=(self.window.code[0] + 1, code or ""))

    def csv(self, table: Rows, *, selected: bool = False) -> list[bytes]:
        """The filtered or the selected rows as a file. If there is none, the table says why."""
        read = self.selected if selected else self._all_filtered
        return self._attempt(lambda: self._file(table, read(table))) or []

    def columns(self, width: int) -> range:
        """Those on screen."""
        first = self.window.first_column if self.window.first_column < width else 0
        return range(first, min(first + MAX_COLUMNS, width))

    @abstractmethod
    def page(self, table: Rows, *, growing: bool, budget: float) -> Page:
        """`budget` is for the summaries, in values."""

    @abstractmethod
    def saved_page(self, table: Rows, budget: float) -> Page:
        """The whole table in brief, whatever the window."""

    @abstractmethod
    def filtered(self, table: Rows, window: TableWindow | None = None) -> Any:
        """The rows that pass the filters of that window, or else of the present one."""

    @abstractmethod
    def selected(self, table: Rows, window: TableWindow | None = None) -> pd.DataFrame: ...

    @abstractmethod
    def code(self, table: Rows, origin: Origin) -> str:
        """Raises a ValueError that says why there is none."""

    @abstractmethod
    def _table_state(self, table: Rows, *, growing: bool) -> AbstractContextManager[TableState]: ...

    @abstractmethod
    def _all_filtered(self, table: Rows) -> pd.DataFrame:
        """Raises a ValueError at once if they are too many to download."""

    @abstractmethod
    def _file(self, table: Rows, rows: pd.DataFrame) -> list[bytes]: ...

    def _attempt(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except ValueError as error:
            with self.lock:
                self.window = replace(self.window, problem=str(error))
            return None
