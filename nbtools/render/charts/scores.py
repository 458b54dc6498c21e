"""A search's plots: the best score so far over the trials, and the score against each parameter."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate

from ...transcript.items import Items
from ...transcript.search_state import SearchState
from ...transcript.space import Choices, Domain, Range
from .axes import Axis
from .charts import MAX_CHARTS
from .plot import HEIGHT, WIDTH

#: More choices than this get no buttons.
MAX_BUTTONS = 24
#: Scores this many times as far from the best as three quarters of them are drawn just off the axis.
_FAR = 3
#: Characters that fit below a plot.
_TICKS_ROOM = 18

_Band = tuple[float, float]


@dataclass(frozen=True)
class ScorePlot:
    name: str
    caption: str
    ticks: list[tuple[float, str]]
    #: A path of dots for each of "pruned", "done" and "best".
    dots: dict[str, str]
    #: The path of the best score so far.
    line: str = ""
    #: Stretches of the width, as shares: those that are no longer searched, and those that are picked.
    closed: list[_Band] = field(default_factory=list)
    picked: list[_Band] = field(default_factory=list)
    #: For a range, what the pointer moves along; for choices, each one's text and whether it is picked.
    axis: Axis | None = None
    choices: list[tuple[str, bool]] = field(default_factory=list)


class ScorePlots:
    """The plots at one moment, which share an axis of scores."""

    def __init__(self, items: Items, search: SearchState) -> None:
        self._search_state, self._trials = search, list(search.trials)
        self._scores = {at: score for at, score in items.scores.items() if math.isfinite(score)}
        self._done = {at: score for at, score in items.done_scores().items() if at in self._scores}
        self._best = search.goal.ranked(self._done)[:1]
        self._axis = _score_axis(self._done or self._scores, maximizes=search.goal.maximizes)
        self.ticks = self._axis.ticks() if self._scores else []

    def over_trials(self) -> ScorePlot:
        axis = Axis(0, max(self._search_state.total or 0, len(self._trials), 2) - 1)
        order, better = sorted(self._done), max if self._search_state.goal.maximizes else min
        best = accumulate((self._done[at] for at in order), better)
        # Going backwards, each level ends up with the first trial that reached it.
        levels = {self._y(score): at for at, score in reversed(list(zip(order, best, strict=True)))}
        steps = [(round(axis.share(at) * WIDTH), y) for y, at in reversed(levels.items())]
        line = "".join(f"H{x}V{y}" if place else f"M{x} {y}" for place, (x, y) in enumerate(steps))
        line += line and f"H{round(axis.share(len(self._trials) - 1) * WIDTH)}"
        return ScorePlot("Best so far", "by trial", axis.ticks(whole=True), self._dots(axis.share), line)

    def by_parameter(self) -> list[ScorePlot]:
        plots = []
        for name in list(self._search_state.space)[:MAX_CHARTS]:
            match extent := self._search_state.extent(name, self._trials):
                case Range():
                    plots.append(self._over_range(name, extent))
                case Choices():
                    plots.append(self._over_choices(name, extent))
        return plots

    def _over_range(self, name: str, extent: Range) -> ScorePlot:
        margin = 0.5 if extent.is_integer and not extent.log else 0
        axis = Axis(extent.low - margin, extent.high + margin, extent.log)

        def band(domain: Domain | None) -> list[_Band]:
            is_range = isinstance(domain, Range)
            return [(axis.share(domain.low - margin), axis.share(domain.high + margin))] if is_range else []  # type: ignore[union-attr]

        ((left, right),) = band(now := self._search_state.space[name])
        closed = [
            (start, end) for start, end in ((0, left), (right, 1)) if end > start and axis.low < axis.high
        ]
        dots = self._dots(lambda at: axis.share(self._trials[at].params[name]))
        ticks, picked = axis.ticks(whole=extent.is_integer), band(self._search_state.picked.get(name))
        ticks = ticks[:: 1 + (sum(len(label) for _, label in ticks) > _TICKS_ROOM)]
        return ScorePlot(name, str(now), ticks, dots, closed=closed, picked=picked, axis=axis)

    def _over_choices(self, name: str, extent: Choices) -> ScorePlot:
        now, picked = self._search_state.space[name], self._search_state.picked.get(name) or Choices(())
        count, places = len(extent.labels), {label: at for at, label in enumerate(extent.labels)}

        def bands(labels: Iterable[object]) -> list[_Band]:
            return [(places[label] / count, (places[label] + 1) / count) for label in labels]  # type: ignore[index]

        # Spread evenly by the golden ratio, so that equal scores do not hide each other.
        dots = self._dots(
            lambda at: (places[self._trials[at].params[name]] + 0.25 + at * 0.618 % 1 / 2) / count
        )
        if count > MAX_BUTTONS:
            return ScorePlot(name, f"{count:,} choices", [], dots)
        return ScorePlot(
            name,
            "" if now == extent else str(now),
            [],
            dots,
            closed=bands(label for label in places if not now.holds(label)),
            picked=bands(filter(picked.holds, places)),
            choices=[(str(label), picked.holds(label)) for label in places],
        )

    def _dots(self, share: Callable[[int], float]) -> dict[str, str]:
        """Dots that would cover each other are drawn once."""
        kinds = {"pruned": self._scores.keys() - self._done.keys(), "done": self._done, "best": self._best}
        spots = {
            kind: {(round(share(at) * WIDTH / 3) * 3, self._y(self._scores[at]) // 3 * 3) for at in positions}
            for kind, positions in kinds.items()
        }
        return {
            kind: "".join(f"M{x} {y}h0" for x, y in sorted(found)) for kind, found in spots.items() if found
        }

    def _y(self, score: float) -> int:
        share = self._axis.share(score) if self._axis.holds(score) else -1
        return round((1 - min(max(share, -0.05), 1.08)) * HEIGHT)


def _score_axis(scores: dict[int, float], *, maximizes: bool) -> Axis:
    """One trial that diverges must not press all the others onto a line."""
    ranked = sorted(scores.values(), reverse=maximizes) or [0.0]
    best, worst = ranked[0], ranked[-1]
    if not maximizes and 0 < best < ranked[len(ranked) // 2] / 20:
        return Axis(best, worst, logarithmic=True)
    far = best + _FAR * (ranked[len(ranked) * 3 // 4] - best)
    worst = far if 0 < abs(far - best) < abs(worst - best) else worst
    return Axis(min(best, worst), max(best, worst))
