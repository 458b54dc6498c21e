"""Turns and calls as fragments. The live view and the saved output both come from here."""

from __future__ import annotations

import base64
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, cast
from weakref import WeakKeyDictionary, WeakValueDictionary

from markupsafe import Markup

from ...transcript.approval import Approval
from ...transcript.call import Call
from ...transcript.turn import STOP, Attachment, Remark, ReplyText, TurnRecord
from ...transcript.watched import Watched
from ..call_selection import MAX_CARDS
from ..fragments import Fragment, box, wrapped
from ..markdown.stream import MarkdownStream
from ..quantities import counted, spending
from ..tables.exploration import LoneTable, exploration_of, tables_in
from ..templating import macro, note_fragment
from ..turn_parts import MAX_FOLLOW_UPS, Note, cause, folded, gist, turn_parts, turns_in_view
from .cards import Card, Place, question
from .cell_changes import changed_cells

if TYPE_CHECKING:
    from ..tables.pacing import PacedTable

_STATES = {"queued": "Queued", "failed": "Failed", "cancelled": "Stopped"}
_ASKING = "Waiting for you"

_Texts = WeakKeyDictionary[ReplyText, "_TextRenderer"]


class Renderer:
    """Draws the records of one view, reusing whatever has not changed. It holds them weakly.

    One thread at a time may draw. Any thread may pass on a click.
    """

    def __init__(self, *, live: bool, prompts: bool = False, texts: _Texts | None = None) -> None:
        #: Whether there are controls. A saved view has none.
        self.live = live
        #: Whether every turn has a place of its own, under its prompt, as in the chat.
        self.prompts = prompts
        #: The last fragment of each record, or of each group of turns, with its stamp.
        self._drawn: WeakKeyDictionary[Watched, dict[str, tuple[int, Fragment]]] = WeakKeyDictionary()
        self._cards: WeakKeyDictionary[Call, Card] = WeakKeyDictionary()
        self._replies: _Texts = WeakKeyDictionary() if texts is None else texts
        self._records: WeakValueDictionary[int, Watched] = WeakValueDictionary()
        self._tables: WeakKeyDictionary[Watched, dict[str, PacedTable]] = WeakKeyDictionary()
        #: Whether another frame will follow, so that slow work can be left to it.
        self.defers_slow_work = False

    def for_saving(self) -> Renderer:
        """A renderer without controls, which shares the Markdown that this one has parsed."""
        return Renderer(live=False, prompts=self.prompts, texts=self._replies)

    def press(self, number: int, action: str) -> None:
        """Act on a button, if it is still on offer. Its name may be followed by arguments, after colons."""
        name, *arguments = action.split(":")
        if (record := self._records.get(number)) and (act := record.action(name)):
            cast("Callable[..., object]", act)(*arguments)

    def table_record(self, number: int) -> Call | LoneTable | None:
        """The record whose table a click was for."""
        record = self._records.get(number)
        return record if isinstance(record, Call | LoneTable) else None

    def tables(self, record: Call | LoneTable) -> Fragment | None:
        self._records[record.number] = record
        paced, running, drawn = self._tables.setdefault(record, {}), not record.settled, []
        for shown in tables_in(record):
            if shown.slot not in paced:
                from ..tables.pacing import PacedTable

                paced[shown.slot] = PacedTable()
            table = paced[shown.slot]
            drawn.append(
                table.draw(
                    record, shown, running=running, live=self.live, defers_slow_work=self.defers_slow_work
                )
            )
        return box("tables", "nbt-tables", drawn) if drawn else None

    def opened_row(self, call: Call) -> int | None:
        """The position of the row that the user has opened, in a table whose rows open."""
        return exploration_of(call).opened_row() if self.live else None

    def buttons(self, record: Watched, names: list[str] | None = None) -> Markup:
        self._records[record.number] = record
        names = list(record.actions) if names is None else names
        return macro("card.buttons")(record.number, names) if names and self.live else Markup()

    def cached(self, record: Watched, role: str, stamp: int, draw: Callable[[], Fragment]) -> Fragment:
        """What `draw` gave last time, if the stamp is the same and it needs no timed refresh."""
        drawn = self._drawn.setdefault(record, {})
        if role not in drawn or drawn[role][0] != stamp or drawn[role][1].refresh != math.inf:
            drawn[role] = stamp, draw()
        return drawn[role][1]

    def view(self, record: TurnRecord | Call) -> Fragment:
        """A call's card, or a turn with its follow-ups."""
        if isinstance(record, Call):
            return box("view", "nbt", [self.card(record, "alone")])
        (first, *follow_ups), hidden = turns_in_view(record)
        omission = f"{counted(hidden, 'earlier follow-up')} not shown." if hidden else ""
        earlier, everything = folded(follow_ups), [first, *follow_ups]
        later = [self._line(turn) if turn in earlier else self.turn(turn) for turn in follow_ups]
        takes_remarks = self.live and any(turn.steer and turn.status == "running" for turn in everything)
        remark_box = Fragment("composer", macro("turn.remark_box")()) if takes_remarks else None
        turns = [self.turn(first), note_fragment("more", omission), *later]
        return box(
            "view",
            "nbt",
            [*turns, remark_box, changed_cells(first, self.buttons), self.permissions(everything)],
        )

    def _line(self, turn: TurnRecord) -> Fragment:
        def draw() -> Fragment:
            head = Fragment("head", macro("turn.gist")(gist(turn)))
            shell = Markup('<details class="nbt-earlier" data-turn="{}"></details>').format(turn.number)
            return Fragment(
                f"line {turn.number}", shell, [head, box("turn", "nbt-turn", self._turn_fragments(turn))]
            )

        return self.cached(turn, "line", turn.version, draw)

    def permissions(self, turns: list[TurnRecord]) -> Fragment | None:
        """The tools that are always allowed. Permissions end with the kernel, so a saved view has none."""
        held = {one.name: one for turn in turns for one in turn.permissions} if self.live else {}
        lines = (
            Fragment(name, macro("turn.permission")(name, self.buttons(one))) for name, one in held.items()
        )
        return box("permissions", "nbt-permissions", lines) if held else None

    def hold(self, turn: TurnRecord) -> Fragment | None:
        """Why results are held back, and the button that goes on."""
        buttons = self.buttons(turn)
        if not (turn.hold or buttons):
            return None
        return Fragment(f"hold {turn.number}", macro("turn.hold")(turn.hold, buttons))

    def card(self, call: Call, place: Place) -> Fragment:
        def draw() -> Fragment:
            if call not in self._cards:
                self._cards[call] = Card(place)
            return self._cards[call].draw(call, self)

        stamp = sum(part.version for part in (call, call.approval, call.nested) if part)
        return self.cached(call, "card", stamp, draw)

    def turn(self, turn: TurnRecord) -> Fragment:
        def draw() -> Fragment:
            shell = macro("turn.frame")(turn.number, turn.prompt is None and bool(turn.answers))
            return Fragment(str(turn.number), shell, self._turn_fragments(turn))

        return self.cached(turn, "turn", turn.version, draw)

    def _turn_fragments(self, turn: TurnRecord) -> Iterator[Fragment | None]:
        status = turn.status
        if turn.prompt is not None and (self.prompts or turn.home):
            yield Fragment("prompt", macro("turn.prompt")(turn.prompt))
        stop = self.buttons(turn, [STOP] if turn.stop else [])
        woken = cause(turn) if turn.prompt is None and turn.answers else ""
        if woken or turn.credit or stop:
            yield Fragment("byline", macro("turn.byline")(woken, turn.credit, stop))
        if turn.attachments:
            yield self.cached(turn, "sent", len(turn.attachments), lambda: _attachments(turn.attachments))
        yield from self._reply(turn)
        for place, text in enumerate(turn.unsent):
            yield Fragment(f"unsent {place}", macro("turn.prompt")(text, unsent=True))
        if turn.error:
            failure = macro("card.failure")(turn.error, turn.traceback, status == "failed", folded=True)
            yield Fragment("error", failure)
        if pause := turn.pause:
            yield Fragment("pause", macro("card.pause")(pause.reason, "", self.buttons(pause)))
        state = _activity(turn) if status == "running" else _STATES.get(status, "")
        busy = status == "running" and state != _ASKING and not pause
        facts = [*spending(turn.usage, "replied in " if status == "done" else ""), *turn.limits]
        facts = [turn.waiting, *facts] if turn.waiting else facts
        yield Fragment("footer", macro("turn.footer")(busy, state, facts, turn.usage))
        if not self.prompts:
            for other in [other for other in turn.follow_ups if other.home is not turn][-MAX_FOLLOW_UPS:]:
                pointer = macro("turn.pointer")(other.number, cause(other), self.live)
                yield Fragment(f"to {other.number}", pointer)
        if self.prompts:  # Elsewhere it comes after the follow-ups.
            yield changed_cells(turn, self.buttons)
        if not (turn.hold and self.prompts and self.live):  # The chat has those at its foot.
            yield self.hold(turn)

    def _reply(self, turn: TurnRecord) -> Iterator[Fragment | None]:
        for place, part in turn_parts(turn):
            match part:
                case Call():
                    yield self.card(part, "turn")
                case ReplyText():
                    if part not in self._replies:
                        self._replies[part] = _TextRenderer()
                    growing = turn.status == "running" and place == len(turn.segments) - 1
                    yield self._replies[part].draw(part, place, growing=growing)
                case Note(remark=Remark() as remark):
                    yield Fragment(f"remark {place}", macro("turn.prompt")(remark.text))
                    yield _attachments(remark.attachments, f"sent {place}") if remark.attachments else None
                case Note(text):
                    yield note_fragment(f"note {place}", text)
                case Approval() if part.is_open:
                    yield Fragment(f"ask {place}", question(part, self))
                case Approval():
                    yield note_fragment(f"ask {place}", f"{part.name}: {part.denial.result() or 'approved.'}")


class _TextRenderer:
    """Draws one `ReplyText` again and again, keeping the blocks that are the same."""

    def __init__(self) -> None:
        self._stream = MarkdownStream()
        self._state = (0, False)
        self._blocks: list[tuple[Markup, Fragment | None]] = []
        self._drawn: Fragment | None = None

    def draw(self, text: ReplyText, place: int, *, growing: bool) -> Fragment | None:
        if (state := (len(text.pieces), growing)) != self._state:
            self._state, old, self._blocks = state, self._blocks, []
            for index, html in enumerate(self._stream.blocks(text.pieces, growing=growing)):
                same = index < len(old) and old[index][0] is html
                self._blocks.append(old[index] if same else (html, wrapped(str(index), html)))
            self._drawn = self._frame(text, place) if self._blocks else None
        return self._drawn

    def _frame(self, text: ReplyText, place: int) -> Fragment:
        body = box(f"text {place}", "nbt-md", (block for _, block in self._blocks))
        if not text.reasoning:
            return body
        summary = Fragment("head", Markup("<summary>Reasoning</summary>"))
        shell = Markup('<details class="nbt-aside"></details>')
        return Fragment(f"reasoning {place}", shell, [summary, body])


def _activity(turn: TurnRecord) -> str:
    """What a running turn is waiting for."""
    if turn.pause:
        return "Paused"
    state = "Waiting…" if turn.waiting else "Thinking…"
    for segment in turn.segments[-MAX_CARDS:]:
        approval = segment.approval if isinstance(segment, Call) else segment
        if isinstance(approval, Approval) and approval.is_open:
            return _ASKING
        if isinstance(segment, Call) and segment.task_id is None and not segment.settled:
            state = "Working…"
    return state


def _attachments(attachments: list[Attachment], key: str = "sent") -> Fragment:
    folds = (
        macro("turn.attachment")(sent.name, sent.text, base64.b64encode(sent.png or b"").decode())
        for sent in attachments
    )
    return Fragment(key, Markup("<div>{}</div>").format(Markup().join(folds)))
