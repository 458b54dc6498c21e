"""The engine behind every agent: prompts and results go in, and a driver puts them to the model."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import partial
from typing import Any, Protocol

from ..events import Event, Notice, Usage
from ..host import current_host
from ..invocation.budget import Budget
from ..invocation.limits import Limits, Payer
from ..patches.interrupts import interrupts_deferred
from ..tasks.loop_thread import running_loop, start_loop
from ..tasks.manager import AsyncToolManager, scheduler_of
from ..tasks.run import Run
from ..tools.held_variables import Wait
from ..transcript.conversation import Conversation
from . import new_turns, repeats
from .approvals import NEW_PROMPT, Approvals
from .dispatcher import Dispatcher
from .inbox import News
from .listeners import Listeners
from .open_turn import OpenTurn, TurnServices
from .settings import Settings
from .task_reports import TaskReports
from .turn import TurnState
from .turn_queue import TurnQueue
from .variables import Variables

MAX_PROMPTS = 10_000


class Driver(Protocol):
    """Puts turns to a model, in writing or in speech. The engine calls it on its loop."""

    #: Whether each turn's view has a Stop button.
    has_stop_button: bool

    @property
    def agent(self) -> Any:
        """The Strands `Agent` or `BidiAgent`; None while there is none."""

    @property
    def model_label(self) -> str: ...

    @property
    def blocking_error(self) -> BaseException | None:
        """Why no turn can run, if none can."""

    def check(self, limits: Limits) -> None:
        """On any thread: raise `ValueError` if it cannot keep these limits."""

    def accept(self, prompt: TurnState) -> None:
        """Get ready for a typed prompt, and then put it into the `TurnQueue`."""

    def advance(self) -> float | None:
        """Begin whatever the `TurnQueue` has due. Returns the seconds after which to be asked again."""

    def stop(self, turn: OpenTurn) -> None:
        """See that the turn ends soon, as cancelled."""

    def forget(self) -> None:
        """Empty the model's memory. No turn is open."""


class Engine:
    """Builds an agent's parts, and takes requests from any thread, which it posts to their one loop.

    It runs as callbacks, and not as a task that lives for ever, so an idle engine is plain garbage once it is
    dropped, and a KeyboardInterrupt in one turn cannot end it.
    """

    driver: Driver

    def __init__(
        self, manager: AsyncToolManager | None, loop: asyncio.AbstractEventLoop | None, settings: Settings
    ) -> None:
        """With no `loop`, it starts one on a thread of its own."""
        if not isinstance(manager, AsyncToolManager | None):
            raise TypeError(f"manager is an AsyncToolManager, not {type(manager).__name__}.")
        self.manager, self.settings = manager or AsyncToolManager(), settings
        self.loop = loop or start_loop("nbtools-agent")
        self.dispatcher = Dispatcher(self.loop, self._advance)
        self.post = self.dispatcher.post
        #: Lines to show at the top of the next prompt's view.
        self.notices: list[str] = []
        #: Called before each prompt is queued.
        self.before_prompt: Callable[[], object] = lambda: None
        #: Called on the loop whenever there has been something to do.
        self.on_use: Callable[[], object] = lambda: None
        #: Every turn, oldest first.
        self.turns: list[TurnState] = []
        self.conversation = Conversation(self._send_from_chat, partial(self.steer, show=False))
        self.budget = Budget(settings.max_tokens, settings.max_cost)
        self.limits = Limits((self.budget,), max_chain=settings.max_chain)
        self.budget.watch(self._budget_changed)
        self.listeners = Listeners(self.post, settings)
        self.reports = TaskReports(
            settings, self.conversation, self.listeners, self.post, self._put_news, self._payer
        )
        self.queue = TurnQueue(
            self.dispatcher,
            self.conversation,
            self.listeners,
            self.reports,
            self.limits,
            settings.batch_budget,
            self._add_turn,
        )
        self.variables = Variables(self.reports.runs, settings)
        self.approvals = Approvals(settings.on_approval, self.queue.waiting)
        self.turn_services = TurnServices(
            self.manager, self.reports, self.variables, self.approvals, self.listeners, self.limits
        )
        #: Held while work is queued and while `closed` is set, so that nothing is queued after that.
        self._submit_lock = threading.RLock()
        #: Where the user was when `adopt` was last called, and the turn that shows that task.
        self._last_placeholder: tuple[object, TurnState] | None = None
        #: A session's turns that a restart cut off, by prompt, until that is sent again.
        self._cut_off: dict[str, TurnState] = {}
        self._waiters: list[Future[BaseException | None]] = []
        self._between_turns: list[Callable[[], None]] = []
        self._stop_loop: Callable[[], object] = lambda: None
        if loop is None:
            self._stop_loop = stop = weakref.finalize(self, self.loop.call_soon_threadsafe, self.loop.stop)
            stop.atexit = False

    # For any thread.

    @property
    def closed(self) -> bool:
        return self.queue.closed

    def start(self, driver: Driver) -> None:
        self.driver = driver
        scheduler_of(self.manager).attach(self)

    def submit(
        self,
        prompt: str,
        on_event: Callable[[Event], object] | None = None,
        *,
        show: bool = True,
        attach: bool = True,
        resumes: object = None,
        limits: Limits | None = None,
        attach_on_loop: bool = False,
        on_queued: Callable[[TurnState], object] = lambda turn: None,
    ) -> TurnState:
        """`limits` are for this prompt, its tasks and its follow-ups.

        With `attach_on_loop`, its variables are read on the loop, and so after any cell that is running.
        An interrupt in here stops the turn. `on_queued` gets it before any later interrupt can come.
        """
        host, turn = current_host(), new_turns.typed(prompt)
        turn.on_event, turn.context, turn.resumes = on_event, copy_context(), resumes
        if limits:
            turn.limits = limits
            self.driver.check(self.limits.plus(limits))
        attach_on_loop |= attach and not resumes and self.variables.is_held(prompt)
        if attach and not resumes and not attach_on_loop:
            self._attach(turn, host.namespace)
        self._offer_stop(turn)
        try:
            with self._submit_lock, interrupts_deferred():
                self._enqueue(turn, self._attach_and_accept if attach_on_loop else self.driver.accept, show)
                on_queued(turn)
        except KeyboardInterrupt:
            self.stop(turn)
            raise
        return turn

    def steer(self, text: str, *, show: bool = True, home: TurnState | None = None) -> TurnState:
        """Returns the running turn; with none, a new one, which is drawn in the view of `home` if given."""
        with self._submit_lock:
            self._check_open()
            for turn in list(self.queue.open):
                if turn.steering and not self.variables.is_held(text):  # Otherwise it is queued.
                    self.variables.attach(prompt := new_turns.typed(text), current_host().namespace)
                    if turn.steering.add(prompt):
                        return turn.state
            later = self.submit(text, show=show and home is None, limits=home.limits if home else None)
        if home:
            new_turns.draw_under(home, later)
        return later

    def steerer(self, home: TurnState) -> Callable[[str], object]:
        """`steer` for a turn's view. Its references are weak, so a view does not keep its agent alive."""
        references = weakref.ref(self), weakref.ref(home)

        def steer(text: str) -> None:
            if (engine := references[0]()) is None:
                raise RuntimeError("This agent no longer exists. Ask in a new cell.")
            engine.steer(text, home=references[1]())

        return steer

    def digest_of(self, turn: TurnState, *, at_any_cost: bool = False) -> str:
        system_prompt = getattr(self.driver.agent, "system_prompt", None)
        return repeats.digest_of(turn, self.driver.model_label, system_prompt, at_any_cost=at_any_cost)

    def no_new_work(self) -> AbstractContextManager[object]:
        """Inside it, other threads' `submit` and `adopt` wait."""
        return self._submit_lock

    def take_over(self, turn: TurnState) -> None:
        """Queue a listed turn that another engine had queued."""
        turn.record.offer()
        self._offer_stop(turn)
        self.queue.waiting[turn] = None
        self.post(self.driver.accept, turn)

    def adopt(self, run: Run) -> None:
        """Take on work that no turn started. Its card, and its follow-up, are drawn where the user is now."""
        host = current_host()
        with self._submit_lock:
            self._check_open()
            last = self._last_placeholder
            # Tasks from one place share a view, so a loop of submits does not make a widget for each.
            shares = last is not None and last[0] == host.place() and not last[1].record.settled
            origin = last[1] if last and shares else new_turns.placeholder()
            self._last_placeholder = (host.place(), origin)
            origin.record.add(run.call)
            self.reports.adopt(run, origin)
        if self.settings.show and not shares:
            host.show(origin.record)

    def list_turn(self, turn: TurnState) -> None:
        self.turns.append(turn)
        self.conversation.add(record := turn.record)
        if record.prompt is not None:
            if earlier := self._cut_off.pop(record.prompt, None):
                earlier.withdraw_retry()
            if record.status == "cancelled" and record.error:  # One that the user has stopped has no error.
                self._cut_off[record.prompt] = turn
                self._offer_retry(turn, record.prompt, None)

    def stop(self, turn: TurnState | None = None) -> None:
        """Stop that turn, whether it runs or is queued; by default the one that runs, or is about to."""
        queued = list(self.queue.waiting)  # Read first, since a turn is open before it leaves the queue.
        if turn := turn or next(iter([*self.queue.running, *queued]), None):
            self.post(self._stop, turn)

    def when_idle(self) -> Future[BaseException | None]:
        """Resolves when all is answered, with None; or when that cannot happen, with the reason."""
        future: Future[BaseException | None] = Future()
        with self._submit_lock:
            if self.closed:
                future.set_result(None)
            else:
                self.post(self._waiters.append, future)
        return future

    def forget(self) -> Future[None]:
        """Start the conversation afresh."""

        def clear() -> None:
            self.driver.forget()
            self.conversation.resets.append(len(self.conversation.turns))
            self.conversation.touch()
            self.approvals.take_back()
            for known in (self.variables, self.reports.runs, self.reports.by_id):
                known.clear()
            if self.reports.journal:
                self.reports.journal.save()

        return self._drop_all(then=clear)

    def close(self) -> Future[None] | None:
        with self._submit_lock:
            if self.closed:
                return None
            self.queue.closed = True
        scheduler_of(self.manager).detach(self)
        self.approvals.take_back()
        # From here on the stored session keeps what is unanswered, for whoever resumes it.
        journal, self.reports.journal = self.reports.journal, None
        if journal:
            journal.close()
        # Posted, so that the ends of the cancelled tasks arrive before the loop stops.
        return self._drop_all(then=partial(self.post, self._stop_loop))

    def _enqueue(self, turn: TurnState, accept: Callable[[TurnState], None], show: bool) -> None:
        self._check_open()
        if len(self.queue.waiting) >= MAX_PROMPTS:
            raise RuntimeError(
                f"{MAX_PROMPTS:,} prompts are queued, which is the limit. Wait for some first."
            )
        self.before_prompt()
        while self.notices:
            turn.record.add(Notice(self.notices.pop(0)))
        if show and self.settings.show:
            current_host().show(turn.record)
        self.list_turn(turn)
        try:
            self.queue.waiting[turn] = None
            self.approvals.deny_all(NEW_PROMPT)
        finally:  # A second interrupt is not deferred.
            self.post(accept, turn)

    def _drop_all(self, then: Callable[[], object]) -> Future[None]:
        """Stop the turns, and drop prompts, tasks and news. `then` runs on the loop once no turn does."""
        done: Future[None] = Future()

        def finish() -> None:
            self.queue.clear()
            then()
            done.set_result(None)

        def begin() -> None:
            self._between_turns.append(finish)
            for turn in list(self.queue.open):
                self.driver.stop(turn)

        self.reports.cancel_all()
        self.post(begin)
        return done

    def _payer(self, turn: TurnState) -> Payer:
        return Payer(self.limits.plus(turn.limits), partial(self.post, self._charge, turn))

    def _budget_changed(self) -> None:
        self.conversation.limits = self.budget.summary()
        self.conversation.touch()

    def _offer_stop(self, turn: TurnState) -> None:
        if self.driver.has_stop_button:
            turn.record.offer_stop(partial(self.stop, turn))

    def _check_open(self) -> None:
        if self.closed:
            raise RuntimeError("This agent is closed. Make a new AsyncAgent.")

    def _send_from_chat(self, prompt: str, resumes: object = None) -> None:
        is_during_cell = self.loop is current_host().loop and running_loop() is not self.loop
        turn = self.submit(prompt, show=False, resumes=resumes, attach_on_loop=is_during_cell and not resumes)
        turn.ended.add_done_callback(
            lambda _: self._offer_retry(turn, prompt, resumes) if turn.error else None
        )

    def _offer_retry(self, turn: TurnState, prompt: str, resumes: object) -> None:
        def retry() -> None:
            if turn.can_retry:
                turn.withdraw_retry()
                self._send_from_chat(prompt, turn.resume_point or resumes)

        turn.can_retry = True
        turn.record.offer(Retry=retry)

    def _attach(self, turn: TurnState, namespace: dict[str, Any]) -> None:
        self.variables.attach(turn, namespace)
        turn.digest = self.digest_of(turn)

    # For the loop alone.

    def _advance(self) -> None:
        queue = self.queue
        self.on_use()
        self.listeners.drain()
        while self._between_turns and not queue.open:
            self._between_turns.pop(0)()
        if (delay := self.driver.advance()) is not None:
            self.dispatcher.advance_after(delay)
        idle = queue.is_idle
        error = (None if queue.open else queue.pauses.error) or (
            queue.pauses.aside_error if idle else self.driver.blocking_error
        )
        if idle or error:
            self.listeners.drain()
            while self._waiters:
                self._waiters.pop().set_result(error)

    def _put_news(self, news: News) -> None:
        self.queue.put_news(news)

    def _add_turn(self, turn: TurnState) -> None:
        self._offer_stop(turn)
        self.list_turn(turn)

    def _charge(self, turn: TurnState, usage: Usage) -> None:
        """Count what a sub-agent has spent on behalf of a turn, which may have ended."""
        turn.record.limits = self.limits.plus(turn.limits).summary()
        turn.record.apply(usage)
        self.listeners.emit(usage)
        if turn not in self.queue.running:
            self.conversation.spend(usage)

    def _stop(self, turn: TurnState) -> None:
        if turn in self.queue.waiting:
            self.queue.drop(turn)
            if not self.queue.pauses.is_holding:
                self.queue.inbox.release()  # News may have been waiting to go with that prompt.
        for running in [running for running in self.queue.open if running.state is turn]:
            self.driver.stop(running)

    def _attach_and_accept(self, turn: TurnState, wait: Wait | None = None) -> None:
        """A prompt that names a variable of a background cell comes back here when its `wait` is over."""
        if turn not in self.queue.waiting:
            return
        wait = wait or turn.context.copy().run(self.variables.wait_for, turn.request)
        if wait and not wait.over.done():
            wait.show_on_turn(turn.record)
            turn.ended.add_done_callback(lambda _: wait.give_up())
            wait.over.add_done_callback(lambda _: self.post(self._attach_and_accept, turn, wait))
            return
        try:
            if wait:
                wait.check()
            self._attach(turn, current_host().namespace)
            turn.record.touch()
        except Exception as error:
            self.queue.drop(turn, error)
        else:
            self.driver.accept(turn)


class HasEngine:
    """An `AsyncAgent` or a `VoiceAgent`."""

    _engine: Engine


def engine_of(agent: HasEngine) -> Engine:
    return agent._engine
