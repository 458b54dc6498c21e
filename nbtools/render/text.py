"""Views as plain text, for the saved notebook's `text/plain`."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator

from ..events import Notice
from ..transcript.call import Call
from ..transcript.conversation import Conversation
from ..transcript.turn import Text, TurnRecord
from .call_selection import choose_calls, tally
from .html.cards import call_state
from .html.partials import draws_result
from .html.renderer import MAX_FOLLOW_UPS, cause
from .quantities import read_bar
from .tables.table import is_tabular, table_text, tables_of
from .values import clipped, in_full, signature


def record_text(record: TurnRecord | Call) -> str:
    if isinstance(record, TurnRecord):
        first, *follow_ups = sorted(record.thread(), key=lambda turn: turn.number)
        return turns_text([first, *follow_ups[-MAX_FOLLOW_UPS:]], prompts=False)
    return call_text(record, result=True)


def turns_text(turns: Iterable[TurnRecord], *, prompts: bool = True) -> str:
    return "\n\n".join(part for turn in turns for part in _turn_parts(turn, prompts) if part)


def board_text(conversation: Conversation) -> str:
    tasks = list(conversation.tasks)
    calls, omission = choose_calls(tasks)
    lines = [f"Tasks: {', '.join(tally(tasks)) or 'none yet'}", *map(_call_line, calls), omission]
    return "\n".join(lines).rstrip()


def call_text(call: Call, *, result: bool = False) -> str:
    """A call's line, with its bars, log, tables and error under it.

    A result that the card keeps folded is written only if `result` is set.
    """
    parts = [f"{bar.label} {read_bar(bar, succeeded=True).count}".strip() for bar in call.bars.values()]
    if call.nested:
        parts.append(turns_text([call.nested], prompts=False))
    parts.append(clipped("\n".join(line.text for line in call.log.lines() if line.text)))
    parts.extend(map(table_text, tables_of(call)))
    if call.value is not None and not is_tabular(call.value) and (result or draws_result(call)):
        parts.append(in_full(call.value))
    parts.append(clipped(call.traceback or call.error))
    return "\n".join([_call_line(call), *(textwrap.indent(part.rstrip(), "  ") for part in parts if part)])


def _call_line(call: Call) -> str:
    return f"{call.name}({signature(call.arguments)}): {call_state(call)}"


def _turn_parts(turn: TurnRecord, prompts: bool) -> Iterator[str]:
    if turn.prompt is None and turn.answers:
        yield f"[{cause(turn)}]"
    elif turn.prompt and prompts:
        yield textwrap.indent(turn.prompt, "> ")
    segments = list(turn.segments)
    calls, omission = choose_calls([segment for segment in segments if isinstance(segment, Call)])
    drawn = set(calls)
    for segment in segments:
        match segment:
            case Text(reasoning=False):
                yield "".join(segment.pieces).strip()
            case Call() if segment in drawn:
                yield call_text(segment)
            case Notice(text):
                yield f"[{text}]"
    yield from (omission, turn.error, "[Stopped]" if turn.status == "cancelled" else "", turn.hold)
