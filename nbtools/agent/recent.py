"""The agents of this process, for the magics and for interrupts."""

from __future__ import annotations

import weakref

from ..tasks.scheduler import SCRIPT_EXIT
from .engine import Engine, HasEngine, engine_of
from .exiting import ExitingAgents
from .shutdown import note_interrupt

# An engine with unfinished work outlives its agent, since its tasks and turns refer to it.
_engines: list[weakref.ref[Engine]] = []
_agents: list[weakref.ref[HasEngine]] = []
# `%%agent` must find the newest agent even if no variable holds it, so it is held here until its first use.
_unused: dict[Engine, HasEngine] = {}


def add_engine(engine: Engine) -> None:
    _engines[:] = [*(ref for ref in _engines if ref()), weakref.ref(engine)]
    engine.on_use = lambda: _unused.pop(engine, None)


def add_text_agent(agent: HasEngine) -> None:
    _agents[:] = [*(ref for ref in _agents if ref()), weakref.ref(agent)]
    _unused.clear()
    _unused[engine_of(agent)] = agent


def engines() -> list[Engine]:
    """The engines of text and voice agents that are not closed, oldest first."""
    return [engine for ref in _engines if (engine := ref()) and not engine.closed]


def newest() -> HasEngine | None:
    """The most recently made text agent that is still there and is not closed."""
    agents = (ref() for ref in reversed(_agents))
    return next((agent for agent in agents if agent and not engine_of(agent).closed), None)


def stop_turns(*, woken: bool = True) -> None:
    """Stop the turns that answer a typed prompt, and with `woken` those that answer news. Speech goes on."""
    note_interrupt()
    for engine in engines():
        for turn in list(engine.queue.open):
            if turn.delivery and (woken or turn.delivery.prompt):
                engine.stop(turn.state)


SCRIPT_EXIT.agents = ExitingAgents(engines)
