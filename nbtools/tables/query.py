"""A table's rows as they are filtered, searched and sorted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .fields import MEASURED, Field
from .filters import Compared, Filter
from .matches import Matches
from .places import Numbers, as_numbers
from .ranking import Ranking
from .store import RowStore
from .typed_filters import search_filters


class Query:
    """Caches the matches and the order until the filters or sort change. Use it while reading its table."""

    def __init__(self) -> None:
        #: None if nothing is filtered.
        self.matches: Matches | None = None
        self.count = 0
        #: The column's position, and whether the greatest comes first.
        self.order: tuple[int, bool] | None = None
        self._ranking: Ranking | None = None

    def update(
        self, table: RowStore, filters: Sequence[Filter], search: str, order: tuple[int, bool] | None
    ) -> None:
        matches = None
        if filters or search:
            fields = table.fields()
            fitting = [fitted for one in filters if (fitted := _fitted(one, fields))]
            matches = Matches(fitting, search_filters(fields, search) if search else None)
            if self.matches and (self.matches.filters, self.matches.search) == (fitting, matches.search):
                matches = self.matches
            matches.update(table)
        if matches is not self.matches or order != self.order:
            self._ranking = Ranking(order[0], descending=order[1]) if order else None
        self.matches, self.order = matches, order
        self.count = matches.count if matches else table.shape()[0]

    def rows(self, table: RowStore, start: int, stop: int) -> Numbers:
        """The rows that stand from `start` to `stop`."""
        if self._ranking:
            return self._ranking.rows(table, stop, self.matches)[start:]
        every = range(table.shape()[0])
        return as_numbers((self.matches.keep(every) if self.matches else every)[start:stop])


def _fitted(one: Filter, fields: list[Field]) -> Filter | None:
    """The filter for its column as that is now: newer rows may have moved it, or changed its type."""
    named = [field for field in fields if field.name == one.field.name]
    field = min(named, key=lambda field: field.position != one.field.position, default=None)
    if field is None:
        return None
    families = {field.family, one.field.family}
    if isinstance(one, Compared) and len(families) > 1 and families != {"integer", "number"}:
        if one.field.family not in MEASURED[:2] or field.family != "other":
            return None
        # A stray word among numbers must not switch their filter off.
        field = replace(field, conversion="pd.to_numeric({}, errors='coerce')")
    return replace(one, field=field)
