"""A worker's side of `user_modules`.

It imports the modules again once the kernel's code has changed, and lays the snapshots over what it imported,
since a file may be ahead of the kernel. Between changes it keeps its imports and their state.
"""

from __future__ import annotations

import copy
import importlib
import os
import sys
import threading
import time
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from .user_modules import Snapshot, is_own, is_plain, is_users, load_of, members_of


class WorkersModules:
    """Any thread may use it, since Dask may run several jobs at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._applied: dict[str, Snapshot] = {}
        #: The user's modules that jobs have imported, each with a time before its import.
        self._imported: dict[str, float] = {}
        self._seen: set[str] | None = None
        self._last_job = 0.0

    def follow(self, kernel: dict[str, Snapshot]) -> None:
        with self._lock:
            self._note_imports()
            if any(self._is_stale(name, kernel.get(name)) for name in self._imported.keys() | kernel.keys()):
                # All of them, since one may hold functions of another.
                for name in self._imported.keys() | kernel.keys():
                    _forget(name)
                self._applied, self._imported, self._seen = {}, {}, set(sys.modules)
                importlib.invalidate_caches()
            for name, snapshot in kernel.items():
                applied = self._applied.get(name)
                # To `==`, 1 is also 1.0 and True.
                if applied != snapshot or repr(snapshot.data) != repr(applied and applied.data):
                    try:
                        module = importlib.import_module(name)
                    except ImportError:  # If the job needs it, the job says so.
                        continue
                    _update_module(module, snapshot, applied)
                    self._applied[name] = snapshot

    def _note_imports(self) -> None:
        if self._seen is None or len(self._seen) != len(sys.modules):
            present = set(sys.modules)
            new = () if self._seen is None else present - self._seen
            self._imported |= {name: self._last_job for name in new if is_users(sys.modules.get(name))}
            self._seen = present
        self._last_job = time.time()

    def _is_stale(self, name: str, snapshot: Snapshot | None) -> bool:
        if (module := sys.modules.get(name)) is None:
            return False
        if applied := self._applied.get(name):
            return bool(snapshot and (snapshot.load, snapshot.functions) != (applied.load, applied.functions))
        if name not in self._imported:  # A fork has the kernel's own; else other work imported it.
            return not (snapshot and load_of(module) == snapshot.load)
        # The kernel has not imported it, and would get the file as it is now.
        try:
            return os.path.getmtime(module.__file__ or "") >= self._imported[name]
        except OSError:
            return False


def _forget(name: str) -> None:
    if (module := sys.modules.pop(name, None)) is not None:
        package, _, attribute = name.rpartition(".")
        with suppress(KeyError):  # Or `from package import module` would find it there.
            del vars(sys.modules[package])[attribute]
        with suppress(OSError, KeyError, TypeError):  # Python misses an edit of one length within a second.
            os.remove(vars(module)["__cached__"])


def _update_module(module: ModuleType, snapshot: Snapshot, earlier: Snapshot | None) -> None:
    members = dict(members_of(module, module.__name__))
    for name, source in snapshot.imports.items():
        if name not in members and not source.startswith(f"{module.__name__}."):
            with suppress(ImportError):
                setattr(module, name, importlib.import_module(source))
    for path, (code, defaults) in snapshot.functions.items():
        if (function := members.get(path)) is None and path.isidentifier() and not code.co_freevars:
            setattr(module, path, function := FunctionType(code, vars(module)))
        if function and is_own(function, module) and function.__code__.co_freevars == code.co_freevars:
            function.__code__ = code
            if defaults:
                function.__defaults__, function.__kwdefaults__ = copy.deepcopy(defaults)
    for path, value in snapshot.data.items():
        # What the worker has done with a variable stays until the kernel changes that variable.
        if _holds(earlier.data if earlier else {}, path, value) or _holds(members, path, value):
            continue
        owner, _, name = path.rpartition(".")
        if isinstance(target := members.get(owner) if owner else module, ModuleType | type):
            setattr(target, name, copy.deepcopy(value))


def _holds(variables: dict[str, Any], path: str, value: object) -> bool:
    return path in variables and is_plain(variables[path]) and repr(variables[path]) == repr(value)


WORKERS_MODULES = WorkersModules()
