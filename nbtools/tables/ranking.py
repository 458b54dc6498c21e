"""The order of a column's rows, kept up while more arrive and some are replaced."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .arrow_values import cells_of
from .cell_text import first_text
from .dtypes import OBJECT, missing_in, nanoseconds
from .matches import Matches
from .row_entries import Numbers, as_numbers
from .row_store import Mark, RowStore

_LEAST_DEPTH = 1000
_SAMPLE = 10_000
#: Of a list, only this many levels and items decide its place.
_LEVELS, _ITEMS = 4, 100


class Ranking:
    """Holds only the leading rows, so a new batch is sorted with those and not with the whole table.

    Ties stay in the table's order, and missing values come last in both directions. Use it while reading.
    """

    def __init__(self, position: int, *, descending: bool) -> None:
        self._position = position
        self._descending = descending
        self._leaders: pd.Series[Any] | None = None
        #: Whether the leaders are all the rows that there are.
        self._complete = False
        self._mark: Mark | None = None

    def rows(self, table: RowStore, stop: int, among: Matches | None = None) -> Numbers:
        """The first `stop` rows in order."""

        def keep(rows: Numbers | range) -> Numbers | range:
            return among.keep(rows) if among else rows

        depth, change = max(stop * 4, _LEAST_DEPTH), table.since(self._mark)
        leaders, self._leaders = None if change.is_whole else self._leaders, None
        if leaders is not None and len(change.rows):
            leaders = self._merged(leaders, change.rows, self._values(table, keep(change.rows)))
        if leaders is None or (len(leaders) < stop and not self._complete):
            rows = keep(table.since(None).rows)
            values = table.values(self._position, rows)
            first = _leading(values, depth, descending=self._descending)
            places = first + rows.start if isinstance(rows, range) else rows[first]
            leaders, self._complete = values.take(first).set_axis(pd.Index(places)), len(rows) <= depth
        if len(change.rows) and len(leaders) > depth:
            leaders, self._complete = leaders.iloc[:depth], False
        self._leaders, self._mark = leaders, change.mark
        return leaders.index.to_numpy()[:stop]

    def _values(self, table: RowStore, rows: Numbers | range) -> pd.Series[Any]:
        return table.values(self._position, rows).set_axis(pd.Index(as_numbers(rows)))

    def _merged(
        self, leaders: pd.Series[Any], changed: Numbers | range, fresh: pd.Series[Any]
    ) -> pd.Series[Any] | None:
        kept = leaders[~leaders.index.isin(as_numbers(changed))]
        if fresh.dtype != leaders.dtype or not len(kept):
            return None
        both: pd.Series[Any] = pd.concat([kept, fresh]).sort_index() if len(fresh) else kept.sort_index()
        both = both.take(_order(both, descending=self._descending))
        # Past the last leader that is left, rows that were never leaders may come first.
        return both if self._complete else both.iloc[: np.argmax(both.index == kept.index[-1]) + 1]


def _leading(values: pd.Series[Any], count: int, *, descending: bool) -> Numbers:
    """The places of the first `count` values. A sample tells which few are worth sorting."""
    values = _comparable(values)
    if len(values) > max(10 * _SAMPLE, 8 * count) and _sorts_itself(values):
        sample = values.take(np.random.default_rng(0).integers(len(values), size=_SAMPLE))
        place = _order(sample, descending=descending)[2 * count * _SAMPLE // len(values) + 10]
        if pd.isna(limit := sample.iloc[place]):
            tied = values.isna().to_numpy()
            ahead = ~tied
        else:
            tied = (values == limit).to_numpy(bool, na_value=False)
            ahead = (values > limit if descending else values < limit).to_numpy(bool, na_value=False)
        few = np.concatenate([np.flatnonzero(ahead), np.flatnonzero(tied)[:count]])
        if len(few) >= count:
            return few[_order(values.take(few), descending=descending)[:count]]
    return _order(values, descending=descending)[:count]


def _comparable(values: pd.Series[Any]) -> pd.Series[Any]:
    if isinstance(values.dtype, pd.CategoricalDtype) and not values.dtype.ordered:
        # Without a stated order, categories stand as they came, which means nothing to a reader.
        return values.cat.reorder_categories(sorted(values.dtype.categories, key=_across_types), ordered=True)
    return values


def _sorts_itself(values: pd.Series[Any]) -> bool:
    if values.dtype == OBJECT:
        return pd.api.types.infer_dtype(values) == "string"
    return values.dtype.kind != "c" and values.dtype.type not in (list, dict)


def _order(values: pd.Series[Any], *, descending: bool) -> Numbers:
    values = _comparable(values).reset_index(drop=True)
    if _sorts_itself(values):
        with suppress(NotImplementedError, TypeError):  # Arrow and pandas lack an order for some types.
            return values.sort_values(ascending=not descending, kind="stable").index.to_numpy()
    missing, cells = missing_in(values), cells_of(values)
    present = np.flatnonzero(~missing).tolist()
    present.sort(key=lambda at: _across_types(cells[at]), reverse=descending)
    return np.array(present + np.flatnonzero(missing).tolist(), dtype=np.intp)


def _across_types(value: Any, levels: int = _LEVELS) -> tuple[Any, ...]:
    """Numbers first, then text, then each other type. Lists go item by item, as in Python."""
    if isinstance(value, str):
        return ("1", value)
    if isinstance(value, bytes | bytearray):
        return ("bytes", value)
    if isinstance(value, np.timedelta64 | np.datetime64):  # NumPy counts the first among its integers.
        value = pd.Series([value]).iloc[0]  # It has a unit of fixed length.
    elif isinstance(value, np.number | np.bool_):
        value = value.item()
    is_nan = (
        value.is_nan() if isinstance(value, Decimal) else isinstance(value, Real | complex) and value != value
    )
    if value is None or value is pd.NaT or is_nan:
        return ("~",)
    if isinstance(value, Real | Decimal):
        return ("0", value, 0)
    if isinstance(value, complex):
        return ("0", value.real, value.imag)
    if isinstance(value, datetime):
        return ("naive" if value.tzinfo is None else "aware", nanoseconds(value))
    if isinstance(value, timedelta):
        return ("timedelta", nanoseconds(value))
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return ("list", [_across_types(item, levels - 1) for item in value[: _ITEMS if levels else 0]])
    return (f"other {type(value).__name__}", first_text(value, _ITEMS))
