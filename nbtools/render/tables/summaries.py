"""The small summary under a column's name."""

from __future__ import annotations

import math
import threading
import zlib
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

import numpy as np
from markupsafe import Markup

from ...tables.cell_text import full_text
from ...tables.filters import Filter, OneOf, bound_text
from ...tables.matches import Matches
from ...tables.row_store import RowStore
from ...tables.summaries import Commonest, Content, Histogram, Summary
from ..templating import macro
from .cells import one_line, share

_HEIGHT, _BAR = 24, 5
_LINES, _VALUE_LENGTH = 3, 40
_MOST_KEPT = 200


class ColumnSummaries:
    """The summaries of the columns that have been on screen. Use it while reading their table."""

    def __init__(self) -> None:
        self._all: dict[int, Summary] = {}
        self._matching: dict[int, Summary] = {}
        self._turn = 0
        self._lock = threading.Lock()

    def update(
        self, table: RowStore, positions: Iterable[int], matches: Matches | None, budget: float = math.inf
    ) -> bool:
        """Read about `budget` values, or none if that is 0. Returns whether every summary is up to date."""
        with self._lock:
            if len(self._all) > _MOST_KEPT:
                self._all, self._matching = {}, {}
            fields, is_current = table.fields(positions), True
            # They take turns, so that the last columns are not left out while rows arrive.
            first = self._turn % max(len(fields), 1)
            for field in fields[first:] + fields[:first]:
                at = field.position
                if at not in self._all or self._all[at].field != field:
                    self._all[at] = Summary(field)
                whole = self._all[at]
                if (backlog := whole.backlog(table)) and budget <= 0:
                    is_current = False
                    continue
                whole.update(table)
                if matches is not None:
                    edges, part = getattr(whole.content, "edges", None), self._matching.get(at)
                    if part is None or (part.field, part.among, part.edges) != (field, matches, edges):
                        part = self._matching[at] = Summary(field, matches, edges)
                    if (more := min(part.backlog(table), matches.count)) and budget <= 0:
                        is_current = False
                        continue
                    part.update(table)
                    backlog += more
                budget -= backlog
                self._turn += 1
            return is_current

    def values_called(self, position: int, token: object) -> list[Any]:
        found = (summaries.get(position) for summaries in (self._all, self._matching))
        return values_called([summary.content for summary in found if summary], token)

    def draw(
        self, positions: list[int], length: int, matches: Matches | None, *, live: bool
    ) -> dict[int | None, Markup]:
        drawn: dict[int | None, Markup] = {}
        filters, count = (matches.filters, matches.count) if matches else ((), 0)
        for at in positions:
            whole, part = self._all.get(at), self._matching.get(at)
            among = part.content if part and matches and part.among is matches else None
            drawn[at] = draw_summary(
                at, (whole.content if whole else None, length), (among, count), filters, live=live
            )
        return drawn


def values_called(contents: Iterable[Content | None], token: object) -> list[Any]:
    """The value that a click on a summary stands for, or none if it has gone."""
    values = (value for content in contents if isinstance(content, Commonest) for value in content.counts)
    return list(islice((value for value in values if _token(value) == token), 1))


def draw_summary(
    position: int,
    whole: tuple[Content | None, int],
    matching: tuple[Content | None, int],
    filters: Iterable[Filter],
    *,
    live: bool,
    most_exact: float = math.inf,
) -> Markup:
    """Each summary comes with its number of rows. Past `most_exact` of them, its counts are estimates."""
    (content, length), (among, count) = whole, matching
    own = next((one for one in filters if one.field.position == position), None)
    if isinstance(content, Histogram) and content.ends:
        alike = among if isinstance(among, Histogram) and among.edges == content.edges else None
        about = (count if alike else length) > most_exact
        return _histogram(content, alike, live=live, is_filtered=own is not None, about=about)
    if not isinstance(content, Commonest):
        return Markup()
    # With a filter of this column's own values, the others stay in sight, so that they can be added.
    if isinstance(among, Commonest) and not isinstance(own, OneOf):
        content, length = among, count
    chosen = own.values if isinstance(own, OneOf) else ()
    return _commonest(content, length, chosen, position, live=live, about=length > most_exact)


def _histogram(
    whole: Histogram, part: Histogram | None, *, live: bool, is_filtered: bool, about: bool
) -> Markup:
    """In a column that is not itself filtered, the matching rows have a scale of their own."""
    assert whole.ends

    def outline(counts: list[int]) -> str:
        tallest = max(*(whole.counts if is_filtered else counts), 1)
        # A bin with anything in it can be seen, however tall the others are.
        heights = ((at, max(round(count * _HEIGHT / tallest), 1)) for at, count in enumerate(counts) if count)
        return "".join(f"M{at * _BAR + 2.5} {_HEIGHT}v-{height}" for at, height in heights)

    low, high = _ends(*whole.ends)
    return macro("table.histogram")(
        width=len(whole.counts) * _BAR,
        whole=outline(whole.counts),
        part=None if part is None else outline(part.counts),
        low=low,
        high=high if whole.ends[0] != whole.ends[1] else "",
        edges="|".join(map(bound_text, whole.edges)) if live else "",
        counts=" ".join(map(str, (part or whole).counts)),
        integers=isinstance(whole.ends[0], int | np.integer),
        about=about,
    )


def _commonest(
    content: Commonest, length: int, chosen: Collection[Any], position: int, *, live: bool, about: bool
) -> Markup:
    counts = content.counts
    common = [pair for pair in counts.most_common(_LINES) if pair[1] > 1 or len(counts) <= _LINES]
    rest = ""
    if not content.is_complete:
        common, rest = common[: _LINES - 1], "many more" if common else "many values"
    elif len(counts) > len(common):
        common = common[: _LINES - 1]
        rest = f"{len(counts) - len(common):,} {'more' if common else 'distinct'}"
    lines = [
        (
            one_line(value, _VALUE_LENGTH) or "“”",
            count,
            share(count, length),
            round(100 * count / max(length, 1)),
            value in chosen,
            f"value:{position}:{_token(value)}" if live else "",
        )
        for value, count in common
    ]
    return macro("table.commonest")(lines, rest, about)


def _token(value: object) -> int:
    return zlib.crc32(full_text(value).encode(errors="surrogatepass"))


def _ends(low: Any, high: Any) -> tuple[str, str]:
    if isinstance(low, np.datetime64):
        days, minutes = ([bound_text(end.astype(f"M8[{unit}]")) for end in (low, high)] for unit in "Ds")
        if days[0] != days[1] or low == high:
            return days[0], days[1]
        return minutes[0][11:] or "00:00", minutes[1][11:] or "00:00"
    return _brief(low), _brief(high)


def _brief(value: Any) -> str:
    if isinstance(value, np.timedelta64):
        seconds = float(value / np.timedelta64(1, "s"))
        units = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3))
        unit, size = next((pair for pair in units if abs(seconds) >= pair[1]), units[-1 if seconds else -2])
        return f"{_brief(seconds / size)} {unit}"
    number = float(value)
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(number) < size * 1000:
            return f"{float(f'{number / size:.3g}'):g}{suffix}"
    return f"{number:.0f}" if 100 <= abs(number) < 1e4 else f"{number:.3g}"
