"""The driver for a Strands `Agent`: one turn at a time, each an asyncio task."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from ..context import current_sink
from ..invocation import history
from ..models.names import model_label
from .inbox import Delivery
from .open_turn import OpenTurn, current_turn
from .text_turn import TextTurn, prepare

if TYPE_CHECKING:
    from strands import Agent

    from .engine import Engine
    from .turn import TurnState

# A loop holds its tasks weakly, and a turn must outlive the user's last reference to its agent.
_tasks: dict[OpenTurn, asyncio.Task[bool]] = {}


class TextDriver:
    """It belongs to the engine's loop."""

    has_stop_button = True
    obstacle = None

    def __init__(self, engine: Engine, agent: Agent, *, can_retract: bool) -> None:
        """`can_retract` is False where the session only appends, so that a message cannot be taken back."""
        self.agent = agent
        self._engine = engine
        self._can_retract = can_retract
        self._turn: TextTurn | None = None
        prepare(agent)

    @property
    def model_label(self) -> str:
        return model_label(self.agent.model)

    def accept(self, prompt: TurnState) -> None:
        self._engine.enqueue(prompt)
        if self._turn:
            self._turn.prompted.set()

    def advance(self) -> float | None:
        due = None if self._turn else self._engine.take()
        if not isinstance(due, Delivery):
            return due
        engine = self._engine
        turn = self._turn = TextTurn(engine, engine.begin(due), due, self.agent)
        context = turn.state.context.copy()
        context.run(current_sink.set, None)
        context.run(current_turn.set, turn)
        task = _tasks[turn] = engine.loop.create_task(turn.run(), context=context)
        task.add_done_callback(partial(self._end, turn), context=context)
        return None

    def stop(self, turn: OpenTurn) -> None:
        if not _tasks[turn].cancelling():
            _tasks[turn].cancel()

    def forget(self) -> None:
        self.agent.messages.clear()

    def _end(self, turn: TextTurn, task: asyncio.Task[bool]) -> None:
        del _tasks[turn]
        self._turn = None
        error = None if task.cancelled() else task.exception()
        stopped = task.cancelled() or isinstance(error, KeyboardInterrupt) or not (error or task.result())
        error = None if stopped else error
        self._account_for(turn, error)
        self._engine.end(turn, "cancelled" if stopped else "failed" if error else "done", error)

    def _account_for(self, turn: TextTurn, error: BaseException | None) -> None:
        """Count the turn's news as answered, or return it to the inbox; never both."""
        engine, entered, news = self._engine, turn.entered, turn.delivery.news
        replied = entered is not None and not history.awaits_reply(self.agent)
        retracted = bool(error and entered and self._can_retract and history.retract(self.agent, entered))
        for item in news:
            if entered and not retracted and not item.in_history:
                item.in_history = True
                item.call.tell(item.envelope)
        if error is None or replied:
            # News that never went in, because the turn was stopped first, waits quietly for the next.
            unsent = [item for item in news if not item.in_history]
            for item in unsent:
                item.quiet = True
                item.asker.record.release(item.key)
            engine.inbox.give_back(unsent, held=True)
            engine.reports.answered([item for item in news if item.in_history])
        elif turn.delivery.prompt or engine.queued:
            engine.inbox.give_back(news, held=not turn.delivery.prompt)
        else:
            engine.pauses.give_up(news, error)
