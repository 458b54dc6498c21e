"""`tool_async` of a whole Strands agent."""

import asyncio
import functools

import pytest
import strands
from executor_places import PATIENCE, until
from strands import Agent

from nbtools import Rows, tool, tool_async
from nbtools.testing import ScriptedModel, call


def echo_after(gate):
    async def reply(messages):
        while not gate.is_open:
            await asyncio.sleep(0.005)
        return f"Heard {messages[-1]['content'][0]['text']}"

    return ScriptedModel(then=reply)


@pytest.mark.parametrize(("wrap", "parameter"), [(lambda agent: agent, "prompt"), (Agent.as_tool, "input")])
def test_its_text_and_calls_are_nested_in_its_card(make_agent, gate, capsys, wrap, parameter):
    @tool_async
    def search(word: str):
        yield Rows([{"word": word}])

    @strands.tool
    def ponder() -> str:
        """Think."""
        return gate.wait()

    script = ScriptedModel(["Looking.", call("search", word="ice")], call("ponder"), "It floats.")
    expert = Agent(model=script, tools=[search, ponder], name="expert", description="Knows ice.")
    wrapped = tool_async(wrap(expert))
    assert wrapped.tool_spec["description"].startswith("Knows ice.")
    agent = make_agent(ScriptedModel(call("expert", **{parameter: "Ice?"}), then="Noted."), [wrapped])
    turn = agent.send("Ask.")
    [task] = turn.tasks
    nested = until(lambda: task._run.call.nested)
    until(
        lambda: (
            [(c.name, c.status) for c in list(nested.calls.values())]
            == [("search", "done"), ("ponder", "running")]
        )
    )
    assert (nested.text, len(next(iter(nested.calls.values())).table)) == ("Looking.", 1)
    gate.open()
    agent.wait(PATIENCE)
    assert (task.value.strip(), nested.text, nested.status) == (
        "It floats.",
        "Looking.\n\nIt floats.",
        "done",
    )
    assert "Looking." not in str(agent.agent.messages) + turn.text + capsys.readouterr().out


def test_calls_to_one_agent_queue_in_order_even_through_two_tools(gate):
    expert = Agent(model=echo_after(gate), name="Ice expert")
    one, other = tool_async(expert), tool_async(expert, name="again")
    assert one.tool_name == "Ice_expert"
    tasks = [one.start("a"), other.start("b"), one.start("dropped"), one.start("c")]
    until(lambda: expert.model.requests)
    assert [task.status for task in tasks] == ["running", "queued", "queued", "queued"]
    tasks.pop(2).cancel()
    gate.open()
    assert [task.result(PATIENCE) for task in tasks] == ["Heard a", "Heard b", "Heard c"]
    assert [message["content"][0]["text"] for message in expert.messages[::2]] == ["a", "b", "c"]


def test_a_function_that_makes_an_agent_gives_parallel_calls(gate):
    model = echo_after(gate)

    def annotated(tone: str = "dry") -> Agent:
        """Ask a new expert."""
        return Agent(model=model, system_prompt=tone)

    def bare():
        expert = strands.Agent(model=model)
        expert.state.set("asked", True)
        return expert

    makers = [annotated, bare, lambda: Agent(model=model), functools.partial(Agent, model=model)]
    tools = [tool_async(maker, name="expert") for maker in makers]
    schemas = [one.tool_spec["inputSchema"]["json"] for one in tools]
    assert [list(schema["properties"]) for schema in schemas] == [["prompt", "tone"], *[["prompt"]] * 3]
    assert all(schema["required"] == ["prompt"] for schema in schemas)
    tasks = [one.start(word) for one in tools for word in "ab"]
    until(lambda: len(model.requests) == 8)
    gate.open()
    assert [task.result(PATIENCE) for task in tasks] == ["Heard a", "Heard b"] * 4


def test_a_function_that_only_uses_an_agent_stays_a_plain_tool():
    def briefing():
        return str(Agent(model=ScriptedModel("All is well."), callback_handler=None)("News?")).strip()

    def research(topic: str):
        return str(Agent(model=ScriptedModel(topic), callback_handler=None)(topic)).strip()

    assert not tool_async(briefing).tool_spec["inputSchema"]["json"]["properties"]
    assert tool_async(briefing).start().result(PATIENCE) == "All is well."
    assert tool_async(research).start("ice").result(PATIENCE) == "ice"


def test_after_a_cancel_in_mid_call_the_agent_has_a_valid_history(gate):
    @strands.tool
    def ponder() -> str:
        """Think."""
        return gate.wait()

    expert = Agent(model=ScriptedModel(call("ponder"), "Fresh."), tools=[ponder])
    wrapped = tool_async(expert)
    task = wrapped.start("First")
    nested = until(lambda: task._run.call.nested)
    until(lambda: nested.calls)
    task.cancel()
    assert [nested.status, *(c.status for c in nested.calls.values())] == ["cancelled", "cancelled"]
    assert wrapped.start("Second").result(PATIENCE) == "Fresh."
    assert [message["role"] for message in expert.messages] == ["user", "assistant"] * 3
    assert "toolResult" in expert.messages[2]["content"][0]


def test_its_models_failure_is_the_tasks_and_the_next_call_works():
    wrapped = tool_async(Agent(model=ScriptedModel(ConnectionError("The provider is down."), "Back.")))
    with pytest.raises(ConnectionError, match="is down"):
        wrapped.start("First").result(PATIENCE)
    assert wrapped("Second") == "Back."


def test_it_waits_for_its_own_background_tools_and_runs_none_unapproved(make_manager, make_agent):
    ran = []
    slow = tool_async(make_manager(), name="slow")(lambda: "the real result")
    risky = tool(name="risky", approve=True)(lambda: ran.append(1))
    expert = Agent(model=ScriptedModel([call("slow"), call("risky")], "Done."), tools=[slow, risky], name="e")
    turn = make_agent(ScriptedModel(call("e", prompt="Go"), "Fine."), [tool(expert)]).send("Ask.")
    assert (turn.value, turn.tasks, ran) == ("Done.", [], [])
    assert "the real result" in str(expert.messages) and "nobody to ask" in str(expert.messages)


def test_a_maker_needs_no_annotation_however_it_plainly_returns_an_agent():
    def typed():
        expert: Agent = Agent(model=ScriptedModel("Yes."))
        return expert

    def branching(brief: bool = True):
        def unrelated():
            return 1

        if brief:
            return Agent(model=ScriptedModel("Yes."))
        with memoryview(b""):
            return Agent(model=ScriptedModel("Yes, indeed."))

    assert [tool_async(make).start("Ice?").result(PATIENCE) for make in (typed, branching)] == ["Yes."] * 2


def test_an_ordinary_tool_that_returns_an_agent_is_told_to_annotate():
    def build():
        return Agent(model=ScriptedModel("Yes."))

    async def later():
        return build()

    for function in (lambda: build(), later):
        with pytest.raises(TypeError, match="annotate it `-> Agent`"):
            tool_async(function, name="expert").start().result(PATIENCE)


def test_a_maker_may_take_the_prompt_in_any_place():
    def first(prompt: str, topic: str) -> Agent:
        return Agent(model=ScriptedModel(f"{prompt} {topic}"))

    def last(topic: str, prompt: str) -> Agent:
        return first(prompt, topic)

    for make in map(tool_async, (first, last)):
        assert make.start("p", "t").result(PATIENCE) == make(topic="t", prompt="p") == "p t"
