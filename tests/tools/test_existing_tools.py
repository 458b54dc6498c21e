"""`tool_async` of a Strands tool, an MCP tool or one of our own."""

import os
import sys
import types
from pathlib import Path

import pandas as pd
import pytest
import strands
from executor_places import PATIENCE, bars, log, until
from strands.tools.tools import PythonAgentTool

from nbtools import tool, tool_async
from nbtools.prompts.wording import BACKGROUND_NOTE
from nbtools.testing import ScriptedModel, call

SHOUT = {
    "name": "shout",
    "description": "Shout a word.",
    "inputSchema": {"json": {"type": "object", "properties": {"word": {"type": "string"}}}},
}


def shout(tool_use, **_):
    word = tool_use["input"]["word"]
    status, text = ("success", word.upper()) if word else ("error", "There is no word.")
    return {"toolUseId": tool_use["toolUseId"], "status": status, "content": [{"text": text}]}


@pytest.fixture
def ask(make_agent):
    def ask(wrapped, **arguments):
        agent = make_agent(ScriptedModel(call(wrapped.tool_name, **arguments), then="Noted."), [wrapped])
        return agent, agent.send("Go.")

    return ask


def test_a_strands_tool_keeps_its_spec_and_gives_its_real_result(ask, gate):
    @strands.tool(name="load", description="Load some rows.")
    def load_rows(count: int) -> pd.DataFrame:
        gate.wait()
        return pd.DataFrame({"n": range(count)})

    wrapped = tool_async(load_rows)
    assert wrapped.tool_spec["description"] == f"Load some rows.\n\n{BACKGROUND_NOTE}"
    assert wrapped.tool_spec["inputSchema"] == load_rows.tool_spec["inputSchema"]
    assert load_rows.tool_spec["description"] == "Load some rows."
    agent, turn = ask(wrapped, count="3")
    gate.open()
    agent.wait(PATIENCE)
    assert turn.tasks[0].value["n"].tolist() == [0, 1, 2] and turn.follow_ups


def test_a_strands_tool_runs_on_a_process_manager(make_manager):
    @tool_async(make_manager(executor="process"))
    @strands.tool
    def pid() -> int:
        """Say which process this is."""
        return os.getpid()

    assert pid.start().result(PATIENCE) != os.getpid() == pid()


def test_a_strands_tool_gets_its_context_and_streams(ask, gate):
    @strands.tool(context=True)
    async def who(tool_context: strands.ToolContext):
        """Say who asked."""
        yield {"done": 1, "total": 2}
        yield f"{tool_context.agent.name} asked"

    agent, turn = ask(tool_async(who))
    agent.wait(PATIENCE)
    assert (turn.tasks[0].value, bars(turn.tasks[0])) == (f"{agent.agent.name} asked", [("", 1, 2, 0)])


def test_what_a_strands_tool_raises_is_the_tasks_error():
    @strands.tool(context=True)
    def broken(tool_context: strands.ToolContext):
        """Fail."""
        raise KeyError("year")

    with pytest.raises(KeyError, match="year"):
        tool_async(broken).start().result(PATIENCE)


def test_a_strands_tool_that_interrupts_fails_with_advice(ask):
    @strands.tool(context=True)
    def careful(tool_context: strands.ToolContext):
        """Ask first."""
        return tool_context.interrupt("sure", reason="Really?")

    agent, turn = ask(tool_async(careful))
    agent.wait(PATIENCE)
    assert "approve=True" in str(turn.tasks[0].error)
    assert turn.follow_ups[0].status == "done"
    assert agent.send("Still there?").text == "Noted."


def test_a_strands_method_is_bound_to_its_instance(ask):
    class Counter:
        base = 10

        @tool_async
        @strands.tool
        def add(self, number: int) -> int:
            """Add."""
            return self.base + number

    assert ask(Counter().add, number=1)[1].tasks[0].result(PATIENCE) == 11


def test_a_module_tool_works_and_its_error_status_fails_the_task(ask):
    module = types.ModuleType("tools.shout")
    module.TOOL_SPEC, module.shout = SHOUT, shout
    assert ask(tool_async(module), word="hi")[1].tasks[0].result(PATIENCE) == "HI"
    wrapped = tool_async(PythonAgentTool("shout", SHOUT, shout), name="yell")
    assert (wrapped.tool_name, wrapped(word="ho")) == ("yell", "HO")
    with pytest.raises(Exception, match="There is no word"):
        wrapped.start(word="").result(PATIENCE)


def test_our_own_tool_changes_its_kind_and_keeps_its_options(ask, make_manager, make_agent):
    manager = make_manager()

    @tool_async(manager, name="twice", timeout=60)
    def double(number: int):
        """Double it."""
        yield "working"
        return 2 * number

    waiting = tool(double)
    assert waiting.tool_spec["description"] == "Double it."
    _, turn = ask(waiting, number=2)
    assert (turn.value, turn.tasks) == (4, [])
    again = tool_async(waiting, approve=True)
    assert again.tool_spec == double.tool_spec
    assert again.start(3).result(PATIENCE) == 6 and len(manager.tasks) == 1
    agent = make_agent(
        ScriptedModel(call("twice", number=1), then="Fine."), [tool(again)], on_approval=lambda *_: False
    )
    assert agent.send("Go.").value is None


@pytest.fixture(scope="module")
def mcp():
    from mcp import StdioServerParameters, stdio_client
    from strands.tools.mcp import MCPClient

    server = StdioServerParameters(
        command=sys.executable, args=[str(Path(__file__).with_name("mcp_counting_server.py"))]
    )
    with MCPClient(lambda: stdio_client(server, sys.__stderr__), startup_timeout=PATIENCE) as client:
        yield client


@pytest.fixture
def mcp_tools(mcp):
    return {one.tool_name: one for one in tool_async(mcp)}


def test_mcp_progress_moves_a_bar_and_the_result_wakes_the_agent(ask, mcp_tools, gate):
    agent, turn = ask(mcp_tools["count"], to=4, gate=str(gate.path))
    [task] = turn.tasks
    until(lambda: bars(task) == [("", 3, 4, 0)])
    assert (task.status, log(task)) == ("running", ["counting"])
    gate.open()
    agent.wait(PATIENCE)
    assert task.value == "Counted to 4." and "Counted to 4." in str(agent.agent.messages)


def test_cancel_reaches_the_mcp_server_and_spares_the_connection(mcp_tools, gates):
    gate = gates()
    task = mcp_tools["count"].start(to=2, gate=str(gate.path))
    until(lambda: bars(task))
    task.cancel()
    gates("cancelled").wait()
    gate.open()
    assert mcp_tools["count"](to=1, gate=str(gate.path)) == "Counted to 1."


def test_an_mcp_error_fails_the_task_and_a_picture_is_shown(mcp_tools):
    with pytest.raises(Exception, match="valid integer"):
        mcp_tools["count"].start(to="many", gate="").result(PATIENCE)
    task = mcp_tools["picture"].start()
    task.result(PATIENCE)
    assert list(task._run.call.log.lines()[0].shown.bundle) == ["image/gif"]


def test_a_whole_mcp_client_gives_the_tools_of_every_page(mcp, make_agent):
    assert len(mcp.list_tools_sync()) == 1
    agent = make_agent("demo", [tool_async(mcp, timeout=5)])
    assert {"count", "picture"} <= set(agent.agent.tool_names)
    with pytest.raises(TypeError, match="for one tool"):
        tool_async(mcp, name="all")
