"""A sub-agent's turn: waiting for the agent to be free, and showing its work in the caller's card."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from strands.handlers.callback_handler import PrintingCallbackHandler, null_callback_handler

from ...context import current_sink
from ...events import ToolPartial, ToolStarted
from ...invocation import history
from ...invocation.translator import Translator
from ...tasks.run import Run
from ...tasks.tool_context import TaskCancelled
from ...transcript.call import Call
from ...transcript.turn import TurnRecord
from ...waiting import until_done
from ..caller import PlainAgent

if TYPE_CHECKING:
    from strands import Agent
    from strands.types.tools import ToolUse

_POLL = 0.02

_lock = threading.Lock()
#: The calls to each agent, in order. They may wait on different loops; the first one's future is done.
_lines: WeakKeyDictionary[Agent, dict[Future[None], None]] = WeakKeyDictionary()


class NestedTurn(PlainAgent):
    """A sub-agent's record, and the `Caller` of its tools. It belongs to the loop that runs the turn."""

    def __init__(self) -> None:
        self.record = TurnRecord(None)
        self._translator = Translator()
        #: The calls of nbtools' own tools, which fold their updates themselves.
        self._claimed: set[Call] = set()

    def fold(self, strands_event: Mapping[str, Any]) -> None:
        record = self.record
        for event in self._translator.events(strands_event):
            if not (isinstance(event, ToolPartial) and record.calls[event.ref] in self._claimed):
                record.apply(event)
            if isinstance(event, ToolStarted):
                record.calls[event.ref].begin()

    def call_for(self, tool_use: ToolUse) -> Call:
        call = self.record.calls.get(tool_use["toolUseId"])
        if call is None or call in self._claimed:
            self.record.add(call := super().call_for(tool_use))
        self._claimed.add(call)
        call.status = "queued"  # Its run begins it, and with that its timeout.
        return call

    async def approve(self, call: Call) -> str | None:
        return "It needs approval, which a sub-agent cannot ask for."


@asynccontextmanager
async def nested_turn(agent: Agent) -> AsyncIterator[NestedTurn]:
    """Have the agent to oneself. The task counts as running, and its timeout starts, only from then on."""
    turn, run = NestedTurn(), current_sink.get()
    async with _in_line(agent):
        if isinstance(run, Run):
            if not run.begin():
                raise TaskCancelled
            turn.record.watch(run.call.touch)
            run.call.nested = turn.record
            # The card is drawn for the last time as the run ends, before this coroutine hears of it.
            run.on_cancel(lambda: turn.record.end("cancelled"))
        handler = agent.callback_handler
        if type(handler) is PrintingCallbackHandler:
            agent.callback_handler = null_callback_handler
        turn.record.begin()
        try:
            yield turn
        except BaseException as error:
            if turn.record.status == "running":
                turn.record.end("failed" if isinstance(error, Exception) else "cancelled")
            history.close_open_calls(agent)
            raise
        else:
            turn.record.end("done")
        finally:
            agent.callback_handler = handler


@asynccontextmanager
async def _in_line(agent: Agent) -> AsyncIterator[None]:
    place: Future[None] = Future()
    with _lock:
        line = _lines.setdefault(agent, {})
        line[place] = None
        _call_first(line)
    try:
        await until_done(place, None)
        while agent.is_invoking:  # Somebody is using it directly.
            await asyncio.sleep(_POLL)
        yield
    finally:
        with _lock:
            del line[place]
            _call_first(line)


def _call_first(line: dict[Future[None], None]) -> None:
    if (first := next(iter(line), None)) and not first.done():
        first.set_result(None)
