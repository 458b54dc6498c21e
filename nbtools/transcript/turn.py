"""One turn: what was asked, and the reply's segments in order."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..events import (
    Event,
    Notice,
    ReasoningDelta,
    ReplyRestarted,
    TextDelta,
    ToolChunk,
    ToolFinished,
    ToolPartial,
    ToolStarted,
    Usage,
)
from .approval import Approval, Permission
from .call import Call
from .failures import describe, user_traceback
from .watched import ENDED, Status, Watched

if TYPE_CHECKING:
    from .call_group import CallGroup
    from .cells import ChangedCells
    from .pause import Pause

DEMO_MODEL = "demo (rule-based)"
#: The label of the button for `TurnRecord.stop`.
STOP = "Stop"


@dataclass(eq=False)
class ReplyText:
    """A stretch of the reply, or of the model's reasoning. `pieces` only grows."""

    reasoning: bool = False
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)


@dataclass(frozen=True)
class Attachment:
    """A variable that went with a prompt, exactly as the model got it."""

    name: str
    text: str
    png: bytes | None = None


@dataclass(frozen=True, eq=False)
class Remark:
    """What the user said to a running turn, at the place where the model got it."""

    text: str
    attachments: list[Attachment] = field(default_factory=list)


#: An `Approval` stands alone only for a Strands interrupt; a tool's own is on its `Call`.
Segment = ReplyText | Call | Notice | Approval | Remark


class TurnRecord(Watched):
    """What a turn's view shows. The agent's loop writes it; any thread may read it.

    It is touched whenever one of its calls, or a follow-up that it waits for, is touched.
    """

    def __init__(self, prompt: str | None, model: str = "") -> None:
        super().__init__()
        #: None for a woken turn.
        self.prompt = prompt
        self.model = model
        self.attachments: list[Attachment] = []
        #: The calls whose results or notices this turn answers.
        self.answers: list[Call] = []
        self.segments: list[Segment] = []
        self.calls: dict[str, Call] = {}
        self.status: Status = "queued"
        self.started: float | None = None
        self.error = ""
        self.traceback = ""
        self.usage = Usage()
        #: Says why results are held back; shown at the end of the view, beside Retry or Continue.
        self.hold = ""
        #: What a running or queued turn is waiting for, as in "trying again in 5 s".
        self.waiting = ""
        #: Takes a remark for the agent's running turn; with none, the remark is a prompt that is drawn here.
        self.steer: Callable[[str], object] | None = None
        #: Stops it, until it has ended. Its button is drawn at the top, apart from `actions`.
        self.stop: Callable[[], object] | None = None
        #: The remarks that wait for its next model call.
        self.unsent: list[str] = []
        #: Set while it waits for the user to let it go on.
        self.pause: Pause | None = None
        #: What was spent of each limit after its last model call, and any note on the price.
        self.limits: list[str] = []
        #: The tools that its agent may call unasked.
        self.permissions: list[Permission] = []
        #: What it and its follow-ups have done to the notebook.
        self.changed_cells: ChangedCells | None = None
        self.follow_ups: list[TurnRecord] = []
        #: Ids of the results and notices that are still owed a follow-up. Any thread may add to it.
        self.owed: set[str] = set()
        #: Many calls that its views draw as one, by the first of them.
        self.groups: dict[Call, CallGroup] = {}
        #: A message's calls all start before any of them is answered.
        self._answered = 0
        self._home: weakref.ref[TurnRecord] | None = None

    @property
    def credit(self) -> str:
        """The model to name beside the reply. The demo model names itself, in its words."""
        return "" if self.model == DEMO_MODEL else self.model

    @property
    def text(self) -> str:
        segments = list(self.segments)
        return "".join(part.text for part in segments if isinstance(part, ReplyText) and not part.reasoning)

    @property
    def home(self) -> TurnRecord | None:
        """The earlier turn in whose view this turn is drawn; None if it has a view of its own."""
        return self._home() if self._home else None

    @home.setter
    def home(self, turn: TurnRecord) -> None:
        self._home = weakref.ref(turn)

    @property
    def settled(self) -> bool:
        """Whether no turn, task, follow-up, approval or Retry of its own is open."""
        # A result leaves `owed` only after its follow-up is listed, so `owed` is read first.
        return all(
            turn.status in ENDED
            and not turn.owed
            and not turn.actions
            and all(later.status in ENDED for later in list(turn.follow_ups))
            for turn in self.thread()
        )

    def thread(self) -> Iterator[TurnRecord]:
        """This turn and every follow-up that is drawn in its view, at any depth, in no set order."""
        waiting = [self]
        while waiting:
            yield (turn := waiting.pop())
            waiting += [later for later in reversed(turn.follow_ups) if later.home is turn]

    def offer_stop(self, stop: Callable[[], object]) -> None:
        self.stop = stop
        self.touch()

    def action(self, name: str) -> Callable[[], object] | None:
        return self.stop if name == STOP else super().action(name)

    def follow_with(self, turn: TurnRecord, *, drawn_here: bool) -> None:
        def ended() -> None:
            if turn.status in ENDED:
                turn.unwatch(ended)
                self.touch()

        if drawn_here:
            turn.home = self
        self.follow_ups.append(turn)
        # A link to a follow-up changes only when that ends. Passing on every touch would multiply them.
        turn.watch(self.touch if drawn_here else ended)
        self.touch()

    def release(self, key: str) -> None:
        """That result or notice is no longer owed a follow-up."""
        self.owed.discard(key)
        self.touch()

    def wait_for(self, what: str) -> None:
        if what != self.waiting:
            self.waiting = what
            self.touch()

    def begin(self) -> None:
        self.status, self.started, self.waiting = "running", time.monotonic(), ""
        self.touch()

    def add(self, segment: Segment) -> None:
        if isinstance(segment, Call):
            self.calls[segment.ref] = segment
        if isinstance(segment, Watched):
            segment.watch(self.touch)
        self.segments.append(segment)
        self.touch()

    def apply(self, event: Event) -> None:
        match event:
            case TextDelta(text):
                self._text(reasoning=False).pieces.append(text)
            case ReasoningDelta(text):
                self._text(reasoning=True).pieces.append(text)
            case ReplyRestarted():
                while self.segments and isinstance(self.segments[-1], ReplyText):
                    self.segments.pop()
            case Notice():
                self.add(event)
            case Usage():
                self.usage += event
            case ToolStarted(ref, name, arguments):
                call = Call(ref, name, arguments)
                call.message = self._answered
                self.add(call)
            case ToolChunk(ref) | ToolPartial(ref):
                self.calls[ref].apply(event)
            case ToolFinished(ref, _, output, error):
                self._answered += 1
                call = self.calls[ref]
                if call.task_id is None and not call.settled:
                    if error is None:
                        call.end("done", output)
                    else:
                        call.end("failed", None, describe(error), user_traceback(error))
        self.touch()

    def end(self, status: Status, error: BaseException | None = None) -> None:
        self.stop = None
        for call in self.calls.values():
            if call.task_id is None and not call.settled:
                call.end("cancelled", error="The turn ended first.")
        if error is not None:
            self.error, self.traceback = describe(error), user_traceback(error)
        if self.started is not None:
            self.usage += Usage(seconds=time.monotonic() - self.started)
        self.status, self.waiting = status, ""
        self.touch()

    def _text(self, *, reasoning: bool) -> ReplyText:
        last = self.segments[-1] if self.segments else None
        if not isinstance(last, ReplyText) or last.reasoning != reasoning:
            self.segments.append(last := ReplyText(reasoning))
        return last
