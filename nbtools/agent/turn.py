"""`Turn`: the user's handle on one prompt, or one waking, and its reply."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextvars import Context
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ..events import Event, Usage
from ..host import current_host
from ..invocation.limits import Limits
from ..tasks.task import Task
from ..tools.held_variables import Hold, current_hold
from ..transcript.turn import TurnRecord
from ..transcript.watched import Status


class Unread:
    """A turn's value or output that stays in the session until it is wanted."""

    def __init__(self, read: Callable[[], object]) -> None:
        self.read = cache(read)


@dataclass(eq=False)
class TurnState:
    """The engine's side of a `Turn`. Once it is queued the loop writes it, and any thread may read it."""

    record: TurnRecord
    #: The prompt that it goes back to, and how many woken turns lead from there to this one.
    request: str = ""
    depth: int = 0
    #: What its request adds to the agent's limits.
    limits: Limits = field(default_factory=Limits)
    #: The objects that its prompt attached, by name.
    variables: dict[str, object] = field(default_factory=dict)
    #: For `%%agent --once`: a digest of all that its prompt asked, and the id of the cell that shows it.
    digest: str = ""
    cell: str | None = None
    on_event: Callable[[Event], object] | None = None
    #: The sender's context, so that what its callbacks print lands in its cell.
    context: Context = field(default_factory=Context)
    #: The background cell that asked. It may be waiting for the turn, which must then not wait for it.
    hold: Hold | None = field(default_factory=current_hold.get)
    arrived: float = field(default_factory=time.monotonic)
    ended: Future[None] = field(default_factory=Future)
    error: BaseException | None = None
    value: Any = None
    output: Any = None
    #: Whether its prompt may be sent again by its Retry button, which works once.
    can_retry: bool = False
    #: If it failed after the model had acted: the history's last message then, from which Retry goes on.
    resume_point: object = None
    #: For a Retry: the failed turn's `resume_point`.
    resumes: object = None
    tasks: list[Task] = field(default_factory=list)
    follow_ups: list[Turn] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.turn = Turn(self)

    def withdraw_retry(self) -> None:
        self.can_retry = False
        self.record.offer()

    def outcome(self) -> Turn:
        if self.error is not None:
            raise self.error
        return self.turn


class Turn:
    """One reply of the agent's, to a prompt or to task results. Any thread may read it; it can be awaited.

    Turns come from `send`, `submit`, `agent.turns` and `follow_ups`.
    """

    def __init__(self, state: TurnState) -> None:
        self._state, self._record = state, state.record

    @property
    def prompt(self) -> str | None:
        """What was asked; None if tasks woke this turn."""
        return self._record.prompt

    @property
    def text(self) -> str:
        """The reply so far. It holds no tool output."""
        return self._record.text

    @property
    def status(self) -> Status:
        """`queued`, `running`, `done`, `failed` or `cancelled`."""
        return self._record.status

    @property
    def error(self) -> BaseException | None:
        """Why it failed."""
        return self._state.error

    @property
    def value(self) -> Any:
        """The last result of this turn's tools, or of the tasks that woke it, as a Python object."""
        return _read(self._state.value)

    @property
    def output(self) -> Any:
        """The reply as an instance of the agent's `structured_output_model`; None if it has none."""
        return _read(self._state.output)

    @property
    def code(self) -> list[str]:
        """The code that `run_python` ran without error, in order. Background code joins when it ends."""
        calls = list(self._record.calls.values())
        done = [call for call in calls if call.status == "done" and call.name != "run_cells"]
        return [call.code for call in sorted(done, key=lambda call: call.ended or 0) if call.code is not None]

    @property
    def tasks(self) -> list[Task]:
        """The background tasks that it started."""
        return list(self._state.tasks)

    @property
    def follow_ups(self) -> list[Turn]:
        """The turns that its tasks woke, and those of any `steer` that came too late for it."""
        return list(self._state.follow_ups)

    @property
    def usage(self) -> Usage:
        """Its tokens, seconds and cost, with those of its sub-agents but not of its follow-ups."""
        return self._record.usage

    def undo(self) -> str:
        """Put back the cells that this turn and its follow-ups changed, but for those changed since.

        Variables stay as they are. Returns a sentence that says what became of the cells.
        """
        return current_host().undo_cells(self._record)

    def view(self) -> Any:
        """The turn, with its tasks and follow-ups, as an ipywidget for a `VBox` or a `Tab`."""
        return current_host().view(self._record)

    def __await__(self) -> Generator[Any, None, Turn]:
        yield from current_host().wait_async(self._state.ended, None).__await__()
        return self._state.outcome()

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Turn {self.status}: {self.text[:60]!r}>"

    def _display_(self) -> Any:
        """What marimo shows."""
        return self.view()

    def _ipython_display_(self) -> None:
        current_host().display(self._record)


def _read(part: object) -> Any:
    return part.read() if isinstance(part, Unread) else part
