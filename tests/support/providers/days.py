"""A long conversation in which everything goes wrong, for tests here and in a kernel."""

import random
import re
from collections import Counter

from conversing import PATIENCE, until

from nbtools import AsyncAgent, tool_async
from nbtools.events import Notice
from nbtools.invocation import memory

from .request import Call, Reasoning
from .server import PROVIDERS
from .steps import EMPTY, HTML_PAGE, REFUSAL, Error, Reply, Stall, call

INSTRUCTION = "All amounts are in EUR."
#: The other two send a refusal as an ordinary reply.
FLAG_REFUSALS = [name for name in PROVIDERS if name not in ("ollama", "llamacpp")]


def notices(*turns):
    return [part.text for turn in turns for part in turn._record.segments if isinstance(part, Notice)]


def deliver(agent, *results):
    """Have these results arrive together."""
    gate = agent.manager.submit  # A held loop lets no turn begin between them.
    agent._engine.post(lambda: [agent.tasks[gate("work", lambda one=one: one)].result() for one in results])
    agent._engine.when_idle().result(PATIENCE)


def stop(provider, agent, start):
    """Stop the turn that `start` begins, while it waits for the model."""
    provider.script += [stall := Stall()]
    start()
    assert stall.reached.wait(PATIENCE)
    agent.cancel()
    until(lambda: not agent.is_busy)


def is_summary(request):
    return "Summarise it for your own later use" in request.latest


@tool_async
def fetch(number: int):
    """Fetch one amount."""
    return f"amount-{number} " + "x" * (3000 if number % 10 == 0 else 50)


class UnreliableModel:
    """A server's `respond`. It counts the results in the requests to which it gave a real reply."""

    def __init__(self, provider):
        self._odd = [EMPTY, HTML_PAGE, *[REFUSAL] * (provider in FLAG_REFUSALS)]
        self.heard = Counter()
        self.forgot = 0
        self._chance = random.Random(7)

    def __call__(self, request):
        asked = re.search(r"Fetch (\d+)$", request.latest)
        if self._chance.random() < 0.15:
            faults = [
                503,
                500,
                Error("rate_limit", wait=0.001),
                Reply(["So"], "dropped"),
                Reply([], "unfinished"),
            ]
            is_report = "amount-" in request.latest and not (asked or is_summary(request))
            return self._chance.choice(faults + self._odd * is_report)
        if is_summary(request):
            return "The user fetched amounts."
        self.forgot += INSTRUCTION not in request.text
        self.heard.update(map(int, re.findall(r"amount-(\d+)", request.latest)))
        if asked:
            number = int(asked[1])
            odd = Call("fetch", {"number": number}, id=self._chance.choice(["same", ""]))
            return odd if number % 7 == 0 else [Reasoning("A fetch."), call("fetch", number=number)]
        return "<think>Short.</think>Noted."


def fetch_all(agent, model, requests):
    """Each result must be heard once, and the next prompt answered."""
    agent.send(INSTRUCTION)
    for number in range(requests):
        agent.send(f"Fetch {number}")
        if number % 3 == 0:
            agent.wait(60)
    agent.wait(60)
    assert agent.send("hello").text == "Noted."
    assert model.heard == (once := Counter(range(requests))), (model.heard - once, once - model.heard)


def spend_a_day(provider, requests):
    provider.respond, provider.window = (model := UnreliableModel(provider.name)), 4000
    with AsyncAgent(model=provider.model, tools=[fetch], show=False) as agent:
        fetch_all(agent, model, requests)
    assert not model.forgot
    assert {memory.SHORTENED, memory.SUMMARISED} <= set(notices(*agent.turns))
    assert not any(request.dropped for request in provider.requests)
