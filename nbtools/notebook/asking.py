"""Getting an approval answered in a kernel: by a click if one can arrive, else through `input()`."""

from __future__ import annotations

import signal
import time
from dataclasses import dataclass
from typing import Any

import ipykernel

from ..patches.interrupts import on_interrupt
from ..transcript.approval import Approval
from ..waiting import Notifier
from ..widgets import views
from ..widgets.document import ask_document
from ..widgets.front_ends import front_end
from ..widgets.live import LiveView
from ..widgets.pages import PAGES

CLICKS_ARRIVE_DURING_AWAIT = ipykernel.version_info >= (7, 4)  # type: ignore[attr-defined]
#: Seconds that a page gets to show itself, before the front end is taken for one without widgets.
_PATIENCE = 8.0
#: The least and the most seconds between two searches for a page that has reloaded.
_SEARCHES = 3.0, 30.0
_NOBODY = "It was denied, because there is nobody to ask: this notebook is running without a user."


@dataclass
class _OpenApproval:
    since: float
    next_search: float


class KernelApprovals:
    """The open approvals. Any thread may `add`; whoever holds the cell up calls `serve`."""

    def __init__(self) -> None:
        self.notifier = Notifier()
        self._open: dict[Approval, _OpenApproval] = {}

    def add(self, approval: Approval) -> None:
        if not PAGES.may_have_user:
            approval.deny(_NOBODY)
            return
        self._open[approval] = _OpenApproval(now := time.monotonic(), now + _SEARCHES[0])
        approval.denial.add_done_callback(lambda _: self._open.pop(approval))
        self.notifier.notify()

    def serve(self, *, blocking: bool) -> float | None:
        """Ask what no click can answer. Returns the seconds after which to look again."""
        looks = []
        for approval, question in list(self._open.items()):
            shown_in = views.offering(approval)
            if shown_in and (left := _wait_for_click(question, shown_in, blocking=blocking)) > 0:
                looks.append(left)
            elif not PAGES.has_stdin:
                approval.deny(_NOBODY)
            elif approval.is_open:
                approval.offer()
                # An awaiting cell's own handler only cancels its task, which cannot end an `input()`.
                with on_interrupt(signal.default_int_handler):
                    approval.ask_with(input)
        return min(looks, default=None)

    def deny_all(self, why: str) -> None:
        for approval in list(self._open):
            approval.deny(why)


def _wait_for_click(question: _OpenApproval, shown_in: list[LiveView[Any]], *, blocking: bool) -> float:
    """The seconds until it should be looked at again; none if no click is to be expected."""
    now, comms_arrive = time.monotonic(), not blocking and CLICKS_ARRIVE_DURING_AWAIT
    if PAGES.has_control_channel or (PAGES.seen and comms_arrive):
        if now >= question.next_search:
            question.next_search = now + min(max((now - question.since) / 10, _SEARCHES[0]), _SEARCHES[1])
            _find_new_page(shown_in)
        return question.next_search - now
    # A console answers `input()` too, but names no cell.
    is_notebook = front_end().cell_run() is not None or not PAGES.has_stdin
    may_pass = front_end().passes_cells and is_notebook and not PAGES.seen
    return min(question.since + _PATIENCE - now, _SEARCHES[0]) if comms_arrive or may_pass else 0


def _find_new_page(shown_in: list[LiveView[Any]]) -> None:
    """A page that has reloaded cannot restore its widgets until the cell ends, but it takes new ones."""

    def introduce(missing: list[str]) -> None:
        for view in shown_in:
            if view.id in missing:
                view.introduce()

    if front_end().has_document:
        answer = ask_document({"lacks": [view.id for view in shown_in]})
        answer.add_done_callback(lambda _: introduce(answer.result().get("missing", [])))
