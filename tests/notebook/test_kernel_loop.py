import pytest
from kernels import Kernel

AGENT = """
gates = Gates()
agent = AsyncAgent(model=ScriptedModel(call("work", key="a"), "Started.", "Finished."), tools=[gates.tool])
"""


def test_a_result_wakes_an_idle_kernel_and_the_follow_up_lands_in_the_asking_cell(kernel):
    kernel.run(AGENT)
    asking = kernel.run("%%agent\ngo")
    other = kernel.run("gates.finish('a')")
    kernel.until(lambda: "Finished." in asking.shown)
    (output,) = asking.outputs
    assert "Started." in output["data"]["text/html"]
    assert other.outputs == []


def test_no_turn_starts_in_a_blocking_cell_unless_turns_have_their_own_thread(kernel):
    kernel.run(
        """
agent, threaded = (AsyncAgent(model=ScriptedModel("ok"), loop=loop) for loop in (None, "thread"))
for one in (agent, threaded):
    one.manager.submit("one", lambda: 1)
until(lambda: threaded.turns and threaded.turns[0].status == "done" and not agent.manager.pending_count)
during = len(agent.turns)
agent.wait()
"""
    )
    assert kernel.value("during, len(agent.turns)") == [0, 1]


def test_run_all_with_blocking_send_and_wait_keeps_its_order(tmp_path, major):
    """In a new kernel, because the first nested wait is the one that patches the loop."""
    sources = [
        "%load_ext nbtools\nimport asyncio\nfrom nbtools import *\nlog = []",
        "@tool_async\ndef double(n: int):\n    'Double a number.'\n    return 2 * n",
        "agent = AsyncAgent(model='demo', tools=[double])\nassert not hasattr(asyncio, '_nest_patched')",
        "for _ in range(5): asyncio.get_running_loop().call_soon(int)",
        *[
            f"turn = agent.send('double {n}')\nagent.wait()\nlog.append(turn.follow_ups[0].value)"
            for n in (1, 2)
        ],
        "%%agent --wait -o turn\ndouble 3",
        "log.append(turn.follow_ups[0].value)",
        "turn = await agent.send_async('double 4')\nlog.append(await turn.tasks[0])",
        "await agent.wait_async()",
        "log.append(agent.send('double 5').tasks[0].result())",
    ]
    with Kernel(tmp_path, major) as kernel:
        cells = [kernel.queue(source) for source in sources]
        assert [kernel.finish(cell).error for cell in cells] == [None] * len(cells)
        assert kernel.value("log") == [2, 4, 6, 8, 10]
        assert "6" in cells[6].shown


def test_a_turn_shows_once_also_as_the_last_expression_and_again_in_a_later_cell(kernel):
    kernel.run("agent = AsyncAgent(model=ScriptedModel(then='A reply.'))")
    for source in ("agent.send('go')", "turn = agent.send('go')", "await agent.send_async('go')", "turn"):
        cell = kernel.run(source)
        assert (len(cell.outputs), cell.printed) == (1, "")
        assert "A reply." in cell.shown


def test_watched_work_and_its_follow_up_are_drawn_once_where_it_was_adopted(kernel):
    kernel.run("agent = AsyncAgent(model=ScriptedModel(then='Heard.'))")
    cell = kernel.run("future = asyncio.get_running_loop().create_future()\nagent.watch(future, 'download')")
    kernel.run("future.set_result(1)\nagent.wait()")
    assert len(cell.outputs) == 1
    assert "download" in cell.shown
    assert "Heard." in cell.shown


@pytest.mark.parametrize(
    "source", ["agent.send('go')", "await agent.send_async('go')", "%%agent\ngo", "agent.submit('go');"]
)
def test_an_interrupt_stops_the_turn_and_spares_its_task(kernel, tmp_path, source):
    signal = tmp_path / "stalled"
    kernel.run(
        f"""
async def stall(messages):
    open({str(signal)!r}, "w").close()
    await asyncio.Event().wait()

gates, ended = Gates(), threading.Event()
agent = AsyncAgent(model=ScriptedModel(call("work", key="a"), stall, then="Told."), tools=[gates.tool])
"""
    )
    cell = kernel.queue(source)
    kernel.until(signal.exists)
    if "submit" in source:
        kernel.finish(cell)
    kernel.manager.interrupt_kernel()
    assert (kernel.finish(cell).error is None) == ("submit" in source)
    if source.startswith("%%"):
        assert cell.reply["traceback"] == ["Stopped."]
    kernel.run(
        "await agent.turns[0]\ngates.finish('a')\nagent.wait(60)\nassert_acceptable(agent.agent.messages)"
    )
    assert kernel.value("[(turn.status, turn.text) for turn in agent.turns]") == [
        ["cancelled", ""],
        ["done", "Told."],
    ]
    assert kernel.value("outputs(agent.agent.messages)") == ["result of a"]


def test_a_send_from_a_thread_that_the_cell_waits_for_raises(kernel):
    cell = kernel.fail(
        """
from concurrent.futures import ThreadPoolExecutor
agent = AsyncAgent(model=ScriptedModel(then="ok"))
with ThreadPoolExecutor(2) as pool:
    list(pool.map(agent.send, "ab"))
"""
    )
    assert "would deadlock" in cell.error


def test_threads_that_the_cell_waits_for_may_wait_for_tasks(kernel):
    kernel.run(
        """
from concurrent.futures import ThreadPoolExecutor
import nbtools.notebook.deadlock as deadlock
task = tool_async(name="slow")(lambda: time.sleep(2 * deadlock._LOOK_EVERY) or 7).start()
with ThreadPoolExecutor(1) as pool:
    value = pool.submit(task.result).result()
"""
    )
    assert kernel.value("value") == 7


def test_a_send_from_any_other_thread_is_answered_once_the_cell_ends(kernel):
    kernel.run(
        """
agent, replies = AsyncAgent(model=ScriptedModel("ok")), asyncio.Queue()
loop = asyncio.get_running_loop()
threading.Thread(target=lambda: loop.call_soon_threadsafe(replies.put_nowait, agent.send("go").text)).start()
"""
    )
    assert kernel.run("print(await replies.get())").printed == "ok\n"


@pytest.mark.parametrize(
    ("source", "status"), [("time.sleep(600)", "done"), ("await agent.wait_async()", "cancelled")]
)
def test_an_interrupt_stops_a_woken_turn_only_if_the_cell_was_waiting_for_it(kernel, source, status):
    kernel.run(
        """
stall = Stall()
agent = AsyncAgent(model=ScriptedModel(stall))
agent.manager.submit("one", lambda: 1)
await asyncio.to_thread(stall.reached.wait)
"""
    )
    cell = kernel.queue(f"print('waiting')\n{source}")
    kernel.until(lambda: cell.printed)
    kernel.manager.interrupt_kernel()
    kernel.finish(cell)
    kernel.run("stall.release.set()\nagent.wait(60)")
    assert kernel.value("agent.turns[0].status") == status
