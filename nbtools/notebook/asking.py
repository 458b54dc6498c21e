"""Getting an approval answered in a kernel: by a click if one can arrive, else through `input()`."""

from __future__ import annotations

import signal
import time

import ipykernel

from ..patches.interrupts import on_interrupt
from ..transcript.approval import Approval
from ..waiting import Bell
from ..widgets import views

CLICKS_ARRIVE_DURING_AWAIT = ipykernel.version_info >= (7, 4)  # type: ignore[attr-defined]
#: Seconds that a page gets to show itself, before the front end is taken for one without widgets.
_PATIENCE = 8.0
_NOBODY = "It was denied, because there is nobody to ask: this notebook is running without a user."


class KernelApprovals:
    """The open approvals. Any thread may `add`; whoever holds the cell up calls `serve`."""

    def __init__(self) -> None:
        self.bell = Bell()
        self._open: dict[Approval, float] = {}

    def add(self, approval: Approval) -> None:
        if not views.has_user() and not views.page_seen():
            approval.deny(_NOBODY)
            return
        self._open[approval] = time.monotonic()
        approval.denial.add_done_callback(lambda _: self._open.pop(approval))
        self.bell.ring()

    def serve(self, *, blocking: bool) -> float | None:
        """Ask what no click can answer. Returns the seconds after which to look again."""
        for approval, since in list(self._open.items()):
            if not blocking and CLICKS_ARRIVE_DURING_AWAIT:
                if views.page_seen():
                    return None
                if (left := since + _PATIENCE - time.monotonic()) > 0:
                    return left
            if not views.has_user():
                approval.deny(_NOBODY)
            elif approval.is_open:
                approval.offer()
                # An awaiting cell's own handler only cancels its task, which cannot end an `input()`.
                with on_interrupt(signal.default_int_handler):
                    approval.ask_with(input)
        return None

    def deny_all(self, why: str) -> None:
        for approval in list(self._open):
            approval.deny(why)
