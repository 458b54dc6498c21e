"""Asking about libraries that the user may have imported, without importing them."""

from __future__ import annotations

import sys
from typing import Any


def imported(module: str, name: str) -> Any:
    """`module.name`, or None if it is not there yet. Another thread may be half-way through the import."""
    return getattr(sys.modules.get(module), name, None)


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, imported(module, name) or ())


def running_shell() -> Any:
    """IPython's shell, or None."""
    get_ipython = imported("IPython", "get_ipython")
    return get_ipython() if get_ipython else None
