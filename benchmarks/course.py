"""Each lesson's time from the kernel's start, and the peak resident memory of its kernel and workers."""

import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from . import ROOT
from .figures import Figure, duration, size

sys.path.append(str(ROOT / "scripts"))
from run_notebooks import LESSONS, execute, read

#: Of Binder's 2 GB, the rest is left for the Jupyter server.
BINDER = 1.8e9


def resident() -> int:
    total = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += child.memory_info().rss
    return total


def run() -> Iterable[Figure]:
    seconds, peaks = {}, {}
    for lesson in LESSONS:
        name, started, samples = f"lesson {int(lesson.name[:2])}", time.monotonic(), []
        with ThreadPoolExecutor() as pool:
            running = pool.submit(execute, read(lesson))
            while not wait([running], 0.1).done:
                samples.append(resident())
        running.result()
        seconds[name], peaks[name] = time.monotonic() - started, max(samples)

    slowest, largest = max(seconds, key=seconds.get), max(peaks, key=peaks.get)
    longest, three = seconds[slowest], sum(sorted(peaks.values())[-3:])
    yield Figure(f"the course's slowest: {slowest}", duration(longest), "", "60 s", longest < 60)
    yield Figure(f"the course's peak memory: {largest}", size(peaks[largest]))
    yield Figure("the three largest lessons at once", size(three), "", size(BINDER), three < BINDER)
