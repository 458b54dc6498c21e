"""The model calls that Strands makes by itself, from any loop: for summaries, and for its own agent tools."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from strands import Agent
from strands.agent.conversation_manager import NullConversationManager, SlidingWindowConversationManager
from strands.models import Model
from strands.types.exceptions import ContextWindowOverflowException

from ..events import Usage
from ..models.checked import checked, current_watcher, unchecked
from ..models.errors import ModelFailure, explain
from ..models.providers import provider_of
from ..patches.default_back_off import without_default_back_off
from .fold import usage_of

_NEVER_SUMMARISE = (NullConversationManager, SlidingWindowConversationManager)

_lock = threading.Lock()
#: How many turns need each stand-in. Agents at work may share a summarizer or a tool.
_needed: Counter[tuple[Agent, str]] = Counter()


def raise_as_overflow(error: Exception) -> None:
    """Strands makes room for this type alone, and not for a request that is too large."""
    if not isinstance(error, ContextWindowOverflowException):
        raise ContextWindowOverflowException(str(error)) from error


class SideCalls:
    """Those of one invocation."""

    def __init__(self) -> None:
        self._failures: list[tuple[Exception, ModelFailure]] = []
        self._used: list[tuple[Any, Model]] = []

    def on_usage(self, counts: Any, model: Model) -> None:
        self._used.append((counts, model))

    def on_error(self, error: Exception, model: Model) -> None:
        if (failure := explain(error, model)).kind == "too_long":
            raise_as_overflow(error)
        else:
            self._failures.append((error, failure))

    def failure_of(self, error: BaseException) -> ModelFailure | None:
        """What the error meant before Strands gave it another cause, if one of these calls raised it."""
        return next((failure for raised, failure in self._failures if raised is error), None)

    @contextmanager
    def watching(self, agent: Agent, spend: Callable[[Usage], object]) -> Iterator[None]:
        """Meanwhile they run on the clients' loop. At the end, `spend` gets what each has used."""
        with ExitStack() as stack:
            stack.callback(lambda: [spend(usage_of(*one)) for one in self._used])
            stack.callback(current_watcher.reset, current_watcher.set(self))
            if agent.context_manager or not isinstance(agent.conversation_manager, _NEVER_SUMMARISE):
                if agent.aux_model is not agent.model:
                    stack.enter_context(_standing_in(agent, "aux_model"))
                stack.enter_context(_standing_in(agent, "model"))
            if summarizer := getattr(agent.conversation_manager, "summarization_agent", None):
                stack.enter_context(_standing_in(summarizer, "model"))
                if provider_of(unchecked(summarizer.model)):  # No other model's failures are heard of.
                    stack.enter_context(without_default_back_off(summarizer))
            for tool in list(agent.tool_registry.registry.values()):
                if tool.tool_type == "agent" and isinstance(helper := getattr(tool, "agent", None), Agent):
                    stack.enter_context(_standing_in(helper, "model"))
            yield


@contextmanager
def _standing_in(agent: Agent, attribute: str) -> Iterator[None]:
    with _lock:
        _needed[agent, attribute] += 1
        setattr(agent, attribute, checked(getattr(agent, attribute), watched=True))
    try:
        yield
    finally:
        with _lock:
            _needed[agent, attribute] -= 1
            if not _needed[agent, attribute]:
                del _needed[agent, attribute]
                setattr(agent, attribute, unchecked(getattr(agent, attribute)))
