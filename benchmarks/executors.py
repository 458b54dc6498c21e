"""Tasks on threads, in processes and on Dask, each beside the bare executor."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from statistics import median

from .figures import Figure, duration

TASKS = 50


def nap():
    time.sleep(0.01)


def count_primes(limit=250_000):
    return sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, limit))


def batches():
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    for number in range(1000):
        yield pd.DataFrame(
            {
                "id": np.arange(100) + number * 100,
                "when": np.datetime64("2024-01-01T00:00:00") + random.integers(0, 10**7, 100),
                "city": random.choice(["Oslo", "Lima", "Nairobi", "Osaka"], 100),
                "score": random.normal(size=100),
                "price": random.uniform(0, 100, 100).round(2),
                "passed": random.random(100) < 0.5,
            }
        )


def streamed():
    from nbtools import Rows

    for batch in batches():
        yield Rows(batch)


def joined():
    import pandas as pd

    return pd.concat(batches(), ignore_index=True)


@contextmanager
def managed(executor, **options):
    """A function that starts a task, as `Executor.submit` does."""
    from nbtools import AsyncToolManager, tool_async

    manager = AsyncToolManager(executor=executor, **options)
    yield lambda function: tool_async(manager)(function).start()
    manager.shutdown()


def in_turn(submit, function):
    for _ in range(TASKS):
        submit(function).result()


def at_once(submit, function, count):
    for future in [submit(function) for _ in range(count)]:
        future.result()


def compare(*works, runs=5):
    """The median time of each. They take turns, after a round that warms the workers."""
    times = [[] for _ in works]
    for _ in range(runs + 1):
        for work, taken in zip(works, times, strict=True):
            began = time.perf_counter()
            work()
            taken.append(time.perf_counter() - began)
    return [median(taken[1:]) for taken in times]


def overhead(place, ours, bare, peer):
    for how, work in [("one by one", in_turn), ("all at once", partial(at_once, count=TASKS))]:
        mine, theirs = compare(partial(work, ours, nap), partial(work, bare, nap))
        yield Figure(
            f"{TASKS} tasks of 10 ms {place}, {how}",
            f"{duration(mine / TASKS)} each, {mine / theirs:.2f} times",
            f"{peer}: {duration(theirs / TASKS)}",
            "1.5 times",
            mine <= 1.5 * theirs,
        )


def rows(place, ours, bare, peer):
    import pandas as pd

    for submit in (ours, bare):
        at_once(submit, joined, 2)  # Both workers import pandas.
    pd.testing.assert_frame_equal(ours(streamed).result(), bare(joined).result())
    mine, theirs = compare(lambda: ours(streamed).result(), lambda: bare(joined).result())
    yield Figure(
        f"100,000 x 6 rows in 1,000 batches, streamed {place}",
        f"{duration(mine)}, {mine / theirs:.2f} times",
        f"joined and returned, {peer}: {duration(theirs)}",
        "2 times",
        mine <= 2 * theirs,
    )


def speed_up(processes, bare, threads):
    mine, theirs, slow = compare(
        *(partial(at_once, submit, count_primes, 2) for submit in (processes, bare, threads))
    )
    yield Figure(
        "Two CPU-bound tasks in processes",
        f"{duration(mine)}, {slow / mine:.2f} times as fast as on threads",
        f"threads: {duration(slow)}; `ProcessPoolExecutor`: {duration(theirs)}",
        "1.7 times",
        slow >= 1.7 * mine,
    )


def run():
    from distributed import Client, LocalCluster

    with managed("thread", max_workers=2) as threads, ThreadPoolExecutor(2) as pool:
        yield from overhead("on threads", threads, pool.submit, "`ThreadPoolExecutor`")
        with (
            managed("process", max_workers=2) as ours,
            ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as bare,
        ):
            yield from overhead("in processes", ours, bare.submit, "`ProcessPoolExecutor`")
            yield from speed_up(ours, bare.submit, threads)
            yield from rows("from a process", ours, bare.submit, "`ProcessPoolExecutor`")
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client, managed(client) as ours:
        submit = partial(client.submit, pure=False)
        yield from overhead("on Dask", ours, submit, "`Client.submit`")
        yield from rows("from Dask", ours, submit, "`Client.submit`")
