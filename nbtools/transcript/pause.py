"""A task that waits for the user to let it go on."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from .approval import Approval


class Pause(Approval):
    """A host puts it to the user as it does an approval, so it is denied where nobody can answer."""

    def __init__(self, name: str, reason: str, traceback: str = "") -> None:
        super().__init__(name, {}, reason)
        self.traceback = traceback
        #: Resolves once the task has gone on, or has ended.
        self.over: Future[None] = Future()
        self.offer(Continue=self.approve)

    def ask_with(self, ask: Callable[[str], str]) -> None:
        reason = "".join(c if c.isprintable() else repr(c)[1:-1] for c in self.reason)
        try:
            with suppress(EOFError):
                if ask(f"{self.name} is paused. {reason}\nContinue? [y/N] ").strip().lower() in ("y", "yes"):
                    self.approve()
        finally:
            self.deny()
