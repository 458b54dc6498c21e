"""The driver for a Strands `Agent`: one turn at a time, each an asyncio task."""

from __future__ import annotations

import asyncio
import dataclasses
from functools import partial

from strands import Agent
from strands.types.content import Message

from ..context import current_sink
from ..invocation import history
from ..invocation.memory import Memory
from ..invocation.message_log import MessageLog
from ..models.names import model_label
from ..prompts.memory import WITHHELD
from .engine import Engine
from .inbox import Delivery, News
from .open_turn import OpenTurn, current_turn
from .text_turn import TextTurn, prepare
from .turn import TurnState

# A loop holds its tasks weakly, and a turn must outlive the user's last reference to its agent.
_tasks: dict[OpenTurn, asyncio.Task[bool]] = {}


class TextDriver:
    """It belongs to the engine's loop."""

    has_stop_button = True
    obstacle = None

    def __init__(self, engine: Engine, agent: Agent, memory: Memory | None, log: MessageLog | None) -> None:
        self.agent = agent
        self._engine = engine
        self._memory, self._log = memory, log
        self._turn: TextTurn | None = None
        #: What stopped turns have put into the history since the model's last reply.
        self._unread: list[News] = []
        prepare(agent)

    @property
    def model_label(self) -> str:
        return model_label(self.agent.model)

    def accept(self, prompt: TurnState) -> None:
        self._engine.enqueue(prompt)
        self._make_way()

    def advance(self) -> float | None:
        due = None if self._turn else self._engine.take()
        if not isinstance(due, Delivery):
            return due
        engine = self._engine
        turn = self._turn = TextTurn(engine, engine.begin(due), due, self.agent, self._memory, self._log)
        self._make_way()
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
        agent = self.agent
        agent.messages.clear()
        self._unread.clear()
        blank = dataclasses.replace(agent.take_snapshot(include=["model_state"]), data={"model_state": {}})
        agent.load_snapshot(blank)
        if self._log:
            self._log.forget()

    def _make_way(self) -> None:
        """A prompt does not wait for a woken turn's retries. It takes the news along if they fail."""
        if self._turn and not self._turn.delivery.prompt and self._engine.queued:
            self._turn.calls.hurry.set()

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
        refused = bool(error and turn.calls.failure and turn.calls.failure.is_about_content)
        retracted = bool(error and entered and self._retract(entered, by_force=refused))
        if error and turn.calls.replied:
            turn.state.broke_off_at = self.agent.messages[-1] if self.agent.messages else None
        withheld = self._unread + turn.withheld if turn.rewritten else []
        if turn.calls.replied:
            engine.pauses.note_reply()
            self._unread.clear()
        for item in withheld:
            item.in_history = False
        engine.pauses.suspect(withheld, len(withheld))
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
            engine.reports.answered(told := [item for item in news if item.in_history])
            if not turn.calls.replied:
                self._unread += told
        elif turn.delivery.prompt or engine.queued:
            engine.inbox.give_back(news, held=not turn.delivery.prompt)
        elif refused:
            engine.pauses.refused(news, error)
        else:
            engine.pauses.give_up(news, error)

    def _retract(self, message: Message, *, by_force: bool) -> bool:
        """Take a message back if nothing has followed it, so that sending it again does not repeat it."""
        if not history.ends_with(self.agent, message) or (self._log and not by_force):
            return False
        if self._log:
            message["content"] = [{"text": WITHHELD}]
            self._log.rewrite([message])
        else:
            self.agent.messages.pop()
        return True
