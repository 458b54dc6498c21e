"""Many calls of `agent.ask_async`, beside the bare OpenAI SDK under a semaphore, on one loopback server."""

import asyncio
import multiprocessing
import os
import time
from unittest import mock

from .figures import Figure, duration

CALLS, AT_ONCE, LATENCY = 2000, 32, 0.05


def serve(addresses):
    from providers import ProviderServer

    ProviderServer.request_queue_size = 4 * AT_ONCE
    server = ProviderServer("openai")
    server.respond = lambda request: time.sleep(LATENCY) or "positive"
    addresses.send((server.model, server.environment))
    addresses.recv()


async def timed(ask, calls):
    places = asyncio.Semaphore(AT_ONCE)

    async def one(number):
        async with places:
            return await ask(f"Label review {number}")

    began = time.perf_counter()
    answers = await asyncio.gather(*map(one, range(calls)))
    assert set(answers) == {"positive"}
    return time.perf_counter() - began


async def compare(model):
    import openai
    from strands.models.openai import OpenAIModel

    from nbtools import AsyncAgent

    async def bare(text):
        messages = [{"role": "user", "content": text}]
        stream = await client.chat.completions.create(
            model=model.partition(":")[2],
            messages=messages,
            stream=True,
            stream_options={"include_usage": True},
        )
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream if chunk.choices])

    async def through_strands(text):
        chunks = strands_model.stream([{"role": "user", "content": [{"text": text}]}])
        deltas = [chunk["contentBlockDelta"] async for chunk in chunks if "contentBlockDelta" in chunk]
        return "".join(one["delta"]["text"] for one in deltas)

    with AsyncAgent(model=model, show=False) as agent:
        async with openai.AsyncOpenAI() as client:
            strands_model = OpenAIModel(client=client, model_id=model.partition(":")[2])
            for ask in (ways := (agent.ask_async, bare, through_strands)):
                await timed(ask, AT_ONCE)
            return [await timed(ask, CALLS) for ask in ways]


def run():
    ours_end, theirs_end = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs_end,), daemon=True)
    server.start()
    model, environment = ours_end.recv()
    with mock.patch.dict(os.environ, environment):
        ours, bare, strands = asyncio.run(compare(model))
    ours_end.send("stop")
    server.join()
    yield Figure(
        f"{CALLS:,} `ask` calls, {AT_ONCE} at a time, on a server that takes {LATENCY * 1000:g} ms",
        f"{duration(ours)} ({ours / bare:.2f} times)",
        f"the OpenAI SDK, streaming: {duration(bare)}; Strands' model on that client: {duration(strands)}",
        "at most 1.2 times",
        ours <= 1.2 * bare,
    )
