"""What a search adds to its batch's card: the best trial, the plots, Search here, and the changes."""

from __future__ import annotations

from collections.abc import Callable

from markupsafe import Markup

from ...tasks.searches.picks import SEARCH_HERE, SEARCH_MORE
from ...transcript.items import Items
from ...transcript.search_state import SearchState
from ...transcript.space import space_text
from ..charts.plot import HEIGHT, WIDTH
from ..charts.scores import ScorePlots
from ..fragments import Fragment, box
from ..quantities import best_trial, counted
from ..templating import macro
from ..values import clipped

_MOST_CHANGES = 50


def best_line(items: Items) -> Fragment | None:
    best = best_trial(items)
    return Fragment("best", macro("search.best")(*best)) if best else None


def score_plots(items: Items, search: SearchState, *, live: bool) -> Fragment:
    plots, draw = ScorePlots(items, search), macro("search.plot")
    number, size = search.number if live else 0, (WIDTH, HEIGHT)
    parts = [Fragment("trials", draw(plots.over_trials(), plots.ticks, size))]
    for place, plot in enumerate(plots.by_parameter()):
        parts.append(Fragment(str(place), draw(plot, plots.ticks, size, number, place)))
    return box("scores", "nbt-scores", parts)


def offer(search: SearchState, buttons: Callable[[list[str]], Markup], *, has_ended: bool) -> Fragment:
    """It is always there in a live card, so that picking moves nothing."""
    picked = space_text(search.picked)
    names = [SEARCH_MORE if has_ended else SEARCH_HERE, "Clear"] if picked else []
    return Fragment("offer", macro("search.offer")(clipped(picked, 300), buttons(names)))


def changes(search: SearchState) -> Fragment | None:
    """The newest first, since only a few are in sight without scrolling."""
    lines = [clipped(str(change), 300) for change in reversed(search.changes[-_MOST_CHANGES:])]
    if hidden := len(search.changes) - len(lines):
        lines.append(f"{counted(hidden, 'earlier change')} not shown.")
    return Fragment("changes", macro("search.changes")(lines)) if lines else None
