"""Strands logs a failed model call as well as raising it, and with no logging set up, Python prints that.

During a turn the view says the same in one line. Handlers that the user has set up still get every record.
LiteLLM also prints links to its help with every error, and causes warnings that a user can do nothing about.
"""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import cast

from .after_import import after_import
from .registry import insert, patch, replace, require

_SOURCES = ("strands.models", "strands.event_loop")
_LITELLM_WARNINGS = re.compile(
    # It was stopped while a thread prepared its request.
    r"coroutine '\w+\.(async_streaming|astreaming|acompletion_stream\w*)' was never awaited"
    # To log a reply of the Responses API, it puts a dict where its own model declares a class.
    r"|Pydantic serializer warnings:\s+\w+\(Expected `ResponseAPIUsage`"
)
_quiet: ContextVar[bool] = ContextVar("nbtools_quiet_model_logs", default=False)


@contextmanager
def quiet_model_logs() -> Iterator[None]:
    filter_the_fallback_log()
    after_import("litellm", silence_litellm)
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


@patch
def silence_litellm(litellm: ModuleType) -> None:
    replace(litellm, "suppress_debug_info", lambda _: True)
    insert(
        cast("list[object]", warnings.filters), ("ignore", _LITELLM_WARNINGS, Warning, None, 0), first=True
    )


@patch
def filter_the_fallback_log() -> None:
    if handler := logging.lastResort:
        require(handler, "filters")
        insert(handler.filters, lambda record: not (_quiet.get() and record.name.startswith(_SOURCES)))
