"""`run_search` and `steer_search`: the model's way to `search` with one of its tools."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import pydantic
from strands.types.tools import ToolSpec, ToolUse

from ..prompts.batch_summary import interim_report
from ..prompts.summary import clip
from ..prompts.wording import BACKGROUND_NOTE, acknowledgement
from ..tasks.manager import scheduler_of
from ..transcript.search_state import new_id
from ..transcript.space import space_text
from .batch_tool import BatchTool, hook_objection, read_request
from .caller import Caller
from .run_many import background_tools, tool_when_free
from .tool import Tool, adapter_of, connect, options_of

if TYPE_CHECKING:
    from ..tasks.searches.search_run import SearchRun
    from ..transcript.call import Call

_OBJECT = {"type": "object", "additionalProperties": True}
_WAKE_AFTER = {"type": "integer", "description": "Also wake you once, after this many more trials."}


class _Values(pydantic.BaseModel, extra="forbid"):
    low: float | None = None
    high: float | None = None
    log: bool = False
    choices: list[Any] | None = None


class _Start(pydantic.BaseModel, extra="forbid"):
    tool: str
    space: dict[str, _Values]
    minimize: str | None = None
    maximize: str | None = None
    trials: int | None = None
    seconds: float | None = None
    fixed: dict[str, Any] | None = None
    wake_after: pydantic.NonNegativeInt | None = None


class _Steer(pydantic.BaseModel, extra="forbid"):
    task_id: str
    narrow: dict[str, _Values] | None = None
    add: list[dict[str, Any]] | None = pydantic.Field(None, max_length=100)
    extend: int | None = None
    wake_after: pydantic.NonNegativeInt | None = None


class RunSearch(BatchTool):
    tool_name = "run_search"

    @property
    def tool_spec(self) -> ToolSpec:
        forms = 'For each parameter {"low":1,"high":9}, with "log":true if fit, or {"choices":[…]}.'
        properties = {
            "tool": {"type": "string"},
            "space": {**_OBJECT, "description": forms},
            "minimize": {"type": "string", "description": 'A metric, a field of the result, or "result".'},
            "maximize": {"type": "string"},
            "trials": {"type": "integer"},
            "seconds": {"type": "number"},
            "fixed": _OBJECT,
            "wake_after": _WAKE_AFTER,
        }
        about = "Tune a background tool's arguments, as one task. Give one goal, and trials or seconds."
        return _spec(self.tool_name, f"{about}\n\n{BACKGROUND_NOTE}", properties, ["tool", "space"])

    async def answer(self, tool_use: ToolUse, state: dict[str, Any], caller: Caller, context: Any) -> str:
        call, request = caller.call_for(tool_use), read_request(_Start, tool_use["input"])
        given = (request.fixed or {}).values()
        tool = await tool_when_free(state["agent"], request.tool, given, call, caller)
        filled = adapter_of(tool).filled(tool_use, state)
        make_run = await asyncio.to_thread(_prepare, tool, request, filled, caller)
        call.name = tool.tool_name
        if options_of(tool).approve:
            limits = [f"{request.trials:,} times"] if request.trials else []
            limits += [f"for {request.seconds:g} s"] if request.seconds else []
            await _approve(call, caller, f"It would run {' or '.join(limits)}.")
        call.arguments = copy.deepcopy(request.fixed or {})
        run = make_run(call)
        run.needs_approval = options_of(tool).approve
        run.check = partial(check_hooks, tool, call.arguments, state)
        _wake_after(run, request.wake_after, caller.result_budget)
        connect(run, filled.values(), caller, context, own_signal=True)
        run.start(caller)
        return acknowledgement(run.id)


class SteerSearch(BatchTool):
    tool_name = "steer_search"

    @property
    def tool_spec(self) -> ToolSpec:
        properties = {
            "task_id": {"type": "string"},
            "narrow": {**_OBJECT, "description": "A new space for some parameters."},
            "add": {"type": "array", "items": _OBJECT, "description": "Arguments to try next."},
            "extend": {"type": "integer", "description": "More trials."},
            "wake_after": _WAKE_AFTER,
        }
        return _spec(self.tool_name, "Change a search, running or ended.", properties, ["task_id"])

    async def answer(self, tool_use: ToolUse, state: dict[str, Any], caller: Caller, context: Any) -> str:
        from ..tasks.searches.search_run import SearchRun
        from ..tasks.searches.spaces import count_of, guess_for, narrower

        request = read_request(_Steer, tool_use["input"])
        if not isinstance(run := cast("Any", caller).reports.runs.get(request.task_id), SearchRun):
            raise ValueError(f"You have no search {clip(request.task_id, 80)!r}. list_tasks gives the ids.")
        if not (request.narrow or request.add or request.extend or request.wake_after):
            raise ValueError("There is nothing to change. Give narrow, add, extend or wake_after.")
        # A search that the user started may be of a tool that the agent does not have.
        search, tool = run.search_state, background_tools(state["agent"]).get(run.call.name)
        read = _reader(tool if run.call.called_as == "run_search" else None, caller)
        space = narrower(search, _space(request.narrow, read)) if request.narrow else None
        guesses = [
            guess_for(search, {name: read(name, one[name]) for name in one}) for one in request.add or ()
        ]
        trials = count_of(request.extend) if request.extend else 0
        if (space or guesses or trials) and (run.needs_approval or (tool and options_of(tool).approve)):
            reason = f"It would change how often, or with what, {run.call.name} is run."
            await _approve(caller.call_for(tool_use), caller, reason)
        if tool and not run.check:
            run.check = partial(check_hooks, tool, run.given_fixed, state)
        _wake_after(run, request.wake_after, caller.result_budget)
        await asyncio.to_thread(lambda: run.steer("agent", space=space, guesses=guesses, trials=trials))
        text = f"The space is now {space_text(search.space)}."
        if run.call.settled and not (guesses or trials):
            return f"{text} The search has ended. To run more trials, give extend."
        return f"{text} The search goes on, and you will be told of its end. Do not wait or poll."


run_search, steer_search = RunSearch(), SteerSearch()


def check_hooks(tool: Tool, fixed: dict[str, Any], state: dict[str, Any], arguments: dict[str, Any]) -> None:
    """Show a trial to the agent's hooks, on the search's thread: the agent's loop may be blocked."""
    if (why := asyncio.run(hook_objection(tool, f"trial_{new_id()}", fixed | arguments, state))) is not None:
        raise PermissionError(
            f"The search has stopped: one of the user's hooks steps in for its next trial{why}. "
            f"Call {tool.tool_name} itself, for one trial at a time."
        )


def _spec(name: str, description: str, properties: dict[str, Any], required: list[str]) -> ToolSpec:
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "inputSchema": {"json": schema}}


def _prepare(
    tool: Tool, request: _Start, filled: dict[str, Any], caller: Caller
) -> Callable[[Call], SearchRun]:
    """Check the request, and import Optuna, which is too slow for the agent's loop."""
    from ..tasks.batches.plan import Plan
    from ..tasks.searches import study  # noqa: F401
    from ..tasks.searches.search_run import SearchRun
    from ..tasks.searches.spaces import search_state_for

    adapter, options, fixed = adapter_of(tool), options_of(tool), request.fixed or {}
    given = adapter.values(fixed, caller, request.space.keys() - fixed.keys())
    shared = {name: value for name, value in given.items() if name in fixed or name not in request.space}
    inputs, space = adapter.inputs([], shared | filled), _space(request.space, _reader(tool, caller))
    search = search_state_for(
        inputs, space, request.minimize, request.maximize, request.trials, request.seconds, True
    )
    plan = Plan(inputs, scheduler_of(options.manager or caller.manager), options.timeout)
    return lambda call: SearchRun.for_search_state(plan, search, None, call)


def _reader(tool: Tool | None, caller: Caller) -> Callable[[str, Any], Any]:
    """Checks one argument that the model wrote, as for one call, and gives it as a Python value."""
    if tool is None:
        return lambda name, value: value
    adapter = adapter_of(tool)
    names = set(adapter.input_schema.get("properties", ()))
    return lambda name, value: adapter.values({name: value}, caller, names - {name}).get(name, value)


def _space(given: dict[str, _Values], read: Callable[[str, Any], Any]) -> dict[str, Any]:
    """A range is of integers if the tool takes its ends as such."""
    from optuna.distributions import IntDistribution

    space: dict[str, Any] = {}
    for name, one in given.items():
        if one.choices is not None:
            space[name] = [read(name, choice) for choice in one.choices]
        elif one.low is None or one.high is None:
            raise ValueError(f"Give {clip(name, 80)} both low and high, or choices.")
        elif type(low := read(name, one.low)) is type(high := read(name, one.high)) is int and low <= high:
            space[name] = IntDistribution(low, high, one.log)
        else:
            space[name] = (low, high, "log") if one.log else (low, high)
    return space


async def _approve(call: Call, caller: Caller, reason: str) -> None:
    if denial := await caller.approve(call, reason):
        call.end("cancelled", error=f"Not run. {denial}")
        raise PermissionError(f"Nothing was run or changed. {denial} Do not try it again unasked.")


def _wake_after(run: SearchRun, trials: int | None, budget: int) -> None:
    def wake() -> None:
        if notify := run.on_notify:
            notify(interim_report(run.call, budget // 2))

    if trials:
        run.call_after(trials, wake)
