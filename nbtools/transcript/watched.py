"""How a view learns that a part of the transcript has changed."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from typing import Literal

Status = Literal["queued", "running", "done", "failed", "cancelled", "pruned"]
ENDED = ("done", "failed", "cancelled", "pruned")
#: Every status, in the order in which counts are given. Only a search's trial can be pruned.
STATUSES = ("done", "pruned", "failed", "cancelled", "running", "queued")

_numbers = itertools.count(1)
_lock = threading.Lock()


class Watched:
    """A record with a version. Writers change it and then `touch` it; readers take no lock.

    A reader notes `version` before it reads, so a change that it half saw is drawn again.
    """

    def __init__(self) -> None:
        #: Unique in this process, and rising with the order of creation.
        self.number = next(_numbers)
        self.version = 0
        #: What the user can do now, by the button's name. Any thread may call one.
        self.actions: dict[str, Callable[[], object]] = {}
        self._watchers: tuple[Callable[[], None], ...] = ()

    def watch(self, watcher: Callable[[], None]) -> None:
        """Call `watcher` after each change, on the writer's thread. It must be quick."""
        with _lock:
            self._watchers = (*self._watchers, watcher)

    def unwatch(self, watcher: Callable[[], None]) -> None:
        with _lock:
            self._watchers = tuple(other for other in self._watchers if other != watcher)

    def touch(self) -> None:
        self.version = next(_numbers)
        for watcher in self._watchers:
            watcher()

    def action(self, name: str) -> Callable[[], object] | None:
        """What a click on that button does; None if it is no longer on offer."""
        return self.actions.get(name)

    def offer(self, **actions: Callable[[], object]) -> None:
        """Replace the buttons, as in `offer(Retry=retry)`."""
        self.actions = actions
        self.touch()
