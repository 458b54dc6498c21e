"""What a tool needs of the agent that calls it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from ..prompts.summary import RESULT_BUDGET
from ..transcript.call import Call
from .workspace import Workspace

if TYPE_CHECKING:
    from collections.abc import Sequence

    from strands import ToolContext
    from strands.types.tools import ToolUse

    from ..events import Event
    from ..tasks.manager import AsyncToolManager
    from ..tasks.run import Run
    from .references import Wanted

#: The key of the `Caller` in Strands' invocation state.
CALLER = "nbtools_caller"
NOBODY_TO_ASK = "It needs approval, and only an nbtools AsyncAgent can ask for that."


class Caller(Protocol):
    """The agent's side of a tool call. It is used on the agent's loop."""

    #: Runs background tools that have no manager of their own.
    manager: AsyncToolManager | None
    result_budget: int

    @property
    def workspace(self) -> Workspace: ...

    def call_for(self, tool_use: ToolUse) -> Call:
        """The record that this call's updates are folded into."""

    async def approve(self, call: Call, reason: str = "", within: Sequence[Call] = ()) -> str | None:
        """None if the call may run, else a sentence that says why not.

        For a sub-agent's call, `within` are the calls that led to it, outermost first.
        """

    def adopt(self, run: Run) -> None:
        """Take a run as one's own before it starts. It is in the background if its call has a `task_id`."""

    def emit(self, event: Event) -> None:
        """Pass a foreground call's update, which is folded already, on to listeners."""


class _NoWorkspace(Workspace):
    def resolve(self, reference: str, wanted: Wanted | None = None) -> object:
        kind = wanted.name if wanted else "DataFrame"
        raise ValueError(f"Only an nbtools AsyncAgent can pass a {kind} by reference.")


class PlainAgent:
    """The caller when a plain Strands `Agent` calls a tool: it has no inbox, no views and no user."""

    manager: AsyncToolManager | None = None
    result_budget = RESULT_BUDGET

    @cached_property
    def workspace(self) -> Workspace:
        return _NoWorkspace({})

    def call_for(self, tool_use: ToolUse) -> Call:
        return Call(tool_use["toolUseId"], tool_use["name"], tool_use["input"])

    async def approve(self, call: Call, reason: str = "", within: Sequence[Call] = ()) -> str | None:
        return NOBODY_TO_ASK

    def adopt(self, run: Run) -> None:
        pass

    def emit(self, event: Event) -> None:
        pass


def caller_in(invocation_state: dict[str, Any]) -> Any:
    """The caller that started this invocation, or None. A sub-agent may be handed its parent's state."""
    owner, caller = invocation_state.get(CALLER, (None, None))
    return caller if owner is invocation_state.get("agent", owner) else None


def caller_of(context: ToolContext | None) -> Caller:
    """For a tool's own code, which has no context when it is called by hand."""
    return (context and caller_in(context.invocation_state)) or PlainAgent()
