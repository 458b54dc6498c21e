"""Work that was started elsewhere, followed as a task."""

from __future__ import annotations

import asyncio
import inspect
from typing import Any

from ..patches.interrupts import interrupts_deferred
from .executors.coroutines import start_coroutine
from .job import Job
from .loop_thread import in_daemon_thread, running_loop, shared_loop
from .run import Run


def run_for(work: Any, name: str | None) -> Run:
    """A run for `follow` to tie to `work`."""
    if not inspect.isawaitable(work) and not hasattr(work, "add_done_callback"):
        raise TypeError(
            f"watch takes a future or an awaitable, not {type(work).__name__}. "
            "To run a function in the background, use manager.submit(name, function)."
        )
    run = Run(name or (work.__name__ if inspect.iscoroutine(work) else "watched"), {})
    run.call.task_id = run.id
    run.call.set_cancel(run.cancel)
    run.call.touch()
    return run


@interrupts_deferred()
def follow(work: Any, run: Run) -> None:
    """End `run` when `work` ends, and cancel `work` with it."""

    def finish() -> None:
        try:
            if work.cancelled():
                run.cancel()
            else:
                run.succeed(work.result())
        except BaseException as error:
            run.fail(error)

    def done(_: object) -> None:
        in_daemon_thread(finish, "nbtools-watch")

    async def wait() -> object:
        return await work

    if asyncio.isfuture(work):
        loop = work.get_loop()
        run.begin()
        if work.done():
            finish()
        else:
            loop.call_soon_threadsafe(work.add_done_callback, done)
            run.on_cancel(lambda: loop.call_soon_threadsafe(work.cancel))
    elif hasattr(work, "add_done_callback"):
        run.begin()
        work.add_done_callback(done)
        run.on_cancel(work.cancel)
    else:
        # The caller's own loop, if it has one: a coroutine may hold clients that are bound to it.
        start_coroutine(Job(wait), run, running_loop() or shared_loop("tools"))
