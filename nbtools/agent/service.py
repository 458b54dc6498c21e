"""The parts of one agent, put together."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from strands.session import RepositorySessionManager

from ..context import current_sink
from ..events import Event, Notice
from ..host import current_host
from ..tasks.loop_thread import running_loop, start_loop
from ..tasks.manager import AsyncToolManager
from ..tasks.run import Run
from ..transcript.call import Call
from ..transcript.conversation import Conversation
from . import exchange, recent
from .approvals import NEW_PROMPT, Approvals, Decide
from .consumer import Consumer, current_turn
from .desk import Desk
from .inbox import Inbox, News, Prompt
from .journal import Journal
from .listeners import Listeners
from .openings import stand_in, typed_turn
from .pauses import Pauses
from .task_reports import Ledger
from .turn import Turn
from .variables import Variables

if TYPE_CHECKING:
    from strands import Agent
    from strands.session import SessionManager

    from ..prompts.envelopes import Report


class Service:
    """All that is behind an `AsyncAgent`. Any thread may use it."""

    def __init__(
        self,
        agent: Agent,
        manager: AsyncToolManager,
        loop: asyncio.AbstractEventLoop | None,
        *,
        show: bool,
        on_response: Callable[[str], object] | None,
        on_status: Callable[[str, str], object] | None,
        on_approval: Decide | None,
        session_manager: SessionManager[Any] | None,
        result_budget: int,
        batch_budget: int,
        limits: dict[str, Any],
    ) -> None:
        self.closed = False
        #: Lines to show at the top of the next prompt's view.
        self.notices: list[str] = []
        #: Called before each prompt is queued.
        self.before_prompt: Callable[[], object] = lambda: None
        self._show = show
        self._lock = threading.RLock()
        self._stand_in: tuple[object, Turn] | None = None
        self._stop_loop: Callable[[], object] = lambda: None
        if loop is None:
            loop = start_loop("nbtools-agent")
            self._stop_loop = stop = weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)
            stop.atexit = False

        exchange.prepare(agent)
        self.conversation = Conversation(self._send_from_chat)
        self.inbox = Inbox(lambda: self.consumer.poke(), batch_budget)
        self.listeners = Listeners(lambda callback: self.consumer.call_soon(callback))
        self.holds = Pauses(self.inbox, self.conversation, **limits)
        self.holds.on_pause = self._paused
        self.ledger = Ledger(self.inbox, self._post, self.conversation, self.listeners, result_budget)
        approvals = Approvals(on_approval, lambda: self.inbox.has_prompts)
        self.desk = Desk(manager, self.ledger, Variables(self.ledger), approvals, self.listeners)
        self.consumer = Consumer(
            agent,
            loop,
            self.inbox,
            self.holds,
            self.desk,
            self.conversation,
            can_retract=not isinstance(session_manager, RepositorySessionManager),
            on_response=on_response,
            on_status=on_status,
            on_activity=lambda active: recent.set_working(self, active),
        )
        if session_manager is not None:
            self._resume(Journal(agent, session_manager))

    def submit(
        self,
        prompt: str,
        on_event: Callable[[Event], object] | None = None,
        *,
        show: bool = True,
        attach: bool = True,
    ) -> Turn:
        turn = typed_turn(prompt, self.desk.variables if attach else None)
        host, consumer, record = current_host(), self.consumer, turn._record
        record.offer(Stop=lambda: self.stop(turn))
        with self._lock:
            self.check_open()
            self.inbox.check_room()
            self.before_prompt()
            while self.notices:
                record.add(Notice(self.notices.pop(0)))
            if show and self._show:
                host.show(record)
            consumer.turns.append(turn)
            self.conversation.add(record)
            if consumer.running or self.inbox.has_prompts:
                self._tell_status("queued", "A prompt waits for the turn before it.")
            self.desk.approvals.deny_all(NEW_PROMPT)
            self.inbox.put_prompt(Prompt(turn, on_event, copy_context()))
        return turn

    def adopt(self, run: Run) -> None:
        """Take on work that no turn started. Its card, and its follow-up, are drawn where the user is now."""
        host = current_host()
        with self._lock:
            self.check_open()
            last = self._stand_in
            # Tasks from one place share a view, so a loop of submits does not make a widget for each.
            shares = last is not None and last[0] == host.place() and not last[1]._record.settled
            asker = last[1] if last and shares else stand_in()
            self._stand_in = (host.place(), asker)
            asker._record.add(run.call)
            self.ledger.adopt(run, asker)
        if self._show and not shares:
            host.show(asker._record)

    def stop(self, turn: Turn | None) -> None:
        if turn is not None:
            self.consumer.call_soon(lambda: self.consumer.stop(turn))

    def when_idle(self) -> Future[BaseException | None]:
        future: Future[BaseException | None] = Future()

        def enlist() -> None:
            self.consumer.waiters.append(future)
            self.consumer.poke()

        with self._lock:
            if self.closed:
                future.set_result(None)
            else:
                self.consumer.call_soon(enlist)
        return future

    def check_open(self) -> None:
        if self.closed:
            raise RuntimeError("This agent is closed. Make a new AsyncAgent.")

    def check_can_wait(self, what: str, *, blocking: bool, for_tasks: bool = False) -> None:
        """Raise if the code that wants to wait is itself what the agent is waiting for."""
        sink, turn, thread = current_sink.get(), current_turn.get(), threading.current_thread()
        in_background = isinstance(sink, Run) and sink.call.task_id is not None
        loop = self.consumer.loop
        if blocking and self.listeners.inside_callback:
            place = "in one of the agent's own callbacks"
        elif turn is not None and turn is self.consumer.running and not in_background:
            place = "inside the agent's own turn"
        elif for_tasks and any(run is sink or run.finisher is thread for run in self.ledger.pending):
            place = "inside one of the agent's own tasks"
        elif blocking and running_loop() is loop and loop is not current_host().loop:
            place = "on the agent's own event loop"
        else:
            return
        raise RuntimeError(
            f"{what} was called {place}, where it would deadlock. Use agent.submit(), which returns at once."
        )

    def reset(self, then: Callable[[], object]) -> Future[None]:
        """Stop the turn, and drop prompts, tasks and news. `then` runs on the loop once no turn does."""
        done: Future[None] = Future()
        consumer = self.consumer

        def drop_all() -> None:
            for run in self.ledger.pending:
                self.ledger.cancel(run)
            prompts, news = self.inbox.clear()
            self.holds.clear()
            self.ledger.answered(news)
            for prompt in prompts:
                consumer.drop(prompt.turn)

        def finish() -> None:
            drop_all()
            then()
            done.set_result(None)

        def begin() -> None:
            consumer.errands.append(finish)
            consumer.stop(consumer.running)
            consumer.poke()

        for run in self.ledger.pending:
            self.ledger.cancel(run)
        consumer.call_soon(begin)
        return done

    def forget(self) -> Future[None]:
        """Start the conversation afresh."""

        def clear() -> None:
            self.consumer.agent.messages.clear()
            self.desk.variables.clear()
            self.ledger.runs.clear()
            self.ledger.by_id.clear()
            if self.ledger.journal:
                self.ledger.journal.save()

        return self.reset(clear)

    def close(self) -> Future[None] | None:
        with self._lock:
            if self.closed:
                return None
            self.closed = True
        # From here on the stored session keeps what is unanswered, for whoever resumes it.
        journal, self.ledger.journal = self.ledger.journal, None
        if journal:
            journal.save().result()

        def release() -> None:
            while self.consumer.waiters:
                self.consumer.waiters.pop().set_result(None)
            self.consumer.loop.call_soon(self._stop_loop)

        return self.reset(release)

    def _post(self, news: News) -> None:
        if not news.quiet:
            self._tell_status("callback", f"News from {news.call.name} (task {news.call.task_id}).")
            if self.consumer.running:
                self._tell_status("queued", f"{news.call.name} waits for the running turn.")
        self.holds.post(news)

    def _paused(self, why: str) -> None:
        self.listeners.emit(Notice(why))
        self._tell_status("queued", why)

    def _tell_status(self, kind: str, message: str) -> None:
        if self.consumer.on_status:
            self.consumer.call_soon(lambda: self.consumer.status(kind, message))

    def _send_from_chat(self, prompt: str) -> None:
        turn = self.submit(prompt, show=False)

        def retry() -> None:
            if turn._record.actions:
                turn._record.offer()
                self._send_from_chat(prompt)

        turn._ended.add_done_callback(lambda _: turn._record.offer(Retry=retry) if turn.error else None)

    def _take_over(self, reports: dict[str, Report]) -> dict[str, Run]:
        """When a cell is run again, the session's last agent is still at work. Its tasks become ours."""
        for earlier in recent.working():
            if earlier.ledger.journal and not earlier.ledger.by_id.keys().isdisjoint(reports):
                earlier.ledger.hand_over()
                earlier.close()
                return earlier.ledger.runs
        return {}

    def _resume(self, journal: Journal) -> None:
        reports = journal.restore(can_retract=self.consumer.can_retract)
        self.ledger.journal = journal
        if not reports:
            return
        asker = stand_in()
        asker._record.add(Notice("Resuming the saved session: the model has yet to hear of these tasks."))
        runs = self._take_over(reports)
        for key, report in reports.items():
            if key in runs:
                asker._record.add(runs[key].call)
                asker._request = report.request
                self.ledger.adopt(runs[key], asker)
                continue
            call = Call(key, report.tool, {})
            call.task_id = report.task_id
            if report.outcome in ("done", "running"):
                call.end("done", report.output)
            else:
                call.end("failed" if report.outcome == "failed" else "cancelled", error=report.outcome)
            asker._record.add(call)
            self.ledger.post(key, report, call, asker)
        if self._show:
            current_host().show(asker._record)
