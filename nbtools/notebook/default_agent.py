"""The agent that the magics talk to, and the notebook's tools for it."""

from __future__ import annotations

from functools import partial
from typing import Any

from IPython.core.error import UsageError
from strands.types.tools import AgentTool

from ..agent import recent
from ..agent.async_agent import AsyncAgent
from ..models.names import resolve_model
from ..tools.python import run_python

# At module level, so that the conversation outlasts a `%reload_ext`.
_default: AsyncAgent | None = None
_unnamed: AsyncAgent | None = None
_picked_up: dict[str, AgentTool] = {}


def current_agent(namespace: dict[str, Any], name: str | None = None, model: str | None = None) -> AsyncAgent:
    """The agent of that name, or the newest, or a default one. With `model`, it uses that from now on."""
    global _unnamed
    agent = recent.newest() if name is None else _named(namespace, name)
    try:
        if agent is None:
            agent = _make_default(namespace, model)
        elif model is not None:
            agent.agent.model = resolve_model(model)
            agent._service.notices.clear()
    except (ValueError, ImportError, OSError) as error:
        raise UsageError(str(error)) from error
    if agent is _default:
        _pick_up_tools(agent, namespace)
    elif name is None:
        # An agent that no variable holds would be gone before the next cell.
        _unnamed = None if any(value is agent for value in namespace.values()) else agent
    return agent


def _named(namespace: dict[str, Any], name: str) -> AsyncAgent:
    agent = namespace.get(name)
    if not isinstance(agent, AsyncAgent):
        found = f"it is a {type(agent).__name__}" if name in namespace else "there is no such variable"
        raise UsageError(f"--agent {name} must name an AsyncAgent, but {found}.")
    return agent


def _make_default(namespace: dict[str, Any], model: str | None) -> AsyncAgent:
    global _default
    agent = _default = AsyncAgent(model=model)
    _picked_up.clear()
    # The chat panel sends prompts with no magic in between.
    agent._service.before_prompt = partial(_pick_up_tools, agent, namespace)
    return agent


def give_tool(agent: AsyncAgent, tool: AgentTool) -> None:
    tool.tool_spec  # noqa: B018 (raises, before anything changes, if a model cannot call it)
    registry = agent.agent.tool_registry
    registry.remove(tool.tool_name)
    registry.register_tool(tool)


def _pick_up_tools(agent: AsyncAgent, namespace: dict[str, Any]) -> None:
    found: dict[str, AgentTool] = {}
    for variable, value in list(namespace.items()):
        # `from nbtools import *` brings run_python, which takes a deliberate step.
        if not issubclass(type(value), AgentTool) or value is run_python or variable.startswith("_"):
            continue
        # Another variable may still hold a tool's earlier definition.
        if variable == value.tool_name or namespace.get(value.tool_name) is not found.get(value.tool_name, 0):
            found[value.tool_name] = value
    for name in _picked_up.keys() - found.keys():
        agent.agent.tool_registry.remove(name)
        del _picked_up[name]
    for name, tool in found.items():
        if _picked_up.get(name) is not tool:
            _picked_up[name] = tool
            try:
                give_tool(agent, tool)
            except (TypeError, ValueError) as error:
                agent.agent.tool_registry.remove(name)
                agent._service.notices.append(f"The tool {name} is left out. {error}")
