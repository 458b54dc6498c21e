import os
import random
import socket
import time

import pytest
from kernels import Kernel
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage

from nbtools.testing import ScriptedModel

TOOLS = """
%load_ext nbtools
import os
from nbtools import AsyncAgent, tool_async
from nbtools.testing import ScriptedModel, call

@tool_async
def crash():
    "Kill Python."
    os.kill(os.getpid(), 9)

@tool_async
def count_primes(limit: int):
    "Count the primes below a limit."
    return sum(all(n % d for d in range(2, n)) for n in range(2, limit))
"""


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("seed", "kills"), [(0, 3), *(pytest.param(seed, 10, marks=pytest.mark.full) for seed in range(1, 21))]
)
def test_a_kernel_that_is_killed_at_any_moment_loses_nothing(tmp_path, seed, kills):
    chance = random.Random(seed)
    for kill in range(kills):
        with Kernel(tmp_path) as kernel:
            kernel.run("import day_of_work\nday_of_work.result_of('warm', 1)")
            kernel.queue(f"day_of_work.keep_working({seed * 100 + kill})")
            if not kill:
                kernel.until((tmp_path / "shown").exists)
            time.sleep(
                chance.uniform(0, chance.choice([0.2, 1.5]))
            )  # The moment is the thing that is tested.
            kernel.manager.signal_kernel(9)
    with Kernel(tmp_path) as kernel:
        kernel.run("import day_of_work")
        assert kernel.value("day_of_work.check()")["done"]


def test_the_magic_keeps_a_conversation_that_has_begun_and_a_second_kernel_must_wait(tmp_path, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", "work/sales.ipynb")
    with Kernel(tmp_path) as first, Kernel(tmp_path) as second:
        first.run(TOOLS), second.run(TOOLS)
        assert "There is no session" in first.run("%agent session").printed
        first.run("%%agent --wait\nHow many primes are there below 1000?")
        assert str(tmp_path / "my day") in first.run('%agent session "my day"').printed
        assert "2 turns and 1 task, 0." in first.run('%agent session "my day"').printed
        pid = first.value("os.getpid()")
        refusal = second.fail('%agent session "my day"')
        assert f"in use by the kernel of sales.ipynb (process {pid} on" in repr(refusal.messages)

        first.manager.signal_kernel(9)
        second.until(lambda: not first.manager.is_alive())
        assert "Session my day: 2 turns and 1 task" in second.run('%agent session "my day"').shown
        second.run("from nbtools.agent.recent import newest")
        assert second.value("[task.value for task in newest().tasks.values()]") == [168]


@pytest.mark.parametrize(
    "option",
    ["session='day'", "session_manager=SnapshotSessionManager('s', storage=LocalFileStorage('day'))"],
)
def test_a_tool_that_kills_python_at_once_is_not_forgotten(tmp_path, option):
    def opening(steps):
        return (
            f"{TOOLS}from strands.session import SnapshotSessionManager\n"
            "from strands.storage import LocalFileStorage\nfrom conversing import reports\n"
            f"agent = AsyncAgent(model=ScriptedModel({steps}then='ok'), tools=[crash], {option})\n"
        )

    with Kernel(tmp_path) as first, Kernel(tmp_path) as second:
        first.queue(opening("call('crash'), ") + "agent.send('go')")
        second.until(lambda: not first.manager.is_alive())
        second.run(opening("") + "agent.wait(60)")
        told = second.value("[(report.call, report.outcome) for report in reports(agent.agent.messages)]")
        assert told == [["crash()", "lost"]]


def test_a_strands_session_that_another_process_has_open_gets_a_warning(make_agent, tmp_path, caplog):
    holder = {"pid": os.getppid(), "host": socket.gethostname(), "notebook": "a.ipynb", "since": "noon"}
    for state in ({"nbtools": {"version": 1, "reports": {}, "holder": holder}}, None):
        manager = SnapshotSessionManager("s", storage=LocalFileStorage(str(tmp_path)))
        agent = make_agent(ScriptedModel("ok"), state=state, session_manager=manager)
        agent.send("go")
        assert agent.agent.state.get("nbtools")["holder"]["pid"] == os.getpid()
        agent.close()
        assert caplog.text.count("also open in the kernel of a.ipynb") == 1
