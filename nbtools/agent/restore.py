"""Bringing a session's conversation back into a new agent."""

from __future__ import annotations

import dataclasses
import os
from typing import TYPE_CHECKING, Any

from ..events import Notice
from ..host import current_host
from ..patches.interrupts import interrupts_deferred
from ..prompts import restart
from ..prompts.envelopes import Report
from ..prompts.wording import acknowledgement
from ..store.call_reader import reader_of
from ..store.session import Session, open_session
from ..tasks.run import Run
from ..transcript.call import Call
from ..transcript.items import BATCH_CALLS
from ..transcript.turn import TurnRecord
from . import new_turns
from .journal import unanswered
from .session import SessionJournal
from .stored_conversation import StoredConversation
from .stored_turns import StoredTurns
from .turn import TurnState
from .unfinished_work import UnfinishedWork

if TYPE_CHECKING:
    from collections.abc import Callable

    from strands import Agent

    from .engine import Engine
    from .handover import Handover
    from .task_reports import TaskReports


@interrupts_deferred()
def keep_in_session(engine: Engine, agent: Agent, path: str | os.PathLike[str]) -> bool:
    """Restore what the folder holds, and keep all that follows. Returns whether it held anything."""
    if engine.queue.open or engine.queue.waiting or engine.reports.pending:
        raise ValueError("This agent is at work. Let it finish, and then give it a session.")
    session = open_session(path)
    journal = _journal_for(engine, agent, session)
    try:
        has_past = bool(engine.turns or engine.reports.runs)
        if has_past and (session.writers or session.database.get("turn", 0)):
            raise ValueError(
                f"This agent has a conversation already, and the session in {session.database.folder} holds "
                "another. Open it before the first prompt or in a new agent, or give another path."
            )
        session.pass_to(journal)
        with session.reading():
            reports = {key: Report(**fields) for key, fields in session.read("report").items()}
            turns = journal.turns.read()
            journal.conversation.restore()
    except BaseException:
        journal.abandon()
        raise
    if has_past:
        journal.begin()
        for run in list(engine.reports.runs.values()):
            session.track(run)
        journal.save().result()
        return False
    for turn in turns:
        engine.list_turn(turn)
    _answer_open_calls(agent, session)
    owed = unanswered(agent, reports)
    journal.begin()
    for key in reports.keys() - owed.keys():
        journal.forget(key)
    origin = new_turns.placeholder()
    if turns or session.writers:
        origin.record.add(Notice(summary(session, len(engine.turns))))
    unfinished = UnfinishedWork(agent, engine.manager, engine.reports, lambda: engine.before_prompt())
    _restore_tasks(engine.turns, engine.reports, unfinished, session, owed, origin.record)
    if origin.record.segments and engine.settings.show:
        current_host().show(origin.record)
    journal.handover.give_to(engine, agent)
    return bool(origin.record.segments)


def summary(session: Session, turns: int) -> str:
    tasks = sum(bool(call.task_id) for call in list(session.writers))
    counts = f"{turns:,} turn{'s' * (turns != 1)} and {tasks:,} task{'s' * (tasks != 1)}"
    return f"Session {session.database.folder.name}: {counts}, {session.database.size() / 1e6:,.1f} MB."


def _journal_for(engine: Engine, agent: Agent, session: Session) -> SessionJournal:
    def warn(text: str) -> None:
        engine.notices.append(text)
        engine.listeners.emit(Notice(text))

    def leave_work_to(handover: Handover, stop_saving: Callable[[], None]) -> None:
        handover.take_from(engine, agent, stop_saving)

    turns = StoredTurns(session, engine.turns)
    conversation = StoredConversation(turns, agent, engine.conversation, engine.budget, engine.variables)
    return SessionJournal(agent, conversation, engine.reports, engine.queue, warn, leave_work_to)


def _answer_open_calls(agent: Agent, session: Session) -> None:
    """Tell the model what became of the calls that it was waiting for, lest it repeat them."""
    last = agent.messages[-1]["content"] if agent.messages else []
    if not (refs := [block["toolUse"]["toolUseId"] for block in last if "toolUse" in block]):
        return
    calls = {call.ref: call for call in session.writers}
    results: list[Any] = []
    for ref in refs:
        status, text = _answer(calls.get(ref), session)
        results.append({"toolResult": {"toolUseId": ref, "status": status, "content": [{"text": text}]}})
    agent.messages.append({"role": "user", "content": results})


def _answer(call: Call | None, session: Session) -> tuple[str, str]:
    if call and call.task_id:
        return "success", acknowledgement(call.task_id)
    if call is None or call.status not in ("done", "failed"):
        return "error", restart.CUT_OFF
    if call.status == "failed":
        return "error", call.error
    run = session.writers[call].run
    return "success", call.told[0] if call.told else restart.result_kept(run.id if run else None)


def _restore_tasks(
    turns: list[TurnState],
    tasks: TaskReports,
    unfinished: UnfinishedWork,
    session: Session,
    reports: dict[str, Report],
    view: TurnRecord,
) -> None:
    """Those with news for the model are drawn in `view`, and so are the turns that they wake."""
    origins = {call: turn for turn in turns for call in turn.record.calls.values()}
    runs: dict[str, Run] = {}
    for writer in list(session.writers.values()):
        if (run := writer.run) is None:
            continue
        call, report = run.call, reports.pop(run.id, None)
        runs[run.id] = run
        if report:
            origin = TurnState(view, report.request)
            origin.limits = origins.get(call, origin).limits
            view.add(call)
        else:
            origin = origins.get(call) or TurnState(view)
        if call.called_as in BATCH_CALLS or writer.batch:
            tasks.expect_again(run, origin)
        can_resume = unfinished.offer_rerun(run)
        if report is None:
            tasks.list_run(run, known=writer.key >= session.known_from)
            continue
        if report.outcome == "lost" and _can_report_itself(call):
            tasks.adopt(run, origin)  # It still runs, or had ended just before its report was kept.
        elif not (report.outcome == "lost" and unfinished.from_cluster(run, origin)):
            tasks.list_run(run)
            tasks.post(run.id, _final_report(report, call, can_resume), call, origin)
    for key, report in reports.items():
        if report.task_id in runs:
            tasks.post(key, report, runs[report.task_id].call, TurnState(view, report.request))


def _can_report_itself(call: Call) -> bool:
    if (reader := reader_of(call)) is None:
        return True
    return not reader.is_lost and (call.value is not None or "value" not in call.unavailable)


def _final_report(report: Report, call: Call, can_resume: bool) -> Report:
    if report.outcome != "lost" or (reader := reader_of(call)) is None:
        return report
    if call.status == "done":
        return dataclasses.replace(report, outcome="done", output=call.unavailable["value"])
    output = restart.lost_task(reader.card["rows"], can_resume=can_resume)
    return dataclasses.replace(report, output=output)
