"""`inspect_task(after=)`: waking the model later with a task's state."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from weakref import WeakKeyDictionary

from ..tasks.run import Run
from .task_reports import TaskReports
from .turn import TurnState

MAX_SECONDS = 7 * 24 * 3600

_timers: WeakKeyDictionary[Run, Callable[[], None]] = WeakKeyDictionary()


def remind(
    reports: TaskReports, run: Run, origin: TurnState, seconds: float, state: Callable[[], str]
) -> None:
    """Call it on the agent's loop. It replaces the task's earlier reminder, and the task's end cancels it.

    The woken turn counts in the chain of `origin`, so a model that keeps asking comes to a pause.
    """
    if not 0 < seconds <= MAX_SECONDS:
        raise ValueError(f"after is a number of seconds, above 0 and at most {MAX_SECONDS:,}.")
    loop = asyncio.get_running_loop()

    async def wake() -> None:
        await asyncio.sleep(seconds)
        text = await asyncio.to_thread(state)
        if not run.call.settled:
            reports.notify(run, origin, f"You asked for its state after {seconds:g} s.\n{text}")

    def cancel() -> None:
        if not timer.done() and not loop.is_closed():
            loop.call_soon_threadsafe(timer.cancel)

    if earlier := _timers.pop(run, None):
        earlier()
    timer, _timers[run] = loop.create_task(wake()), cancel
    origin.record.owed.add(key := f"reminder {id(timer)}")
    timer.add_done_callback(lambda _: origin.record.release(key))
    run.when_ended(lambda _: _timers.pop(run, cancel)())
