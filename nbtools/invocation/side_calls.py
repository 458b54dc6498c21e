"""The model calls that Strands' own context management makes, directly and from any loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from strands.agent.conversation_manager import NullConversationManager, SlidingWindowConversationManager

from ..events import Usage
from ..models.checked import checked, unchecked
from .fold import usage_of

if TYPE_CHECKING:
    from strands import Agent

_NEVER_SUMMARISE = (NullConversationManager, SlidingWindowConversationManager)


@contextmanager
def checking_side_calls(agent: Agent, spend: Callable[[Usage], object]) -> Iterator[None]:
    """Meanwhile they run on the clients' loop. At the end, `spend` gets what each has used."""
    with ExitStack() as stack:
        if agent.context_manager or not isinstance(agent.conversation_manager, _NEVER_SUMMARISE):
            if agent.aux_model is not agent.model:
                stack.enter_context(_standing_in(agent, "aux_model", spend))
            stack.enter_context(_standing_in(agent, "model", spend))
            if summarizer := getattr(agent.conversation_manager, "summarization_agent", None):
                stack.enter_context(_standing_in(summarizer, "model", spend))
        yield


@contextmanager
def _standing_in(agent: Agent, attribute: str, spend: Callable[[Usage], object]) -> Iterator[None]:
    model = unchecked(getattr(agent, attribute))  # Two agents at work may share a summarizer.
    counts: list[Any] = []
    setattr(agent, attribute, stand_in := checked(model, on_usage=counts.append))
    try:
        yield
    finally:
        if getattr(agent, attribute) is stand_in:
            setattr(agent, attribute, model)
        for one in counts:
            spend(usage_of(one, model))
