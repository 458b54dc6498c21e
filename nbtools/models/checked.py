"""A provider's model whose calls behave alike, whichever provider it is."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Iterator
from contextvars import ContextVar
from typing import Any, Protocol, cast

from strands.models import Model
from strands.types.content import Messages
from strands.types.exceptions import ContextWindowOverflowException
from strands.types.streaming import StreamEvent
from strands.types.tools import ToolSpec

from .client_loop import on_client_loop, read_on_client_loop
from .errors import BrokenReplyError
from .foreign_calls import fit_calls
from .history import taking_turns
from .limits import ask_server
from .providers import provider_of
from .responses import Response, watching
from .tool_specs import fit_tools

#: The stop reasons that mean that the model or a filter declined.
REFUSALS = frozenset({"refusal", "content_filtered", "guardrail_intervened"})

_PAGE = functools.partial(
    BrokenReplyError,
    "sent a web page or an empty response in place of a reply.",
    "unknown",
    "Check the server's address, and whether the network wants you to sign in.",
)


class Watcher(Protocol):
    """It hears of calls on any thread."""

    def on_usage(self, counts: Any, model: Model) -> None: ...

    def on_error(self, error: Exception, model: Model) -> None:
        """It may raise another in its place."""


current_watcher: ContextVar[Watcher | None] = ContextVar("nbtools_model_watcher", default=None)


def checked(model: Model, *, watched: bool = False) -> Model:
    """A stand-in for a provider's model, with the same settings. Any other model is returned as it is.

    It can be used from any event loop, closes its connection when it is cancelled, and fits tools' schemas
    and earlier calls to the provider. A refusal ends with a stop reason in REFUSALS, and a reply that is not
    whole raises `BrokenReplyError`. With `watched`, it reports each call to its caller's `current_watcher`.
    """
    if provider_of(model := unchecked(model)) is None:
        return model
    # Strands tells providers apart by class, so the stand-in must be an instance of the model's.
    stand_in: Any = object.__new__(_checked_class(cast(type, type(model))))
    vars(stand_in).update(vars(model), unchecked=model, watched=watched)
    return cast(Model, stand_in)


def unchecked(model: Model) -> Model:
    return model.unchecked if isinstance(model, _Checked) else model


@functools.cache
def _checked_class(original: type) -> type:
    return type(original.__name__, (_Checked, original), {})


class _Checked:
    unchecked: Model
    watched: bool

    def __eq__(self, other: Any) -> bool:
        return self.unchecked is unchecked(other)

    def __hash__(self) -> int:
        return hash(self.unchecked)

    def stream(
        self,
        messages: Messages,
        tool_specs: list[ToolSpec] | None = None,
        system_prompt: str | None = None,
        **kwargs: Any,
    ) -> AsyncGenerator[StreamEvent, None]:
        chunks = _call(self.unchecked, messages, tool_specs, system_prompt, kwargs)
        watcher = current_watcher.get() if self.watched else None
        return read_on_client_loop(_reported(chunks, self.unchecked, watcher) if watcher else chunks)

    async def summarize(self, *args: Any, **kwargs: Any) -> Any:
        # Through a stand-in that counts nothing, since the result has the sum of all its calls.
        model, watcher = self.unchecked, current_watcher.get() if self.watched else None
        with _reporting_errors(model, watcher):
            result = await on_client_loop(type(model).summarize(checked(model), *args, **kwargs))
        if watcher and result.usage:
            watcher.on_usage(result.usage, model)
        return result

    async def count_tokens(self, *args: Any, **kwargs: Any) -> int:
        return await on_client_loop(self.unchecked.count_tokens(*args, **kwargs))


async def _reported(
    chunks: AsyncGenerator[StreamEvent, None], model: Model, watcher: Watcher
) -> AsyncGenerator[StreamEvent, None]:
    with _reporting_errors(model, watcher):
        async with contextlib.aclosing(chunks):
            async for chunk in chunks:
                if usage := chunk.get("metadata", {}).get("usage"):
                    watcher.on_usage(usage, model)
                yield chunk


@contextlib.contextmanager
def _reporting_errors(model: Model, watcher: Watcher | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if watcher:
            watcher.on_error(error, model)
        raise


async def _call(
    model: Model, messages: Messages, tools: list[ToolSpec] | None, system: str | None, kwargs: dict[str, Any]
) -> AsyncGenerator[StreamEvent, None]:
    provider = provider_of(model)
    messages = taking_turns(messages)
    if provider in ("ollama", "llamacpp"):
        await asyncio.to_thread(ask_server, model)
    if provider == "ollama":  # It would drop the oldest messages in silence.
        tokens, window = await model.count_tokens(messages, tools, system), model.context_window_limit
        if window and tokens > window:
            raise ContextWindowOverflowException(f"about {tokens:,} tokens, where it takes {window:,}")
    messages, tools = fit_calls(messages, provider), tools and fit_tools(tools, provider)
    response, began, stopped = Response(), False, False
    try:
        async with watching(model, response) as sender:
            chunks: Any = sender.stream(messages, tools, system, **kwargs)
            async with contextlib.aclosing(chunks):
                async for chunk in chunks:
                    began = True
                    if "messageStop" not in chunk:
                        yield chunk
                    elif _is_whole(response):
                        stopped = True
                        for ending in _ending(chunk, response):
                            yield ending
    except Exception as error:
        if response.page:
            raise _PAGE() from error
        raise
    cancelled = (signal := kwargs.get("cancel_signal")) is not None and signal.is_set()
    if not stopped and not cancelled:
        raise _fault(response, began)


def _is_whole(response: Response) -> bool:
    return not response.read or (response.finished and not response.broken_call and not response.error)


def _ending(stop: StreamEvent, response: Response) -> Iterator[StreamEvent]:
    if response.refusal:
        yield {"contentBlockStart": {"start": {}}}
        yield {"contentBlockDelta": {"delta": {"text": response.refusal}}}
        yield {"contentBlockStop": {}}
    yield stop if response.refusal is None else {"messageStop": {"stopReason": "content_filtered"}}


def _fault(response: Response, began: bool) -> BrokenReplyError:
    if response.page or not began:
        return _PAGE()
    if response.broken_call:
        return BrokenReplyError("wrote a tool call that cannot be read.")
    if response.error:
        return BrokenReplyError(f"failed in mid-reply: {' '.join(response.error.split())[:300]}")
    return BrokenReplyError("broke off before the end of its reply.")
