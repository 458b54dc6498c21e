"""`Turn`: the user's handle on one prompt, or one waking, and its reply."""

from __future__ import annotations

from collections.abc import Generator
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from ..host import current_host
from ..transcript.turn import TurnRecord

if TYPE_CHECKING:
    from ..events import Usage
    from ..tasks.task import Task
    from ..transcript.watched import Status


class Turn:
    """One reply of the agent's, to a prompt or to task results. Any thread may read it; it can be awaited.

    Turns come from `send`, `submit`, `agent.turns` and `follow_ups`.
    """

    def __init__(self, record: TurnRecord, depth: int = 0, request: str = "") -> None:
        self._record = record
        #: How many woken turns lead from a prompt to this one, and that prompt.
        self._depth = depth
        self._request = request
        self._ended: Future[None] = Future()
        self._error: BaseException | None = None
        self._value: Any = None
        self._tasks: list[Task] = []
        self._follow_ups: list[Turn] = []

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
        return self._error

    @property
    def value(self) -> Any:
        """The last result of this turn's tools, or of the tasks that woke it, as a Python object."""
        return self._value

    @property
    def tasks(self) -> list[Task]:
        """The background tasks that it started."""
        return list(self._tasks)

    @property
    def follow_ups(self) -> list[Turn]:
        """The turns that its tasks woke."""
        return list(self._follow_ups)

    @property
    def usage(self) -> Usage:
        """Its tokens, seconds and cost, without those of its follow-ups."""
        return self._record.usage

    def view(self) -> Any:
        """The turn, with its tasks and follow-ups, as an ipywidget for a `VBox` or a `Tab`."""
        return current_host().view(self._record)

    def __await__(self) -> Generator[Any, None, Turn]:
        yield from current_host().wait_async(self._ended, None).__await__()
        return self._outcome()

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Turn {self.status}: {self.text[:60]!r}>"

    def _ipython_display_(self) -> None:
        current_host().display(self._record)

    def _outcome(self) -> Turn:
        if self._error is not None:
            raise self._error
        return self
