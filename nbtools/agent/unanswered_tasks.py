"""Telling the model, in a new process, of the tasks that a stored session left unanswered."""

from __future__ import annotations

import logging
from typing import Any

from strands import Agent
from strands.session import SessionManager

from ..events import Notice
from ..host import current_host
from ..prompts.envelopes import Report
from ..tasks.run import Run
from ..transcript.call import Call
from . import new_turns, recent
from .journal import StrandsJournal
from .task_reports import TaskReports


def open_journal(agent: Agent, session: SessionManager[Any]) -> tuple[StrandsJournal, dict[str, Report]]:
    """With the reports that it owes. Two wrappers of one agent share one, and each tells its own results."""
    for engine in recent.engines():
        if isinstance(shared := engine.reports.journal, StrandsJournal) and shared.is_of(agent):
            return shared, {}
    journal = StrandsJournal(agent, session)
    return journal, journal.restore()


def report_unanswered(
    journal: StrandsJournal, reports: dict[str, Report], tasks: TaskReports, notices: list[str], *, show: bool
) -> None:
    """Give `tasks` the journal and the reports that it owes. A warning for the user is added to `notices`."""
    tasks.journal = journal
    if warning := journal.warning():
        logging.getLogger("nbtools").warning(warning)
        notices.append(warning)
    if not reports:
        return
    origin = new_turns.placeholder()
    origin.record.add(Notice("Resuming the saved session: the model has yet to hear of these tasks."))
    runs = _take_over(reports)
    for key, report in reports.items():
        if key in runs:
            origin.record.add(runs[key].call)
            origin.request = report.request
            tasks.adopt(runs[key], origin)
            continue
        call = Call(key, report.tool, {})
        call.task_id = report.task_id
        if report.outcome in ("done", "running"):
            call.end("done", report.output)
        else:
            call.end("failed" if report.outcome == "failed" else "cancelled", error=report.outcome)
        origin.record.add(call)
        tasks.post(key, report, call, origin)
    if show:
        current_host().show(origin.record)


def _take_over(reports: dict[str, Report]) -> dict[str, Run]:
    """When a cell is run again, the session's last agent is still at work. Its tasks change hands."""
    for earlier in recent.engines():
        if earlier.reports.journal and not earlier.reports.by_id.keys().isdisjoint(reports):
            earlier.reports.hand_over()
            earlier.close()
            return earlier.reports.runs
    return {}
