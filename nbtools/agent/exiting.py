"""What becomes of the agents while a script's exit waits for their tasks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..context import current_sink
from ..prompts.summary import clip

if TYPE_CHECKING:
    from ..tasks.run import Run
    from .engine import Engine


class ExitingAgents:
    def __init__(self, engines: Callable[[], list[Engine]]) -> None:
        self._engines = engines

    def tasks(self) -> list[Run]:
        return [run for engine in self._engines() for run in engine.reports.pending.copy()]

    def stop_turns(self) -> list[str]:
        dropped: list[str] = []
        for engine in self._engines():
            is_owed = engine.queue.stop_waking()
            # The queued ones first, or each would begin as the one before it stops.
            for turn in [*reversed(list(engine.queue.waiting)), *engine.queue.running]:
                if turn.context.get(current_sink) is None:  # Otherwise a task has sent it, and waits for it.
                    engine.stop(turn)
                    is_owed |= turn.record.prompt is None
                    if turn.record.prompt:
                        dropped.insert(0, f"the reply to “{clip(turn.record.prompt, 40)}”")
            if is_owed:
                dropped.append("the agent's follow-up, which agent.wait() would wait for")
        return list(dict.fromkeys(dropped))
