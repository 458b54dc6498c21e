"""A call's metrics in words: the last value, the extremes and the trend."""

from __future__ import annotations

import math
from itertools import islice
from statistics import median

from ..transcript.metrics import MetricLog, Point, Series, number_text

_MOST_NAMES = 20
#: The trend is read from the last fifth of the values, or from this many if that is fewer.
_TREND_POINTS = 2_000
#: A change of less than this share of the usual spread counts as none.
_FLAT = 0.01


def metric_lines(metrics: MetricLog | None) -> list[str]:
    """As in `loss: last 0.2 at step 9, lowest 0.1 at step 7, highest 2 at step 0; rising lately`."""
    named = {} if metrics is None else metrics.series
    lines = [f"{name}: {_describe(series)}" for name, series in islice(named.items(), _MOST_NAMES) if series]
    return lines + [f"And {len(named) - _MOST_NAMES:,} more metrics."] * (len(named) > _MOST_NAMES)


def _describe(series: Series) -> str:
    outline = series.outline()
    facts = [f"last {_at(outline[-1])}"]
    if len(outline) > 1 and (extremes := series.extremes()):
        facts += [f"lowest {_at(extremes[0])}", f"highest {_at(extremes[1])}"]
    if broken := next((point for point in outline if not math.isfinite(point.value)), None):
        facts.append(f"first not finite at step {number_text(broken.step)}")
    return "; ".join(filter(None, [", ".join(facts), _trend(series, outline)]))


def _at(point: Point) -> str:
    return f"{number_text(point.value)} at step {number_text(point.step)}"


def _trend(series: Series, outline: list[Point]) -> str:
    length = len(series)
    start = max(length - max(length // 5, 4), 0)
    sample = series.values[start : length : max((length - start) // _TREND_POINTS, 1)]
    recent = [value for value in sample if math.isfinite(value)]
    if len(recent) < 2 or not math.isfinite(outline[-1].value):
        return ""
    half = len(recent) // 2
    change = median(recent[-half:]) - median(recent[:half])
    # Without its outer twentieths, so that one spike does not make all else look flat.
    ranked = sorted(point.value for point in outline if math.isfinite(point.value))
    spread = ranked[-1 - len(ranked) // 20] - ranked[len(ranked) // 20]
    word = "flat" if abs(change) <= _FLAT * spread else "rising" if change > 0 else "falling"
    return f"{word} since step {number_text(series.point(start).step)}"
