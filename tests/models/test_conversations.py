"""What works on every provider, through its real client."""

import threading

import pytest
from providers import Reasoning, call
from providers.request import only

from nbtools import tool, tool_async


@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def test_a_prompt_gets_its_reply(provider, make_agent):
    provider.script += ["Hello, Zoë.", "Still here."]
    agent = make_agent(provider.model, system_prompt="Be brief.")
    assert [agent.send(prompt).text for prompt in ("Hi", "And now?")] == ["Hello, Zoë.", "Still here."]
    request = provider.requests[-1]
    assert "Be brief." in request.system
    assert [(message.role, message.text) for message in request.messages] == [
        ("user", "Hi"),
        ("assistant", "Hello, Zoë."),
        ("user", "And now?"),
    ]
    assert agent.usage.tokens == sum(request.usage.total for request in provider.requests)


def test_foreground_calls_are_answered_in_the_same_turn(provider, make_agent):
    provider.script += [["Adding.", call("add", a=1, b=2), call("add", a=30, b=40)], "3 and 70."]
    turn = make_agent(provider.model, [add]).send("Add them")
    assert turn.text.endswith("3 and 70.")
    first, second = provider.requests
    assert first.tools["add"]["schema"]["required"] == ["a", "b"]
    assert [one.arguments for one in second.messages[1].calls] == [{"a": 1, "b": 2}, {"a": 30, "b": 40}]
    assert sorted(result.text for result in second.results) == ["3", "70"]


def test_a_background_result_is_told_once_in_a_later_turn(provider, make_agent):
    release = threading.Event()

    @tool_async
    def count_rows():
        """Count the rows."""
        release.wait(60)
        return 48213

    provider.script += [call("count_rows"), "It has started."]
    provider.respond = lambda request: "48,213 rows." if "48213" in request.latest else "Yes?"
    agent = make_agent(provider.model, [count_rows])
    turn = agent.send("Count")
    release.set()
    agent.wait(60)
    assert [turn.text, turn.follow_ups[0].text, agent.send("Hi").text] == [
        "It has started.",
        "48,213 rows.",
        "Yes?",
    ]
    assert provider.requests[-1].text.count("48213") == 1


def test_reasoning_is_kept_out_of_the_text_and_goes_back_where_it_must(provider, make_agent):
    provider.script += [[Reasoning("A sum."), call("add", a=1, b=2)], [Reasoning("Say it."), "3."], "Bye."]
    agent = make_agent(provider.model, [add])
    assert [agent.send("1 + 2?").text, agent.send("Thanks").text] == ["3.", "Bye."]
    returned = [block.text for block in only(Reasoning, provider.requests[1].blocks)]
    if provider.name in ("anthropic", "bedrock", "gemini", "openai-responses"):
        assert returned == ["A sum."]
    assert "A sum." not in provider.requests[1].text


@pytest.mark.parametrize("provider", ["anthropic", "bedrock", "llamacpp"], indirect=True)
def test_the_server_keeps_a_connection_for_a_client_that_does(provider, make_agent):
    provider.script += [400, "Two."]
    agent = make_agent(provider.model)
    with pytest.raises(Exception, match=r"Scripted failure|400"):
        agent.send("One")
    agent.send("Two")
    assert len({request.connection for request in provider.requests}) == 1
