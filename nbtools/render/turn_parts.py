"""What a turn shows, in any form. The page, plain text, the export and the terminal each draw these parts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..events import Notice
from ..transcript.approval import Approval
from ..transcript.call import Call
from ..transcript.turn import ReplyText, Segment, TurnRecord
from .call_selection import choose_calls
from .quantities import counted

#: The most follow-ups in one cell's view; the newest are drawn.
MAX_FOLLOW_UPS = 200
#: Stands in a list of turns where the agent was reset.
RESET = "The agent was reset: the model's memory begins here."


@dataclass(frozen=True)
class Note:
    """A sentence from nbtools, set apart from the model's words."""

    text: str
    alarming: bool = False


#: Only the page draws an `Approval`, since it has the buttons.
TurnPart = ReplyText | Call | Note | Approval


def part_of(segment: Segment) -> TurnPart:
    """How a segment is shown. A new kind of segment is added here."""
    return Note(segment.text) if isinstance(segment, Notice) else segment


def turn_parts(turn: TurnRecord) -> Iterator[tuple[int, TurnPart]]:
    """The reply's parts, each with its segment's position. One note stands for calls past the limit."""
    parts = list(map(part_of, list(turn.segments)))
    calls, omission = choose_calls([part for part in parts if isinstance(part, Call)])
    drawn = set(calls)
    for place, part in enumerate(parts):
        if not isinstance(part, Call) or part in drawn:
            yield place, part
        elif omission:
            yield place, Note(omission)
            omission = ""


def turns_in_view(turn: TurnRecord) -> tuple[list[TurnRecord], int]:
    """A turn and its newest follow-ups, and the number of older ones that are left out."""
    first, *follow_ups = sorted(turn.thread(), key=lambda one: one.number)
    return [first, *follow_ups[-MAX_FOLLOW_UPS:]], max(len(follow_ups) - MAX_FOLLOW_UPS, 0)


def cause(turn: TurnRecord) -> str:
    """What woke a turn, as in `Follow-up on profile`."""
    names = list(dict.fromkeys(call.name for call in turn.answers))
    if not names:
        return "Follow-up"
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    calls = f" ({counted(len(turn.answers), 'task')})" if len(turn.answers) > len(names) else ""
    return f"Follow-up on {', '.join(names[:3])}{more}{calls}"
