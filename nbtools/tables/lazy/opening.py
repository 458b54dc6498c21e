"""Opening a lazy source with the library that can query it. That library is imported only then."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from ...imported import is_instance
from .sources import is_relation, reading

if TYPE_CHECKING:
    from .source import LazySource


def open_source(data: Any) -> LazySource:
    """`data` is a lazy table, or the path of Parquet files. Only the schema is read."""
    if is_instance(data, "polars", "LazyFrame"):
        from .polars_source import PolarsSource, files_of

        with reading("the LazyFrame", lambda: files_of(data)):
            return PolarsSource(data)
    _require_duckdb()
    from . import duckdb_source

    if isinstance(data, str | os.PathLike):
        return duckdb_source.of_files(os.fsdecode(data))
    return duckdb_source.of_relation(data) if is_relation(data) else duckdb_source.of_dataset(data)


def _require_duckdb() -> None:
    advice = 'Run %pip install --upgrade "duckdb>=2.0.1"'
    try:
        import duckdb
    except ModuleNotFoundError:
        raise ImportError(f"Parquet files and Arrow datasets are read with DuckDB. {advice}") from None
    if int(duckdb.__version__.partition(".")[0]) < 2:
        raise ImportError(
            f"A table needs DuckDB 2, not {duckdb.__version__}. {advice}, and restart the kernel."
        )
