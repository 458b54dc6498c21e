"""An agent's tasks, and the news that each of them owes the model."""

from __future__ import annotations

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from ..context import Printed
from ..events import TaskFinished
from ..invocation.limits import Payer
from ..prompts.envelopes import Outcome, Report
from ..prompts.outcomes import tell_outcome
from ..prompts.restart import START_AGAIN
from ..prompts.results import is_failure
from ..prompts.summary import call_text, clip
from ..tasks.run import Run, TimedOut
from ..transcript.call import Call
from ..transcript.conversation import Conversation
from .inbox import News
from .listeners import Listeners
from .settings import Settings
from .turn import TurnState

if TYPE_CHECKING:
    from ..tasks.task import Task

#: How many of one task's notices may wait for the model at once.
MAX_NOTICES = 1_000
#: How many cancellations are told with the next turn. A thousand would fill it, and say no more.
_MAX_CANCELLATIONS = 20
_REQUEST_BUDGET = 400

Notify = Callable[[Run, TurnState, str], None]


class Journal(Protocol):
    """Where an agent keeps what a restart must not lose. Any thread may use it."""

    def track(self, run: Run, origin: TurnState, lost: Report | None) -> None:
        """Record a run before it starts. A task comes with the report that is due if it never ends."""

    def keep(self, key: str, report: Report) -> None: ...

    def forget(self, key: str) -> None: ...

    def save(self) -> Future[Any]:
        """Done once the conversation so far is stored."""

    def close(self) -> None: ...


class TaskReports:
    """Turns the end of each task into one piece of news for the model.

    Any thread may `adopt` a run and read the tasks. A report is written and stored on the thread that ends
    its task, so also while a cell blocks, and then posted to the loop, which decides what becomes of it.
    """

    def __init__(
        self,
        settings: Settings,
        conversation: Conversation,
        listeners: Listeners,
        post: Callable[..., None],
        put_news: Callable[[News], None],
        payer_for: Callable[[TurnState], Payer],
    ) -> None:
        """`put_news` is called on the loop. `payer_for` gives the payer of the tasks that a turn starts."""
        self.budget = settings.result_budget
        self.journal: Journal | None = None
        #: Foreground calls too, since the model may read on in their results and pass them by reference.
        self.runs: dict[str, Run] = {}
        self.by_id: dict[str, Task] = {}
        #: The tasks whose end the loop has yet to hear of. One that is taken out of it is not reported.
        self.pending: set[Run] = set()
        self._settings, self._conversation, self._listeners = settings, conversation, listeners
        self._post, self._put_news, self._payer_for = post, put_news, payer_for
        #: Tasks' end callbacks reach this object through the list, which `hand_over` empties.
        self._link = [self]
        self._take_notice: Notify = self._post_notice
        self._notifying = threading.RLock()
        self._cancellations: set[str] = set()
        self._notices: defaultdict[str, set[str]] = defaultdict(set)
        self._numbers = itertools.count(time.time_ns() // 1000)  # From the clock, so no stored key recurs.

    @property
    def tasks(self) -> list[Run]:
        return [run for run in list(self.runs.values()) if run.call.task_id]

    @property
    def unfinished(self) -> int:
        return sum(not run.call.settled for run in self.pending.copy())

    @property
    def will_wake(self) -> bool:
        """Whether a pending task's end will ask for a turn. A cancellation does not."""
        return any(_outcome(run) != "cancelled" for run in self.pending.copy())

    def adopt(self, run: Run, origin: TurnState) -> None:
        """Take on a run that `origin` started. One in the background will owe it a follow-up."""
        if not self._link:
            raise RuntimeError("It was not started, because a new agent has taken over the session.")
        self.list_run(run)
        run.payer = self._payer_for(origin)
        if run.call.task_id is None:
            run.on_notify = partial(self.notify, run, origin)
            if journal := self.journal:
                journal.track(run, origin, None)
            return
        origin.tasks.append(run.task)
        if run.call.items:
            self.expect_again(run, origin)
        self._expect(run, origin)

    def expect_again(self, batch: Run, origin: TurnState) -> None:
        """Report its end again each time that Retry or Resume reopens it."""
        batch.on_reopen = partial(self._expect, batch, origin)

    def _expect(self, run: Run, origin: TurnState) -> None:
        if run.id not in self.runs:  # A batch's Retry, after a reset.
            return
        run.on_notify = partial(self.notify, run, origin)
        run.listener, run.payer = self._listeners.emit, self._payer_for(origin)
        try:
            self.pending.add(run)
            origin.record.owed.add(run.id)
            if journal := self.journal:
                journal.track(run, origin, _report(run, origin, "lost", START_AGAIN))
            run.when_ended(partial(_report_end, self._link, origin))
        except BaseException:  # An interrupt must not leave a task pending whose end nobody hears.
            self.pending.discard(run)
            self._settle(run.id, origin)
            raise

    def list_run(self, run: Run, *, known: bool = True) -> None:
        """Put a task on the board. One that is not `known` is from before a reset."""
        if known:
            self.runs[run.id] = run
        if run.call.task_id:
            self._conversation.add(run.call)
            if known:
                self.by_id[run.id] = run.task

    def post(self, key: str, report: Report, call: Call, origin: TurnState) -> None:
        """Store and post news that ends no task here: a notice, or what another process left."""
        self._post(self._arrive, self._news(key, report, call, origin))

    def hand_over(self, notify: Notify | None = None) -> None:
        """Let go of the pending tasks, which go on for another agent. `notify` gets their notices."""
        with self._notifying:
            self.journal, self._take_notice = None, notify or self._take_notice
        self._link.clear()
        self.pending.clear()

    def cancel_all(self) -> None:
        # Newest first, so that no task makes room for a queued one to start.
        for run in sorted(self.pending.copy(), key=lambda run: -run.call.number):
            run.cancel()

    def cancel(self, run: Run) -> bool:
        """On the loop: cancel a task without a report, because the model knows already."""
        if cancelled := run.cancel():
            self.pending.discard(run)
        return cancelled

    def answered(self, news: list[News]) -> None:
        """On the loop: the model has had this news, for good."""
        for item in news:
            self._cancellations.discard(item.key)
            if item.urgent:
                self._notices[item.key.partition("/")[0]].discard(item.key)
            self._settle(item.key, item.origin)

    def notify(self, run: Run, origin: TurnState, text: str) -> None:
        with self._notifying:
            self._take_notice(run, origin, text)

    def _post_notice(self, run: Run, origin: TurnState, text: str) -> None:
        if len(waiting := self._notices[run.id]) >= MAX_NOTICES:
            run.write(Printed("stderr", f"Not sent: {MAX_NOTICES:,} notices already wait for the model.\n"))
            return
        waiting.add(key := f"{run.id}/{next(self._numbers)}")
        self.post(key, _report(run, origin, "running", clip(text, self.budget)), run.call, origin)

    def _ended(self, origin: TurnState, run: Run) -> None:
        report = _report(run, origin, "failed", "Python was interrupted while it described the result.")
        media: list[Any] = []
        try:
            self._listeners.emit(TaskFinished(run.task))
            told = tell_outcome(run.call, self.budget, run.id, see_figures=self._settings.figures_in_results)
            report = _report(run, origin, _outcome(run), told.text or "It returned no value.")
            media = told.media if self._settings.images_in_results else []
        finally:
            news = self._news(run.id, report, run.call, origin)
            news.media = media
            self._post(self._arrive, news, run)

    def _news(self, key: str, report: Report, call: Call, origin: TurnState) -> News:
        quiet, urgent = report.outcome == "cancelled", report.outcome == "running"
        origin.record.owed.add(key)
        if journal := self.journal:
            journal.keep(key, report)
        if quiet:
            origin.record.release(key)
        return News(key, report.envelope(), call, origin, urgent, quiet, depth=origin.depth + 1)

    def _arrive(self, news: News, ended: Run | None = None) -> None:
        unwanted = ended is not None and ended not in self.pending
        self.pending.discard(ended)
        if unwanted or (news.quiet and len(self._cancellations) >= _MAX_CANCELLATIONS):
            self.answered([news])
            return
        if news.quiet:
            self._cancellations.add(news.key)
        self._put_news(news)

    def _settle(self, key: str, origin: TurnState) -> None:
        origin.record.release(key)
        if journal := self.journal:
            journal.forget(key)


def _report_end(link: list[TaskReports], origin: TurnState, run: Run) -> None:
    if run.error is None:
        origin.value = run.call.value
    if reports := next(iter(link), None):
        reports._ended(origin, run)
    else:
        origin.record.release(run.id)


def _outcome(run: Run) -> Outcome:
    if run.cancelled:
        return "timed out" if isinstance(run.error, TimedOut) else "cancelled"
    return "failed" if run.error is not None or is_failure(run.call.value) else "done"


def _report(run: Run, origin: TurnState, outcome: Outcome, output: str) -> Report:
    call = call_text(run.call.name, run.call.arguments)
    return Report(run.id, run.call.name, outcome, call, clip(origin.request, _REQUEST_BUDGET), output)
