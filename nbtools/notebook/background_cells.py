"""Cells that run as tasks, and the later cells that wait for them."""

from __future__ import annotations

import functools
import re
import time
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from ..host import current_host
from ..patches.interrupts import interrupts_deferred
from ..prompts.summary import clip
from ..tasks.executors.threads import execute
from ..tasks.job import Job
from ..tasks.loop_thread import in_daemon_thread, running_loop, shared_loop
from ..tasks.run import Run, acting_run
from ..tasks.scheduler import Adopter, default_scheduler
from ..tools.execution import Source, run_in_card
from ..tools.held_variables import HOLDS, BackgroundCellFailed, Hold, Wait, current_hold, wait_in_card
from ..tools.mentions import Mentions
from ..transcript.call import Call
from ..widgets.pages import PAGES

if TYPE_CHECKING:
    from .last_error import LastError

#: Seconds that a cell waits before it says so.
_GRACE = 0.3
#: A cell that begins within so many seconds of the last one's end, or of a failure, was queued behind it.
_QUEUED_WITHIN = 1.0
_MAGIC = re.compile(r"\s*%%background\b")
_RUN_NOW = "Run now goes on with what they hold at that moment, and no later cell waits for them."


class BackgroundCells:
    """The thread that runs a cell calls it."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._last_error: LastError | None = None
        #: For each hold, the id of its cell and that of the request which ran it.
        self._origins: dict[Hold, tuple[object, object]] = {}
        self._last_end = 0.0

    def reporting_to(self, last_error: LastError) -> BackgroundCells:
        self._last_error = last_error
        return self

    def start(self, code: str, output: str | None, *, watch: bool) -> Any:
        host, source = current_host(), Source(code, "background")
        if outer := acting_run():  # An agent runs the cell, and has a card for it already.
            host.namespace.update({output: outer.task} if output else {})
            return source.run(host.namespace, shared_loop("code"), outer)
        run = Run("background", {"cell": _title(code)})
        run.call.code = code
        hold = Hold(run, _title(code), Mentions(code), host.namespace, {output} if output else set())
        adopter = self._agent() if watch else None
        wait = Wait(hold.mentions, HOLDS.copy())
        work = functools.partial(copy_context().run, self._run, source, hold, wait)
        has_user = PAGES.has_user
        try:
            with interrupts_deferred():
                if output:
                    host.namespace[output] = run.task
                default_scheduler.register(run, adopter, lambda: None)
                if has_user:
                    HOLDS.append(hold)
                    self._origins[hold] = self._origin()
                # Not on the pool, where the fifth cell would wait for one that it has nothing to do with.
                in_daemon_thread(work, "nbtools-task")
            host.display(run.call)
            if not has_user:
                host.wait(run.finished, None, needs_loop=running_loop() is not None)
        finally:
            if not has_user:
                run.cancel()
        if not has_user:
            run.task.result()
        return None

    def cell_begins(self, source: str) -> bool:
        """Returns whether the cell may have to wait. A background cell waits in its own card."""
        if acting_run():
            return False
        (cell, request), now = self._origin(), time.monotonic()
        for hold, (its_cell, its_request) in self._origins.copy().items():
            if cell and cell == its_cell and request != its_request:
                hold.is_replaced = True
                hold.run.cancel()
            call = hold.run.call
            is_old = now - max(self._last_end, call.ended or now) > _QUEUED_WITHIN
            if call.status == "done" or (call.settled and (is_old or hold.is_replaced)):
                self._forget(hold)
        return bool(HOLDS) and not _MAGIC.match(source)

    def cell_ends(self) -> None:
        self._last_end = time.monotonic()

    def wait(self, source: str) -> None:
        """At the top of a later cell. The loop turns meanwhile, so an agent goes on."""
        wait, call = Wait(Mentions(source), HOLDS.copy()), Call("wait", "wait", {})
        block = functools.partial(current_host().wait, wait.over, needs_loop=running_loop() is not None)
        try:
            if not block(_GRACE):
                call.arguments = {"variables": wait.names}
                call.begin()
                wait.show_on(call)
                call.note(_RUN_NOW)
                current_host().display(call)
                block(None)
        except BaseException as interrupt:
            vars(interrupt)["_render_traceback_"] = lambda: ["Not run. The background cell goes on."]
            raise
        finally:
            call.unnote(_RUN_NOW)
            call.end("done" if wait.over.done() and not wait.over.result() else "cancelled")
            wait.give_up()
        if error := wait.over.result():
            self._forget(error.hold)  # It has been told, and the next run of this cell is the user's choice.
            raise error

    def _run(self, source: Source, hold: Hold, wait: Wait) -> None:
        run = hold.run
        current_hold.set(hold)
        try:
            wait_in_card(wait, run)
        except BackgroundCellFailed as error:
            hold.is_replaced = error.hold.is_replaced
            run.fail(error, "")
            return
        execute(Job(run_in_card, positional=(source, shared_loop("code"))), run)
        if run.call.status == "failed" and run.error and self._last_error:
            self._last_error.keep(run.call.code or "", run.error)

    def _forget(self, hold: Hold) -> None:
        if self._origins.pop(hold, None):
            HOLDS.remove(hold)

    def _origin(self) -> tuple[object, object]:
        kernel = getattr(self._shell, "kernel", None)
        request = kernel.get_parent() if kernel else {}
        return request.get("metadata", {}).get("cellId"), request.get("header", {}).get("msg_id")

    def _agent(self) -> Adopter:
        from ..agent.engine import engine_of
        from .default_agent import current_agent

        return engine_of(current_agent(self._shell.user_ns))


#: One for each shell, because running cells keep their variables across a reload of the extension.
background_cells = functools.cache(BackgroundCells)


def _title(code: str) -> str:
    """Its first line that says what it does."""
    lines = [line for line in code.splitlines() if line.strip()]
    line = next((one for one in lines if not one.startswith(("import ", "from "))), "".join(lines[:1]))
    return clip(line.strip(), 60)
