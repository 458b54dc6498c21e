"""Model calls and uncached input for 50 background requests, beside plain Strands with a blocking tool."""

import asyncio
import os
import re
import threading
from contextlib import closing
from functools import wraps
from unittest import mock

import strands
from providers import ProviderServer, call
from strands.agent.conversation_manager import NullConversationManager

from nbtools import AsyncAgent, tool_async
from nbtools.models.names import resolve_model

from .figures import Figure

REQUESTS = 50
PROMPTS = [f"Fetch the sales of shop {number}" for number in range(REQUESTS)]


def sales(shop: int) -> str:
    """Fetch a shop's sales for each week."""
    return ", ".join(f"week {week}: {1000 + shop * week} EUR" for week in range(1, 53))


def respond(request):
    if asked := re.fullmatch(r"Fetch the sales of shop (\d+)", request.latest):
        return call("sales", shop=int(asked[1]))
    return "Its sales rose through the year." if "week 52" in request.latest else "I have started on that."


def in_background(model):
    """Each task ends after its turn, and alone, which takes the most calls."""
    may_end = threading.Semaphore(0)

    @tool_async
    @wraps(sales)
    def slow_sales(shop):
        may_end.acquire()
        return sales(shop)

    with AsyncAgent(model=model, tools=[slow_sales], show=False) as agent:
        for prompt in PROMPTS:
            agent.send(prompt)
            may_end.release()
            agent.wait(60)


def blocking(model, **options):
    agent = strands.Agent(
        model=resolve_model(model), tools=[strands.tool(sales)], callback_handler=None, **options
    )

    async def converse():
        for prompt in PROMPTS:
            await agent.invoke_async(prompt)
        if client := getattr(agent.model, "client", None):
            await client.close()

    # On one loop: `agent(prompt)` makes a new one each time, which breaks a client's open connections.
    asyncio.run(converse())


def spent(provider, converse, **options):
    """The model calls, and the input tokens that were not read from the cache."""
    with closing(ProviderServer(provider)) as server, mock.patch.dict(os.environ, server.environment):
        server.respond = respond
        converse(server.model, **options)
    assert not server.breaches
    assert sum("week 52" in request.latest for request in server.requests) == REQUESTS
    return len(server.requests), sum(one.usage.input - one.usage.cache_read for one in server.requests)


def run():
    for provider, caching in (("anthropic", "cached where marked"), ("openai", "cached unasked")):
        calls, tokens = spent(provider, in_background)
        peer_calls, windowed = spent(provider, blocking)
        _, whole = spent(provider, blocking, conversation_manager=NullConversationManager())
        yield Figure(
            f"{REQUESTS} background requests on `{provider}:`, {caching}",
            f"{calls} model calls, {tokens:,} uncached input tokens",
            f"Strands, blocking: {peer_calls} calls, {windowed:,} tokens; with no window, {whole:,}",
            "3 calls a request; no more tokens than Strands",
            calls <= 3 * REQUESTS and tokens <= windowed,
        )
