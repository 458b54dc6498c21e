"""A sub-agent's turn, shown in the card of the call that started it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from ...context import current_sink
from ...events import Event, ToolStarted
from ...invocation import history
from ...invocation.agent_queue import exclusively
from ...invocation.fold import Fold
from ...tasks.run import Run
from ...tasks.tool_context import TaskCancelled
from ...transcript.call import Call
from ...transcript.turn import TurnRecord
from ..caller import PlainAgent

if TYPE_CHECKING:
    from strands import Agent
    from strands.types.tools import ToolUse


class NestedTurn(Fold, PlainAgent):
    """A sub-agent's record, and the `Caller` of its tools. It belongs to the loop that runs the turn."""

    def publish(self, event: Event) -> None:
        super().publish(event)
        if isinstance(event, ToolStarted):
            self.record.calls[event.ref].begin()

    def call_for(self, tool_use: ToolUse) -> Call:
        call = super().call_for(tool_use)
        call.status = "queued"  # Its run begins it, and with that its timeout.
        return call

    async def approve(self, call: Call) -> str | None:
        return "It needs approval, which a sub-agent cannot ask for."


@asynccontextmanager
async def nested_turn(agent: Agent) -> AsyncIterator[NestedTurn]:
    """Wait until the agent is free. The task counts as running, and its timeout starts, only from then on."""
    turn, run = NestedTurn(TurnRecord(None)), current_sink.get()
    async with exclusively(agent):
        if isinstance(run, Run):
            if not run.begin():
                raise TaskCancelled
            turn.record.watch(run.call.touch)
            run.call.nested = turn.record
            # The card is drawn for the last time as the run ends, before this coroutine hears of it.
            run.on_cancel(lambda: turn.record.end("cancelled"))
        turn.record.begin()
        try:
            yield turn
        except BaseException as error:
            if turn.record.status == "running":
                turn.record.end("failed" if isinstance(error, Exception) else "cancelled")
            history.close_open_calls(agent)
            raise
        turn.record.end("done")
