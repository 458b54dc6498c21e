"""The agents of this process, for the magics and for interrupts."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from ..tasks.scheduler import SCRIPT_EXIT
from .exiting import ExitingAgents
from .shutdown import note_interrupt

if TYPE_CHECKING:  # The engine imports Strands, which a notebook with no agent does without.
    from .engine import Engine, HasEngine

# An engine with unfinished work outlives its agent, since its tasks and turns refer to it.
_engines: list[weakref.ref[Engine]] = []
_agents: list[tuple[weakref.ref[HasEngine], weakref.ref[Engine]]] = []
# `%%agent` must find the newest agent even if no variable holds it, so it is held here until its first use.
_unused: dict[Engine, HasEngine] = {}


def add_engine(engine: Engine) -> None:
    _engines[:] = [*(ref for ref in _engines if ref()), weakref.ref(engine)]
    engine.on_use = lambda: _unused.pop(engine, None)


def add_text_agent(agent: HasEngine, engine: Engine) -> None:
    _agents[:] = [*(refs for refs in _agents if refs[0]()), (weakref.ref(agent), weakref.ref(engine))]
    _unused.clear()
    _unused[engine] = agent


def engines() -> list[Engine]:
    """The engines of text and voice agents that are not closed, oldest first."""
    return [engine for ref in _engines if (engine := ref()) and not engine.closed]


def newest() -> HasEngine | None:
    """The most recently made text agent that is still there and is not closed."""
    pairs = ((agent(), engine()) for agent, engine in reversed(_agents))
    return next((agent for agent, engine in pairs if agent and engine and not engine.closed), None)


def stop_turns(*, woken: bool = True) -> None:
    """Stop the turns that answer a typed prompt, and with `woken` those that answer news. Speech goes on."""
    note_interrupt()
    for engine in engines():
        for turn in list(engine.queue.open):
            if turn.delivery and (woken or turn.delivery.prompt):
                engine.stop(turn.state)


SCRIPT_EXIT.agents = ExitingAgents(engines)
