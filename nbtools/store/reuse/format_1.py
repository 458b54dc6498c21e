"""The digests of format 1, which knew an item by its arguments and code alone.

Those digests cannot be turned into today's, so this module computes them as format 1 did. It must not change.
"""

from __future__ import annotations

import copyreg
import functools
import hashlib
import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ...tables.snapshots import is_frame, snapshot

_ATOMS = frozenset({str, int, float, bool, type(None), bytes, complex})
_MARK = "format 1"


def made_by_code(code: str, fixed: str = _MARK) -> str:
    """A `MadeBy` for a result of which only the code is known."""
    return f"{fixed}/{_MARK}/{code}"


def is_format_1(made_by: str) -> bool:
    return made_by.startswith(_MARK)


def value_digest(value: object) -> str:
    return _Walk().digest(value)


def fixed_digest(fixed: Mapping[str, object]) -> tuple[str, list[str]]:
    digests, by_type = {}, []
    for name, value in fixed.items():
        try:
            digests[name] = value_digest(value)
        except Exception:
            digests[name] = type(value).__qualname__
            by_type.append(name)
    return value_digest(digests), by_type


def code_digest(function: Any) -> str:
    """Of a function, its defaults, and the functions of its module that it names. Comments do not count."""
    parts: list[object] = []
    waiting, seen = [function], set()
    while waiting:
        one = inspect.unwrap(waiting.pop())
        one = getattr(one, "__func__", one)
        if isinstance(one, functools.partial):
            by_place = {str(at): value for at, value in enumerate(one.args)}
            parts.append(fixed_digest(by_place | one.keywords))
            waiting.append(one.func)
        elif isinstance(one, FunctionType) and one not in seen:
            seen.add(one)
            parts += [one.__code__, fixed_digest({"": one.__defaults__, **(one.__kwdefaults__ or {})})]
            named = [one.__globals__.get(name) for name in _names(one.__code__)]
            waiting += [
                other for other in named if type(other) is FunctionType and other.__module__ == one.__module__
            ]
    return value_digest(parts)[:16]


def _names(code: CodeType) -> Iterable[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


class _Walk:
    def __init__(self) -> None:
        #: Each object is held, so that its id is not used again.
        self._known: dict[int, tuple[object, str]] = {}

    def digest(self, value: Any) -> str:
        if id(value) not in self._known:
            self._known[id(value)] = value, "cycle"
            text = repr(self._contents(value))
            self._known[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()[:32]
        return self._known[id(value)][1]

    def _part(self, value: Any) -> object:
        if isinstance(value, np.number | np.bool_ | np.str_) and type(value.item()) in _ATOMS:
            value = value.item()
        return value if type(value) in _ATOMS else [self.digest(value)]

    def _all(self, values: Iterable[Any]) -> list[object]:
        return [value if type(value) in _ATOMS else self._part(value) for value in values]

    def _contents(self, value: Any) -> object:
        kind = type(value)
        if kind in _ATOMS:
            return value
        if kind is dict:
            return "dict", sorted(map(repr, zip(self._all(value), self._all(value.values()), strict=True)))
        if kind in (list, tuple):
            return kind.__name__, self._all(value)
        if kind in (set, frozenset):
            return "set", sorted(map(repr, self._all(value)))
        if isinstance(value, type | ModuleType):
            return getattr(value, "__module__", ""), getattr(value, "__qualname__", value.__name__)
        if kind is CodeType:
            return value.co_code, value.co_names, self._all(value.co_consts)
        if kind is FunctionType:
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return value.__qualname__, self._all([value.__code__, value.__defaults__, *cells])
        if (labelled := self._labelled(value)) is not None:
            return labelled
        if isinstance(value, np.ndarray | np.generic):
            return self._array(np.asarray(value))
        if hasattr(kind, "__dlpack__"):  # A tensor's pickle holds its address.
            with suppress(TypeError, RuntimeError):
                return self._array(np.asarray(value))
        return self._reduced(value)

    def _labelled(self, value: Any) -> object:
        if is_frame(value):
            frame = value if isinstance(value, pd.DataFrame) else pd.DataFrame(snapshot(value))
            arrays = (column.array for _, column in frame.items())
            return "frame", self._all([frame.columns, frame.index, *arrays])
        if isinstance(value, pd.Series):
            return "series", self._all([value.name, value.index, value.array])
        if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
            cells = np.asarray(value) if str(value.dtype)[:3] in ("int", "flo", "dat") else None
            return str(value.dtype), self._all(list(value)) if cells is None else self._array(cells)
        return None

    def _array(self, array: Any) -> object:
        if array.dtype.names:  # The gaps between fields hold whatever was in memory.
            return [self._array(array[name]) for name in array.dtype.names]
        if array.dtype.hasobject:
            return array.shape, self._all(array.ravel().tolist())
        flat = np.ascontiguousarray(array).reshape(-1).view("u1")
        return array.shape, array.dtype.str, hashlib.sha256(flat.data).hexdigest()

    def _reduced(self, value: Any) -> object:
        """What pickle would rebuild it from."""
        reduce = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return getattr(value, "__module__", ""), reduced
        build, arguments, *rest = reduced
        state, items = rest[:1], [list(more or ()) for more in rest[1:3]]
        contents = self._all([arguments, *state, *items])
        return type(value).__qualname__, getattr(build, "__qualname__", ""), contents
