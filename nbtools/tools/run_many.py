"""`run_many`: the model's way to `map` one of its tools."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

import pydantic
from strands.types.tools import ToolSpec, ToolUse

from ..prompts.summary import clip
from ..prompts.variables import TABLE_REFERENCE, near_miss, users_variables
from ..prompts.wording import BACKGROUND_NOTE, acknowledgement
from ..tables.lazy.sources import lazy_types
from ..tasks.manager import scheduler_of
from .batch_tool import BatchTool, hook_objection, read_request
from .caller import Caller
from .decorators import tool_async
from .held_variables import wait_for_names
from .python import run_python
from .references import Wanted
from .tool import Tool, adapter_of, connect, options_of

if TYPE_CHECKING:
    from ..tasks.batches.inputs import Inputs
    from ..transcript.call import Call

MOST_LAZY_ROWS = 100_000
#: How many items an approval lists.
_SHOWN = 10_000


class _Request(pydantic.BaseModel, extra="forbid"):
    tool: str
    items: list[dict[str, Any]] | None = None
    table: str | None = None
    fixed: dict[str, Any] | None = None


class RunMany(BatchTool):
    tool_name = "run_many"

    @property
    def tool_spec(self) -> ToolSpec:
        arguments = {"type": "object", "additionalProperties": True}
        properties = {
            "tool": {"type": "string", "description": "The name of a background tool."},
            "items": {"type": "array", "items": arguments, "description": "The arguments of each call."},
            "table": {"type": "string", "description": f"Or a call for each row. {TABLE_REFERENCE}"},
            "fixed": {**arguments, "description": "Arguments for every call."},
        }
        return {
            "name": self.tool_name,
            "description": f"Call a background tool many times, as one task.\n\n{BACKGROUND_NOTE}",
            "inputSchema": {"json": {"type": "object", "properties": properties, "required": ["tool"]}},
        }

    async def answer(self, tool_use: ToolUse, state: dict[str, Any], caller: Caller, context: Any) -> str:
        return acknowledgement(await _start(tool_use, state, caller, context))


run_many = RunMany()


def background_tools(agent: Any) -> dict[str, Tool]:
    tools = agent.tool_registry.registry.items()
    return {name: one for name, one in tools if isinstance(one, Tool) and options_of(one).background}


def runs_code(agent: Any) -> bool:
    """Whether it has `run_python`, also under another decorator."""
    found = agent.tool_registry.registry.get(run_python.tool_name)
    return isinstance(found, Tool) and adapter_of(found).function is adapter_of(run_python).function


def background_tool(agent: Any, name: str) -> Tool:
    """For an agent that runs code, a function of the notebook will do as well. That one asks first."""
    tools = background_tools(agent)
    if name in tools:
        return tools[name]
    if not runs_code(agent):
        raise ValueError(f"{clip(name, 80)!r} is no background tool. Use one of: {', '.join(tools)}.")
    if not callable(function := users_variables().get(name)):
        near = near_miss(name) if function is None else None
        advice = f"The nearest is {near}." if near else "Define it with run_python first."
        raise ValueError(
            f"{clip(name, 80)!r} is no background tool, and no function in the notebook. {advice}"
        )
    made: Tool = tool_async(function, name=name, approve=True)
    return made


async def tool_when_free(agent: Any, name: str, given: Iterable[object], call: Call, caller: Caller) -> Tool:
    """Once no background cell holds the tool, a variable that it reads, or one that `given` names."""
    named = {value.strip().removeprefix("@") for value in given if isinstance(value, str)}
    await wait_for_names([name, *named & caller.workspace.names], call, background_tools(agent).get(name))
    return background_tool(agent, name)


async def _start(tool_use: ToolUse, state: dict[str, Any], caller: Caller, context: Any) -> str:
    from ..tasks.batches.batch_run import BatchRun
    from ..tasks.batches.plan import Plan

    call, request = caller.call_for(tool_use), _read(tool_use["input"])
    given = [value for item in (request.fixed or {}, *(request.items or ())) for value in item.values()]
    tool = await tool_when_free(state["agent"], request.tool, [request.table, *given], call, caller)
    options, name = options_of(tool), tool.tool_name
    filled = adapter_of(tool).filled(tool_use, state)
    inputs = await asyncio.to_thread(_inputs, tool, request, filled, caller)
    fixed = copy.deepcopy(request.fixed or {})
    for position, one in enumerate(_given(request, inputs)):
        if (
            why := await hook_objection(tool, f"{tool_use['toolUseId']}_{position}", fixed | one, state)
        ) is not None:
            raise PermissionError(
                f"Nothing was run: one of the user's hooks steps in for item {position}{why}. "
                f"Call {name} itself, for one item at a time."
            )
        if position % 100 == 99:
            await asyncio.sleep(0)
    call.name = name
    if options.approve:
        call.arguments = {"items": list(islice(_given(request, inputs), _SHOWN)), "fixed": fixed}
        if denial := await caller.approve(call, f"It would run {len(inputs):,} times."):
            call.end("cancelled", error=f"Not run. {denial}")
            raise PermissionError(f"No item was run. {denial} Do not try it again unasked.")
    call.arguments = fixed
    scheduler = scheduler_of(options.manager or caller.manager)
    run = BatchRun.for_plan(Plan(inputs, scheduler, options.timeout), call)
    connect(run, filled.values(), caller, context, own_signal=True)
    run.start(caller)
    return run.id


def _read(given: Any) -> _Request:
    request = read_request(_Request, given)
    if request.items and request.table:
        raise ValueError("Give items or table, not both.")
    if not (request.items or request.table):
        raise ValueError("There is nothing to run. Give items, a list of argument objects, or a table.")
    return request


def _inputs(tool: Tool, request: _Request, filled: dict[str, Any], caller: Caller) -> Inputs:
    """What the model wrote is checked as for one call. A table's cells are the user's, and go as they are."""
    adapter, fixed = adapter_of(tool), request.fixed or {}
    items: Any = []
    if request.table:
        items = _table(request.table, caller)
        if items.empty:
            raise ValueError(f"There is nothing to run: {request.table} has no rows.")
        supplied = set(adapter.input_schema.get("properties", ())) - fixed.keys()
        common = adapter.values(fixed, caller, supplied)
        shared = {name: value for name, value in common.items() if name in fixed or name not in items}
        return adapter.inputs(items, shared | filled)
    for position, item in enumerate(request.items or ()):
        try:
            values = adapter.values(fixed | item, caller)
        except ValueError as error:
            raise ValueError(f"Nothing was run, because of item {position}. {error}") from None
        if both := fixed.keys() & item.keys():
            raise ValueError(
                f"{', '.join(sorted(both))} is both in item {position} and in fixed. Give it once."
            )
        items.append({name: value for name, value in values.items() if name not in fixed})
    return adapter.inputs(items, {name: values[name] for name in fixed if name in values} | filled)


def _table(reference: str, caller: Caller) -> Any:
    """A lazy table is read whole, since hooks and an approval see every item first."""
    from ..tables.lazy.rows import collected

    try:
        table = caller.workspace.resolve(reference, Wanted(lazy_types()))
    except ValueError:
        return caller.workspace.resolve(reference)
    return collected(table, MOST_LAZY_ROWS)


def _given(request: _Request, inputs: Inputs) -> list[dict[str, Any]]:
    return request.items or list(map(inputs.arguments, range(len(inputs))))
