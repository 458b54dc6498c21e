"""An agent's tasks, and the news that each of them owes the model."""

from __future__ import annotations

import itertools
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ..context import Printed
from ..events import TaskFinished
from ..prompts.envelopes import Outcome, Report
from ..prompts.results import is_result, plain
from ..prompts.summary import call_text, clip, summarise
from ..tasks.run import Run, TimedOut
from ..transcript.call import Call
from ..transcript.conversation import Conversation
from .inbox import Inbox, News
from .listeners import Listeners
from .turn import Turn

if TYPE_CHECKING:
    from ..tasks.task import Task
    from .journal import Journal

#: How many of one task's notices may wait for the model at once.
MAX_NOTICES = 1_000
#: How many cancellations are told with the next turn. A thousand would fill it, and say no more.
_MAX_CANCELLATIONS = 20
_REQUEST_BUDGET = 400


class Ledger:
    """Turns the end of each task into one piece of news. Any thread may use it."""

    def __init__(
        self,
        inbox: Inbox,
        post: Callable[[News], None],
        conversation: Conversation,
        listeners: Listeners,
        budget: int,
    ) -> None:
        """`post` puts news into `inbox`, as fresh or as held."""
        self.budget = budget
        self.journal: Journal | None = None
        #: Foreground calls too, since the model may read on in their results and pass them by reference.
        self.runs: dict[str, Run] = {}
        self.by_id: dict[str, Task] = {}
        self._inbox = inbox
        self._post = post
        self._conversation = conversation
        self._listeners = listeners
        self._lock = threading.Lock()
        self._pending: set[Run] = set()
        self._untold: set[str] = set()
        self._cancellations: set[str] = set()
        self._handed_over = False
        self._notices: Counter[str] = Counter()
        self._numbers = itertools.count(1)

    @property
    def tasks(self) -> list[Run]:
        return [task._run for task in list(self.by_id.values())]

    @property
    def pending(self) -> list[Run]:
        """Newest first: cancelled in this order, no task makes room for a queued one to start."""
        return sorted(self._pending.copy(), key=lambda run: -run.call.number)

    def adopt(self, run: Run, asker: Turn) -> None:
        """Take on a run that `asker` started. One in the background will owe it a follow-up."""
        self.runs[run.id] = run
        run.on_notify = partial(self._notified, run, asker)
        if run.call.task_id is None:
            return
        self.by_id[run.id] = run.task
        asker._tasks.append(run.task)
        asker._record.owed.add(run.id)
        self._conversation.add(run.call)
        self._pending.add(run)
        self._inbox.expect(1)
        if self.journal:
            self.journal.keep(run.id, _report(run, asker, "lost", "Start it again if it is still needed."))
        run.listener = self._listeners.emit
        run.when_ended(partial(self._ended, asker))

    def cancel(self, run: Run) -> bool:
        """Cancel a task without a report, because the model knows already or has forgotten it."""
        self._untold.add(run.id)
        return run.cancel()

    def hand_over(self) -> None:
        """Leave the pending tasks running, but report no more: another agent has taken them."""
        self._handed_over, self.journal = True, None
        self._pending.clear()

    def post(self, key: str, report: Report, call: Call, asker: Turn) -> None:
        quiet, urgent = report.outcome == "cancelled", report.outcome == "running"
        if quiet:
            self._cancellations.add(key)
            self.forgive(key, asker)
        else:
            asker._record.owed.add(key)
        if self.journal:
            self.journal.keep(key, report)
        self._post(News(key, report.envelope(), call, asker, urgent, quiet, depth=asker._depth + 1))

    def answered(self, news: list[News]) -> None:
        """The model has had this news, for good."""
        for item in news:
            self.forgive(item.key, item.asker)
            self._cancellations.discard(item.key)
            if item.urgent:
                with self._lock:
                    self._notices[item.key.partition("/")[0]] -= 1
            if self.journal:
                self.journal.forget(item.key)

    def forgive(self, key: str, asker: Turn) -> None:
        asker._record.owed.discard(key)
        asker._record.touch()

    def _notified(self, run: Run, asker: Turn, text: str) -> None:
        with self._lock:
            refused = self._notices[run.id] >= MAX_NOTICES
            self._notices[run.id] += not refused
        if refused:
            run.write(Printed("stderr", f"Not sent: {MAX_NOTICES:,} notices already wait for the model.\n"))
        else:
            report = _report(run, asker, "running", clip(text, self.budget))
            self.post(f"{run.id}/{next(self._numbers)}", report, run.call, asker)

    def _ended(self, asker: Turn, run: Run) -> None:
        try:
            if run.error is None:
                asker._value = run.call.value
            self._listeners.emit(TaskFinished(run.task))
            cancelled = run.cancelled and not isinstance(run.error, TimedOut)
            needless = run.id in self._untold or len(self._cancellations) >= _MAX_CANCELLATIONS
            if self._handed_over or (cancelled and needless):
                self.forgive(run.id, asker)
                if self.journal:
                    self.journal.forget(run.id)
            else:
                self.post(run.id, _report(run, asker, *self._outcome(run)), run.call, asker)
        finally:
            self._pending.discard(run)
            self._inbox.expect(-1)

    def _outcome(self, run: Run) -> tuple[Outcome, str]:
        value = run.call.value
        rows = len(run.call.table) if run.call.table is not None else 0
        kept = f"\nIt had sent {rows:,} rows by then, which the user still has." if rows else ""
        if run.error is None:
            failed = is_result(value) and value["status"] == "error"  # type: ignore[index]
            text = "" if value is None else summarise(plain(value), self.budget, run.id)
            return "failed" if failed else "done", text or f"It returned no value.{kept}"
        outcome: Outcome = "cancelled" if run.cancelled else "failed"
        if run.cancelled and isinstance(run.error, TimedOut):
            outcome = "timed out"
        return outcome, clip(run.call.error, self.budget - len(kept)) + kept


def _report(run: Run, asker: Turn, outcome: Outcome, output: str) -> Report:
    call = call_text(run.call.name, run.call.arguments)
    return Report(run.id, run.call.name, outcome, call, clip(asker._request, _REQUEST_BUDGET), output)
