"""Choosing the adapter for what a tool is made from."""

from __future__ import annotations

import functools
import re
from types import ModuleType
from typing import Any

from strands import Agent
from strands.tools import ToolProvider
from strands.tools.loader import load_tools_from_module
from strands.types.tools import AgentTool

from .agent_makers import is_partial_agent, makes_agent
from .function import Adapter
from .strands_tools import strands_adapter
from .sub_agents import AgentMaker, SubAgent, agent_name

# The strictest of the providers' rules.
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def adapter_for(source: Any, name: str | None, context: str | None = None) -> Adapter:
    if isinstance(source, Adapter):
        return type(source)(source.function, _checked(name or source.name))
    if isinstance(source, ModuleType):
        source = _only_tool(source)
    if isinstance(source, Agent):
        return SubAgent(source, _checked(name or agent_name(source)))
    if isinstance(source, AgentTool):
        return strands_adapter(source, _checked(name or source.tool_name))
    if not callable(source):
        raise TypeError(
            "A tool is made from a function, a Strands tool or a Strands Agent, "
            f"not {type(source).__name__}. {_advice(source)}"
        )
    if isinstance(source, functools.partial) and not is_partial_agent(source):
        source = _named_partial(source)
    name = _checked(name or getattr(source, "__name__", ""))
    return AgentMaker(source, name) if makes_agent(source) else Adapter(source, name, context)


def _named_partial(given: functools.partial[Any]) -> functools.partial[Any]:
    """With its function's name and docstring, and without a `__wrapped__`, which would undo the binding."""
    inner = _named_partial(given.func) if isinstance(given.func, functools.partial) else None
    named = inner or given.func
    function, args, keywords = (inner.func, inner.args, inner.keywords) if inner else (given.func, (), {})
    flat = functools.partial(function, *args, *given.args, **{**keywords, **given.keywords})
    for key in ("__name__", "__doc__"):
        setattr(flat, key, vars(given).get(key) or getattr(named, key, ""))
    return flat


def _only_tool(module: ModuleType) -> AgentTool:
    tools = load_tools_from_module(module, module.__name__.rpartition(".")[2])
    if len(tools) > 1:
        names = ", ".join(tool.tool_name for tool in tools)
        raise ValueError(f"{module.__name__} has several tools ({names}). Wrap each one by itself.")
    return tools[0]


def _advice(source: object) -> str:
    if isinstance(source, ToolProvider | list):
        return "Wrap each tool, as in [tool_async(t) for t in tools]."
    if isinstance(getattr(source, "agent", None), Agent):
        return "Give its .agent."
    return 'Options go by keyword, as in @tool_async(name="search").'


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"Models do not accept {name!r} as a tool's name. Give name=…, with up to 64 ASCII letters, "
            "digits, _ and -."
        )
    return name
