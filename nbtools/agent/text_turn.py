"""One turn's dealings with a Strands `Agent`."""

from __future__ import annotations

import asyncio
import dataclasses
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from strands.hooks import (
    AfterToolCallEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    HookOrder,
    MessageAddedEvent,
)
from strands.types.exceptions import EventLoopException

from ..events import Notice, Usage
from ..invocation import history
from ..invocation.agent_queue import exclusively
from ..models.prices import cost
from ..prompts.summary import summarise
from ..tools.caller import CALLER, caller_in
from ..transcript.approval import Approval
from ..transcript.failures import describe
from .approvals import interrupt_response
from .open_turn import OpenTurn, current_turn
from .task_tools import add_task_tools

if TYPE_CHECKING:
    from strands import Agent
    from strands.agent import AgentResult
    from strands.interrupt import Interrupt
    from strands.types.content import Message

    from .engine import Engine
    from .inbox import Delivery
    from .turn import TurnState

#: Seconds between the five attempts at a woken turn.
BACK_OFF = (0.5, 1.5, 3.0, 6.0)
_ORDINARY_ENDS = ("end_turn", "stop_sequence", "tool_use", "interrupt", "cancelled")

_prepared: WeakSet[Agent] = WeakSet()


def prepare(agent: Agent) -> None:
    """Give a Strands agent the hooks and tools that turns rely on, once."""
    if agent not in _prepared:
        _prepared.add(agent)
        add_task_tools(agent)
        for kind in (BeforeModelCallEvent, BeforeToolCallEvent, AfterToolCallEvent):
            agent.add_hook(_hook, kind, order=HookOrder.SDK_LAST)
        agent.add_hook(_hook, MessageAddedEvent, order=HookOrder.SDK_FIRST)


def _hook(event: Any) -> None:
    turn = current_turn.get()
    if isinstance(turn, TextTurn) and turn.agent is event.agent:
        turn.on_hook(event)


class TextTurn(OpenTurn):
    """It belongs to the engine's loop."""

    delivery: Delivery

    def __init__(self, engine: Engine, state: TurnState, delivery: Delivery, agent: Agent) -> None:
        super().__init__(engine, state, delivery)
        self.agent = agent
        #: The message that this turn put into the history, once it is there.
        self.entered: Message | None = None
        #: Set when a prompt is queued behind this turn.
        self.prompted = asyncio.Event()

    async def run(self) -> bool:
        """Get the reply. False if Strands was cancelled."""
        self.announce()
        async with exclusively(self.agent):
            for delay in () if self.delivery.prompt else BACK_OFF:
                try:
                    return await self._attempt()
                except Exception as error:
                    if self.engine.queued or (self.entered and not history.awaits_reply(self.agent)):
                        raise
                    self.restart()
                    self.publish(Notice(f"{describe(error)}. Trying again in {delay:g} s."))
                    # A prompt cuts the wait short, and takes the news along if the model is still down.
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.prompted.wait(), delay)
            return await self._attempt()

    def usage(self, counts: Any) -> Usage:
        return dataclasses.replace(super().usage(counts), cost=cost(self.agent.model, counts))

    def on_hook(self, event: Any) -> None:
        match event:
            case MessageAddedEvent(message=message):
                if self.entered is None and any(history.texts([message])):
                    self.entered = message
            case _ if caller_in(event.invocation_state) is not self:
                pass
            case BeforeModelCallEvent():
                # Here the tool's result is in the history, and no model call has been paid for.
                self._raise_listener_error()
            case BeforeToolCallEvent():
                self.before_tool(event)
            case AfterToolCallEvent(retry=False):
                self.answer(event.result, event.exception)

    async def _attempt(self) -> bool:
        """Get the reply, or go on from where the last attempt failed."""
        agent, content = self.agent, self.delivery.content()
        history.close_open_calls(agent)
        resuming = self.entered is not None or (not content and history.awaits_reply(agent))
        try:
            result = await self._stream(
                None if resuming else history.opening(agent, content or [{"text": "Go on."}])
            )
            while result.stop_reason == "interrupt":
                result = await self._stream(await asyncio.gather(*map(self._decide, result.interrupts or ())))
        except BaseException as error:
            self.cancel_foreground()
            history.close_open_calls(agent)
            if isinstance(error, EventLoopException):
                raise error.original_exception from error.original_exception.__cause__
            raise
        self._raise_listener_error()
        if result.stop_reason not in _ORDINARY_ENDS:
            self.publish(Notice(f"The reply ended early: {result.stop_reason.replace('_', ' ')}."))
        return result.stop_reason != "cancelled"

    async def _stream(self, prompt: Any) -> AgentResult:
        async for event in self.agent.stream_async(prompt, invocation_state={CALLER: (self.agent, self)}):
            self.fold(event)
        result: AgentResult = event["result"]
        return result

    def _raise_listener_error(self) -> None:
        if self.listener_error:
            raise self.listener_error

    async def _decide(self, interrupt: Interrupt) -> dict[str, Any]:
        reason = "" if interrupt.reason is None else summarise(interrupt.reason, self.result_budget)
        approval = Approval(interrupt.name, {}, reason)
        self.record.add(approval)
        response = interrupt_response(await self.engine.approvals.ask(approval))
        return {"interruptResponse": {"interruptId": interrupt.id, "response": response}}
