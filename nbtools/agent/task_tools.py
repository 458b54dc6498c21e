"""The model's built-in tools for its own tasks."""

from __future__ import annotations

import asyncio
from typing import Any

from strands import ToolContext, tool
from strands.types.tools import AgentTool

from ..prompts.batch_summary import leaderboard
from ..prompts.figures import image_block, look_at
from ..prompts.frame_summary import has_labels, rows_text
from ..prompts.metrics_summary import metric_lines
from ..prompts.outcomes import MAY_STILL_RUN, call_pictures
from ..prompts.results import plain
from ..prompts.summary import as_frame, call_text, clip, summarise, whole_text
from ..tasks.run import Run, find_run
from ..tools.caller import caller_in
from ..tools.registry import offer_batch_tools
from .reminders import remind
from .task_reports import TaskReports

_LISTED = 50
_PAGE_ROWS = 200


@tool(context=True)
async def list_tasks(tool_context: ToolContext) -> str:
    """List your background tasks, with their ids and states."""
    reports = _reports(tool_context)
    runs = reports.tasks
    heading = f"{len(runs):,} background tasks, {reports.unfinished:,} of them pending."
    return clip("\n".join([heading, *(f"- {line}" for line in headlines(runs))]), reports.budget)


@tool(context=True)
async def inspect_task(task_id: str, tool_context: ToolContext, after: float | None = None) -> dict[str, Any]:
    """Look at a task's progress and its latest rows, output and figures.

    Args:
        task_id: The task's id.
        after: To be woken with that in so many seconds, unless it ends first.
    """
    reports, caller = _reports(tool_context), caller_in(tool_context.invocation_state)
    run, images = _find(reports, task_id), list[bytes]()
    if after and not run.call.settled:
        origin = caller.turn_of(tool_context.tool_use)
        remind(reports, run, origin, after, lambda: _state(run, reports.budget - 50, see_figures=False)[0])
        text = f"Task {run.id} is {run.call.status}. Its state comes by itself in {after:g} s, or its result."
    else:
        text, images = await asyncio.to_thread(_state, run, reports.budget, caller.workspace.see_figures)
    return {"status": "success", "content": [{"text": text}, *map(image_block, images)]}


@tool(context=True)
async def read_task_result(task_id: str, tool_context: ToolContext, offset: int = 0) -> str:
    """Read on in a finished task's result that was cut short.

    Args:
        task_id: The task's id.
        offset: Where to begin: a row of a table, or a character of any other result.
    """
    reports = _reports(tool_context)
    run = _find(reports, task_id)
    if items := run.call.items:
        return await asyncio.to_thread(lambda: _read(items.frame(), max(offset, 0), reports.budget))
    if run.call.status != "done":
        raise ValueError(f"Task {task_id} has no result: it is {run.call.status}.")
    return await asyncio.to_thread(lambda: _read(plain(run.task.value), max(offset, 0), reports.budget))


@tool(context=True)
async def cancel_task(task_id: str, tool_context: ToolContext) -> str:
    """Stop a background task that is queued or running.

    Args:
        task_id: The task's id.
    """
    reports = _reports(tool_context)
    run = _find(reports, task_id)
    if reports.cancel(run):
        caveat = f" {MAY_STILL_RUN}" if run.call.may_still_run else ""
        return f"Task {run.id} ({run.call.name}) is cancelled. No result will come.{caveat}"
    return f"Task {run.id} ({run.call.name}) had already ended: it is {run.call.status}."


TASK_TOOLS: list[AgentTool] = [list_tasks, inspect_task, read_task_result, cancel_task]


def add_task_tools(agent: Any) -> None:
    """Give them to a Strands `Agent` or `BidiAgent`. A tool of the user's keeps its name."""
    for one in TASK_TOOLS:
        if one.tool_name not in agent.tool_names:
            agent.tool_registry.register_tool(one)
    offer_batch_tools(agent)


def _reports(context: ToolContext) -> TaskReports:
    caller = caller_in(context.invocation_state)
    if caller is None:
        raise ValueError("Background tasks are known only in a turn of an nbtools agent.")
    reports: TaskReports = caller.reports
    return reports


def _find(reports: TaskReports, task_id: str) -> Run:
    if (run := find_run(reports.runs, task_id)) is None:
        raise ValueError(f"You have no task {clip(task_id, 80)!r}. list_tasks gives the ids.")
    return run


def headlines(runs: list[Run]) -> list[str]:
    """A line for each task, pending ones and then the newest first, up to a limit."""
    shown = sorted(runs, key=lambda run: (run.call.settled, -run.call.number))[:_LISTED]
    more = [f"And {len(runs) - _LISTED:,} more."] if len(runs) > _LISTED else []
    return [*map(_headline, shown), *more]


def _headline(run: Run) -> str:
    call = run.call
    return f"{run.id}: {call_text(call.name, call.arguments, 120)}, {call.status}, {call.elapsed:.1f} s"


def _state(run: Run, budget: int, see_figures: bool) -> tuple[str, list[bytes]]:
    described, images = look_at(call_pictures(run.call), as_images=see_figures)
    described = described and "\n" + clip(described, budget // 3)
    return _inspect(run, budget - len(described)) + described, images


def _inspect(run: Run, budget: int) -> str:
    call = run.call
    if call.items:
        return clip(f"{_headline(run)}\n{leaderboard(call, budget - 200)}", budget)
    lines = [_headline(run), call.error, *metric_lines(call.metrics)]
    for bar in call.bars.values():
        total = "" if bar.total is None else f" of {bar.total:.12g}"
        lines.append(f"{bar.label or 'Progress'}: {bar.done:.12g}{total}")
    if call.table is not None:
        frame = call.table.frame()
        latest = rows_text(frame.iloc[-10:, :20], labelled=has_labels(frame))
        lines.append(f"{len(frame):,} rows so far. The latest:\n\n{latest}\n")
    if call.partial is not None:
        lines.append(f"Output so far: {summarise(call.partial, budget // 2)}")
    if log := [line.text for line in call.log.lines()[-10:] if line.text]:
        lines += ["The end of its log:", *log]
    return clip("\n".join(filter(None, lines)), budget)


def _read(value: Any, offset: int, budget: int) -> str:
    room = budget - 80  # for the last line
    if (frame := as_frame(value)) is None:
        text = whole_text(value, offset + budget + 1)
        page = clip(text[offset : offset + budget], room, "")
        end, length = offset + len(page), len(text)
    else:
        rows = frame.iloc[offset : offset + _PAGE_ROWS]
        while len(page := rows_text(rows, room, labelled=has_labels(frame))) > room and len(rows) > 1:
            rows = rows.iloc[: len(rows) // 2]
        page, end, length = clip(page, room), offset + len(rows), len(frame)
    return f"{page}\n" + (f"[More follows, from offset={end}.]" if end < length else "[That is the end.]")
