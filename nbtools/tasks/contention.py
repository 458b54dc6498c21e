"""Taking a lock that several threads take once for every task."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threading import Lock, RLock


def when_free(lock: Lock | RLock) -> Lock | RLock:
    """Wait for the lock without blocking on it, as in `with when_free(lock):`. Interrupts must be deferred.

    A thread that blocks gets the lock while it still waits for the GIL, so the next one blocks too. With
    quick tasks that queue never clears, and its thread switches double their cost.
    """
    while not lock.acquire(blocking=False):
        time.sleep(0.0001)
    lock.release()
    return lock
