"""`map(…, checkpoint=)`, beside a loop over a function that `joblib.Memory` caches."""

import tempfile
import time
from pathlib import Path

from .figures import Figure, duration

ITEMS = 5000


def label(text: str):
    """Label a review."""
    return {"label": "positive", "length": len(text)}


def timed(work):
    began = time.perf_counter()
    assert len(work()) == ITEMS
    return time.perf_counter() - began


def run():
    from joblib import Memory

    from nbtools import tool_async

    texts, ours = [f"Review {number}: quite good." for number in range(ITEMS)], tool_async(label)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours.map(["warm"], checkpoint=folder / "warm").result()
        cached = Memory(folder / "joblib", verbose=0).cache(label)
        for work in ("the first time", "again, with all of them kept"):
            mine = timed(lambda: ours.map(texts, checkpoint=folder / "ours").result())
            theirs = timed(lambda: [cached(text) for text in texts])
            yield Figure(
                f"{ITEMS:,} trivial items with a checkpoint, {work}",
                f"{duration(mine)} ({mine / theirs:.2f} times)",
                f"a loop with `joblib.Memory`: {duration(theirs)}",
                "faster",
                mine < theirs,
            )
