"""The driver for a Strands `Agent`: one turn at a time, each an asyncio task."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from strands import Agent

from ..context import current_sink
from ..events import Usage
from ..invocation import history
from ..invocation.limits import Limits
from ..invocation.memory import Memory
from ..models.names import model_label
from ..prompts.limits import LimitsLeft
from ..tools.held_variables import current_hold
from .inbox import Delivery
from .open_turn import OpenTurn, TurnServices, current_turn
from .text_turn import TextTurn, prepare
from .turn import TurnState
from .turn_queue import TurnQueue

# A loop holds its tasks weakly, and a turn must outlive the user's last reference to its agent.
_tasks: dict[OpenTurn, asyncio.Task[bool]] = {}


class TextDriver:
    """It belongs to the engine's loop."""

    has_stop_button = True
    blocking_error = None

    def __init__(
        self,
        agent: Agent,
        memory: Memory | None,
        queue: TurnQueue,
        services: TurnServices,
        steerer: Callable[[TurnState], Callable[[str], object]],
    ) -> None:
        """`steerer` gives the function that a turn's view calls with the user's remarks."""
        self.agent = agent
        self._queue, self._services, self._steerer = queue, services, steerer
        self._memory = memory
        self._turn: TextTurn | None = None
        self._last_failed_on_content = False
        #: What the last turn's last few calls used, as an estimate for the next turn.
        self._usual_turn = Usage()
        prepare(agent)

    @property
    def model_label(self) -> str:
        return model_label(self.agent.model)

    def check(self, limits: Limits) -> None:
        limits.check_price(self.agent.model)

    def accept(self, prompt: TurnState) -> None:
        self._queue.put_prompt(prompt)
        self._skip_retry_waits_for_prompt()

    def advance(self) -> float | None:
        due = None if self._turn else self._queue.take()
        if not isinstance(due, Delivery):
            return due
        state = self._queue.turn_for(due)
        state.record.steer = self._steerer(state)
        due = due if due.prompt else replace(due, limits_left=self._limits_left(state))
        turn = self._turn = TextTurn(self._services, state, due, self.agent, self._memory)
        self._queue.begin(turn, self.model_label)
        self._skip_retry_waits_for_prompt()
        context = turn.state.context.copy()
        context.run(current_sink.set, None)
        context.run(current_turn.set, turn)
        context.run(current_hold.set, turn.state.hold)
        run = turn.run(suspect_last_reply=self._last_failed_on_content and due.prompt is not None)
        task = _tasks[turn] = asyncio.create_task(run, context=context)
        task.add_done_callback(partial(self._end, turn), context=context)
        return None

    def stop(self, turn: OpenTurn) -> None:
        if not _tasks[turn].cancelling():
            _tasks[turn].cancel()

    def forget(self) -> None:
        history.clear(self.agent)

    def _limits_left(self, woken: TurnState) -> LimitsLeft:
        limits = self._services.limits.plus(woken.limits)
        turns = max(limits.max_chain - woken.depth, 0)
        # Without room for two turns like the last, the next could not finish.
        has_room = all(budget.has_room(self._usual_turn + self._usual_turn) for budget in limits.budgets)
        return LimitsLeft(turns, limits.left(), is_last=not (turns and has_room))

    def _skip_retry_waits_for_prompt(self) -> None:
        """While a prompt waits, a woken turn gives up at its next failure. Its news goes with the prompt."""
        if self._turn and not self._turn.delivery.prompt and self._queue.waiting:
            self._turn.calls.skip_waits.set()

    def _end(self, turn: TextTurn, task: asyncio.Task[bool]) -> None:
        del _tasks[turn]
        self._turn, self._last_failed_on_content = None, turn.may_have_failed_on_content
        self._usual_turn = sum(turn.gate.recent, Usage())
        error = None if task.cancelled() else task.exception()
        stopped = task.cancelled() or isinstance(error, KeyboardInterrupt) or not (error or task.result())
        error = None if stopped else error
        if stopped and not turn.delivery.prompt:
            self._queue.pauses.offer_retry(
                turn.record, [item for item in turn.delivery.news if not item.quiet]
            )
        self._account_for(turn, error)
        self._queue.end(turn, "cancelled" if stopped else "failed" if error else "done", error)

    def _account_for(self, turn: TextTurn, error: BaseException | None) -> None:
        """Count the turn's news as answered, or return it to the inbox; never both."""
        queue, news = self._queue, turn.delivery.news
        failure = turn.calls.failure if error else None
        refused = bool(failure and failure.is_about_content)
        if turn.calls.replied:
            queue.pauses.note_reply()
        queue.pauses.requeue(turn.withheld, len(turn.withheld))
        if error is None or turn.is_answered:
            # The news of a stopped turn waits quietly for the next.
            unsent = [item for item in news if not item.in_history]
            for item in unsent:
                item.quiet, item.most_per_turn = True, None
                item.origin.record.release(item.key)
            queue.inbox.give_back(unsent, held=True)
            self._services.reports.answered([item for item in news if item.in_history])
        elif turn.delivery.prompt or queue.waiting:
            queue.inbox.give_back(news, held=not turn.delivery.prompt)
        elif refused or (turn.may_have_failed_on_content and any(item.most_per_turn for item in news)):
            queue.pauses.refused(news, error)
        else:
            queue.pauses.give_up(news, error)
