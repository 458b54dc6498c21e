"""The queue for one Strands agent, which raises if it is invoked twice at once.

Its callers are the AsyncAgents that wrap it, as when a cell is run twice, and the calls to it as a tool.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from strands.handlers.callback_handler import PrintingCallbackHandler, null_callback_handler

from ..waiting import until_done

if TYPE_CHECKING:
    from strands import Agent

_POLL = 0.02

_lock = threading.Lock()
#: The callers of each agent, in order. They may wait on different loops; the first one's future is done.
_queues: WeakKeyDictionary[Agent, dict[Future[None], None]] = WeakKeyDictionary()


@asynccontextmanager
async def exclusively(agent: Agent) -> AsyncIterator[None]:
    """Wait until the agent is free, and keep other callers out. Meanwhile Strands' own printer is silent."""
    place: Future[None] = Future()
    with _lock:
        queue = _queues.setdefault(agent, {})
        queue[place] = None
        _admit_first(queue)
    printer = None
    try:
        await until_done(place, None)
        while agent.is_invoking:  # Somebody is using it directly.
            await asyncio.sleep(_POLL)
        if type(agent.callback_handler) is PrintingCallbackHandler:
            printer, agent.callback_handler = agent.callback_handler, null_callback_handler
        yield
    finally:
        agent.callback_handler = printer or agent.callback_handler
        with _lock:
            del queue[place]
            _admit_first(queue)


def _admit_first(queue: dict[Future[None], None]) -> None:
    if (first := next(iter(queue), None)) and not first.done():
        first.set_result(None)
