"""LiteLLM makes up the finish reason "stop" for a stream that ended with none, so half a reply looks whole.

This only notes that it did. Its callers get what they always got.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .registry import patch, replace

#: Called when the current context's stream has ended with no finish reason.
on_cut_stream: ContextVar[Callable[[], object]] = ContextVar("nbtools_on_cut_stream", default=lambda: None)


@patch
def notice_cut_streams(stream_class: type) -> None:
    def noticing(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def finish_reason_handler(stream: Any) -> Any:
            reasons = [getattr(stream, f"{kind}_finish_reason", "?") for kind in ("received", "intermittent")]
            if not any(reasons):
                on_cut_stream.get()()
            return original(stream)

        return finish_reason_handler

    replace(stream_class, "finish_reason_handler", noticing)
