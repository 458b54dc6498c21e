"""`map` on Dask, beside `Client.map`. The scheduler and the workers share no process or folder."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory

from .figures import Figure, duration

ITEMS = 20_000


@contextmanager
def cluster():
    """Gives a client and the workers' processes."""
    from distributed import Client

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            folder = stack.enter_context(TemporaryDirectory())
            command = [sys.executable, "-m", "dask", *arguments, *local]
            env = {**os.environ, "TMPDIR": folder}
            process = subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, 60)
        yield client, workers


def timed(client, work):
    """Until the results are here, and the scheduler has let go of the tasks."""
    began = time.perf_counter()
    results = work()
    while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
        time.sleep(0.02)
    seconds = time.perf_counter() - began
    assert results == list(range(0, 2 * len(results), 2)) and results
    return seconds


def run():
    from nbtools import AsyncToolManager, tool_async

    def double(x):
        return 2 * x

    def ours(count):
        return mapped.map(range(count)).result()["result"].tolist()

    def peer(count):
        return client.gather(client.map(double, range(count), pure=False))

    with cluster() as (client, workers):
        mapped = tool_async(manager := AsyncToolManager(executor=client))(double)
        ours(50), peer(50)
        mine, theirs = timed(client, lambda: ours(ITEMS)), timed(client, lambda: peer(ITEMS))
        batch = mapped.map(range(ITEMS))
        while batch[ITEMS // 4].status != "done":
            time.sleep(0.02)
        workers[0].kill()
        table = batch.result()
        manager.shutdown()
    yield Figure(
        f"`map` over {ITEMS:,} trivial items on two Dask workers",
        f"{duration(mine)} ({mine / theirs:.2f} times)",
        f"`Client.map` and `gather`: {duration(theirs)}",
        "at most 1.2 times",
        mine <= 1.2 * theirs,
    )
    yield Figure(
        "The same, with a worker killed a quarter of the way",
        f"{len(table):,} rows, {(table['status'] == 'done').sum():,} of them done",
        target="one row for each item",
        met=table["result"].tolist() == list(range(0, 2 * ITEMS, 2)),
    )
