"""A model that thinks in private sends only pings, and every SDK drops them, so its stream seems silent.

This notes each arrival of bytes in an httpx stream, for the context that asks. Nothing else changes.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any

from ..imported import imported
from .registry import patch, replace

#: Called when bytes arrive for the current context.
on_bytes: ContextVar[Callable[[], object] | None] = ContextVar("nbtools_on_bytes", default=None)


def notice_pings() -> None:
    for response_class in filter(None, (imported(module, "Response") for module in ("httpx", "httpx2"))):
        _notice_bytes(response_class)


@patch
def _notice_bytes(response_class: type) -> None:
    def noticing(original: Any) -> Any:
        def aiter_bytes(response: Any, *args: Any, **kwargs: Any) -> Any:
            chunks, arrived = original(response, *args, **kwargs), on_bytes.get()
            return _noticed(chunks, arrived) if arrived else chunks

        return aiter_bytes

    replace(response_class, "aiter_bytes", noticing)


async def _noticed(chunks: Any, arrived: Callable[[], object]) -> AsyncIterator[bytes]:
    async with aclosing(chunks):
        async for chunk in chunks:
            arrived()
            yield chunk
