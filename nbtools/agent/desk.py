"""What the turns of one agent share."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..events import ToolFinished, ToolStarted
from ..transcript.approval import Approval
from .task_tools import TASK_TOOLS

if TYPE_CHECKING:
    from strands.types.tools import ToolUse

    from ..events import Event
    from ..tasks.manager import AsyncToolManager
    from ..tasks.run import Run
    from ..transcript.call import Call
    from .approvals import Approvals
    from .listeners import Listeners
    from .task_reports import Ledger
    from .turn import Turn
    from .variables import Variables


@dataclass(frozen=True)
class Desk:
    manager: AsyncToolManager
    ledger: Ledger
    variables: Variables
    approvals: Approvals
    listeners: Listeners


class TurnCaller:
    """The `Caller` that tools see during one turn. It belongs to the agent's loop."""

    def __init__(self, desk: Desk, turn: Turn) -> None:
        self.manager = desk.manager
        self.ledger = desk.ledger
        self.result_budget = desk.ledger.budget
        self.resolve = desk.variables.resolve
        self._desk = desk
        self._turn = turn
        #: The calls that nbtools' own tools have taken, and whose updates they fold themselves.
        self._claimed: dict[str, Call] = {}
        self._foreground: dict[Call, Run] = {}

    def call_for(self, tool_use: ToolUse) -> Call:
        ref, record = tool_use["toolUseId"], self._turn._record
        if ref not in record.calls or record.calls[ref] is self._claimed.get(ref):
            # A hook may run a call again, and some providers give two calls one id.
            record.apply(ToolStarted(ref, tool_use["name"], dict(tool_use["input"] or {})))
        call = self._claimed[ref] = record.calls[ref]
        if isinstance(tool_use["input"], dict):
            # A hook may have changed them, and an approval must show what will really run.
            call.arguments = dict(tool_use["input"])
        return call

    async def approve(self, call: Call) -> str | None:
        approval = call.approval = Approval(call.name, call.arguments)
        approval.watch(call.touch)
        call.touch()
        return await self._desk.approvals.ask(approval)

    def adopt(self, run: Run) -> None:
        if run.call.task_id is None:
            self._foreground[run.call] = run
            run.when_ended(self._learn_tables)
        self.ledger.adopt(run, self._turn)

    def heard(self, event: Event) -> None:
        self._desk.listeners.emit(event)

    def finished(self, event: ToolFinished) -> ToolFinished:
        """The event with the tool's own value or error in it. The turn keeps that value."""
        call = self._turn._record.calls[event.ref]
        if run := self._foreground.get(call):
            event = replace(event, output=call.value, error=run.error or event.error)
        built_in = any(tool.tool_name == event.name for tool in TASK_TOOLS) and not run
        if event.error is None and call.task_id is None and not built_in:
            self._turn._value = event.output
        return event

    def _learn_tables(self, run: Run) -> None:
        self._desk.variables.learn(run.named_tables)
        run.named_tables = {}

    def cancel_foreground(self) -> None:
        for run in self._foreground.values():
            run.cancel()
