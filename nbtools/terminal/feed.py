"""Records as a terminal needs them: entries that are written once and scroll away, and what is still open."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import monotonic

from ..render.quantities import spending
from ..render.turn_parts import Note, cause, part_of
from ..transcript.call import Call
from ..transcript.turn import ReplyText, TurnRecord
from ..transcript.watched import ENDED

_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")


@dataclass(frozen=True)
class Heading:
    """A turn's prompt, or what woke it."""

    text: str
    typed: bool


@dataclass(frozen=True)
class ReplyBlock:
    """Whole Markdown blocks of a reply."""

    text: str


@dataclass(frozen=True)
class CallRunning:
    """A call that has been started, or that still runs."""

    call: Call
    just_started: bool


@dataclass(frozen=True)
class CallEnded:
    call: Call
    #: A call with no reply beside it shows its result.
    alone: bool


FeedEntry = Heading | ReplyBlock | Note | CallRunning | CallEnded


class _BlockSplitter:
    """Cuts a growing text between Markdown blocks, and looks at each line once."""

    def __init__(self, text: ReplyText) -> None:
        self.text = text
        self.begun = False
        self._taken = 0
        self._lines: list[str] = []
        self._line = ""
        self._fence = ""

    def tail(self, lines: int) -> str:
        """The end of the open block, with its opening code fence if that is above those lines."""
        fence = [self._fence] * bool(self._fence and len(self._lines) > lines)
        return "\n".join([*fence, *self._lines[-lines:], self._line[-2000:]]).strip("\n")

    def take(self, *, whole: bool) -> Iterator[str]:
        fresh = self.text.pieces[self._taken :]
        self._taken += len(fresh)
        *ended, self._line = (self._line + "".join(fresh) + "\n" * whole).split("\n")
        for line in ended:
            yield from self._cut_before(line)
            self._lines.append(line := line.removesuffix("\r"))
            if self._fence and line.strip().startswith(self._fence) and not line.strip(f" {self._fence}"):
                self._fence = ""
            elif not self._fence and (opening := _FENCE.match(line)):
                self._fence = opening[1]
        yield from self._cut() if whole else self._cut_before(self._line)

    def _cut_before(self, line: str) -> Iterator[str]:
        if line[:1].strip() and self._lines and not self._lines[-1].strip() and not self._fence:
            yield from self._cut()

    def _cut(self) -> Iterator[str]:
        block, self._lines = "\n".join(self._lines).strip("\n").rstrip(), []
        if block:
            self.begun = True
            yield block


class TurnCursor:
    """How much of one turn has been written."""

    def __init__(self, turn: TurnRecord) -> None:
        self.turn = turn
        self.has_heading = self.closed = False
        self.segments = self.follow_ups = 0
        self.blocks: _BlockSplitter | None = None
        #: The texts since the last other segment, with their positions. A restarted reply removes them.
        self.restartable: list[tuple[int, ReplyText]] = []
        self.hold = ""


@dataclass
class _FollowedCall:
    alone: bool
    reported: float = field(default_factory=monotonic)
    announced: bool = False


class Feed:
    """Follows turns and calls, and drops each once all of it is written.

    One thread at a time may use it. `wake` is called on whichever thread changes a record.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        #: The turns that are queued or running, and the calls that have not ended.
        self.turns: dict[TurnCursor, None] = {}
        self.calls: dict[Call, _FollowedCall] = {}
        self._wake = wake
        self._touched: set[TurnCursor] = set()
        self._last_turn = 0

    def follow(self, record: TurnRecord | Call) -> None:
        if isinstance(record, Call):
            record.watch(self._wake)
            self.calls[record] = _FollowedCall(alone=True)
            return
        cursor, touched, wake = TurnCursor(record), self._touched, self._wake

        def touch() -> None:
            touched.add(cursor)
            wake()

        record.watch(touch)
        touched.add(cursor)

    def take(self, report_after: float | None) -> Iterator[FeedEntry]:
        """The entries that are new and final, and progress for calls silent for `report_after` seconds."""
        for cursor in sorted(self._due(), key=lambda cursor: (cursor.turn.started or 0, cursor.turn.number)):
            yield from self._advance(cursor)
        yield from self._call_changes()
        for call, state in self.calls.items():
            if report_after and call.bars and monotonic() - state.reported >= report_after:
                state.reported = monotonic()
                yield CallRunning(call, just_started=False)

    def _due(self) -> list[TurnCursor]:
        # The list is fixed before any turn is read, so a turn that begins meanwhile is written in order.
        cursors, unseen = dict(self.turns), True
        while unseen:
            unseen = False
            for cursor in list(self._touched):
                self._touched.discard(cursor)
                cursors[cursor] = None
                for turn in cursor.turn.follow_ups[cursor.follow_ups :]:
                    cursor.follow_ups += 1
                    if turn.home is cursor.turn:
                        self.follow(turn)
                        unseen = True
        self.turns = {cursor: None for cursor in cursors if not cursor.closed}
        return [cursor for cursor in cursors if cursor.turn.status != "queued"]

    def _advance(self, cursor: TurnCursor) -> Iterator[FeedEntry]:
        turn = cursor.turn
        status = turn.status
        if not cursor.has_heading:
            yield from self._call_changes(turn.started or math.inf)
            yield from self._heading(cursor)
        for entry in self._segments(cursor, ended=status in ENDED):
            yield from self._call_changes()
            yield from self._heading(cursor)
            yield entry
        if status in ENDED and not cursor.closed:
            cursor.closed, cursor.restartable = True, []
            del self.turns[cursor]
            yield from self._call_changes()
            if ending := turn.error or ("Stopped." if status == "cancelled" else ""):
                yield from self._heading(cursor)
                yield Note(ending, alarming=status == "failed")
            elif turn.usage.tokens:
                yield Note(" · ".join(spending(turn.usage)))
        if (hold := turn.hold) != cursor.hold:
            cursor.hold = hold
            if hold:
                yield Note(hold, alarming=True)

    def _segments(self, cursor: TurnCursor, *, ended: bool) -> Iterator[FeedEntry]:
        segments = cursor.turn.segments
        while cursor.restartable:
            at, text = cursor.restartable[-1]
            if segments[at : at + 1] == [text]:
                break
            cursor.segments, _ = cursor.restartable.pop()
            if not cursor.blocks or cursor.blocks.begun:
                yield Note("The reply broke off, and starts again.")
            cursor.blocks = None
        for segment in segments[cursor.segments :]:
            yield from self._reply_blocks(cursor, whole=True)
            if not isinstance(segment, ReplyText):
                cursor.restartable.clear()
            match part := part_of(segment):
                case ReplyText():
                    cursor.restartable.append((cursor.segments, part))
                    cursor.blocks = _BlockSplitter(part)
                case Call():
                    self.calls.setdefault(part, _FollowedCall(alone=False))
                case Note():
                    yield part
            cursor.segments += 1
        yield from self._reply_blocks(cursor, whole=ended)

    def _reply_blocks(self, cursor: TurnCursor, *, whole: bool) -> Iterator[FeedEntry]:
        if cursor.blocks and not cursor.blocks.text.reasoning:
            yield from map(ReplyBlock, cursor.blocks.take(whole=whole))
        if whole:
            cursor.blocks = None

    def _heading(self, cursor: TurnCursor) -> Iterator[FeedEntry]:
        """A turn's heading, and a short one again whenever another turn has come between."""
        turn = cursor.turn
        if self._last_turn != turn.number or not cursor.has_heading:
            text = turn.prompt or (cause(turn) if turn.answers else "")
            if text and cursor.has_heading:
                text = f"{' '.join(text[:60].split())}{'…' * (len(text) > 60)} (continued)"
            self._last_turn, cursor.has_heading = turn.number, True
            if text:
                yield Heading(text, typed=turn.prompt is not None)
            if turn.attachments and text == turn.prompt:
                names = ", ".join(f"@{attached.name}" for attached in turn.attachments)
                yield Note(f"Sent with a summary of {names}.")

    def _call_changes(self, until: float = math.inf) -> Iterator[FeedEntry]:
        """The starts of tasks, and the calls that had ended by that time."""
        for call, state in list(self.calls.items()):
            settled = call.settled and (call.ended or 0) <= until
            if call.task_id and not state.announced and not (settled and state.alone):
                state.announced = True
                yield CallRunning(call, just_started=True)
            if settled:
                del self.calls[call]
                yield CallEnded(call, state.alone)
