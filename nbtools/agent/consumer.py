"""The one consumer: it takes work from the inbox and runs a turn at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..context import current_sink
from ..events import Notice, TurnFinished, TurnStarted
from ..invocation import history
from ..models.names import model_label
from ..transcript.failures import describe
from .exchange import Exchange
from .inbox import Inbox, News, Work
from .openings import content_of, turn_for
from .turn import Turn

if TYPE_CHECKING:
    from strands import Agent

    from ..transcript.conversation import Conversation
    from ..transcript.watched import Status
    from .desk import Desk
    from .pauses import Pauses

#: Seconds between the five attempts at a woken turn.
BACK_OFF = (0.5, 1.5, 3.0, 6.0)

#: The turn on whose behalf this code runs.
current_turn: ContextVar[Turn | None] = ContextVar("nbtools_turn", default=None)


@dataclass
class Consumer:
    """Only `poke` and `call_soon` are for other threads; the rest belongs to the loop.

    It is a callback that starts a task for each turn, and not a task that lives for ever, so an idle agent
    is plain garbage once it is dropped, and a KeyboardInterrupt in one turn cannot end the service.
    """

    agent: Agent
    loop: asyncio.AbstractEventLoop
    inbox: Inbox
    holds: Pauses
    desk: Desk
    conversation: Conversation
    #: False where the session only appends, so that a message once sent cannot be taken back.
    can_retract: bool
    on_response: Callable[[str], object] | None
    on_status: Callable[[str, str], object] | None
    #: Told whether anything is running, queued or pending, each time that may have changed.
    on_activity: Callable[[bool], None]
    turns: list[Turn] = field(default_factory=list)
    running: Turn | None = None
    #: Futures to resolve when all is answered, with None, or when a woken turn is given up, with its error.
    waiters: list[Future[BaseException | None]] = field(default_factory=list)
    #: What to do between this turn and the next.
    errands: list[Callable[[], None]] = field(default_factory=list)
    _task: asyncio.Task[bool] | None = None
    _timer: asyncio.TimerHandle | None = None
    _prompted: asyncio.Event = field(default_factory=asyncio.Event)
    _poked: bool = False
    _stopping: bool = False

    def call_soon(self, callback: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # The loop has closed, with the agent or the process.
            self.loop.call_soon_threadsafe(callback, context=Context())

    def poke(self) -> None:
        if not self._poked:
            self._poked = True
            self.call_soon(self._advance)

    def status(self, kind: str, message: str) -> None:
        self.desk.listeners.call(self.on_status, kind, message)

    def stop(self, turn: Turn | None) -> None:
        """Stop that turn, whether it runs or is still queued."""
        if turn is self.running and self._task and not self._stopping:
            self._stopping = True
            self._task.cancel()
        elif turn and self.inbox.withdraw(turn):
            self.drop(turn)
            if not self.holds.is_holding:
                self.inbox.release()  # News may have been waiting to go with that prompt.

    def drop(self, turn: Turn) -> None:
        """End a turn that never ran."""
        turn._record.offer()
        turn._record.end("cancelled")
        self.desk.listeners.emit(TurnFinished(turn))
        turn._ended.set_result(None)

    def _advance(self) -> None:
        self._poked = False
        self.desk.listeners.drain()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self.running:
            if self.inbox.has_prompts:
                self._prompted.set()
            return
        while self.errands:
            self.errands.pop(0)()
        self.holds.check_budget()
        match self.inbox.take():
            case Work() as work:
                self._begin(work)
            case float(delay):
                self._timer = self.loop.call_later(delay, self._advance)
        idle = not self.running and self.inbox.is_idle
        if idle or self.holds.error:
            self.desk.listeners.drain()
            while self.waiters:
                self.waiters.pop().set_result(self.holds.error)
        self.on_activity(not idle)

    def _begin(self, work: Work) -> None:
        turn = turn_for(work, self.holds, self.conversation)
        if not work.prompt:
            self.turns.append(turn)
        record = turn._record
        record.model = model_label(self.agent.model)
        self.running, self._stopping = turn, False
        self._prompted = asyncio.Event()
        record.offer(Stop=lambda: self.call_soon(lambda: self.stop(turn)))
        record.begin()

        exchange = Exchange(self.agent, self.desk, turn, work.prompt.on_event if work.prompt else None)
        context = (work.prompt.context if work.prompt else Context()).copy()
        context.run(current_sink.set, None)
        context.run(current_turn.set, turn)
        self._task = self.loop.create_task(self._converse(work, turn, exchange), context=context)
        self._task.add_done_callback(lambda task: self._end(work, turn, exchange, task), context=context)

    async def _converse(self, work: Work, turn: Turn, exchange: Exchange) -> bool:
        exchange.heard(TurnStarted(turn))
        if work.prompt:
            self.status("thinking", "Answering a prompt.")
        else:
            self.status("draining", f"Telling the model about {_names(work.news)}.")
        content = content_of(work)
        async with exchange:
            for delay in () if work.prompt else BACK_OFF:
                try:
                    return await exchange.attempt(content)
                except Exception as error:
                    if self.inbox.has_prompts or (exchange.entered and not history.awaits_reply(self.agent)):
                        raise
                    exchange.announce_retry(Notice(f"{describe(error)}. Trying again in {delay:g} s."))
                    # A prompt cuts the wait short, and takes the news along if the model is still down.
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._prompted.wait(), delay)
            return await exchange.attempt(content)

    def _end(self, work: Work, turn: Turn, exchange: Exchange, task: asyncio.Task[bool]) -> None:
        error = None if task.cancelled() else task.exception()
        stopped = task.cancelled() or isinstance(error, KeyboardInterrupt) or not (error or task.result())
        turn._error = error = None if stopped else error
        status: Status = "cancelled" if stopped else "failed" if error else "done"
        record = turn._record
        exchange.cancel_foreground()
        record.offer(**{name: action for name, action in record.actions.items() if name != "Stop"})
        self._account_for(work, exchange, error)
        if notice := self.holds.price_notice(record.usage):
            exchange.publish(Notice(notice))
        record.end(status, error)
        self.conversation.usage += record.usage
        self.conversation.touch()
        self.running = self._task = None
        try:
            exchange.heard(TurnFinished(turn))
            self.desk.listeners.drain()
            if status == "done":
                self.desk.listeners.call(self.on_response, turn.text)
            self.status("done", f"The turn is {status}." if not error else describe(error))
        finally:
            if journal := self.desk.ledger.journal:
                journal.save().add_done_callback(lambda _: turn._ended.set_result(None))
            else:
                turn._ended.set_result(None)
            self.poke()

    def _account_for(self, work: Work, exchange: Exchange, error: BaseException | None) -> None:
        """Count the turn's news as answered, or return it to the inbox; never both."""
        entered = exchange.entered
        replied = entered is not None and not history.awaits_reply(self.agent)
        retracted = bool(error and entered and self.can_retract and history.retract(self.agent, entered))
        for item in work.news:
            if entered and not retracted and not item.in_history:
                item.in_history = True
                item.call.tell(item.envelope)
        if error is None or replied:
            # News that never went in, because the turn was stopped first, waits quietly for the next.
            unsent = [item for item in work.news if not item.in_history]
            for item in unsent:
                item.quiet = True
                self.desk.ledger.forgive(item.key, item.asker)
            self.inbox.give_back(unsent, held=True)
            self.desk.ledger.answered([item for item in work.news if item.in_history])
        elif work.prompt or self.inbox.has_prompts:
            self.inbox.give_back(work.news, held=not work.prompt)
        else:
            self.holds.give_up(work.news, error)


def _names(news: list[News]) -> str:
    return ", ".join(dict.fromkeys(item.call.name for item in news))
