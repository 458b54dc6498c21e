"""Records as a terminal needs them: entries that are written once and scroll away, and what is still open."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import monotonic

from ..events import Notice
from ..render.html.renderer import cause
from ..render.quantities import spending
from ..transcript.call import Call
from ..transcript.turn import Segment, Text, TurnRecord
from ..transcript.watched import ENDED

_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")


@dataclass(frozen=True)
class Heading:
    """Whose words come next: the prompt, or what woke the turn."""

    text: str
    typed: bool


@dataclass(frozen=True)
class Words:
    """Whole Markdown blocks of a reply."""

    text: str


@dataclass(frozen=True)
class Remark:
    text: str
    alarming: bool = False


@dataclass(frozen=True)
class Underway:
    """A call that has been started, or that still runs."""

    call: Call
    just_started: bool


@dataclass(frozen=True)
class Ended:
    call: Call
    #: A call with no reply beside it shows its result.
    alone: bool


Entry = Heading | Words | Remark | Underway | Ended


class _Blocks:
    """Cuts a growing text between Markdown blocks, and looks at each line once."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.begun = False
        self._taken = 0
        self._lines: list[str] = []
        self._line = ""
        self._fence = ""

    def tail(self, lines: int) -> str:
        """The end of the open block, behind its fence if that is out of sight."""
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


class Bookmark:
    """How much of one turn has been written."""

    def __init__(self, turn: TurnRecord) -> None:
        self.turn = turn
        self.headed = self.closed = False
        self.segments = self.follow_ups = 0
        self.blocks: _Blocks | None = None
        #: Stretches of text since the last call, any of which a restarted reply takes back.
        self.revocable: list[tuple[int, Segment]] = []
        self.hold = ""


@dataclass
class _Open:
    alone: bool
    reported: float
    announced: bool = False


class Feed:
    """Follows turns and calls, and holds on to none that has nothing left to write.

    One thread at a time may use it. `wake` is called on whichever thread changes a record.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        #: The turns that are queued or running, and the calls that have not ended.
        self.turns: dict[Bookmark, None] = {}
        self.calls: dict[Call, _Open] = {}
        self._wake = wake
        self._touched: set[Bookmark] = set()
        self._speaker = 0

    def follow(self, record: TurnRecord | Call) -> None:
        if isinstance(record, Call):
            record.watch(self._wake)
            self.calls[record] = _Open(True, monotonic())
            return
        mark, touched, wake = Bookmark(record), self._touched, self._wake

        def touch() -> None:
            touched.add(mark)
            wake()

        record.watch(touch)
        touched.add(mark)

    def take(self, report_after: float | None) -> Iterator[Entry]:
        """What has become final since the last time, and the calls unheard of for `report_after` seconds."""
        for mark in sorted(self._due(), key=lambda mark: (mark.turn.started or 0, mark.turn.number)):
            yield from self._advance(mark)
        yield from self._sweep()
        for call, state in self.calls.items():
            if report_after and call.bars and monotonic() - state.reported >= report_after:
                state.reported = monotonic()
                yield Underway(call, just_started=False)

    def _due(self) -> list[Bookmark]:
        # Settled before any turn is read, so that one which begins meanwhile cannot overtake the one before.
        marks, unseen = dict(self.turns), True
        while unseen:
            unseen = False
            for mark in list(self._touched):
                self._touched.discard(mark)
                marks[mark] = None
                for turn in mark.turn.follow_ups[mark.follow_ups :]:
                    mark.follow_ups += 1
                    if turn.home is mark.turn:
                        self.follow(turn)
                        unseen = True
        self.turns = {mark: None for mark in marks if not mark.closed}
        return [mark for mark in marks if mark.turn.status != "queued"]

    def _advance(self, mark: Bookmark) -> Iterator[Entry]:
        turn = mark.turn
        status = turn.status
        if not mark.headed:
            yield from self._sweep(turn.started or math.inf)
            yield from self._speak(mark)
        for entry in self._segments(mark, ended=status in ENDED):
            yield from self._sweep()
            yield from self._speak(mark)
            yield entry
        if status in ENDED and not mark.closed:
            mark.closed, mark.revocable = True, []
            del self.turns[mark]
            yield from self._sweep()
            if ending := turn.error or ("Stopped." if status == "cancelled" else ""):
                yield from self._speak(mark)
                yield Remark(ending, alarming=status == "failed")
            elif turn.usage.tokens:
                yield Remark(" · ".join(spending(turn.usage)))
        if (hold := turn.hold) != mark.hold:
            mark.hold = hold
            if hold:
                yield Remark(hold, alarming=True)

    def _segments(self, mark: Bookmark, *, ended: bool) -> Iterator[Entry]:
        segments = mark.turn.segments
        while mark.revocable and segments[(at := mark.revocable[-1][0]) : at + 1] != [mark.revocable[-1][1]]:
            mark.segments, _ = mark.revocable.pop()
            if not mark.blocks or mark.blocks.begun:
                yield Remark("The reply broke off, and starts again.")
            mark.blocks = None
        for segment in segments[mark.segments :]:
            yield from self._words(mark, whole=True)
            if isinstance(segment, Text):
                mark.revocable.append((mark.segments, segment))
                mark.blocks = _Blocks(segment)
            else:
                mark.revocable.clear()
            mark.segments += 1
            if isinstance(segment, Call):
                self.calls.setdefault(segment, _Open(False, monotonic()))
            elif isinstance(segment, Notice):
                yield Remark(segment.text)
        yield from self._words(mark, whole=ended)

    def _words(self, mark: Bookmark, *, whole: bool) -> Iterator[Entry]:
        if mark.blocks and not mark.blocks.text.reasoning:
            yield from map(Words, mark.blocks.take(whole=whole))
        if whole:
            mark.blocks = None

    def _speak(self, mark: Bookmark) -> Iterator[Entry]:
        """A turn's heading, and a short one again whenever another turn has come between."""
        turn = mark.turn
        if self._speaker != turn.number or not mark.headed:
            text = turn.prompt or (cause(turn) if turn.answers else "")
            if text and mark.headed:
                text = f"{' '.join(text[:60].split())}{'…' * (len(text) > 60)} (continued)"
            self._speaker, mark.headed = turn.number, True
            if text:
                yield Heading(text, typed=turn.prompt is not None)
            if names := ", ".join(
                f"@{attached.name}" for attached in turn.attachments if text == turn.prompt
            ):
                yield Remark(f"Sent with a summary of {names}.")

    def _sweep(self, until: float = math.inf) -> Iterator[Entry]:
        """The starts of tasks, and the calls that had ended by that time."""
        for call, state in list(self.calls.items()):
            settled = call.settled and (call.ended or 0) <= until
            if call.task_id and not state.announced and not (settled and state.alone):
                state.announced = True
                yield Underway(call, just_started=True)
            if settled:
                del self.calls[call]
                yield Ended(call, state.alone)
