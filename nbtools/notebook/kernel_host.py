"""The host in a Jupyter kernel."""

from __future__ import annotations

import asyncio
import functools
import threading
import time
from concurrent import futures
from typing import Any
from weakref import WeakSet

from ..agent import recent
from ..host import forget_host
from ..patches.display_notes import note_displays
from ..patches.interrupts import hear_idle_interrupts, wake_on_interrupt
from ..patches.kernel_loop import run_loop_until
from ..patches.output import capture_output
from ..patches.registry import on_undo
from ..patches.shell_hooks import call_on
from ..patches.widget_restore import list_comms_during_await
from ..prompts.figures import NOTES, figure_notes
from ..render.export import export
from ..tables.lazy.connections import CONNECTIONS
from ..tasks.loop_thread import running_loop
from ..transcript.approval import Approval
from ..transcript.call import Call
from ..transcript.conversation import Conversation
from ..transcript.turn import TurnRecord
from ..waiting import block_until_any, first_of, until_done
from ..widgets import views
from .asking import CLICKS_ARRIVE_DURING_AWAIT, KernelApprovals
from .cells import NotebookCells
from .deadlock import wait_beside_kernel
from .keep_alive import keep_alive_while_working


class KernelHost:
    """Turns run on the kernel's loop, and are drawn as widgets. Any thread may use it."""

    captures_output = True
    view = staticmethod(views.view)
    board = staticmethod(views.board)
    export = staticmethod(export)

    def __init__(self, shell: Any) -> None:
        self._loop: asyncio.AbstractEventLoop = shell.kernel.io_loop.asyncio_loop
        self.loop: asyncio.AbstractEventLoop | None = self._loop
        self.namespace: dict[str, Any] = shell.user_ns
        self._kernel = shell.kernel
        self._asking = KernelApprovals()
        self._shell = shell
        self._cells = NotebookCells()
        self.read_cells, self.change_cell = self._cells.read, self._cells.change
        self.undo_cells = self._cells.undo

    def attach(self) -> KernelHost:
        """Apply the kernel's patches. After they are undone, the next use of the host comes back here."""
        self._before_cell()
        capture_output()
        note_displays(self._shell, NOTES, figure_notes)
        if CLICKS_ARRIVE_DURING_AWAIT:
            list_comms_during_await(self._kernel)
        call_on(self._shell, "pre_run_cell", self._before_cell)
        call_on(self._shell, "post_run_cell", self._after_cell)
        call_on(self._shell, "pre_execute", functools.partial(CONNECTIONS.code_begins, "callback"))
        call_on(self._shell, "post_execute", functools.partial(CONNECTIONS.code_ends, "callback"))
        keep_alive_while_working(self._kernel)
        on_undo(forget_host)
        return self

    def wait(self, future: futures.Future[Any], timeout: float | None, *, needs_loop: bool) -> bool:
        if future.done():
            return True
        if running_loop() is None or (running_loop() is not self._loop and not self._in_click()):
            if needs_loop:
                wait_beside_kernel(future, timeout)
            else:
                block_until_any([future], timeout)
            return future.done()
        deadline = _Deadline(timeout)
        while not future.done() and not deadline.passed:
            either = [future, self._asking.notifier.next_notification()]
            again = None
            if self._in_click():
                self._asking.deny_all("It was denied: nobody can be asked while a widget's callback blocks.")
            elif self._cell_running:
                again = self._asking.serve(blocking=True)
            with CONNECTIONS.cell_waits():
                if needs_loop and running_loop() is self._loop:
                    run_loop_until(self._loop, either, deadline.left(again))
                else:
                    block_until_any(either, deadline.left(again))
        return future.done()

    async def wait_async(self, future: futures.Future[Any], timeout: float | None) -> bool:
        if running_loop() is not self._loop:
            return await until_done(future, timeout)
        if self._cell_running:
            wake_on_interrupt(self._loop)
        deadline = _Deadline(timeout)
        while not future.done() and not deadline.passed:
            either = [future, self._asking.notifier.next_notification()]
            try:
                again = self._asking.serve(blocking=False) if self._cell_running else None
                with CONNECTIONS.cell_waits():
                    await first_of(either, deadline.left(again), self._loop)
            except KeyboardInterrupt:
                self._wait_interrupted = True
                raise asyncio.CancelledError from None
            except asyncio.CancelledError:
                self._wait_interrupted = True
                raise
        return future.done()

    def place(self) -> object:
        return self._cell

    def show(self, record: TurnRecord) -> None:
        self._shown.add(record)
        self._cells.note_shown(record)
        views.show(record)

    def chat(self, conversation: Conversation) -> Any:
        self._cells.note_shown(conversation)
        return views.chat(conversation)

    def display(self, record: TurnRecord | Call) -> None:
        """A turn has shown itself already in the cell that sent it, and so has a watched task."""
        shown = list(self._shown)
        watched = isinstance(record, Call) and any(
            turn.prompt is None and record.ref in turn.calls for turn in shown
        )
        if record not in shown and not watched:
            views.show(record)

    def ask(self, approval: Approval) -> None:
        self._asking.add(approval)

    def _in_click(self) -> bool:
        """Whether this is a widget's callback, which holds up further clicks and cannot use `input()`."""
        is_shell = running_loop() is self._loop or threading.current_thread().name.startswith("subshell")
        kind = self._kernel.get_parent().get("header", {}).get("msg_type")
        return is_shell and kind == "comm_msg"

    def _before_cell(self, *_: object) -> None:
        self._cell, self._cell_running = object(), True
        self._wait_interrupted = False
        CONNECTIONS.code_begins("cell")
        self._cells.cell_begins(self._kernel.get_parent())
        views.cell_begins(self._kernel.get_parent())
        self._shown: WeakSet[TurnRecord] = WeakSet()
        # A wait leaves a callback on the notifier, and notifying frees them.
        self._asking.notifier.notify()

    def _after_cell(self, result: Any) -> None:
        self._cell_running = False
        CONNECTIONS.code_ends("cell")
        self._cells.cell_ends()
        if result is None or isinstance(result.error_in_exec, KeyboardInterrupt | asyncio.CancelledError):
            # Interrupting a cell that was not waiting for the agent leaves woken turns running.
            recent.stop_turns(woken=self._wait_interrupted)
        views.cell_ends()
        hear_idle_interrupts(self._kernel, self._interrupted_while_idle)

    def _interrupted_while_idle(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(recent.stop_turns)


#: One for each shell, because agents keep theirs across an unload.
kernel_host = functools.cache(KernelHost)


class _Deadline:
    def __init__(self, timeout: float | None) -> None:
        self._at = None if timeout is None else time.monotonic() + timeout
        self._asked = False

    @property
    def passed(self) -> bool:
        """Never before the first wait, so that a timeout of 0 still gives the loop one pass."""
        return self._asked and self._at is not None and time.monotonic() >= self._at

    def left(self, at_most: float | None = None) -> float | None:
        self._asked = True
        left = None if self._at is None else max(self._at - time.monotonic(), 0)
        return min((limit for limit in (left, at_most) if limit is not None), default=None)
