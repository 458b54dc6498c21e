"""What a manager needs of a decorated function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


class Work(NamedTuple):
    function: Callable[..., Any]
    timeout: float | None = None


class HasWork:
    """A tool. The layers below tools know it by this."""

    _work: Work


def work_of(function: Callable[..., Any]) -> Work:
    """A tool's own function and timeout; or any other function as it is."""
    return function._work if isinstance(function, HasWork) else Work(function)
