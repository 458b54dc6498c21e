"""All that a tool's code can be seen to reach, and noticing when that changes."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from ...imported import is_users_file
from .code_reads import CodeReads, Use, is_users, reads_of
from .digests import Definition, Digest, defaults_of, digest_of

_UNSET = Ellipsis
_COLLECTIONS = (list, deque, set, dict, defaultdict)

#: The digests of one batch, by the id of the value and the way it was read. Each holds its value.
Known = dict[tuple[int, str, bool], tuple[object, Digest]]


class Dependencies:
    """The code and the values behind one function at one moment. Once it is made, any thread may use it."""

    def __init__(self, roots: Mapping[str, object], fixed: Mapping[str, object], known: Known) -> None:
        """`known` spares it reading an unchanged value again."""
        #: The names of those that count only by their type, in whole or in part.
        self.not_compared: dict[str, None] = {}
        self.paths: dict[Path, None] = {}
        self._known = known
        self._found: defaultdict[str, list[str]] = defaultdict(list)
        self._met: list[Digest] = []
        self._variables: list[tuple[Callable[[], object], object]] = []
        self._seen: set[object] = set()
        self._changed: set[str] = set()
        self._waiting: deque[Callable[[], None]] = deque()
        given = {name: self._record(name, fixed[name], is_argument=True).text for name in sorted(fixed)}
        self.fixed = digest_of(given)
        for name, root in roots.items():
            self._follow(name, root, Use(name, False, () if isinstance(root, type) else ("__call__",)))
        while self._waiting:
            self._waiting.popleft()()
        #: A digest for each name that the user knows it by.
        self.by_name = {name: digest_of(digests) for name, digests in self._found.items()}
        for digest in self._met:  # What the code itself does to a value is a part of the run.
            if digest.names & self._changed:
                digest.checks = []
        self._checks = [check for digest in dict.fromkeys(self._met) for check in digest.checks]

    def holds(self) -> bool:
        """Whether nothing has been rebound, or visibly changed in place. It takes microseconds."""
        return all(get() is value for get, value in self._variables) and all(one() for one in self._checks)

    def _read(self, scope: object, label: str, get: Callable[[], object], use: Use) -> None:
        if (key := (id(scope), use)) not in self._seen:
            self._seen.add(key)
            self._variables.append((get, value := get()))
            self._follow(label, value, use)

    def _read_in(self, namespace: Mapping[str, object], label: str, use: Use) -> None:
        self._read(namespace, label, partial(namespace.get, use.name, _UNSET), use)

    def _follow(self, label: str, value: Any, use: Use) -> None:
        """Of one of the user's modules or objects, only the attribute that the code reads counts."""
        if use.appends and not use.path and type(value) in _COLLECTIONS:
            return None
        if isinstance(value, MethodType) and self._enter(label, value.__func__, value.__self__):
            return None
        if use.path:
            name, kind = use.path[0], type(value)
            inner = Use(name, False, use.path[1:], use.appends)
            if isinstance(value, ModuleType | FunctionType):
                if is_users(value) and name in vars(value):
                    return self._read_in(vars(value), f"{label}.{name}", inner)
            elif not isinstance(value, type) and is_users(kind):
                member, own = inspect.getattr_static(kind, name, None), getattr(value, "__dict__", {})
                if name in own and not hasattr(member, "__get__"):
                    self._record(label, kind)
                    return self._read_in(own, f"{label}.{name}", inner)
                if self._enter(label, _function_behind(member, name in own), value):
                    return None
        digest = self._record(label, value)
        if digest.not_compared and use.path and not is_users(type(value)):
            self._look_inside(label, value, use)
        return None

    def _enter(self, label: str, method: object, instance: object) -> bool:
        """Follow a method with `instance` as its `self`, if all its uses of that are in sight."""
        if not (isinstance(method, FunctionType) and is_users(method)) or isinstance(instance, type):
            return False
        code = method.__code__
        if not code.co_argcount or "__class__" in code.co_freevars:
            return False
        self._record(label, type(instance))
        self._record(label, method)
        if (key := (id(method), id(instance))) not in self._seen:
            self._seen.add(key)
            for use in reads_of(code).uses:
                if use.name == code.co_varnames[0] and not use.is_global:
                    self._waiting.append(partial(self._follow, label, instance, use))
        return True

    def _look_inside(self, label: str, value: object, use: Use) -> None:
        """An object that cannot be compared may have an attribute that can, such as a slider's `value`."""
        name = use.path[0]
        get = partial(getattr, value, name, _UNSET)
        with suppress(Exception):
            if not callable(inner := get()) and not Digest(inner).not_compared:
                self.not_compared.pop(label, None)
                self._record(f"{label}.{name}", inner)
                self._variables += [(get, inner)] if get() is inner else []

    def _record(self, label: str, value: object, *, is_argument: bool = False) -> Digest:
        name = label.rpartition(".")[2]
        subject = value.subject if isinstance(value, Definition) else value
        key = (id(subject), name if subject is value else "<definition>", is_argument)
        if key not in self._known or not all(check() for check in self._known[key][1].checks):
            self._known[key] = subject, Digest(value, name, is_argument=is_argument)
        self._met.append(digest := self._known[key][1])
        self._found[label].append(digest.text)
        self.paths |= dict.fromkeys(digest.paths)
        if digest.not_compared:
            self.not_compared[label] = None
        for definition in digest.definitions:
            if id(definition) not in self._seen:
                self._seen.add(id(definition))
                self._waiting.append(partial(self._define, definition))
        return digest

    def _define(self, definition: object) -> None:
        if isinstance(definition, type):
            self._record(definition.__name__, Definition(definition))
        elif isinstance(definition, ModuleType):
            for name in sorted(vars(definition)):
                if not name.startswith("__"):
                    self._read_in(vars(definition), f"{definition.__name__}.{name}", Use(name, True))
        elif isinstance(definition, FunctionType):
            self._define_function(definition)

    def _define_function(self, function: FunctionType) -> None:
        reads, namespace = reads_of(function.__code__), function.__globals__
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if function.__name__ not in ("__init__", "__post_init__"):
            self._changed |= reads.changed
        # `%autoreload` keeps the function, and gives it new code.
        self._variables.append((partial(getattr, function, "__code__"), function.__code__))
        # A decorator may make a schema of the annotations, or convert by them.
        self._record(function.__name__, Definition(function))
        for name, value in defaults_of(function).items():
            self._record(name, value)
        for use in reads.uses:
            if use.is_global and use.name in namespace:
                self._read_in(namespace, use.name, use)
            elif use.is_global:
                self._variables.append((partial(namespace.get, use.name, _UNSET), _UNSET))
            elif use.name in cells:
                self._read(cells[use.name], use.name, partial(_contents, cells[use.name]), use)
        for name in reads.imports:
            for module in _users_modules(name, namespace.get("__package__"), reads):
                for used in filter(vars(module).__contains__, reads.names):
                    self._read_in(vars(module), f"{module.__name__}.{used}", Use(used, True))


class CurrentDependencies:
    """The dependencies as they are now. Any thread may use it."""

    def __init__(self, roots: Mapping[str, object], fixed: Mapping[str, object], known: Known) -> None:
        self._find = partial(Dependencies, roots, fixed, known)
        self._lock = threading.Lock()
        self.first = self._latest = self._find()
        #: How often they have been seen to differ from the time before.
        self.changes = 0

    def now(self) -> Dependencies:
        if not self._latest.holds():
            with self._lock:
                if not self._latest.holds():
                    latest = self._find()
                    self.changes += latest.by_name != self._latest.by_name
                    self._latest = latest
        return self._latest


def _function_behind(member: object, is_set: bool) -> object:
    if isinstance(member, functools.cached_property):
        return member.func
    return member.fget if isinstance(member, property) else None if is_set else member


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNSET


def _users_modules(name: str, package: str | None, reads: CodeReads) -> list[ModuleType]:
    """For an import inside a function. It is done now, since a module's file may not be what runs."""
    modules = []
    with suppress(Exception):
        name = importlib.util.resolve_name(name, package)
        top = name.partition(".")[0]
        spec = None if top in sys.modules else importlib.util.find_spec(top)
        place = spec and (
            spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()))
        )
        if is_users_file(place) if place else is_users(sys.modules[top]):
            modules.append(module := importlib.import_module(name))
            inner = (f"{name}.{used}" for used in reads.names if hasattr(module, "__path__"))
            modules += map(importlib.import_module, filter(importlib.util.find_spec, inner))
    return modules
