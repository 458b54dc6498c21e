"""The host in a marimo notebook."""

from __future__ import annotations

import asyncio
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from importlib import import_module
from typing import Any

from ..agent.open_turn import current_turn
from ..patches.marimo_runtime import delivering_clicks, marimo_session, running_cell
from ..patches.output import capture_output
from ..render.export import export
from ..transcript.approval import Approval
from ..transcript.call import Call
from ..transcript.cells import CellsOutOfReach
from ..transcript.turn import TurnRecord
from ..waiting import block_until_any, until_done
from ..widgets import views

#: Seconds between two looks for clicks, in a cell that waits.
_LOOK_EVERY = 0.03
_UNSEEN = "It was denied, because a cell waited for it and no view showed it. Show agent.chat() first."


class MarimoHost(CellsOutOfReach):
    """Turns run on threads of their own, and are drawn as widgets. Any thread may use it.

    Under `marimo run` it serves every visitor, so it keeps none of their variables.
    """

    loop: asyncio.AbstractEventLoop | None = None
    captures_output = True
    view = staticmethod(views.view)
    board = staticmethod(views.board)
    chat = staticmethod(views.chat)
    export = staticmethod(export)
    place = staticmethod(running_cell)

    def __init__(self) -> None:
        capture_output()
        #: Under `marimo edit` there is one notebook, which every thread may use.
        self._only = _variables() if import_module("marimo").app_meta().mode == "edit" else None
        #: The open approvals, each with the variables of the visitor who is asked.
        self._open: dict[Approval, object] = {}

    def _namespace(self) -> dict[str, Any]:
        if (variables := _variables() or self._only) is None:
            raise RuntimeError("This thread does not know which visitor it serves. Use mo.Thread.")
        return variables

    namespace: Any = property(_namespace)

    def wait(self, future: Future[Any], timeout: float | None, *, needs_loop: bool) -> bool:
        return any(block_until_any([future], seconds) for seconds in self._waits(timeout))

    async def wait_async(self, future: Future[Any], timeout: float | None) -> bool:
        for seconds in self._waits(timeout):
            if await until_done(future, seconds):
                return True
        return False

    def show(self, record: TurnRecord | Call) -> None:
        if running_cell():
            views.show(record)

    display = show

    def ask(self, approval: Approval) -> None:
        self._open[approval] = _variables() or self._only
        approval.denial.add_done_callback(lambda _: self._open.pop(approval))

    def _waits(self, timeout: float | None) -> Iterator[float | None]:
        """The lengths of the waits that make up one. A cell lets clicks through between them."""
        if not running_cell() or isinstance(threading.current_thread(), import_module("marimo").Thread):
            yield timeout
            return
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with delivering_clicks() as pass_clicks:
            yield 0
            while (left := deadline - time.monotonic()) > 0:
                pass_clicks()
                for approval, asked in list(self._open.items()):
                    if asked is _variables() and not views.offering(approval):
                        approval.deny(_UNSEEN)
                yield min(left, _LOOK_EVERY)


def _variables() -> dict[str, Any] | None:
    """Those of the notebook that this thread serves, or in which the agent of this turn was made."""
    if session := marimo_session():
        variables: dict[str, Any] = session.globals
        return variables
    return turn.workspace.namespace if (turn := current_turn.get()) else None
