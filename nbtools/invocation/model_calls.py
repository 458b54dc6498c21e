"""The model calls of one turn: each is checked, watched, and made again if that can help."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, nullcontext, suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from strands.hooks import AfterModelCallEvent, BeforeModelCallEvent, BeforeToolCallEvent, HookOrder
from strands.middleware import InvokeModelStage
from strands.models import Model
from strands.types.exceptions import EventLoopException

from ..events import Notice
from ..models.errors import ModelFailure, explain, label
from ..models.keyless import KeylessModel
from ..models.reply_repair import UNREADABLE
from ..models.thinking import without_thinking
from ..patches.default_back_off import without_default_back_off
from ..patches.model_logs import quiet_model_logs
from ..prompts.memory import LEFT_OUT, SUMMARY_INSTRUCTIONS, UNREADABLE_CALL
from ..prompts.tool_secrets import refusal_of_masks
from . import history, images, stored_history
from .fold import Fold
from .gate import Gate, LimitReached
from .limits import NoPrice
from .memory import Memory
from .retries import Retries
from .side_calls import SideCalls, raise_as_overflow

if TYPE_CHECKING:
    from strands import Agent
    from strands.agent import AgentResult

#: Raised by the gate in place of a call, so they say nothing about the model.
_NOT_SENT = (LimitReached, NoPrice)
_MOST_OVERFLOWS = 6
_KEY = "nbtools_model_calls"

_prepared: WeakSet[Agent] = WeakSet()


class ModelCalls:
    """It belongs to the loop that runs the turn."""

    def __init__(
        self, agent: Agent, fold: Fold, gate: Gate, memory: Memory | None = None, *, unattended: bool
    ) -> None:
        """With no `memory`, the agent's own context management is all that there is."""
        self.agent = agent
        #: Why the last call failed, if it did.
        self.failure: ModelFailure | None = None
        #: Whether any call has had a reply.
        self.replied = False
        #: While it is set, a failed call is not waited for.
        self.skip_waits = asyncio.Event()
        #: Whether the history has changes that its session lacks. They are stored before the next reply is.
        self.changed_history = False
        #: While it is set, a reply is thrown away, this is called, and the model is asked again.
        self.on_probe_reply: Callable[[], None] | None = None
        self._fold, self._gate, self._memory = fold, gate, memory
        self._retries = Retries(unattended=unattended)
        self._overflows = 0
        self._tokens = 0
        self._last_notice = ""
        #: Brings back the history as it was before room was made in it, until a call succeeds.
        self._restore: Callable[[], None] | None = None
        self._changes: dict[str, None] = {}
        _prepare(agent)

    async def run(self, prompt: Any, state: dict[str, Any]) -> AgentResult:
        """Invoke the agent, and fold its events. After an outage or a pause in a summary, invoke it again."""
        while True:
            side = SideCalls(self._gate)
            try:
                return await self._invoke(prompt, state, side)
            except Exception as error:
                if error not in side.errors:
                    raise
                if isinstance(error, LimitReached) and error.could_not_wait:
                    await self._gate.wait_for_continue(error)
                elif not (self.failure and await self._wait_after(self.failure)):
                    raise
            prompt = None

    async def _invoke(self, prompt: Any, state: dict[str, Any], side: SideCalls) -> AgentResult:
        stream: Any = self.agent.stream_async(prompt, invocation_state={**state, _KEY: self})
        local = isinstance(self.agent.model, KeylessModel)  # A turn does not retry a prompt on such a model.
        back_off = nullcontext() if local else without_default_back_off(self.agent)
        try:
            with quiet_model_logs(), back_off, side.through_the_gate(self.agent):
                async with aclosing(stream):
                    async for event in stream:
                        self._fold.fold(event)
        except Exception as error:
            while isinstance(error, EventLoopException):
                error = error.original_exception
            if isinstance(error, _NOT_SENT):
                self.failure = None
            elif error in side.errors:
                self.failure = explain(error, self.agent.model)
            if self.failure:
                label(error, self.failure, self.agent.model)
                if self._restore and self.failure.kind == "too_long":
                    self._restore()
                    self._changes.clear()
            raise error from error.__cause__
        finally:
            self._settle_history()
        result: AgentResult = event["result"]
        return result

    async def on_hook(self, event: Any) -> None:
        match event:
            case BeforeModelCallEvent(projected_input_tokens=tokens):
                self._tokens = self._memory.tokens(tokens or 0) if self._memory else 0
                if notice := images.drop_excess(self.agent):
                    self._fold.publish(Notice(notice))
                if self._memory and self._memory.is_nearly_full(self._tokens):
                    await self._make_room(self._memory, overflowed=False)
            case AfterModelCallEvent(exception=None) if self.on_probe_reply:
                self.on_probe_reply()
                self.on_probe_reply, self._restore, event.retry = None, None, True
                self._changes.clear()
                self._fold.restart()
            case AfterModelCallEvent(exception=None):
                images.note_accepted(self.agent)
                if self._memory and self._overflows:
                    self._memory.confirm_window()
                self.replied, self.failure, self._overflows, self._retries.failures = True, None, 0, 0
                self._settle_history()
            case AfterModelCallEvent(exception=Exception() as error, retry=False) if not isinstance(
                error, _NOT_SENT
            ):
                event.retry = await self._recover(error)
            case BeforeToolCallEvent(tool_use={"input": dict(given)}) if UNREADABLE in given:
                event.cancel_tool = UNREADABLE_CALL
            case BeforeToolCallEvent(tool_use={"input": given}) if refusal := refusal_of_masks(given):
                event.cancel_tool = refusal

    async def around_call(self, context: Any, call: Callable[[Any], Any]) -> AsyncGenerator[Any, None]:
        self.failure = None
        try:
            async for event in call(context.replace(model=self._gate.model(context.model))):
                yield event
        except Exception as error:
            if isinstance(error, _NOT_SENT) or explain(error, self.agent.model).kind != "too_long":
                raise
            # Strands' own management may drop every message in the attempt to make a prompt fit.
            self._restore = self._restore or history.save(self.agent)
            if not self._memory:
                raise_as_overflow(error)
            raise

    async def _recover(self, error: Exception) -> bool:
        """Whether to make the call again."""
        self.failure = failure = explain(error, self.agent.model)
        self._fold.restart()
        if failure.kind == "no_images" and images.withdraw(self.agent):
            self._fold.publish(Notice(images.REFUSED))
            return True
        if failure.kind != "too_long" or self._memory is None:
            return await self._wait_after(failure)
        self._overflows += 1
        if self._overflows <= _MOST_OVERFLOWS and await self._make_room(self._memory, overflowed=True):
            return True
        # Under this wrapper, Strands does not try to make room as well.
        raise EventLoopException(error) from error

    async def _wait_after(self, failure: ModelFailure) -> bool:
        if self.skip_waits.is_set() or (delay := self._retries.delay_after(failure)) is None:
            return False
        if failure.happened != self._last_notice:
            self._last_notice = failure.happened
            self._fold.publish(Notice(failure.happened))
        until = time.monotonic() + delay
        try:
            while (left := until - time.monotonic()) > 0 and not self.skip_waits.is_set():
                self._fold.record.wait_for(f"trying again in {math.ceil(left):,} s")
                with suppress(TimeoutError):
                    async with asyncio.timeout(left % 1 or 1):
                        await self.skip_waits.wait()
        finally:
            self._fold.record.wait_for("")
        return True

    async def _make_room(self, memory: Memory, *, overflowed: bool) -> bool:
        self._restore = self._restore or history.save(self.agent)
        changed = False
        async for change in memory.make_room(self._tokens, self._summarise, overflowed=overflowed):
            self._changes[change], changed = None, True
        return changed

    async def _summarise(self, text: str) -> str:
        """It raises if the provider is out of reach, since the text can be summarised later."""
        model = self.agent.model
        while not isinstance(model, KeylessModel):
            self._fold.record.wait_for("summarising the earlier conversation")
            try:
                # Not the provider's own method, whose result may stand only for the messages as they were.
                result = await Model.summarize(
                    self._gate.model(model),
                    [{"role": "user", "content": [{"text": text}]}],
                    instructions=SUMMARY_INSTRUCTIONS,
                )
            except _NOT_SENT:
                raise
            except Exception as error:
                failure = explain(error, model)
                if await self._wait_after(failure):
                    continue
                if failure.is_about_content and failure.kind != "too_long":
                    break
                self.failure = failure
                raise
            finally:
                self._fold.record.wait_for("")
            self._retries.failures = 0
            summary = "".join(block["summary"].get("text") or "" for block in result.content)
            return without_thinking(summary) or LEFT_OUT
        return LEFT_OUT

    def _settle_history(self) -> None:
        for change in self._changes:
            self._fold.publish(Notice(change))
        if self._changes or (self.changed_history and self.replied):
            stored_history.sync(self.agent)
        self._restore, self._changes, self.changed_history = None, {}, False


def _prepare(agent: Agent) -> None:
    if agent not in _prepared:
        _prepared.add(agent)
        agent.add_middleware(InvokeModelStage, _middleware)
        for kind in (BeforeModelCallEvent, AfterModelCallEvent, BeforeToolCallEvent):
            agent.add_hook(_hook, kind, order=HookOrder.SDK_LAST)


def _calls_of(event: Any) -> ModelCalls | None:
    """None if the agent was invoked directly. A sub-agent may be handed its parent's state."""
    calls: ModelCalls | None = event.invocation_state.get(_KEY)
    return calls if calls and calls.agent is event.agent else None


async def _hook(event: Any) -> None:
    if calls := _calls_of(event):
        await calls.on_hook(event)


async def _middleware(context: Any, call: Callable[[Any], Any]) -> AsyncGenerator[Any, None]:
    calls = _calls_of(context)
    async with aclosing(calls.around_call(context, call) if calls else call(context)) as events:
        async for event in events:
            yield event
