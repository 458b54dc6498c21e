"""Strands agents, context managers and histories that the user has made, under a provider's rules."""

import threading

import pytest
import strands
from conversing import PATIENCE, outputs
from providers import Error, call
from providers.days import INSTRUCTION, deliver, notices
from strands.agent.conversation_manager import (
    SlidingWindowConversationManager,
    SummarizingConversationManager,
)
from strands.retry import ExponentialBackoff

from nbtools import tool
from nbtools.models.names import resolve_model

pytestmark = pytest.mark.usefixtures("quick_retries")
READ = tool(name="read")(lambda: "page")


def on(*names):
    return pytest.mark.parametrize("provider", names, indirect=True)


@pytest.fixture
def own(provider):
    provider.respond = lambda request: "Noted."
    return lambda **options: strands.Agent(resolve_model(provider.model), callback_handler=None, **options)


@pytest.fixture(params=["its model", "a summarizer"])
def summarising(request, own, make_agent):
    summarizer = own() if request.param == "a summarizer" else None
    return make_agent(agent=own(conversation_manager=SummarizingConversationManager(0.5, 2, summarizer)))


def spent(provider):
    return sum(request.usage.total for request in provider.requests if request.usage)


@on("openai", "anthropic", "bedrock")
def test_a_history_may_have_each_result_in_a_message_of_its_own(provider, own, make_agent):
    uses = [{"toolUse": {"toolUseId": ref, "name": "read", "input": {}}} for ref in "ab"]
    results = [{"toolUseId": ref, "status": "success", "content": [{"text": "page"}]} for ref in "ab"]
    messages = [
        {"role": "user", "content": [{"text": "Read"}]},
        {"role": "assistant", "content": uses},
        *({"role": "user", "content": [{"toolResult": result}]} for result in results),
        {"role": "assistant", "content": [{"text": "Done."}]},
    ]
    assert make_agent(agent=own(messages=messages), tools=[READ]).send("hello").text == "Noted."


@on("bedrock", "gemini")
def test_a_window_may_slide_up_to_a_pinned_reply(provider, own, make_agent):
    window = SlidingWindowConversationManager(6, pin_first=2)
    agent = make_agent(agent=own(conversation_manager=window), tools=[READ])
    provider.script += ["Noted.", *[call("read")] * 5]
    assert [agent.send(prompt).text for prompt in (INSTRUCTION, "Read", "hello")] == ["Noted."] * 3


@on("openai")
def test_a_request_for_a_summary_that_is_too_large_is_no_dead_end(provider, summarising):
    for prompt in ("words " * 4000, "two", "three", "four"):
        summarising.send(prompt)
    provider.respond = lambda request: Error("too_large") if request.tokens > 4500 else "Noted."
    assert summarising.send("hello").text == "Noted."


@on("openai")
@pytest.mark.parametrize("woken", [False, True])
def test_an_outage_during_a_summary_is_waited_out_in_sight(provider, summarising, monkeypatch, woken):
    monkeypatch.setattr(ExponentialBackoff, "next_delay", lambda *_: pytest.fail("It waited in silence."))
    for prompt in ("one", "two", "three", "four"):
        summarising.send(prompt)
    provider.script += [Error("too_long"), Error("rate_limit", wait=0.01), Error("too_long")]
    deliver(summarising, "48213") if woken else summarising.send("hello")
    turn = summarising.turns[-1]
    assert (turn.text, outputs(summarising.agent.messages)) == ("Noted.", ["48213"] * woken)
    assert any("is limiting requests" in notice for notice in notices(turn))


@on("openai")
def test_a_wrong_key_during_a_summary_is_named(provider, summarising):
    for prompt in ("one", "two", "three", "four"):
        summarising.send(prompt)
    provider.script += [Error("too_long"), 401]
    with pytest.raises(Exception, match="did not accept the key"):
        summarising.send("hello")


@on("openai")
def test_two_agents_at_work_each_count_what_their_shared_summarizer_spends(provider, own, make_agent):
    summarizer, reached, go = own(), threading.Event(), threading.Event()
    model, hold = summarizer.model, tool(name="hold")(lambda: reached.set() or go.wait(PATIENCE))
    first, second = (
        make_agent(
            provider.model, [hold], conversation_manager=SummarizingConversationManager(0.5, 2, summarizer)
        )
        for _ in range(2)
    )
    for prompt in ("one", "two", "three", "four"):
        first.send(prompt)
    provider.script += [call("hold"), "Noted.", Error("too_long")]
    first.submit("Hold")
    assert reached.wait(PATIENCE)
    second.send("hello")
    others = provider.requests[-1].usage.total
    go.set()
    first.wait(PATIENCE)
    assert (first.usage.tokens, second.usage.tokens) == (spent(provider) - others, others)
    assert summarizer.model is model


@on("anthropic", "llamacpp")
def test_strands_own_agent_tool_counts_and_may_share_the_model(provider, make_agent):
    helper = strands.Agent(model := resolve_model(provider.model), name="helper", callback_handler=None)
    provider.script += [call("helper", input="Think"), "A thought.", "Done."]
    agent = make_agent(model, [helper.as_tool()])
    assert (agent.send("Delegate").text, len(provider.requests)) == ("Done.", 3)
    assert agent.usage.tokens == spent(provider)
    assert helper.model is model
