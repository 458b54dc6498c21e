"""When the cell that makes an agent runs again, the old agent leaves its unfinished work to the new one."""

from __future__ import annotations

import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context
from typing import TYPE_CHECKING

from ..events import Notice, Usage
from ..invocation import history
from ..patches.interrupts import interrupts_deferred
from ..tasks.loop_thread import running_loop
from . import waits
from .text_turn import TextTurn

if TYPE_CHECKING:
    from strands import Agent

    from ..tasks.run import Run
    from .engine import Engine
    from .turn import TurnState
    from .variables import Variables

_POLL = 0.005
_HANDED_OVER = "The agent was made anew, and the new one goes on with this turn."


class Handover:
    """What no session holds: queued prompts, the running turn, and the variables that were attached.

    The thread that makes the new agent calls it.
    """

    def __init__(self) -> None:
        self._queued: list[TurnState] = []
        #: Weak, or one old agent that something still holds would hold all later ones.
        self._successor: Future[weakref.ref[Engine]] = Future()
        self._variables: Variables | None = None
        #: The turn that was stopped, and what it had spent.
        self._cut_off: TextTurn | None = None
        self._spent = Usage()

    def take_from(self, engine: Engine, agent: Agent, stop_saving: Callable[[], None]) -> None:
        """Close the old engine. That is one step of its loop, so that no task starts after `stop_saving`."""
        taken, unwound = Future[None](), Future[None]()

        def take() -> None:
            with interrupts_deferred(), engine.no_new_work():
                if not taken.done():
                    closing = self._take(engine, stop_saving) or taken
                    closing.add_done_callback(lambda _: unwound.set_result(None))
                    taken.set_result(None)

        def take_when_stable() -> None:
            if not taken.done() and any(_is_between_steps(turn, agent) for turn in engine.queue.open):
                engine.loop.call_later(_POLL, take_when_stable)
            else:
                take()

        if running_loop() is engine.loop:
            take_when_stable()
        else:
            engine.post(take_when_stable)
        try:
            _wait(engine, taken)
        finally:  # Its loop has stopped or is held up, or the user has interrupted.
            take()
        if engine.queue.open:  # The turn changes the history as it ends, and both may wrap one Strands agent.
            _wait(engine, unwound)

    def give_to(self, engine: Engine, agent: Agent) -> None:
        """Call it once the new engine has the history and the tasks."""
        if self._variables:
            engine.variables.inherit(self._variables)
        self._successor.set_result(weakref.ref(engine))
        if cut_off := self._cut_off:
            engine.conversation.spend(self._spent)
            resumes = agent.messages[-1] if cut_off.is_in_history and agent.messages else None
            try:
                engine.submit(cut_off.state.request or "Go on.", resumes=resumes, limits=cut_off.state.limits)
            except ValueError as error:  # The new model has no price for the request's --max-cost.
                cut_off.record.add(Notice(f"It cannot go on after all. {error}"))
        for turn in self._queued:
            engine.take_over(turn)
        self._queued, self._variables, self._cut_off = [], None, None

    def abandon(self) -> None:
        """The new agent could not be made, so nobody may go on waiting for the queued prompts."""
        for turn in self._queued:
            turn.record.offer()
            turn.record.end("cancelled")
            turn.ended.set_result(None)

    def _take(self, engine: Engine, stop_saving: Callable[[], None]) -> Future[None] | None:
        stop_saving()
        engine.reports.hand_over(self._pass_on_notice)
        for turn in engine.queue.open:
            engine.queue.put_remarks(turn)
        self._variables, self._queued = engine.variables, list(engine.queue.waiting)
        engine.queue.waiting.clear()
        for turn in engine.queue.open:
            # News that the model has not begun to answer is in the session, and wakes the new agent.
            if isinstance(turn, TextTurn) and (turn.delivery.prompt or turn.calls.replied):
                self._cut_off, self._spent = turn, turn.record.usage
                turn.record.add(Notice(_HANDED_OVER))
        engine.conversation.stop_watching()
        for state in engine.turns:
            if state.ended.done():
                _detach(state)
        return engine.close()

    def _pass_on_notice(self, run: Run, origin: TurnState, text: str) -> None:
        """On a task's thread, for a notice that comes before the new engine has adopted the task."""

        def pass_on(successor: Future[weakref.ref[Engine]]) -> None:
            if engine := successor.result()():
                engine.reports.notify(run, origin, text)

        self._successor.add_done_callback(pass_on)


def _wait(engine: Engine, future: Future[None]) -> None:
    try:
        waits.check_can_wait(engine, "AsyncAgent()", blocking=True)
    except RuntimeError:  # The old agent's own tool or callback is making the new one.
        return
    if engine.loop.is_running():
        waits.block(engine, future, waits.GRACE)


def _is_between_steps(turn: object, agent: Agent) -> bool:
    """Whether it is about to put its request, to start a call, or to end; and waits for no model or tool."""
    if not isinstance(turn, TextTurn):
        return False
    if not turn.is_in_history or not agent.messages or history.awaits_reply(agent):
        return not turn.is_in_history
    refs = [block["toolUse"]["toolUseId"] for block in agent.messages[-1]["content"] if "toolUse" in block]
    calls = [turn.record.calls.get(ref) for ref in refs]
    pending = [call for call in calls if not (call and (call.task_id or call.settled))]
    return not pending or not all(call and (call.started or call.approval) for call in pending)


def _detach(state: TurnState) -> None:
    """An ended turn passes to the new agent without what refers to the old: buttons, callbacks and frames."""
    if state.record.actions:
        state.record.offer()
    state.ended, state.context, state.on_event = Future(), Context(), None
    state.ended.set_result(None)
    error, seen = state.error, set[int]()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__
