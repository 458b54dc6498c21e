"""Adapting a library once the user's code imports it, without ever importing it ourselves."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_lock = threading.Lock()
_hooks: dict[Callable[[ModuleType], None], _Hook] = {}


class _Hook:
    def __init__(self, name: str, adapt: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._adapt = adapt
        self._adapted: ModuleType | None = None

    def adapt(self, module: ModuleType) -> None:
        with _lock:
            if module is self._adapted:
                return
            self._adapted = module
        self._adapt(module)

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self._name else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    self.adapt(module)

            loader.exec_module = execute_and_adapt
        return spec


def after_import(name: str, adapt: Callable[[ModuleType], None]) -> None:
    """Call `adapt` with the module: now if it is imported, or else when it is. Asking again does nothing."""
    if adapt not in _hooks:
        hook = _Hook(name, adapt)
        if _hooks.setdefault(adapt, hook) is hook:
            sys.meta_path.insert(0, hook)
    if name in sys.modules:
        # Another thread may be half way through the module, and importing waits for it.
        _hooks[adapt].adapt(import_module(name))
