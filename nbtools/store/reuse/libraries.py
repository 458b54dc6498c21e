"""The parts of libraries' objects that change as they are used, or with each process, and shape no result."""

from __future__ import annotations

import asyncio
import functools
import os
import random
import weakref
from typing import Any

import numpy as np

from ...imported import imported, is_instance

_BY_TYPE = (
    *(weakref.WeakKeyDictionary, weakref.WeakValueDictionary, weakref.WeakSet, type(os.environ)),
    *(asyncio.Lock, asyncio.Semaphore, asyncio.Event, asyncio.Condition, asyncio.Queue),
)
_IMPORTED_BY_TYPE = (("traitlets", "HasTraits"), ("tqdm.std", "tqdm"))
_SPARSE_FLAGS = ("_has_canonical_format", "_has_sorted_indices")
#: By a class's module and name.
_INCIDENTAL = {
    ("requests.sessions", "Session"): ("cookies",),
    ("jinja2.environment", "Environment"): ("cache",),
    ("pandas.core.base", "PandasObject"): ("_cache",),
    ("pandas.core.groupby.ops", "BaseGrouper"): ("_cache",),
    ("pandas.core.groupby.grouper", "Grouping"): ("_cache",),
    ("scipy.sparse", "spmatrix"): _SPARSE_FLAGS,
    ("scipy.sparse", "sparray"): _SPARSE_FLAGS,
    ("sklearn.base", "BaseEstimator"): ("_stop_words_id",),
    ("sklearn.neighbors._base", "NeighborsBase"): ("_tree",),  # It counts its queries. `_fit_X` has its data.
}


def counts_by_type(value: object) -> bool:
    """Whether it has no contents to compare, though it may have a pickle."""
    return isinstance(value, _BY_TYPE) or any(is_instance(value, *kind) for kind in _IMPORTED_BY_TYPE)


def digest_substitute(value: Any) -> tuple[object, ...] | None:
    """What counts in place of its pickle, if anything does."""
    # So that `from random import uniform` counts as `random.uniform` does.
    if value is random.random.__self__ or value is np.random.rand.__self__:  # type: ignore[attr-defined]
        return (type(value),)
    if type(value) is imported("pydantic.type_adapter", "TypeAdapter"):  # Its schema holds addresses.
        return value._type, value._config
    return None


def stable_attributes(value: object, state: dict[Any, object]) -> dict[Any, object]:
    """An object's attributes, without those that it has only worked out or picked up."""
    left_out = {name for kind, names in _INCIDENTAL.items() if is_instance(value, *kind) for name in names}
    return {name: one for name, one in state.items() if not (name in left_out or _is_cached(value, name))}


def _is_cached(value: object, name: object) -> bool:
    return isinstance(name, str) and isinstance(getattr(type(value), name, None), functools.cached_property)
