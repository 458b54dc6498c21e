"""When the provider fails on something in the history, that is left out, and nothing else."""

import pytest
from conversing import PATIENCE, outputs
from providers import EMPTY, REFUSAL, Reasoning, Reply, call
from providers.days import INSTRUCTION, deliver, is_summary, notices, stop
from strands.hooks import BeforeInvocationEvent

from nbtools import tool

pytestmark = [
    pytest.mark.usefixtures("quick_retries"),
    pytest.mark.parametrize("provider", ["anthropic", "gemini"], indirect=True),
]


def refusing_poison(answer=400):
    return lambda request: answer if "poison" in request.text else "Noted."


def test_a_stopped_prompt_stays_when_the_cause_is_a_result_that_came_later(provider, make_agent):
    provider.respond = refusing_poison()
    agent = make_agent(provider.model, max_tokens=1)
    agent.send("hi")
    stop(provider, agent, lambda: agent.submit(INSTRUCTION))
    deliver(agent, "poison")
    assert agent.send("hello").text == "Noted."
    assert INSTRUCTION in provider.requests[-1].text


@pytest.mark.parametrize(("result", "prompt"), [("poison", "harmless"), ("harmless", "poison")])
def test_of_a_result_and_a_prompt_without_replies_only_the_cause_goes(provider, make_agent, result, prompt):
    provider.respond = refusing_poison()
    provider.script += [call("read"), 401]
    agent = make_agent(provider.model, [tool(name="read")(lambda: result)])
    agent.submit("Read")._state.ended.result(PATIENCE)
    stop(provider, agent, lambda: agent.submit(prompt))
    assert agent.send("hello").text == "Noted."
    assert "harmless" in provider.requests[-1].text


def test_one_empty_reply_does_not_cost_a_tools_result(provider, make_agent):
    provider.script += [call("pay"), 401, EMPTY, "Noted."]
    agent = make_agent(provider.model, [tool(name="pay")(lambda: "receipt 48213")])
    agent.submit("Pay")._state.ended.result(PATIENCE)
    assert notices(agent.send("hello")) == []
    assert "48213" in provider.requests[-1].text


@pytest.mark.parametrize("status", [500, 503])
@pytest.mark.parametrize("failures", range(8, 12))
def test_an_outage_costs_nothing_at_whichever_try_it_ends(provider, make_agent, status, failures):
    provider.respond = lambda request: "Noted."
    provider.script += [call("pay", to="Ada"), *[status] * (8 + failures)]
    agent = make_agent(provider.model, [tool(name="pay")(lambda to: "receipt 48213")])
    for prompt in ("Pay", "hello"):
        agent.submit(prompt)._state.ended.result(PATIENCE)
    provider.script.clear()
    agent.send("again")
    assert "48213" in provider.requests[-1].text and "Ada" in provider.requests[-1].text
    assert {turn.text for turn in agent.turns} <= {"", "Noted."}
    assert not any("left out" in notice for notice in notices(*agent.turns))
    assert agent.usage.tokens == sum(one.usage.total for one in provider.requests if one.usage)


def test_a_stopped_prompt_stays_as_a_hook_edited_it(provider, make_agent):
    def redact(event):
        for block in event.messages[-1]["content"]:
            block["text"] = block["text"].replace("card 4111", "card ***")

    provider.respond = lambda request: "Noted."
    agent = make_agent(provider.model, max_tokens=1)
    agent.agent.add_hook(redact, BeforeInvocationEvent)
    agent.send("hi")
    deliver(agent, "rider")
    stop(provider, agent, lambda: agent.submit("card 4111"))
    agent.send("hello")
    assert "card ***" in provider.requests[-1].text
    assert outputs(agent.agent.messages) == ["rider"]


def test_a_summary_is_never_left_out(provider, make_agent):
    provider.window = 4000
    provider.respond = lambda request: (
        "In brief." if is_summary(request) else EMPTY if "hello" in request.latest else "Noted."
    )
    agent = make_agent(provider.model)
    agent.send(INSTRUCTION)
    stop(provider, agent, lambda: agent.submit("words " * 1800))
    with pytest.raises(Exception, match="empty reply"):
        agent.send("hello " * 700)
    asked = [one.text for one in provider.requests if "hello" in one.latest and not one.error]
    assert asked and all(INSTRUCTION in text and "In brief." in text for text in asked)


def test_a_tools_result_that_always_gets_an_empty_reply_is_left_out(provider, make_agent):
    provider.respond = refusing_poison(EMPTY)
    provider.script += [call("read")]
    agent = make_agent(provider.model, [tool(name="read")(lambda: "poison")])
    agent.send("Read")
    assert agent.send("hello").text == "Noted."


def test_arguments_that_the_provider_refuses_to_read_back_are_left_out(provider, make_agent):
    provider.respond = refusing_poison()
    provider.script += [call("read", path="poison")]
    agent = make_agent(provider.model, [tool(name="read")(lambda path: "page")])
    agent.submit("Read")._state.ended.result(PATIENCE)
    assert agent.send("hello").text == "Noted."


@pytest.mark.parametrize("answer", [400, 500, EMPTY, REFUSAL])
def test_the_models_own_words_are_left_out_once_a_second_prompt_fails(provider, make_agent, answer):
    provider.respond = refusing_poison(answer)
    provider.script += ["Noted, poison."]
    agent = make_agent(provider.model)
    agent.send(INSTRUCTION)
    with pytest.raises(Exception, match=r"refused the request|is failing|declined|empty reply"):
        agent.send("hello")
    assert agent.send("hello").text == "Noted."
    assert INSTRUCTION in provider.requests[-1].text


def test_a_prompt_that_is_rejected_twice_costs_the_history_nothing(provider, make_agent):
    provider.respond = refusing_poison()
    agent = make_agent(provider.model)
    agent.send("first")
    for _ in range(2):
        with pytest.raises(Exception, match="Scripted failure"):
            agent.send("poison")
    agent.send("hello")
    assert provider.requests[-1].text.split() == ["first", "Noted.", "hello"]


def test_a_result_is_told_again_if_the_model_only_reasons_until_its_limit(provider, make_agent):
    provider.script += [Reply([Reasoning("Hm.")], "length"), "Noted."]
    agent = make_agent(provider.model)
    deliver(agent, "48213")
    assert (outputs(agent.agent.messages), agent.turns[-1].text) == (["48213"], "Noted.")


def test_a_stopped_turn_that_the_model_has_since_read_is_not_blamed_for_a_failure(provider, make_agent):
    provider.respond = refusing_poison()
    agent = make_agent(provider.model)
    stop(provider, agent, lambda: agent.submit(INSTRUCTION))
    agent.send("hello")
    with pytest.raises(Exception, match="Scripted failure"):
        agent.send("poison")
    assert len(provider.requests) == 3
