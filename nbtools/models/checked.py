"""A provider's model whose calls behave alike, whichever provider it is."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import AsyncGenerator, Iterator
from typing import Any, cast

from strands.models import Model
from strands.types.content import Messages
from strands.types.exceptions import ContextWindowOverflowException
from strands.types.streaming import StreamEvent
from strands.types.tools import ToolSpec

from .client_loop import on_client_loop, read_on_client_loop
from .errors import BrokenReplyError
from .foreign_calls import fit_calls
from .history import with_alternating_roles
from .limits import ask_server
from .names import renew_refused_key
from .one_off import check_attachments
from .providers import UNKNOWN, provider_of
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


def checked(model: Model) -> Model:
    """A proxy for a provider's model, with the same settings. Any other model is returned as it is.

    It can be used from any event loop, closes its connection when it is cancelled, and fits tools' schemas
    and earlier calls to the provider. A refusal ends with a stop reason in REFUSALS, and a reply that is not
    whole raises `BrokenReplyError`.
    """
    return unchecked(model) if provider_of(model) is UNKNOWN else model_proxy(model, Checked)


def model_proxy(model: Model, kind: type[Checked], **fields: Any) -> Model:
    """A proxy with the methods of `kind`. It subclasses the model's class, by which Strands knows it."""
    model = unchecked(model)
    made: Any = object.__new__(_joined(cast(type, kind), cast(type, type(model))))
    own = {name: value for name, value in vars(model).items() if not hasattr(kind, name)}
    vars(made).update(own, unchecked=model, **fields)
    return cast(Model, made)


def unchecked(model: Model) -> Model:
    return model.unchecked if isinstance(model, Checked) else model


@functools.cache
def _joined(kind: type, original: type) -> type:
    return type(original.__name__, (kind, original), {})


class Checked:
    unchecked: Model

    def __eq__(self, other: Any) -> bool:
        return self.unchecked is unchecked(other)

    def __hash__(self) -> int:
        return hash(self.unchecked)

    def stream(
        self, messages: Messages, tool_specs: Any = None, system_prompt: Any = None, **options: Any
    ) -> Any:
        response = Response(has_tools=bool(tool_specs))
        return checked_stream(self.unchecked, messages, tool_specs, system_prompt, options, response)

    async def summarize(self, messages: Messages, **options: Any) -> Any:
        summary = type(self.unchecked).summarize(checked(self.unchecked), messages, **options)
        return await _on_its_loop(self.unchecked, summary)

    async def count_tokens(self, *args: Any, **options: Any) -> Any:
        return await _on_its_loop(self.unchecked, self.unchecked.count_tokens(*args, **options))


def checked_stream(
    model: Model,
    messages: Messages,
    tools: list[ToolSpec] | None,
    system: str | None,
    options: dict[str, Any],
    response: Response,
) -> Any:
    """One call, as `checked` describes it. It fills in `response`. `options` may hold a `one_off`."""
    if provider_of(model) is UNKNOWN:
        if options.pop("one_off", None):
            check_attachments(model, messages)
        return model.stream(messages, tools, system, **options)
    return read_on_client_loop(_call(model, messages, tools, system, options, response))


async def _on_its_loop(model: Model, work: Any) -> Any:
    return await (work if provider_of(model) is UNKNOWN else on_client_loop(work))


async def _call(
    model: Model,
    messages: Messages,
    tools: list[ToolSpec] | None,
    system: str | None,
    options: dict[str, Any],
    response: Response,
) -> AsyncGenerator[StreamEvent, None]:
    provider = provider_of(model)
    renew_refused_key(model)
    messages = with_alternating_roles(messages)
    if provider.ask_server:
        await asyncio.to_thread(ask_server, model)
    if one_off := options.pop("one_off", None):
        check_attachments(model, messages)
    if provider.truncates:
        tokens, window = await model.count_tokens(messages, tools, system), model.context_window_limit
        if window and tokens > window:
            raise ContextWindowOverflowException(f"about {tokens:,} tokens, where it takes {window:,}")
    messages, tools = fit_calls(messages, provider), tools and fit_tools(tools, provider.schemas)
    began = stopped = False
    while True:
        try:
            with watching(response) as stack:
                sender = provider.sender(model, response, stack)
                sender = one_off.fit(sender) if one_off else sender
                chunks: Any = sender.stream(messages, tools, system, **options)
                async with contextlib.aclosing(chunks):
                    async for chunk in chunks:
                        began = True
                        if "messageStop" not in chunk:
                            yield chunk
                        elif _is_whole(response):
                            stopped = True
                            for ending in _ending(chunk, response):
                                yield ending
            break
        except Exception as error:
            if response.page:
                raise _PAGE() from error
            if began or not provider.adapt(model, response, error):
                raise
    cancelled = (signal := options.get("cancel_signal")) is not None and signal.is_set()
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
