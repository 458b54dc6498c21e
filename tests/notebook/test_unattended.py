"""Notebooks under papermill, run as its command."""

import asyncio
import subprocess
import sys
from contextlib import nullcontext

import nbformat
import pytest

from nbtools import tool, tool_async
from nbtools.agent.engine import engine_of
from nbtools.notebook.strict import WorkFailed, check_strictly
from nbtools.testing import ScriptedModel, call

SETUP = '''
%load_ext nbtools
import threading
from nbtools import *
from nbtools.testing import ScriptedModel, call

@tool_async
def count(fail: bool = False, stall: bool = False):
    """Count."""
    yield Rows([{"name": "row-1"}])
    assert not fail, "No more rows"
    if stall:
        threading.Event().wait()

steps = [call("count"), "Begun.", "The first count is in.", call("count"), "Begun.", "So is the second."]
steps += [call("count", stall=True), "Begun.", call("count", fail=True), "Begun.", "Sorry."]
agent = AsyncAgent(model=ScriptedModel(*steps), tools=[count])
'''
CELLS = [
    SETUP,
    "%%agent --strict\nCount",
    "turn = agent.send('Again')",
    "agent.wait()",
    "stalled = agent.send('For ever')\nother = AsyncAgent(model=agent.agent.model, tools=[count])",
    "%%agent --strict --agent other\nAnd fail",
    "print('Never reached')",
]


def test_papermill_logs_the_replies_and_a_strict_cell_fails_the_run(tmp_path):
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "in.ipynb")
    command = ["in.ipynb", "out.ipynb", "--log-output", "--kernel", "python3", "--language", "python"]
    run = subprocess.run(
        [sys.executable, "-m", "papermill", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 1
    assert "WorkFailed: count failed. AssertionError: No more rows" in run.stderr
    for text in ("row-1", "The first count is in.", "So is the second.", "Sorry."):
        assert text in run.stderr
    assert "Never reached" not in run.stderr

    saved = {cell.source: cell.get("outputs") for cell in nbformat.read(tmp_path / "out.ipynb", 4).cells}
    assert "".join(output.data["text/plain"] for output in saved[CELLS[1]]).count("The first count") == 1
    assert all(text in saved[CELLS[4]][0].data["text/html"] for text in ("row-1", "As of"))


@tool
def half(n: int):
    return n / 2


@tool_async(timeout=0.01)
async def late():
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([call("half", n=2)], None),
        ([call("half", n="x"), call("half", n=2)], None),
        ([call("half", n=2), call("half", n="x")], "half failed. ValueError: Wrong arguments"),
        ([call("late")], "late failed. late timed out"),
        ([call("risky")], "risky was not run. It was denied, because there is nobody to ask"),
        ([call("run_many", tool="inverse", items=[{"n": 1}, {"n": 0}])], "1 of its items failed"),
        ([call("inverse", n=0), "Begun.", call("inverse", n=1)], "inverse failed. ZeroDivisionError"),
    ],
)
def test_what_a_strict_cell_counts_as_a_failure(make_agent, steps, problem):
    others = [tool(name="risky", approve=True)(lambda: 1), tool_async(name="inverse")(lambda n=1: 1 / n)]
    agent = make_agent(ScriptedModel(*steps, then="ok"), [half, late, *others])
    turn = agent.send("go")
    agent.wait(60)
    with pytest.raises(WorkFailed, match=problem) if problem else nullcontext():
        check_strictly(turn._record, engine_of(agent).reports.runs.values())
