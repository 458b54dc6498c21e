"""What only a task in another process can run into."""

import os
import pickle
import signal
import subprocess
import sys
import threading

import pytest
from executor_places import PATIENCE, bars, is_gone, log, until

from nbtools import AsyncToolManager, Progress, Rows, ToolRunContext, tool_async
from nbtools.events import ToolPartial
from nbtools.tasks.executors.remote import processes
from nbtools.testing import ScriptedModel, call

posix = pytest.mark.skipif(sys.platform == "win32", reason="It uses signals.")


@pytest.fixture(scope="module", params=["process", "dask"])
def manager(request):
    manager = AsyncToolManager(
        executor=request.getfixturevalue("client") if request.param == "dask" else "process"
    )
    yield manager
    manager.shutdown(wait=False)


def run(manager, function, **arguments):
    return manager.tasks[manager.submit("job", function, **arguments)]


def test_what_cannot_be_pickled_is_named(manager):
    lock = threading.Lock()

    def sends_rows():
        yield Rows([{"lock": threading.Lock()}])

    uses_global = eval("lambda: connection", {"connection": lock})
    for task, name in [
        (run(manager, lambda size, guard: 1, size=1, guard=lock), "The argument `guard`"),
        (run(manager, uses_global), "The variable `connection`"),
        (run(manager, lambda: lock), "a variable that it uses"),
        (run(manager, lambda: threading.Lock()), "The result"),
        (run(manager, sends_rows), "these rows"),
    ]:
        with pytest.raises(pickle.PicklingError, match=rf"{name}.* cannot be pickled.*_thread\.lock"):
            task.result(PATIENCE)


def test_rows_may_hold_instances_of_a_cells_own_class(manager):
    Tag = type("Tag", (), {"__module__": "__main__"})

    def work():
        yield Rows([{"tag": Tag()}])

    assert isinstance(run(manager, work).result(PATIENCE)["tag"][0], Tag)


def test_a_result_that_cannot_be_unpickled_fails_with_the_cause(manager):
    class Fragile:
        def __reduce__(self):
            return int, ("no number",)

    with pytest.raises(pickle.UnpicklingError, match=r"The result .*no number"):
        run(manager, lambda: Fragile()).result(PATIENCE)


def test_an_exception_that_does_not_survive_pickling_keeps_its_words(manager):
    class Picky(Exception):
        def __init__(self, code, reason):
            super().__init__(f"{code} {reason}")

    def fail():
        raise Picky(404, "gone")

    with pytest.raises(RuntimeError, match="Picky: 404 gone"):
        run(manager, fail).result(PATIENCE)


def test_a_partial_that_cannot_be_pickled_says_so_and_the_task_goes_on(manager):
    def work():
        yield threading.Lock()
        return "done"

    task = run(manager, work)
    assert task.result(PATIENCE) == "done"
    assert "cannot be pickled" in task._run.call.partial


def test_progress_is_coalesced_in_the_worker(manager, make_agent):
    @tool_async(manager)
    def count():
        from unittest import mock

        # The interval never ends, however slow the machine is.
        with mock.patch("nbtools.tasks.executors.remote.outbox.INTERVAL", 1000):
            for done in range(1, 50_001):
                yield Progress(done, 50_000)

    agent, events = make_agent(ScriptedModel(call("count"), then="Fine."), [count]), []
    agent.subscribe(events.append)
    [task] = agent.send("Count.").tasks
    versions = []
    task._run.call.watch(lambda: versions.append(1))
    agent.wait(PATIENCE)
    assert len(versions) < 20
    assert [event.output.done for event in events if isinstance(event, ToolPartial)][-1] == 50_000
    assert bars(task) == [("", 50_000, 50_000, 0)]


def test_large_updates_and_results_arrive_whole(manager):
    def work(ctx: ToolRunContext, data):
        for _ in range(3):
            ctx.send_partial(data)
        return data * 2

    task = run(manager, work, data=b"x" * 6_000_000)
    assert task.result(PATIENCE) == b"x" * 12_000_000
    assert task._run.call.partial_count == 3


def test_outside_a_kernel_prints_reach_this_processs_streams(manager, capsys):
    run(manager, lambda: print("from afar")).result(PATIENCE)
    assert capsys.readouterr().out == "from afar\n"


@posix
@pytest.mark.parametrize(
    ("die", "cause"),
    [
        (lambda: os._exit(7), "exit code 7"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "SIGKILL, which often means that memory ran out"),
    ],
)
def test_a_worker_that_dies_fails_its_own_task_alone(make_manager, gate, die, cause):
    def doomed():
        yield Rows([{"n": 1}])
        die()

    manager = make_manager(2, executor="process")
    sibling, task = run(manager, gate.wait), run(manager, doomed)
    with pytest.raises(ChildProcessError, match=cause):
        task.result(PATIENCE)
    assert len(task.table) == 1
    gate.open("unharmed")
    assert sibling.result(PATIENCE) == "unharmed"


@posix
def test_a_death_is_noticed_although_a_forked_child_lives_on(make_manager, gate):
    def doomed():
        if os.fork():
            os._exit(int(bool(gate.wait())))
        gate.open(os.getpid())
        signal.pause()

    with pytest.raises(ChildProcessError):
        run(make_manager(executor="process"), doomed).result(PATIENCE)
    until(lambda: is_gone(int(gate.wait())))


def test_cancel_kills_work_that_holds_the_gil_with_the_programs_it_started(make_manager):
    def stuck():
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        yield os.getpid(), child.pid
        sum(range(10**15))

    task = run(make_manager(executor="process"), stuck)
    pids = until(lambda: task._run.call.partial)
    task.cancel()
    until(lambda: all(map(is_gone, pids)))


def test_a_worker_is_reused_and_follows_the_folder_path_and_environment(make_manager, tmp_path, monkeypatch):
    def look():
        import late_module

        return os.getpid(), os.getcwd(), os.environ["LATE"], late_module.WORD

    manager = make_manager(executor="process")
    pid = run(manager, os.getpid).result(PATIENCE)
    (tmp_path / "late_module.py").write_text("WORD = 'found'")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LATE", "set")
    assert pid != os.getpid()
    assert run(manager, look).result(PATIENCE) == (pid, os.getcwd(), "set", "found")


def test_a_worker_that_died_while_idle_is_replaced(make_manager):
    manager = make_manager(executor="process")
    pid = run(manager, os.getpid).result(PATIENCE)
    os.kill(pid, signal.SIGTERM)
    until(lambda: not any(process.alive for process in manager._scheduler._runner._idle))
    assert run(manager, os.getpid).result(PATIENCE) != pid


def test_an_idle_worker_ends_by_itself(make_manager, monkeypatch):
    monkeypatch.setattr(processes, "IDLE_LIMIT", 0.05)
    pid = run(make_manager(executor="process"), os.getpid).result(PATIENCE)
    until(lambda: is_gone(pid))


def test_no_worker_outlives_shutdown(make_manager, gate):
    def stuck():
        yield os.getpid()
        gate.wait()

    manager = make_manager(executor="process")
    task = run(manager, stuck)
    pids = [until(lambda: task._run.call.partial), run(manager, os.getpid).result(PATIENCE)]
    task.cancel()
    manager.shutdown()
    assert all(map(is_gone, pids))


def test_closing_an_agent_ends_idle_workers_and_leaves_the_manager_usable(make_manager, make_agent):
    manager = make_manager(executor="process")
    agent = make_agent(
        ScriptedModel(call("pid"), then="Fine."), [tool_async(manager, name="pid")(lambda: os.getpid())]
    )
    [task] = agent.send("Which?").tasks
    agent.wait(PATIENCE)
    agent.close()
    assert is_gone(task.value)
    assert run(manager, os.getpid).result(PATIENCE) != task.value


def test_a_script_with_no_main_guard_works_and_an_exception_ends_it_over_a_busy_worker(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, sys, time\n"
        "from nbtools import AsyncToolManager\n"
        "manager = AsyncToolManager(executor='process')\n"
        "look = lambda: (os.getpid(), [m for m in ('strands', 'pandas', 'tqdm') if m in sys.modules])\n"
        "print(*manager.tasks[manager.submit('look', look)].result())\n"
        "task = manager.tasks[manager.submit('sleep', lambda: time.sleep(600))]\n"
        "while task.status == 'queued': time.sleep(0.01)\n"
        "raise KeyError\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    pid, heavy = done.stdout.split(maxsplit=1)
    assert (done.returncode, heavy) == (1, "[]\n") and "drops sleep" in done.stderr
    until(lambda: is_gone(int(pid)))


@posix
def test_dasks_rerun_after_a_killed_worker_doubles_nothing(client, make_manager, make_agent, gate):
    @tool_async
    def load(ctx: ToolRunContext):
        ctx.send_chunk("begun\n")
        ctx.notify("Half way.")
        for number in range(6):
            yield Rows([{"n": number}])
            if number == 2:
                yield os.getpid()
                gate.wait()

    ended, events = [], []
    manager = make_manager(on_complete=ended.append, executor=client)
    agent = make_agent(ScriptedModel(call("load"), then="Noted."), [load], manager=manager)
    agent.subscribe(events.append)
    [task] = agent.send("Load.").tasks
    first = until(lambda: task._run.call.partial)
    assert len(task.table) == 3
    os.kill(first, signal.SIGKILL)
    until(lambda: task._run.call.partial not in (first, None))
    gate.open()
    agent.wait(PATIENCE)
    heard = [event.output for event in events if isinstance(event, ToolPartial)]
    assert task.value["n"].tolist() == [0, 1, 2, 3, 4, 5]
    assert [rows.data[0]["n"] for rows in heard if isinstance(rows, Rows)] == [0, 1, 2, 3, 4, 5]
    assert (len(ended), log(task)[0], log(task).count("begun")) == (1, "begun", 1)
    assert str(agent.agent.messages).count("Half way.") == 1
    client.wait_for_workers(2)


def test_equal_calls_on_dask_each_run_and_leave_nothing_in_the_scheduler(client, make_manager):
    manager = make_manager(executor=client)
    tasks = [run(manager, lambda: os.urandom(8)) for _ in range(6)]
    assert len({task.result(PATIENCE) for task in tasks}) == 6
    queue, scheduler = manager._scheduler._runner._channel.name, client.cluster.scheduler
    manager.shutdown()
    until(lambda: not scheduler.tasks and queue not in scheduler.extensions["queues"].queues)
    assert client.submit(abs, -1).result() == 1


def test_quick_tasks_on_dask_do_not_each_use_its_queue(client, make_manager, monkeypatch):
    from nbtools.tasks.executors.remote.dask_updates import UpdateQueue

    packets, deliver = [], UpdateQueue._deliver
    monkeypatch.setattr(
        UpdateQueue, "_deliver", lambda queue, one: packets.append(one) or deliver(queue, one)
    )

    @tool_async(make_manager(executor=client))
    def double(n):
        return 2 * n

    assert [double.start(n).result(PATIENCE) for n in range(20)] == list(range(0, 40, 2))
    assert 0 < len({packet.key for packet in packets}) < 20


def test_closing_the_dask_client_fails_its_tasks_and_stops_their_work(client, make_manager, gate):
    from distributed import Client

    def endless():
        try:
            while True:
                yield Progress(1)
        finally:
            gate.open()

    with Client(client.scheduler.address, set_as_default=False) as own:
        manager = make_manager(executor=own)
        task = run(manager, endless)
        until(lambda: bars(task))
    for task in (task, run(manager, endless)):  # noqa: B020
        with pytest.raises(ConnectionError, match="Dask"):
            task.result(PATIENCE)
    gate.wait()


def test_a_task_that_dask_gives_up_on_fails_with_the_cause(client, make_manager, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with pytest.raises(Exception, match="workers died while running it"):
        run(make_manager(executor=client), lambda: os._exit(1)).result(PATIENCE)
    client.wait_for_workers(2)


@posix
def test_a_programs_stdout_and_stderr_stay_apart(make_manager, capsys):
    run(make_manager(executor="process"), lambda: os.system("echo out; echo err >&2")).result(PATIENCE)
    assert capsys.readouterr() == ("out\n", "err\n")


def test_the_last_of_a_dicts_progress_moves_the_bar(manager):
    task = run(manager, lambda: ({"done": done, "total": 999} for done in range(1000)))
    task.result(PATIENCE)
    assert bars(task) == [("", 999, 999, 0)]
