"""Long conversations and arbitrary orders of events, through each provider's real client."""

import pytest
import strands
from conversation_machine import converse
from kernels import Kernel
from providers import PROVIDERS, Error
from providers.days import UnreliableModel, fetch, fetch_all, spend_a_day

from nbtools.agent import inbox
from nbtools.models.names import resolve_model

pytestmark = [pytest.mark.usefixtures("quick_retries"), pytest.mark.timeout(600)]

IN_A_KERNEL = """
import asyncio, os
from conversation_machine import converse
from providers import PROVIDERS, ProviderServer
from providers.days import spend_a_day
from nbtools import AsyncAgent
from nbtools.agent import inbox
from nbtools.invocation import retries

inbox.WINDOW, retries.TRANSIENT, retries.UNKNOWN = 0.001, (0.001,) * 7, (0.001,) * 4
loop = asyncio.get_running_loop()

def on_the_kernels_loop(**options):
    async def make():
        return AsyncAgent(**options)

    agent = asyncio.run_coroutine_threadsafe(make(), loop).result()
    assert agent._engine.loop is loop
    return agent
"""


@pytest.fixture(autouse=True)
def short_window(monkeypatch):
    monkeypatch.setattr(inbox, "WINDOW", 0.001)


@pytest.mark.parametrize("requests", [21, pytest.param(200, marks=pytest.mark.full)])
def test_a_day_of_requests_tells_each_result_once_and_keeps_the_first_instruction(provider, requests):
    spend_a_day(provider, requests)


@pytest.mark.full
def test_a_wrapped_agent_is_told_each_result_once_under_a_limit_on_requests(provider, make_agent):
    model = UnreliableModel(provider.name)
    provider.respond = lambda request: Error("too_large") if request.tokens > 3000 else model(request)
    fetch_all(make_agent(agent=strands.Agent(resolve_model(provider.model)), tools=[fetch]), model, 40)


@pytest.mark.parametrize("conversations", [2, pytest.param(10, marks=pytest.mark.full)])
def test_no_order_of_events_loses_or_repeats_anything(provider, conversations):
    converse(conversations, provider=provider)


@pytest.mark.parametrize(
    "name",
    [one if one == "anthropic" else pytest.param(one, marks=pytest.mark.full) for one in PROVIDERS],
)
def test_both_hold_inside_a_kernel(name, no_real_account, tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.run(f"{IN_A_KERNEL}\nserver = ProviderServer({name!r})\nos.environ.update(server.environment)")
        kernel.run("await asyncio.to_thread(converse, 2, provider=server, make=on_the_kernels_loop)")
        day = kernel.run("spend_a_day(server, 21)")
        assert (day.printed, kernel.value("server.breaches")) == ("", [])
