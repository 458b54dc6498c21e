"""One turn's dealings with the Strands agent."""

from __future__ import annotations

import asyncio
import dataclasses
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from strands.handlers.callback_handler import PrintingCallbackHandler, null_callback_handler
from strands.hooks import (
    AfterToolCallEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    HookOrder,
    MessageAddedEvent,
)
from strands.types.exceptions import EventLoopException

from ..events import Event, Notice, ToolFinished, ToolPartial, Usage
from ..invocation import history, translator
from ..models.prices import cost
from ..prompts.results import result_value
from ..prompts.summary import summarise, whole_text
from ..tools.caller import CALLER, caller_in
from ..tools.tool import Tool
from ..transcript.approval import Approval
from .approvals import interrupt_response
from .desk import Desk, TurnCaller
from .task_tools import TASK_TOOLS

if TYPE_CHECKING:
    from strands import Agent
    from strands.agent import AgentResult
    from strands.interrupt import Interrupt
    from strands.types.content import ContentBlock, Message

    from .turn import Turn

_ORDINARY_ENDS = ("end_turn", "stop_sequence", "tool_use", "interrupt")
_POLL = 0.01


@dataclasses.dataclass
class _Seat:
    """Several AsyncAgents wrap one Strands agent when a cell is run twice. They take turns here."""

    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    exchange: Exchange | None = None


_seats: WeakKeyDictionary[Agent, _Seat] = WeakKeyDictionary()


def prepare(agent: Agent) -> None:
    """Give a Strands agent the hooks and tools that exchanges rely on, once."""
    if agent in _seats:
        return
    seat = _seats[agent] = _Seat()
    if type(agent.callback_handler) is PrintingCallbackHandler:
        agent.callback_handler = null_callback_handler
    for tool in TASK_TOOLS:
        if tool.tool_name not in agent.tool_names:
            agent.tool_registry.register_tool(tool)

    def hook(event: Any) -> None:
        if seat.exchange is not None:
            seat.exchange._on_hook(event)

    for kind in (BeforeModelCallEvent, BeforeToolCallEvent, AfterToolCallEvent):
        agent.add_hook(hook, kind, order=HookOrder.SDK_LAST)
    agent.add_hook(hook, MessageAddedEvent, order=HookOrder.SDK_FIRST)


class Exchange(TurnCaller):
    """Runs one turn on the Strands agent, and publishes its events. It belongs to the agent's loop."""

    def __init__(
        self, agent: Agent, desk: Desk, turn: Turn, on_event: Callable[[Event], object] | None
    ) -> None:
        super().__init__(desk, turn)
        #: The message that this turn put into the history, once it is there.
        self.entered: Message | None = None
        self._agent = agent
        self._on_event = on_event
        self._translator = translator.Translator()
        self._listener_error: BaseException | None = None

    async def __aenter__(self) -> None:
        seat = _seats[self._agent]
        while self._agent.is_invoking or not seat.lock.acquire(blocking=False):
            await asyncio.sleep(_POLL)
        seat.exchange = self

    async def __aexit__(self, *_: object) -> None:
        seat = _seats[self._agent]
        seat.exchange = None
        seat.lock.release()

    async def attempt(self, content: list[ContentBlock]) -> bool:
        """Get the reply, or go on from where the last attempt failed. False if Strands was cancelled."""
        history.close_open_calls(self._agent)
        resuming = self.entered is not None or (not content and history.awaits_reply(self._agent))
        try:
            prompt = None if resuming else history.opening(self._agent, content or [{"text": "Go on."}])
            result = await self._stream(prompt)
            while result.stop_reason == "interrupt":
                result = await self._stream(await asyncio.gather(*map(self._answer, result.interrupts or ())))
        except BaseException as error:
            self.cancel_foreground()
            history.close_open_calls(self._agent)
            if isinstance(error, EventLoopException):
                raise error.original_exception from error.original_exception.__cause__
            raise
        self._raise_listener_error()
        if result.stop_reason not in (*_ORDINARY_ENDS, "cancelled"):
            self.publish(Notice(f"The reply ended early: {result.stop_reason.replace('_', ' ')}."))
        return result.stop_reason != "cancelled"

    def announce_retry(self, notice: Notice) -> None:
        for event in (*self._translator.restart(), notice):
            self.publish(event)

    def publish(self, event: Event) -> None:
        self._turn._record.apply(event)
        self.heard(event)

    def heard(self, event: Event) -> None:
        listeners = self._desk.listeners
        listeners.emit(event)
        error = listeners.call(self._on_event, event)
        if error and isinstance(event, ToolFinished):
            self._listener_error = error

    async def _stream(self, prompt: Any) -> AgentResult:
        state = {CALLER: (self._agent, self)}
        async for raw in self._agent.stream_async(prompt, invocation_state=state):
            for event in self._translator.events(raw):
                match event:
                    case ToolPartial(ref) if self._claimed.get(ref) is self._turn._record.calls[ref]:
                        pass
                    case Usage():
                        dollars = cost(self._agent.model, translator.token_counts(raw))
                        self.publish(dataclasses.replace(event, cost=dollars))
                    case ToolFinished():
                        self._finish(event)
                    case _:
                        self.publish(event)
            for answer in translator.tool_results(raw):
                if call := self._turn._record.calls.get(answer["toolUseId"]):
                    call.tell(whole_text(result_value(answer), 10**6))
        result: AgentResult = raw["result"]
        return result

    def _on_hook(self, event: Any) -> None:
        match event:
            case MessageAddedEvent(message=message):
                if self.entered is None and any(history.texts([message])):
                    self.entered = message
            case _ if caller_in(event.invocation_state) is not self:
                pass
            case BeforeModelCallEvent():
                # Here the tool's result is in the history, and no model call has been paid for.
                self._raise_listener_error()
            case BeforeToolCallEvent(tool_use=use, selected_tool=selected):
                call = self._turn._record.calls.get(use["toolUseId"])
                if call and not call.settled and not isinstance(selected, Tool):
                    call.begin()
            case AfterToolCallEvent(retry=False):
                for finished in self._translator.answered(event.result, event.exception):
                    self._finish(finished)

    def _finish(self, event: ToolFinished) -> None:
        self.publish(self.finished(event))

    def _raise_listener_error(self) -> None:
        if self._listener_error:
            raise self._listener_error

    async def _answer(self, interrupt: Interrupt) -> dict[str, Any]:
        reason = "" if interrupt.reason is None else summarise(interrupt.reason, self.result_budget)
        approval = Approval(interrupt.name, {}, reason)
        self._turn._record.add(approval)
        response = interrupt_response(await self._desk.approvals.ask(approval))
        return {"interruptResponse": {"interruptId": interrupt.id, "response": response}}
