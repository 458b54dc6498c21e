"""LiteLLM's warnings about its own workings stay out of the notebook."""

from kernels import Kernel

# LiteLLM prepares each request on a thread, which a Stop does not reach.
STOP_WHILE_IT_PREPARES = """
import asyncio, os, threading
from conversing import until
from providers import ProviderServer
from nbtools import AsyncAgent

os.environ.update((server := ProviderServer("litellm")).environment)
import litellm

usual, made, stopped = litellm.main.completion, [], threading.Event()

def held(*args, **kwargs):
    made.append(request := usual(*args, **kwargs))
    stopped.wait(60)
    return request

litellm.main.completion = held
agent = AsyncAgent(model=server.model, show=False)
turn = agent.submit("Hi")
await asyncio.to_thread(until, lambda: made)
agent.cancel()
await agent.wait_async(60)
stopped.set()
made[0].__del__()  # As the collector will, at a time of its own.
"""

LOG_A_REPLY = """
import asyncio, os
from conversing import until
from providers import ProviderServer
from providers.wire import KEY
from nbtools import AsyncAgent

server = ProviderServer("openai-responses")
server.script.append("Hello.")
os.environ.update(AZURE_API_BASE=server.url, AZURE_API_KEY=KEY)
import litellm

logged = []

async def note(request, reply, start, end):
    logged.append(reply)

litellm.success_callback.append(note)
turn = AsyncAgent(model="litellm:azure/gpt-5.6", show=False).send("Hi")
await asyncio.to_thread(until, lambda: logged)
"""


def test_a_reply_from_the_responses_api_prints_nothing(no_real_account, tmp_path):
    with Kernel(tmp_path) as kernel:
        assert kernel.run(LOG_A_REPLY).printed == ""
        assert kernel.value("turn.text") == "Hello."


def test_a_stop_before_the_request_is_sent_prints_nothing(no_real_account, tmp_path):
    with Kernel(tmp_path) as kernel:
        assert kernel.run(STOP_WHILE_IT_PREPARES).printed == ""
        assert kernel.value("[turn.status, server.requests]") == ["cancelled", []]
        assert "never awaited" in kernel.run("litellm.acompletion(model='x', messages=[]); None").printed
