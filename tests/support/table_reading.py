"""Reading a table as its view does."""

import re
from html import unescape
from os import PathLike

import pandas as pd
import polars as pl

from nbtools.render.tables.drawing import draw_live
from nbtools.render.tables.lazy_explorer import LazyExplorer
from nbtools.render.tables.memory_explorer import MemoryExplorer
from nbtools.render.tables.origin import Origin
from nbtools.render.tables.table import as_table
from nbtools.tables.lazy.opening import open_source
from nbtools.tables.lazy.sources import is_lazy_table
from nbtools.tables.lazy.table import LazyTable
from nbtools.tables.queried_rows import QueriedRows
from nbtools.tables.query import Query
from nbtools.tables.row_store import RowStore


class Explored:
    """Each command returns once its queries have been answered."""

    def __init__(self, data):
        self.is_lazy = is_lazy_table(data) or isinstance(data, str | PathLike)
        if self.is_lazy:
            self.table, self.explorer = LazyTable(open_source(data)), LazyExplorer()
            self.do("first")
        else:
            self.table = data if isinstance(data, RowStore) else as_table(data, whole=True)
            self.explorer = MemoryExplorer()

    def do(self, command, text=""):
        self.explorer.command(self.table, command, text)
        if self.is_lazy:
            self.table.wait()
        return self

    def type(self, name, text):
        self.table.shape()
        fields = self.table.source.fields if self.is_lazy else self.table.fields()
        (position,) = (field.position for field in fields if field.title == name)
        return self.do(f"filter:{position}", text)

    @property
    def page(self):
        return self.explorer.page(self.table, growing=False, budget=1e9)

    @property
    def selected(self):
        return self.explorer.selected(self.table)

    @property
    def notes(self):
        return unescape(" ".join(re.findall('class="nbt-note">(.*?)<', self.html)))

    def code(self, data):
        return self.explorer.code(self.table, Origin("df", data))

    @property
    def html(self):
        return str(draw_live(self.table, self.explorer).to_html())

    @property
    def rows(self):
        return self.explorer.filtered(self.table)

    def by_code(self, frame):
        *imports, expression = self.code(frame).split("\n")
        exec("\n".join(imports), names := {"df": frame, "pd": pd, "pl": pl})
        return eval(expression, names)

    def file(self, **which):
        return b"".join(self.explorer.csv(self.table, **which)).decode("utf-8-sig")

    def counts(self):
        return [list(map(int, found.split())) for found in re.findall('data-counts="(.*?)"', self.html)]


def ranked(table, position, start, stop, *, descending, query=None):
    query = query or QueriedRows()
    with table.reading():
        query.update(table, Query(sort=table.fields([position])[0], descending=descending))
        return query.rows(table, start, stop).tolist()


def click(widget, command, text=""):
    number = int(re.search(r'data-call=\\?"(\d+)', str(widget.get_state()["_picture"]))[1])
    widget._handle_custom_msg({"call": number, "slot": "rows", "table": command, "text": text}, [])
