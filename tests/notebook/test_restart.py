import json
import shutil
from pathlib import Path

import pytest
import strands
from conversing import PATIENCE, Gates, Stall, assert_acceptable, prompts, reports, until
from kernels import Kernel
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage

from nbtools.testing import ScriptedModel, call

SESSION = """
import time
from conversing import *
from nbtools import AsyncAgent
from nbtools.testing import ScriptedModel, call
from strands.session import {manager}
from strands.storage import LocalFileStorage
gates = Gates()
model = ScriptedModel({steps}then="Heard.")
agent = AsyncAgent(model=model, tools=[gates.tool], session_manager={manager}({where}))
"""
NAMES = ("agent.json", "snapshot_latest.json")
MANAGERS = {
    "SnapshotSessionManager": "'s', storage=LocalFileStorage('saved')",
    "FileSessionManager": "'s', 'saved'",
}


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_killed_kernel_loses_no_result_and_tells_of_lost_tasks(tmp_path, manager):
    def session(steps=""):
        return SESSION.format(manager=manager, where=MANAGERS[manager], steps=steps)

    def stored():
        return "".join(path.read_text() for name in NAMES for path in (tmp_path / "saved").rglob(name))

    with Kernel(tmp_path) as kernel:
        kernel.run(session("[[call('work', key=key) for key in ('early', 'blocked', 'never')]], "))
        kernel.run(
            "agent.send('go')\ngates.finish('early')\nagent.turns[0].tasks[0].result()\nagent.send('and?')"
        )
        kernel.queue("gates.finish('blocked')\ntime.sleep(600)")
        kernel.until(lambda: "result of blocked" in stored())
        kernel.manager.signal_kernel(9)

    with Kernel(tmp_path) as kernel:
        resumed = kernel.run(session() + "agent.wait(60)")
        assert "Heard." in resumed.shown
        assert kernel.value(
            "[(report.call, report.outcome) for report in reports(agent.agent.messages)]"
        ) == [
            ["work(key='early')", "done"],
            ["work(key='blocked')", "done"],
            ["work(key='never')", "lost"],
        ]
        kernel.run("assert_acceptable(agent.agent.messages)\nagent.close()")
        kernel.run(session() + "agent.wait(60)")
        assert kernel.value("len(agent.turns), len(reports(agent.agent.messages))") == [0, 3]


def snapshots(folder, **options):
    return SnapshotSessionManager("s", storage=LocalFileStorage(str(folder)), **options)


def test_a_result_that_was_stored_in_mid_delivery_is_answered_once(make_agent, tmp_path):
    stall = Stall()
    first = make_agent(
        ScriptedModel(stall), session_manager=snapshots(tmp_path / "a", save_latest_on="message")
    )
    first.manager.submit("one", lambda: 1)
    assert stall.reached.wait(PATIENCE)
    first._engine.reports.journal.save().result()
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    first.close()

    second = make_agent(ScriptedModel("ok"), session_manager=snapshots(tmp_path / "b"))
    second.wait(PATIENCE)
    assert [report.output for report in reports(second.agent.messages)] == ["1"]
    assert [turn.text for turn in second.turns] == ["ok"]
    assert_acceptable(second.agent.messages)


def test_running_the_cell_again_does_not_call_a_running_task_lost(make_agent, tmp_path):
    gates = Gates()
    first = make_agent(
        ScriptedModel(call("work", key="a"), then="ok"), [gates.tool], session_manager=snapshots(tmp_path)
    )
    task = first.send("go").tasks[0]
    second = make_agent(ScriptedModel(then="ok"), [gates.tool], session_manager=snapshots(tmp_path))
    gates.finish("a")
    task.result(PATIENCE)
    first.wait(PATIENCE), second.wait(PATIENCE)
    assert [(report.outcome, report.output) for report in reports(second.agent.messages)] == [
        ("done", "result of a")
    ]
    assert reports(first.agent.messages) == []


def test_a_session_of_format_1_resumes_and_a_newer_one_is_refused(make_agent, tmp_path):
    state = json.loads((Path(__file__).parent / "session_v1.json").read_text())
    agent = make_agent(ScriptedModel(then="ok"), state=state, session_manager=snapshots(tmp_path / "a"))
    until(lambda: len(reports(list(agent.agent.messages))) == 2)
    assert [(report.outcome, report.request) for report in reports(agent.agent.messages)] == [
        ("done", "Count the rows"),
        ("lost", "Train it"),
    ]
    with pytest.raises(ValueError, match="newer nbtools"):
        make_agent(
            ScriptedModel(), state={"nbtools": {"version": 2}}, session_manager=snapshots(tmp_path / "b")
        )


def test_a_wrapped_agent_that_was_made_without_the_session_is_restored(make_agent, tmp_path):
    for prompt in ("first", "second"):
        agent = make_agent(
            agent=strands.Agent(model=ScriptedModel("ok")), session_manager=snapshots(tmp_path)
        )
        agent.send(prompt)
    assert prompts(agent.agent.messages) == ["first", "second"]
