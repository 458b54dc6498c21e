"""A question that the user answers with Approve or Deny."""

from __future__ import annotations

from collections.abc import Callable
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

    def ask_with(self, ask: Callable[[str], str]) -> None:
        """Decide by a typed answer, as from `input`. Every argument is shown whole, and as text."""
        lines = [f"  {name} = {_shown(value)}" for name, value in self.arguments.items()]
        question = "\n".join(filter(None, [self.name, self.reason, *lines]))
        printable = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in question)
        try:
            if ask(f"{printable}\nApprove? [y/N] ").strip().lower() in ("y", "yes", "approve"):
                self.approve()
        except EOFError:
            self.deny("It was denied, because there is nobody to ask.")
        finally:
            self.deny()


def _shown(value: object) -> str:
    if isinstance(value, str) and "\n" in value:
        return "".join(f"\n    {line}" for line in value.split("\n"))
    return repr(value)
