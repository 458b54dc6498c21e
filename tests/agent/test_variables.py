import json
import re

import pandas as pd
import polars
import pytest
from conversing import PATIENCE, Stall, outputs, told
from matplotlib.figure import Figure

from nbtools import run_python, tool, tool_async
from nbtools.host import current_host
from nbtools.testing import ScriptedModel, call


@pytest.fixture
def namespace(monkeypatch):
    variables = {"df": pd.DataFrame({"mass": range(1_000_000)}), "secret": "hunter2", "json": json}
    monkeypatch.setattr(current_host(), "namespace", variables)
    return variables


@tool
def same(table: pd.DataFrame):
    return table


def test_a_mention_attaches_a_bounded_summary_and_the_prompt_goes_as_typed(make_agent, namespace):
    agent = make_agent(ScriptedModel("ok"))
    turn = agent.send("Describe @df, {please}.")
    summary, prompt = (block["text"] for block in agent.agent.messages[0]["content"])
    assert prompt == "Describe @df, {please}."
    assert "1,000,000 rows" in summary
    assert "max 999999" in summary
    assert len(summary) < 1000
    assert [attachment.text for attachment in turn._record.attachments] == [summary]


@pytest.mark.parametrize(
    "prompt",
    [
        "Write to me@secret.org",
        "Who is @nobody?",
        "secret",
        "@json",
        "see x.com/@secret",
        "```\na @secret\n```",
    ],
)
def test_nothing_else_is_attached(make_agent, namespace, prompt):
    agent = make_agent(ScriptedModel("ok"))
    agent.send(prompt)
    assert agent.agent.messages[0]["content"] == [{"text": prompt}]


def test_a_figure_or_its_axes_goes_as_an_image(make_agent, namespace):
    namespace["fig"] = Figure()
    namespace["ax"] = namespace["fig"].subplots()
    agent = make_agent(ScriptedModel("ok"))
    agent.send("Compare @fig with @ax")
    images = [block["image"] for block in agent.agent.messages[0]["content"] if "image" in block]
    assert [image["source"]["bytes"][:4] for image in images] == [b"\x89PNG"] * 2


def test_tools_chain_on_a_million_rows_by_reference(make_agent, namespace):
    @tool_async
    def heavy(table: pd.DataFrame | None = None):
        return table[table.mass % 2 == 0]

    def pass_on(messages):
        return call("same", table=re.search(r'reference "(\w+)"', outputs(messages)[0])[1])

    agent = make_agent(ScriptedModel(call("heavy", table="df"), "ok", pass_on, "ok"), [heavy, same])
    turn = agent.send("Filter @df")
    agent.wait(PATIENCE)
    assert turn.tasks[0].arguments["table"] is namespace["df"]
    assert turn.follow_ups[0].value is turn.tasks[0].value
    assert len(turn.follow_ups[0].value) == 500_000
    assert len(json.dumps(agent.agent.messages)) < 6000


def test_a_wrong_reference_tells_the_model_what_it_can_use(make_agent, namespace):
    namespace["hidden"] = pd.DataFrame({"a": [1]})
    model = ScriptedModel(call("same", table="hidden"), call("same", table="secret"), "ok")
    agent = make_agent(model, [same])
    agent.send("Use @df and @secret")
    unattached, wrong_type = told(agent.agent.messages)
    assert "no DataFrame called 'hidden'. Use one of: df." in unattached
    assert "secret is a str, not a DataFrame" in wrong_type


def test_run_python_works_among_the_users_variables_once_it_is_approved(make_agent, namespace):
    code = "rows = len(df)\nprint('counted')\nrows + 1"
    steps = [
        call("run_python", code=code),
        call("run_python", code=code),
        call("run_python", code="1/0"),
        "ok",
    ]
    answers = iter([False, True, True])
    agent = make_agent(ScriptedModel(steps), [run_python], on_approval=lambda _: next(answers))
    agent.send("go")
    denied, ran, failed = told(agent.agent.messages)
    assert "not run" in denied
    assert (ran, namespace["rows"]) == ("counted\n1000001", 1_000_000)
    assert failed == "ZeroDivisionError: division by zero"


def test_each_queued_prompt_passes_on_the_object_that_it_attached(make_agent, namespace):
    stall = Stall()
    agent = make_agent(ScriptedModel(stall, *[call("same", table="df"), "ok"] * 3), [same])
    agent.submit("busy")
    for rows in (1, 2, 3):
        namespace["df"] = pd.DataFrame({"a": range(rows)})
        agent.submit("Use @df")
    stall.release.set()
    agent.wait(PATIENCE)
    assert [len(turn.value) for turn in agent.turns[1:]] == [1, 2, 3]


def test_tables_that_run_python_sets_can_be_passed_on(make_agent, namespace):
    model = ScriptedModel(call("run_python", code="df = df.head(2)"), call("same", table="df"), "ok")
    agent = make_agent(model, [run_python, same], on_approval=lambda _: True)
    assert len(agent.send("Trim @df").value) == 2


def test_a_polars_frame_is_summarised_and_passed_on_as_pandas(make_agent, namespace):
    namespace["pf"] = polars.DataFrame({"a": [1, 2]})
    agent = make_agent(ScriptedModel(call("same", table="pf"), "ok"), [same])
    turn = agent.send("Use @pf")
    assert "2 rows and 1 columns" in turn._record.attachments[0].text
    pd.testing.assert_frame_equal(turn.value, pd.DataFrame({"a": [1, 2]}))
