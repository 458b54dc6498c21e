"""Applying each patch once, checking what it needs, and undoing them all."""

from __future__ import annotations

import functools
import logging
import threading
from collections.abc import Callable
from typing import Any, ParamSpec

P = ParamSpec("P")

_ABSENT = object()
_lock = threading.RLock()
#: For each patch that was tried, with its arguments: whether it fitted.
_tried: dict[tuple[object, ...], bool] = {}
_undo: list[Callable[[], object]] = []


class MissingFeature(RuntimeError):
    """The installed version of a library lacks something that a patch needs."""


def patch(apply: Callable[P, None]) -> Callable[P, bool]:
    """Make `apply` run once for the same positional arguments, until `undo_all`.

    If it raises `MissingFeature`, its changes are undone, a warning is logged, and the result is False.
    It runs under a lock that import hooks take too, so it must import nothing.
    """

    @functools.wraps(apply)
    def apply_once(*args: P.args, **kwargs: P.kwargs) -> bool:
        key = (apply, *args)
        if (fitted := _tried.get(key)) is not None:
            return fitted
        with _lock:
            if key not in _tried:
                earlier = len(_undo)
                try:
                    apply(*args, **kwargs)
                    _tried[key] = True
                except MissingFeature as error:
                    _tried[key] = False
                    _undo_back_to(earlier)
                    logging.getLogger("nbtools").warning("nbtools cannot %s: %s", apply.__name__, error)
            return _tried[key]

    return apply_once


def require(owner: object, *names: str) -> None:
    for name in names:
        if not hasattr(owner, name):
            label = getattr(owner, "__name__", type(owner).__name__)
            raise MissingFeature(f"this version of {label} has no `{name}`.")


def replace(owner: Any, name: str, make: Callable[[Any], object]) -> None:
    """Set an attribute to `make(its present value)`.

    If another library wraps it in turn, the undo keeps that wrapper, and points it at the original. Strands
    does so to threads, through OpenTelemetry and wrapt.
    """
    require(owner, name)
    before = vars(owner).get(name, _ABSENT)
    setattr(owner, name, new := make(original := getattr(owner, name)))

    def restore() -> None:
        if (present := vars(owner).get(name)) is new:
            delattr(owner, name) if before is _ABSENT else setattr(owner, name, before)
        elif getattr(present, "__wrapped__", None) is new:
            vars(owner)[name].__wrapped__ = original if before is _ABSENT else before

    on_undo(restore)


def insert(items: list[Any], item: object, *, first: bool = False) -> None:
    items.insert(0 if first else len(items), item)
    on_undo(lambda: items.remove(item) if item in items else None)


def on_undo(undo: Callable[[], object]) -> None:
    _undo.append(undo)


def undo_all() -> None:
    """Put everything back. Each patch is applied again when it is next needed."""
    with _lock:
        _undo_back_to(0)
        _tried.clear()


def _undo_back_to(count: int) -> None:
    while len(_undo) > count:
        _undo.pop()()
