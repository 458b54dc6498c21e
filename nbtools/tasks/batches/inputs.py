"""A batch's items: reading them, and matching each to the tool's parameters."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from inspect import Parameter
from typing import Any

import numpy as np
import pandas as pd

from ...secrets import has_mask, is_secret_name, mask_all, remember
from ...tables.lazy.opening import open_source
from ...tables.lazy.sources import is_lazy_table
from ...tables.snapshots import is_frame, is_lazy, snapshot
from ...transcript.item_columns import records_frame, series_of
from ..job import Job
from ..parameters import is_context, job_for

_TAKES = "map takes a frame, or a list or other iterable of values or of dicts of arguments"


class Inputs:
    """Any thread may use it. A retry shares it with the batch before."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        items: Any,
        fixed: Mapping[str, Any] | None,
        parameters: list[Parameter] | None = None,
    ) -> None:
        """It reads the first item, and raises if that cannot be passed."""
        if not isinstance(fixed, Mapping | None):
            raise TypeError(f"fixed is a dict of arguments for every call, not a {type(fixed).__name__}.")
        self.function, self.fixed = function, dict(fixed or {})
        remember(self.fixed)
        self.name = name
        self.parameters = parameters or _parameters(function)
        free = (one.name for one in self.parameters if _is_named(one) and one.name not in self.fixed)
        self._first = next(free, None)
        #: Only a tool that has such a parameter pays for looking at each item.
        self._takes_secrets = any(
            is_secret_name(one.name)
            or "SecretStr" in str(one.annotation)
            or one.kind is Parameter.VAR_KEYWORD
            for one in self.parameters
            if one.name not in self.fixed
        )
        self._by_place = any(one.kind is Parameter.POSITIONAL_ONLY for one in self.parameters)
        self._jobs: dict[tuple[str, ...], Job] = {}
        self._lock = threading.Lock()
        self._items: Any = []
        self._unread: Iterator[Any] | None = None
        self._expected: int | None = None
        self._error: BaseException | None = None
        self._frame: pd.DataFrame | None = None
        self._passed: dict[str, list[Any]] = {}
        #: Of a lazy table, whose items are its whole rows: the columns, and those that are passed.
        self._lazy: tuple[list[str], list[str]] | None = None
        self._index: pd.Index[Any] | None = None
        self._take(items)
        index = self._index
        self.has_index = index is not None and (
            any(index.names) or not index.equals(pd.RangeIndex(len(index)))
        )
        if self.reach(0):
            self.job(self.arguments(0))

    def __len__(self) -> int:
        """How many items have been read."""
        return len(self._items)

    @property
    def is_read(self) -> bool:
        return self._unread is None

    @property
    def total(self) -> int | None:
        return len(self) if self.is_read else self._expected

    def reach(self, position: int) -> bool:
        """Read on to that item; False if there is none.

        It raises what the user's iterator raised, each time: a generator that has raised only seems to end.
        """
        while position >= len(self._items) and self._unread is not None:
            with self._lock:
                if position >= len(self._items) and self._unread is not None:
                    if self._error:
                        raise self._error
                    try:
                        self._items.append(_own(next(self._unread)))
                    except StopIteration:
                        self._unread = None
                    except BaseException as error:
                        self._error = error
                        raise
        return position < len(self._items)

    def as_read(self) -> Any:
        """The items so far, in a form from which the same `Inputs` can be made."""
        if self._frame is not None or isinstance(self._items, range):
            return self._items if self._frame is None else self._frame
        items = list(self._items)
        if self._lazy:
            return records_frame(items) if items else pd.DataFrame(columns=self._lazy[0])
        return items if self._index is None else series_of(items).set_axis(self._index)

    def without_secrets(self) -> Any:
        """`as_read`, with a mask in place of each secret argument."""
        items = self.as_read()
        if not (self._takes_secrets and len(self)) or isinstance(items, range):
            return items
        self._remember(range(len(self)))
        if isinstance(items, pd.DataFrame):
            passed = [name for name in items if name in self.arguments(0) and items[name].dtype.kind == "O"]
            return items.assign(**{name: items[name].map(mask_all) for name in passed})
        return mask_all(items) if isinstance(items, list) else items.map(mask_all)

    def masked_names(self) -> list[str]:
        """The parameters for which `fixed` or an item holds a mask, as after a restart."""
        items = map(self.arguments, range(len(self) if self._takes_secrets else 0))
        return sorted(
            {name for one in (self.fixed, *items) for name, value in one.items() if has_mask(value)}
        )

    def _remember(self, positions: Iterable[int]) -> None:
        for position in positions if self._takes_secrets else ():
            remember(self.arguments(position))

    def arguments(self, position: int) -> dict[str, Any]:
        if self._frame is not None:
            return {name: values[position] for name, values in self._passed.items()}
        item = self._items[position]
        if self._lazy:
            return {name: item[name] for name in self._lazy[1]}
        return item if type(item) is dict else {self._first or "item": item}

    def job(self, arguments: dict[str, Any]) -> Job:
        """The call for one item's own arguments. Each set of names is checked once."""
        if self._takes_secrets:
            remember(arguments)
        names = tuple(arguments)
        if names not in self._jobs or self._by_place:
            self._check(names)
            job = job_for(self.function, (), self.fixed | arguments)[0]
            self._jobs[names] = replace(job, arguments={})
            return job
        model = self._jobs[names]
        return Job(self.function, self.fixed | arguments, model.positional, model.context_parameter)

    def frame(self, positions: Sequence[int]) -> pd.DataFrame:
        self._remember(positions)  # The table shows an item before it has run.
        rows = np.array(positions, np.intp)
        if self._frame is not None:
            return self._frame.take(rows)
        items, first = [self._items[at] for at in positions], self._first or "item"
        if dict in set(map(type, items)):
            frame = records_frame([item if type(item) is dict else {first: item} for item in items])
        else:
            frame = series_of(items).to_frame(first)
        frame.index = pd.Index(rows) if self._index is None else self._index.take(rows)
        return frame

    def _take(self, items: Any) -> None:
        if is_frame(items):
            self._take_frame(pd.DataFrame(snapshot(items)))
        elif is_lazy_table(items):
            from ...tables.lazy.rows import records

            source = open_source(items)
            columns = [field.title for field in source.fields]
            self._lazy, self._unread = (columns, self._passed_of(columns)), records(source)
        elif isinstance(items, Mapping):
            raise TypeError(
                f"{_TAKES}, not one dict. For every combination of its values, use a grid of dicts."
            )
        elif is_lazy(items):
            raise TypeError(f"{_TAKES}, not a lazy {type(items).__name__}. Collect or compute it first.")
        elif isinstance(items, str | bytes) or not (
            isinstance(items, Iterable) or hasattr(items, "__getitem__")
        ):
            raise TypeError(f"{_TAKES}, not a single {type(items).__name__}.")
        elif isinstance(items, range):
            self._items = items
        elif isinstance(items, list | tuple | set | frozenset | pd.Series | pd.Index) or _is_array(items):
            self._items = list(map(_own, items))
            self._index = items.index if isinstance(items, pd.Series) else None
        else:
            self._unread, self._expected = iter(items), len(items) if isinstance(items, Sized) else None

    def _take_frame(self, frame: pd.DataFrame) -> None:
        self._frame, self._items, self._index = frame, range(len(frame)), frame.index
        self._passed = {name: frame[name].tolist() for name in self._passed_of(list(frame.columns))}

    def _passed_of(self, columns: list[Any]) -> list[str]:
        """The columns that are arguments."""
        named = {one.name for one in self.parameters if _is_named(one)}
        takes_any = any(one.kind is Parameter.VAR_KEYWORD for one in self.parameters)
        passed = [name for name in columns if name in named or (takes_any and isinstance(name, str))]
        if twice := [name for name in passed if passed.count(name) > 1]:
            raise ValueError(f"The frame has two columns named {twice[0]!r}. Drop or rename one.")
        required = [one.name for one in self.parameters if _is_named(one) and one.default is one.empty]
        missing = [name for name in required if name not in passed and name not in self.fixed]
        if missing or not passed:
            need = f"needs {_listed(missing)}" if missing else f"takes {_listed(sorted(named))}"
            raise TypeError(
                f"{self.name} {need}, but the frame's columns are {_listed(columns)}. "
                "Rename a column, or give the argument in fixed."
            )
        return passed

    def _check(self, names: tuple[str, ...]) -> None:
        if both := [name for name in names if name in self.fixed]:
            raise TypeError(f"{_listed(both)} is both in the items and in fixed. Give it in one place.")
        known = [one.name for one in self.parameters if _is_named(one)]
        unknown = [name for name in names if name not in known]
        if unknown and not any(one.kind is Parameter.VAR_KEYWORD for one in self.parameters):
            if not self._first:
                raise TypeError(f"{self.name} has no parameter left to take an item.")
            raise TypeError(
                f"An item has {_listed(unknown)}, but {self.name} takes {_listed(known)}. A dict is read as "
                f"arguments; to pass it whole, write {{{self._first!r}: item}}."
            )


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    try:
        return [one for one in inspect.signature(function).parameters.values() if not is_context(one)]
    except ValueError:  # Some built-in functions have no signature.
        return [Parameter("arguments", Parameter.VAR_KEYWORD)]


def _is_named(parameter: Parameter) -> bool:
    return parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def _is_array(items: object) -> bool:
    return type(items).__module__.partition(".")[0] in ("numpy", "polars")


def _own(item: object) -> object:
    """A generator may yield one dict again and again, changed."""
    return item if type(item) in (str, int, float) or not isinstance(item, Mapping) else dict(item)


def _listed(names: Iterable[object]) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:30]) + " and more" * (len(shown) > 30) or "none"
