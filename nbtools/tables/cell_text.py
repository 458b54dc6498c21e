"""Any value of a table as text."""

from __future__ import annotations

from ..bounded_repr import BoundedRepr


def full_text(value: object) -> str:
    try:
        return str(value)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A `__repr__` may raise anything, `SystemExit` too.
        return f"<{type(value).__name__} that cannot be printed: {type(error).__name__}>"


def first_text(value: object, characters: int) -> str:
    """The start of `full_text`, with one character more if it goes on. A huge value costs no more."""
    has_own_str = type(value).__str__ is not object.__str__ and not isinstance(value, bytes | bytearray)
    if has_own_str or type(value) in (int, bool):
        return full_text(value)[: characters + 1]
    return BoundedRepr(characters)(value)
