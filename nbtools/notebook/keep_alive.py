"""Keeps an idle culler, such as JupyterHub's or Binder's, from ending a kernel that has work in hand.

Jupyter Server takes a kernel for idle when no cell runs and no message comes from it.
"""

from __future__ import annotations

import threading
from contextvars import Context
from typing import Any

from ..agent import recent
from ..patches.registry import on_undo
from ..tasks.scheduler import pending_tasks
from ..transcript.approval import Approval
from ..transcript.call import Call
from ..transcript.turn import TurnRecord
from ..transcript.watched import ENDED

#: Seconds between two signs of life.
INTERVAL = 5.0


def keep_alive_while_working(kernel: Any) -> None:
    unloaded = threading.Event()

    def run() -> None:
        while not unloaded.wait(INTERVAL):
            if _has_work():
                # The server counts a comm's message as activity, and pages ignore one for an unknown comm.
                kernel.session.send(kernel.iopub_socket, "comm_msg", {"comm_id": "nbtools-alive", "data": {}})

    threading.Thread(target=Context().run, args=[run], name="nbtools-keep-alive", daemon=True).start()
    on_undo(unloaded.set)


def _has_work() -> bool:
    records: list[Call | TurnRecord] = [run.call for run in pending_tasks()]
    for engine in recent.engines():
        records += [run.call for run in engine.reports.pending.copy()]
        records += [turn.record for turn in engine.queue.running]
    return any(record.status not in ENDED and not _waits_for_user(record) for record in records)


def _waits_for_user(record: object) -> bool:
    match record:
        case Approval():
            return record.is_open
        case Call():
            return any(map(_waits_for_user, (record.pause, record.approval, record.nested)))
        case TurnRecord():
            return any(map(_waits_for_user, list(record.segments)))
    return False
