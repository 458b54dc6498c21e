"""Running tasks on an event loop, where they hold no worker."""

from __future__ import annotations

import asyncio

from ..job import Job
from ..run import Run

# A loop holds its tasks weakly.
_alive: set[asyncio.Task[None]] = set()


def start_coroutine(job: Job, run: Run, loop: asyncio.AbstractEventLoop) -> None:
    async def execute() -> None:
        if job.queues or run.begin():
            try:
                value = await job.run_async(run)
            except asyncio.CancelledError:
                run.cancel()
            except BaseException as error:
                run.fail(error)
            else:
                # Ending summarises the result and calls `on_complete`; neither may hold up the loop.
                await asyncio.to_thread(run.succeed, value)

    def start() -> None:
        task = loop.create_task(execute())
        _alive.add(task)
        task.add_done_callback(_alive.discard)
        run.on_cancel(lambda: loop.call_soon_threadsafe(task.cancel))

    loop.call_soon_threadsafe(start)
