"""A Strands agent's default back-off waits up to two minutes in silence, whatever the provider asks for.

It also retries what is permanent, such as a spent quota. A turn does its own retrying, so the default is off
during one. A strategy with other settings is the user's choice, and stays.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from strands.hooks import AfterModelCallEvent
from strands.retry import ModelRetryStrategy, RetryDecision

from .registry import patch, replace, require

_agents: ContextVar[tuple[object, ...]] = ContextVar("nbtools_agents_without_back_off", default=())


@contextmanager
def without_default_back_off(agent: object) -> Iterator[None]:
    switch_off_the_default_back_off()
    token = _agents.set((*_agents.get(), agent))
    try:
        yield
    finally:
        _agents.reset(token)


@patch
def switch_off_the_default_back_off() -> None:
    require(default := ModelRetryStrategy(), "_max_attempts", "_backoff")

    def wrap(original: Any) -> Any:
        async def decide(strategy: ModelRetryStrategy, event: AfterModelCallEvent) -> Any:
            if event.agent in _agents.get() and _settings(strategy) == _settings(default):
                return RetryDecision(retry=False)
            return await original(strategy, event)

        return decide

    replace(ModelRetryStrategy, "compute_retry_decision", wrap)


def _settings(strategy: ModelRetryStrategy) -> tuple[object, ...]:
    backoff = strategy._backoff
    return type(strategy), strategy._max_attempts, type(backoff), getattr(backoff, "__dict__", None)
