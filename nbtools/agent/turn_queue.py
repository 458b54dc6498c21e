"""A turn's way from waiting to running to ended. A driver takes its turns from here."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from contextvars import Context

from ..events import TurnFinished
from ..invocation.limits import Limits
from ..tasks.loop_thread import running_loop
from ..transcript.conversation import Conversation
from ..transcript.failures import describe
from ..transcript.turn import TurnRecord
from ..transcript.watched import Status
from . import new_turns
from .dispatcher import Dispatcher
from .inbox import Delivery, Inbox, News
from .listeners import Listeners
from .open_turn import OpenTurn
from .pauses import Pauses
from .task_reports import TaskReports
from .turn import TurnState


class TurnQueue:
    """It belongs to the engine's loop.

    Any thread may read `waiting`, `open` and `running`, add to `waiting`, set `closed` and `stop_waking`.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        conversation: Conversation,
        listeners: Listeners,
        reports: TaskReports,
        limits: Limits,
        batch_budget: int,
        on_new_turn: Callable[[TurnState], None],
    ) -> None:
        """`on_new_turn` gets each turn that arises here: a woken one, a spoken one, or a late remark's."""
        #: The prompts whose turns have not begun, and the turns that run. Both are oldest first.
        self.waiting: dict[TurnState, None] = {}
        self.open: list[OpenTurn] = []
        #: Once it is set, no turn begins.
        self.closed = False
        self._dispatcher, self._conversation, self._listeners = dispatcher, conversation, listeners
        self._reports, self._on_new_turn = reports, on_new_turn
        self._inbox = Inbox(batch_budget)
        self._pauses = Pauses(self._inbox, conversation, listeners, dispatcher.post, limits)
        self._wakes = True

    @property
    def inbox(self) -> Inbox:
        assert running_loop() is self._dispatcher.loop, "Only the engine's loop may touch the inbox."
        return self._inbox

    @property
    def pauses(self) -> Pauses:
        assert running_loop() is self._dispatcher.loop, "Only the engine's loop may touch the pauses."
        return self._pauses

    @property
    def running(self) -> list[TurnState]:
        return [turn.state for turn in list(self.open)]

    @property
    def is_idle(self) -> bool:
        """Whether no turn is open or due, and no task is pending. Held news does not count."""
        return not (self.open or self.waiting or self.inbox.fresh or self._reports.pending)

    def stop_waking(self) -> bool:
        """From now on, news waits for a prompt. Returns whether any is due, or is still to come."""
        self._wakes = False
        return bool(self._inbox.fresh) or self._reports.will_wake

    def put_prompt(self, prompt: TurnState) -> None:
        """Let a waiting prompt be taken."""
        if prompt in self.waiting:
            if self.open or self.inbox.prompts:
                self._listeners.status("queued", "A prompt waits for the turn before it.")
                ahead = self.inbox.prompts[-1].record if self.inbox.prompts else self.open[-1].record
                prompt.record.wait_for(f"waits for {new_turns.name_of(ahead)}")
            self.inbox.prompts.append(prompt)
            self._dispatcher.advance_soon()

    def put_news(self, news: News) -> None:
        if not news.quiet:
            self._listeners.status("callback", f"News from {news.call.name} (task {news.call.task_id}).")
            if self.open:
                self._listeners.status("queued", f"{news.call.name} waits for the running turn.")
        self.pauses.admit(news)

    def put_remarks(self, turn: OpenTurn) -> None:
        """The remarks that the turn's model has not answered become the next prompts."""
        prompts = turn.steering.close() if turn.steering else []
        for prompt in prompts:
            prompt.limits, prompt.arrived = turn.state.limits, turn.state.arrived
            new_turns.draw_under(turn.state, prompt)
            self._on_new_turn(prompt)
            self.waiting[prompt] = None
        self._inbox.prompts.extendleft(reversed(prompts))

    def take(self) -> Delivery | float | None:
        """What goes next; or the seconds until something will; or None."""
        if not self._wakes:
            self.inbox.hold_fresh()
        self.pauses.check_budgets()
        return None if self.closed else self.inbox.take(tasks_pending=bool(self._reports.pending))

    def turn_for(self, delivery: Delivery | None, prompt: str | None = None) -> TurnState:
        """The turn for a delivery; or, with none, for what the user or the model says unasked."""
        turn = new_turns.answering(delivery) if delivery else TurnState(TurnRecord(prompt))
        if delivery is None or delivery.prompt is None:
            self._on_new_turn(turn)
        if delivery:
            self.pauses.clear(pauses=delivery.prompt is not None)
        return turn

    def begin(self, turn: OpenTurn, model_label: str) -> None:
        turn.record.model = model_label
        turn.record.begin()
        self.open.append(turn)
        self.waiting.pop(turn.state, None)

    def end(self, turn: OpenTurn, status: Status, error: BaseException | None = None) -> None:
        """End a turn, whose news the driver has accounted for."""
        state, record = turn.state, turn.record
        turn.cancel_foreground()
        self.put_remarks(turn)
        state.error = error
        record.end(status, error)
        self._conversation.spend(record.usage)
        self.open.remove(turn)
        try:
            turn.emit(TurnFinished(state.turn))
            self._listeners.drain()
            if status == "done":
                self._listeners.response(record.text)
            self._listeners.status("done", describe(error) if error else f"The turn is {status}.")
        finally:
            # A callback must not keep the sender's variables alive.
            state.on_event, state.context = None, Context()
            if journal := self._reports.journal:
                journal.save().add_done_callback(lambda _: state.ended.set_result(None))
            else:
                state.ended.set_result(None)
            self._dispatcher.advance_soon()

    def drop(self, turn: TurnState, error: BaseException | None = None) -> None:
        """End a turn that is still waiting."""
        del self.waiting[turn]
        with suppress(ValueError):  # The driver has yet to call `put_prompt`.
            self.inbox.prompts.remove(turn)
        turn.error, turn.variables = error, {}
        turn.record.offer()
        turn.record.end("failed" if error else "cancelled", error)
        self._listeners.emit(TurnFinished(turn.turn))
        turn.ended.set_result(None)

    def clear(self) -> None:
        """Drop all prompts, tasks and news. No turn is open."""
        self._reports.cancel_all()
        self._reports.pending.clear()
        self._reports.answered([*self.inbox.take_all_news(), *self.pauses.take_aside()])
        self.pauses.clear()
        for turn in list(self.waiting):
            self.drop(turn)
