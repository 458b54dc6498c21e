"""`session=`: an agent's side of the folder that keeps its conversation."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from strands import Agent
from strands.hooks import MessageAddedEvent
from strands.middleware import InvokeModelContext, InvokeModelStage

from ..prompts.envelopes import Report
from ..prompts.restart import variables_gone
from ..prompts.wording import joined
from ..store.errors import NotStorable
from ..tasks.loop_thread import in_daemon_thread
from ..tasks.run import Run
from .handover import Handover
from .open_turn import current_turn
from .stored_conversation import StoredConversation
from .task_reports import TaskReports
from .text_turn import TextTurn
from .turn import TurnState
from .turn_queue import TurnQueue


class SessionJournal:
    """Keeps one agent in a session. Any thread may use it."""

    def __init__(
        self,
        agent: Agent,
        conversation: StoredConversation,
        reports: TaskReports,
        queue: TurnQueue,
        warn: Callable[[str], None],
        leave_work_to: Callable[[Handover, Callable[[], None]], None],
    ) -> None:
        """`leave_work_to` closes the agent. It gets the next agent's `Handover` and `stop_saving`."""
        self.conversation, self.turns, self.session = (
            conversation,
            conversation.turns,
            conversation.turns.session,
        )
        #: What the session's last agent in this process has left to this one.
        self.handover = Handover()
        self._agent, self._reports, self._queue = agent, reports, queue
        self._warn, self._leave_work_to = warn, leave_work_to

    def begin(self) -> None:
        """Keep all that the agent has now, and whatever comes."""
        self.conversation.watch()
        self._reports.journal = self
        _hook_into(self._agent, weakref.ref(self))

    def track(self, run: Run, origin: TurnState, lost: Report | None) -> None:
        writer = self.session.track(run)
        if lost:
            self.session.put("report", run.id, vars(lost))
        self.session.saver.save([writer, *self.turns.take_new(), *self.turns.writer_of(origin)])

    def keep(self, key: str, report: Report) -> None:
        run = self._reports.runs.get(report.task_id)
        self.session.put("report", key, vars(report))
        if run and report.outcome == "running":
            self.session.track(run).notices += 1
        # A task that is done was written before its end showed, but for its figure's last image.
        is_written = report.outcome == "done" and not (run and run.call.figure)
        self.session.saver.save([self.session.track(run)] if run and not is_written else [])

    def forget(self, key: str) -> None:
        self.session.put("report", key, None)
        self.session.saver.mark()

    def save(self) -> Future[Any]:
        saver = self.session.saver
        self._save_conversation()
        ended = [one for one in saver.marked() if not one.is_changing]

        return in_daemon_thread(lambda: saver.save(ended), "nbtools-session")

    def close(self) -> None:
        self._stop()
        self.session.close()

    def abandon(self) -> None:
        """Its agent could not be restored. Its blank history must never be saved over the session's."""
        self.turns.is_open = False
        self.handover.abandon()
        runs = (writer.run for writer in list(self.session.writers.values()))
        # A task that still runs needs the session open, for the next agent to find it.
        if self.session.owner in (None, self) and all(run.call.settled for run in runs if run):
            self.session.close()

    def step_down(self, successor: Any) -> None:
        def stop_saving() -> None:
            self._stop()
            successor.turns.inherit(self.turns)

        if self.turns.is_open:
            self._leave_work_to(successor.handover, stop_saving)

    def warn(self, text: str) -> None:
        self._warn(text)

    def _save_conversation(self) -> None:
        running = [writer for state in self._queue.running for writer in self.turns.writer_of(state)]
        self.session.saver.save([self.conversation, *self.turns.take_new(), *running])

    def _stop(self) -> None:
        self._save_conversation()
        self.session.saver.save(self.session.saver.marked())
        self.turns.is_open = False

    def _message_added(self, event: MessageAddedEvent) -> None:
        if not self.turns.is_open:
            return
        turn = current_turn.get()
        if isinstance(turn, TextTurn) and turn.own_message and event.message["role"] == "assistant":
            # The reports go with the reply to them, since the rest of the turn may shorten or drop them.
            with suppress(NotStorable):  # The save below tells of it.
                self.conversation.save()
                for news in turn.delivery.news:
                    self.forget(news.key)
        self._save_conversation()

    def _with_restart_note(self, call: InvokeModelContext) -> InvokeModelContext:
        if not (self.turns.is_open and (gone := self.conversation.lost_variables)):
            return call
        return call.replace(system_prompt=joined(variables_gone(sorted(gone)), call.system_prompt))


def _hook_into(agent: Agent, journal: weakref.ref[SessionJournal]) -> None:
    """Weakly, because Strands takes no hook back, and a wrapped agent outlives each of its wrappers."""

    def message_added(event: MessageAddedEvent) -> None:
        if alive := journal():
            alive._message_added(event)

    def with_restart_note(call: InvokeModelContext) -> InvokeModelContext:
        return alive._with_restart_note(call) if (alive := journal()) else call

    agent.add_hook(message_added, MessageAddedEvent)
    agent.add_middleware(InvokeModelStage.Input, with_restart_note)
