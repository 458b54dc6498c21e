"""The charts of many calls: one for each metric, with a curve for each item."""

from __future__ import annotations

import math
from heapq import nlargest

from ...transcript.items import Items
from ...transcript.metrics import number_text
from ..values import signature
from .charts import MAX_CHARTS, Chart
from .plot import Curve

#: More curves than this cannot be told apart. Those of the newest items are drawn.
MAX_CURVES = 100
_COLOURS = 8


def overlaid_charts(items: Items, opened: int | None) -> tuple[list[Chart], int]:
    """The first charts, and the number of metrics. The curve of the `opened` item stands out."""
    logs = items.curves.copy()
    drawn = [at for at in reversed(nlargest(MAX_CURVES, logs)) if at != opened]
    if opened is not None and opened in logs:
        drawn.append(opened)
    # A metric that each item sends once has no curve, and its column's histogram says more.
    names = list(dict.fromkeys(name for at in drawn for name, one in logs[at].series.items() if len(one) > 1))
    labels = {at: f"{at}: {signature(items.inputs.arguments(at))}" for at in drawn}
    charts = []
    for name in names[:MAX_CHARTS]:
        outlines = {at: series.outline() for at in drawn if (series := logs[at].series.get(name))}
        curves = [
            Curve(points, f"{labels[at]} · last {number_text(points[-1].value)}", at % _COLOURS, at == opened)
            for at, points in outlines.items()
        ]
        last = {at: points[-1].value for at, points in outlines.items() if math.isfinite(points[-1].value)}
        facts = [f"the newest {MAX_CURVES} of {len(logs):,}"] * (len(logs) > MAX_CURVES)
        for word, pick in (("highest", max), ("lowest", min)) if last else ():
            at = pick(last, key=last.__getitem__)
            facts.append(f"{word} {number_text(last[at])} (item {at})")
        charts.append(Chart(name, " · ".join(facts), curves))
    return charts, len(names)
