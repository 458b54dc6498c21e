"""A script that ends normally finishes its pending tasks. A kernel's exit waits for nothing."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import process, thread
from contextlib import suppress
from typing import Protocol

from ..imported import running_shell
from ..transcript.call import Call
from .run import Run

_LOOK_EVERY = 0.1
_MOST_NAMED = 5


class Agents(Protocol):
    """The agents of this process, which are in a later layer."""

    def tasks(self) -> list[Run]:
        """Their pending tasks, with the work that they only watch."""

    def stop_turns(self) -> list[str]:
        """Stop the turns, and let no result wake another. Returns what that drops, in words."""


class ScriptExit:
    """The main thread runs it as Python exits."""

    def __init__(self, pending_tasks: Callable[[], list[Run]]) -> None:
        self.agents: Agents | None = None
        self._pending_tasks = pending_tasks
        # `atexit` is too late: by then no thread can start, and thread pools take no work.
        with suppress(RuntimeError):  # Python is exiting already.
            threading._register_atexit(self._main_has_ended)  # type: ignore[attr-defined]

    def _main_has_ended(self) -> None:
        if running_shell() or hasattr(sys, "ps1"):
            return
        if hasattr(sys, "last_value"):  # An exception has ended the script.
            atexit.register(self._drop)  # That is after the script's other threads have ended.
        elif (3, 12, 0) <= sys.version_info < (3, 12, 3):
            atexit.register(self._drop, "This Python cannot wait as it exits. Call wait(), or use 3.12.3.")
        elif _users_threads():
            # The script goes on in them. Python joins this thread too.
            threading.Thread(target=self._finish, name="nbtools-exit").start()
        else:
            try:
                self._finish()
            except KeyboardInterrupt:
                self._drop()
                atexit._run_exitfuncs()
                sys.stdout.flush()
                os._exit(130)  # Python has settled on status 0 by now.

    def _finish(self) -> None:
        while others := _users_threads():
            others[0].join()
        _say("Python is exiting, and drops", self.agents.stop_turns() if self.agents else [])
        seen: set[Run] = set()
        while runs := self._runs(kept=False):
            for run in filter(_waits_for_user, runs):
                _say("Python is exiting, and cancels what waits for an answer:", [_name(run)])
                run.cancel()
            new = [run for run in runs if run not in seen and not run.call.settled]
            seen.update(new)
            named = [_name(run) for run in new if not (run.parent and run.parent() in seen)]
            _say("Before Python exits, it waits for", named, "Ctrl-C ends it at once.")
            futures.wait([run.finished for run in runs], _LOOK_EVERY)
            # An `on_complete` that still runs may start another task.
            futures.wait([run.finished for run in runs if run.call.settled])
        _say("The Dask cluster goes on with", list(map(_name, self._runs(kept=True))))

    def _drop(self, advice: str = "") -> None:
        turns = self.agents.stop_turns() if self.agents else []
        _say("Python is exiting, and drops", [*map(_name, self._runs(kept=False)), *turns], advice)
        _say("The Dask cluster goes on with", list(map(_name, self._runs(kept=True))))

    def _runs(self, *, kept: bool) -> list[Run]:
        runs = dict.fromkeys([*self._pending_tasks(), *(self.agents.tasks() if self.agents else ())])
        return [run for run in runs if not run.call.settled and _is_kept(run) == kept]


def _users_threads() -> list[threading.Thread]:
    """Those that Python waits for, but for pools' threads, which end only when it tells them to."""
    ours = (threading.current_thread(), threading.main_thread())
    pools = [*thread._threads_queues, *process._threads_wakeups]
    return [one for one in threading.enumerate() if not (one.daemon or one in ours or one in pools)]


def _is_kept(run: Run) -> bool:
    published_work = getattr(run.pool, "published_work", None)
    return bool(published_work and published_work.keeps(run))


def _waits_for_user(run: Run) -> bool:
    return any(call.pause or (call.approval and call.approval.is_open) for call in _calls_in(run.call))


def _calls_in(call: Call) -> Iterator[Call]:
    yield call
    for inner in list(call.nested.calls.values()) if call.nested else ():
        yield from _calls_in(inner)


def _name(run: Run) -> str:
    return f"{run.call.name} (task {run.id})"


def _say(beginning: str, names: Sequence[str], advice: str = "") -> None:
    if names:
        more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
        with suppress(OSError, ValueError):  # Nobody reads the stream any more.
            print(
                f"nbtools: {beginning} {', '.join(names[:_MOST_NAMED])}{more}. {advice}".strip(),
                file=sys.stderr,
            )
