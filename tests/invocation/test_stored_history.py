"""What is left out of the history, or put back, holds after a restart with every kind of session."""

import pytest
import strands
from conversing import PATIENCE, outputs
from providers import EMPTY, Stall, call
from providers.days import INSTRUCTION, deliver, notices, stop
from strands.agent.conversation_manager import SummarizingConversationManager
from strands.session import FileSessionManager, SnapshotSessionManager
from strands.storage import LocalFileStorage

from nbtools import tool
from nbtools.invocation import memory
from nbtools.models.names import resolve_model
from nbtools.render.export import export
from nbtools.render.turn_parts import RESET

pytestmark = [
    pytest.mark.usefixtures("quick_retries"),
    pytest.mark.parametrize("provider", ["anthropic"], indirect=True),
]
SESSIONS = ["folder", "log", "snapshot", "wrapped log", "wrapped snapshot"]
with_each_session = pytest.mark.parametrize("stored", SESSIONS)
with_or_without = pytest.mark.parametrize("stored", [None, *SESSIONS])


@pytest.fixture
def make(provider, make_agent, tmp_path, stored):
    """Makes an agent that goes on from the last one, if it is stored."""
    provider.respond = lambda request: "Noted."

    def make(tools=(), max_tokens=None, **options):
        if stored == "folder":
            options["session"] = tmp_path / "day"
        elif stored and "log" in stored:
            options["session_manager"] = FileSessionManager("day", str(tmp_path))
        elif stored:
            storage = LocalFileStorage(str(tmp_path))
            options["session_manager"] = SnapshotSessionManager("day", storage=storage)
        if stored and "wrapped" in stored:
            own = strands.Agent(resolve_model(provider.model), callback_handler=None, **options)
            return make_agent(agent=own, tools=list(tools), max_tokens=max_tokens)
        return make_agent(provider.model, list(tools), max_tokens=max_tokens, **options)

    return make


@with_or_without
@pytest.mark.parametrize("way", ["in the turn", "in a woken turn", "with a prompt"])
@pytest.mark.parametrize("answer", [400, 500])
def test_no_result_leaves_the_agent_unable_to_answer(provider, make, stored, way, answer):
    provider.respond = lambda request: answer if "poison" in request.text else "Noted."
    tools = [tool(name="read")(lambda: "poison")]
    agent = make(tools, max_tokens=1 if way == "with a prompt" else None)
    agent.send(INSTRUCTION)
    if way == "in the turn":
        provider.script += [call("read")]
        agent.submit("Read")._state.ended.result(PATIENCE)
    else:
        deliver(agent, "poison")
    assert [agent.send("hello").text for _ in range(2)] == ["Noted."] * 2
    if stored:
        agent.close()
        agent = make(tools)
    assert agent.send("hello").text == "Noted."
    # A woken turn may have made further requests since.
    assert INSTRUCTION in [one for one in provider.requests if one.latest.endswith("hello")][-1].text


@with_or_without
def test_reset_empties_the_memory_and_marks_the_place(provider, make, stored):
    agent = make()
    agent.send("first")
    agent.reset()
    agent.send("second")
    assert provider.requests[-1].text == "second"
    for form in ("html", "markdown"):
        text = export(agent._engine.conversation, form).replace("&#39;", "'")
        assert text.index(">first" if form == "html" else "first") < text.index(RESET) < text.rindex("second")
    if stored:
        agent.close()
        make().send("third")
        assert provider.requests[-1].text.split() == ["second", "Noted.", "third"]


@with_each_session
def test_a_reset_just_before_a_restart_holds(provider, make):
    with make() as agent:
        agent.send("first")
        agent.reset()
    with make() as agent:
        agent.send("second")
        assert provider.requests[-1].text == "second"
    make().send("third")
    assert provider.requests[-1].text.split() == ["second", "Noted.", "third"]


@with_each_session
def test_a_reset_forgets_the_summary_of_the_users_own_manager(provider, make):
    provider.respond = lambda request: "In brief." if "summarize" in request.latest else "Noted."
    provider.window = 3000
    with make(conversation_manager=SummarizingConversationManager(0.5, 2)) as agent:
        for _ in range(9):
            agent.send("words " * 250)
        assert "In brief." in provider.requests[-1].text
        agent.reset()
    make(conversation_manager=SummarizingConversationManager(0.5, 2)).send("hello")
    assert provider.requests[-1].text == "hello"


@with_each_session
def test_a_prompt_that_is_too_long_costs_the_stored_history_nothing(provider, make):
    provider.window = 6000
    with make() as agent:
        for prompt in (INSTRUCTION, "two", "three"):
            agent.send(prompt)
        with pytest.raises(Exception, match="context window"):
            agent.send("words " * 40_000)
    assert make().send("hello").text == "Noted."
    assert INSTRUCTION in provider.requests[-1].text


@with_each_session
@pytest.mark.parametrize("ending", ["stop", "outage"])
def test_a_result_that_the_model_has_not_answered_is_told_after_a_restart(provider, make, ending):
    with make() as agent:
        agent.send(INSTRUCTION)
        if ending == "stop":
            stop(provider, agent, lambda: agent.manager.submit("count", lambda: 48213))
        else:
            provider.respond = 503
            deliver(agent, 48213)
    provider.respond = lambda request: "Noted."
    provider.script += [EMPTY]
    (agent := make()).wait(PATIENCE)
    assert (outputs(agent.agent.messages), agent.turns[-1].text) == (["48213"], "Noted.")


@pytest.mark.parametrize("stored", SESSIONS[1:])
def test_closing_an_earlier_agent_of_a_session_keeps_the_later_conversation(provider, make):
    (earlier := make()).send("first")
    with make() as later:
        later.send("second")
    earlier.close()
    make().send("third")
    assert provider.requests[-1].text.split() == ["first", "Noted.", "second", "Noted.", "third"]


@pytest.mark.parametrize("stored", [None, "wrapped log", "wrapped snapshot"])
def test_a_second_wrapper_of_one_agent_leaves_the_first_at_work(provider, make, make_agent, stored):
    first = make()
    provider.script += [stall := Stall()]
    first.manager.submit("count", lambda: 48213)
    assert stall.reached.wait(PATIENCE)
    second = make_agent(agent=first.agent)
    waiting = second.submit("hello")
    first.cancel()
    second.wait(PATIENCE)
    assert (waiting.text, first.send("And now?").text) == ("Noted.", "Noted.")
    if stored:
        first.close(), second.close()
        make().send("Again")
    assert (provider.requests[-1].text.count("48213"), provider.requests[-1].text.count("hello")) == (1, 1)


@with_or_without
def test_a_result_that_always_fails_the_server_is_set_aside_and_holds_up_no_other(provider, make):
    provider.respond = lambda request: 500 if "poison" in request.text else "Noted."
    agent = make()
    deliver(agent, "poison", "a")
    assert agent.send("hello").text == "Noted."
    deliver(agent, "b")
    assert sorted(outputs(agent.agent.messages)) == ["a", "b"]
    (asker,) = agent._engine.queue._pauses._aside
    provider.respond = lambda request: "Noted."
    asker.actions["Retry"]()
    agent.wait(PATIENCE)
    assert sorted(outputs(agent.agent.messages)) == ["a", "b", "poison"]


@pytest.mark.parametrize("stored", ["folder", "log", "snapshot"])
def test_a_result_that_was_shortened_is_restored_as_the_model_read_it(provider, make):
    provider.respond, provider.window = lambda request: 400 if "poison" in request.text else "Noted.", 3000
    provider.script += ["Noted.", call("read")]
    tools = [tool(name="read")(lambda: "x" * 3000 + "poison" + "y" * 3000)]
    with make(tools) as agent:
        agent.send(INSTRUCTION)
        agent.submit("Read")._state.ended.result(PATIENCE)
        assert notices(agent.send("words " * 1000)) == [memory.SHORTENED]
    provider.window = 100_000
    assert make(tools).send("hello").text == "Noted."
