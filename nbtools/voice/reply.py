"""One turn of a spoken conversation, while it is open, and the way to it for tools."""

from __future__ import annotations

from strands.types.tools import ToolUse

from ..agent.inbox import Delivery
from ..agent.open_turn import OpenTurn, TurnServices
from ..agent.turn import TurnState
from ..invocation.gate import Gate
from ..tasks.run import Run
from ..transcript.call import Call


class Reply(OpenTurn):
    """A turn may take several of the model's responses: one that calls a tool, and one that speaks of it."""

    #: Whether the model has made a sound, a word or a call.
    begun = False
    #: Whether the model has yet to speak of its tool calls.
    expects_more = False
    _block = ""

    def __init__(self, services: TurnServices, state: TurnState, delivery: Delivery | None) -> None:
        super().__init__(services, state, delivery)
        self.gate = Gate(self.limits, self.publish, self.pause, is_turn=True)

    @property
    def awaits_user(self) -> bool:
        approvals = (call.approval for call in self.record.calls.values())
        return any(one and one.is_open for one in (self.record.pause, *approvals))

    def say(self, text: str, block: str) -> None:
        if text and block != self._block:
            self._block = block
            self.end_message([])
        self.write(text)


class CallRouter:
    """The one `Caller` that a `BidiAgent` has for a whole connection. It hands each call to its turn."""

    def __init__(self, services: TurnServices) -> None:
        self.manager, self.reports = services.manager, services.reports
        self.result_budget, self.workspace = services.reports.budget, services.variables
        self.approve = services.approvals.approve
        self.emit = services.listeners.emit
        #: The turn of each call that the model has no answer to yet, by ref.
        self.replies: dict[str, Reply] = {}

    def call_for(self, tool_use: ToolUse) -> Call:
        return self.replies[tool_use["toolUseId"]].call_for(tool_use)

    def turn_of(self, tool_use: ToolUse) -> TurnState:
        return self.replies[tool_use["toolUseId"]].state

    def adopt(self, run: Run) -> None:
        self.replies[run.call.ref].adopt(run)
