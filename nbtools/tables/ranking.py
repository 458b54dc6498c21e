"""The order of a column's rows, kept up while more arrive."""

from __future__ import annotations

from datetime import datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .column import Column
from .dtypes import OBJECT

_LEAST_DEPTH = 1000


class Ranking:
    """Holds only the leading rows, so a new batch is sorted with those and not with the whole table.

    Ties stay in their order of arrival, and missing values come last in both directions.
    """

    def __init__(self, column: Column, *, descending: bool) -> None:
        self._column = column
        self._descending = descending
        self._leaders: pd.Series[Any] | None = None
        self._depth = 0
        self._seen = 0

    def rows(self, start: int, stop: int, length: int) -> list[int]:
        """The numbers of the rows that stand from `start` to `stop` in a table of `length` rows."""
        if stop > self._depth:
            self._depth, self._leaders = max(stop * 4, _LEAST_DEPTH), None
        if self._leaders is None or self._seen < length:
            self._leaders = self._sorted(self._candidates(length)).iloc[: self._depth].copy()
            self._seen = length
        return [int(row) for row in self._leaders.index[start:stop]]

    def _candidates(self, length: int) -> pd.Series[Any]:
        if self._leaders is not None:
            fresh = self._column.between(self._seen, length).set_axis(pd.RangeIndex(self._seen, length))
            if fresh.dtype == self._leaders.dtype:
                both: pd.Series[Any] = pd.concat([self._leaders, fresh])
                return both
        return self._column.between(0, length)

    def _sorted(self, values: pd.Series[Any]) -> pd.Series[Any]:
        key = values
        if isinstance(values.dtype, pd.CategoricalDtype) and not values.dtype.ordered:
            # Without a stated order, categories stand as they came, which means nothing to a reader.
            key = values.cat.reorder_categories(sorted(values.dtype.categories, key=_across_types))
        if values.dtype != OBJECT and values.dtype.kind != "c":
            try:
                ordered = key.sort_values(ascending=not self._descending, kind="stable")
                return values.loc[ordered.index[: self._depth]]
            except (TypeError, NotImplementedError):  # Such as Arrow's lists.
                pass
        missing, cells = values.isna().to_numpy(), values.tolist()
        present = np.flatnonzero(~missing).tolist()
        present.sort(key=lambda at: _across_types(cells[at]), reverse=self._descending)
        return values.iloc[present + np.flatnonzero(missing).tolist()]


def _across_types(value: Any) -> tuple[str, Any]:
    """Numbers first, then text, then each other type."""
    if isinstance(value, str):
        return ("1", value)
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, Real | Decimal):
        return ("0", value)
    if isinstance(value, datetime):
        return ("naive" if value.tzinfo is None else "aware", value)
    if isinstance(value, timedelta):
        return ("timedelta", value)
    try:
        return (f"other {type(value).__name__}", str(value))
    except Exception:
        return ("unprintable", "")
