"""Calling a Strands model with no agent in between."""

import asyncio

from nbtools.models.names import resolve_model

PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)


def user(*blocks):
    return {"role": "user", "content": [{"text": one} if isinstance(one, str) else one for one in blocks]}


def assistant(*blocks):
    return user(*blocks) | {"role": "assistant"}


def spec(name="f", **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": "A tool.", "inputSchema": {"json": schema}}


async def collect(model, messages=None, tools=None, system=None):
    content = {"system_prompt_content": [{"text": system}]} if system else {}
    return [event async for event in model.stream(messages or [user("Hi")], tools, system, **content)]


def events_of(model, messages=None, tools=None, system=None):
    """The events of one call to a model, or to the model of that name."""
    return asyncio.run(collect(resolve_model(model), messages, tools, system))
