"""A turn while it runs, whichever driver runs it."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..events import Event, ToolFinished, TurnStarted
from ..invocation.fold import Fold
from ..prompts.results import result_value
from ..prompts.summary import whole_text
from ..prompts.tool_secrets import refusal_of_masks
from ..tools.tool import Tool
from ..transcript.pause import Pause
from .task_tools import TASK_TOOLS

if TYPE_CHECKING:
    from collections.abc import Sequence

    from strands.hooks import BeforeToolCallEvent
    from strands.types.tools import ToolResult, ToolUse

    from ..invocation.limits import Limits
    from ..tasks.manager import AsyncToolManager
    from ..tasks.run import Run
    from ..transcript.call import Call
    from .approvals import Approvals
    from .inbox import Delivery
    from .listeners import Listeners
    from .steering import Steering
    from .task_reports import TaskReports
    from .turn import TurnState
    from .variables import Variables

#: The turn on whose behalf this code runs.
current_turn: ContextVar[OpenTurn | None] = ContextVar("nbtools_turn", default=None)


@dataclass(frozen=True)
class TurnServices:
    """What a running turn and its tools use of their agent."""

    manager: AsyncToolManager
    reports: TaskReports
    variables: Variables
    approvals: Approvals
    listeners: Listeners
    limits: Limits


class OpenTurn(Fold):
    """Publishes a turn's events, and is the `Caller` that its tools see. It belongs to the engine's loop."""

    #: Set if the user can speak to it while it runs.
    steering: Steering | None = None

    def __init__(self, services: TurnServices, state: TurnState, delivery: Delivery | None) -> None:
        super().__init__(state.record)
        self.state = state
        #: The typed prompt and the news that it answers; None if the user spoke.
        self.delivery = delivery
        self.manager, self.reports = services.manager, services.reports
        self.result_budget, self.workspace = services.reports.budget, services.variables
        #: The agent's, with those that its request adds.
        self.limits = services.limits.plus(state.limits)
        self._approvals, self._listeners = services.approvals, services.listeners
        #: What `on_event` raised on a `ToolFinished`.
        self.listener_error: BaseException | None = None
        self._foreground: dict[Call, Run] = {}
        self.workspace.learn(state.variables)
        state.variables = {}
        self._approvals.show_permissions(state.record)

    def announce(self) -> None:
        """Tell the listeners that the turn has begun."""
        self.emit(TurnStarted(self.state.turn))
        if self.delivery and not self.delivery.prompt:
            names = ", ".join(dict.fromkeys(item.call.name for item in self.delivery.news))
            self._listeners.status("draining", f"Telling the model about {names}.")
        else:
            self._listeners.status("thinking", "Answering a prompt.")

    def before_tool(self, event: BeforeToolCallEvent) -> None:
        """Start the clock of a plain Strands tool. One of nbtools' own starts it when it gets a worker."""
        event.cancel_tool = event.cancel_tool or refusal_of_masks(event.tool_use["input"]) or False
        call = self.record.calls.get(event.tool_use["toolUseId"])
        if call and not call.settled and not isinstance(event.selected_tool, Tool):
            call.begin()

    async def approve(self, call: Call, reason: str = "", within: Sequence[Call] = ()) -> str | None:
        return await self._approvals.approve(call, reason, within)

    def turn_of(self, tool_use: ToolUse) -> TurnState:
        return self.state

    def pause(self, reason: str) -> Pause:
        """Ask the user to let the turn go on."""
        if pause := self.record.pause:  # Agents that Strands runs as tools share it.
            return pause
        pause = self.record.pause = Pause("The agent", reason)

        def answered(_: object) -> None:
            self.record.pause = None
            self.record.touch()
            pause.over.set_result(None)

        pause.watch(self.record.touch)
        pause.denial.add_done_callback(answered)
        self.record.touch()
        self._listeners.status("queued", f"Paused. {reason}")
        self._approvals.ask_to_continue(pause)
        return pause

    def adopt(self, run: Run) -> None:
        if run.call.task_id is None:
            self._foreground[run.call] = run
        self.reports.adopt(run, self.state)

    def answer(self, result: ToolResult, error: BaseException | None) -> None:
        if result["toolUseId"] in self.open_calls:
            super().answer(result, error)
            self.record.calls[result["toolUseId"]].tell(whole_text(result_value(result), 10**6))

    def publish(self, event: Event) -> None:
        event = self._with_own_value(event) if isinstance(event, ToolFinished) else event
        self.record.apply(event)
        self.emit(event)

    def emit(self, event: Event) -> None:
        self._listeners.emit(event)
        error = self._listeners.call(self.state.on_event, event)
        if error and isinstance(event, ToolFinished):
            self.listener_error = error

    def cancel_foreground(self) -> None:
        for run in self._foreground.values():
            run.cancel()

    def _with_own_value(self, event: ToolFinished) -> ToolFinished:
        """The event with the tool's own value or error, in place of the text for the model."""
        call = self.record.calls[event.ref]
        if run := self._foreground.get(call):
            event = replace(event, output=call.value, error=run.error or event.error)
        built_in = any(tool.tool_name == event.name for tool in TASK_TOOLS) and not run
        if event.error is None and call.task_id is None and not built_in:
            self.state.value = event.output
        return event
