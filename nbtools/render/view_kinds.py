"""The kinds of view: a turn or a task, the board, the chat, and a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Generic, TypeVar

from markupsafe import Markup

from ..transcript.call import Call
from ..transcript.conversation import Conversation
from ..transcript.turn import TurnRecord
from ..transcript.watched import ENDED, Watched
from .call_selection import choose_calls, tally
from .fragments import Fragment, box
from .html.renderer import Renderer
from .quantities import counted, spending
from .tables.exploration import LoneTable, tables_in
from .tables.table import table_text
from .templating import macro, note_fragment
from .text import board_text, record_text, turns_text
from .turn_parts import RESET

#: The newest turns that the chat draws, and that it leaves in the saved notebook.
MAX_TURNS = 2000
MAX_SAVED_TURNS = 50
#: Turns are cached in groups, so that a frame skips the old ones quickly.
_GROUP = 40

Subject = TypeVar("Subject", bound=Watched)


@dataclass(frozen=True)
class ViewKind(Generic[Subject]):
    """How one kind of view shows its subject."""

    draw: Callable[[Renderer, Subject], Fragment]
    text: Callable[[Subject], str]
    settled: Callable[[Subject], bool]
    #: Whether it can change again after it has settled, and so stays a widget where the page needs one.
    ongoing: bool = False
    #: Whether it lists turns with their prompts. It may then be large.
    prompts: bool = False


def heading(conversation: Conversation) -> Fragment:
    facts = [counted(len(conversation.turns), "turn"), *spending(conversation.usage), *conversation.limits]
    return Fragment("heading", macro("turn.heading")("Conversation", facts))


def _board(renderer: Renderer, conversation: Conversation) -> Fragment:
    tasks = list(conversation.tasks)
    calls, omission = choose_calls(tasks)
    title = Fragment("heading", macro("turn.heading")("Tasks", tally(tasks) or ["none yet"]))
    cards = (renderer.card(call, "board") for call in calls)
    return box("view", "nbt", [box("board", "nbt-board", [title, *cards, note_fragment("more", omission)])])


def with_resets(
    renderer: Renderer, conversation: Conversation, turns: Sequence[TurnRecord], start: int = 0
) -> Iterator[Fragment | None]:
    """The turns from position `start` on, with a note wherever the model's memory begins anew."""
    for count, turn in enumerate(turns, start + 1):
        yield renderer.turn(turn)
        if count in conversation.resets:
            yield note_fragment(f"reset {count}", RESET)


def _turns(renderer: Renderer, conversation: Conversation) -> list[Fragment | None]:
    def draw(start: int, group: Sequence[TurnRecord]) -> Fragment:
        return box(str(start), "nbt-turns", with_resets(renderer, conversation, group, start))

    count = len(conversation.turns)
    first = max(0, (count - MAX_TURNS) // _GROUP * _GROUP if renderer.live else count - MAX_SAVED_TURNS)
    omission = f"{counted(first, 'earlier turn')} not shown. agent.export() saves them all."
    parts = [note_fragment("more", omission if first else "")]
    for start in range(first, count, _GROUP):
        group = conversation.turns[start : start + _GROUP]
        stamp = sum(map(attrgetter("version"), group)) + len(conversation.resets)
        parts.append(renderer.cached(group[0], "group", stamp, partial(draw, start, group)))
    return parts


def _chat(renderer: Renderer, conversation: Conversation) -> Fragment:
    turns = _turns(renderer, conversation)
    if not renderer.live:
        return box("view", "nbt", [heading(conversation), *turns])
    parts = [
        heading(conversation),
        Fragment("turns", macro("turn.scroller")(), turns),
        *map(renderer.hold, {turn.hold: turn for turn in list(conversation.held)}.values()),
        renderer.permissions(conversation.turns[-_GROUP:]),
        Fragment("composer", macro("turn.composer")()),
    ]
    return box("view", "nbt", [box("chat", "nbt-chat", parts)])


def _table(renderer: Renderer, table: LoneTable) -> Fragment:
    shell = Markup('<div data-call="{}"></div>').format(table.number)
    empty = note_fragment("none", "No rows." if table.settled else "No rows yet.")
    return box("view", "nbt", [Fragment("table", shell, [renderer.tables(table) or empty])])


def _table_text(table: LoneTable) -> str:
    return "".join(table_text(shown.table) for shown in tables_in(table)) or "No rows."


def _tasks_settled(conversation: Conversation) -> bool:
    return all(call.settled for call in reversed(conversation.tasks))


def _all_settled(conversation: Conversation) -> bool:
    ended = all(turn.status in ENDED for turn in reversed(conversation.turns))
    return ended and _tasks_settled(conversation)


def _latest_text(conversation: Conversation) -> str:
    return turns_text(conversation.turns[-MAX_SAVED_TURNS:])


RECORD: ViewKind[TurnRecord | Call] = ViewKind(Renderer.view, record_text, attrgetter("settled"))
TABLE = ViewKind(_table, _table_text, attrgetter("settled"), ongoing=True)
BOARD = ViewKind(_board, board_text, _tasks_settled, ongoing=True)
CHAT = ViewKind(_chat, _latest_text, _all_settled, ongoing=True, prompts=True)
