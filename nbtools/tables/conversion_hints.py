"""How to make a frame of a value that is not one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..imported import is_instance

_CLASSES = {
    ("pandas.io.formats.style", "Styler"): "data.data",
    ("pyarrow", "Array"): 'pa.table({"values": data})',
    ("pyarrow", "ChunkedArray"): 'pa.table({"values": data})',
    ("pyarrow.parquet", "ParquetFile"): "data.read()",
    ("pyarrow.parquet", "ParquetDataset"): "data.read()",
    ("duckdb", "DuckDBPyConnection"): 'data.sql("SHOW TABLES")',
    ("pandas.api.typing", "DataFrameGroupBy"): "data.size()",
    ("pandas.api.typing", "SeriesGroupBy"): "data.size()",
}
#: As of narwhals, Dask, Spark, Ibis, xarray, an Arrow scanner or reader, and a Polars Series.
_METHODS = (
    "to_native",
    "to_dataframe",
    "compute",
    "toPandas",
    "to_pyarrow",
    "to_table",
    "read_all",
    "to_frame",
    "to_pandas",
)


def frame_code(data: Any) -> str | None:
    """An expression in `data` that gives a table; None if none is known to."""
    import pandas as pd

    if code := next((code for kind, code in _CLASSES.items() if is_instance(data, *kind)), None):
        return code
    if is_instance(data, "dask.array", "Array") or is_instance(data, "dask.bag", "Bag"):
        return "pd.DataFrame(data.compute())"
    if method := next((name for name in _METHODS if hasattr(type(data), name)), None):
        return f"data.{method}()"
    if isinstance(data, list | tuple) and data and all(str(one).endswith(".parquet") for one in data[:10]):
        return "duckdb.read_parquet([str(path) for path in data])"
    if isinstance(data, Iterator):  # A trial would use it up.
        return "pd.DataFrame(data)"
    if isinstance(data, list | tuple | set | range | Mapping) or is_instance(data, "numpy", "ndarray"):
        with suppress(Exception):
            pd.DataFrame(data)
            return "pd.DataFrame(data)"
    return "pd.DataFrame([data])" if isinstance(data, Mapping) else None
