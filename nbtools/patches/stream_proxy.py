"""A stream that replaces `sys.stdout` for a while, and that another thread may swap out at any moment."""

from __future__ import annotations

import threading
from typing import Any

_printing = threading.local()


class StreamProxy:
    """`print` only borrows `sys.stdout`, and crashes Python if the stream is freed between two of its writes.

    So each thread keeps the one that it last wrote to.
    """

    def write(self, text: str) -> Any:
        try:
            return self._write(text)
        finally:  # Last, since this stream may write to another such.
            _printing.stream = self

    def _write(self, text: str) -> Any:
        raise NotImplementedError
