"""All the turns and tasks of one agent."""

from __future__ import annotations

import threading
from collections.abc import Callable

from ..events import Usage
from .call import Call
from .turn import TurnRecord
from .watched import Watched


class Conversation(Watched):
    """What the chat panel, the board and an export show. Any thread may read its lists.

    It is touched whenever one of its turns or tasks is.
    """

    def __init__(self, send: Callable[[str], object], steer: Callable[[str], object] | None = None) -> None:
        super().__init__()
        #: Queues a prompt that is drawn nowhere else. Any thread may call it; it raises for a bad prompt.
        self.send = send
        #: The same, but it reaches a running turn at its next model call.
        self.steer = steer or send
        #: Typed and woken turns in the order in which they were made, queued ones too.
        self.turns: list[TurnRecord] = []
        #: The calls of the background tasks, oldest first.
        self.tasks: list[Call] = []
        #: The sum over the turns that have ended, their sub-agents, and the calls of `ask`.
        self.usage = Usage()
        #: What is spent of each of the agent's limits.
        self.limits: list[str] = []
        #: For each reset, how many turns came before it.
        self.resets: list[int] = []
        #: The turns whose results are held back. A placeholder turn is not among `turns`.
        self.held: dict[TurnRecord, None] = {}
        self._lock = threading.Lock()

    def spend(self, usage: Usage) -> None:
        """Any thread may call it."""
        with self._lock:
            self.usage += usage
        self.touch()

    def add(self, record: TurnRecord | Call) -> None:
        if isinstance(record, Call):
            self.tasks.append(record)
        else:
            self.turns.append(record)
        record.watch(self.touch)
        self.touch()

    def stop_watching(self) -> None:
        """Its turns and tasks pass to another agent, and must not keep this one alive."""
        for record in [*self.turns, *self.tasks]:
            record.unwatch(self.touch)
