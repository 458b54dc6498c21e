"""One turn of a spoken conversation, while it is open, and the way to it for tools."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..agent.desk import Desk, TurnCaller
from ..agent.inbox import Work
from ..events import ReasoningDelta, TextDelta
from ..invocation.translator import Translator
from ..prompts.results import result_value
from ..prompts.summary import whole_text

if TYPE_CHECKING:
    from strands.types.tools import ToolResult, ToolUse

    from ..agent.turn import Turn
    from ..tasks.run import Run
    from ..transcript.call import Call


class Reply(TurnCaller):
    """Folds what the model says and calls into a turn. It belongs to the session's loop.

    A turn may take several of the model's responses: one that calls a tool, and one that speaks of it.
    """

    def __init__(self, desk: Desk, turn: Turn, work: Work | None = None) -> None:
        super().__init__(desk, turn)
        self.turn, self.record = turn, turn._record
        #: The typed prompt and the news that it answers; None if the user spoke.
        self.work = work
        #: Whether the model has made a sound, a word or a call.
        self.begun = False
        #: Whether the model has yet to speak of its tool calls.
        self.owes_more = False
        self.open_calls: set[str] = set()
        self._translator = Translator()
        self._block = ""

    @property
    def awaits_approval(self) -> bool:
        return any(call.approval and call.approval.is_open for call in self.record.calls.values())

    def write(self, text: str, block: str, *, reasoning: bool = False) -> None:
        if reasoning:
            self.record.apply(ReasoningDelta(text))
        elif text:
            self.record.apply(TextDelta(f"\n\n{text}" if self._block not in ("", block) else text))
            self._block = block

    def call(self, uses: list[ToolUse]) -> None:
        self.owes_more = True
        self.open_calls.update(use["toolUseId"] for use in uses)
        message = {"role": "assistant", "content": [{"toolUse": use} for use in uses]}
        for started in self._translator.events({"message": message}):
            self.record.apply(started)

    def stream(self, ref: str, event: dict[str, Any]) -> None:
        """Draw a plain Strands tool's update. nbtools' own tools fold theirs themselves."""
        if ref not in self._claimed:
            for partial in self._translator.events(event):
                self.record.apply(partial)

    def answer(self, result: ToolResult, error: BaseException | None) -> None:
        self.open_calls.discard(result["toolUseId"])
        for finished in self._translator.answered(result, error):
            self.record.apply(self.finished(finished))
            self.record.calls[finished.ref].tell(whole_text(result_value(result), 10**6))


class Switchboard:
    """The one `Caller` that a `BidiAgent` has for a whole connection. It hands each call to its turn."""

    def __init__(self, desk: Desk) -> None:
        self.manager = desk.manager
        self.ledger = desk.ledger
        self.result_budget = desk.ledger.budget
        self.resolve = desk.variables.resolve
        self.heard = desk.listeners.emit
        #: The turn of each call that the model has no answer to yet, by ref.
        self.replies: dict[str, Reply] = {}

    def call_for(self, tool_use: ToolUse) -> Call:
        return self.replies[tool_use["toolUseId"]].call_for(tool_use)

    async def approve(self, call: Call) -> str | None:
        return await self.replies[call.ref].approve(call)

    def adopt(self, run: Run) -> None:
        self.replies[run.call.ref].adopt(run)
