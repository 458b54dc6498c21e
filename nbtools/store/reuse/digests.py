"""Digests of values that are the same in every process.

A pickle would not do: it depends on the order of sets, and on which equal objects happen to be shared.
"""

from __future__ import annotations

import argparse
import copyreg
import dataclasses
import enum
import functools
import hashlib
import inspect
import marshal
import operator
import re
import secrets
import sys
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ...secrets import is_secret, mask
from ...tables.lazy.sources import is_lazy_table
from ...transcript.failures import describe
from . import agents, arrays, lazy_tables, libraries
from .code_reads import has_fields, is_users, reads_of

_ATOMS = frozenset({str, int, float, bool, type(None), bytes, complex})
_SCALARS = (np.number, np.bool_, np.str_)
#: These only hold other values, so a lock among those leaves the rest to be compared.
_HOLDERS = (dict, list, tuple, deque, ChainMap, UserDict, UserList, SimpleNamespace, argparse.Namespace)
#: What Python and pydantic add to a class, some of it only once the class is used.
_NOT_DEFINITION = re.compile(
    r"_abc_impl|_value2member_map_|_(un)?hashable_values_\w*|_inverted_"
    r"|__(dict|weakref|module|classdictcell|firstlineno|slotnames|signature|annotat\w+|pydantic_(?!fields__)\w+)__"
)
_CODE_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
#: How many members of one value are looked at for each item, to notice a change in mid-batch.
_MOST_WATCHED = 2_000
#: How many strings of one list are searched for secrets. A longer list is data.
_MOST_SEARCHED = 100


def digest_of(plain: object) -> str:
    """Of numbers, text and bytes, in lists, tuples and dicts. Version 2 marks nothing as shared."""
    return hashlib.sha256(marshal.dumps(plain, 2)).hexdigest()[:32]  # type: ignore[arg-type]


class Digest:
    """One value's digest, and what was met on the way. One thread makes it; any may then use it."""

    def __init__(self, value: object, name: str = "", *, is_argument: bool = False, masked: bool = True):
        """A function `is_argument` with its closure. With `masked`, one secret counts as any other."""
        #: The user's functions, classes and modules, which count here by name and code alone.
        self.definitions: list[object] = []
        self.paths: list[Path] = []
        #: Why a part of it counts only by its type, if one does.
        self.not_compared = ""
        #: Each is true while a part of the value is as it was; and the names that those parts go by.
        self.checks: list[Callable[[], bool]] = []
        self.names = {name}
        self._is_argument, self._is_masked = is_argument, masked
        #: Each object is held, so that its id is not used again.
        self._known: dict[int, tuple[object, object]] = {}
        self._in_library = self._watched = 0
        try:
            self.text = digest_of(self._named(name, value))
        except RecursionError:  # In doubt, it has changed.
            self.text = secrets.token_hex(16)
        self._known = {}

    def _named(self, name: object, value: Any) -> object:
        if self._is_masked and type(name) is str and type(value) is str and is_secret(value, name):
            return ["secret"]
        return self._part(value)

    def _part(self, value: Any) -> object:
        if isinstance(value, _SCALARS) and type(value.item()) in _ATOMS:
            value = value.item()
        if type(value) is str and self._is_masked and len(value) >= 12:
            return ["secret"] if is_secret(value) else mask(value, "[secret]")
        if type(value) in _ATOMS:
            return value
        if id(value) not in self._known:
            self._known[id(value)] = value, ["cycle", len(self._known)]
            self._known[id(value)] = value, [digest_of(self._contents_or_type(value))]
        return self._known[id(value)][1]

    def _all(self, values: Iterable[Any]) -> list[object]:
        values = list(values)
        if len(values) > _MOST_SEARCHED:
            if _ATOMS.issuperset(map(type, values)):
                return values
            with self._unmasked():
                return list(map(self._part, values))
        return list(map(self._part, values))

    def _quietly(self, values: Iterable[Any]) -> list[object]:
        """For parts that the user does not think of as values, so that the card need not name them."""
        earlier = self.not_compared
        parts = self._all(values)
        self.not_compared = earlier
        return parts

    def _contents_or_type(self, value: Any) -> object:
        met = len(self.definitions), len(self.paths), len(self._known)
        try:
            return self._contents(value)
        except RecursionError:
            raise
        except Exception as error:
            if self._in_library:  # The whole client counts by its type, and not only the lock deep inside.
                raise
            del self.definitions[met[0] :], self.paths[met[1] :]
            while len(self._known) > met[2]:
                self._known.popitem()
            self.not_compared = describe(error)
            return "type", self._part(type(value)), self._wrapped(value)

    def _contents(self, value: Any) -> object:
        kind = type(value)
        if isinstance(value, dict | list | set | deque):
            self._watch(value)
        if kind in (dict, MappingProxyType):
            if len(value) > _MOST_SEARCHED:
                return "dict", self._all(value), self._all(value.values())
            return "dict", self._all(value), [self._named(*pair) for pair in list(value.items())]
        if kind in (list, tuple):
            return kind.__name__, self._all(value)
        if isinstance(value, set | frozenset):
            return self._part(kind), sorted(marshal.dumps(one, 2) for one in self._all(value))  # type: ignore[arg-type]
        if (code := self._code(value)) is not None:
            return code
        if isinstance(value, Path):
            self.paths.append(value)
            return "path", value.as_posix()
        if isinstance(value, enum.Enum):
            return self._all([kind, value.name, value.value])
        if isinstance(value, Definition):
            subject = value.subject
            return self._class_body(subject) if isinstance(subject, type) else self._hints(subject)
        if self._is_masked and is_secret(value):
            return "secret"
        if (settings := agents.settings_of(value)) is not None:
            self.checks.append(lambda: agents.settings_of(value) == settings)
            return "agent", self._all(settings)
        if hasattr(kind, "_nbtools_contents_"):
            return kind.__name__, self._part(value._nbtools_contents_())
        if libraries.counts_by_type(value):
            raise TypeError(f"a {kind.__name__} changes by itself")
        if (contents := libraries.digest_substitute(value)) is not None:
            return kind.__name__, self._all(contents)
        if is_lazy_table(value):
            return self._lazy_table(value)
        with suppress(NotImplementedError):  # Arrow cannot take rows of some types.
            contents = arrays.contents_of(value)
        return self._reduced(value) if contents is None else self._bulk(value, contents)

    def _code(self, value: Any) -> object:
        """For functions, classes and modules, and what binds them; else None."""
        if isinstance(value, type | ModuleType | FunctionType) and is_users(value):
            self.definitions.append(value)
            if not isinstance(value, FunctionType):  # A script's `__main__` is another's `labels`.
                return "user's", getattr(value, "__qualname__", value.__name__)
            return self._all([value.__code__, self._enclosed(value) if self._is_argument else None])
        match value:
            case type() | ModuleType():
                return getattr(value, "__module__", ""), getattr(value, "__qualname__", value.__name__)
            case FunctionType():  # A library's decorator has the user's function in its closure.
                enclosed = self._quietly([self._enclosed(value), self._wrapped(value)])
                return value.__globals__.get("__name__"), value.__code__.co_qualname, enclosed
            case CodeType():
                count = value.co_argcount + value.co_kwonlyargcount
                names = value.co_names, value.co_freevars, value.co_varnames[:count]
                with self._unmasked():
                    constants = self._all(value.co_consts)
                return value.co_code, value.co_exceptiontable, value.co_flags & _CODE_FLAGS, names, constants
            case MethodType():
                return self._all([value.__func__, value.__self__])
            case functools.partial():
                return self._all([value.func, value.args, value.keywords])
            case staticmethod() | classmethod():
                return type(value).__name__, self._part(value.__func__)
            case property():
                return self._all([value.fget, value.fset])
            case functools.cached_property() | functools.partialmethod() | functools.singledispatchmethod():
                return self._all([value.func, getattr(value, "args", ()), getattr(value, "keywords", ())])
        return None

    def _enclosed(self, function: FunctionType) -> dict[str, object]:
        read = {use.name for use in reads_of(function.__code__).uses if not use.appends}
        enclosed: dict[str, object] = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has no value yet.
                enclosed |= {name: cell.cell_contents} if name in read else {}
        return enclosed | (defaults_of(function) if is_users(function) else {})

    def _wrapped(self, value: object) -> object:
        return self._part(getattr(value, "__dict__", {}).get("__wrapped__"))

    def _class_body(self, kind: type) -> object:
        members = {name: one for name, one in vars(kind).items() if not _NOT_DEFINITION.fullmatch(name)}
        if decorators := vars(kind).get("__pydantic_decorators__"):  # Each also holds the class's address.
            groups = (getattr(decorators, group.name) for group in dataclasses.fields(decorators))
            members["validators"] = {name: one.info for group in groups for name, one in group.items()}
        if dataclasses.is_dataclass(kind):  # The docstring that it is given shows its defaults.
            members["__doc__"] = re.sub(r" at 0x\w+", "", kind.__doc__ or "")
        self._watch(vars(kind))
        self.names.update(members)
        return self._all([type(kind), kind.__bases__, members]), self._hints(kind)

    def _hints(self, subject: type | FunctionType) -> object:
        hints: dict[str, Any] = {}
        with suppress(NameError):
            hints = inspect.get_annotations(subject)
        # An annotation in quotes names a class that pydantic looks up later.
        words = re.findall(r"\w+", " ".join(hint for hint in hints.values() if isinstance(hint, str)))
        module = sys.modules.get(subject.__module__)
        return self._quietly([hints, [getattr(module, word, None) for word in words]])

    def _bulk(self, value: Any, contents: tuple[object, ...]) -> object:
        if isinstance(value, pd.DataFrame):  # pandas replaces these when a column is set.
            frame: Any = value
            blocks = frame._mgr.blocks
            self.checks.append(lambda: frame._mgr.blocks is blocks)
        watched, self._watched = self._watched, _MOST_WATCHED
        try:
            with self._unmasked():
                return "index" if isinstance(value, pd.Index) else type(value).__name__, self._all(contents)
        finally:
            self._watched = watched

    def _lazy_table(self, value: Any) -> object:
        query, files, is_whole = lazy_tables.contents_of(value)
        if not is_whole:
            self.not_compared = f"a {type(value).__name__} may read more than local files"
        return self._reduced(value) if query is None else self._part(query), self._all(files)

    def _reduced(self, value: Any) -> object:
        """What pickle would rebuild it from."""
        kind = type(value)
        is_open = is_users(kind) or isinstance(value, _HOLDERS) or has_fields(kind)
        own = getattr(value, "__dict__", {})
        if is_open:
            self._watch(own)
            self.names.update(own)
        self._in_library += not is_open
        try:
            reduce = copyreg.dispatch_table.get(kind)
            reduced = reduce(value) if reduce else value.__reduce_ex__(4)
            if isinstance(reduced, str):
                return reduced, self._wrapped(value)
            build, arguments, *rest = reduced
            state, items = rest[0] if rest else None, [list(more or ()) for more in rest[1:3]]
            if type(state) is dict:  # A `__getstate__` may leave out what the user's code reads.
                state = libraries.stable_attributes(value, state | own if is_open else state)
            return getattr(build, "__qualname__", ""), self._all([kind, arguments, state, *items])
        finally:
            self._in_library -= not is_open

    def _watch(self, collection: Collection[Any]) -> None:
        if self._in_library or self._watched >= _MOST_WATCHED:
            return
        size = len(collection)
        if size > _MOST_WATCHED:
            self._watched += 10
            self.checks.append(lambda: len(collection) == size)
            return
        self._watched += 10 + size
        members = _members(collection)
        self.checks.append(
            lambda: len(collection) == size and all(map(operator.is_, _members(collection), members))
        )

    @contextmanager
    def _unmasked(self) -> Iterator[None]:
        was_masked, self._is_masked = self._is_masked, False
        try:
            yield
        finally:
            self._is_masked = was_masked


class Definition:
    """Stands for a class's body or a function's annotations, which its own digest leaves out."""

    def __init__(self, subject: type | FunctionType) -> None:
        self.subject = subject


def defaults_of(function: FunctionType) -> dict[str, object]:
    code, values = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[: code.co_argcount][-len(values) :]
    return dict(zip(names, values, strict=False)) | (function.__kwdefaults__ or {})


def _members(collection: Collection[Any]) -> list[object]:
    return [*collection, *collection.values()] if isinstance(collection, Mapping) else list(collection)
