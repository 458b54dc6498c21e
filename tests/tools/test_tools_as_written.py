"""Tools as people write them: any types, bound arguments, docstrings, and Strands' own options."""

import functools
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Optional

import numpy as np
import polars as pl
import psutil
import pytest
import strands
from conversing import PATIENCE, told, until

from nbtools import ToolRunContext, tool, tool_async
from nbtools.host import current_host
from nbtools.tasks.task import run_of
from nbtools.testing import ScriptedModel, call


class Estimator:
    pass


def properties(made):
    return made.tool_spec["inputSchema"]["json"]["properties"]


def test_any_object_goes_by_reference_and_is_checked(make_agent, monkeypatch):
    variables = {"frame": pl.DataFrame({"a": [1]}), "grid": np.zeros(2)}
    monkeypatch.setattr(current_host(), "namespace", variables)

    @tool_async
    def fit():
        return Estimator()

    @tool
    def score(model: Estimator, data: pl.DataFrame, weights: np.ndarray | None = None):
        return model, data, weights

    def scoring(data):
        return lambda _: call("score", model=next(iter(agent.tasks)), data=data, weights="grid")

    model = ScriptedModel(call("fit"), "Begun.", scoring("grid"), scoring("frame"), "ok")
    agent = make_agent(model, [fit, score])
    (task,) = agent.send("Fit and score on @frame with @grid").tasks
    agent.wait(PATIENCE)
    assert "grid is a ndarray, not a polars DataFrame. Use one of: frame" in told(agent.agent.messages)[1]
    assert list(map(id, agent.turns[-1].value)) == list(map(id, [task.value, *variables.values()]))


def test_what_a_partial_binds_is_hidden_and_cannot_be_replaced(make_agent):
    def search(query: str, access_code: str):
        """Search the archive."""
        return len(access_code)

    bound = tool(functools.partial(search, access_code="hunter2"))
    assert (bound.tool_name, bound.tool_spec["description"]) == ("search", "Search the archive.")
    model = ScriptedModel(call("search", query="a", access_code="x"), call("search", query="a"), "ok")
    agent = make_agent(model, [bound])
    turn = agent.send("go")
    assert turn.value == 7 and "Extra inputs" in told(agent.agent.messages)[0]
    cards = [one.arguments for one in turn._record.calls.values()]
    assert "hunter2" not in str([bound.tool_spec, agent.agent.messages, cards])


def test_a_docstring_keeps_all_but_its_parameters():
    def load(path: str, limit: Optional[Annotated[int, "At most this many."]] = None):  # noqa: UP045
        """Load a file.

        Args:
            path: Where it is.

        Note:
            It is slow.

        Examples:
            load("a.csv")

        Raises:
            OSError: If it is missing.
        """

    assert tool(load).tool_spec["description"] == strands.tool(load).tool_spec["description"]
    assert "It is slow." in tool(load).tool_spec["description"]
    assert [one["description"] for one in properties(tool(load)).values()] == [
        "Where it is.",
        "At most this many.",
    ]


@pytest.mark.parametrize("decorator", [tool, tool_async])
def test_description_context_and_agent_work_as_in_strands(make_agent, decorator):
    @decorator(description="Says who called.", context="where")
    def who(where, me: strands.Agent):
        return where.tool_use["name"], where.agent, me

    assert who.tool_spec["description"].startswith("Says who called.") and properties(who) == {}
    agent = make_agent(ScriptedModel(call("who"), then="ok"), [who])
    turn = agent.send("go")
    agent.wait(PATIENCE)
    assert turn.value == ("who", agent.agent, agent.agent)


def test_a_wrapped_agent_takes_tools_in_place_of_its_own_and_they_ignore_extras(make_agent):
    @strands.tool
    def slow(n: int):
        """Double."""
        return 2 * n

    model = ScriptedModel(call("slow", n=2, unknown=1), then="ok")
    agent = make_agent(None, [tool_async(slow)], agent=strands.Agent(model=model, tools=[slow]))
    (task,) = agent.send("go").tasks
    assert task.result(PATIENCE) == 4


def test_the_manuals_shell_command_shows_its_output_and_ends_on_cancel():
    page = (Path(__file__).parents[2] / "docs" / "tools.md").read_text(encoding="utf-8")
    scope = {"tool_async": tool_async, "ToolRunContext": ToolRunContext}
    exec(re.search(r"### A shell command.*?```python(.*?)```", page, re.S)[1], scope)
    program = "import os, time; print(os.getpid(), flush=True); time.sleep(1000)"
    task = scope["run_command"].start(shlex.join([sys.executable, "-c", program]))
    log = run_of(task).call.log
    until(log.lines)
    pid = int(log.lines()[0].text)
    assert psutil.pid_exists(pid)
    task.cancel()
    until(lambda: not psutil.pid_exists(pid))
