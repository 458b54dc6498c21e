"""The commands of `%agent` that look at an agent or change it."""

from __future__ import annotations

from typing import Any

from IPython.core.error import UsageError
from strands.types.tools import AgentTool

from ..agent import recent
from ..agent.async_agent import AsyncAgent
from ..agent.service import Service
from ..agent.task_tools import TASK_TOOLS, headlines
from ..models.names import model_label
from ..prompts.wording import BACKGROUND_NOTE
from ..tasks.run import Run
from ..tasks.scheduler import default_scheduler
from .default_agent import give_tool


def show_model(agent: AsyncAgent) -> None:
    print(f"Model: {model_label(agent.agent.model)}")


def tools(agent: AsyncAgent, names: list[str], namespace: dict[str, Any]) -> None:
    for name in names:
        if not isinstance(namespace.get(name), AgentTool):
            raise UsageError(
                f"{name} is not a tool in this notebook. Import it, or put @tool_async above it."
            )
        give_tool(agent, namespace[name])
    own = [tool for tool in agent.agent.tool_registry.registry.values() if tool not in TASK_TOOLS]
    for tool in own:
        description = tool.tool_spec["description"]
        kind = "background" if BACKGROUND_NOTE in description else "foreground"
        print(f"{tool.tool_name} ({kind}): {description.partition(chr(10))[0]}")
    if not own:
        print("No tools yet. Put @tool or @tool_async above a function.")


def _runs(services: list[Service]) -> list[Run]:
    """Their tasks and those started by hand, oldest first."""
    runs = {run for service in services for run in service.ledger.tasks} | default_scheduler.pending.copy()
    return sorted(runs, key=lambda run: run.call.number)


def tasks(services: list[Service]) -> None:
    print("\n".join(headlines(_runs(services))) or "No tasks.")


def cancel(services: list[Service], ids: list[str]) -> None:
    runs = {run.id: run for run in _runs(services)}
    if unknown := [task_id for task_id in ids if task_id not in runs]:
        raise UsageError(f"There is no task {unknown[0]}. %agent tasks lists them.")
    turns = [] if ids else [service for service in services if service.consumer.running]
    for service in turns:
        service.stop(service.consumer.running)
    count = sum(runs[task_id].cancel() for task_id in ids or list(reversed(runs)))
    print(f"Cancelled {count} task{'' if count == 1 else 's'}{', and stopped the turn' if turns else ''}.")


def reset(agent: AsyncAgent) -> None:
    agent._block(agent._service.forget(), None)
    print("The conversation starts afresh, with the same model and tools.")


def within_reach(agent: AsyncAgent, *, only: bool) -> list[Service]:
    """That agent, and unless `only`, every other one that is still at work."""
    return [agent._service] if only else list(dict.fromkeys([*recent.working(), agent._service]))
