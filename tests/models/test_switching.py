"""A conversation that one provider began goes on with another, as after `%agent model`."""

import pytest
from conversing import PATIENCE, until
from providers import PROVIDERS, Call, Reasoning, call

from nbtools import tool
from nbtools.models.names import resolve_model


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def switch(agent, server):
    agent.agent.model = resolve_model(server.model)
    return server


@pytest.mark.parametrize("target", PROVIDERS)
@pytest.mark.parametrize("source", ["anthropic", "gemini", "openai-responses"])
def test_another_providers_reasoning_does_not_block_the_conversation(serve, make_agent, source, target):
    first = serve(source)
    first.script += [[Reasoning("A sum."), call("add", a=1, b=2)], [Reasoning("Say it."), "It is 3."]]
    agent = make_agent(first.model, [add])
    agent.send("1 + 2?")
    second = switch(agent, serve(target))
    second.script += [[Reasoning("Another."), call("add", a=3, b=4)], "It is 7.", "Bye."]
    assert [agent.send("And 4 more?").text, agent.send("Thanks").text] == ["It is 7.", "Bye."]
    request = second.requests[-1]
    assert [one.arguments for message in request.messages for one in message.calls] == [
        {"a": 1, "b": 2},
        {"a": 3, "b": 4},
    ]
    assert "It is 3." in request.text


@pytest.mark.parametrize("target", PROVIDERS)
@pytest.mark.parametrize("ref", ["functions.add:0", "call/" + "0123456789" * 8], ids=["dots", "long"])
def test_call_ids_that_another_server_made_up_are_accepted(serve, make_agent, ref, target):
    use = {"toolUseId": ref, "name": "add", "input": {"a": 1, "b": 2}}
    result = {"toolUseId": ref, "status": "success", "content": [{"text": "3"}]}
    blocks = [{"text": "1 + 2?"}, {"toolUse": use}, {"toolResult": result}, {"text": "It is 3."}]
    history = [{"role": ("user", "assistant")[n % 2], "content": [one]} for n, one in enumerate(blocks)]
    server = serve(target)
    server.script += ["Hello.", "Bye."]
    agent = make_agent(server.model, [add], messages=history)
    assert [agent.send("Hi").text, agent.send("Thanks").text] == ["Hello.", "Bye."]
    once, again = (request.messages[1].calls for request in server.requests)
    assert once == again
    assert agent.agent.messages[1]["content"] == [{"toolUse": use}]


def test_a_server_gets_back_the_call_ids_that_it_made_up(serve, make_agent):
    server = serve("openai")
    server.script += [Call("add", {"a": 1, "b": 2}, "functions.add:0"), "It is 3."]
    make_agent(server.model, [add]).send("1 + 2?")
    assert [result.id for result in server.requests[-1].results] == ["functions.add:0"]


@pytest.mark.parametrize("target", PROVIDERS)
def test_retry_with_another_model_goes_on_from_the_tools_result(serve, make_agent, target):
    first = serve("openai")
    first.script += [call("add", a=1, b=2), 401]
    agent = make_agent(first.model, [add])
    agent._engine.conversation.send("1 + 2?")
    until(lambda: "Retry" in agent.turns[0]._record.actions)
    second = switch(agent, serve(target))
    second.script += ["It is 3."]
    agent.turns[0]._record.actions["Retry"]()
    agent.wait(PATIENCE)
    assert agent.turns[-1].text == "It is 3."
    assert [result.text for result in second.requests[-1].results] == ["3"]
