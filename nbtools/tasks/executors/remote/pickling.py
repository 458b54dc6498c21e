"""Users' functions and objects as bytes, with errors that name what could not travel."""

from __future__ import annotations

import copyreg
import functools
import io
import marshal
import pickle
import sys
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from ....imported import is_instance
from ....transcript.failures import describe
from ....updates import Rows
from ...job import Job

_ATOMS = frozenset({str, int, float, bool, type(None)})
_CachedFunction: Any = type(functools.cache(len))
_DISPATCHER = functools.singledispatch(len).__code__  # type: ignore[attr-defined]


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            # cloudpickle drops the file's name, without which a traceback cannot show the lines.
            return marshal.loads, (marshal.dumps(value),)
        if is_instance(value, "matplotlib.figure", "Figure"):
            # Otherwise each copy joins pyplot's open figures, and the next cell to end shows them all.
            state = {**value.__getstate__(), "_restore_to_pylab": False}
            return copyreg.__newobj__, (type(value),), state  # type: ignore[attr-defined]
        # These three hold a lock or weak references, or pickle as a name that a worker lacks.
        if isinstance(value, _CachedFunction) and not _is_importable(value):
            state = {name: item for name, item in vars(value).items() if name != "cache_parameters"}
            return _cached, (value.__wrapped__, value.cache_parameters()), state
        if _is_dispatcher(value) and not _is_importable(value):
            return functools.singledispatch, (value.__wrapped__,), dict(value.registry), None, None, _register
        if type(value) is functools.cached_property:
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        return super().reducer_override(value)


def _is_dispatcher(value: object) -> bool:
    return isinstance(value, FunctionType) and value.__code__ is _DISPATCHER


def _is_importable(function: Any) -> bool:
    if (module := getattr(function, "__module__", "__main__")) == "__main__":
        return False
    found = sys.modules.get(module)
    for name in getattr(function, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is function and module not in cloudpickle.list_registry_pickle_by_value()


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _register(dispatcher: Any, registry: dict[type, Any]) -> None:
    for kind, function in registry.items():
        dispatcher.register(kind, function)


def pack(value: object, what: str) -> bytes:
    stream = io.BytesIO()
    try:
        Pickler(stream, protocol=5).dump(value)
    except Exception as error:
        raise pickle.PicklingError(
            f"{what} cannot be pickled, so it cannot reach another process ({describe(error)})."
        ) from None
    return stream.getvalue()


def pack_rows(rows: Rows) -> bytes:
    try:
        # Twice as fast on a small frame. It refuses only cells such as instances of a notebook's classes.
        return pickle.dumps(rows, protocol=5)
    except Exception:
        return pack(rows, "A value in these rows")


def unpack(data: bytes, what: str) -> Any:
    try:
        return pickle.loads(data)
    except Exception as error:
        raise pickle.UnpicklingError(
            f"{what} came from another process, but cannot be unpickled ({describe(error)})."
        ) from None


def pack_own(job: Job, common: Job) -> bytes:
    """What sets one item's job apart from its batch's `common` one. `with_own` joins them again."""
    arguments = {name: value for name, value in job.arguments.items() if name not in common.arguments}
    by_place = common.arguments.keys() - job.arguments.keys()
    own = (arguments, job.positional, job.context_parameter, by_place)
    if not job.positional and _ATOMS.issuperset(map(type, arguments.values())):
        return pickle.dumps(own, protocol=5)
    return pack(own, "The item")


def with_own(common: Job, own: bytes) -> Job:
    arguments, positional, context_parameter, by_place = unpack(own, "The item")
    fixed = {name: value for name, value in common.arguments.items() if name not in by_place}
    return Job(common.function, fixed | arguments, positional, context_parameter, common.retries)


def pack_job(job: Job, named_arguments: dict[str, Any]) -> bytes:
    try:
        return pack(job, "The function, or a variable that it uses,")
    except pickle.PicklingError as error:
        whole = error
    for name, value in named_arguments.items():
        pack(value, f"The argument `{name}`")
    code, scope = getattr(job.function, "__code__", None), getattr(job.function, "__globals__", {})
    for name in code.co_names if code else ():
        pack(scope.get(name), f"The variable `{name}`, which the function uses,")
    raise whole
