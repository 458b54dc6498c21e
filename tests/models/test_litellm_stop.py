"""LiteLLM prepares each request on a thread, which a Stop does not reach."""

from kernels import Kernel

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


def test_a_stop_before_the_request_is_sent_prints_nothing(no_real_account, tmp_path):
    with Kernel(tmp_path) as kernel:
        assert kernel.run(STOP_WHILE_IT_PREPARES).printed == ""
        assert kernel.value("[turn.status, server.requests]") == ["cancelled", []]
        assert "never awaited" in kernel.run("litellm.acompletion(model='x', messages=[]); None").printed
