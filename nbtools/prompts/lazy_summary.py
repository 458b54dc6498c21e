"""A lazy table as text for a model: its columns, how many rows it has, and the first of them."""

from __future__ import annotations

import threading
from contextlib import nullcontext
from typing import Any

from ..tables.lazy.connections import CONNECTIONS
from ..tables.lazy.opening import open_source
from ..tables.lazy.sources import SourceError, is_relation
from ..tables.lazy.table import LazyTable, WantedPage, frame_of
from ..tables.query import Query
from .frame_summary import markdown_table, rows_text

#: Seconds for the rows and the count together.
PATIENCE = 10
# (rows, columns), tried in turn until the text fits.
_SIZES = [(10, 40), (5, 20), (3, 10), (2, 5), (1, 2)]


def summarise_lazy(value: Any, budget: int, task_id: str | None) -> str:
    kind = type(value)
    noun = f"{kind.__module__.partition('.')[0]} {kind.__name__}"
    # Even the names of a relation's columns are asked of its connection.
    is_shared = is_relation(value) and threading.current_thread() is not threading.main_thread()
    reference = f', reference "{task_id}"' * bool(task_id)
    try:
        with CONNECTIONS.borrowed(value._con, PATIENCE) if is_shared else nullcontext(True) as is_free:
            if not is_free:
                return f"{noun}{reference}. Its rows were not counted, because its connection is in use."
            table = LazyTable(open_source(value))
    except (SourceError, ImportError) as error:
        return f"A {noun}. {error}"
    table.want(WantedPage(Query(), 0, _SIZES[0][0]))
    try:
        table.wait(PATIENCE)
        is_waiting = table.status == "waiting"
    finally:
        table.close()
    (length, _, width), source = table.shape(), table.source
    size = f"{width:,} columns" if length is None else f"{length:,} rows and {width:,} columns"
    title = f"{noun} of {size}{reference}. It is lazy, and not in memory."
    if length is None:
        why = "its connection is in use" if is_waiting else f"that takes more than {PATIENCE} seconds"
        title += " " + (table.problem or f"Its rows were not counted, because {why}.")
    first = frame_of(table.head, source)
    types = [[field.title, name] for field, name in zip(source.fields, source.type_names, strict=True)]
    for rows, columns in _SIZES:
        shown, sections = first.iloc[:rows, :columns], [title]
        if columns < width:
            sections.append(f"Only the first {columns} columns are described.")
        sections += ["Columns:", markdown_table(["column", "type"], types[:columns])]
        if shown.size:
            heading = "All rows:" if len(shown) == length else f"The first {len(shown)} rows:"
            sections += [heading, rows_text(shown, labelled=False)]
        if len(text := "\n\n".join(sections)) <= budget:
            break
    return text
