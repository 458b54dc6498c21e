"""The driver for a `BidiAgent`, and its rule for when a prompt or a result may enter the conversation."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import Context
from typing import Any

from strands.bidi import BidiAgent
from strands.bidi.models import BidiModel
from strands.bidi.types import BidiUsageEvent

from ..agent.dispatcher import Dispatcher
from ..agent.inbox import Delivery
from ..agent.open_turn import OpenTurn
from ..agent.turn import TurnState
from ..agent.turn_queue import TurnQueue
from ..events import Notice
from ..invocation.gate import LimitReached
from ..invocation.limits import Limits
from .connection import Connection, ConnectionHooks
from .dialogue import Dialogue
from .microphone import Microphone
from .reply import Reply

#: Seconds that an open turn waits on a silent model: for a reply, and for more words after a tool call.
REPLY_TIMEOUT, MORE_WORDS_TIMEOUT = 20.0, 5.0
#: Seconds that it waits instead while the user is still speaking.
USER_SPEAKING_TIMEOUT = 120.0
#: Seconds that a result waits for quiet once no turn is open, so that a noisy room cannot hold it for ever.
LONGEST_WAIT = 30.0
#: Seconds after which a connection that nobody uses is closed, since providers charge for it.
IDLE_TIMEOUT = 300.0

logger = logging.getLogger("nbtools.voice")


class VoiceDriver:
    """It belongs to the engine's loop, which is not the kernel's, so that a cell cannot hold it up."""

    has_stop_button = False  # The panel has its own.

    def __init__(
        self,
        dispatcher: Dispatcher,
        queue: TurnQueue,
        dialogue: Dialogue,
        model: BidiModel | str,
        tools: list[Any],
        options: dict[str, Any],
    ) -> None:
        self.dialogue, self.microphone, self.speaker = dialogue, Microphone(), dialogue.speaker
        self._dispatcher, self._queue = dispatcher, queue
        hooks = ConnectionHooks(
            self._on_event, self._phase_changed, self._connection_lost, self._wait_within_limits
        )
        self.connection = Connection(model, tools, options, dialogue, self.microphone, hooks)
        #: Told when the connection's phase, or whether results are waiting, may have changed.
        self.on_change: Callable[[], None] = lambda: None
        #: The turn whose message was sent last, the task that sends it, and its place in the history.
        self._sent: tuple[Reply, asyncio.Task[None], int] | None = None
        self._active_at = self._used_at = time.monotonic()
        self._due_since: float | None = None

    @property
    def agent(self) -> BidiAgent | None:
        return self.connection.agent

    @property
    def model_label(self) -> str:
        return self.dialogue.model_label

    @property
    def results_wait(self) -> bool:
        """Whether there are results that the model will be told at the next start."""
        return self.connection.phase == "stopped" and bool(self._queue.inbox.fresh)

    @property
    def blocking_error(self) -> BaseException | None:
        if self.connection.phase != "stopped" or self._queue.waiting:  # A prompt connects.
            return None
        stopped = RuntimeError("This VoiceAgent is not connected. Its results wait for the next start.")
        return self.connection.error or stopped

    def watch(self, on_change: Callable[[], None]) -> None:
        """From any thread: set `on_change`, and have it called once."""
        self.on_change = on_change
        self._dispatcher.post(on_change)

    def spawn(self, work: Coroutine[Any, Any, None]) -> Future[None]:
        """From any thread: run a coroutine on the loop."""
        return Context().run(asyncio.run_coroutine_threadsafe, work, self._dispatcher.loop)

    def check(self, limits: Limits) -> None:
        if any(budget.max_cost is not None for budget in limits.budgets):
            raise ValueError("Speech has no listed price, so a cost cannot be limited. Use max_tokens=.")

    def accept(self, prompt: TurnState) -> None:
        async def connect() -> None:
            await self.connection.open()
            self._queue.put_prompt(prompt)

        self.speaker.cut()
        if self.connection.phase in ("stopped", "stopping"):
            self.spawn(connect())
        else:
            self._queue.put_prompt(prompt)

    def advance(self) -> float | None:
        if self.connection.phase == "stopped":
            self.on_change()
        return self._step() if self.connection.phase == "connected" else None

    def stop(self, turn: OpenTurn) -> None:
        """The providers share no way to stop a response, so the connection is replaced."""
        assert isinstance(turn, Reply)
        self.speaker.cut()
        self.dialogue.end(turn, "cancelled")
        self.connection.replace(None)

    def forget(self) -> None:
        if self.agent:
            self.agent.messages.clear()
            self.connection.replace(None)

    def page_reports(self, *, sounding: bool) -> None:
        self._used_at = time.monotonic()
        if sounding:
            self.speaker.sounding()

    async def _wait_within_limits(self, reply: Reply) -> str | None:
        """At a limit a tool waits, since its result would cost a response. Returns why it is not to run."""
        try:
            await reply.gate.wait_within_limits()
        except LimitReached as limit:
            if reply in self.dialogue.open:
                # The user has typed or spoken since.
                if self._queue.waiting or self.dialogue.open[-1] is not reply:
                    return f"Not run. {limit.reason}"
                self.dialogue.end(reply, "failed", limit)
                self.connection.replace(None)
            await asyncio.Future()  # Even a refusal would draw a response. The connection's end cancels this.
        return None

    def _on_event(self, event: Any) -> None:
        if not isinstance(event, BidiUsageEvent):
            self._active_at = self._used_at = time.monotonic()
        self.dialogue.handle(event)
        self._dispatcher.advance_soon()

    def _phase_changed(self) -> None:
        self._active_at = self._used_at = time.monotonic()
        if self.connection.phase == "stopped":
            self._drop_all(self.connection.error)
        self.on_change()
        self._dispatcher.advance_soon()

    def _connection_lost(self, tools_keep_running: bool) -> None:
        """Take an unanswered message out of the history, to be sent once on the next connection."""
        self.dialogue.drop_partial_response()
        if self._sent and self._sent[0] in self.dialogue.open and not self._sent[0].begun:
            self.dialogue.unsent = self._sent[0]
            self._retract()
        for reply in list(self.dialogue.open):
            if reply is not self.dialogue.unsent and not (tools_keep_running and reply.open_calls):
                if self.connection.phase != "stopping":
                    reply.record.add(Notice("The connection broke off here. Ask again for what you missed."))
                self.dialogue.end(reply, "cancelled")

    def _step(self) -> float | None:
        """Do what is due. Returns the seconds after which to call it again."""
        now, dialogue = time.monotonic(), self.dialogue
        if self.dialogue.unsent:
            self._send(self.dialogue.unsent)
        if dialogue.open or dialogue.responding:
            self._due_since = None
            return self._watch_open_turns(now)
        if self._queue.inbox.fresh and not self._queue.waiting and self.speaker.quiet_in > 0:
            self._due_since = self._due_since or now
            if (left := self._due_since + LONGEST_WAIT - now) > 0:
                return min(self.speaker.quiet_in, left, 0.25)
        match self._queue.take():
            case Delivery() as delivery:
                self._send(dialogue.begin(delivery))
                return REPLY_TIMEOUT
            case float(delay):
                return delay
        return self._disconnect_if_idle(now, unused=True) if self._queue.is_idle else None

    def _disconnect_if_idle(self, now: float, *, unused: bool) -> float | None:
        if not self.microphone.rate:
            return None
        if (left := self._used_at + IDLE_TIMEOUT - now) > 0:
            return left
        if not unused:
            return IDLE_TIMEOUT
        why = TimeoutError(f"Disconnected, because nobody had been there for {IDLE_TIMEOUT / 60:g} minutes.")
        self.spawn(self.connection.stop(why))
        return None

    def _watch_open_turns(self, now: float) -> float | None:
        """No provider promises a response: not to a cough, and not after a tool's result."""
        dialogue = self.dialogue
        if any(reply.open_calls for reply in dialogue.open):
            return self._disconnect_if_idle(now, unused=any(reply.awaits_user for reply in dialogue.open))
        said_something = not dialogue.responding and all(reply.begun for reply in dialogue.open)
        timeout = MORE_WORDS_TIMEOUT if said_something else REPLY_TIMEOUT
        talking = self.speaker.quiet_in > 0 and not any(
            reply.delivery or reply.begun for reply in dialogue.open
        )
        if (left := self._active_at + (USER_SPEAKING_TIMEOUT if talking else timeout) - now) > 0:
            return min(left, 1.0)
        if any(reply.delivery and not reply.begun for reply in dialogue.open):
            self.connection.replace(TimeoutError(f"The model gave no answer in {timeout:g} s."))
            return None
        dialogue.responding = False
        for reply in list(dialogue.open):
            dialogue.end(reply, "done")
        return 0

    def _send(self, reply: Reply) -> None:
        agent = self.connection.agent
        assert agent and reply.delivery
        content: Any = reply.delivery.content()

        async def send() -> None:
            try:
                await agent.send(content)
            except Exception as error:
                # If the connection is what failed, its reader notices first and cancels this.
                await asyncio.sleep(1)
                logger.info("A message could not be sent.", exc_info=error)
                if reply in self.dialogue.open:
                    self._retract()
                    self.dialogue.end(reply, "failed", error)

        self.dialogue.unsent, self._active_at = None, time.monotonic()
        self._sent = (reply, asyncio.create_task(send()), len(agent.messages))

    def _retract(self) -> None:
        if self._sent and self.connection.agent:
            (reply, task, place), messages = self._sent, self.connection.agent.messages
            self._sent = None
            task.cancel()
            assert reply.delivery
            content = reply.delivery.content()
            messages[place:] = [message for message in messages[place:] if message["content"] != content]

    def _drop_all(self, error: BaseException | None) -> None:
        """The connection has stopped: end every turn, and keep the news for the next start."""
        self.microphone.clear()
        self.speaker.cut()
        for reply in list(self.dialogue.open):
            self.dialogue.end(reply, "failed" if error else "cancelled", error)
        self._queue.inbox.release()
        self._queue.pauses.clear()
        for prompt in list(self._queue.inbox.prompts):
            self._queue.drop(prompt, error)
