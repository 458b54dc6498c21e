"""What the model's tools for batches and searches have in common."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, TypeVar

import pydantic
from strands.hooks import BeforeToolCallEvent
from strands.types.events import ToolResultEvent
from strands.types.tools import AgentTool, ToolGenerator, ToolUse

from ..prompts.results import result_for
from ..transcript.failures import describe
from .adapters.sub_agent_turn import NestedTurn
from .caller import Caller, caller_in
from .tool import Tool

Request = TypeVar("Request", bound=pydantic.BaseModel)


class BatchTool(AgentTool):
    """It keeps no state, so every agent shares one."""

    @property
    def tool_type(self) -> str:
        return "function"

    @abstractmethod
    async def answer(self, tool_use: ToolUse, state: dict[str, Any], caller: Caller, context: Any) -> str:
        """What the model is told. `state` is Strands' invocation state, and `context` its `ToolContext`."""

    async def stream(
        self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any
    ) -> ToolGenerator:
        caller = caller_in(invocation_state)
        try:
            if caller is None or caller.manager is None or isinstance(caller, NestedTurn):
                raise ValueError(
                    f"{self.tool_name} works only in a turn of an nbtools agent. Call the tool itself."
                )
            text = await self.answer(tool_use, invocation_state, caller, kwargs.get("_tool_context"))
        except Exception as error:
            yield ToolResultEvent(result_for(tool_use, describe(error), 2_000, failed=True), error)
        else:
            yield ToolResultEvent(result_for(tool_use, text, caller.result_budget))


def read_request(kind: type[Request], given: Any) -> Request:
    try:
        return kind.model_validate(given)
    except pydantic.ValidationError as error:
        problems = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()[:5])
        raise ValueError(f"Wrong arguments. {'; '.join(problems)}.") from None


async def hook_objection(
    tool: Tool, ref: str, arguments: dict[str, Any], state: dict[str, Any]
) -> str | None:
    """A batch must not bypass a hook. None, unless one would cancel, interrupt or change this call.

    The text is then the hook's reason in brackets, if it gave one.
    """
    agent = state["agent"]
    use: ToolUse = {"toolUseId": ref, "name": tool.tool_name, "input": dict(arguments)}
    event: Any = BeforeToolCallEvent(agent=agent, selected_tool=tool, tool_use=use, invocation_state=state)
    event, interrupts = await agent.hooks.invoke_callbacks_async(event)
    now = event.tool_use["input"]
    is_same = now.keys() == arguments.keys() and all(now[name] is arguments[name] for name in now)
    is_same &= event.selected_tool is tool and event.tool_use["name"] == tool.tool_name
    if is_same and not (interrupts or event.cancel_tool):
        return None
    return f" ({event.cancel_tool})" if isinstance(event.cancel_tool, str) else ""
