"""The line that names work from an earlier run of a cell."""

from __future__ import annotations

from operator import attrgetter

from ..prompts.summary import clip
from ..transcript.call import Call
from ..transcript.earlier_work import EarlierWork, pending_in
from ..transcript.turn import TurnRecord
from .call_selection import MAX_CARDS, tally
from .fragments import Fragment, box
from .html.renderer import Renderer
from .quantities import counted
from .templating import macro
from .text import record_text
from .values import signature
from .view_kinds import ViewKind

_MOST_NAMED = 3


def _name(one: TurnRecord | Call) -> str:
    if isinstance(one, TurnRecord):
        return f"the reply to “{clip(one.prompt, 60)}”" if one.prompt else "a follow-up"
    total = one.items and one.items.inputs.total
    words = [counted(total, "item") if total else "", signature(one.arguments)]
    return f"{one.name}({', '.join(filter(None, words))})"


def _sentence(work: EarlierWork) -> str:
    names = ", ".join(map(_name, work.named[:_MOST_NAMED]))
    if (more := len(work.named) - _MOST_NAMED) > 0:
        names += f" and {more:,} more"
    tasks = [one for one in work.named if isinstance(one, Call)]
    state = ", ".join(tally(tasks)) if len(tasks) > 1 else (tasks or work.named)[0].status
    return f"From an earlier run of this cell: {names}, {state.replace('running', 'still running')}."


def _draw(renderer: Renderer, work: EarlierWork) -> Fragment:
    is_pending = any(map(pending_in, work.records))
    names = ["Show"] * (is_pending and not work.is_shown) + ["Cancel"] * is_pending
    line = Fragment("earlier", macro("turn.hold")(_sentence(work), renderer.buttons(work, names)))
    shown = [
        box(f"record {record.number}", "nbt-turns", renderer.view(record).children or ())
        for record in work.records[: MAX_CARDS * work.is_shown]
    ]
    return box("view", "nbt", [line, *shown])


def _text(work: EarlierWork) -> str:
    return "\n\n".join([_sentence(work), *map(record_text, work.records[: MAX_CARDS * work.is_shown])])


EARLIER_WORK = ViewKind(_draw, _text, attrgetter("settled"))
