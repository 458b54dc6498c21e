"""What the user has done with a record's tables. Every view of that record shares it."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet, ref

from ...imported import is_instance
from ...transcript.call import Call
from ...transcript.watched import Watched
from .origin import Origin, task_for, variable_for
from .table import CallTable, call_tables, table_of

if TYPE_CHECKING:
    from ...tables.lazy.table import LazyTable
    from ...tables.row_store import RowStore
    from .explorer import Explorer


class LoneTable(Watched):
    """What a `Table` shows: a frame, a lazy source, or the first table of a call. Any thread may use it."""

    def __init__(self, source: RowStore | LazyTable | Call, given: object) -> None:
        super().__init__()
        self.source = source
        #: Finds the user's own name for the data, without keeping it alive.
        self.given = (lambda: None) if isinstance(given, str | PathLike) else ref(given)

    @property
    def settled(self) -> bool:
        return not isinstance(self.source, Call) or self.source.settled


class Exploration:
    """Any thread may use it. It does not hold the record."""

    def __init__(self) -> None:
        self._explorers: dict[str, Explorer[Any]] = {}
        #: The slot of the table that the user touched last; and what that was at the last commit.
        self._latest = self._committed = "frame"
        #: Told after each command, once its frame is on the way.
        self.listeners: WeakSet[Callable[[], None]] = WeakSet()

    def explorer(self, shown: CallTable) -> Explorer[Any]:
        if shown.slot not in self._explorers:
            from .lazy_explorer import LazyExplorer
            from .memory_explorer import MemoryExplorer

            is_stored = is_instance(shown.table, "nbtools.tables.row_store", "RowStore")
            self._explorers.setdefault(shown.slot, MemoryExplorer() if is_stored else LazyExplorer())
        return self._explorers[shown.slot]

    def opened_row(self) -> int | None:
        return self._explorers["rows"].window.opened_row if "rows" in self._explorers else None

    def find(self, record: Call | LoneTable, slot: str | None = None) -> tuple[Any, Explorer[Any]] | None:
        """The table in that slot, or else the one that the user had touched last at the last commit."""
        tables = {shown.slot: shown for shown in tables_in(record)}
        chosen = next((one for one in tables if one == (slot or self._committed)), next(iter(tables), None))
        return None if chosen is None else (tables[chosen].table, self.explorer(tables[chosen]))

    def command(self, record: Call | LoneTable, slot: str, command: str, text: str) -> None:
        if found := self.find(record, slot):
            table, explorer = found
            self._latest = slot
            if command == "code":
                explorer.offer_code(table, lambda: _origin(record, table))
            else:
                explorer.command(table, command, text, growing=not record.settled and not table.whole)
            record.touch()

    def commit(self) -> bool:
        """Let Python see the commands so far. Returns whether `filtered` or `selected` may have changed.

        A click passes a cell that runs, and the rows that this cell reads must not change under it.
        """
        changes = [explorer.commit() for explorer in list(self._explorers.values())]
        before, self._committed = self._committed, self._latest
        return any(changes) or (before != self._latest and len(changes) > 1)

    def tell_listeners(self) -> None:
        for listener in list(self.listeners):
            listener()


_explorations: WeakKeyDictionary[Watched, Exploration] = WeakKeyDictionary()


def exploration_of(record: Call | LoneTable) -> Exploration:
    return _explorations.get(record) or _explorations.setdefault(record, Exploration())


def tables_in(record: Call | LoneTable) -> list[CallTable]:
    if isinstance(record, Call):
        return call_tables(record)
    table = table_of(record.source) if isinstance(record.source, Call) else record.source
    return [] if table is None else [CallTable("rows", "", table)]


def _origin(record: Call | LoneTable, table: RowStore | LazyTable) -> Origin:
    if isinstance(record, Call):
        return task_for(record, table)
    return task_for(record.source, table) if isinstance(record.source, Call) else variable_for(record.given())
