"""Asking whether a call may run."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Sized
from dataclasses import dataclass
from typing import Any

from ..host import current_host
from ..transcript.approval import Approval
from ..transcript.failures import describe

logger = logging.getLogger("nbtools")

NEW_PROMPT = "The user sent a new prompt instead of approving it."


@dataclass(frozen=True)
class ApprovalRequest:
    """What `on_approval` is given: a tool's name and arguments, or a Strands interrupt's name and reason."""

    name: str
    arguments: dict[str, Any]
    reason: str = ""


Decide = Callable[[ApprovalRequest], bool | Awaitable[bool | None] | None]


class _No(str):
    """Hooks test an interrupt's answer as `== "y"`, as `== "n"` or for truth. This is a no to each."""

    def __bool__(self) -> bool:
        return False


def interrupt_response(denial: str | None) -> str:
    return "y" if denial is None else _No("n")


class Approvals:
    """One agent's open questions. `ask` runs on its loop; any thread may `deny_all`."""

    def __init__(self, decide: Decide | None, queued: Sized) -> None:
        """`queued` holds the prompts that wait. While there is one, nobody is asked."""
        self._queued = queued
        self._decide = decide
        self._open: set[Approval] = set()

    def deny_all(self, why: str) -> None:
        for approval in list(self._open):
            approval.deny(why)

    async def ask(self, approval: Approval) -> str | None:
        """None if it is approved, else why not."""
        self._open.add(approval)
        asking = asyncio.ensure_future(self._put(approval))
        try:
            return await asyncio.shield(asyncio.wrap_future(approval.denial))
        finally:
            asking.cancel()
            approval.deny("The turn was stopped.")
            self._open.discard(approval)

    async def _put(self, approval: Approval) -> None:
        try:
            request = ApprovalRequest(approval.name, dict(approval.arguments), approval.reason)
            answer = self._decide(request) if self._decide else None
            if inspect.isawaitable(answer):
                answer = await answer
            if answer is None and self._queued:
                approval.deny(NEW_PROMPT)
            elif answer is None:
                current_host().ask(approval)
            elif isinstance(answer, str) or answer not in (True, False):
                raise TypeError(f"on_approval returns True, False or None, not {answer!r}")
            elif answer:
                approval.approve()
            else:
                approval.deny("The user's approval rule denied it.")
        except Exception as error:
            logger.exception("Asking for approval of %s failed.", approval.name)
            approval.deny(f"It was denied, because asking for approval failed with {describe(error)}.")
