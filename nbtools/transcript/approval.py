"""A question that the user answers with Approve or Deny."""

from __future__ import annotations

from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from .watched import Watched


class Approval(Watched):
    """Whether a call may run. Any thread may decide, and the first decision stands."""

    def __init__(self, name: str, arguments: dict[str, Any], reason: str = "") -> None:
        super().__init__()
        self.name = name
        self.arguments = arguments
        #: Why a Strands interrupt asks; empty for `approve=True`.
        self.reason = reason
        #: Resolves to None if approved, else to the sentence that says why not.
        self.denial: Future[str | None] = Future()
        self.denial.add_done_callback(lambda _: self.offer())
        self.offer(Approve=self.approve, Deny=self.deny)

    @property
    def is_open(self) -> bool:
        return not self.denial.done()

    def approve(self) -> None:
        with suppress(InvalidStateError):
            self.denial.set_result(None)

    def deny(self, why: str = "The user denied it.") -> None:
        with suppress(InvalidStateError):
            self.denial.set_result(why)
