"""The user's callbacks, and the way to them from any thread."""

from __future__ import annotations

import asyncio
import inspect
import logging
import threading
from collections.abc import Callable
from typing import Any

from ..events import Event
from ..tasks.relay import Relay
from .settings import Settings

logger = logging.getLogger("nbtools")


class Listeners:
    """Calls subscribers on the agent's loop, in the order of the events. Any thread may emit or subscribe."""

    def __init__(self, post: Callable[[Callable[[], None]], None], settings: Settings) -> None:
        self._settings = settings
        self._subscribers: dict[object, Callable[[Event], object]] = {}
        self._relay = Relay(lambda: post(self.drain))
        #: Async callbacks under way. Nothing waits for them, and asyncio logs what they raise.
        self._awaited: set[asyncio.Future[Any]] = set()
        self._caller: threading.Thread | None = None

    @property
    def inside_callback(self) -> bool:
        return self._caller is threading.current_thread()

    def subscribe(self, listener: Callable[[Event], object]) -> Callable[[], None]:
        if not callable(listener):
            raise TypeError(f"subscribe takes a function of one event, not {type(listener).__name__}.")
        key = object()
        self._subscribers[key] = listener

        def unsubscribe() -> None:
            self._subscribers.pop(key, None)

        return unsubscribe

    def emit(self, event: Event) -> None:
        if self._subscribers:
            self._relay.put(event)

    def status(self, kind: str, message: str) -> None:
        """On the loop: call `on_status`."""
        self.call(self._settings.on_status, kind, message)

    def response(self, text: str) -> None:
        """On the loop: call `on_response`."""
        self.call(self._settings.on_response, text)

    def drain(self) -> None:
        """On the loop: deliver what has been emitted."""
        if self.inside_callback:
            return
        while events := self._relay.take():
            for event in events:
                for listener in list(self._subscribers.values()):
                    self.call(listener, event)

    def call(self, callback: Callable[..., object] | None, *arguments: Any) -> BaseException | None:
        """On the loop: call one of the user's functions. What it raises is logged and returned."""
        if callback is None:
            return None
        outer, self._caller = self._caller, threading.current_thread()
        try:
            if inspect.iscoroutine(outcome := callback(*arguments)):
                task = asyncio.ensure_future(outcome)
                self._awaited.add(task)
                task.add_done_callback(self._awaited.discard)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            logger.exception("The callback %s raised.", getattr(callback, "__name__", callback))
            return error
        finally:
            self._caller = outer
        return None
