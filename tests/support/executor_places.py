"""What the tests of executors share. Workers import this too, so it is light."""

import time
from dataclasses import dataclass
from pathlib import Path

PATIENCE = 90


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.005)
    return value


@dataclass
class Gate:
    """An event that works between processes."""

    path: Path

    def open(self, text="open"):
        self.path.with_suffix(".draft").write_text(str(text))
        self.path.with_suffix(".draft").replace(self.path)

    @property
    def is_open(self):
        return self.path.exists()

    def wait(self):
        until(self.path.exists)
        return self.path.read_text()


def is_gone(pid):
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def bars(task):
    return [(bar.label, bar.done, bar.total, bar.depth) for bar in task._run.call.bars.values()]


def log(task):
    return [line.text for line in task._run.call.log.lines()]
