"""Waiting for an engine from the user's code, on any thread or loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..context import current_sink
from ..host import current_host
from ..tasks.loop_thread import running_loop
from ..tasks.run import Run
from ..transcript.failures import EXPLANATION
from .engine import Engine
from .open_turn import current_turn
from .shutdown import note_interrupt
from .turn import Turn, TurnState

#: Seconds that `close` and an interrupt give the running turn to unwind.
GRACE = 2.0


def check_can_wait(engine: Engine, what: str, *, blocking: bool, for_tasks: bool = False) -> None:
    """Raise if the code that wants to wait is itself what the agent is waiting for."""
    sink, thread = current_sink.get(), threading.current_thread()
    own = sink if isinstance(sink, Run) and sink.id in engine.reports.runs else None
    in_background = isinstance(sink, Run) and sink.call.task_id is not None
    if blocking and engine.listeners.inside_callback:
        place = "in one of the agent's own callbacks"
    elif not in_background and (current_turn.get() in engine.queue.open or (own and not own.call.settled)):
        place = "inside the agent's own turn"
    elif for_tasks and any(run is sink or run.finisher is thread for run in engine.reports.pending.copy()):
        place = "inside one of the agent's own tasks"
    elif blocking and running_loop() is engine.loop and engine.loop is not current_host().loop:
        place = "on the agent's own event loop"
    else:
        return
    raise RuntimeError(
        f"{what} was called {place}, where it would deadlock. Use agent.submit(), which returns at once."
    )


def block(engine: Engine, future: Future[Any], timeout: float | None) -> None:
    host = current_host()
    host.wait(future, timeout, needs_loop=engine.loop is host.loop)


def finish(engine: Engine, turn: TurnState) -> Turn:
    """Call it in a `stopping` block for the turn."""
    block(engine, turn.ended, None)
    with _short_traceback(engine, turn):
        return turn.outcome()


async def finish_async(engine: Engine, turn: TurnState) -> Turn:
    with stopping(engine, turn), _short_traceback(engine, turn):
        return await turn.turn


def until_idle(engine: Engine, timeout: float | None) -> None:
    check_can_wait(engine, "wait()", blocking=True, for_tasks=True)
    idle = engine.when_idle()
    try:
        block(engine, idle, timeout)
    except KeyboardInterrupt:
        _interrupt(engine, [])
        raise
    _check_idle(engine, idle, timeout)


async def until_idle_async(engine: Engine, timeout: float | None) -> None:
    check_can_wait(engine, "wait_async()", blocking=False, for_tasks=True)
    idle = engine.when_idle()
    await current_host().wait_async(idle, timeout)
    _check_idle(engine, idle, timeout)


@contextmanager
def stopping(engine: Engine, *turns: TurnState) -> Iterator[list[TurnState]]:
    """Cancelling a wait stops the turns that it is for; an interrupt stops the running one as well.

    A block that submits a turn adds it to the list by `on_queued`, so that no interrupt falls in between.
    """
    awaited = list(turns)
    try:
        yield awaited
    except asyncio.CancelledError:
        for turn in awaited:
            engine.stop(turn)
        raise
    except KeyboardInterrupt:
        if awaited:
            _interrupt(engine, awaited)
        raise


def _interrupt(engine: Engine, awaited: list[TurnState]) -> None:
    note_interrupt()
    stopped = [*awaited, *engine.queue.running]
    for turn in stopped:
        engine.stop(turn)
    if stopped:
        block(engine, stopped[0].ended, GRACE)


@contextmanager
def _short_traceback(engine: Engine, turn: TurnState) -> Iterator[None]:
    """The turn's view is in the same cell as this error, and has its message already."""
    try:
        yield
    except Exception as error:
        if engine.settings.show and error is turn.error and EXPLANATION in vars(error):
            vars(error)["_render_traceback_"] = partial(list, ["The turn failed, for the reason above."])
        raise


def _check_idle(engine: Engine, idle: Future[BaseException | None], timeout: float | None) -> None:
    if not idle.done():
        pending = engine.reports.unfinished
        raise TimeoutError(f"After {timeout:g} s the agent is still at work, with {pending} pending tasks.")
    if error := idle.result():
        raise error
