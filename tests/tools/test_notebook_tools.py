"""`notebook_tools` and Always allow, as far as they need no page."""

import subprocess
import sys
import threading

import pandas as pd
import pytest
import strands
from conversing import PATIENCE, outputs, reports, told, tool_results, until

from nbtools import notebook_tools, tool, tool_async
from nbtools.host import current_host
from nbtools.render.html.renderer import Renderer
from nbtools.testing import ScriptedModel, call


@pytest.fixture
def namespace(monkeypatch):
    variables = {"df": pd.DataFrame({"mass": [1, 2]}), "secret": "hunter2", "gate": threading.Event()}
    monkeypatch.setattr(current_host(), "namespace", variables)
    yield variables
    variables["gate"].set()


@pytest.fixture
def analyst(make_agent, namespace):
    def make(*steps, on_approval=lambda request: True, tools=()):
        return make_agent(ScriptedModel(*steps, then="ok"), [notebook_tools, *tools], on_approval=on_approval)

    return make


def python(code, **options):
    return call("run_python", code=code, **options)


def page(turn):
    return Renderer(live=True).view(turn._record).to_html()


def test_variables_are_listed_without_their_content_and_inspected_one_by_one(analyst):
    agent = analyst(call("list_variables"), *(call("inspect_variable", name=name) for name in ("df", "dff")))
    agent.send("go")
    listed, inspected, missed = told(agent.agent.messages)
    assert "df: DataFrame of shape (2, 1)" in listed and "hunter2" not in listed
    assert "| mass |" in inspected and "The nearest is df" in missed


def test_an_agent_without_these_tools_cannot_reach_a_variable(make_agent, namespace):
    @tool
    def size(table: pd.DataFrame):
        return len(table)

    agent = make_agent(ScriptedModel([[call("size", table="df"), call("list_variables")]], then="ok"), [size])
    agent.send("go")
    assert [result["status"] for result in tool_results(agent.agent.messages)] == ["error"] * 2
    assert "secret" not in str(agent.agent.messages)


def test_code_in_one_message_runs_in_order_and_turn_code_has_what_worked(analyst):
    codes = ["import time; time.sleep(0.1); n = 1", "print('so far', n)\ndf['q']", "n + 1"]
    agent = analyst([list(map(python, codes))])
    turn = agent.send("go")
    failure = tool_results(agent.agent.messages)[1]["content"][0]["text"]
    assert (
        "KeyError: 'q'" in failure and "line 2" in failure and "df['q']" in failure and "so far 1" in failure
    )
    assert (turn.value, turn.code) == (2, [codes[0], codes[2]])


@pytest.mark.parametrize("background", [False, True])
def test_code_may_await_at_its_top_level(analyst, namespace, background):
    agent = analyst(python("import asyncio\nn = await asyncio.sleep(0, 20)\nn + 1", background=background))
    turn = agent.send("go")
    agent.wait(PATIENCE)
    assert (turn.value, namespace["n"]) == (21, 20)


def test_background_code_has_bars_wakes_the_agent_and_its_value_can_be_saved(analyst, namespace, asked):
    code = (
        "from tqdm import tqdm\nfor _ in tqdm(range(3), desc='folds'): gate.wait()\nprint('fitted')\ndf * 2"
    )

    def save(messages):
        task_id = reports(messages)[0].task_id
        return [call("save_result", task_id=task_id, name=name) for name in ("doubled", "df")]

    agent = analyst(python(code, background=True), "Begun.", save, on_approval=None)
    turn = agent.submit("go")
    until(lambda: asked)
    asked.pop().approve()
    until(lambda: turn.status == "done" and 'aria-label="folds"' in page(turn))
    assert turn.code == []
    namespace["gate"].set()
    until(lambda: asked)
    assert "it replaces df" in asked[0].reason
    asked[0].deny()
    agent.wait(PATIENCE)
    assert turn.code == [code] and outputs(agent.agent.messages)[0].startswith("fitted\nDataFrame")
    assert (list(namespace["doubled"].mass), list(namespace["df"].mass), len(asked)) == ([2, 4], [1, 2], 1)


@pytest.mark.parametrize("loop", ["while True: begun = True", "begun = True; await asyncio.sleep(1000)"])
def test_cancel_stops_background_code_that_never_checks(analyst, namespace, loop):
    # Python 3.11 skips `finally` on an interrupt, if a loop is the first statement under `try`.
    code = f"try:\n    import asyncio\n    {loop}\nfinally:\n    stopped = True"
    turn = analyst(python(code, background=True)).send("go")
    until(lambda: "begun" in namespace)
    turn.tasks[0].cancel()
    until(lambda: "stopped" in namespace)
    assert turn.code == []


def test_a_debugger_works_while_cancelled_code_is_still_blocked_and_after_it_has_stopped():
    script = """
import sys, threading
from nbtools import AsyncAgent, run_python
from nbtools.host import current_host
from nbtools.testing import ScriptedModel, call

def debug():
    sys.settrace(lambda frame, *_: print(frame.f_code.co_name))
    traced()
    sys.settrace(None)

def traced(): pass

begun, gate = threading.Event(), threading.Event()
current_host().namespace = globals()
model = ScriptedModel(call("run_python", code="begun.set(); gate.wait()", background=True), then="ok")
agent = AsyncAgent(model=model, tools=[run_python], on_approval=lambda _: True, show=False)
task = agent.send("go").tasks[0]
begun.wait()
task.cancel()
debug()
gate.set()
agent.manager.shutdown()
debug()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.stdout, done.stderr) == ("traced\ntraced\n", "")


def test_a_cell_is_added_unasked_only_if_its_code_was_approved(analyst):
    names = []
    adding = (call("add_cell", source=source) for source in ("n = 1\n", "n = 2"))
    agent = analyst(python("n = 1"), *adding, on_approval=lambda request: not names.append(request.name))
    agent.send("go")
    assert names == ["run_python", "add_cell"]
    assert "no cell was added" in told(agent.agent.messages)[-1]


def test_always_allow_holds_for_one_tool_and_one_agent_until_it_is_taken_back(analyst, asked):
    agent = analyst(*[python("1"), python("2"), "ok"] * 3, on_approval=None)
    first = agent.submit("go")
    until(lambda: asked)
    asked.pop().actions["Always allow"]()
    agent.wait(PATIENCE)
    second = agent.send("again")
    assert second.code == ["1", "2"] and not asked
    assert all("is always allowed" in page(turn) for turn in (first, second))

    analyst(python("1"), on_approval=None).submit("Another agent")
    until(lambda: asked)
    asked.pop().deny()

    second._record.permissions[0].actions["Ask again"]()
    assert all("is always allowed" not in page(turn) for turn in (first, second))
    agent.submit("once more")
    until(lambda: asked)


@pytest.mark.parametrize("decorator", [tool, tool_async])
def test_a_sub_agent_asks_the_user_in_its_card(make_agent, asked, decorator):
    ran = []
    risky = tool(name="risky", approve=True)(lambda path: ran.append(path))
    model = ScriptedModel(call("risky", path="old.csv"), "Done.")
    expert = strands.Agent(model=model, tools=[risky], name="expert", callback_handler=None)
    agent = make_agent(ScriptedModel(call("expert", prompt="Go"), then="ok"), [decorator(expert)])
    turn = agent.submit("go")
    until(lambda: asked)
    assert "<b>risky</b> needs your approval" in page(turn) and "old.csv" in page(turn) and not ran
    asked[0].approve()
    agent.wait(PATIENCE)
    assert ran == ["old.csv"]


def test_a_denial_on_the_card_has_no_orders_for_the_model(analyst):
    agent = analyst(python("1"), on_approval=lambda request: False)
    (denied,) = agent.send("go")._record.calls.values()
    assert denied.error == "Not run. It was denied by the rule in on_approval."
    assert "Do not try it again" in told(agent.agent.messages)[0]
