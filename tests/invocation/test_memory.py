"""What the model remembers, and what happens when a request does not fit or is refused."""

import copy
import re

import pytest
import strands
from conversing import PATIENCE, outputs
from providers import EMPTY, PROVIDERS, REFUSAL, Call, Error, Stall, Usage, call
from providers.days import FLAG_REFUSALS, INSTRUCTION, deliver, fetch, is_summary, notices, stop
from strands.agent.conversation_manager import SummarizingConversationManager
from strands.hooks import BeforeModelCallEvent

from nbtools import tool
from nbtools.invocation import memory
from nbtools.models.names import resolve_model

pytestmark = pytest.mark.usefixtures("quick_retries")
on_two = pytest.mark.parametrize("provider", ["anthropic", "openai"], indirect=True)


@on_two
def test_while_it_fits_each_request_begins_with_the_one_before(provider, make_agent):
    provider.respond = lambda request: call("fetch", number=1) if request.latest == "Fetch" else "Noted."
    agent = make_agent(provider.model, [fetch])
    for _ in range(12):
        agent.send("Fetch")
        agent.wait(PATIENCE)
    assert len(agent.agent.messages) == 72
    for before, after in zip(provider.requests, provider.requests[1:], strict=False):
        assert after.prefix[: len(before.prefix)] == before.prefix
    assert agent.usage.tokens == sum(request.usage.total for request in provider.requests)


@on_two
def test_old_results_are_shortened_before_anything_is_summarised_and_summaries_count(provider, make_agent):
    provider.respond, provider.window = lambda request: "Noted.", 4000
    agent = make_agent(provider.model)
    for letter in "abcd":
        deliver(agent, letter * 4000)
    assert notices(*agent.turns) == [memory.SHORTENED]
    for _ in range(12):
        agent.send("words " * 200)
    assert memory.SUMMARISED in notices(*agent.turns)
    assert agent.usage.tokens == sum(one.usage.total for one in provider.requests if one.usage)


@pytest.mark.parametrize("provider", ["llamacpp"], indirect=True)
def test_room_is_made_in_time_on_a_server_that_counts_no_tokens(provider, make_agent):
    provider.respond, provider.window, provider.fixed_usage = lambda request: "Noted.", 4000, Usage(0, 0)
    agent = make_agent(provider.model)
    for letter in "abcdef":
        deliver(agent, letter * 4000)
    assert memory.SHORTENED in notices(*agent.turns)
    assert not any(request.error for request in provider.requests)


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("words", [4500, 40_000])
def test_a_prompt_that_is_too_long_fails_and_all_else_stays(provider, make_agent, wrapped, words):
    provider.respond, provider.window = lambda request: "Noted.", 6000
    model = resolve_model(provider.model)
    agent = make_agent(agent=strands.Agent(model, callback_handler=None)) if wrapped else make_agent(model)
    for prompt in (INSTRUCTION, *["words " * 500] * 4):
        agent.send(prompt)
    before = [copy.deepcopy(message["content"]) for message in agent.agent.messages]
    with pytest.raises(Exception, match="more than its context window holds"):
        agent.send("words " * words)
    assert [message["content"] for message in agent.agent.messages] == before
    assert not notices(*agent.turns)
    assert agent.send("hello").text == "Noted."


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("limit", ["window", "request"])
def test_results_that_do_not_fit_together_are_told_whole_in_several_turns(
    provider, make_agent, limit, wrapped
):
    heard = []

    def respond(request):
        if request.tokens > 6000:
            return Error("too_large")
        heard.extend(re.findall(r"\d{7200}", "" if is_summary(request) else request.latest))
        return "Noted."

    provider.respond = respond
    if limit == "window":
        provider.window = 6000
    model = resolve_model(provider.model)
    agent = make_agent(agent=strands.Agent(model)) if wrapped else make_agent(model)
    deliver(agent, *(results := [digit * 7200 for digit in "1234"]))
    assert sorted(heard) == results
    assert agent.send("hello").text == "Noted."


@pytest.mark.parametrize("provider", ["openai", "bedrock"], indirect=True)
@pytest.mark.parametrize("choice", ["wrapped", "conversation_manager", "context_manager"])
def test_a_limit_on_a_request_has_the_users_own_manager_make_room(provider, make_agent, choice):
    provider.respond = lambda request: Error("too_large") if request.tokens > 4500 else "Noted."
    model = resolve_model(provider.model)
    if choice == "wrapped":
        agent = make_agent(agent=strands.Agent(model))
    else:
        manager = "auto" if choice == "context_manager" else SummarizingConversationManager(0.5, 2)
        agent = make_agent(model, **{choice: manager})
    assert [agent.send("words " * 250).text for _ in range(20)] == ["Noted."] * 20


@on_two
def test_a_prompt_past_the_limit_on_a_request_costs_a_wrapped_agent_nothing(provider, make_agent):
    provider.respond = lambda request: Error("too_large") if request.tokens > 4500 else "Noted."
    agent = make_agent(agent=strands.Agent(resolve_model(provider.model)))
    for prompt in (INSTRUCTION, "two", "three"):
        agent.send(prompt)
    before = [copy.deepcopy(message["content"]) for message in agent.agent.messages]
    with pytest.raises(Exception, match="refused a request of this size"):
        agent.send("words " * 9000)
    assert [message["content"] for message in agent.agent.messages] == before
    assert agent.send("hello").text == "Noted."


@pytest.mark.parametrize("background", [False, True])
def test_a_result_that_is_larger_than_the_window_is_cut_in_sight(provider, make_agent, background):
    provider.respond, provider.window = lambda request: "Noted.", 2000
    agent = make_agent(provider.model, [tool(name="read")(lambda: "x" * 7500)])
    if background:
        deliver(agent, "x" * 7500)
    else:
        provider.script += [call("read")]
        agent.send("Read")
    assert (agent.turns[-1].text, notices(*agent.turns)) == ("Noted.", [memory.CUT])
    assert "characters are left out" in provider.requests[-1].latest


def test_a_turn_of_many_tool_rounds_keeps_its_request_and_its_shape(provider, make_agent):
    rounds = iter(range(40))

    def respond(request):
        if is_summary(request):
            return "Some pages were read."
        assert INSTRUCTION in request.text
        assert "Read the book" in request.text or request.latest == INSTRUCTION
        return "Done." if request.latest == INSTRUCTION or next(rounds, None) is None else call("read")

    provider.respond, provider.window = respond, 3000
    agent = make_agent(provider.model, [tool(name="read")(lambda: "x" * 1000)])
    agent.send(INSTRUCTION)
    assert [agent.send(prompt).text for prompt in ("Read the book", "hello")] == ["Done."] * 2
    assert memory.SUMMARISED in notices(*agent.turns)


@pytest.mark.parametrize(
    ("provider", "answer"),
    [*((name, 400) for name in PROVIDERS), *((name, REFUSAL) for name in FLAG_REFUSALS)],
    indirect=["provider"],
)
def test_a_result_that_is_always_refused_is_set_aside_with_retry(provider, make_agent, answer):
    provider.respond = lambda request: answer if "poison" in request.text else "Noted."
    agent = make_agent(provider.model)
    deliver(agent, "a", "poison", "b", "c")
    with pytest.raises(Exception, match=r"Scripted failure|declined|empty reply"):
        agent.wait(PATIENCE)
    assert sorted(outputs(agent.agent.messages)) == ["a", "b", "c"]
    sent = len(provider.requests)
    assert (agent.send("hello").text, len(provider.requests)) == ("Noted.", sent + 1)
    agent.wait(PATIENCE)

    (asker,) = agent._engine.queue._pauses._aside
    assert asker.hold.startswith("Set aside")
    provider.respond = lambda request: "Noted."
    asker.actions["Retry"]()
    agent.wait(PATIENCE)
    assert (sorted(outputs(agent.agent.messages)), asker.hold) == (["a", "b", "c", "poison"], "")


@on_two
def test_a_provider_that_refuses_everything_is_not_asked_about_each_result(provider, make_agent):
    provider.respond = lambda request: 400
    agent = make_agent(provider.model)
    deliver(agent, *map(str, range(64)))
    assert len(provider.requests) < 15


@on_two
def test_a_context_manager_of_the_users_choice_is_left_to_it(provider, make_agent):
    provider.respond, provider.window = lambda request: "Noted.", 2000
    agent = make_agent(provider.model, context_manager=False)
    with pytest.raises(Exception, match="context window"):
        [agent.send("words " * 300) for _ in range(10)]
    assert not any(map(is_summary, provider.requests))


@pytest.mark.parametrize("provider", ["anthropic", "llamacpp"], indirect=True)
@pytest.mark.parametrize("choice", ["context_manager", "conversation_manager", "aux_model", "summarizer"])
def test_the_summaries_of_a_manager_of_the_users_choice_are_sent_once_and_count(provider, make_agent, choice):
    provider.respond, provider.window = lambda request: "Noted.", 4500
    options = {"conversation_manager": SummarizingConversationManager(0.5, 2)}
    if choice == "context_manager":
        options = {choice: "auto"}
    elif choice == "aux_model":
        options[choice] = resolve_model(provider.model)
    elif choice == "summarizer":
        summarizer = strands.Agent(resolve_model(provider.model), callback_handler=None)
        options["conversation_manager"] = SummarizingConversationManager(0.5, 2, summarizer)
    agent = make_agent(model := resolve_model(provider.model), **options)
    seen = set()
    agent.agent.add_hook(lambda event: seen.add(event.agent.model), BeforeModelCallEvent)
    for number in range(26):
        assert agent.send(f"{number} " + "words " * 250).text == "Noted."
    assert sum(not request.error for request in provider.requests) > 26
    assert len({request.raw for request in provider.requests}) == len(provider.requests)
    assert agent.usage.tokens == sum(one.usage.total for one in provider.requests if one.usage)
    assert agent.agent.model is model and seen == {model}


@pytest.mark.parametrize("provider", ["llamacpp", "openai"], indirect=True)
def test_a_reply_that_fills_the_window_is_cut_and_the_next_prompt_answered(provider, make_agent):
    provider.respond, provider.window = lambda request: "Noted.", 3000
    provider.script += ["word " * 2300]
    agent = make_agent(provider.model, [fetch])
    agent.send(INSTRUCTION)
    assert agent.send("hello").text == "Noted."
    assert INSTRUCTION in provider.requests[-1].text
    assert notices(*agent.turns) == [memory.DROPPED]


@pytest.mark.parametrize("provider", ["anthropic", "bedrock", "gemini"], indirect=True)
def test_a_wrapped_agents_window_may_slide_past_the_prompt(provider, make_agent):
    provider.respond = lambda request: "Noted."
    provider.script += [call("read")] * 25
    read = tool(name="read")(lambda: "page")
    agent = make_agent(agent=strands.Agent(resolve_model(provider.model), tools=[read]))
    assert [agent.send(prompt).text for prompt in ("Read", "hello")] == ["Noted."] * 2


@on_two
def test_one_empty_reply_does_not_cost_a_prompt_that_was_stopped(provider, make_agent):
    provider.script += [stall := Stall(), EMPTY, "Noted."]
    agent = make_agent(provider.model)
    agent.submit(INSTRUCTION)
    assert stall.reached.wait(PATIENCE)
    agent.cancel()
    assert agent.send("hello").text == "Noted."
    assert INSTRUCTION in provider.requests[-1].text


@pytest.mark.parametrize(
    ("provider", "odd"),
    [
        ("anthropic", '{"x": NaN}'),
        ("anthropic", '{"x": 1e999}'),
        ("anthropic", None),
        ("openai", '{"x": "\\ud83d"}'),
        ("openai", '{"x": "\ud83d"}'),
        ("openai", None),
    ],
    indirect=["provider"],
)
def test_nothing_that_a_model_writes_makes_the_history_unsendable(provider, make_agent, odd):
    provider.respond, ran = lambda request: "Noted.", []
    provider.script += [Call("read", odd) if odd else "Half of \ud83d"]
    agent = make_agent(provider.model, [tool(name="read")(lambda x=0: ran.append(x))])
    agent.send("Read")
    assert (agent.send("hello").text, ran) == ("Noted.", [])


@on_two
def test_a_result_whose_retries_a_prompt_cuts_short_goes_with_that_prompt(provider, make_agent):
    agent = make_agent(provider.model)
    provider.script += [lambda request: agent.submit("hello") and EMPTY, "Noted."]
    deliver(agent, "penguins")
    assert "penguins" in provider.requests[-1].latest and agent.turns[-1].text == "Noted."


@on_two
@pytest.mark.parametrize("status", [401, 503])
def test_more_results_than_one_turn_holds_do_not_ask_a_failing_provider_for_ever(
    provider, make_agent, status
):
    provider.respond = status
    agent = make_agent(provider.model, batch_budget=1000)
    deliver(agent, *(results := [letter * 300 for letter in "abcdef"]))
    assert len(agent.turns) == 1
    provider.respond = lambda request: "Noted."
    agent.send("hello")
    agent.wait(PATIENCE)
    assert sorted(outputs(agent.agent.messages)) == results


@pytest.mark.parametrize("provider", ["openai-responses"], indirect=True)
@pytest.mark.parametrize("ending", ["outage", "stop", "empty reply to a prompt"])
def test_a_model_that_keeps_the_history_itself_is_told_a_result_that_it_missed(provider, make_agent, ending):
    provider.respond = lambda request: "Noted."
    (model := resolve_model(provider.model)).update_config(stateful=True)
    agent = make_agent(model)
    if ending == "stop":
        stop(provider, agent, lambda: agent.manager.submit("count", lambda: 48213))
    else:
        provider.script += [503] * 8 + [EMPTY] * (ending != "outage")
        deliver(agent, 48213)
    assert agent.send("hello").text == "Noted."
    agent.wait(PATIENCE)
    assert ("48213" in provider.requests[-1].text, agent.turns[-1].text) == (True, "Noted.")
