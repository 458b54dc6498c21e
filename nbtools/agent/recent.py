"""The agents of this process: which is the newest, and which have work in hand."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .async_agent import AsyncAgent
    from .service import Service

# These outlive the user's last reference, so that running a cell again loses no result.
_working: dict[Service, None] = {}
_made: list[weakref.ref[AsyncAgent]] = []
# The newest agent may have no name yet `%%agent` must find it. Once it has data to free, it is let go.
_unused: AsyncAgent | None = None


def remember(agent: AsyncAgent) -> None:
    global _unused
    _made[:] = [*(ref for ref in _made if ref() is not None), weakref.ref(agent)]
    _unused = agent


def newest(manager: object = None) -> AsyncAgent | None:
    """The most recently made agent that is still there and is not closed; with `manager`, that has it."""
    agents = (agent for ref in reversed(_made) if (agent := ref()) and not agent._service.closed)
    return next((agent for agent in agents if manager in (None, agent.manager)), None)


def set_working(service: Service, active: bool) -> None:
    global _unused
    if active:
        _working[service] = None
    else:
        _working.pop(service, None)
    if _unused is not None and _unused._service is service:
        _unused = None


def working() -> list[Service]:
    return list(_working)


def stop_turns(*, woken: bool = True) -> None:
    for service in working():
        turn = service.consumer.running
        if turn and (woken or turn.prompt is not None):
            service.stop(turn)
