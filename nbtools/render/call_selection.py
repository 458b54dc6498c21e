"""Which calls are drawn, where there are too many to draw."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..transcript.call import Call

#: The most cards in one turn, or on the board.
MAX_CARDS = 100

_URGENCY = {"running": 1, "failed": 2}


def choose_calls(calls: Sequence[Call]) -> tuple[Sequence[Call], str]:
    """The calls to draw, in their order, and a sentence about the others if there are any."""
    if len(calls) <= MAX_CARDS:
        return calls, ""
    ranked = sorted(calls, key=lambda call: (_urgency(call), -call.number))
    drawn, others = ranked[:MAX_CARDS], ranked[MAX_CARDS:]
    sentence = f"{len(others):,} more not shown: {', '.join(tally(others))}."
    return sorted(drawn, key=lambda call: call.number), sentence


def tally(calls: Sequence[Call]) -> list[str]:
    """As in `["2 running", "5 done"]`."""
    counts: Counter[str] = Counter(call.status for call in calls)
    order = ("running", "queued", "done", "failed", "cancelled")
    return [f"{counts[status]:,} {status}" for status in order if counts[status]]


def _urgency(call: Call) -> int:
    return 0 if call.approval and call.approval.is_open else _URGENCY.get(call.status, 3)
