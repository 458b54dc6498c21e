"""What a restart must not lose, kept in the Strands session beside the conversation.

The stored form, under the key "nbtools" in the agent's state:

    {"version": 1, "reports": {KEY: {"task_id", "tool", "outcome", "call", "request", "output"}}, "holder": …,
     "spent": [input tokens, output tokens, seconds, dollars]}

A pending task is stored as its own "lost" report, which its real report then replaces. "holder" names the
process that has the session open, and "spent" is what counts against the budget. Both may be absent.
"""

from __future__ import annotations

import dataclasses
import logging
import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from ..events import Usage
from ..invocation import history, stored_history
from ..models.history import answers_calls
from ..prompts.envelopes import Report
from ..prompts.limits import report_alone
from ..store.lock_holder import is_live_local_process, name_of, this_process
from ..tasks.loop_thread import in_daemon_thread

if TYPE_CHECKING:
    from strands import Agent
    from strands.session import SessionManager

    from ..invocation.budget import Budget
    from ..tasks.run import Run
    from .turn import TurnState

logger = logging.getLogger("nbtools")

VERSION = 1
_KEY = "nbtools"
#: For each agent of each session in each store, the journal that opened it last.
_newest: WeakValueDictionary[Hashable, StrandsJournal] = WeakValueDictionary()


def unanswered(agent: Agent, reports: dict[str, Report]) -> dict[str, Report]:
    """Those that the model has not replied to. They are taken out of a message that awaits its reply."""
    if reports and history.awaits_reply(agent) and not answers_calls(agent.messages[-1]):
        owed = {report.task_id for report in reports.values()}
        history.replace_last(agent, history.without_reports(agent.messages[-1], owed))
    texts = set(map(report_alone, history.texts(agent.messages)))
    return {key: report for key, report in reports.items() if report_alone(report.envelope()) not in texts}


class StrandsJournal:
    """Any thread may use it. It saves on a thread of its own, so also while a cell blocks."""

    def __init__(self, agent: Agent, session_manager: SessionManager[Any]) -> None:
        self._agent = agent
        self._session_manager = session_manager
        self._lock = threading.Lock()
        self._reports: dict[str, Report] = {}
        self._holder: dict[str, Any] | None = this_process()
        self._spent: Sequence[Any] = (agent.state.get(_KEY) or {}).get("spent", ())
        self._dirty = False
        self._saving: Future[None] | None = None
        self._place = (stored_history.store_of(session_manager), session_manager.session_id, agent.agent_id)
        _newest[self._place] = self

    def is_of(self, agent: Agent) -> bool:
        return self._agent is agent

    def restore(self) -> dict[str, Report]:
        """The reports that the last process did not get answered."""
        stored = self._agent.state.get(_KEY) or {"version": VERSION, "reports": {}}
        if stored.get("version") != VERSION:
            raise ValueError(
                f"This session was saved by a newer nbtools (format {stored.get('version')!r}; "
                f"this one reads {VERSION}). Upgrade nbtools, or use another session id."
            )
        return unanswered(self._agent, {key: Report(**fields) for key, fields in stored["reports"].items()})

    def keep_budget(self, budget: Budget) -> None:
        """Count what the last process had spent, and save what is spent from now on."""
        budget.spend(Usage(*self._spent))

        def changed() -> None:
            # Once it is closed or replaced, a save would put this history over a newer one.
            if self._holder and _newest.get(self._place) is self:
                self._spent = dataclasses.astuple(budget.spent)
                self.save()

        budget.watch(changed)

    def warning(self) -> str:
        """What to tell the user if another process seems to have this session open. Call it before `save`."""
        holder = (self._agent.state.get(_KEY) or {}).get("holder")
        if not is_live_local_process(holder):
            return ""
        return (
            f"This session is also open in {name_of(holder)}. Each overwrites what the other saves. "
            "Shut that down, or use another session id."
        )

    def track(self, run: Run, origin: TurnState, lost: Report | None) -> None:
        if lost:
            self.keep(run.id, lost)
            # Wait only in a turn, where the model might repeat a lost task. Many submits would be slow.
            if origin.record.status == "running":
                self.save().result()

    def close(self) -> None:
        if _newest.get(self._place) is self:
            self._holder = None
            self.save().result()
        elif saving := self._saving:  # One more save would put this older history over the newer one.
            saving.result()

    def keep(self, key: str, report: Report) -> None:
        with self._lock:
            self._reports[key] = report
        self.save()

    def forget(self, key: str) -> None:
        with self._lock:
            self._reports.pop(key, None)
        self.save()

    def save(self) -> Future[None]:
        """Done once everything so far is stored. Changes that come close together share a write."""
        with self._lock:
            self._dirty = True
            if self._saving is None:
                self._saving = in_daemon_thread(self._write, "nbtools-session")
            return self._saving

    def _write(self) -> None:
        while True:
            with self._lock:
                if not self._dirty:
                    self._saving = None
                    return
                self._dirty = False
                reports = dict(self._reports)
            try:
                fields = {key: dataclasses.asdict(report) for key, report in reports.items()}
                about = {"holder": self._holder, "spent": list(self._spent)}
                self._agent.state.set(_KEY, {"version": VERSION, "reports": fields, **about})
                self._session_manager.sync_agent(self._agent)
            except Exception:
                logger.exception("The session could not be saved. The next change tries again.")
