"""The commands of `%agent` that look at an agent or change it."""

from __future__ import annotations

from typing import Any

from IPython.core.error import UsageError
from strands.types.tools import AgentTool

from ..agent import recent, waits
from ..agent.async_agent import export_to
from ..agent.engine import Engine
from ..agent.task_tools import TASK_TOOLS, headlines
from ..agent.text_driver import TextDriver
from ..prompts.wording import BACKGROUND_NOTE
from ..tasks.run import Run
from ..tasks.scheduler import default_scheduler
from ..tools.notebook import notebook_tools
from ..tools.registry import BATCH_TOOLS, add_tools


def tools(engine: Engine, names: list[str], namespace: dict[str, Any]) -> None:
    if (agent := engine.driver.agent) is None:
        raise UsageError("This VoiceAgent has no model yet. Its panel says what is missing.")
    add_tools(agent, [tool for name in names for tool in _tools_named(name, namespace)])
    own = [tool for tool in agent.tool_registry.registry.values() if tool not in (*TASK_TOOLS, *BATCH_TOOLS)]
    for tool in own:
        description = tool.tool_spec["description"]
        kind = "background" if BACKGROUND_NOTE in description else "foreground"
        allowed = ", always allowed" if tool.tool_name in engine.approvals.permissions else ""
        print(f"{tool.tool_name} ({kind}{allowed}): {description.partition(chr(10))[0]}")
    if not own:
        print("No tools yet. Put @tool or @tool_async above a function.")


def _tools_named(name: str, namespace: dict[str, Any]) -> list[AgentTool]:
    """The tools in that variable, or those of nbtools' own that have the name."""
    built_in = {"notebook_tools": notebook_tools, **{tool.tool_name: tool for tool in notebook_tools}}
    for value in (namespace.get(name), built_in.get(name)):
        found: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
        if found and all(isinstance(tool, AgentTool) for tool in found):
            return found
    raise UsageError(f"{name} is not a tool in this notebook. Import it, or put @tool_async above it.")


def revoke(engine: Engine, names: list[str]) -> None:
    allowed = list(engine.approvals.permissions)
    if unknown := [name for name in names if name not in allowed]:
        raise UsageError(f"{unknown[0]} is not always allowed. These are: {', '.join(allowed) or 'none'}.")
    engine.approvals.take_back(*names)
    print(f"It asks again before {', '.join(names or allowed)}." if allowed else "No tool is always allowed.")


def _runs(engines: list[Engine]) -> list[Run]:
    """Their tasks and those started by hand, oldest first."""
    runs = {run for engine in engines for run in engine.reports.tasks} | default_scheduler.pending.copy()
    return sorted(runs, key=lambda run: run.call.number)


def tasks(engines: list[Engine]) -> None:
    print("\n".join(headlines(_runs(engines))) or "No tasks.")


def cancel(engines: list[Engine], ids: list[str]) -> None:
    runs = {run.id: run for run in _runs(engines)}
    if unknown := [task_id for task_id in ids if task_id not in runs]:
        raise UsageError(f"There is no task {unknown[0]}. %agent tasks lists them.")
    turns = [] if ids else [(engine, turn) for engine in engines for turn in engine.queue.running]
    for engine, turn in turns:
        engine.stop(turn)
    count = sum(runs[task_id].cancel() for task_id in ids or list(reversed(runs)))
    print(f"Cancelled {count} task{'' if count == 1 else 's'}{', and stopped the turn' if turns else ''}.")


def reset(engine: Engine) -> None:
    waits.block(engine, engine.forget(), None)
    print("The conversation starts afresh, with the same model and tools.")


def session(engine: Engine, paths: list[str]) -> None:
    from ..agent.restore import keep_in_session, summary
    from ..agent.session import SessionJournal
    from ..store.database import folder_at, open_database

    journal = engine.reports.journal
    kept = journal.session if isinstance(journal, SessionJournal) else None
    if not isinstance(engine.driver, TextDriver):
        raise UsageError("A VoiceAgent has no session.")
    try:
        if kept and paths and kept.database.is_at(folder := folder_at(paths[0], "session")):
            open_database(folder, "session").release()  # It follows a folder that was renamed.
        if kept and (not paths or folder_at(paths[0], "session") == kept.database.folder):
            if paths and not kept.database.is_in_place:
                raise ValueError("This session's folder is gone. Give its new name, or restart the kernel.")
            print(f"{summary(kept, len(engine.turns))} It is in {kept.database.folder}.")
        elif not paths:
            print("There is no session. To keep the conversation and its results: %agent session PATH")
        elif journal:
            raise ValueError("This agent has a session already. For another, make a new AsyncAgent.")
        elif not keep_in_session(engine, engine.driver.agent, paths[0]):
            print(f"The conversation and its results are kept in {folder_at(paths[0], 'session')}.")
    except (ValueError, OSError) as error:
        raise UsageError(str(error)) from error


def export(engine: Engine, paths: list[str]) -> None:
    if not paths:
        raise UsageError("Give the file's name, as in %agent export conversation.html, or .md.")
    try:
        path = export_to(engine.conversation, paths[0])
    except (ValueError, OSError) as error:
        raise UsageError(str(error)) from error
    print(f"The conversation is in {path}.")


def affected_engines(engine: Engine, *, only: bool) -> list[Engine]:
    """That engine, and unless `only`, every other one that is still at work."""
    others = [] if only else [one for one in recent.engines() if one.queue.open or one.reports.pending]
    return list(dict.fromkeys([*others, engine]))
