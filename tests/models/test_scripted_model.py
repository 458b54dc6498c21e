import asyncio

import pytest
import strands

from nbtools.testing import ScriptedModel, call


@strands.tool
def greet(name: str) -> str:
    """Greet someone."""
    return f"Hello {name}"


def agent_on(model, handler=None):
    return strands.Agent(model=model, tools=[greet], callback_handler=handler)


def test_a_reply_is_streamed_word_by_word_and_arrives_whole():
    pieces = []
    agent = agent_on(ScriptedModel(" one  two\nthree"), lambda data=None, **_: data and pieces.append(data))
    assert agent("hi").message["content"] == [{"text": " one  two\nthree"}]
    assert pieces == [" ", "one  ", "two\n", "three"]


def test_a_list_is_one_message_with_text_and_several_calls():
    model = ScriptedModel(["On it.", call("greet", name="Ada"), call("greet", name="Bo")], "Done.")
    assert str(agent_on(model)("hi")) == "Done.\n"
    results = [block["toolResult"]["content"] for block in model.requests[1][-1]["content"]]
    assert results == [[{"text": "Hello Ada"}], [{"text": "Hello Bo"}]]


def test_a_lone_list_is_the_script_and_each_request_is_kept_as_it_was():
    model = ScriptedModel(["first", "second"])
    agent = agent_on(model)
    assert [str(agent("a")), str(agent("b"))] == ["first\n", "second\n"]
    agent.messages[0]["content"].clear()
    assert [len(request) for request in model.requests] == [1, 3]
    assert model.requests[0][0]["content"] == [{"text": "a"}]


def test_a_repeated_call_gets_a_new_id_each_time():
    step = call("greet", name="Ada")
    agent = agent_on(ScriptedModel(step, step, "Done."))
    agent("hi")
    assert len({agent.messages[index]["content"][0]["toolUse"]["toolUseId"] for index in (1, 3)}) == 2


def test_functions_choose_the_step_from_the_messages():
    async def later(messages):
        await asyncio.sleep(0)
        return f"{len(messages)} messages"

    agent = agent_on(ScriptedModel(lambda messages: messages[-1]["content"][0]["text"].upper(), then=later))
    assert [str(agent(prompt)).strip() for prompt in "abc"] == ["A", "3 messages", "5 messages"]


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (ScriptedModel(ConnectionError("down")), ConnectionError, "down"),
        (ScriptedModel(), RuntimeError, "model call 1, and its script covers 0"),
        (ScriptedModel(42), TypeError, "not int"),
    ],
)
def test_an_exception_an_ended_script_and_a_wrong_step_raise(model, error, message):
    with pytest.raises(error, match=message):
        agent_on(model)("hi")
