"""A card's charts: one for each metric."""

from __future__ import annotations

import base64
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from ...transcript.metrics import MetricLog, number_text
from ..fragments import Fragment, box
from ..quantities import counted
from ..templating import macro, note_fragment
from .plot import COLOURS, HEIGHT, WIDTH, Curve, Plot

MAX_CHARTS = 12
#: While a call runs, its charts take at most this share of the time, and this many bytes a second.
_SHARE_OF_TIME, _BYTES_A_SECOND = 0.05, 100_000
_LEAST_REST = 0.1


@dataclass(frozen=True)
class Chart:
    name: str
    #: A summary in words, as in "last 0.2 · lowest 0.1".
    caption: str
    curves: Sequence[Curve]


def charts_of(metrics: MetricLog) -> tuple[list[Chart], int]:
    """One call's first charts, and the number of its metrics."""
    charts = []
    for name, series in list(metrics.series.items())[:MAX_CHARTS]:
        if points := series.outline():
            facts = [f"last {number_text(points[-1].value)}"]
            if len(points) > 1 and (extremes := series.extremes()):
                low, high = (number_text(point.value) for point in extremes)
                facts += [f"lowest {low}", f"highest {high}"]
            curves = [Curve(part, colour=at % COLOURS) for at, part in enumerate(series.curves())]
            charts.append(Chart(name, " · ".join(facts), curves))
    return charts, len(metrics.series)


class PacedCharts:
    """One card's charts. While the call runs they may be out of date, until the card's next refresh."""

    def __init__(self) -> None:
        self._stamp: Hashable = None
        self._rest_until = 0.0

    def stamp(self, version: int, *, settled: bool) -> Hashable:
        """Changes when the charts should be drawn again."""
        if settled or time.monotonic() >= self._rest_until:
            self._stamp = version
        return self._stamp

    def draw(self, read: Callable[[], tuple[list[Chart], int]], *, live: bool) -> Fragment | None:
        return self.timed(lambda: _charts(*read(), live))

    def timed(self, draw: Callable[[], Fragment | None]) -> Fragment | None:
        """What `draw` gives. The longer it takes, the later `stamp` changes."""
        began = time.thread_time()
        drawn = draw()
        # The first drawing pays for imports, and says little about the next.
        busy = (time.thread_time() - began) / _SHARE_OF_TIME if self._rest_until else 0
        sending = drawn.size / _BYTES_A_SECOND if drawn else 0
        self._rest_until = time.monotonic() + max(min(busy, 2), sending, _LEAST_REST)
        return drawn


def _charts(charts: list[Chart], count: int, live: bool) -> Fragment | None:
    more = f"{counted(count - MAX_CHARTS, 'more metric')} not drawn. The task's .metrics has them all."
    note = note_fragment("more", more) if count > MAX_CHARTS else None
    return box("charts", "nbt-charts", [*(_chart(chart, live) for chart in charts), note]) if charts else None


def _chart(chart: Chart, live: bool) -> Fragment:
    """Both scales are drawn, and the stylesheet shows one, so the switch works without a kernel."""
    plot = Plot(chart.curves)
    linear, logarithmic = plot.drawing(logarithmic=False), plot.drawing(logarithmic=True)
    size = (WIDTH, HEIGHT)
    parts = [
        Fragment("caption", macro("chart.caption")(chart.name, chart.caption)),
        # A fragment of its own, so that the checkbox stays checked while the rest is redrawn.
        Fragment("scale", macro("chart.scale")(chart.name)),
        Fragment(
            "plot", macro("chart.plot")(chart, plot.step_ticks, plot.probes(), linear, logarithmic, size)
        ),
    ]
    if not live:
        # An untrusted notebook loses its styles and its SVG elements, but keeps an image.
        image = macro("chart.image")(plot.step_ticks, linear, size)
        parts.append(
            Fragment("image", macro("chart.fallback_image")(base64.b64encode(image.encode()).decode()))
        )
    return Fragment(f"chart {chart.name}", Markup('<div class="nbt-chart"></div>'), parts)
