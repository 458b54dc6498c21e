import asyncio
import gc
import io
import itertools
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import tqdm.asyncio
import tqdm.auto
import tqdm.notebook
from executor_places import PATIENCE, bars, until
from tqdm.contrib.concurrent import thread_map

from nbtools import progress, tool_async


def finished(function):
    task = tool_async(function, name="job").start()
    task.result(PATIENCE)
    return task


@pytest.mark.parametrize("kind", [tqdm.tqdm, tqdm.auto.tqdm, tqdm.notebook.tqdm])
def test_a_bar_moved_by_hand_follows_its_total_and_its_words(kind, capsys):
    def download():
        with kind(total=5, desc="waiting", unit="B", colour="green", disable=None) as bar:
            bar.update(4)
            bar.reset(total=10)
            bar.set_description("file")
            bar.set_postfix(loss=0.25)
            bar.update(7)
            bar.write("halfway")
            return isinstance(bar, kind), bar.n, bar.format_dict["unit"], "7/10" in str(bar)

    task = finished(download)
    assert (task.value, bars(task)) == ((True, 7, "B", True), [("file · loss=0.25", 7, 10, 0)])
    assert capsys.readouterr() == ("halfway\n", "")


def test_nested_bars_mix_with_progress_and_do_not_pile_up():
    def grid():
        for _ in progress(range(30)):
            for _ in tqdm.trange(4):
                list(tqdm.tqdm(iter("ab"), desc="unknown", leave=False))

    assert bars(finished(grid)) == [("", 30, 30, 0), ("", 4, 4, 1), ("unknown", 2, 2, 2)]


def test_the_ways_in_which_libraries_use_tqdm_all_draw():
    class Theirs(tqdm.auto.tqdm):
        def __init__(self, *, steps):
            super().__init__(total=steps, desc="subclass")

        def update(self, n=1):
            super().update(2 * n)

    def library():
        Theirs(steps=4).update()
        thread_map(abs, range(3), desc="pool")
        tqdm.tqdm.pandas(desc="apply")
        pd.Series(range(5)).progress_apply(abs)

    async def gather():
        await tqdm.asyncio.tqdm.gather(*(asyncio.sleep(0) for _ in range(6)), desc="gather")

    drawn = [bar[:3] for function in (library, gather) for bar in bars(finished(function))]
    assert drawn == [("subclass", 2, 4), ("pool", 3, 3), ("apply", 5, 5), ("gather", 6, 6)]


def test_bars_that_are_disabled_or_sent_to_a_file_are_left_so():
    file = io.StringIO()
    task = finished(lambda: sum(tqdm.trange(4, disable=True)) + sum(tqdm.trange(4, file=file)))
    assert (task.value, bars(task)) == (12, []) and "4/4" in file.getvalue()


def test_a_bar_outside_a_task_is_untouched_while_one_runs(gate, capsys):
    task = tool_async(lambda: [gate.wait() for _ in tqdm.trange(1)], name="job").start()
    until(lambda: bars(task))
    outside = tqdm.tqdm(range(3), desc="outside")
    list(outside)
    drawn = capsys.readouterr().err
    assert type(outside) is tqdm.tqdm and "outside: 100%" in drawn and "\x1b[A" not in drawn


@pytest.mark.parametrize("by_hand", [False, True])
def test_cancel_stops_a_tqdm_loop(gate, by_hand):
    def endless():
        try:
            with tqdm.tqdm(itertools.count()) as bar:
                for _ in itertools.count() if by_hand else bar:
                    if by_hand:
                        bar.update()
        finally:
            gate.open()

    task = tool_async(endless).start()
    until(lambda: bars(task) and bars(task)[0][1])
    task.cancel()
    gate.wait()


def test_a_bar_that_is_never_closed_does_not_keep_its_task():
    run = weakref.ref(finished(lambda: tqdm.notebook.tqdm(total=3).update())._run)
    until(lambda: gc.collect() is not None and run() is None)


def test_tqdm_is_imported_by_the_task_alone():
    script = """
import sys
from nbtools import tool_async

tool_async(lambda: 1, name="first").start().result()
assert "tqdm" not in sys.modules

@tool_async
def late():
    from tqdm import trange
    list(trange(3))

task = late.start()
task.result()
print([bar.done for bar in task._run.call.bars.values()])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[3]\n", "")


def test_an_update_inside_the_bars_own_loop_counts_as_in_tqdm():
    def twice():
        for _ in (bar := tqdm.trange(10)):
            bar.update(1)
        return bar.n

    task = finished(twice)
    assert (task.value, bars(task)) == (twice(), [("", 10, 10, 0)])


@pytest.mark.parametrize("executor", ["thread", "process"])
def test_bars_on_a_tools_own_threads_stand_side_by_side(make_manager, executor):
    def fan_out():
        turn, all_open = threading.Semaphore(), threading.Barrier(2, timeout=PATIENCE)

        def job(wrap):
            turn.acquire()
            for number in wrap(range(3)):
                if number == 0:
                    turn.release()
                    all_open.wait()

        for _ in progress(range(1), label="outer"):
            thread = threading.Thread(target=job, args=[progress])
            thread.start()
            with ThreadPoolExecutor() as pool:
                pool.submit(job, tqdm.tqdm).result()
            thread.join()

    task = tool_async(make_manager(executor=executor))(fan_out).start()
    task.result(PATIENCE)
    assert sorted(bars(task)) == [("", 3, 3, 1), ("", 3, 3, 1), ("outer", 1, 1, 0)]
