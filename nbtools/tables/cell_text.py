"""Any value of a table as text."""

from __future__ import annotations


def full_text(value: object) -> str:
    try:
        return str(value)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A `__repr__` may raise anything, `SystemExit` too.
        return f"<{type(value).__name__} that cannot be printed: {type(error).__name__}>"
