"""Adding tools to a Strands agent that exists already."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from strands.tools import ToolProvider
from strands.tools.registry import ToolRegistry

from .run_many import offer_run_many


def add_tools(agent: Any, tools: Iterable[Any]) -> None:
    """Give tools to an `Agent` or a `BidiAgent`, in place of any with their names."""
    registry, found = agent.tool_registry, ToolRegistry()
    for tool in tools:
        if isinstance(tool, list | tuple):
            add_tools(agent, tool)
        elif isinstance(tool, ToolProvider):  # It must stay connected for as long as the agent has it.
            registry.process_tools([tool])
        else:
            found.process_tools([tool])
    # Reading a specification raises, before anything changes, if a model cannot call the tool.
    for name in [tool.tool_spec["name"] for tool in found.registry.values()]:
        registry.remove(name)
        registry.register_tool(found.registry[name])
    offer_run_many(agent)
