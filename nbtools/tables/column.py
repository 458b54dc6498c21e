"""One column of a table, kept in the pieces in which it came."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .arrow_values import cells_of, workable
from .dtypes import COPY_ON_WRITE, LARGEST_EXACT_INTEGER, OBJECT, common_dtype, missing_in, nullable, typed
from .row_entries import Numbers
from .snapshots import copy_cells

_SMALL_PIECE = 2048
_SMALL_CHUNK = 1024


class Column:
    """Values by entry; an entry that no piece covers has none. Its table's lock guards it.

    Pieces keep their own types, so a value is never rounded by what came before or after it.
    """

    def __init__(self, name: Any) -> None:
        self.name = name
        #: How many values are not missing.
        self.count = 0
        self._starts: list[int] = []
        self._pieces: list[pd.Series[Any]] = []
        self._dtypes: list[Any] = []
        #: The type to report for as long as there are no values.
        self._declared: Any = None
        self._huge = False
        self._python_types: set[type] = set()
        #: How many of the values have been replaced, and the entry up to which that was counted.
        self.replaced = (0, 0)

    def add(self, start: int, values: pd.Series[Any], dtypes: Iterable[Any]) -> None:
        if isinstance(values.dtype, pd.ArrowDtype):
            values = workable(values)
            dtypes = [values.dtype]
        if self._declared is None:
            self._declared = values.dtype
        missing = missing_in(values)
        count = len(values) - int(missing.sum())
        last = self._pieces[-1] if self._pieces else None
        end = 0 if last is None else self._starts[-1] + len(last)
        if not count or start < end:
            return
        for dtype in dtypes:
            self._note(dtype)
        if values.dtype == OBJECT:
            cells = values.to_numpy()[~missing]
            self._python_types |= (kinds := set(map(type, cells)))
            if any(issubclass(kind, int | np.integer) for kind in kinds):
                integers = (int(cell) for cell in cells if _is_integer(cell))
                self._huge |= max(map(abs, integers), default=0) > LARGEST_EXACT_INTEGER
        elif values.dtype.kind in "iu" and not self._huge:
            self._huge = max(-int(values.min()), int(values.max())) > LARGEST_EXACT_INTEGER
        if (
            last is not None
            and len(last) + len(values) <= _SMALL_PIECE
            and end == start
            and last.dtype == values.dtype
        ):
            self._pieces[-1] = _join([last, values])
        else:
            self._starts.append(start)
            self._pieces.append(values)
        self.count += count

    def dtype(self, length: int) -> Any:
        """The type of the column in a table of `length` rows."""
        dtypes = self._dtypes or [OBJECT if self._declared is None else self._declared]
        return common_dtype(dtypes, gaps=self.count < length, huge=self._huge)

    def type_name(self, *, gaps: bool) -> str:
        """The type as the user sees it, which says more than "object" where it can."""
        dtype = self.dtype(self.count + gaps)
        if dtype != OBJECT or not self.count:
            return str(dtype)
        names = {_python_name(kind) for kind in self._python_types}
        names |= {_python_name(other.type) for other in self._dtypes if other != OBJECT}
        return names.pop() if len(names) == 1 else "mixed"

    def cell(self, row: int) -> Any:
        """The value as it was sent, or None if it is missing."""
        at = bisect_right(self._starts, row) - 1
        if at < 0 or row - self._starts[at] >= len(self._pieces[at]):
            return None
        piece, row = self._pieces[at], row - self._starts[at]
        try:
            value = piece.array[row]
            return None if pd.api.types.is_scalar(value) and pd.isna(value) else value
        except (ArithmeticError, ValueError, NotImplementedError):
            return cells_of(piece.iloc[row : row + 1])[0]

    def between(self, start: int, stop: int) -> pd.Series[Any]:
        """The rows from `start` to the end of a table of `stop` rows, in the column's type."""
        try:
            return self._between(start, stop, self.dtype(stop))
        except (ValueError, TypeError, OverflowError):  # Such as the year 9999 among nanoseconds.
            self._note(OBJECT)
            return self._between(start, stop, OBJECT)

    def take(self, entries: Numbers, length: int) -> pd.Series[Any]:
        """These entries of a table that has `length`, at a cost that follows their number."""
        if len(entries) * 8 > length:
            return self.between(0, length).take(entries).reset_index(drop=True)
        order, dtype = np.argsort(entries), self.dtype(length)
        found = list(self._found(entries[order]))
        try:
            parts = [_as(values, dtype) for _, values in found]
        except (ValueError, TypeError, OverflowError):
            self._note(dtype := OBJECT)
            parts = [_as(values, dtype) for _, values in found]
        places = np.full(len(entries), covered := sum(map(len, parts)))
        if found:
            at = np.concatenate([np.arange(start, start + len(values)) for start, values in found])
            places[order[at]] = np.arange(covered)
        if covered < len(entries) or not parts:
            parts.append(_missing(len(entries) - covered, dtype))
        return _join(parts).take(places).reset_index(drop=True)

    def only(self, entries: Numbers) -> Column:
        """A column of these entries, which are in order. It forgets the types that only the others had."""
        column = Column(self.name)
        column._declared = self._declared
        for start, values in self._found(entries):
            dtypes = self._dtypes
            if len(dtypes) > 1 and values.dtype == OBJECT:
                values, dtypes = typed(values.tolist())
            elif len(dtypes) > 1:
                dtypes = [one for one in dtypes if values.dtype in (one, nullable(one))] or [values.dtype]
            column.add(start, values, dtypes)
        return column

    def _found(self, entries: Numbers) -> Iterator[tuple[int, pd.Series[Any]]]:
        """The values of `entries`, which are in order, piece by piece, each with its place among them."""
        edges = np.append(entries.searchsorted(self._starts), len(entries))
        for at in np.flatnonzero(np.diff(edges)):
            inside, piece = entries[edges[at] : edges[at + 1]] - self._starts[at], self._pieces[at]
            if len(inside := inside[inside < len(piece)]):
                yield int(edges[at]), piece.take(inside).reset_index(drop=True)

    def whole(self, length: int) -> pd.Series[Any]:
        """All rows, in a Series that the caller may change."""
        series = self.between(0, length)
        if series.dtype == OBJECT:
            return pd.Series(copy_cells(series.to_numpy()), dtype=object, copy=True)
        if self._pieces and all(piece.dtype == series.dtype for piece in self._pieces):
            # With copy-on-write, the table and every frame made from it now share one copy.
            self._starts, self._pieces = [0], [series]
        return series.copy(deep=not COPY_ON_WRITE)

    def _between(self, start: int, stop: int, dtype: Any) -> pd.Series[Any]:
        parts, reached = [], start
        first = max(bisect_right(self._starts, start) - 1, 0)
        for begins, piece in zip(self._starts[first:], self._pieces[first:], strict=True):
            if begins + len(piece) <= start:
                continue
            if begins > reached:
                parts.append(_missing(begins - reached, dtype))
            parts.append(_as(piece.iloc[start - begins :] if begins < start else piece, dtype))
            reached = begins + len(piece)
        if reached < stop or not parts:
            parts.append(_missing(stop - reached, dtype))
        return _join(parts)

    def _note(self, dtype: Any) -> None:
        if dtype not in self._dtypes:
            self._dtypes.append(dtype)
            # Batches that each bring their own categories would make this list as long as the table.
            if len(self._dtypes) > 1 and all(isinstance(one, pd.CategoricalDtype) for one in self._dtypes):
                self._dtypes = [common_dtype(self._dtypes, gaps=False, huge=False)]


def joined(arrays: Sequence[Any]) -> pd.Series[Any]:
    """Arrays of one type as one Series, in memory of its own. It is far quicker than `concat`."""
    whole: Any
    if isinstance(arrays[0], np.ndarray):
        whole = np.concatenate(arrays)
    else:
        whole = type(arrays[0])._concat_same_type(arrays)
        if isinstance(whole, pd.arrays.ArrowExtensionArray) and len(whole) < _SMALL_CHUNK * len(arrays):
            whole = whole.take(np.arange(len(whole)))  # Arrow would keep every small batch as a chunk.
    series: pd.Series[Any] = pd.Series(whole, dtype=whole.dtype, copy=False)
    return series


def _join(parts: list[pd.Series[Any]]) -> pd.Series[Any]:
    if len(parts) == 1:
        return parts[0].reset_index(drop=True)
    return joined([part.to_numpy() if isinstance(part.dtype, np.dtype) else part.array for part in parts])


def _as(piece: pd.Series[Any], dtype: Any) -> pd.Series[Any]:
    if piece.dtype == dtype:
        return piece
    if piece.dtype == OBJECT:
        return pd.Series(piece.where(~missing_in(piece), None).tolist(), dtype=dtype)
    if dtype == OBJECT and isinstance(piece.dtype, pd.CategoricalDtype):
        # `astype` goes through floats where an integer is missing.
        piece = pd.Series(piece.array.categories.astype(object), dtype=object).reindex(piece.cat.codes)
    return piece.astype(dtype)


def _missing(length: int, dtype: Any) -> pd.Series[Any]:
    if dtype == OBJECT:
        return pd.Series(np.full(length, None), dtype=object)
    return pd.Series(dtype=dtype).reindex(range(length))


def _is_integer(cell: object) -> bool:
    return isinstance(cell, int | np.integer) and not isinstance(cell, np.timedelta64)


def _python_name(kind: type) -> str:
    name = kind.__name__.rstrip("0123456789_") if kind.__module__ == "numpy" else kind.__name__
    return {"uint": "int", "Timestamp": "datetime", "CategoricalDtypeType": "category"}.get(name, name)
