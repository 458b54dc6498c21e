"""Users' functions and objects as bytes, with errors that name what could not travel."""

from __future__ import annotations

import copyreg
import functools
import importlib
import io
import marshal
import os
import pickle
import sys
import uuid
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from ....imported import is_instance
from ....transcript.failures import describe
from ....updates import Rows
from ...job import Job
from .user_modules import module_of, pack_snapshots, unpack_snapshots
from .worker_modules import WORKERS_MODULES

_ATOMS = frozenset({str, int, float, bool, type(None)})
_CachedFunction: Any = type(functools.cache(len))
_DISPATCHER = functools.singledispatch(len).__code__  # type: ignore[attr-defined]
#: With the process id, it tells a worker that lives in the kernel's own process.
_KERNEL = uuid.uuid4().hex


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


class _JobPickler(Pickler):
    """Notes the modules and the code that the job takes along."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, protocol=5)
        self.modules: set[str] = set()
        self.codes: list[CodeType] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self.codes.append(value)
        elif module := value.__module__ if isinstance(value, _CachedFunction) else module_of(value):
            self.modules.add(module)
        if _is_from_before_a_reload(value):
            parts = (value.__code__, value.__defaults__, value.__kwdefaults__)
            return _function_in, (value.__module__, *parts)
        return super().reducer_override(value)


def _is_dispatcher(value: object) -> bool:
    return isinstance(value, FunctionType) and value.__code__ is _DISPATCHER


def _is_importable(function: Any) -> bool:
    return _imported_as(function) is function


def _is_from_before_a_reload(value: object) -> bool:
    """Whether another function has its name now. cloudpickle would copy its module's locks and clients."""
    if type(value) is not FunctionType or type(new := _imported_as(value)) is not FunctionType:
        return False
    is_plain = value.__closure__ is None and new.__closure__ is None
    return new is not value and is_plain and new.__globals__ is value.__globals__


def _function_in(module: str, code: CodeType, defaults: Any, keyword_defaults: Any) -> FunctionType:
    function = FunctionType(code, vars(importlib.import_module(module)), None, defaults)
    function.__kwdefaults__ = keyword_defaults
    return function


def _imported_as(function: Any) -> object:
    """What a worker would find under its name."""
    module = getattr(function, "__module__", "__main__")
    if module == "__main__" or module in cloudpickle.list_registry_pickle_by_value():
        return None
    found = sys.modules.get(module)
    for name in getattr(function, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _register(dispatcher: Any, registry: dict[type, Any]) -> None:
    for kind, function in registry.items():
        dispatcher.register(kind, function)


def pack(value: object, what: str) -> bytes:
    _dump(Pickler(stream := io.BytesIO(), protocol=5), value, what)
    return stream.getvalue()


def _dump(pickler: Pickler, value: object, what: str) -> None:
    try:
        pickler.dump(value)
    except Exception as error:
        raise pickle.PicklingError(
            f"{what} cannot be pickled, so it cannot reach another process ({describe(error)})."
        ) from None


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


def pack_job(job: Job, named_arguments: dict[str, Any], batch: object | None = None) -> bytes:
    """The job's pickle, then that of the user's modules which it reaches, and then where that begins."""
    pickler = _JobPickler(stream := io.BytesIO())
    try:
        _dump(pickler, job, "The function, or a variable that it uses,")
    except pickle.PicklingError as error:
        whole = error
    else:
        modules, start = pack_snapshots(pickler.modules, pickler.codes, batch), stream.tell()
        pickle.dump(((_KERNEL, os.getpid()), modules), stream)
        stream.write(start.to_bytes(8))
        return stream.getvalue()
    for name, value in named_arguments.items():
        pack(value, f"The argument `{name}`")
    code, scope = getattr(job.function, "__code__", None), getattr(job.function, "__globals__", {})
    for name in code.co_names if code else ():
        pack(scope.get(name), f"The variable `{name}`, which the function uses,")
    raise whole


def unpack_job(pickled_job: bytes) -> Job:
    """In a worker, whose modules first become what the kernel's are."""
    sender, modules = pickle.loads(pickled_job[int.from_bytes(pickled_job[-8:]) :])
    if sender != (_KERNEL, os.getpid()):
        WORKERS_MODULES.follow(unpack_snapshots(modules))
    job: Job = unpack(pickled_job, "The function, with its arguments,")
    return job
