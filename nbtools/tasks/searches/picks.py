"""What the user marks in a search's card, and its button Search here."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from ...transcript.call import Call
from ...transcript.failures import describe
from ...transcript.search_state import SearchState
from ...transcript.space import Choices, Domain, Range

#: How many trials the button adds to a search that has ended.
MORE_TRIALS = 20
SEARCH_HERE, SEARCH_MORE = "Search here", f"Search here, {MORE_TRIALS} more trials"


def offer_picks(search: SearchState, call: Call, steer: Callable[..., object]) -> None:
    def search_here(trials: int) -> None:
        if picked := search.picked:
            _mark(search, {})
            try:
                steer(space=picked, trials=trials)
            except Exception as error:
                call.note(f"It cannot search there. {describe(error)}")

    search.actions = {
        "drag": partial(_drag, search),
        "choose": partial(_choose, search),
        "Clear": partial(_mark, search, {}),
        SEARCH_HERE: partial(search_here, 0),
        SEARCH_MORE: partial(search_here, MORE_TRIALS),
    }


def _mark(search: SearchState, picked: dict[str, Domain]) -> None:
    search.picked = picked
    search.touch()


def _pick(search: SearchState, name: str, domain: Domain | None) -> None:
    picked = search.picked | {name: domain}
    _mark(search, {name: one for name in search.space if (one := picked.get(name))})


def _drag(search: SearchState, place: str = "0", *ends: str) -> None:
    """The page gives the parameter's place, and the values between which the pointer went. None clears it."""
    name = list(search.space)[int(place)]
    if not isinstance(first := search.first_space[name], Range) or not ends:
        return _pick(search, name, None)
    low, high = sorted(map(float, ends))
    # The pointer is good for about two digits of the width.
    spans = (min(low, high - low), min(high, high - low)) if first.log else (high - low,) * 2
    digits = (1 - math.floor(math.log10(span)) if span > 0 else 12 for span in spans)
    extent = search.extent(name, search.trials)
    assert isinstance(extent, Range)
    low, high = (
        min(max(round(*pair), extent.low), extent.high) for pair in zip((low, high), digits, strict=True)
    )
    marked = first.between(low, high)
    return _pick(search, name, marked if marked.low <= marked.high else None)


def _choose(search: SearchState, place: str = "0", choice: str = "0") -> None:
    """A second click takes the choice away again."""
    name = list(search.space)[int(place)]
    if isinstance(first := search.first_space[name], Choices):
        before, label = search.picked.get(name), first.labels[int(choice)]
        labels = tuple(one for one in first.labels if (one is label) != bool(before and before.holds(one)))
        _pick(search, name, Choices(labels) if labels else None)
