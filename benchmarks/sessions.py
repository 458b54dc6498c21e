"""What a session costs: for each task, and to open."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .figures import Figure, duration

TURNS, TABLES, ROWS = 1000, 100, 1_250_000
OPEN = """
import sys
from nbtools import AsyncAgent
agent = AsyncAgent(model="demo", session=sys.argv[1], show=False)
assert len(agent.turns) == int(sys.argv[2])
"""


def quiet_model():
    """It keeps no copies of its requests, which would cost more than all the rest."""
    from nbtools.models.keyless import KeylessModel

    class Quiet(KeylessModel):
        async def _reply(self, messages, tools):
            return ["Heard."]

    return Quiet("quiet")


def tasks(count, session):
    from nbtools import AsyncAgent

    with AsyncAgent(model=quiet_model(), session=session, show=False) as agent:
        began = time.perf_counter()
        for _ in range(count):
            agent.manager.submit("nap", lambda: time.sleep(0.01) or 1)
        agent.wait()
        return time.perf_counter() - began


def fill(session):
    import numpy as np
    import pandas as pd

    from nbtools import AsyncAgent

    chance = np.random.default_rng(0)
    with AsyncAgent(model=quiet_model(), session=session, show=False) as agent:
        for _ in range(TABLES):
            agent.manager.submit("load", lambda: pd.DataFrame({"x": chance.random(ROWS)}))
            agent.wait()
        history = []
        while len(agent.turns) < TURNS:
            # Set aside until the end, since a turn's time grows with the history.
            history, agent.agent.messages = history + agent.agent.messages, []
            agent.send("And what do you make of that?")
        agent.agent.messages[:0] = history


def opening(session, turns):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", OPEN, session, str(turns)], check=True, capture_output=True)
    return time.perf_counter() - began


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tasks(20, folder / "warm")
        bare, each = (
            tasks(1000, None),
            {count: tasks(count, folder / str(count)) / count for count in (1000, 10_000)},
        )
        yield Figure(
            "1,000 tasks of 10 ms on 4 threads, with a session",
            f"{duration(each[1000] * 1000)} ({each[1000] * 1000 / bare:.2f} times)",
            f"without one: {duration(bare)}",
            "at most 1.5 times",
            each[1000] * 1000 <= 1.5 * bare,
        )
        yield Figure(
            "10,000 such tasks, with a session",
            f"{duration(each[10_000])} each",
            f"of 1,000: {duration(each[1000])} each",
            "at most 1.2 times",
            each[10_000] <= 1.2 * each[1000],
        )
        fill(folder / "full")
        size = sum(path.stat().st_size for path in (folder / "full").rglob("*"))
        empty, full = (
            min(opening(folder / n, t) for _ in range(2)) for n, t in (("empty", 0), ("full", TURNS))
        )
        yield Figure(
            f"Open a session with {TURNS:,} turns and {size / 1e9:.1f} GB of tables, from Python's start",
            f"{duration(full)} ({full / empty:.2f} times)",
            f"an empty one: {duration(empty)}",
            "at most 2 times",
            full <= 2 * empty,
        )
