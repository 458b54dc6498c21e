"""Renderers that users register for their own types."""

from __future__ import annotations

from collections.abc import Callable
from inspect import isclass
from typing import Any, TypeVar

T = TypeVar("T")

_renderers: dict[type, Callable[[Any], object]] = {}


def register_renderer(type: type[T], function: Callable[[T], object]) -> None:
    """Draw partials and results of `type`, and of its subclasses, with `function`.

    `function` gets the value, and returns a string of HTML or anything that IPython can display. The HTML
    is sanitised. It is called between frames, on another thread than the tool's, so keep it quick.
    """
    if not isclass(type):
        raise TypeError(f"register_renderer takes a class first, not {type!r}.")
    if not callable(function):
        raise TypeError(f"register_renderer takes a function second, not {function!r}.")
    _renderers[type] = function


def renderer_for(value: object) -> Callable[[Any], object] | None:
    return next((_renderers[kind] for kind in type(value).__mro__ if kind in _renderers), None)
