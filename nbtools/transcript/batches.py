"""Batches of rows as tools send them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

Batch: TypeAlias = "pd.DataFrame | list[dict[Any, Any]]"


def snapshot(data: Any) -> Batch:
    """A copy of the rows that later changes to `data` leave alone."""
    import pandas as pd

    return data.copy() if isinstance(data, pd.DataFrame) else [dict(row) for row in data]
