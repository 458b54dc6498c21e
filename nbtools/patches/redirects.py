"""Confines `redirect_stdout`, `redirect_stderr` and `%%capture` to the call, or the cells, that used them.

Each swaps a stream for the whole process, and at its end puts back the one that it found. So it would take
other threads' output, and of two that overlap, the later end would bring back the earlier swap for good.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from ..imported import running_shell
from .after_import import after_import
from .registry import patch, replace
from .stream_proxy import StreamProxy
from .threads import acting_for

_SWAPS = "_nbtools_swaps"


def confine_redirects() -> None:
    _confine(contextlib.redirect_stdout)
    _confine(contextlib.redirect_stderr)
    after_import("IPython.utils.capture", _confine_capture_magic)


class _Redirected(StreamProxy):
    """A stream or a publisher that is swapped only for the call that swapped it, or only for cells."""

    def __init__(self, target: Any, earlier: Any) -> None:
        self._target, self._maker = target, acting_for()
        self.earlier, self.has_ended = earlier, False

    def _write(self, text: str) -> Any:
        return self._chosen().write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chosen(), name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._chosen().__class__

    def _chosen(self) -> Any:
        return self._target if not self.has_ended and acting_for() is self._maker else self.earlier


def _entering(enter: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def enter_confined(redirect: Any) -> Any:
        places: list[tuple[Any, str]] = [(sys, "stdout"), (sys, "stderr")]
        if shell := running_shell():
            places.append((shell, "display_pub"))
        before = [getattr(*place) for place in places]
        entered, swaps = enter(redirect), []
        for place, earlier in zip(places, before, strict=True):
            if (target := getattr(*place)) not in (earlier, None):
                setattr(*place, swap := _Redirected(target, earlier))
                swaps.append((place, swap))
        vars(redirect).setdefault(_SWAPS, []).append(swaps)
        return entered

    return enter_confined


def _leaving(leave: Callable[..., Any]) -> Callable[..., Any]:
    def leave_confined(redirect: Any, *failure: Any) -> Any:
        swaps = (vars(redirect).get(_SWAPS) or [[]]).pop()
        newest = [getattr(*place) for place, _ in swaps]
        left = leave(redirect, *failure)
        for (place, swap), stream in zip(swaps, newest, strict=True):
            swap.has_ended = True
            if type(stream) is _Redirected:
                while type(stream) is _Redirected and stream.has_ended:
                    stream = stream.earlier
                setattr(place[0], place[1], stream)
        return left

    return leave_confined


@patch
def _confine(kind: type) -> None:
    replace(kind, "__enter__", _entering)
    replace(kind, "__exit__", _leaving)


def _confine_capture_magic(module: Any) -> None:
    _confine(module.capture_output)
