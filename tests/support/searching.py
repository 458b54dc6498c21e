"""Props for tests of a model's search."""

import math
import threading

from conversing import PATIENCE

from nbtools import Metrics, tool_async
from nbtools.testing import call

SPACE = {
    "rate": {"low": 1e-4, "high": 1, "log": True},
    "depth": {"low": 2, "high": 8},
    "loss": {"choices": ["l1", "l2"]},
}


class Fits:
    """A tool whose trials wait, from the one numbered `holds_at`, until the gate opens."""

    def __init__(self, holds_at=math.inf, **options):
        self.ran, self.gate = [], threading.Event()

        def fit(rate: float, depth: int, loss: str, epochs: int = 3):
            """Fit one model."""
            self.ran.append(rate)
            if len(self.ran) > holds_at:
                assert self.gate.wait(PATIENCE)
            for epoch in range(epochs):
                yield Metrics(step=epoch, cost=abs(math.log10(rate) + 2) + 1 / (epoch + 1))
            return f"model {depth}"

        self.tool = tool_async(**options)(fit)


def start(trials, **more):
    return call("run_search", **{"tool": "fit", "space": SPACE, "minimize": "cost", "trials": trials} | more)


def steer(agents, **change):
    return lambda messages: call("steer_search", task_id=next(iter(agents[0].tasks)), **change)
