"""Tables as HTML."""

from __future__ import annotations

from dataclasses import dataclass

from markupsafe import Markup

from ..transcript.call import Call
from ..transcript.table import Table


@dataclass(frozen=True)
class TableWindow:
    start: int | None = None

    def after(self, command: str, table: Table) -> TableWindow:
        return self


def table_of(call: Call) -> Table | None:
    return call.table


def render_table(table: Table, window: TableWindow, *, controls: bool) -> Markup:
    return Markup(table.frame().tail(10).to_html())


def render_saved_table(table: Table) -> Markup:
    return Markup(table.frame().to_html(max_rows=10))


def table_text(table: Table) -> str:
    return table.frame().to_string(max_rows=10)
