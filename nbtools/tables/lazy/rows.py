"""All the rows of a lazy table, for what calls a tool on each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from ..query import Query
from .connections import CONNECTIONS
from .opening import open_source
from .source import LazySource
from .sources import reading
from .table import LazyTable

CHUNK_ROWS = 10_000


def records(source: LazySource) -> Iterator[dict[str, Any]]:
    """Each row, read a chunk at a time. After this call, the user's own connection is not used."""
    with CONNECTIONS.users_code(), reading(source.name):
        chunks = source.chunks(CHUNK_ROWS)

    def read() -> Iterator[dict[str, Any]]:
        names = [field.title for field in source.fields]
        with reading(source.name, source.files):
            for chunk in chunks:
                for row in zip(*(column.tolist() for _, column in chunk.items()), strict=True):
                    yield dict(zip(names, row, strict=True))

    return read()


def collected(data: Any, most: int) -> pd.DataFrame:
    """Raises a ValueError if there are more than `most` rows."""
    table = LazyTable(open_source(data))
    frame = table.answer(partial(table.source.rows, Query(), 0, most + 1), for_cell=True).frame
    if len(frame) > most:
        raise ValueError(f"It has more than {most:,} rows. Filter it first.")
    return frame
