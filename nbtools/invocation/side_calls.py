"""The model calls that Strands makes by itself, from any loop: for summaries, and for its own agent tools."""

from __future__ import annotations

import asyncio
import threading
from collections import Counter
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, aclosing, contextmanager
from contextvars import ContextVar
from typing import Any

from strands import Agent
from strands.agent.conversation_manager import NullConversationManager, SlidingWindowConversationManager
from strands.types.content import Messages
from strands.types.exceptions import ContextWindowOverflowException

from ..models.checked import Checked, model_proxy, unchecked
from ..models.errors import explain
from ..models.keyless import KeylessModel
from ..patches.default_back_off import without_default_back_off
from .gate import Gate, LimitReached

_NEVER_SUMMARISE = (NullConversationManager, SlidingWindowConversationManager)

_lock = threading.Lock()
#: How many turns need each proxy. Agents at work may share a summarizer or a tool.
_needed: Counter[tuple[Agent, str]] = Counter()
_current: ContextVar[SideCalls | None] = ContextVar("nbtools_side_calls", default=None)


def raise_as_overflow(error: Exception) -> None:
    """Strands makes room for this type alone, and not for a request that is too large."""
    if not isinstance(error, ContextWindowOverflowException):
        raise ContextWindowOverflowException(str(error)) from error


class SideCalls:
    """Those of one invocation, which pass its gate."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        #: What they raised.
        self.errors: list[Exception] = []

    @contextmanager
    def through_the_gate(self, agent: Agent, *, is_tool: bool = False) -> Iterator[None]:
        """With `is_tool`, the agent's own calls are among them."""
        with ExitStack() as stack:
            stack.callback(_current.reset, _current.set(self))
            for owner, attribute in _models_of(agent, is_tool, {agent}):
                stack.enter_context(_proxied(owner, attribute))
            summarizer = getattr(agent.conversation_manager, "summarization_agent", None)
            # No turn retries on a keyless model.
            if summarizer and not isinstance(summarizer.model, KeylessModel):
                stack.enter_context(without_default_back_off(summarizer))
            yield

    def for_this_task(self, tool: Any) -> None:
        """If `tool` is one of Strands' agent tools, its calls pass the gate until the asyncio task ends."""
        if (agent := _agent_of(tool)) and (task := asyncio.current_task()):
            stack = ExitStack()
            task.add_done_callback(lambda _: stack.close())
            _current.set(self)
            for owner, attribute in _models_of(agent, True, {agent}):
                stack.enter_context(_proxied(owner, attribute))

    @contextmanager
    def noting_errors(self, model: Any) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, LimitReached) and explain(error, model).kind == "too_long":
                raise_as_overflow(error)
            else:
                self.errors.append(error)
            raise


class _Side(Checked):
    """Outside a turn it is only a checked model, since the user may call the same agent meanwhile."""

    async def stream(
        self, messages: Messages, tool_specs: Any = None, system_prompt: Any = None, **options: Any
    ) -> AsyncGenerator[Any, None]:
        model = self.unchecked
        with ExitStack() as stack:
            if side := _current.get():
                stack.enter_context(side.noting_errors(model))
                chunks = side.gate.stream(model, messages, tool_specs, system_prompt, options, repair=False)
            else:
                chunks = super().stream(messages, tool_specs, system_prompt, **options)
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk

    async def summarize(self, messages: Messages, **options: Any) -> Any:
        if (side := _current.get()) is None:
            return await super().summarize(messages, **options)
        with side.noting_errors(self.unchecked):
            return await side.gate.summarize(super().summarize, self.unchecked, messages, options)


def _models_of(agent: Agent, is_tool: bool, seen: set[Agent]) -> Iterator[tuple[Agent, str]]:
    """The attributes that hold a model which Strands may call by itself while this agent works."""
    summarises = agent.context_manager or not isinstance(agent.conversation_manager, _NEVER_SUMMARISE)
    if summarises and agent.aux_model is not agent.model:
        yield agent, "aux_model"
    if summarises or is_tool:
        yield agent, "model"
    helpers = map(_agent_of, list(agent.tool_registry.registry.values()))
    for helper in [getattr(agent.conversation_manager, "summarization_agent", None), *helpers]:
        if isinstance(helper, Agent) and helper not in seen:
            seen.add(helper)
            yield from _models_of(helper, True, seen)


def _agent_of(tool: Any) -> Agent | None:
    agent = getattr(tool, "agent", None) if tool and tool.tool_type == "agent" else None
    return agent if isinstance(agent, Agent) else None


@contextmanager
def _proxied(agent: Agent, attribute: str) -> Iterator[None]:
    with _lock:
        _needed[agent, attribute] += 1
        setattr(agent, attribute, model_proxy(getattr(agent, attribute), _Side))
    try:
        yield
    finally:
        with _lock:
            _needed[agent, attribute] -= 1
            if not _needed[agent, attribute]:
                del _needed[agent, attribute]
                setattr(agent, attribute, unchecked(getattr(agent, attribute)))
