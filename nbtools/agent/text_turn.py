"""One turn's dealings with a Strands `Agent`."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import Any
from weakref import WeakSet

from strands import Agent
from strands.hooks import (
    AfterToolCallEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    HookOrder,
    MessageAddedEvent,
)
from strands.interrupt import Interrupt
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.types.content import ContentBlock, Message

from ..events import Event, Notice, Usage
from ..invocation import history, stored_history
from ..invocation.agent_queue import exclusively
from ..invocation.gate import Gate
from ..invocation.memory import Memory
from ..invocation.model_calls import ModelCalls
from ..invocation.omissions import Omission, omissions
from ..prompts.summary import summarise
from ..prompts.wording import NOTEBOOK_PROMPT, joined
from ..secrets import mask_all, remember
from ..tools.caller import CALLER, caller_in
from ..tools.run_many import runs_code
from ..transcript.approval import Approval
from .approvals import interrupt_response
from .inbox import Delivery, News
from .open_turn import OpenTurn, TurnServices, current_turn
from .steering import Steering
from .task_tools import add_task_tools
from .turn import TurnState

_ORDINARY_ENDS = ("end_turn", "stop_sequence", "tool_use", "interrupt", "cancelled")
_WITHHELD = "The model failed until a part of the conversation was left out, so it has not seen that."

_prepared: WeakSet[Agent] = WeakSet()


def prepare(agent: Agent) -> None:
    """Give a Strands agent the hooks and tools that turns rely on, once."""
    if agent not in _prepared:
        _prepared.add(agent)
        add_task_tools(agent)
        for kind in (BeforeModelCallEvent, BeforeToolCallEvent, AfterToolCallEvent):
            agent.add_hook(_hook, kind, order=HookOrder.SDK_LAST)
        agent.add_hook(_hook, MessageAddedEvent, order=HookOrder.SDK_FIRST)
        agent.add_middleware(InvokeModelStage.Input, _before_call)


def _before_call(call: InvokeModelContext) -> InvokeModelContext:
    if isinstance(turn := caller_in(call.invocation_state), TextTurn):
        call = call.replace(messages=turn.steering.send(call.messages))
        if runs_code(turn.agent):
            call = call.replace(system_prompt=joined(NOTEBOOK_PROMPT, call.system_prompt))
    return call


def _hook(event: Any) -> None:
    turn = current_turn.get()
    if isinstance(turn, TextTurn) and turn.agent is event.agent:
        turn.on_hook(event)


def _keep_secrets_out(message: Message) -> None:
    """Before a session stores it: mask a user message, and learn the secrets in a model's calls."""
    if message["role"] == "user":
        message["content"] = mask_all(message["content"], for_model=True)
    for block in message["content"]:
        if "toolUse" in block:
            remember({"input": block["toolUse"]["input"]}, from_model=True)


class TextTurn(OpenTurn):
    """It belongs to the engine's loop."""

    delivery: Delivery
    steering: Steering

    def __init__(
        self,
        services: TurnServices,
        state: TurnState,
        delivery: Delivery,
        agent: Agent,
        memory: Memory | None,
    ) -> None:
        super().__init__(services, state, delivery)
        self.steering = Steering(state.record, self.workspace)
        self.agent = agent
        #: The message that this turn put into the history, once it is there.
        self.own_message: Message | None = None
        #: Whether it has begun by going on from a history that holds its request already.
        self._has_resumed = False
        #: The news that was taken out of the delivery, after which the model answered.
        self.withheld: list[News] = []
        #: Whether the history ended with a reply when the turn was over.
        self.is_answered = False
        self.gate = Gate(
            self.limits,
            self.publish,
            self.pause,
            self.record.wait_for,
            is_turn=True,
            first_call_exempt=delivery.prompt is not None,
        )
        self.calls = ModelCalls(agent, self, self.gate, memory, unattended=delivery.prompt is None)

    @property
    def is_in_history(self) -> bool:
        """Whether the history has its request, from this turn or from the one that it goes on from."""
        return self.own_message is not None or self._has_resumed

    def publish(self, event: Event) -> None:
        if isinstance(event, Usage):
            self.record.limits = self.gate.summary()
        super().publish(event)

    async def run(self, *, suspect_last_reply: bool) -> bool:
        """Get the reply. False if Strands was cancelled."""
        self.announce()
        async with exclusively(self.agent):
            failed = False
            try:
                return await self._answer(suspect_last_reply)
            except Exception:
                failed = True
                raise
            finally:
                if pause := self.record.pause:
                    pause.deny()
                self._tidy_history(failed)

    async def _answer(self, suspect_last_reply: bool) -> bool:
        try:
            return await self._attempt()
        except Exception:
            if not self.own_message or self.calls.replied or not self.may_have_failed_on_content:
                raise
            candidates = omissions(self.agent.messages, last_reply=suspect_last_reply)
            if (outcome := await self._retry_with_omissions(candidates)) is None:
                raise
            return outcome

    def _tidy_history(self, failed: bool) -> None:
        """Take unanswered news out of the history, before another caller of the agent can add to it."""
        agent, calls, news = self.agent, self.calls, self.delivery.news
        # With a stateful model, Strands keeps no messages, and the provider only those that it answered.
        went_in = self.own_message is not None and (calls.replied or bool(agent.messages))
        self.is_answered = went_in and not history.awaits_reply(agent)
        if (
            went_in
            and not self.is_answered
            and (history.ends_with(agent, self.own_message) or not calls.replied)
        ):
            # No news stays in the history unanswered. A prompt does if it was stopped, or cannot be removed.
            refused = calls.failure and calls.failure.is_about_content
            stays = self.delivery.prompt and not (failed and (refused or stored_history.can_remove(agent)))
            history.replace_last(agent, self._without(news) if stays else [])
        elif went_in:
            for item, text in self.delivery.texts().items():
                item.in_history = True
                item.call.tell(text)
        if failed and calls.replied:
            self.state.resume_point = agent.messages[-1] if agent.messages else None

    @property
    def may_have_failed_on_content(self) -> bool:
        return self.calls.failure is not None and self.calls.failure.may_be_about_content

    def _without(self, news: list[News]) -> list[ContentBlock]:
        """The last message, less that news. It is not built anew, since a hook may have edited it."""
        return history.without_reports(self.agent.messages[-1], {item.call.task_id for item in news})

    def on_hook(self, event: Any) -> None:
        match event:
            case MessageAddedEvent(message=message):
                _keep_secrets_out(message)
                if message["role"] == "assistant":
                    self.steering.answered(self.agent)
                if self.own_message is None and any(history.texts([message])):
                    self.own_message = message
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
        # By value, since a queued turn may pass to a new agent, which reads the history from the session.
        has_nothing_new = not content or (
            not self.delivery.news and agent.messages[-1:] == [self.state.resumes]
        )
        self._has_resumed = self.own_message is None and has_nothing_new and history.awaits_reply(agent)
        try:
            opening = None if self.is_in_history else history.opening(agent, content or [{"text": "Go on."}])
            result = await self.calls.run(opening, {CALLER: (agent, self)})
            while result.stop_reason == "interrupt":
                responses = await asyncio.gather(*map(self._decide, result.interrupts or ()))
                result = await self.calls.run(responses, {CALLER: (agent, self)})
        except BaseException:
            self.cancel_foreground()
            history.close_open_calls(agent)
            raise
        self.state.output = result.structured_output
        self._raise_listener_error()
        if result.stop_reason not in _ORDINARY_ENDS:
            self.publish(Notice(f"The reply ended early: {result.stop_reason.replace('_', ' ')}."))
        return result.stop_reason != "cancelled"

    async def _retry_with_omissions(self, candidates: list[Omission]) -> bool | None:
        """Leave out what may be the cause of the failure. None if the model fails all the same."""
        agent, calls, failure, delivery = self.agent, self.calls, self.calls.failure, self.delivery
        with_prompt = [item for item in delivery.news if delivery.prompt and not item.in_history]
        if not (candidates or with_prompt):
            return None
        restore = history.save(agent)
        self.delivery = replace(delivery, news=[item for item in delivery.news if item not in with_prompt])
        if agent.messages:
            agent.messages[-1]["content"] = self._without(with_prompt)
        else:  # A stateful model's agent has dropped it.
            self.own_message = None
        omitted = False
        try:
            # First without the news alone, which is told later. The failure may also have been chance.
            outcome = await self._try({})
            for omission in candidates:
                if outcome is not None or not self.may_have_failed_on_content:
                    break
                omitted, outcome = False, await self._try(omission, is_probe=True)
                # The probe got a reply, but the whole history then failed again: keep the omission.
                if outcome is None and calls.on_probe_reply is None and self.may_have_failed_on_content:
                    omitted = True
                    outcome = await self._try(omission)
            return outcome
        finally:
            if not calls.replied:
                self.delivery, calls.failure = delivery, failure
                restore()
            elif omitted or with_prompt:
                self.withheld = with_prompt
                self.publish(Notice(_WITHHELD))

    async def _try(self, omission: Omission, *, is_probe: bool = False) -> bool | None:
        """None if the model fails. A probe's reply is discarded, and the whole history is sent again."""
        calls, restore = self.calls, history.save(self.agent)
        for place, content in omission.items():
            self.agent.messages[place]["content"] = list(content)
        calls.changed_history, calls.on_probe_reply = True, restore if is_probe else None
        try:
            return await self._attempt()
        except Exception:
            if calls.replied:
                raise
            restore()
            return None

    def _raise_listener_error(self) -> None:
        if self.listener_error:
            raise self.listener_error

    async def _decide(self, interrupt: Interrupt) -> dict[str, Any]:
        reason = "" if interrupt.reason is None else summarise(interrupt.reason, self.result_budget)
        approval = Approval(interrupt.name, {}, reason)
        self.record.add(approval)
        response = interrupt_response(await self._approvals.ask(approval))
        return {"interruptResponse": {"interruptId": interrupt.id, "response": response}}
