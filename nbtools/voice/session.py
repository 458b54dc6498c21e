"""The parts of one voice agent, and the rule for when a prompt or a result may enter the conversation."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextvars import Context
from typing import TYPE_CHECKING, Any

from strands.bidi.types import BidiUsageEvent

from ..agent.approvals import NEW_PROMPT, Approvals
from ..agent.desk import Desk
from ..agent.inbox import Inbox, Prompt, Work
from ..agent.listeners import Listeners
from ..agent.openings import content_of, stand_in, turn_for, typed_turn
from ..agent.pauses import Pauses
from ..agent.task_reports import Ledger
from ..agent.variables import Variables
from ..context import current_sink
from ..events import Notice
from ..host import current_host
from ..prompts.summary import RESULT_BUDGET
from ..tasks.loop_thread import running_loop, shared_loop
from ..tasks.manager import scheduler_of
from ..tasks.run import Run
from ..transcript.conversation import Conversation
from .connection import Connection
from .dialogue import Dialogue
from .microphone import Microphone
from .reply import Reply
from .speaker import Speaker

if TYPE_CHECKING:
    from strands.bidi.models import BidiModel

    from ..agent.turn import Turn
    from ..tasks.manager import AsyncToolManager
    from ..transcript.watched import Status

#: Seconds that an open turn waits on a silent model: for a reply, and for more words after a tool call.
PATIENCE, AFTERTHOUGHT = 20.0, 5.0
#: Seconds for which it waits instead while the page hears the user go on speaking.
MONOLOGUE = 120.0
#: Seconds that a result waits for quiet once no turn is open, so that a noisy room cannot hold it for ever.
LONGEST_WAIT = 30.0
#: Seconds after which a connection that nobody uses is closed, since providers charge for it.
UNATTENDED = 300.0

logger = logging.getLogger("nbtools.voice")


class Session:
    """All that is behind a `VoiceAgent`. It runs on a loop of its own, so that a cell cannot hold it up.

    Any thread may call `submit`, `when_idle`, `check_can_wait`, `spawn` and `call_soon`.
    """

    def __init__(
        self, model: BidiModel | str, tools: list[Any], manager: AsyncToolManager, options: dict[str, Any]
    ) -> None:
        self.loop = shared_loop("voice")
        self.conversation = Conversation(lambda text: self.submit(text, from_panel=True))
        self.inbox = Inbox(lambda: self.call_soon(self._advance))
        self.holds = Pauses(self.inbox, self.conversation)
        listeners = Listeners(self.call_soon)
        ledger = Ledger(self.inbox, self.holds.post, self.conversation, listeners, RESULT_BUDGET)
        self.desk = Desk(manager, ledger, Variables(ledger), Approvals(None), listeners)
        self.microphone, self.speaker = Microphone(), Speaker()
        self.dialogue = Dialogue(self.desk, self.conversation, self.holds, self.speaker, self._account_for)
        self.connection = Connection(self, model, tools, options)
        #: Told when the connection's phase, or whether results are waiting, may have changed.
        self.on_change: Callable[[], None] = lambda: None
        #: How many turns the model has finished.
        self.answered = 0
        self._waiters: list[Future[BaseException | None]] = []
        self._timer: asyncio.TimerHandle | None = None
        #: The turn whose message was sent last, the task that sends it, and its place in the history.
        self._sent: tuple[Reply, asyncio.Task[None], int] | None = None
        #: A turn whose message was lost with its connection.
        self._unsent: Reply | None = None
        self._active_at = self._attended_at = time.monotonic()
        self._due_since: float | None = None
        current_host()  # From now on, what a tool prints goes to its card.
        scheduler_of(manager).attach(self)

    def call_soon(self, callback: Callable[..., object], *arguments: Any) -> None:
        self.loop.call_soon_threadsafe(callback, *arguments, context=Context())

    def spawn(self, work: Coroutine[Any, Any, None]) -> Future[None]:
        return Context().run(asyncio.run_coroutine_threadsafe, work, self.loop)

    def submit(self, text: str, *, from_panel: bool = False) -> Turn:
        """Queue a typed prompt. One from the panel connects if need be, and is drawn nowhere else."""
        turn = typed_turn(text, self.desk.variables)
        self.inbox.check_room()
        if not from_panel:
            current_host().show(turn._record)
        self.conversation.add(turn._record)
        self.desk.approvals.deny_all(NEW_PROMPT)
        self.spawn(self._queue(Prompt(turn, None, Context()), connect=from_panel))
        return turn

    def when_idle(self) -> Future[BaseException | None]:
        future: Future[BaseException | None] = Future()
        self.call_soon(self._waiters.append, future)
        self.call_soon(self._advance)
        return future

    def check_can_wait(self, what: str, *, for_tasks: bool = False) -> None:
        """Raise if the code that wants to wait is itself what the agent is waiting for."""
        sink = current_sink.get()
        own = sink if isinstance(sink, Run) and sink.id in self.desk.ledger.runs else None
        if running_loop() is self.loop or (own and (for_tasks or own.call.task_id is None)):
            raise RuntimeError(f"{what} was called inside one of the agent's tools, where it would deadlock.")

    def page_reports(self, *, sounding: bool) -> None:
        self._attended_at = time.monotonic()
        if sounding:
            self.speaker.sounding()

    def hear(self, event: Any) -> None:
        if not isinstance(event, BidiUsageEvent):
            self._active_at = self._attended_at = time.monotonic()
        self.dialogue.hear(event)
        self._advance()

    def phase_changed(self) -> None:
        self._active_at = self._attended_at = time.monotonic()
        if self.connection.phase == "stopped":
            self._drop_all(self.connection.error)
        self.on_change()
        self.call_soon(self._advance)

    def connection_lost(self, *, tools_go_on: bool) -> None:
        """Take back a message that has no answer, so that the next connection gets it once, and answers."""
        self.dialogue.break_off()
        if self._sent and self._sent[0] in self.dialogue.open and not self._sent[0].begun:
            self._unsent = self._sent[0]
            self._retract()
        for reply in list(self.dialogue.open):
            if reply is not self._unsent and not (tools_go_on and reply.open_calls):
                if self.connection.phase != "stopping":
                    reply.record.add(Notice("The connection broke off here. Ask again for what you missed."))
                self.dialogue.end(reply, "cancelled")

    async def _queue(self, prompt: Prompt, *, connect: bool) -> None:
        if connect:
            await self.connection.open()
        self.speaker.cut()
        self.inbox.put_prompt(prompt)
        if self.connection.phase == "stopped":
            self._drop_all(self.connection.error)

    def adopt(self, run: Run) -> None:
        """Take on work that was submitted straight to the manager."""
        asker = stand_in()
        asker._record.add(run.call)
        self.desk.ledger.adopt(run, asker)
        self.conversation.add(asker._record)

    def _advance(self) -> None:
        if self._timer:
            self._timer.cancel()
        delay = self._step() if self.connection.phase == "connected" else None
        self._timer = None if delay is None else self.loop.call_later(delay, self._advance)
        idle = not self.dialogue.open and self.inbox.is_idle
        error = self.holds.error
        if self.connection.phase == "stopped":
            self.on_change()
            stopped = RuntimeError("This VoiceAgent is not connected. Its results wait for the next start.")
            error = None if idle else self.connection.error or stopped
        while self._waiters and (idle or error):
            self._waiters.pop().set_result(error)

    def _step(self) -> float | None:
        """Do what is due. Returns the seconds after which to look again."""
        now, dialogue = time.monotonic(), self.dialogue
        if self._unsent:
            self._send(self._unsent)
        if dialogue.open or dialogue.responding:
            self._due_since = None
            return self._watch_open_turns(now)
        if self.inbox.has_fresh_news and not self.inbox.has_prompts and self.speaker.quiet_in > 0:
            self._due_since = self._due_since or now
            if (left := self._due_since + LONGEST_WAIT - now) > 0:
                return min(self.speaker.quiet_in, left, 0.25)
        match self.inbox.take():
            case Work() as work:
                self._send(dialogue.begin(turn_for(work, self.holds, self.conversation), work))
                return PATIENCE
            case float(delay):
                return delay
        return self._watch_attendance(now, unused=True) if self.inbox.is_idle else None

    def _watch_attendance(self, now: float, *, unused: bool) -> float | None:
        if not self.microphone.rate:
            return None
        if (left := self._attended_at + UNATTENDED - now) > 0:
            return left
        if not unused:
            return UNATTENDED
        why = TimeoutError(f"Disconnected, because nobody had been there for {UNATTENDED / 60:g} minutes.")
        self.spawn(self.connection.stop(why))
        return None

    def _watch_open_turns(self, now: float) -> float | None:
        """No provider promises a response: not to a cough, and not after a tool's result."""
        dialogue = self.dialogue
        if any(reply.open_calls for reply in dialogue.open):
            return self._watch_attendance(now, unused=any(reply.awaits_approval for reply in dialogue.open))
        said_something = not dialogue.responding and all(reply.begun for reply in dialogue.open)
        patience = AFTERTHOUGHT if said_something else PATIENCE
        talking = self.speaker.quiet_in > 0 and not any(reply.work or reply.begun for reply in dialogue.open)
        if (left := self._active_at + (MONOLOGUE if talking else patience) - now) > 0:
            return min(left, 1.0)
        if any(reply.work and not reply.begun for reply in dialogue.open):
            self.connection.replace(TimeoutError(f"The model gave no answer in {patience:g} s."))
            return None
        dialogue.responding = False
        for reply in list(dialogue.open):
            dialogue.end(reply, "done")
        return 0

    def _send(self, reply: Reply) -> None:
        agent = self.connection.agent
        assert agent and reply.work
        content: Any = content_of(reply.work)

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
                    self._advance()

        self._unsent, self._active_at = None, time.monotonic()
        self._sent = (reply, self.loop.create_task(send()), len(agent.messages))

    def _retract(self) -> None:
        if self._sent and self.connection.agent:
            (reply, task, place), messages = self._sent, self.connection.agent.messages
            self._sent = None
            task.cancel()
            assert reply.work
            content = content_of(reply.work)
            messages[place:] = [message for message in messages[place:] if message["content"] != content]

    def _account_for(self, reply: Reply, error: BaseException | None) -> None:
        """Count the turn's news as answered, or return it to the inbox; never both."""
        news = reply.work.news if reply.work else []
        if reply is self._unsent:
            self._unsent = None
            self.inbox.give_back(news, held=False)
        elif error and news:
            self.holds.give_up(news, error)
        elif not error:
            for item in news:
                item.call.tell(item.envelope)
            self.desk.ledger.answered(news)
            self.answered += reply.begun and self.connection.phase == "connected"

    def _drop_all(self, error: BaseException | None) -> None:
        """The connection has stopped: end every turn, and keep the news for the next start."""
        self.microphone.clear()
        self.speaker.cut()
        status: Status = "failed" if error else "cancelled"
        for reply in list(self.dialogue.open):
            self.dialogue.end(reply, status, error)
        prompts, news = self.inbox.clear()
        self.inbox.give_back(news, held=False)
        self.holds.clear()
        for prompt in prompts:
            self.dialogue.end(self.dialogue.begin(prompt.turn), status, error)
