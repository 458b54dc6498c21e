"""Which values are lazy sources, and the error of one that cannot be read. Asking imports no library."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import starmap

from ...imported import imported, is_instance
from .parquet_files import first_damaged


class SourceError(ValueError):
    """A source could not be read. The message names it."""


def is_relation(value: object) -> bool:
    return is_instance(value, "duckdb", "DuckDBPyRelation")


def lazy_types() -> tuple[type, ...]:
    """A DuckDB relation, a Polars LazyFrame and an Arrow dataset, as far as they have been imported."""
    kinds = [("duckdb", "DuckDBPyRelation"), ("polars", "LazyFrame"), ("pyarrow.dataset", "Dataset")]
    return tuple(filter(None, starmap(imported, kinds)))


def is_lazy_table(value: object) -> bool:
    return isinstance(value, lazy_types())


@contextmanager
def reading(name: str, files: Callable[[], Iterable[str]] = list) -> Iterator[None]:
    """Turns a library's error, or a panic of Polars, into a `SourceError`.

    Polars and Arrow do not say which Parquet file is damaged, so `files` gives patterns for those to try.
    """
    try:
        yield
    except (KeyboardInterrupt, SystemExit, GeneratorExit, SourceError):
        raise
    except BaseException as error:
        # DuckDB goes on to quote the query, and Polars its plan.
        reason = " ".join(str(error).partition("\n\n")[0].split())[:500] or type(error).__name__
        with suppress(Exception):
            if "Interrupt" not in type(error).__name__ and (damaged := first_damaged(files())):
                name, reason = damaged, "it is not a whole Parquet file."
        raise SourceError(f"Could not read {name}: {reason}") from error
